package wasm

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/experimental/sysfs"

	"github.com/halter/halter/internal/test/testenv"
)

// testHost records logs, and answers with the parts that a test gives it.
type testHost struct {
	http  func(context.Context, *http.Request) (*http.Response, error)
	user  func(ctx context.Context, name string, input []byte) ([]byte, error)
	files sys.FS

	mu   sync.Mutex
	logs strings.Builder
}

func (h *testHost) HTTP(ctx context.Context, req *http.Request) (*http.Response, error) {
	return h.http(ctx, req)
}

func (h *testHost) Function(ctx context.Context, name string, input []byte) ([]byte, error) {
	return h.user(ctx, name, input)
}

func (h *testHost) Mount(string) sys.FS { return h.files }

func (h *testHost) Log(level slog.Level, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.logs.WriteString(level.String() + " " + text + "\n")
}

func (h *testHost) logged() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.logs.String()
}

func newEngine(t testing.TB) *Engine {
	e := NewEngine(testenv.CompileCache(t))
	t.Cleanup(e.Close)
	return e
}

// onBothPaths runs a test with this system's way to reset memory, and with the plain heap.
func onBothPaths(t *testing.T, test func(*testing.T, *Engine)) {
	t.Parallel()
	for name, heapOnly := range map[string]bool{"native": false, "heap": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEngine(t)
			e.heapOnly = heapOnly
			test(t, e)
		})
	}
}

func load(e *Engine, module []byte, spec Spec) *Plugin {
	spec.Module = func() ([]byte, error) { return module, nil }
	return e.Plugin(spec)
}

var compileKit sync.Once

// kit returns testdata/kit, which is in the cache by then, so that parallel tests do not each compile it.
func kit(t testing.TB) []byte {
	module := testenv.GoPlugin(t, "testdata/kit")
	compileKit.Do(func() { testenv.Must(t, newEngine(t).Compile(t.Context(), module)) })
	return module
}

func runaway(t testing.TB) []byte {
	text, err := os.ReadFile("testdata/runaway.wat")
	testenv.Must(t, err)
	return testenv.Assemble(t, string(text))
}

// guest assembles a module from its body, with the imports and functions of testdata/prelude.wat.
func guest(t testing.TB, body string) []byte {
	prelude, err := os.ReadFile("testdata/prelude.wat")
	testenv.Must(t, err)
	return testenv.Assemble(t, "(module "+string(prelude)+body+")")
}

// use calls a tool of the kit and returns its text. A result with isError is an error.
func use(ctx context.Context, p *Plugin, call Call, tool, text string, n int) (string, error) {
	arguments, err := json.Marshal(map[string]any{"text": text, "n": n})
	if err != nil {
		return "", err
	}
	output, err := p.CallTool(ctx, call, tool, arguments)
	if err != nil {
		return "", err
	}
	var result struct {
		Content []struct{ Text string }
		IsError bool
	}
	if err := json.Unmarshal(output, &result); err != nil || len(result.Content) == 0 {
		return "", err
	}
	if result.IsError {
		return "", errors.New(result.Content[0].Text)
	}
	return result.Content[0].Text, nil
}

func mustUse(t testing.TB, p *Plugin, call Call, tool, text string, n int) string {
	t.Helper()
	got, err := use(t.Context(), p, call, tool, text, n)
	if err != nil {
		t.Fatalf("%s: %v", tool, err)
	}
	return got
}

func wantOutput(t testing.TB, p *Plugin, call Call, export, input, want string) {
	t.Helper()
	if got, err := p.Invoke(t.Context(), call, export, []byte(input)); err != nil || string(got) != want {
		t.Fatalf("%s gave %.200q and error %v, want %.200q", export, got, err, want)
	}
}

// wantError checks that err is of a kind, unless that is nil, and has these words.
func wantError(t testing.TB, err, kind error, words string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want %q of kind %v", err, words, kind)
	}
}

func fails(t testing.TB, p *Plugin, call Call, export, input string) error {
	_, err := p.Invoke(t.Context(), call, export, []byte(input))
	return err
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// idle returns the plugin's pooled instances, and whether it is loaded.
func idle(p *Plugin) (instances []*instance, loaded bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.program == nil {
		return nil, false
	}
	p.program.pool.mu.Lock()
	defer p.program.pool.mu.Unlock()
	return append(instances, p.program.pool.idle...), true
}

// wantFastPath checks that one instance serves the calls, twice over.
func wantFastPath(t testing.TB, p *Plugin, calls func()) {
	t.Helper()
	calls()
	before, _ := idle(p)
	calls()
	if after, _ := idle(p); len(before) != 1 || len(after) != 1 || before[0] != after[0] {
		t.Errorf("the pool held %v and then %v, want one instance that is used again", before, after)
	}
}

// door is a host at which guests that ask wait, until it is opened or their call ends.
type door struct {
	testHost
	arrived chan struct{}
	open    func()
}

func newDoor(t testing.TB, pause bool) *door {
	opened := make(chan struct{})
	d := &door{arrived: make(chan struct{}, 1000), open: sync.OnceFunc(func() { close(opened) })}
	t.Cleanup(d.open)
	d.user = func(ctx context.Context, _ string, input []byte) ([]byte, error) {
		if pause {
			defer Pause(ctx)()
		}
		d.arrived <- struct{}{}
		select {
		case <-opened:
			return input, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return d
}

// begin starts a call, and returns a function that waits for its error.
func begin(ctx context.Context, p *Plugin, call Call, export string) (wait func() error) {
	done := make(chan error, 1)
	go func() {
		_, err := p.Invoke(ctx, call, export, []byte("?"))
		done <- err
	}()
	return func() error { return <-done }
}

// folder returns a temporary folder with one file, as a guest's mount.
func folder(t testing.TB, name, content string) sys.FS {
	dir := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	return sysfs.DirFS(dir)
}

// replying returns a host whose every request is answered with body, also in the header X-From.
func replying(body string) *testHost {
	return &testHost{http: func(context.Context, *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusTeapot, Header: http.Header{"X-From": {body}}, Body: io.NopCloser(strings.NewReader(body))}, nil
	}}
}
