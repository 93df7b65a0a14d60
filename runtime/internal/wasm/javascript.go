package wasm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/jsmodule"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/wasm/jsnative"
	"github.com/halter/halter/runtime/internal/wasm/quickjs"
	"github.com/halter/halter/runtime/internal/wasm/rewrite"
)

// This file presents a JavaScript plugin as a module of the second ABI. Package quickjs does the driving.

// quickJSModule is where the JavaScript engine imports its functions from. No other module may use them.
const quickJSModule = "env"

var quickJSFunctions = []hostFunction{
	{"host_call", strings.Repeat(i32, 5), i32, func(in *instance, v []uint64) { v[0] = uint64(in.driver().Request(uint32(v[3]), uint32(v[4]))) }},
	{"host_promise_rejection", i32 + i32 + i32, none, func(in *instance, v []uint64) {
		in.driver().Rejection(uint32(v[0]), uint32(v[1]), uint32(v[2]) != 0)
	}},
	// The time zone is UTC, fuel takes the place of the engine's interrupts, and all imports were bundled.
	{"host_get_timezone_offset", i32 + i32, i32, returnZero},
	{"host_interrupt", none, i32, returnZero},
	{"host_module_normalize", i32 + i32, i32, returnZero},
	{"host_module_load", i32 + i32, i32, returnZero},
}

func returnZero(_ *instance, v []uint64) { v[0] = 0 }

// checkQuickJS refuses an engine that lacks a function which the driver calls.
func checkQuickJS(m *rewrite.Module) error {
	exports := signatures(m)
	for name, counts := range quickjs.Exports {
		if s, ok := exports[name]; !ok || string(s.Params) != strings.Repeat(i32, counts[0]) || string(s.Results) != strings.Repeat(i32, counts[1]) {
			return hint.With(fmt.Errorf("the module holds JavaScript, but its engine lacks the function %s", name), "get the plugin again, or rebuild it")
		}
	}
	return nil
}

// scriptExports returns the exports that a program serves, which take the place of its engine's.
func scriptExports(p *jsmodule.Program) (map[string]rewrite.Signature, error) {
	exports := map[string]rewrite.Signature{}
	for _, name := range p.Exports {
		exports[name] = rewrite.Signature{Results: []byte(i32)}
	}
	abi, err := detectABI(exports)
	reserved := func(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, "halter") }
	if err == nil && (abi != Second || slices.ContainsFunc(p.Exports, reserved)) {
		err = hint.With(errors.New("the plugin's JavaScript does not serve the exports of the second ABI"), "get the plugin again, or rebuild it")
	}
	return exports, err
}

func (in *instance) newDriver() *quickjs.VM {
	return quickjs.New(&jsnative.Instance{Program: in.script, Package: in.packaged, Settings: in.settings, Mounts: in.spec.Mounts})
}

// driver returns the driver to a function of the engine.
func (in *instance) driver() *quickjs.VM {
	if in.call.script == nil {
		in.call.abort(errors.New("the plugin crashed: its JavaScript engine called the host before it was started"))
	}
	in.call.script.measure()
	return in.vm
}

// drive runs the driver, which stops by way of the call's abort.
func (in *instance) drive(run func() error) (err error) {
	c := in.call
	if c.script == nil {
		c.script = newScriptHost(in)
		in.vm.Attach(c.script)
	}
	defer func() {
		if p := recover(); p != nil && c.cause == nil {
			panic(p)
		}
		if in.broken = c.cause != nil; in.broken {
			err = c.cause
		}
		if c.interrupted != nil {
			err = c.interrupted
		}
	}()
	return run()
}

func (in *instance) startScript() error {
	in.draws = 0 // The engine's C library has drawn a canary for its stack, which JavaScript never sees.
	return in.drive(func() error {
		in.vm.Start()
		return nil
	})
}

func (in *instance) invokeScript(export string, input []byte) (output []byte, err error) {
	c := in.call
	if int64(len(input)) > in.room() {
		return nil, c.inputTooLarge(input)
	}
	// A tool that has begun must hear of an interruption even if it is busy just then. One that has not must not begin.
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	c.lenient = true
	err = in.drive(func() error {
		return in.vm.Call(export, input, func(answer []byte) (err error) {
			output, err = c.accept(answer)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return output, nil
}

// detachScript ends what the current call has left running.
func (in *instance) detachScript() {
	if c := in.call; c != nil && c.script != nil {
		c.script.end()
		c.script = nil
	}
}
