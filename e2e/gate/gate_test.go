// Package gate_test calls real guests and sandboxes through the gate, with only the web scripted.
package gate_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/network/fakeweb"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

// A world is a home with a running harness, and the web that it sees.
type world struct {
	t       *testing.T
	dir     string
	options runtime.Options
	harness *runtime.Harness

	mu       sync.Mutex
	log      bytes.Buffer
	requests []string // as "HOST/PATH AUTHORIZATION"
	handler  http.Handler
}

func newWorld(t *testing.T, config string) *world {
	t.Helper()
	w := &world{t: t, dir: t.TempDir()}
	web := fakeweb.New(w)
	t.Cleanup(web.Close)
	w.options = runtime.Options{
		Home: filepath.Join(w.dir, "home"), Cache: filepath.Dir(testenv.CompileCache(t)), Shim: testenv.Shim(t),
		Log: slog.New(slog.NewTextHandler(w, nil)), Resolve: web.Resolve, Dial: web.Dial, RootCAs: web.Roots,
	}
	w.file("home/halter.yaml", config)
	w.file("ws/keep", "")
	w.open()
	return w
}

func (w *world) open() {
	harness, err := runtime.Open(w.options)
	testenv.Must(w.t, err)
	w.harness = harness
	w.t.Cleanup(func() { testenv.Must(w.t, harness.Close()) })
}

func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(p)
}

func (w *world) logged() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

// ServeHTTP echoes the credentials that it gets, unless the test has a handler of its own.
func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	w.requests = append(w.requests, r.Host+r.URL.Path+" "+r.Header.Get("Authorization"))
	handler := w.handler
	w.mu.Unlock()
	if handler != nil {
		handler.ServeHTTP(out, r)
	} else {
		fmt.Fprintf(out, "you sent %s", r.Header.Get("Authorization"))
	}
}

func (w *world) handle(handler http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handler = handler
}

// received returns the requests since it was last called.
func (w *world) received() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer func() { w.requests = nil }()
	return strings.Join(w.requests, "\n")
}

func (w *world) file(name, content string) string {
	w.t.Helper()
	name = filepath.Join(w.dir, name)
	testenv.Must(w.t, os.MkdirAll(filepath.Dir(name), 0o755))
	testenv.Must(w.t, os.WriteFile(name, []byte(content), 0o644))
	return name
}

func (w *world) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.dir, name))
	return string(data)
}

// configure adds to halter.yaml, as a person with an editor would.
func (w *world) configure(text string) {
	w.file("home/halter.yaml", w.read("home/halter.yaml")+text+"\n")
}

// operate does what a person would do on the command line.
func (w *world) operate(do func(*install.Installer) error) {
	w.t.Helper()
	installer, err := install.Open(w.options)
	testenv.Must(w.t, err)
	testenv.Must(w.t, do(installer))
	testenv.Must(w.t, installer.Close())
}

// add installs a plugin with what its manifest asks for.
func (w *world) add(name, manifest string, settings map[string]string) {
	w.t.Helper()
	dir := filepath.Dir(w.file(name+"/plugin.yaml", "name: "+name+"\n"+manifest))
	w.install(dir, install.Choices{Settings: settings})
}

func (w *world) addProbe(capabilities string) {
	w.t.Helper()
	w.file("probe/probe.wasm", string(testenv.GoPlugin(w.t, "testdata/probe")))
	w.add("probe", "wasm: probe.wasm\ncapabilities: {"+capabilities+"}", nil)
}

func (w *world) grant(to install.Grantee, more plugins.Capabilities) {
	w.t.Helper()
	w.operate(func(i *install.Installer) error { _, _, err := i.Grant(w.t.Context(), to, more); return err })
}

func (w *world) revoke(from install.Grantee, less plugins.Capabilities) {
	w.t.Helper()
	w.operate(func(i *install.Installer) error { _, err := i.Revoke(w.t.Context(), from, less); return err })
}

func (w *world) setSecret(name, value string, hosts ...string) {
	w.t.Helper()
	w.operate(func(i *install.Installer) error { return i.SetSecret(w.t.Context(), name, []byte(value), hosts) })
}

type session struct {
	*runtime.Session
	t *testing.T
}

// local is the session of the stdio user, in the folder ws.
func (w *world) local() session {
	return w.session(runtime.SessionOptions{Folder: filepath.Join(w.dir, "ws")})
}

func (w *world) session(options runtime.SessionOptions) session {
	w.t.Helper()
	s, err := w.harness.Session(w.t.Context(), options)
	testenv.Must(w.t, err)
	return session{s, w.t}
}

// try calls a tool with arguments given as keys and values in turn.
func (s session) try(tool string, pairs ...any) *runtime.Result {
	s.t.Helper()
	arguments := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		arguments[pairs[i].(string)] = pairs[i+1]
	}
	data, _ := json.Marshal(arguments)
	result, err := s.Call(s.t.Context(), runtime.Request{Name: tool, Arguments: data})
	if err != nil {
		return &runtime.Result{IsError: true, Content: []runtime.Content{{Type: "text", Text: err.Error()}}}
	}
	return result
}

func (s session) ok(tool string, pairs ...any) string {
	s.t.Helper()
	result := s.try(tool, pairs...)
	if result.IsError {
		s.t.Fatalf("%s %v failed: %s", tool, pairs, result.Text())
	}
	return result.Text()
}

func (s session) fails(tool string, pairs ...any) string {
	s.t.Helper()
	result := s.try(tool, pairs...)
	if !result.IsError {
		s.t.Fatalf("%s %v should have failed, and gave: %s", tool, pairs, result.Text())
	}
	return result.Text()
}

var has = testenv.Contains

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("do not want %q in:\n%s", part, text)
		}
	}
}

func is(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
