package wasm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/halter/halter/internal/build/javascript"
	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/format/jsmodule"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/callerr"
)

var scriptKit = sync.OnceValues(func() (*javascript.Kit, error) {
	return javascript.BuildKit(context.Background(), os.DirFS(testenv.Root()), filepath.Join(testenv.Root(), ".cache"))
})

func buildScript(dir string) ([]byte, error) {
	kit, err := scriptKit()
	if err != nil {
		return nil, err
	}
	built, err := kit.Plugin(context.Background(), dir, npm.Options{})
	if err != nil {
		return nil, err
	}
	return built.Module, nil
}

var builtScript = sync.OnceValues(func() ([]byte, error) { return buildScript("testdata/script") })

// script returns testdata/script, whose tool runs the text that it is given.
func script(t testing.TB) []byte {
	module, err := builtScript()
	testenv.Must(t, err)
	return module
}

// startingWith returns a plugin that runs some code while it starts, and whose tool returns the constant `value`.
func startingWith(t testing.TB, code string) []byte {
	dir := t.TempDir()
	source := `import { tool } from "halter"; ` + code + `; tool({ name: "run", description: "Run." }, () => String(value));`
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "main.ts"), []byte(source), 0o600))
	module, err := buildScript(dir)
	testenv.Must(t, err)
	return module
}

func wantScript(t testing.TB, p *Plugin, call Call, code, want string) {
	t.Helper()
	if got := mustUse(t, p, call, "run", code, 0); got != want {
		t.Errorf("%s\ngave %.300q, want %.300q", code, got, want)
	}
}

func scriptError(t testing.TB, p *Plugin, call Call, code string) error {
	_, err := use(t.Context(), p, call, "run", code, 0)
	return err
}

const sleep = "const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));"

func TestRunawayJavaScriptIsStopped(t *testing.T) {
	t.Parallel()
	e, module := newEngine(t), script(t)
	for name, code := range map[string]string{
		"loop":       `for (;;) try { for (;;); } catch {}`,
		"regexp":     `/^(a+)+$/.test("a".repeat(60) + "!")`,
		"promises":   `for (;;) await null`,
		"ticks":      `await new Promise(() => (function again() { process.nextTick(again) })())`,
		"immediates": `await new Promise(() => (function again() { setImmediate(again) })())`,
		"timers":     `await new Promise(() => setInterval(() => {}))`,
		"sleep":      sleep + `await sleep(1e9)`,
		"cleanup":    sleep + `call.signal.onabort = () => { for (;;); }; await sleep(1e9)`,
	} {
		for _, stateful := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", stateful), func(t *testing.T) {
				t.Parallel()
				p := load(e, module, Spec{Stateful: stateful, Limits: Limits{Timeout: 2 * time.Second}})
				wantError(t, scriptError(t, p, Call{}, code), callerr.ErrTimeout, "time limit of 2s")
				wantScript(t, p, Call{}, "return 1", "1")
			})
		}
	}
}

func TestGrowingJavaScriptRunsOutOfMemory(t *testing.T) {
	t.Parallel()
	p := load(newEngine(t), script(t), Spec{Limits: Limits{Memory: 12 << 20}})
	host := &testHost{http: func(ctx context.Context, req *http.Request) (*http.Response, error) {
		if req.URL.Path == "/never" {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(strings.Repeat("x", 500_000)))}, nil
	}}
	for _, code := range []string{
		`const all = []; for (;;) try { all.push("x".repeat(1e5) + all.length, {}) } catch {}`,
		`new ArrayBuffer(2 ** 30)`,
		`for (;;) Promise.reject(1)`,
		`for (;;) setTimeout(() => {}, 1e9)`,
		`__halterHost("random 4000000000")`,
		`for (;;) __halterHost('http.open {"url":"https://example.com/never"}')`,
		`for (;;) await fetch("https://example.com/unread")`,
	} {
		wantError(t, scriptError(t, p, Call{Host: host}, code), callerr.ErrMemory, "memory limit of 12 MiB")
		wantScript(t, p, Call{}, "return 1", "1")
	}
	wantScript(t, p, Call{}, `for (let i = 0; i < 1000; i++) { const a = { text: "x".repeat(1e5) }; a.self = a } return "collected"`, "collected")
}

