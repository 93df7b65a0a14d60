package plugins

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	fastjson "github.com/go-json-experiment/json/v1"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
)

const (
	packageFormat = 1
	// filesFormat is the format of a package with Files. An older halter refuses it, where it would have ignored the files.
	filesFormat = 2
	// javaScriptFormat is the format of a package with JavaScript or a Server, whose module an older halter cannot run.
	javaScriptFormat = 3
	// placesFormat is the format of a package that uses [Secret.In]. An older halter would grant the Authorization header instead.
	placesFormat = 4
	// externalFormat is the format of a package whose server is a process or remote. An older halter would look for a module.
	externalFormat = 5
	maxPackageSize = 16 << 20
	maxTools       = 2000
)

// FilesFolder is where a plugin's commands find [Package.Files].
const FilesFolder = "/package"

// A Package is the metadata that is published with a Wasm module.
type Package struct {
	Format   int      `json:"format"`
	Manifest Manifest `json:"manifest"`
	// Tools is the whole listing: the module's own tools, and then the manifest's.
	Tools []Tool `json:"tools"`
	// Prompts, Resources and ResourceTemplates are the module's other listings, in MCP's terms.
	Prompts           []json.RawMessage `json:"prompts,omitempty"`
	Resources         []json.RawMessage `json:"resources,omitempty"`
	ResourceTemplates []json.RawMessage `json:"resourceTemplates,omitempty"`
	// Skills maps paths such as "review/SKILL.md" to their content.
	Skills map[string][]byte `json:"skills,omitempty"`
	// Files maps paths within [FilesFolder] to their content.
	Files map[string][]byte `json:"files,omitempty"`
	// JavaScript is set if the module is the JavaScript engine with a program.
	JavaScript bool `json:"javascript,omitempty"`
	// Server is set if the package was built from an MCP server.
	Server *Server `json:"server,omitempty"`
}

// ParsePackage reads and checks a package's metadata.
func ParsePackage(data []byte) (*Package, error) {
	if len(data) > maxPackageSize {
		return nil, errPackageSize
	}
	var p Package
	if err := decodeVersioned("the package", data, externalFormat, &p, &p.Format); err != nil {
		return nil, err
	}
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("the package is not valid: %w", err)
	}
	p.Manifest.anySetting = p.Server != nil && p.Server.Remote == nil
	return &p, nil
}

var errPackageSize = fmt.Errorf("the package's listing, skills and files are larger than the limit of %d MiB", maxPackageSize>>20)

// Marshal checks p and returns its stored form. The same package always gives the same bytes.
func (p Package) Marshal() ([]byte, error) {
	// Paths on the author's machine are not part of the package.
	p.Format, p.Manifest.Format, p.Manifest.Wasm, p.Manifest.Include = packageFormat, 0, "", nil
	p.Manifest.OpenAPI, p.Manifest.License, p.Manifest.Author, p.Manifest.Repository = nil, "", "", ""
	switch {
	case p.Server.External():
		p.Format = externalFormat
	case slices.ContainsFunc(p.Manifest.Capabilities.Secrets, func(s Secret) bool { return len(s.In) > 0 }):
		p.Format = placesFormat
	case p.JavaScript || p.Server != nil:
		p.Format = javaScriptFormat
	case len(p.Files) > 0:
		p.Format = filesFormat
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	data, err := json.Marshal(p)
	if len(data) > maxPackageSize {
		return nil, errPackageSize
	}
	return data, err
}

// Declared returns the manifest's entry for a tool, or nil if the module serves it itself.
func (p *Package) Declared(tool string) *DeclaredTool {
	if i := slices.IndexFunc(p.Manifest.Tools, func(t DeclaredTool) bool { return t.Name == tool }); i >= 0 {
		return &p.Manifest.Tools[i]
	}
	return nil
}

func (p *Package) check() error {
	if max(len(p.Tools), len(p.Manifest.Tools)) > maxTools {
		return fmt.Errorf("it has more than %d tools", maxTools)
	}
	seen := make(map[string]bool, len(p.Tools))
	for _, tool := range p.Tools {
		if tool.Name == "" {
			return errors.New("a tool has no name")
		} else if seen[tool.Name] {
			return fmt.Errorf("two tools are named %q", tool.Name)
		}
		seen[tool.Name] = true
	}
	if p.Server != nil && len(p.Manifest.ReadOnly) > 0 {
		return errors.New("it declares tools of a server read-only, which halter cannot enforce")
	}
	for _, name := range p.Manifest.ReadOnly {
		if !seen[name] && !slices.Contains(p.Manifest.Capabilities.Allow, AllowDynamicTools) {
			return hint.With(fmt.Errorf("read_only names %.70q, which is not one of the plugin's tools", name), "%s", suggest.Or(name, slices.Sorted(maps.Keys(seen)), "take it out of "+ManifestFile))
		}
	}
	for name := range p.Skills {
		if !fs.ValidPath(name) {
			return fmt.Errorf("%q cannot be the path of a skill's file", name)
		}
	}
	for name := range p.Files {
		if !fs.ValidPath(name) || name == "." {
			return fmt.Errorf("%q cannot be the path of a file", name)
		}
	}
	return cmp.Or(p.Manifest.check(), yamlfile.At(p.Server.check(), "server"))
}

// decodeVersioned decodes JSON into v, whose format version is in *format. It reports a newer version before any
// decoding error, because a newer format may have a different structure.
func decodeVersioned(what string, data []byte, newest int, v any, format *int) error {
	err := fastjson.Unmarshal(data, v) // It follows the rules of encoding/json, and every start reads every package.
	if newer := yamlfile.CheckFormat(what, *format, newest); newer != nil {
		return newer
	}
	if err == nil && *format < 1 {
		err = errors.New("it has no format version")
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", what, err)
	}
	return nil
}
