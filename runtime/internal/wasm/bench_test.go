package wasm

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"

	"github.com/halter/halter/internal/testenv"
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

// contender is one side of a comparison, which makes a number of calls in each round.
type contender struct {
	calls int
	call  func() ([]byte, error)
}

// race gives the contenders turns, so that a busy machine slows all alike, and returns the median
// time of a call of each. Every call's output must contain want.
func race(b *testing.B, want string, contenders ...contender) (nanoseconds []float64) {
	times := make([][]float64, len(contenders))
	round := func() {
		for i, c := range contenders {
			for range c.calls {
				start := time.Now()
				output, err := c.call()
				times[i] = append(times[i], float64(time.Since(start)))
				if err != nil || !strings.Contains(string(output), want) {
					b.Fatalf("got %.200s and error %v, want %s", output, err, want)
				}
			}
		}
	}
	round()
	clear(times)
	for b.Loop() {
		round()
	}
	for _, list := range times {
		slices.Sort(list)
		nanoseconds = append(nanoseconds, list[len(list)/2])
	}
	b.ReportMetric(nanoseconds[0], "ns/op")
	return nanoseconds
}

func callStock(plugin *extism.Plugin, tool, arguments string) ([]byte, error) {
	_, output, err := plugin.Call("call_tool", []byte(`{"context":{"id":1,"_meta":{}},"request":{"name":"`+tool+`","arguments":`+arguments+`}}`))
	return output, err
}

func halterCalls(b *testing.B, calls int, p *Plugin, tool, arguments string) contender {
	raw := []byte(arguments)
	return contender{calls, func() ([]byte, error) { return p.CallTool(b.Context(), Call{}, tool, raw) }}
}

// BenchmarkSmallCall compares a call from clean memory, its reset included, with the two ways of
// stock Extism: a new instance for each call, and one shared instance with a timeout.
func BenchmarkSmallCall(b *testing.B) {
	const arguments = `{"text":"hello world"}`
	module := testenv.GoPlugin(b, "../../../examples/plugins/text")
	fresh := stock(b, module, extism.Manifest{})
	shared := stock(b, module, extism.Manifest{Timeout: 30_000})(b.Context())
	portable := newEngine(b)
	portable.portable = true
	times := race(b, `"words":2`,
		halterCalls(b, 200, load(newEngine(b), module, Spec{}), "count", arguments),
		contender{2, func() ([]byte, error) {
			plugin := fresh(b.Context())
			defer plugin.Close(b.Context())
			return callStock(plugin, "count", arguments)
		}},
		contender{50, func() ([]byte, error) { return callStock(shared, "count", arguments) }},
		halterCalls(b, 20, load(portable, module, Spec{}), "count", arguments),
	)
	b.ReportMetric(times[1]/times[0], "x-faster-than-fresh")
	b.ReportMetric(times[0]/times[2], "x-shared-with-timeout")
	b.ReportMetric(times[3], "portable-ns/op")
}

// BenchmarkCompute compares work under a deadline, from clean memory, with the unchanged module on
// a shared instance with no deadline.
func BenchmarkCompute(b *testing.B) {
	p := load(newEngine(b), kit(b), Spec{})
	unlimited := stock(b, kit(b), extism.Manifest{})
	for _, work := range []struct {
		tool string
		n    int
		want string
	}{{"sha256", 16, "30e14955ebf1"}, {"regexp", 500, `"1000"`}, {"json", 1000, `"84006"`}} {
		b.Run(work.tool, func(b *testing.B) {
			arguments, plain := fmt.Sprintf(`{"n":%d}`, work.n), unlimited(b.Context())
			times := race(b, work.want, halterCalls(b, 1, p, work.tool, arguments),
				contender{1, func() ([]byte, error) { return callStock(plain, work.tool, arguments) }})
			b.ReportMetric(times[0]/times[1], "x-no-deadline")
		})
	}
}

// BenchmarkLargeInput compares 10 MB of input with 1 MB.
func BenchmarkLargeInput(b *testing.B) {
	p := load(newEngine(b), testenv.GoPlugin(b, "../../../examples/plugins/text"), Spec{})
	text := func(megabytes int) string {
		return `{"text":"` + strings.Repeat(`The quick brown fox jumps over the lazy old dog.\n`, megabytes*20_000) + `"}`
	}
	times := race(b, `"words":`, halterCalls(b, 1, p, "count", text(10)), halterCalls(b, 3, p, "count", text(1)))
	b.ReportMetric(times[0]/times[1], "x-1MB")
}

// BenchmarkAllocatingCall compares a call that allocates 2 MB with a new stock instance for each.
func BenchmarkAllocatingCall(b *testing.B) {
	fresh := stock(b, kit(b), extism.Manifest{})
	times := race(b, `"4096"`, halterCalls(b, 20, load(newEngine(b), kit(b), Spec{}), "allocate", `{"n":2048}`),
		contender{1, func() ([]byte, error) {
			plugin := fresh(b.Context())
			defer plugin.Close(b.Context())
			return callStock(plugin, "allocate", `{"n":2048}`)
		}})
	b.ReportMetric(times[1]/times[0], "x-faster-than-fresh")
}
