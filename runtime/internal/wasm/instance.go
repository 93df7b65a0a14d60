package wasm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/wasm/memory"
	"github.com/halter/halter/runtime/internal/wasm/quickjs"
	"github.com/halter/halter/runtime/internal/wasm/rewrite"
)

const (
	commandExport = "_start"
	reactorExport = "_initialize"
)

// An instance is one guest. It serves one call at a time, and keeps everything about the caller in its call field.
type instance struct {
	*program
	call *call // nil between calls

	module    api.Module
	memory    *memory.Memory
	globals   []api.MutableGlobal
	dirty     api.Global
	functions map[entry]*function
	running   []*function // only the calls into a JavaScript engine nest
	values    [1]uint64
	kernel    kernel
	vm        *quickjs.VM // nil unless the guest is JavaScript
	logged    logTail     // of a stateful JavaScript guest

	draws      int  // how often the guest asked for random bytes
	openFiles  int  // not counting the preopened folders
	fdsChanged bool // a call changed something in wazero's table of descriptors
	broken     bool // a call did not return, so the guest is in no known state
	lastUsed   time.Duration

	kept  *budget.Hold // the memory of a session's instance between calls
	spare int64        // what the instance adds to spareBytes
}

// An entry names an export at a depth of nested calls. wazero cannot enter a function that is already running.
type entry struct {
	export string
	depth  int
}

// instantiate returns an instance that serves c. It has run none of the guest's code, and its memory may still be empty.
func (prog *program) instantiate(c *call, argv []string) (*instance, error) {
	if needed := prog.memoryBytes + prog.tableBytes; needed > c.limits.Memory {
		return nil, c.overLimit("memory", reworded(callerr.ErrMemory, "the plugin needs %s of memory to start, and its limit is %s", size(needed), size(c.limits.Memory)))
	}
	if err := c.admit(prog.memoryBytes + prog.tableBytes); err != nil {
		return nil, err
	}
	in := &instance{program: prog, call: c, functions: map[entry]*function{}}
	if prog.script != nil {
		in.vm = in.newDriver()
	}
	if err := in.makeMemory(); err != nil {
		in.close()
		return nil, err
	}
	own := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return in.memory })
	module, err := prog.runtime.InstantiateModule(experimental.WithMemoryAllocator(guestContext{in}, own), prog.compiled, in.moduleConfig(argv))
	if err != nil {
		in.close()
		return nil, fmt.Errorf("the plugin could not start: %s", brief(err.Error()))
	}
	in.module = module
	in.dirty = in.module.ExportedGlobal(rewrite.Dirty)
	for _, name := range prog.globals {
		in.globals = append(in.globals, in.module.ExportedGlobal(name).(api.MutableGlobal))
	}
	return in, nil
}

// fresh returns a new instance that has its module's data, and has run its start function under the limits.
func (prog *program) fresh(c *call, argv []string) (*instance, error) {
	in, err := prog.instantiate(c, argv)
	if err != nil {
		return nil, err
	}
	if prog.image != nil {
		err = in.memory.Restore(prog.image, in.module.Memory())
	}
	if err != nil {
		err = systemRefused(err)
	} else if _, err = in.run(rewrite.Start); err == nil {
		return in, nil
	}
	in.close()
	return nil, err
}

