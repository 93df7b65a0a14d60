package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// goPlugins holds one build for each folder, as a func() ([]byte, error).
var goPlugins sync.Map

// GoPlugin builds the Go plugin in dir as `halter build` does, once for each test process. A
// relative dir starts at the test's own folder.
func GoPlugin(t testing.TB, dir string) []byte {
	t.Helper()
	dir, err := filepath.Abs(dir)
	Must(t, err)
	build, _ := goPlugins.LoadOrStore(dir, sync.OnceValues(func() ([]byte, error) { return buildGoPlugin(dir) }))
	module, err := build.(func() ([]byte, error))()
	Must(t, err)
	return slices.Clone(module)
}

func buildGoPlugin(dir string) ([]byte, error) {
	out, err := os.MkdirTemp("", "halter-plugin-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(out)
	module := filepath.Join(out, "plugin.wasm")
	build := exec.Command("go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false",
		"-tags", "halter_reseed", "-ldflags=-s -w -buildid= -checklinkname=0", "-o", module, ".")
	build.Dir = dir
	build.Env = append(build.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s: %w\n%s", dir, err, output)
	}
	return os.ReadFile(module)
}