func TestDeepRecursionIsARangeError(t *testing.T) {
	t.Parallel()
	p := load(newEngine(t), script(t), Spec{Limits: Limits{Timeout: 5 * time.Minute}}) // A busy machine needs more than the default.
	for _, code := range []string{
		`(function f() { f() })()`,
		`(function f() { [1].map(f) })()`,
		`new (class A { constructor() { new A() } })()`,
		`({ get a() { return this.a } }).a`,
		`let p = {}; for (let i = 0; i < 1e5; i++) p = new Proxy(p, {}); p.a`,
		`let a = []; for (let i = 0; i < 1e5; i++) a = [a]; JSON.stringify(a)`,
		`JSON.parse("[".repeat(1e6))`,
		`eval("(".repeat(1e5))`,
		`(function f() { Math.random(); __halterHost("args"); f() })()`,
	} {
		wantScript(t, p, Call{}, "try {"+code+"} catch (error) { return error.name }", "RangeError")
	}
	wantScript(t, p, Call{}, `return (function depth(n) { return n && 1 + depth(n - 1) })(2500)`, "2500")
}

func TestEachJavaScriptCallIsClean(t *testing.T) {
	onBothPaths(t, func(t *testing.T, e *Engine) {
		p := load(e, script(t), Spec{Mounts: []string{"/workspace", "/"}})
		call := Call{Host: &testHost{files: folder(t, "note", "text")}}
		var drawn []string
		wantFastPath(t, p, func() {
			wantScript(t, p, call, `setTimeout(() => state.count++); globalThis.mark ??= 0; return [state.count++, mark++]`, "0,0")
			wantScript(t, p, call, sleep+`await sleep(5); return state.count`, "0")
			drawn = append(drawn, strings.Fields(mustUse(t, p, call, "run", `return [Math.random(), Math.random(), crypto.randomUUID()].join(" ")`, 0))...)
			open := `return require("fs").openSync("/note")`
			wantScript(t, p, call, open, mustUse(t, p, call, "run", open, 0))
		})
		if slices.Sort(drawn); len(slices.Compact(drawn)) != 6 {
			t.Errorf("random numbers repeat: %v", drawn)
		}
	})
}

func TestJavaScriptThatNeedsMoreToStartGetsNoSnapshot(t *testing.T) {
	t.Parallel()
	if why, err := load(newEngine(t), startingWith(t, "const value = Math.random()"), Spec{}).WhySlow(t.Context()); why != "" || err != nil {
		t.Errorf("a plugin that needs nothing is slow because %q, with error %v", why, err)
	}
	for why, code := range map[string]string{
		"draws random bytes": `const value = crypto.randomUUID()`,
		"uses files":         `import { readFileSync } from "node:fs"; const value = readFileSync("/note")`,
		"the network":        `const value = await (await fetch("https://example.com/")).text()`,
	} {
		p := load(newEngine(t), startingWith(t, code), Spec{Mounts: []string{"/workspace", "/"}})
		if got, err := p.WhySlow(t.Context()); err != nil || !strings.Contains(got, why) {
			t.Errorf("got %q and error %v, want %q", got, err, why)
		}
		var seen []string
		for _, tenant := range []string{"a", "b"} {
			host := replying(tenant)
			host.files = folder(t, "note", tenant)
			seen = append(seen, mustUse(t, p, Call{Host: host}, "run", "", 0))
		}
		if seen[0] == seen[1] {
			t.Errorf("after %s, two calls both gave %q", code, seen[0])
		}
	}
}

func TestNothingRunsBetweenTheCallsOfASession(t *testing.T) {
	t.Parallel()
	p := load(newEngine(t), script(t), Spec{Stateful: true})
	var inFlight atomic.Int32
	call := Call{Session: "a", Host: &testHost{http: func(ctx context.Context, _ *http.Request) (*http.Response, error) {
		inFlight.Add(1)
		defer inFlight.Add(-1)
		<-ctx.Done()
		return nil, ctx.Err()
	}}}
	wantScript(t, p, call, sleep+`
		state.request = fetch("https://example.com/").catch((error) => error.cause.code);
		fetch("https://example.com/nobody-waits");
		await sleep(20);
		state.timer = sleep(1).then(() => state.call);
		return state.call = "first"`, "first")
	if inFlight.Load() != 0 {
		t.Error("a request outlived its call")
	}
	wantScript(t, p, call, `state.call = "second"; return [await state.request, await state.timer]`, "ECANCELED,second")
	wantScript(t, p, Call{Session: "b"}, `return state.call`, "undefined")
}

func TestWaitingForNothingFailsAtOnce(t *testing.T) {
	t.Parallel()
	p := load(newEngine(t), script(t), Spec{Stateful: true, Limits: Limits{Timeout: time.Hour}})
	wantError(t, scriptError(t, p, Call{}, `state.count++; await new Promise(() => {})`), nil, "can never happen")
	wantError(t, scriptError(t, p, Call{}, `state.count++; await new Promise(() => setInterval(() => {}).unref())`), nil, "can never happen")
	wantScript(t, p, Call{}, `await new Promise((resolve) => setTimeout(resolve, 5).unref()); return state.count`, "2")
}

