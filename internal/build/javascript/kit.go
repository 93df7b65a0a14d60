// Package javascript builds the modules of JavaScript plugins: npm servers, TypeScript plugins and std/js.
//
// A module is the QuickJS engine and a program of bytecode. The program has the layer, which is halter's own TypeScript
// in js/, and the plugin's code. [BuildKit] fetches the engine and compiles the layer, once for each version of halter.
// [Kit.Server] and [Kit.Plugin] then add a plugin's code:
//
//  1. A [tree] resolves each import as Node does, and a [graph] reads the files that are reached.
//  2. A [bundle] has esbuild join the ES modules into one. Each CommonJS file becomes a chunk of its own.
//  3. The [compiler] runs the engine's own compiler in wazero, with no access to anything.
//
// None of a plugin's code runs, nothing outside its folder is read, and the same files give the same bytes.
package javascript

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/format/jsmodule"
	"github.com/halter/halter/internal/format/sbom"
)

const engineFile = "node_modules/quickjs-wasi/quickjs.wasm"

// A Kit is the engine and the compiled layer.
type Kit struct {
	Engine []byte
	Chunks map[string][]byte
	// Cache is a home's cache, which keeps npm's tarballs and the compiler's machine code. If it is empty, nothing is kept.
	Cache string `json:"-"`
}

// Built is a plugin's module, and what its builder has learned.
type Built struct {
	Module []byte
	// Hosts and Variables are the hosts and the environment variables that the package's own code mentions, sorted.
	Hosts, Variables []string
	Warnings         []string
	// Dependencies are the npm packages of a TypeScript plugin.
	Dependencies []sbom.Component
}

// InstallLibraries puts the engine and the layer's libraries in dir/node_modules. source holds js/ as the checkout does.
func InstallLibraries(ctx context.Context, source fs.FS, cache, dir string) (*npm.Tree, error) {
	project, err := fs.ReadFile(source, "js/package.json")
	if err != nil {
		return nil, err
	}
	lock, err := fs.ReadFile(source, "js/package-lock.json")
	if err != nil {
		return nil, err
	}
	client, err := npm.NewClient(npm.Options{Cache: below(cache, "npm")})
	if err != nil {
		return nil, err
	}
	return client.InstallProject(ctx, project, lock, dir)
}

func below(cache, folder string) string {
	if cache == "" {
		return ""
	}
	return filepath.Join(cache, folder)
}

// BuildKit makes a kit of the TypeScript in source, which has the checkout's layout. It needs a network only for
// tarballs that are not in the cache.
func BuildKit(ctx context.Context, source fs.FS, cache string) (*Kit, error) {
	dir, err := os.MkdirTemp("", "halter-kit-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if _, err := InstallLibraries(ctx, source, cache, dir); err != nil {
		return nil, err
	}
	l, err := newLayer(source, os.DirFS(dir))
	if err != nil {
		return nil, err
	}
	sources, err := l.chunks(ctx)
	if err != nil {
		return nil, err
	}
	k := &Kit{Chunks: map[string][]byte{}, Cache: cache}
	if k.Engine, err = l.tree.read(engineFile); err != nil {
		return nil, err
	}
	return k, k.withCompiler(ctx, func(c *compiler) (err error) {
		for _, name := range slices.Sorted(maps.Keys(sources)) {
			if k.Chunks[name], err = c.compile(name, sources[name], asScript); err != nil {
				break
			}
		}
		return err
	})
}

// Marshal returns the kit in the form that [ParseKit] reads. Only the same version of halter may read it.
func (k *Kit) Marshal() ([]byte, error) { return json.Marshal(k) }

// ParseKit reads a kit, which will use a home's cache.
func ParseKit(data []byte, cache string) (*Kit, error) {
	k := &Kit{Cache: cache}
	if err := json.Unmarshal(data, k); err != nil {
		return nil, fmt.Errorf("cannot read the JavaScript kit: %w", err)
	}
	return k, nil
}

// Standard returns the module of a standard plugin that is written in TypeScript. It starts at plugins/std/NAME/start.ts.
func (k *Kit) Standard(name string) ([]byte, error) {
	return k.pack(&jsmodule.Program{Start: "std/" + name + "/start", Exports: strings.Fields(toolExports), Code: map[string][]byte{}})
}

// OpenAPI returns the module that serves the operations of an OpenAPI document. files is their table, as js/openapi reads it.
func (k *Kit) OpenAPI(files map[string][]byte) ([]byte, error) {
	return k.pack(&jsmodule.Program{Start: "openapi/start", Exports: strings.Fields(toolExports), Code: map[string][]byte{}, Files: files})
}

// pack adds the layer to a program, and returns the module.
func (k *Kit) pack(p *jsmodule.Program) ([]byte, error) {
	if k.Chunks[p.Start] == nil {
		return nil, fmt.Errorf("the JavaScript kit has no chunk %s", p.Start)
	}
	for name, code := range k.Chunks {
		owner, _, _ := strings.Cut(name, "/")
		if name == libraryChunk+"acorn" { // Only std/js parses JavaScript.
			owner = "std"
		}
		if owner != "std" && owner != "openapi" || strings.HasPrefix(p.Start, owner+"/") {
			p.Code[name] = code
		}
	}
	return jsmodule.Pack(k.Engine, p)
}

// replacements returns the chunks that stand in for npm packages: js/packages/NAME.ts replaces the package NAME.
func (k *Kit) replacements() map[string]string {
	replaced := map[string]string{}
	for chunk := range k.Chunks {
		if name, ok := strings.CutPrefix(chunk, "packages/"); ok {
			replaced[name] = chunk
		}
	}
	return replaced
}