// started returns a new instance whose runtime is ready for calls.
func (prog *program) started(c *call) (*instance, error) {
	in, err := prog.fresh(c, nil)
	if err != nil {
		return nil, err
	}
	for _, starter := range prog.starters {
		if failure := in.enterWith(starter.Name, make([]uint64, len(starter.Params)+len(starter.Results))); failure != nil {
			err = c.explain(failure)
			break
		}
	}
	if err == nil && in.vm != nil {
		err = in.startScript()
	}
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

// has reports whether the guest exports a function without parameters and with these results.
func (in *instance) has(export, results string) bool {
	s, ok := in.exports[export]
	return ok && len(s.Params) == 0 && string(s.Results) == results
}

// run calls an export that is expected to return, and explains the error if it traps or exits.
func (in *instance) run(export string) (uint64, error) {
	result, err := in.enter(export)
	if err != nil {
		return 0, in.call.explain(err)
	}
	return result, nil
}

// enter calls an export without parameters, and returns its result or 0, and wazero's error.
func (in *instance) enter(export string) (uint64, error) {
	in.values[0] = 0
	err := in.enterWith(export, in.values[:])
	return in.values[0], err
}

// enterWith calls an export with the parameters in values, where it also leaves the results.
func (in *instance) enterWith(export string, values []uint64) error {
	at := entry{export, len(in.running)}
	f := in.functions[at]
	if f == nil {
		f = newFunction(in.module.ExportedFunction(export))
		in.functions[at] = f
	}
	in.running, in.broken = append(in.running, f), true
	err := f.CallWithStack(guestContext{in}, values)
	in.running[at.depth] = nil
	in.running, in.broken = in.running[:at.depth], err != nil
	if err != nil && in.call.cause == nil && in.memory.Refusal != nil {
		in.call.cause = systemRefused(in.memory.Refusal)
	}
	return err
}

// invoke calls an export by Extism's convention, or one that a JavaScript program serves.
func (in *instance) invoke(export string, input []byte) ([]byte, error) {
	if in.vm != nil {
		return in.invokeScript(export, input)
	}
	c, k := in.call, &in.kernel
	k.reset()
	if err := in.afford(int64(len(input))); err != nil {
		return nil, err
	} else if !k.setInput(input, in.room()) {
		return nil, c.inputTooLarge(input)
	}
	result, err := in.enter(export)
	if err != nil {
		exit, exited := errors.AsType[*sys.ExitError](err)
		switch {
		case exited && c.command != nil && (exit.ExitCode() == 0 || !c.memoryRefused):
			c.command.Code = int(exit.ExitCode())
		case !exited || exit.ExitCode() != 0:
			return nil, c.explain(err)
		}
		result = 0
	}
	output := k.view(k.output)
	if message := k.block(k.failure); len(message) > 0 || int32(result) != 0 {
		return nil, c.failed(int32(result), message, output)
	}
	return c.accept(output)
}

// accept copies a guest's output, if the limits allow it.
func (c *call) accept(output []byte) ([]byte, error) {
	if int64(len(output)) > c.limits.Output {
		return nil, c.tooMuchOutput()
	}
	if err := c.chargeResult(output); err != nil {
		return nil, err
	}
	return bytes.Clone(output), nil
}

// restorable reports whether calls have changed only memory and globals, which a snapshot can restore.
func (in *instance) restorable() bool {
	return !in.broken && !in.fdsChanged && in.openFiles == 0 && in.dirty.Get() == 0
}

func (in *instance) restore(saved *snapshot) error {
	if in.vm != nil {
		in.vm.Restore(saved.roots)
	}
	for i, global := range in.globals {
		global.Set(saved.globals[i])
	}
	return in.memory.Restore(saved.memory, in.module.Memory())
}

// endCall detaches the call, and frees the host memory that the call used.
func (in *instance) endCall() {
	in.detachScript()
	if in.call.stackGrew {
		maps.DeleteFunc(in.functions, func(_ entry, f *function) bool { return f.grownStack() > 0 })
	}
	in.kernel.reset()
	in.call, in.lastUsed, in.memory.Refusal = nil, uptime(), nil
}

func (in *instance) close() {
	defer in.kept.Release()
	in.unmarkSpare()
	if in.detachScript(); in.vm != nil {
		in.vm.Reset()
	}
	if in.module != nil {
		_ = in.module.Close(context.Background()) // An error can only come from a file that the guest left open.
	}
	in.memory.Close()
}

// guestContext is the context that wazero passes to host functions. It does not wrap the caller's context, so finding
// the instance is quick, and no value in the caller's context can switch on a feature of wazero.
type guestContext struct{ in *instance }

func (guestContext) Deadline() (time.Time, bool) { return time.Time{}, false }
func (guestContext) Done() <-chan struct{}       { return nil }
func (guestContext) Err() error                  { return nil }

func (g guestContext) Value(key any) any {
	if key == (guestContext{}) {
		return g.in
	}
	return nil
}

func instanceOf(ctx context.Context) *instance {
	if g, ok := ctx.(guestContext); ok {
		return g.in
	}
	return ctx.Value(guestContext{}).(*instance)
}
