package wasm

import (
	"reflect"

	"github.com/tetratelabs/wazero/api"
)

const (
	// fuelPerTick is about how many bytes of code a guest runs between two visits to the host.
	fuelPerTick = 1 << 21
	// A native stack up to smallStack is neither counted nor freed.
	smallStack = 256 << 10
	maxStack   = 32 << 20
)

// tick is where a guest that only computes meets its limits, and where Go can preempt it.
func tick(in *instance, values []uint64) {
	c := in.call
	c.check()
	if stack := in.running.grownStack(); stack > 0 {
		c.stackGrew = true
		if stack > maxStack {
			c.abort(errStack)
		} else if in.room() < 0 {
			c.abort(c.overLimit("memory", reworded(ErrMemory, "the plugin's stack took it past its memory limit of %s", size(c.limits.Memory))))
		}
	}
	values[0] = fuelPerTick
}

// function is an export with the native stack that it runs on.
type function struct {
	api.Function
	stack reflect.Value
}

// newFunction finds the stack by reflection, because wazero neither shows its size nor takes a
// limit. Should the field go, wazero's own limit of about 100 MB still holds, and a test fails.
func newFunction(f api.Function) *function {
	if engine := reflect.Indirect(reflect.ValueOf(f)); engine.Kind() == reflect.Struct {
		if stack := engine.FieldByName("stack"); stack.Kind() == reflect.Slice {
			return &function{f, stack}
		}
	}
	return &function{Function: f}
}

// grownStack returns the size of the stack, or 0 if it is small.
func (f *function) grownStack() int64 {
	if f == nil || !f.stack.IsValid() || f.stack.Len() <= smallStack {
		return 0
	}
	return int64(f.stack.Len())
}
