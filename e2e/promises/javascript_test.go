package promises_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"

	"github.com/halter/halter/internal/build/javascript"
	"github.com/halter/halter/internal/format/jsmodule"
	"github.com/halter/halter/internal/test/npmregistry"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/registry"
)

// A sample of the kind "javascript" has the packages of a TypeScript plugin (notes), an npm server (noted) and an OpenAPI
// document (desk), and the private folder of the first.
//
// The engine and the layer's libraries are other people's code, so they are taken out of each module. The sample has the
// npm lock that pins them, and they are fetched and compiled again. The modules are compressed together, since they are
// nearly the same.

const (
	emptyModule  = "\x00asm\x01\x00\x00\x00"
	libraryChunk = "npm/"
)

func (s sample) storeJavaScript(t *testing.T) {
	h, modules, libraries := newHome(t), map[string][]byte{}, map[string]bool{}
	npm := npmregistry.WithTinyMCP(t)
	npm.PublishFolder("testdata/noted")
	repository, notes := sample(t.TempDir()).serveRegistry(h), copyOf(t, "notes")
	for name, source := range map[string]string{"notes": notes, "noted": "npm:noted-mcp", "desk": "openapi:testdata/desk.yaml"} {
		push := h.command("push", source, repository+":"+name)
		push.Env = append(push.Env, "npm_config_registry="+npm.URL)
		testenv.Output(t, push)
		artifact, err := new(registry.Client).Pull(t.Context(), repository+":"+name)
		testenv.Must(t, err)
		s.write(t, name+".json", string(artifact.Metadata))
		_, program, err := jsmodule.Split(artifact.Module)
		testenv.Must(t, err)
		for chunk := range program.Code {
			if library, ok := strings.CutPrefix(chunk, libraryChunk); ok {
				libraries[library] = true
				delete(program.Code, chunk)
			}
		}
		modules[name], err = jsmodule.Pack([]byte(emptyModule), program)
		testenv.Must(t, err)
	}
	var plain bytes.Buffer
	testenv.Must(t, gob.NewEncoder(&plain).Encode(modules))
	compressor, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	s.write(t, "modules.gob.zst", string(compressor.EncodeAll(plain.Bytes(), nil)))

	var imports strings.Builder
	for library := range libraries {
		fmt.Fprintf(&imports, "require(%q);\n", library)
	}
	testenv.Must(t, os.Mkdir(s.path("js"), 0o700))
	s.write(t, "js/libraries.ts", imports.String())
	for _, file := range []string{"js/package.json", "js/package-lock.json"} {
		s.write(t, file, read(t, "../../"+file))
	}

	h.run("add", notes, "--yes")
	h.run("call", "notes-add", "note=first")
	testenv.Must(t, os.CopyFS(s.path("home/plugin-homes"), os.DirFS(filepath.Join(h.dir, "plugin-homes"))))
}

// modules returns the sample's modules, each with the engine and the libraries of its release.
func (s sample) modules(t *testing.T) (modules map[string][]byte) {
	source := fstest.MapFS{"plugins/std": {Mode: os.ModeDir}}
	for _, file := range []string{"js/package.json", "js/package-lock.json", "js/libraries.ts"} {
		source[file] = &fstest.MapFile{Data: []byte(read(t, s.path(file)))}
	}
	kit, err := javascript.BuildKit(t.Context(), source, filepath.Join(testenv.Root(), ".cache"))
	testenv.Must(t, err)
	maps.DeleteFunc(kit.Chunks, func(name string, _ []byte) bool { return !strings.HasPrefix(name, libraryChunk) })

	plain, err := zstd.NewReader(strings.NewReader(read(t, s.path("modules.gob.zst"))))
	testenv.Must(t, err)
	defer plain.Close()
	testenv.Must(t, gob.NewDecoder(plain).Decode(&modules))
	for name, module := range modules {
		_, program, err := jsmodule.Split(module)
		testenv.Must(t, err)
		maps.Copy(program.Code, kit.Chunks)
		modules[name], err = jsmodule.Pack(kit.Engine, program)
		testenv.Must(t, err)
	}
	return modules
}

// publish pushes a package, and returns its reference.
func publish(t *testing.T, reference string, module []byte, metadata string) string {
	artifact, err := registry.Pack(module, []byte(metadata), nil)
	testenv.Must(t, err)
	_, err = new(registry.Client).Push(t.Context(), reference, artifact)
	testenv.Must(t, err)
	return reference
}

func (s sample) checkJavaScript(t *testing.T) {
	h, modules := s.home(t), s.modules(t)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL.Path, " ", r.Header.Get("X-Key") == "api-key")
	}))
	defer api.Close()
	repository, host := sample(t.TempDir()).serveRegistry(h), api.Listener.Addr().String()
	h.setSecret("api-key", "key", "--host", host)
	for name, flags := range map[string][]string{"notes": nil, "noted": nil, "desk": {"--set", "base_url=" + api.URL, "--host", host}} {
		reference := publish(t, repository+":"+name, modules[name], read(t, s.path(name+".json")))
		h.run(append([]string{"add", reference, "--unsigned", "--yes"}, flags...)...)
		h.prints(`"format": 3`, "inspect", name, "--json")
	}
	h.prints("café ba7816bf https://example.com/b", "call", "notes-mix")
	h.prints("noted 1.0.0", "call", "noted-version")
	h.prints("/tickets/7 true", "call", "desk-getTicket", "id=7")

	// The private folder belongs to the plugin notes from a local source.
	folder := sample(t.TempDir())
	folder.write(t, "plugin.yaml", "{name: notes, wasm: notes.wasm}")
	folder.write(t, "notes.wasm", string(modules["notes"]))
	h.run("remove", "notes")
	h.run("add", string(folder), "--yes")
	h.prints("first;second;", "call", "notes-add", "note=second")
	h.prints(`"format": 3`, "inspect", "notes", "--json")

	const section = "halter:javascript"
	folder.write(t, "notes.wasm", strings.Replace(string(modules["notes"]), section+"\x01", section+"\x63", 1))
	refuses(t, h.command("update", "notes", "--yes"), "format 99", "upgrade halter")
}
