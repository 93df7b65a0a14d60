// Package sandboxservers_test installs MCP servers from PyPI and npm into sandboxes and calls them, through the real
// binary. The packages come from indexes on loopback, so their code never has a route out.
package sandboxservers_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/halter/halter/internal/test/cyclonedx"
	"github.com/halter/halter/internal/test/npmregistry"
	"github.com/halter/halter/internal/test/npmserver"
	"github.com/halter/halter/internal/test/pypiindex"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/registry"
)

const password = "index-marker-4821"

// TestScripts runs each transcript in testdata on the engines that its first line names, as in "# on: bwrap docker".
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	testenv.Must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		testenv.Must(t, err)
		header, _, _ := strings.Cut(string(text), "\n")
		for engine := range strings.FieldsSeq(strings.TrimPrefix(header, "# on:")) {
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar")+","+engine, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, engine)
				testscript.Run(t, testscript.Params{Files: []string{file}, Setup: w.setUp, Cmds: w.commands()})
			})
		}
	}
}

// A world is what a script runs against.
type world struct {
	t       *testing.T
	profile string
	vars    []string
	python  *pypiindex.Index
	npm     *npmregistry.Registry
}

func newWorld(t *testing.T, engine string) *world {
	testenv.Program(t, "/usr/bin/python3")
	testenv.Program(t, "/usr/bin/node")
	w := &world{t: t, profile: "{engine: bwrap}", python: pypiindex.New(t), npm: npmregistry.WithTinyMCP(t)}
	docker := "unix://" + t.TempDir() + "/none.sock"
	if engine == "docker" {
		docker, w.profile = testenv.Docker(t), "{engine: docker, image: '"+testenv.ServersImage(t)+"'}"
	}
	private := serve(t, func(rw http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.python.ServeHTTP(rw, r)
	})
	page := func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.NotFound(rw, r)
			return
		}
		rw.Header().Set("Content-Type", "text/html")
		fmt.Fprint(rw, `<title>Harbour</title><h1>Tide table</h1><p id="p">High water is at noon.</p><script>p.append(" Drawn by " + "a script.")</script>`)
	}
	packages, err := registry.Handler(t.TempDir())
	testenv.Must(t, err)
	w.vars = []string{
		"REGISTRY=" + serve(t, packages.ServeHTTP),
		"PATH=" + filepath.Dir(testenv.Halter(t)) + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"HALTER_BWRAP=" + testenv.Bwrap(t), "DOCKER_HOST=" + docker, "CONTAINER_HOST=" + docker, "CHECKOUT=" + testenv.Root(),
		"UV_NO_CONFIG=1", "PIP_CONFIG_FILE=" + os.DevNull, "PIP_INDEX_URL=" + w.python.URL, "PRIVATE_INDEX=" + private, "PASSWORD=" + password,
		"PAGE=" + serve(t, page), "OTHER_PAGE=" + serve(t, page), "PLAIN_IMAGE=" + testenv.Image, "NEWLINE=\n",
	}
	return w
}

// serve starts a server on loopback, and returns its host and port.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (w *world) setUp(env *testscript.Env) error {
	env.Vars = append(slices.Concat(env.Vars, w.vars), "HOME="+env.WorkDir, "HALTER_HOME="+w.newHome(filepath.Join(env.WorkDir, "home")))
	w.npm.SetUp(env)
	return nil
}

func (w *world) newHome(home string) string {
	testenv.Must(w.t, os.MkdirAll(filepath.Join(home, "cache"), 0o700))
	testenv.Must(w.t, os.Symlink(testenv.CompileCache(w.t), filepath.Join(home, "cache", "compiled")))
	testenv.Must(w.t, os.WriteFile(filepath.Join(home, "halter.yaml"), []byte("sandboxes:\n  default: "+w.profile+"\n"), 0o600))
	return home
}

