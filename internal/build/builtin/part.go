// Package builtin provides what comes with halter: the standard plugins, the sandbox's shim, the kit
// for JavaScript plugins, and the SDKs.
//
// Every binary carries the source of all these. `make build` also compiles each [Part] into the
// binary. `go install` cannot do that, so there a [Loader] compiles a part when it is first needed.
// Both call [Part.Compile], and so get the same bytes from the same compiler.
package builtin

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter"
	"github.com/halter/halter/internal/build/javascript"
	"github.com/halter/halter/internal/build/toolchain"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
)

// A Part is a standard plugin's module, the sandbox's shim for one architecture, or the kit for JavaScript.
type Part struct {
	Name string // for messages
	File string // the part's path in the embedded archive and in the cache

	folder string // holds the main package
	goarch string // is empty for the kit, which is built without Go
}

var kit = Part{Name: "the JavaScript engine", File: "javascript/kit"}

// Parts returns all parts. A standard plugin in TypeScript is not a part, because the kit holds it.
func Parts() []Part {
	parts := []Part{shim("amd64"), shim("arm64"), kit}
	for _, name := range StandardNames() {
		if !inTypeScript(name) {
			parts = append(parts, standard(name))
		}
	}
	return parts
}

func shim(goarch string) Part {
	return Part{Name: "the sandbox's shim for " + goarch, File: "shim/" + goarch, folder: "runtime/halter-shim", goarch: goarch}
}

func standard(name string) Part {
	return Part{Name: "std/" + name, File: "std/" + name + "/plugin.wasm", folder: "plugins/std/" + name, goarch: "wasm"}
}

func inTypeScript(name string) bool {
	_, err := fs.Stat(halter.Source, standard(name).folder+"/start.ts")
	return err == nil
}

// Package returns the folder of the part's main package in the checkout, and its platform. They are empty for the kit.
func (p Part) Package() (folder, platform string) {
	switch p.goarch {
	case "":
		return "", ""
	case "wasm":
		return p.folder, "wasip1/wasm"
	}
	return p.folder, "linux/" + p.goarch
}

// StandardNames returns the names of the standard plugins, without "std/".
func StandardNames() (names []string) {
	manifests, _ := fs.Glob(halter.Source, "plugins/std/*/plugin.yaml") // only a malformed pattern fails
	for _, manifest := range manifests {
		names = append(names, path.Base(path.Dir(manifest)))
	}
	return names
}

// Manifest returns the plugin.yaml of a standard plugin.
func Manifest(name string) ([]byte, error) {
	names := StandardNames()
	if slices.Contains(names, name) {
		return halter.Source.ReadFile(standard(name).folder + "/plugin.yaml")
	}
	next := "choose one of std/" + strings.Join(names, ", std/")
	if likely := suggest.Closest(name, names); likely != "" {
		next = "did you mean std/" + likely + "?"
	}
	return nil, hint.With(fmt.Errorf("there is no standard plugin %.60q", name), "%s", next)
}

// Compile builds the part from the source inside this binary. The kit keeps its downloads in cache, and all
// other parts need the go command on the PATH.
func (p Part) Compile(ctx context.Context, cache string) ([]byte, error) {
	if p == kit {
		built, err := javascript.BuildKit(ctx, halter.Source, cache)
		if err != nil {
			return nil, err
		}
		return built.Marshal()
	}
	root, err := os.MkdirTemp("", "halter-source-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	if err := unpackSource(root); err != nil {
		return nil, err
	}
	// The user's own settings for Go must not change the result. An empty GOFLAGS would not override `go env -w`.
	// The Makefile gives the compiler the same flags, so that the two share Go's cache.
	env := []string{"GOWORK=off", "GOFLAGS=-mod=readonly -gcflags=all=-dwarf=false", "GOFIPS140=off"}
	if p.goarch == "wasm" {
		return toolchain.Go(ctx, filepath.Join(root, p.folder), nil, env...)
	}
	return toolchain.Program(ctx, filepath.Join(root, p.folder), "linux", p.goarch, "", env...)
}
