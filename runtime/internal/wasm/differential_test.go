package wasm

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental/sysfs"
	"pgregory.net/rapid"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/pluginvars"
)

// stock compiles a module with go-sdk alone, and returns a source of its instances.
func stock(t testing.TB, module []byte, manifest extism.Manifest) func(context.Context) *extism.Plugin {
	cache, err := wazero.NewCompilationCacheWithDir(testenv.CompileCache(t))
	testenv.Must(t, err)
	manifest.Wasm = []extism.Wasm{extism.WasmData{Data: module}}
	compiled, err := extism.NewCompiledPlugin(t.Context(), manifest, extism.PluginConfig{
		EnableWasi: true, EnableHttpResponseHeaders: true, RuntimeConfig: wazero.NewRuntimeConfig().WithCompilationCache(cache),
	}, nil)
	testenv.Must(t, err)
	t.Cleanup(func() { _, _ = compiled.Close(context.Background()), cache.Close(context.Background()) })
	config := wazero.NewModuleConfig().WithSysWalltime().WithSysNanotime().WithSysNanosleep().WithRandSource(rand.Reader)
	return func(ctx context.Context) *extism.Plugin {
		plugin, err := compiled.Instance(ctx, extism.PluginInstanceConfig{ModuleConfig: config})
		testenv.Must(t, err)
		return plugin
	}
}

// answer is what two hosts must agree on. Each has its own words for an error.
type answer struct {
	output string
	failed bool
}

func answered(output []byte, failed bool) answer {
	if failed {
		return answer{failed: true}
	}
	return answer{output: string(output)}
}

// Each of go-sdk's modules is in one of the lists below, so a new one cannot go untested.
func TestGoSDKsOwnModulesAnswerAsOnGoSDK(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Date"], w.Header()["X-Twice"] = nil, []string{"a", "b"}
		_, _ = io.WriteString(w, r.URL.Path)
	}))
	t.Cleanup(server.Close)
	send := func(_ context.Context, req *http.Request) (*http.Response, error) { return server.Client().Do(req) }
	type step struct{ export, input string }
	run := []step{{"run_test", ""}, {"run_test", "some input"}}
	calls := map[string][]step{
		"alloc": run[:1], "config": run, "fail": run, "fs": run, "fs_std": run, "hello": run, "log": run, "noop": run,
		"println": run, "sleep": run, "var": run, "replace": {{"run_test", "a,b\x00c"}, {"run_test", "one two"}},
		"count_vowels":     {{"count_vowels", "hello world"}, {"count_vowels", ""}, {"count_vowels", "aeiou äé"}, {"count_vowels", "\xff"}},
		"count_vowels_std": {{"_start", "hello world"}},
		"std_command":      {{"_start", "ben"}},
		"exit":             {{"_start", ""}},
		"hello_haskell":    {{"testing", "John"}, {"testing", "Ada"}},
		"http_headers":     {{"http_get", `{"url":"` + server.URL + `/path"}`}, {"http_get", "not JSON"}},
		"input_offset":     {{"input_offset_length", "hello world"}, {"input_offset_length", ""}},
		"lib":              {{"asyncify_get_state", ""}},
		"read_write":       {{"try_read", ""}, {"try_write", "new text"}, {"try_read", ""}},
		"http":             nil, // go-sdk would send its request to a public host
	}
	foreign := []string{"host", "host_memory", "host_multiple", "main", "nested.c.instr"} // import functions of go-sdk's tests
	config := map[string]string{"thing": "hello", "greeting": "Howdy", "duration": "0", "code": "3", "path": "/mnt/test.txt"}

	paths, err := filepath.Glob(testenv.ExtismModule(t, "*.wasm"))
	if err != nil || len(paths) != len(calls)+len(foreign) {
		t.Fatalf("go-sdk has the modules %v, with error %v", paths, err)
	}
	for _, path := range paths {
		name := filepath.Base(path[:len(path)-len(".wasm")])
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			module, err := os.ReadFile(path)
			testenv.Must(t, err)
			if slices.Contains(foreign, name) {
				_, err := Inspect(module)
				wantError(t, err, nil, "which halter does not provide")
				return
			}
			if name == "http" {
				wantOutput(t, load(newEngine(t), module, Spec{}), Call{Host: replying("the body")}, "run_test", "", "the body")
				return
			}
			if len(calls[name]) == 0 {
				t.Fatal("no calls are listed")
			}
			mounted := func() string {
				dir := t.TempDir()
				testenv.Must(t, os.WriteFile(filepath.Join(dir, "test.txt"), []byte("a file"), 0o600))
				return dir
			}
			manifest := extism.Manifest{Config: config, AllowedHosts: []string{"127.0.0.1"}, AllowedPaths: map[string]string{mounted(): "/mnt"}}
			reference := stock(t, module, manifest)(t.Context())
			var want []answer
			for _, s := range calls[name] {
				status, output, err := reference.Call(s.export, []byte(s.input))
				want = append(want, answered(output, status != 0 || err != nil))
			}
			for _, mode := range []string{"native", "heap", "stateful"} {
				e := newEngine(t)
				e.heapOnly = mode == "heap"
				p := load(e, module, Spec{Stateful: mode == "stateful", Config: config, Mounts: []string{"/mnt"}})
				call := Call{Host: &testHost{files: sysfs.DirFS(mounted()), http: send}, Vars: &pluginvars.Vars{}}
				for i, s := range calls[name] {
					if output, err := p.Invoke(t.Context(), call, s.export, []byte(s.input)); answered(output, err != nil) != want[i] {
						t.Errorf("%s, %v: got %q and error %v, want %+v", mode, s, output, err, want[i])
					}
				}
				var vars struct{ Values map[string][]byte }
				saved, _ := json.Marshal(call.Vars)
				if testenv.Must(t, json.Unmarshal(saved, &vars)); !maps.EqualFunc(vars.Values, reference.Var, bytes.Equal) {
					t.Errorf("%s: the variables are %q, want %q", mode, vars.Values, reference.Var)
				}
			}
		})
	}
}

