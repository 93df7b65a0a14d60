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
		code, err := e.compile(module, "")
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

// compile returns a module's code. Plugins with the same module share it, as do all programs with the same JavaScript engine.
func (e *Engine) compile(module []byte, digest string) (*code, error) {
	module, script, err := jsmodule.Split(module)
	if err != nil {
		return nil, err
	}
	if digest == "" || script != nil {
		digest = fmt.Sprintf("sha256:%x", sha256.Sum256(module))
	}
	key := codeKey{digest, script != nil}
	e.mu.Lock()
	shared, known := e.shared[key]
	if !known {
		shared = &sharedCode{ready: make(chan struct{})}
		e.shared[key] = shared
	}
	shared.users++
	e.mu.Unlock()
	if !known { // No caller may cancel this, since others may be waiting for it.
		shared.code, shared.err = e.loadCode(experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0)), key, module)
		close(shared.ready)
	}
	if <-shared.ready; shared.err != nil {
		e.unshare(key)
		return nil, shared.err
	}
	own := *shared.code
	if own.close = func() { e.unshare(key) }; script != nil {
		own.script, own.packaged = script, jsnative.NewPackage(script)
		if own.exports, err = scriptExports(script); err != nil {
			own.close()
			return nil, err
		}
	}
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