func (w *world) commands() map[string]func(*testscript.TestScript, bool, []string) {
	date := func(ts *testscript.TestScript, text string) time.Time {
		day, err := time.Parse(time.DateOnly, text)
		ts.Check(err)
		return day
	}
	return map[string]func(*testscript.TestScript, bool, []string){
		// halter ARG... must succeed. After !, it must fail and leave the lock alone.
		"halter": func(ts *testscript.TestScript, fail bool, args []string) {
			lock := filepath.Join(ts.Getenv("HALTER_HOME"), "halter.lock")
			before, _ := os.ReadFile(lock)
			err := ts.Exec("halter", args...)
			if after, _ := os.ReadFile(lock); fail != (err != nil) || fail && !bytes.Equal(before, after) {
				ts.Fatalf("halter ended with %v, and changed the lock: %v", err, !bytes.Equal(before, after))
			}
		},
		// home NAME moves to a new home.
		"home": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Setenv("HALTER_HOME", w.newHome(ts.MkAbs(args[0])))
		},
		// wheel DATE NAME-VERSION... publishes folders as wheels, and sdist DATE NAME-VERSION one as a source distribution.
		"wheel": func(ts *testscript.TestScript, _ bool, args []string) {
			for _, dir := range args[1:] {
				name, content := pypiindex.Wheel(w.t, ts.MkAbs(dir))
				w.python.Publish(name, content, date(ts, args[0]))
			}
		},
		"sdist": func(ts *testscript.TestScript, _ bool, args []string) {
			var packed bytes.Buffer
			compressed := gzip.NewWriter(&packed)
			archive := tar.NewWriter(compressed)
			ts.Check(archive.AddFS(os.DirFS(ts.MkAbs(args[2]))))
			ts.Check(archive.Close())
			ts.Check(compressed.Close())
			w.python.Publish(args[1]+".tar.gz", packed.Bytes(), date(ts, args[0]))
		},
		// publish DATE DIR... publishes folders to the npm registry.
		"publish": func(ts *testscript.TestScript, _ bool, args []string) {
			for _, dir := range args[1:] {
				w.npm.PublishFolder(ts.MkAbs(dir)).Published = date(ts, args[0])
			}
		},
		// real-python NAME... and real-npm NAME publish servers that scripts/clients has fetched, with all that they need.
		// real-python also publishes pip.
		"real-python": func(_ *testscript.TestScript, _ bool, args []string) {
			w.python.PublishFetched("pip")
			for _, name := range args {
				w.python.PublishFetched("pyserver/" + name)
			}
		},
		"real-npm": func(_ *testscript.TestScript, _ bool, args []string) {
			w.npm.PublishInstalled(filepath.Join(npmserver.Installed(w.t, args[0]).Modules, args[0]))
		},
		// postgres makes a database, and sets PG_ADDRESS, PG_DATABASE and the file pg-password.
		"postgres": func(ts *testscript.TestScript, _ bool, _ []string) {
			database, err := url.Parse(testenv.PostgresDatabase(w.t))
			ts.Check(err)
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			ts.Check(err)
			testenv.JoinToSocket(w.t, listener, filepath.Join(database.Query().Get("host"), ".s.PGSQL.5432"))
			ts.Setenv("PG_ADDRESS", fmt.Sprint("localhost:", listener.Addr().(*net.TCPAddr).Port))
			ts.Setenv("PG_DATABASE", database.Path[1:])
			ts.Check(os.WriteFile(ts.MkAbs("pg-password"), []byte(testenv.PostgresPassword), 0o600))
		},
		// agrees-with-pip compares the SBOM that the last command printed with what pip finds in the home's only tree.
		"agrees-with-pip": func(ts *testscript.TestScript, _ bool, _ []string) {
			sbom := ts.ReadFile("stdout")
			ts.Check(ts.Exec("sh", "-c", `/usr/bin/python3 "$(ls "$CHECKOUT"/.cache/clients/pip/pip-*.whl)/pip" list --format=freeze --disable-pip-version-check --path "$HALTER_HOME"/cache/trees/v1-*/lib/*/site-packages`))
			releases := strings.NewReplacer("==", "@", "_", "-").Replace(strings.ToLower(ts.ReadFile("stdout")))
			cyclonedx.Agrees(w.t, sbom, "pypi", strings.Fields(releases))
		},
		// replace FILE OLD NEW edits a file.
		"replace": func(ts *testscript.TestScript, _ bool, args []string) {
			text := ts.ReadFile(args[0])
			if !strings.Contains(text, args[1]) {
				ts.Fatalf("%s does not have %q", args[0], args[1])
			}
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o600))
		},
	}
}