func TestAWaitingGuestOutlivesItsCall(t *testing.T) {
	t.Parallel()
	p := load(newEngine(t), script(t), Spec{Stateful: true, Limits: Limits{Timeout: 2 * time.Second}})
	const listen = `call.signal.addEventListener("abort", () => state.count++);`
	wantError(t, scriptError(t, p, Call{}, sleep+listen+`await sleep(1e9)`), callerr.ErrTimeout, "time limit")

	ctx, cancel := context.WithCancel(t.Context())
	host := &testHost{http: func(context.Context, *http.Request) (*http.Response, error) {
		cancel()
		return nil, context.Canceled
	}}
	_, err := use(ctx, p, Call{Host: host}, "run", listen+`try { await fetch("https://example.com/") } finally { state.count += 10 }`, 0)
	wantError(t, err, context.Canceled, "")
	wantScript(t, p, Call{}, `return state.count`, "12")
}

func TestAnUncaughtErrorEndsTheInstance(t *testing.T) {
	t.Parallel()
	p := load(newEngine(t), script(t), Spec{Stateful: true})
	for _, code := range []string{`setTimeout(thrower)`, `queueMicrotask(thrower)`, `Promise.resolve().then(thrower)`} {
		err := scriptError(t, p, Call{}, sleep+`state.count++;`+code+`; await sleep(1e9)`)
		wantError(t, err, nil, "the plugin crashed: TypeError: thrown on line 8\n    at thrower (main.ts:8:")
		wantScript(t, p, Call{}, `return state.count`, "0")
	}
	wantError(t, scriptError(t, p, Call{}, `process.exit(3)`), nil, "exited with status 3")
	wantError(t, scriptError(t, load(p.engine, script(t), Spec{Limits: Limits{Output: 1000}}), Call{}, `return "x".repeat(1000)`), callerr.ErrOutput, "")
}

func TestRequestsAreInFlightTogetherUpToALimit(t *testing.T) {
	t.Parallel()
	const limit = 32
	var arrived, inFlight atomic.Int32
	full := make(chan struct{})
	host := &testHost{http: func(ctx context.Context, req *http.Request) (*http.Response, error) {
		defer inFlight.Add(-1)
		if inFlight.Add(1) > limit {
			return nil, errors.New("too many at once")
		} else if arrived.Add(1) == limit {
			time.AfterFunc(100*time.Millisecond, func() { close(full) })
		}
		select {
		case <-full:
		case <-ctx.Done():
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(req.URL.RawQuery))}, nil
	}}
	wantScript(t, load(newEngine(t), script(t), Spec{}), Call{Host: host}, `
		const responses = await Promise.all(Array.from({ length: 100 }, (_, i) => fetch("https://example.com/?" + i)));
		return (await Promise.all(responses.map((response) => response.text()))).every((text, i) => text == i)`, "true")
}

func TestABodyIsStreamed(t *testing.T) {
	t.Parallel()
	const size = 100 << 20
	host := &testHost{http: func(context.Context, *http.Request) (*http.Response, error) {
		endless := stream(func(p []byte) (int, error) { return len(p), nil })
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(io.LimitReader(endless, size))}, nil
	}}
	wantScript(t, load(newEngine(t), script(t), Spec{Limits: Limits{Memory: 24 << 20}}), Call{Host: host}, `
		let size = 0;
		for await (const part of (await fetch("https://example.com/")).body) size += part.length;
		return size`, fmt.Sprint(size))
}

func TestJavaScriptPluginsShareOneEngine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	e := NewEngine(dir)
	defer e.Close()
	first, second := load(e, script(t), Spec{}), load(e, startingWith(t, "const value = 2"), Spec{})
	wantScript(t, first, Call{}, "return 1", "1")
	wantScript(t, second, Call{}, "", "2")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || first.program.compiled != second.program.compiled {
		t.Errorf("the cache has %d entries, or the plugins have code of their own", len(entries))
	}
	first.Close()
	wantScript(t, second, Call{}, "", "2")
	if second.Close(); len(e.shared) != 0 {
		t.Error("the engine stays loaded without a plugin")
	}
}

// altered returns the test's script with a change to its program.
func altered(t testing.TB, change func(*jsmodule.Program)) []byte {
	engine, p, err := jsmodule.Split(script(t))
	testenv.Must(t, err)
	change(p)
	module, err := jsmodule.Pack(engine, p)
	testenv.Must(t, err)
	return module
}
