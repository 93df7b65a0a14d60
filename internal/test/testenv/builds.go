package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/halter/halter/internal/build/toolchain"
)

var built = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("HALTER_TEST_BINARY"); path != "" {
		return path, nil
	}
	if out, err := exec.Command("make", "-C", Root(), "build").CombinedOutput(); err != nil {
		return "", fmt.Errorf("make build: %w\n%s", err, out)
	}
	return filepath.Join(Root(), "bin", "halter"), nil
})

// Halter returns the path of the real binary: HALTER_TEST_BINARY, or else what `make build` writes.
func Halter(t testing.TB) string {
	t.Helper()
	path, err := built()
	Must(t, err)
	return path
}

// builds holds a func() ([]byte, error) for each thing that this process has built.
var builds sync.Map

// buildOnce returns the result of the first build with this name.
func buildOnce(name string, build func() ([]byte, error)) ([]byte, error) {
	first, _ := builds.LoadOrStore(name, sync.OnceValues(build))
	return first.(func() ([]byte, error))()
}

// GoPlugin builds the Go plugin in dir as `halter build` does, once for each test process. A
// relative dir starts at the test's own folder.
func GoPlugin(t testing.TB, dir string) []byte {
	t.Helper()
	dir, err := filepath.Abs(dir)
	Must(t, err)
	module, err := buildOnce(dir, func() ([]byte, error) { return toolchain.Go(context.Background(), dir, nil) })
	Must(t, err)
	return slices.Clone(module)
}

// startEnv is the environment from before any test moved HOME, and Go's caches with it.
var startEnv = os.Environ()

// Shim returns a source of the sandbox's shim, which builds it from this checkout at first use.
func Shim(t testing.TB) func(goarch string) ([]byte, error) {
	t.Helper()
	Program(t, "go")
	return func(goarch string) ([]byte, error) {
		return buildOnce("shim "+goarch, func() ([]byte, error) {
			return toolchain.Program(context.Background(), filepath.Join(Root(), "runtime", "halter-shim"), "linux", goarch, "", slices.Clone(startEnv)...)
		})
	}
}

// GoProgram builds a static program for Linux, once for each test process. pkg is a package as `go build` names it at
// the top of this checkout.
func GoProgram(t testing.TB, pkg string) []byte {
	t.Helper()
	program, err := buildOnce("program "+pkg, func() ([]byte, error) {
		file := filepath.Join(t.TempDir(), "program")
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", file, pkg)
		build.Dir, build.Env = Root(), append(slices.Clone(startEnv), "CGO_ENABLED=0", "GOOS=linux")
		if out, err := build.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("go build %s: %w\n%s", pkg, err, out)
		}
		return os.ReadFile(file)
	})
	Must(t, err)
	return program
}

// CompileCache returns a folder for compiled code that outlives the test, because compiling a Go
// guest takes seconds and many tests load the same few.
func CompileCache(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(Root(), ".cache", "compiled")
	Must(t, os.MkdirAll(dir, 0o700))
	return dir
}

// ExtismModule returns the path of a module under wasm/ in extism/go-sdk, such as "count_vowels.wasm".
func ExtismModule(t testing.TB, name string) string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/extism/go-sdk")
	list.Dir = Root()
	return filepath.Join(Output(t, list), "wasm", name)
}

// Assemble turns WebAssembly text into a module.
func Assemble(t testing.TB, text string) []byte {
	t.Helper()
	dir := t.TempDir()
	source, module := filepath.Join(dir, "guest.wat"), filepath.Join(dir, "guest.wasm")
	Must(t, os.WriteFile(source, []byte(text), 0o600))
	Output(t, exec.CommandContext(t.Context(), Program(t, "wat2wasm"), "--debug-names", source, "-o", module))
	data, err := os.ReadFile(module)
	Must(t, err)
	return data
}
