package wasm

import (
	"fmt"
	"sync/atomic"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/wasm/memory"
)

// chargeStep is the unit in which a call takes memory from the process's budget, so that most
// allocations need no lock.
const chargeStep = 1 << 20

// makeMemory creates the memory before wazero asks for it, because wazero panics if it cannot have a module's first pages.
func (in *instance) makeMemory() error {
	in.memory = memory.New(in.spec.Limits.Memory, in.heapOnly, in.mayGrow)
	if in.memory.Reallocate(uint64(in.memoryBytes)) == nil {
		return systemRefused(in.memory.Refusal)
	}
	return nil
}

// mayGrow is asked before the guest's memory grows to a size.
func (in *instance) mayGrow(size int64) bool {
	if in.module == nil { // These are the first pages, which instantiate has checked.
		return true
	}
	in.call.check() // growing costs no fuel, and may copy all of the memory
	more := size - in.memory.Size()
	in.call.must(in.afford(more))
	fits := more <= in.room()
	if !fits && in.vm != nil { // JavaScript would get an error that it can catch, and its state could not be trusted.
		in.call.abort(in.call.outOfMemory())
	}
	in.call.memoryRefused = in.call.memoryRefused || !fits
	return fits
}

// used returns the memory that the instance takes now.
func (in *instance) used() int64 {
	used := in.memory.Size() + in.tableBytes + in.kernel.size() + in.grownStacks()
	if in.vm != nil {
		used += in.vm.Size()
	}
	return used
}

// room returns how much more memory the plugin's own limit lets the instance take.
func (in *instance) room() int64 {
	room := in.spec.Limits.Memory - in.used()
	if script := in.call.script; script != nil {
		room -= script.borrowed.Load()
	}
	return room
}

// afford takes from the process's budget what the instance needs to grow by more bytes. Growth past
// the plugin's own limit costs nothing, since the caller is about to refuse it.
func (in *instance) afford(more int64) error {
	if more < 0 || more > in.room() {
		return nil
	}
	return in.call.charge(in.used() + more)
}

// charge makes sure that the call holds at least size bytes for its instance. It may wait for them.
func (c *call) charge(size int64) error {
	if size <= c.charged {
		return nil
	}
	size = (size + chargeStep - 1) &^ (chargeStep - 1)
	if err := c.hold.Take(c.ctx, size-c.charged); err != nil {
		return err
	}
	c.charged = size
	return nil
}

// admit is charge for a call that has not begun. Its time limit starts again, so waiting does not count.
func (c *call) admit(size int64) error {
	err := c.charge(size)
	c.clock.deadline = uptime() + c.limits.Timeout
	return err
}

// chargeResult takes the memory that output needs on its way to the caller. That outlasts the guest's call.
func (c *call) chargeResult(output []byte) error {
	if err := c.hold.Take(c.ctx, budget.ResultCopies*int64(len(output))); err != nil {
		return fmt.Errorf("the plugin ran, but its output was dropped: %w", err)
	}
	return nil
}

func systemRefused(cause error) error {
	return hint.With(reworded(callerr.ErrMemory, "the operating system refused the plugin more memory: %v", cause),
		"try again when other calls have ended; if it keeps happening, lower memory in halter.yaml, or raise halter's ulimit")
}

// spareBytes is the size of all idle instances in the process, not counting the first of each plugin.
var spareBytes atomic.Int64

// markSpare counts an idle instance, and reports whether there is room to keep it. Idle instances belong
// to no user, so they are limited apart from the budget's holds.
func (in *instance) markSpare() bool {
	in.spare = in.memory.Size()
	return spareBytes.Add(in.spare) <= budget.Limit()/16
}

func (in *instance) unmarkSpare() {
	spareBytes.Add(-in.spare)
	in.spare = 0
}
