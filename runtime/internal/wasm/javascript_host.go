package wasm

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/pluginvars"
	"github.com/halter/halter/runtime/internal/wasm/jsnative"
)

// maxNesting bounds how deeply calls into the engine may nest. The main module runs inside a request to load it, and
// its own requests are served inside that. Each level has a native stack of its own.
const maxNesting = 4

// A scriptHost is the [quickjs.Host] of one call.
type scriptHost struct {
	in     *instance
	call   *call
	ctx    context.Context // nil until it is needed
	cancel context.CancelFunc
	values [maxNesting][4]uint64

	// Other goroutines read these.
	borrowed atomic.Int64
	used     atomic.Int64 // by the instance, when it last called the host
}

func newScriptHost(in *instance) *scriptHost { return &scriptHost{in: in, call: in.call} }

func (h *scriptHost) measure() { h.used.Store(h.in.used()) }

func (h *scriptHost) end() {
	if h.cancel != nil {
		h.cancel()
	}
	h.in.vm.Detach()
	h.call.hold.Give(h.borrowed.Load())
}

func (h *scriptHost) Enter(export string, args ...uint32) uint32 {
	depth := len(h.in.running)
	if depth == maxNesting {
		h.call.abort(errStack)
	}
	values := h.values[depth][:]
	for i, arg := range args {
		values[i] = uint64(arg)
	}
	if err := h.in.enterWith(export, values); err != nil {
		h.call.abort(h.call.explain(err))
	}
	return uint32(values[0])
}

func (h *scriptHost) Memory() api.Memory { return h.in.module.Memory() }
func (h *scriptHost) Check()             { h.call.check() }
func (h *scriptHost) Room() int64        { return h.in.room() }

func (h *scriptHost) MoveStack(top uint32) {
	if pointer, ok := h.in.module.ExportedGlobal("__stack_pointer").(api.MutableGlobal); ok {
		pointer.Set(uint64(top))
	}
}

// Interrupted is how the guest hears of an interruption.
func (h *scriptHost) Interrupted() bool {
	h.call.told = h.isInterrupted()
	return h.call.told
}

func (h *scriptHost) isInterrupted() bool {
	c := h.call
	lenient := c.lenient
	c.lenient = true
	c.check()
	c.lenient = lenient || c.interrupted != nil
	return c.interrupted != nil
}

func (h *scriptHost) TimedOut() bool { return errors.Is(h.call.interrupted, callerr.ErrTimeout) }

func (h *scriptHost) Abort(err error) {
	if errors.Is(err, jsnative.ErrNoRoom) {
		err = h.call.outOfMemory()
	}
	h.call.abort(err)
}

func (h *scriptHost) Context() context.Context {
	if h.ctx == nil {
		h.ctx, h.cancel = context.WithCancel(h.call.clock.context(h.call.ctx))
	}
	return h.ctx
}

func (h *scriptHost) Reserve(n int64) {
	if n > h.in.roomFor(n) {
		h.Abort(jsnative.ErrNoRoom)
	}
}

func (h *scriptHost) Borrow(ctx context.Context, n int64) error {
	err := jsnative.ErrNoRoom
	if h.borrowed.Add(n)+h.used.Load() <= h.call.limits.Memory {
		err = h.call.hold.Take(ctx, n)
	}
	if err != nil {
		h.borrowed.Add(-n)
	}
	return err
}

func (h *scriptHost) Return(n int64) {
	h.borrowed.Add(-n)
	h.call.hold.Give(n)
}

func (h *scriptHost) Mount(path string) sys.FS { return scriptMount{&mount{h.in, path}} }

// A scriptMount is a mount that has no preopened descriptor.
type scriptMount struct{ *mount }

func (m scriptMount) OpenFile(path string, flag sys.Oflag, perm fs.FileMode) (sys.File, sys.Errno) {
	return m.open(path, flag, perm)
}

func (h *scriptHost) Network() jsnative.Sender {
	_, host := h.call.host()
	return func(req *http.Request) (*http.Response, error) { return host.HTTP(req.Context(), req) }
}

func (h *scriptHost) Tools() func(context.Context, []byte) ([]byte, error) {
	_, host := h.call.host()
	return func(ctx context.Context, input []byte) ([]byte, error) {
		return host.Function(ctx, jsnative.CallTool, input)
	}
}

func (h *scriptHost) Function(name string, input []byte) ([]byte, error) {
	c := h.call
	if !c.mayCall(name, input) {
		return nil, nil
	}
	ctx, host := c.host()
	output, err := host.Function(ctx, name, bytes.Clone(input))
	if err != nil && !h.isInterrupted() {
		c.abort(err)
	}
	return output, err
}

func (h *scriptHost) Log(level slog.Level, text []byte) {
	h.call.log.write(level, text)
	if h.in.spec.Stateful { // Any other instance serves many users.
		h.in.logged.add(text)
	}
}

func (h *scriptHost) Vars() *pluginvars.Vars { return h.call.vars() }

func (h *scriptHost) Random(p []byte) {
	for len(p) > 0 {
		n, _ := h.in.readRandom(p) // crypto/rand does not fail.
		p = p[n:]
	}
}

func (h *scriptHost) Unset(key string) {
	if h.call.Unset != nil {
		h.call.Unset(shorten(key, 128))
	}
}
