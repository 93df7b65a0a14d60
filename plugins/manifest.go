// Package plugins defines what a halter package is. It runs no guest.
//
// An author writes a [Manifest], plugin.yaml. Building adds the tool listing, which gives a [Package]: the
// metadata that is published with the Wasm module and is covered by the package's digest. A package asks for
// [Capabilities], and a person grants them. The [Lock] pins each installed plugin to one digest.
package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/halter/halter/internal/format/digests"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/version"
)

// ManifestFile is the name of the manifest in a plugin's folder.
const ManifestFile = "plugin.yaml"

const manifestFormat = 1

// State says how long a guest's memory lives.
type State string

// The states of a plugin.
const (
	StateCall    State = "call"    // every call starts from clean memory; the default
	StateSession State = "session" // one instance for each session
)

// A Manifest is the content of plugin.yaml.
type Manifest struct {
	Format      int    `json:"format,omitempty"`
	Name        string `json:"name"`
	Version     string `json:"version,omitempty"`
	Description string `json:"description,omitempty"`
	// License, Author and Repository go into the package's SBOM, and not into its metadata.
	License    string `json:"license,omitempty"`
	Author     string `json:"author,omitempty"`
	Repository string `json:"repository,omitempty"`
	// Wasm is the path of a prebuilt module. Without it, the folder's source is compiled.
	Wasm  string `json:"wasm,omitempty"`
	State State  `json:"state,omitempty"`
	// Requires is a constraint on halter's version, such as ">=0.1".
	Requires string `json:"requires,omitempty"`
	// Capabilities are what the package asks for. A host may be "{NAME}", which stands for the host in the URL of the
	// setting NAME.
	Capabilities Capabilities       `json:"capabilities,omitzero"`
	Settings     map[string]Setting `json:"settings,omitempty"`
	Limits       Limits             `json:"limits,omitzero"`
	// Image is the container image of the package's shell, pinned by digest.
	Image string `json:"image,omitempty"`
	// Skills are folders of instructions that ship with the tools.
	Skills []string `json:"skills,omitempty"`
	// Include lists the files and folders that ship for the package's commands, which find them in [FilesFolder].
	Include []string `json:"include,omitempty"`
	// Tools declares the tools that the module does not list itself.
	Tools []DeclaredTool `json:"tools,omitempty"`
	// ReadOnly names the tools that change nothing. halter holds their calls to reading, whatever the plugin is granted.
	ReadOnly []string `json:"read_only,omitempty"`
	// OpenAPI is set if the tools are built from an OpenAPI document, in place of a module.
	OpenAPI *OpenAPI `json:"openapi,omitempty"`

	// anySetting is set for a server that runs here. Its settings are environment variables, which it does not declare.
	anySetting bool
}

// ParseManifest reads and checks a manifest. name is the file name to use in errors.
func ParseManifest(name string, data []byte) (*Manifest, error) {
	var m Manifest
	if err := yamlfile.Decode(name, data, manifestFormat, &m, m.check); err != nil {
		return nil, err
	}
	return &m, nil
}

// CheckName returns an error unless name is valid for a plugin. The rules are strict because a plugin's name
// becomes part of its tools' names, which clients restrict.
func CheckName(name string) error {
	const longest = 40
	if name == "" {
		return hint.With(errors.New("a plugin needs a name"), "add a line such as `name: text`")
	}
	if len(name) > longest || !isWord(name, "-_") || strings.ContainsAny(name[:1], "-_") {
		return hint.With(fmt.Errorf("%.60q cannot be a plugin's name", name),
			"use up to %d letters, digits, - and _, starting with a letter or digit", longest)
	}
	return nil
}

// isWord reports whether s is made of ASCII letters, digits and the extra characters.
func isWord(s, extra string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(extra, r)
	})
}

func (m *Manifest) check() error {
	if err := cmp.Or(yamlfile.At(checkRequires(m.Requires), "requires"), yamlfile.At(CheckName(m.Name), "name")); err != nil {
		return err
	}
	if m.Version != "" && (len(m.Version) > 64 || !isWord(m.Version, ".-+_")) {
		return yamlfile.At(fmt.Errorf("%.70q is not a version such as 1.0.0", m.Version), "version")
	}
	if m.State != "" && m.State != StateCall && m.State != StateSession {
		return yamlfile.At(fmt.Errorf("%q is neither call nor session", m.State), "state")
	}
	if err := cmp.Or(
		yamlfile.At(checkImage(m.Image), "image"),
		yamlfile.At(checkShortText(m.License), "license"),
		yamlfile.At(checkShortText(m.Author), "author"),
		yamlfile.At(cmp.Or(checkShortText(m.Repository), checkRepository(m.Repository)), "repository"),
		yamlfile.CheckMap("settings", m.Settings, Setting.check),
		yamlfile.At(m.checkRequest(), "capabilities"),
		yamlfile.At(m.Limits.Check(), "limits"),
		yamlfile.CheckList("read_only", m.ReadOnly, m.checkReadOnly),
		yamlfile.At(m.checkOpenAPI(), "openapi"),
	); err != nil {
		return err
	}
	for i, dir := range m.Skills {
		if !filepath.IsLocal(path.Clean(dir)) {
			return yamlfile.At(fmt.Errorf("%q is not inside the plugin's folder", dir), "skills[%d]", i)
		}
	}
	for i, name := range m.Include {
		if !filepath.IsLocal(name) || path.Clean(name) == "." {
			return yamlfile.At(fmt.Errorf("%q is not a file or a folder inside the plugin's folder", name), "include[%d]", i)
		}
	}
	for i, tool := range m.Tools {
		if err := tool.check(); err != nil {
			return yamlfile.At(err, "tools[%d]", i)
		}
		if slices.ContainsFunc(m.Tools[:i], func(t DeclaredTool) bool { return t.Name == tool.Name }) {
			return yamlfile.At(fmt.Errorf("two tools are named %q", tool.Name), "tools[%d].name", i)
		}
	}
	return nil
}

func (m *Manifest) checkReadOnly(name string) error {
	if slices.ContainsFunc(m.Tools, func(t DeclaredTool) bool { return t.Name == name && len(t.Shell) > 0 }) {
		return hint.With(fmt.Errorf("%s runs a command, which halter cannot hold to reading", name), "take it out of read_only")
	}
	return nil
}

func checkRequires(requires string) error {
	if requires == "" {
		return nil
	}
	constraint, err := semver.NewConstraint(requires)
	if err != nil {
		return fmt.Errorf(`%q is not a constraint such as ">=0.1"`, requires)
	}
	constraint.IncludePrerelease = true // otherwise a release candidate of halter would meet no constraint
	if !constraint.Check(semver.MustParse(version.Number)) {
		return hint.With(fmt.Errorf("the package needs halter %s, and this is %s", requires, version.Number), "upgrade halter")
	}
	return nil
}

func checkImage(image string) error {
	if image == "" {
		return nil
	}
	name, digest, _ := strings.Cut(image, "@")
	if !isWord(name, ".-_:/") || name[0] == '-' || !digests.Valid(digest) {
		return hint.With(fmt.Errorf("%q is not an image pinned by digest", image), "write it as REPOSITORY@sha256:HEX, so that what was vetted is what runs")
	}
	return nil
}

func checkShortText(text string) error {
	const longest = 200
	if len(text) > longest {
		return fmt.Errorf("it is longer than the limit of %d bytes", longest)
	}
	return nil
}

func checkRepository(address string) error {
	if u, err := url.Parse(address); address != "" && (err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil) {
		return hint.With(errors.New("it is not a web address without a user"), "write it as https://git.example.com/acme/text")
	}
	return nil
}
