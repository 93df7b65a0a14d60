package wasm

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/halter/halter/internal/format/jsmodule"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/wasmcache"
	"github.com/halter/halter/runtime/internal/wasm/jsnative"
	"github.com/halter/halter/runtime/internal/wasm/memory"
	"github.com/halter/halter/runtime/internal/wasm/rewrite"
)

// code is a compiled module, linked to the host's functions.
type code struct {
	abi         ABI
	exports     map[string]rewrite.Signature
	starters    []rewrite.Export // what starts the runtime of the guest's language
	globals     []string
	memoryBytes int64
	tableBytes  int64
	image       *memory.Snapshot // the memory before any code has run, or nil if wazero fills it
	runtime     wazero.Runtime
	compiled    wazero.CompiledModule
	script      *jsmodule.Program // nil unless the module is JavaScript
	packaged    jsnative.Package  // the script's files
	close       func()
}

// A codeKey says what a module was compiled from, and for.
type codeKey struct {
	digest  string
	quickJS bool
}

// bytes returns what the cache knows the code by.
func (k codeKey) bytes() []byte { return fmt.Append(nil, rewrite.Version, k.digest, k.quickJS) }

// outlineFile holds a [rewrite.Module] without its Code, beside the native code in the cache.
const outlineFile = "outline"

// loadCode takes a module's code from the cache, or compiles it.
func (e *Engine) loadCode(ctx context.Context, key codeKey, read func() ([]byte, error)) (*code, error) {
	entry, cached := e.cache.Open(key.bytes())
	var m *rewrite.Module
	var c *code
	if cached {
		m, c = loadOutline(ctx, entry, key.quickJS)
	}
	module, err := read()
	if err != nil {
		if c != nil {
			c.close()
		}
		return nil, err
	}
	if c == nil {
		if m, err = rewritten(rewrite.Rewrite(module)); err != nil {
			return nil, err
		}
		if cached {
			c = compileInto(ctx, entry, m, key.quickJS)
		}
		if c == nil {
			if c, err = link(ctx, m, m.Code, key.quickJS, wazero.NewRuntimeConfig(), ""); err != nil {
				return nil, err
			}
		}
	}
	if cached && key.quickJS {
		entry.Label(wasmcache.Shared)
	} else if cached {
		entry.Label(key.digest)
	}
	if err := c.makeImage(m.Data, module, e.heapOnly); err != nil {
		c.close()
		return nil, systemRefused(err)
	}
	return c, nil
}

// loadOutline loads cached code. Given the whole module, wazero would decode, validate and hash all of it again, which takes
// most of a load. It is given the module's outline instead, under whose name the cache holds the whole module's native code.
func loadOutline(ctx context.Context, entry wasmcache.Entry, quickJS bool) (*rewrite.Module, *code) {
	var m rewrite.Module
	if gob.NewDecoder(bytes.NewReader(entry.Read(outlineFile))).Decode(&m) != nil {
		return nil, nil
	}
	// If the code is missing, wazero must not compile the outline in its place. Its workers do nothing once they are cancelled.
	ctx, cancel := context.WithCancel(experimental.WithCompilationWorkers(ctx, 2))
	cancel()
	c, _ := link(ctx, &m, m.Outline, quickJS, wazero.NewRuntimeConfigCompiler(), entry.Dir)
	return &m, c
}

// compileInto compiles a module, and leaves its outline and native code in the cache. It returns nil if either fails.
func compileInto(ctx context.Context, entry wasmcache.Entry, m *rewrite.Module, quickJS bool) (c *code) {
	err := entry.Substitute(func(outlineDir, wholeDir string) (err error) {
		if c, err = link(ctx, m, m.Code, quickJS, wazero.NewRuntimeConfig(), wholeDir); err != nil {
			return err
		}
		outline, err := link(ctx, m, m.Outline, quickJS, wazero.NewRuntimeConfig(), outlineDir)
		if err == nil {
			outline.close()
		}
		return err
	})
	var encoded bytes.Buffer
	facts := *m
	if facts.Code = nil; err == nil && gob.NewEncoder(&encoded).Encode(facts) == nil {
		entry.Write(outlineFile, encoded.Bytes())
	} else if c == nil {
		entry.Discard()
	}
	return c
}

