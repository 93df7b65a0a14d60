package wasm

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/halter/halter/internal/testenv"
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

func (h *testHost) User(ctx context.Context, name string, input []byte) ([]byte, error) {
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

// onBothPaths runs a test with this system's way to reset memory, and with the portable one.
func onBothPaths(t *testing.T, test func(*testing.T, *Engine)) {
	t.Parallel()
	for name, portable := range map[string]bool{"native": false, "portable": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEngine(t)
			e.portable = portable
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

func assembleFile(t testing.TB, name string) []byte {
	text, err := os.ReadFile("testdata/" + name)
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
