// Package openapi_test builds plugins from OpenAPI documents, and checks what their servers receive.
package openapi_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/network/fakeweb"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime"
)

// A home has a harness, and is every server that the harness can reach.
type home struct {
	t         *testing.T
	workspace string
	installer *install.Installer
	session   *runtime.Session

	mu       sync.Mutex
	requests []request
	answer   http.HandlerFunc
}

type request struct {
	*http.Request
	body string
}

func newHome(t *testing.T) *home {
	t.Helper()
	h := &home{t: t, workspace: t.TempDir()}
	web := fakeweb.New(h)
	t.Cleanup(web.Close)
	options := runtime.Options{
		Home: t.TempDir(), Cache: filepath.Dir(testenv.CompileCache(t)), Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Resolve: web.Resolve, Dial: web.Dial, RootCAs: web.Roots,
	}
	var err error
	h.installer, err = install.Open(options)
	testenv.Must(t, err)
	harness, err := runtime.Open(options)
	testenv.Must(t, err)
	t.Cleanup(func() {
		testenv.Must(t, harness.Close())
		testenv.Must(t, h.installer.Close())
	})
	h.session, err = harness.Session(t.Context(), runtime.SessionOptions{Folder: h.workspace})
	testenv.Must(t, err)
	return h
}

// shop returns a home with testdata/shop.yaml.
func shop(t *testing.T) *home {
	t.Helper()
	t.Parallel()
	h := newHome(t)
	h.add("testdata/shop.yaml", install.Choices{})
	return h
}

func (h *home) add(document string, choices install.Choices) *install.Plan {
	h.t.Helper()
	plan, err := h.installer.PlanAdd(h.t.Context(), "openapi:"+document, choices)
	testenv.Must(h.t, err)
	testenv.Must(h.t, h.installer.Apply(h.t.Context(), plan))
	return plan
}

func (h *home) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	h.mu.Lock()
	h.requests = append(h.requests, request{r, string(body)})
	answer := h.answer
	h.mu.Unlock()
	if answer != nil {
		answer(w, r)
	}
}

func (h *home) answers(answer http.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answer = answer
}

// received returns the requests since it was last called.
func (h *home) received() (all []request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	all, h.requests = h.requests, nil
	return all
}

func (h *home) call(tool, arguments string) *runtime.Result {
	h.t.Helper()
	result, err := h.session.Call(h.t.Context(), runtime.Request{Name: tool, Arguments: json.RawMessage(arguments)})
	testenv.Must(h.t, err)
	return result
}

// sends makes a call that must succeed, and returns its one request.
func (h *home) sends(tool, arguments string) request {
	h.t.Helper()
	result, sent := h.call(tool, arguments), h.received()
	if result.IsError || len(sent) != 1 {
		h.t.Fatalf("%s %s made %d requests, and gave: %s", tool, arguments, len(sent), result.Text())
	}
	return sent[0]
}

// refuses makes a call that must fail without a request, and checks the reason.
func (h *home) refuses(tool, arguments string, reasons ...string) {
	h.t.Helper()
	result := h.call(tool, arguments)
	if sent := h.received(); !result.IsError || len(sent) > 0 {
		h.t.Errorf("%s %s made %d requests, and gave: %s", tool, arguments, len(sent), result.Text())
	}
	has(h.t, result.Text(), reasons...)
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	name = filepath.Join(dir, name)
	testenv.Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	testenv.Must(t, os.WriteFile(name, []byte(content), 0o644))
	return name
}

var has = testenv.Contains

func is(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %.1000q, want %.1000q", got, want)
	}
}