// link compiles binary, which is the code or the outline of m, with a cache in cacheDir unless that is empty.
func link(ctx context.Context, m *rewrite.Module, binary []byte, quickJS bool, config wazero.RuntimeConfig, cacheDir string) (_ *code, err error) {
	c := &code{exports: signatures(m), starters: starters(m), globals: m.Globals, memoryBytes: m.MemoryBytes, tableBytes: m.TableBytes}
	if c.abi, err = checkLinks(m, quickJS); err != nil {
		return nil, err
	}
	cache := wazero.NewCompilationCache()
	if cacheDir != "" {
		if cache, err = wazero.NewCompilationCacheWithDir(cacheDir); err != nil {
			return nil, err
		}
	}
	c.close = func() {
		if c.image != nil {
			c.image.Close()
		}
		if c.runtime != nil {
			_ = c.runtime.Close(context.Background())
		}
		_ = cache.Close(context.Background())
	}
	err = unpanicked(func() error {
		c.runtime = wazero.NewRuntimeWithConfig(ctx, config.WithCompilationCache(cache))
		return nil
	})
	if err == nil {
		provided := make(chan error)
		go func() { provided <- unpanicked(func() error { return provide(ctx, c.runtime, m.Imports, quickJS) }) }()
		err = errors.Join(unpanicked(func() (err error) {
			c.compiled, err = c.runtime.CompileModule(ctx, binary)
			return err
		}), <-provided)
	}
	if err == nil {
		return c, nil
	}
	c.close()
	return nil, hint.With(fmt.Errorf("%w: %s", rewrite.ErrInvalid, brief(err.Error())), rebuild)
}

// unpanicked turns a panic of wazero's compiler into an error.
func unpanicked(compile func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the compiler failed: %v", p)
		}
	}()
	return compile()
}

// starters returns the exports that Extism calls before any other: those of a WASI reactor or command, and Haskell's.
func starters(m *rewrite.Module) []rewrite.Export {
	find := func(name, params string) []rewrite.Export {
		at := slices.IndexFunc(m.Exports, func(e rewrite.Export) bool { return e.Name == name && string(e.Params) == params })
		return slices.Clone(m.Exports[max(at, 0) : at+1])
	}
	if found := append(find(reactorExport, none), find("hs_init", i32+i32)...); len(found) > 0 {
		return found
	}
	return find("__wasm_call_ctors", none)
}

// makeImage puts a module's data in the memory that each of its instances starts from.
func (c *code) makeImage(data []rewrite.Segment, module []byte, heapOnly bool) (err error) {
	if len(data) > 0 {
		c.image, err = memory.NewSnapshot(int(c.memoryBytes), heapOnly, joined(data, module))
	}
	return err
}

// joined yields the data with its addresses, and joins neighbours. Go's linker makes tens of thousands of small segments.
func joined(data []rewrite.Segment, module []byte) iter.Seq2[int, []byte] {
	const longestGap, longestPart = 4096, 64 << 10
	return func(yield func(int, []byte) bool) {
		var part, buffer []byte
		at, end := 0, 0 // Nothing has been written from end on, so a gap there may be filled with zeros.
		for _, s := range data {
			address, content := int(s.Address), module[s.From:][:s.Size]
			if gap := address - end; at+len(part) == end && gap >= 0 && gap <= longestGap && len(part)+len(content) <= longestPart {
				if len(buffer) == 0 {
					buffer = append(buffer, part...)
				}
				buffer = append(append(buffer, make([]byte, gap)...), content...)
				part = buffer
			} else if !yield(at, part) {
				return
			} else {
				at, part, buffer = address, content, buffer[:0]
			}
			end = max(end, address+len(content))
		}
		yield(at, part)
	}
}

func (c *code) has(export string) bool {
	_, ok := c.exports[export]
	return ok
}
