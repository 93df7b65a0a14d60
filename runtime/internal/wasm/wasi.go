package wasm

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental/sysfs"
	wasi "github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

const (
	stdioFiles = 3
	// maxVector bounds the counts from a guest that make wazero allocate or loop.
	maxVector = 4096
)

// command is the input and output of a WASI command.
type command struct {
	stdin []byte
	Exit
}

// moduleConfig gives the guest real time and randomness, its mounts, and no environment.
func (in *instance) moduleConfig(argv []string) wazero.ModuleConfig {
	files := wazero.NewFSConfig()
	for _, path := range in.spec.Mounts {
		files = files.(sysfs.FSConfig).WithSysFSMount(&mount{in, path}, path)
	}
	return wazero.NewModuleConfig().
		WithName("").
		WithStartFunctions().
		WithArgs(argv...).
		WithFSConfig(files).
		WithStdin(stream(in.readStdin)).
		WithStdout(stream(in.writeStdout)).
		WithStderr(stream(in.writeStderr)).
		WithRandSource(stream(in.readRandom)).
		WithSysWalltime().
		WithNanotime(func() int64 { return int64(uptime()) }, 1).
		WithNanosleep(in.sleep)
}

// stream is a function that serves as a reader or a writer.
type stream func([]byte) (int, error)

func (s stream) Read(p []byte) (int, error)  { return s(p) }
func (s stream) Write(p []byte) (int, error) { return s(p) }

func (in *instance) readRandom(p []byte) (int, error) {
	const piece = 64 << 10
	if in.draws++; len(p) > 256 {
		in.call.check()
	}
	return rand.Read(p[:min(len(p), piece)])
}

func (in *instance) sleep(nanoseconds int64) {
	c := in.call
	c.log.flush()
	timer := time.NewTimer(time.Duration(nanoseconds))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-c.clock.context(c.ctx).Done():
	}
	c.check()
}

func (in *instance) readStdin(p []byte) (int, error) {
	cmd := in.call.command
	if cmd == nil || len(cmd.stdin) == 0 {
		return 0, io.EOF
	}
	n := copy(p, cmd.stdin)
	cmd.stdin = cmd.stdin[n:]
	return n, nil
}

func (in *instance) writeStdout(p []byte) (int, error) {
	c := in.call
	switch {
	case c.command == nil:
		c.print(p)
	case int64(len(c.command.Stdout)+len(p)) > c.limits.Output:
		c.abort(c.tooMuchOutput())
	default:
		c.must(c.chargeResult(p))
		c.command.Stdout = append(c.command.Stdout, p...)
	}
	return len(p), nil
}

func (in *instance) writeStderr(p []byte) (int, error) {
	c := in.call
	if cmd := c.command; cmd != nil {
		cmd.Stderr = append(cmd.Stderr, p[:min(int64(len(p)), c.limits.Log-int64(len(cmd.Stderr)))]...)
	}
	c.print(p)
	return len(p), nil
}

func (c *call) print(text []byte) {
	for len(text) > 0 {
		c.check()
		text = text[c.log.print(text):]
	}
}

// checkedWASI returns a function of WASI with the checks that halter makes before it runs.
func checkedWASI(name string) api.GoModuleFunction {
	function := wasiFunctions()[name].GoFunction().(api.GoModuleFunction)
	if name == "clock_time_get" || name == "random_get" || name == "sched_yield" {
		return function
	}
	bounded, isBounded := boundedParameter[name]
	return api.GoModuleFunc(func(ctx context.Context, guest api.Module, params []uint64) {
		in := instanceOf(ctx)
		in.call.check()
		if isBounded && uint32(params[bounded]) > maxVector {
			in.call.abort(fmt.Errorf("the plugin passed %d to %s, and the limit is %d", uint32(params[bounded]), name, maxVector))
		}
		// wazero remembers that a descriptor was closed, and which entries were read from it. A snapshot cannot undo either.
		if (name == "fd_close" || name == "fd_readdir") && uint32(params[0]) < uint32(stdioFiles+len(in.spec.Mounts)) {
			in.fdsChanged = true
		}
		function.Call(ctx, guest, params)
	})
}

var boundedParameter = map[string]int{
	"fd_read": 2, "fd_pread": 2, "fd_write": 2, "fd_pwrite": 2, "poll_oneoff": 2, "fd_renumber": 1,
}

// wasiFunctions are wazero's functions for WASI. They keep their state in the guest that calls them, so any runtime can use them.
var wasiFunctions = sync.OnceValue(func() map[string]api.FunctionDefinition {
	ctx := context.Background()
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(ctx)
	wasi.MustInstantiate(ctx, runtime)
	return runtime.Module(wasi.ModuleName).ExportedFunctionDefinitions()
})
