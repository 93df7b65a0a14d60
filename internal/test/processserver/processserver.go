// Package processserver gives tests MCP servers that are static programs, as container images and as packages.
package processserver

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// Unruly returns a server that does whatever a test asks of it. Its source says which tools it has.
func Unruly(t testing.TB) []byte {
	t.Helper()
	return testenv.GoProgram(t, "./internal/test/processserver/testdata/unruly")
}

// Everything returns mcp-go's own example server.
func Everything(t testing.TB) []byte {
	t.Helper()
	return testenv.GoProgram(t, "github.com/mark3labs/mcp-go/examples/everything")
}

// Folder returns a new folder that holds only a program, named server.
func Folder(t testing.TB, program []byte) string {
	t.Helper()
	dir := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "server"), program, 0o755))
	return dir
}

// Publish serves a package named unruly on loopback, and returns its reference. Its installed files are [Unruly],
// which gets the arguments. The package sets the variables OWN and COLOR.
func Publish(t testing.TB, args ...string) string {
	t.Helper()
	folder := Folder(t, Unruly(t))
	list := exec.Command(filepath.Join(folder, "server"))
	list.Stdin = strings.NewReader(`{"id":1,"method":"tools/list"}`)
	var answer struct{ Result plugins.Package }
	testenv.Must(t, json.Unmarshal([]byte(testenv.Output(t, list)), &answer))
	pkg := answer.Result
	pkg.Manifest.Name, pkg.Server = "unruly", &plugins.Server{
		Command: append([]string{"server"}, args...),
		Process: &plugins.Process{Argv: append([]string{"/package/server"}, args...), Env: map[string]string{"OWN": "the package's", "COLOR": "grey"}},
	}
	metadata, err := pkg.Marshal()
	testenv.Must(t, err)
	artifact, err := registry.PackTree(t.Context(), folder, metadata, nil)
	testenv.Must(t, err)
	handler, err := registry.Handler(t.TempDir())
	testenv.Must(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	ref, err := new(registry.Client).Push(t.Context(), server.Listener.Addr().String()+"/unruly:1", artifact)
	testenv.Must(t, err)
	return ref
}

// Image returns an image that holds only a program, at /app/server. It has no shell.
func Image(t testing.TB, program []byte, config v1.Config) v1.Image {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	testenv.Must(t, w.WriteHeader(&tar.Header{Name: "app/", Typeflag: tar.TypeDir, Mode: 0o755}))
	testenv.Must(t, w.WriteHeader(&tar.Header{Name: "app/server", Mode: 0o755, Size: int64(len(program))}))
	_, err := w.Write(program)
	testenv.Must(t, err)
	testenv.Must(t, w.Close())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }, tarball.WithCompressedCaching)
	testenv.Must(t, err)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	testenv.Must(t, err)
	image, err = mutate.AppendLayers(image, layer)
	testenv.Must(t, err)
	return image
}

// Push pushes an image to a registry on loopback, and returns its digest.
func Push(t testing.TB, ref string, image v1.Image) string {
	t.Helper()
	tag, err := name.NewTag(ref, name.Insecure)
	testenv.Must(t, err)
	testenv.Must(t, remote.Write(tag, image, remote.WithContext(t.Context())))
	digest, err := image.Digest()
	testenv.Must(t, err)
	return digest.String()
}

// Archive writes an image as `docker save` does, and returns the file's path.
func Archive(t testing.TB, ref string, image v1.Image) string {
	t.Helper()
	tag, err := name.NewTag(ref)
	testenv.Must(t, err)
	file := filepath.Join(t.TempDir(), "image.tar")
	testenv.Must(t, tarball.WriteToFile(file, tag, image))
	return file
}
