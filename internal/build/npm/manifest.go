package npm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/hint"
)

// maxManifest is the limit on a package.json, in bytes.
const maxManifest = 4 << 20

// Manifest is what halter uses of a package.json. The registry's entry for a version and a lock's entry for a folder
// have the same fields.
type Manifest struct {
	Name, Version, Description, License, Main string
	// Bins maps each command that the package offers to its file.
	Bins         map[string]string
	Dependencies map[string]string

	author, repository, commit   string
	optional, peers, development map[string]string
	optionalPeers                []string
	overrides                    json.RawMessage
	forOnePlatform               bool
	platforms                    [][]string // its values for each of platformKeys
	hasInstallScript             bool
	bringsTree                   bool // its tarball holds dependencies, or an npm-shrinkwrap.json
	tarball, integrity           string
}

// ReadManifest reads the package.json in a folder.
func ReadManifest(dir string) (*Manifest, error) {
	data, err := textfile.ReadAtMost(filepath.Join(dir, "package.json"), maxManifest)
	if err != nil {
		return nil, err
	}
	return ParseManifest(data)
}

// ParseManifest reads the text of a package.json.
func ParseManifest(data []byte) (*Manifest, error) {
	object, err := parseObject(data)
	if err != nil {
		return nil, hint.With(fmt.Errorf("package.json: %w", err), "it must hold one JSON object, without comments")
	}
	return manifestOf(object), nil
}

func parseObject(data []byte) (gjson.Result, error) {
	text, _ := textfile.DecodeExact(data)
	if err := json.Unmarshal([]byte(text), &struct{}{}); err != nil {
		return gjson.Result{}, fmt.Errorf("it is not a JSON object: %w", err)
	}
	return gjson.Parse(text), nil
}

// manifestOf ignores a field of the wrong type, as npm does. Old packages have many.
func manifestOf(object gjson.Result) *Manifest {
	fields := object.Map()
	m := &Manifest{
		Name: fields["name"].Str, Version: fields["version"].Str, Description: fields["description"].Str, Main: fields["main"].Str,
		Bins: stringsOf(fields["bin"]), Dependencies: stringsOf(fields["dependencies"]),
		optional: stringsOf(fields["optionalDependencies"]), peers: stringsOf(fields["peerDependencies"]),
		development: stringsOf(fields["devDependencies"]), overrides: json.RawMessage(fields["overrides"].Raw),
		author: cmp.Or(fields["author"].Str, fields["author"].Get("name").Str), commit: fields["gitHead"].Str,
		repository: cmp.Or(fields["repository"].Str, fields["repository"].Get("url").Str),
		bringsTree: fields["_hasShrinkwrap"].Bool(),
		tarball:    fields["dist"].Get("tarball").Str, integrity: fields["dist"].Get("integrity").Str,
	}
	if m.integrity == "" {
		m.integrity = integrityOfSHA1(fields["dist"].Get("shasum").Str)
	}
	for _, own := range []map[string]string{m.Dependencies, m.optional} {
		for name := range own {
			delete(m.peers, name)
		}
	}
	if file := fields["bin"].Str; file != "" {
		m.Bins[path.Base(m.Name)] = file
	}
	for _, license := range []gjson.Result{fields["licenses"].Get("0.type"), fields["license"].Get("type"), fields["license"]} {
		if license.Str != "" {
			m.License = license.Str
		}
	}
	for name, meta := range fields["peerDependenciesMeta"].Map() {
		if meta.Get("optional").Bool() {
			m.optionalPeers = append(m.optionalPeers, name)
		}
	}
	for _, key := range platformKeys {
		var values []string
		for _, value := range fields[key].Array() {
			values, m.forOnePlatform = append(values, value.Str), m.forOnePlatform || value.Str != "any"
		}
		m.platforms = append(m.platforms, values)
	}
	for _, key := range []string{"preinstall", "install", "postinstall"} {
		m.hasInstallScript = m.hasInstallScript || fields["scripts"].Get(key).Str != ""
	}
	for _, key := range []string{"bundleDependencies", "bundledDependencies"} {
		m.bringsTree = m.bringsTree || fields[key].Bool() || fields[key].Get("0").Exists()
	}
	return m
}

// Origin returns what the package says of its source.
func (m *Manifest) Origin() sbom.Origin {
	origin := sbom.Origin{Repository: m.repository, Commit: m.commit, License: m.License, Author: m.author}
	// npm reads OWNER/NAME as a repository on GitHub, and has prefixes for other hosts.
	prefix, name, found := strings.Cut(m.repository, ":")
	if !found && strings.Count(prefix, "/") == 1 && !strings.ContainsAny(prefix[:1], "./~") {
		prefix, name = "github", prefix
	}
	if host := map[string]string{"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}[prefix]; host != "" && name != "" {
		origin.Repository = "https://" + host + "/" + name
	}
	return origin
}

func stringsOf(object gjson.Result) map[string]string {
	values := map[string]string{}
	for key, value := range object.Map() {
		if value.Type == gjson.String {
			values[key] = value.Str
		}
	}
	return values
}

// A dependency is one package that another needs.
type dependency struct {
	name, value    string
	optional, peer bool
}

// dependencies returns what the package needs at run time, sorted by name. An optional peer is not among that.
func (m *Manifest) dependencies() []dependency {
	byName := map[string]dependency{}
	for name, value := range m.peers {
		if !slices.Contains(m.optionalPeers, name) {
			byName[name] = dependency{name: name, value: value, peer: true}
		}
	}
	for name, value := range m.Dependencies {
		byName[name] = dependency{name: name, value: value}
	}
	for name, value := range m.optional {
		byName[name] = dependency{name: name, value: value, optional: true}
	}
	var list []dependency
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		list = append(list, byName[name])
	}
	return list
}
