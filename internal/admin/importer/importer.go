// Package importer reads the configs of other programs: those of MCP clients and of hyper-mcp, Extism manifests, and the
// MCP Registry's server.json.
//
// It installs nothing. The result passes the checks of halter.yaml, hides every tool that the original skipped, and
// holds no credential that this package can recognise. Every difference from the original has a [Note].
package importer

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/halter/halter/internal/format/jsonc"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/format/tomlfile"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/tailscale/hujson"
)

const (
	maxFile  = 1 << 20
	maxItems = 1000 // in one list or table
	// maxClaudeFile is the limit for .claude.json, in which Claude Code keeps its history too.
	maxClaudeFile = 64 << 20
)

// A Config is what another host's file says, in halter's terms.
type Config struct {
	// File is the absolute path that was read.
	File    string
	Plugins []Plugin
	Servers []Server
	// ServersPath holds the keys that lead to the servers, if the file is a client's.
	ServersPath []string
	Notes       []Note
}

// A Plugin is ready to be installed. Its Source is a reference, a URL or an absolute path.
type Plugin struct {
	Name string
	config.Plugin
	// Secrets are the stored secrets that its grants rely on.
	Secrets []Secret

	sha256 string
}

// Verify refuses a module whose hash is not the one that the file pins, if it pins one.
func (p Plugin) Verify(module []byte) error {
	if p.sha256 == "" {
		return nil
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(module)); !strings.EqualFold(got, p.sha256) {
		return hint.With(fmt.Errorf("%s has the SHA-256 %s, and the manifest pins %.64q", p.Source, got, p.sha256),
			"find out why the module changed, then correct the manifest's hash")
	}
	return nil
}

// A Note names something that was left out or changed. Its fields are safe to print, a line each.
type Note struct {
	// Key is the path in the file, such as plugins.fetch.runtime_config.skip_prompts.
	Key string
	// Text says what happened, why, and what to do.
	Text string
}

func (n Note) String() string { return n.Key + ": " + n.Text }

// Read translates the file at path. Variables in it get their current values, and relative paths start at its folder. A
// plugin that cannot be imported is left out with a note. An error means that the file as a whole is not understood.
func Read(path string) (*Config, error) { return ReadIn(path, Scope{}) }

// A Scope says what is known of a client's file before it is read.
type Scope struct {
	// Path holds the keys that lead to the servers. If it is nil, the content decides what the file is.
	Path []string
	// Project is the folder of the project that the servers belong to, if any.
	Project string
	// BareVariables is set if the client reads $NAME as a variable anywhere in a value.
	BareVariables bool
}

// ReadIn is [Read] for a file of a known client.
func ReadIn(path string, scope Scope) (*Config, error) {
	path, err := config.Absolute(path, "")
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, hint.With(fmt.Errorf("%s is a folder", path), "name the config in it, such as config.json")
	}
	limit := int64(maxFile)
	if filepath.Base(path) == ".claude.json" {
		limit = maxClaudeFile
	}
	data, err := textfile.ReadAtMost(path, limit)
	if err != nil {
		return nil, err
	}
	return translate(path, data, os.Getenv, scope)
}

// A translation holds the state of one call of [Read].
type translation struct {
	Config
	dir    string
	getenv func(string) string // nil where the format has no variables
	names  map[string]bool     // the names that plugins and secrets have taken
	err    error               // the first value of the wrong type

	project       string
	bareVariables bool
	inputs        map[string]value // what VS Code asks a person for, by id
	published     bool             // the document comes from a catalog, and not from the person
}

func translate(path string, data []byte, getenv func(string) string, scope Scope) (*Config, error) {
	document, err := parse(path, data)
	if err != nil {
		return nil, err
	}
	t := &translation{Config: Config{File: path}, dir: filepath.Dir(path), names: map[string]bool{}, project: scope.Project, bareVariables: scope.BareVariables}
	root := value{t: t, raw: document}
	switch keys := root.table(); {
	case len(keys) == 0:
	case scope.Path != nil:
		t.getenv = getenv
		t.clientConfig(root, scope.Path)
	case keys["wasm"].given():
		t.extism(root, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	case keys["plugins"].key != "":
		t.getenv = getenv
		t.hyperMCP(root)
	case isServerJSON(root), isServerJSON(root.at("server")): // The registry's API wraps it.
		t.getenv = func(string) string { return "" }
		if !isServerJSON(root) {
			root = root.at("server")
		}
		t.Servers = append(t.Servers, t.serverJSON(root))
	case serversPath(root) != nil:
		t.getenv = getenv
		t.clientConfig(root, serversPath(root))
	default:
		t.err = hint.With(errors.New("it has neither plugins nor wasm, and no MCP servers"), "name a client or its config, a server.json, a hyper-mcp config or an Extism manifest")
	}
	if t.err != nil {
		return nil, fmt.Errorf("%s: %w", path, t.err)
	}
	return &t.Config, nil
}

func (v value) note(format string, args ...any) {
	v.t.Notes = append(v.t.Notes, Note{printable.Line(v.key), printable.Line(fmt.Sprintf(format, args...))})
}

// uniqueName reserves and returns name, with a number after it if the name is taken.
func (t *translation) uniqueName(kind, name string) string {
	free := name
	for n := 2; t.names[kind+free]; n++ {
		free = fmt.Sprintf("%.34s_%d", name, n)
	}
	t.names[kind+free] = true
	return free
}

// parse returns a file as maps, slices and scalars. Without a known extension, the content decides the
// syntax. YAML scalars stay as they were typed, as in hyper-mcp: 1.10 is not 1.1, and 010 is not 8.
func parse(path string, data []byte) (document any, err error) {
	text, _, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	start := strings.TrimSpace(text)
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case extension == ".yaml" || extension == ".yml":
		return yamlfile.Parse(path, data)
	case extension == ".toml":
		document, err = tomlfile.Decode(text)
	case extension == ".json" || strings.HasPrefix(start, "{") || strings.HasPrefix(start, "/"):
		document, err = parseJSON(text)
	default:
		if document, err = tomlfile.Decode(text); err != nil {
			return yamlfile.Parse(path, data)
		}
	}
	switch { // Configs are often pasted from a web page.
	case err == nil:
		return document, nil
	case strings.HasPrefix(start, "```"):
		err = hint.With(err, "remove Markdown's ``` from the first and the last line")
	case strings.Contains(text, "\u00a0"):
		err = hint.With(err, "the file has no-break spaces, as from a web page; replace them with plain ones")
	}
	return nil, fmt.Errorf("%s: %w", path, err)
}

func parseJSON(text string) (any, error) {
	if onlyComments := hujson.Extra(text + "\n").IsValid(); onlyComments {
		return nil, nil
	}
	return jsonc.Decode(text)
}
