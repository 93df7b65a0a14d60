package wasm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/format/jsmodule"
	"github.com/halter/halter/internal/wasmcache"
	"github.com/halter/halter/runtime/internal/wasm/jsnative"
)

// Engine makes plugins, which share its cache of compiled code.
type Engine struct {
	cache    wasmcache.Cache
	heapOnly bool // reset memory by copying it all, as on systems other than Linux

	mu     sync.Mutex
	loaded map[*Plugin]struct{}
	shared map[codeKey]*sharedCode
	closed bool
}

// NewEngine returns an engine that keeps compiled code in cacheDir, or nowhere if that is empty.
// Several processes may share the folder. It holds native code, so no guest may write there.
func NewEngine(cacheDir string) *Engine {
	return &Engine{cache: wasmcache.Cache(cacheDir), loaded: map[*Plugin]struct{}{}, shared: map[codeKey]*sharedCode{}}
}

// Compile checks a module fully and puts its code in the cache. It runs none of it.
func (e *Engine) Compile(ctx context.Context, module []byte) error {
	done := make(chan error, 1)
	go func() {
		code, err := e.compile(module)
		if err == nil {
			code.close()
			e.cache.Prune()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Plugin returns a plugin that is not yet loaded.
func (e *Engine) Plugin(spec Spec) *Plugin {
	spec = spec.withDefaults()
	return &Plugin{engine: e, spec: spec, slots: make(chan struct{}, spec.Limits.Concurrency)}
}

// Close closes every plugin, and refuses to load any again.
func (e *Engine) Close() {
	e.mu.Lock()
	e.closed = true
	loaded := slices.Collect(maps.Keys(e.loaded))
	e.mu.Unlock()
	for _, p := range loaded {
		p.Close()
	}
}

// Loaded counts the plugins whose code is loaded or loading.
func (e *Engine) Loaded() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.loaded)
}

// track registers a plugin so that Close will close it. It returns false if the engine is already closed.
func (e *Engine) track(p *Plugin) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.closed {
		e.loaded[p] = struct{}{}
	}
	return !e.closed
}

func (e *Engine) forget(p *Plugin) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.loaded, p)
}

// sharedCode is a compiled module, with the number of loaded plugins that use it.
type sharedCode struct {
	users int
	ready chan struct{} // closed once code or err is set
	code  *code
	err   error
}

// load returns the code of the module that read returns. If the cache knows the digest, the two are read at the same time.
func (e *Engine) load(digest string, read func() ([]byte, error)) (*code, error) {
	key := codeKey{digest: digest}
	if !e.cache.Has(key.bytes()) {
		module, err := read()
		if err != nil {
			return nil, err
		}
		return e.compile(module)
	}
	read = sync.OnceValues(read)
	go func() { _, _ = read() }()
	c, err := e.share(key, read)
	if err != nil {
		return nil, err
	}
	if _, err := read(); err != nil { // The code may be another plugin's, and this plugin's package must be intact too.
		c.close()
		return nil, err
	}
	return c, nil
}

// compile returns a module's code.
func (e *Engine) compile(module []byte) (*code, error) {
	module, script, err := jsmodule.Split(module)
	if err != nil {
		return nil, err
	}
	key := codeKey{fmt.Sprintf("sha256:%x", sha256.Sum256(module)), script != nil}
	c, err := e.share(key, func() ([]byte, error) { return module, nil })
	if err != nil || script == nil {
		return c, err
	}
	c.script, c.packaged = script, jsnative.NewPackage(script)
	if c.exports, err = scriptExports(script); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// share returns a plugin's own handle on some code. Plugins with the same module, or the same JavaScript engine, share it.
func (e *Engine) share(key codeKey, read func() ([]byte, error)) (*code, error) {
	e.mu.Lock()
	shared, known := e.shared[key]
	if !known {
		shared = &sharedCode{ready: make(chan struct{})}
		e.shared[key] = shared
	}
	shared.users++
	e.mu.Unlock()
	if !known { // No caller may cancel this, since others may be waiting for it.
		shared.code, shared.err = e.loadCode(experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0)), key, read)
		close(shared.ready)
	}
	if <-shared.ready; shared.err != nil {
		e.unshare(key)
		return nil, shared.err
	}
	own := *shared.code
	own.close = func() { e.unshare(key) }
	return &own, nil
}

func (e *Engine) unshare(key codeKey) {
	e.mu.Lock()
	defer e.mu.Unlock()
	shared := e.shared[key]
	if shared.users--; shared.users == 0 {
		if delete(e.shared, key); shared.err == nil {
			shared.code.close()
			budget.NoteFreed()
		}
	}
}