// The rewriter rebuilds Go's functions, and must keep every way in which the runtime re-enters one.
func TestGosRuntimeWorksAsOnGoSDK(t *testing.T) {
	t.Parallel()
	want, err := callStock(stock(t, kit(t), extism.Manifest{})(t.Context()), "unwind", `{"n":300}`)
	testenv.Must(t, err)
	got, err := load(newEngine(t), kit(t), Spec{}).CallTool(t.Context(), Call{}, "unwind", []byte(`{"n":300}`))
	if err != nil || !bytes.Equal(got, want) || !bytes.Contains(got, []byte(" 44850 600 ")) {
		t.Errorf("got %s and error %v, want %s", got, err, want)
	}
}

func TestAnySequenceOfCallsAnswersAsFreshInstancesDo(t *testing.T) {
	t.Parallel()
	fresh := stock(t, kit(t), extism.Manifest{})
	heapOnly := newEngine(t)
	heapOnly.heapOnly = true
	plugins := []*Plugin{load(newEngine(t), kit(t), Spec{}), load(heapOnly, kit(t), Spec{})}
	tools := []string{"echo", "remember", "allocate", "collect", "unwind", "print", "var", "panic", "crash", "regexp", "json", "absent"}
	// A fresh instance always gives the same answer, so it is asked once.
	answers := map[[2]string]answer{}
	testenv.Property(t, func(rt *rapid.T) {
		for range rapid.IntRange(1, 12).Draw(rt, "calls") {
			tool := rapid.SampledFrom(tools).Draw(rt, "tool")
			arguments := fmt.Sprintf(`{"text":%q,"n":%d}`,
				rapid.SampledFrom([]string{"", "a", "longer than a word, and ü"}).Draw(rt, "text"), rapid.SampledFrom([]int{0, 3, 200}).Draw(rt, "n"))
			want, known := answers[[2]string{tool, arguments}]
			if !known {
				reference := fresh(t.Context())
				output, err := callStock(reference, tool, arguments)
				want = answered(output, err != nil)
				answers[[2]string{tool, arguments}] = want
				testenv.Must(t, reference.Close(t.Context()))
			}
			for _, p := range plugins {
				if output, err := p.CallTool(t.Context(), Call{}, tool, []byte(arguments)); answered(output, err != nil) != want {
					rt.Fatalf("%s %s gave %s and error %v, want %v", tool, arguments, output, err, want)
				}
			}
		}
	})
}
