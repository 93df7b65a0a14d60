// Package jsnative holds the natives: the Go functions that JavaScript guests call by name, through js/core/native.ts.
//
// Built plugins rely on the natives, so a name keeps its meaning for ever. Any guest can call any native with any
// input. A native runs outside the guest's fuel, so it must bound its own work: its memory by its input or by
// [Host.Reserve], and its time by its input or by [Host.Context].
package jsnative

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/halter/halter/internal/format/jsmodule"
	"github.com/halter/halter/runtime/internal/pluginvars"
)

// maxParams bounds the JSON parameters of a native. Anything large is passed as data.
const maxParams = 2 << 20

// Text is a result that JavaScript receives as a string. A []byte becomes a Uint8Array, and any other result goes as
// JSON.
type Text string

// Background is a result that is computed later, beside the guest and other such results. The function runs on its own
// goroutine, so it must not use the native's data, its [Host] or its handles. It must return soon after ctx ends.
type Background func(ctx context.Context) (any, error)

// ErrNoRoom ends the call with the error for a plugin that is out of memory. Any other error of a native is thrown.
var ErrNoRoom = errors.New("the plugin has no room for the result")

// An Error is thrown with a code, such as ENOENT.
type Error struct {
	Code string
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// A Sender sends a request. Any goroutine may call it.
type Sender func(*http.Request) (*http.Response, error)

// Host is the engine, as the natives of one call see it. Except for Borrow and Return, its methods must be called on the
// guest's goroutine. They do not return if the call has to end.
type Host interface {
	// Context ends when the call is cancelled, times out or returns.
	Context() context.Context
	// Room is how much more memory the guest may use.
	Room() int64
	// Reserve makes sure that the guest may use n more bytes, and takes them from the process's budget.
	Reserve(n int64)
	// Borrow counts n bytes outside the guest as its memory, until Return or the end of the call.
	Borrow(ctx context.Context, n int64) error
	Return(n int64)

	// Mount returns the files at one of [Instance.Mounts]. It stays valid as long as the instance.
	Mount(path string) sys.FS
	Network() Sender
	// Function calls a host function, such as notify_progress. It returns an error only if the call is being stopped.
	Function(name string, input []byte) ([]byte, error)
	// Tools returns the host function [CallTool], which any goroutine may call.
	Tools() func(ctx context.Context, input []byte) ([]byte, error)
	Log(level slog.Level, text []byte)
	// Random fills p. A program that calls it while it starts gets no snapshot, so natives must take all random bytes
	// from here.
	Random(p []byte)
	Vars() *pluginvars.Vars
	// Unset notes that the guest looked for a setting that it does not have.
	Unset(key string)
	// Abort ends the call with an error, and discards the instance.
	Abort(err error)
}

// An Instance is what natives know and keep of one guest.
type Instance struct {
	Program *jsmodule.Program
	Package Package
	// Settings returns settings, and the placeholders or revealed values of secrets.
	Settings func() map[string]string
	// Mounts are the guest paths of the plugin's folders.
	Mounts []string
	handles
}

// A Call is what a native may use. All natives of one call of the plugin share it.
type Call struct {
	Host
	*Instance

	workers     sync.WaitGroup
	connections chan struct{} // one for each HTTP request in flight
}

// End waits for the call's goroutines, and drops the handles that end with it. The call's context must have ended.
func (c *Call) End() {
	c.workers.Wait()
	c.dropWhere(func(h handle) bool { return h.ofCall })
}

// Go runs a function on a goroutine that [Call.End] waits for.
func (c *Call) Go(run func()) { c.workers.Go(run) }

var natives = map[string]func(c *Call, params, data []byte) (any, error){}

// define adds a native. Its data is the guest's own memory: it must not be changed, or kept after the native returns.
func define[P any](name string, run func(c *Call, params P, data []byte) (any, error)) {
	if natives[name] != nil {
		panic("the native " + name + " is defined twice")
	}
	natives[name] = func(c *Call, encoded, data []byte) (any, error) {
		var params P
		if len(encoded) > maxParams {
			return nil, fmt.Errorf("the parameters of %s are larger than the limit of %d MiB", name, maxParams>>20)
		} else if len(encoded) > 0 {
			if err := json.Unmarshal(encoded, &params); err != nil {
				return nil, &Error{"ERR_INVALID_ARG_VALUE", fmt.Errorf("the parameters of %s are not valid: %w", name, err)}
			}
		}
		return run(c, params, data)
	}
}

// Run calls a native. Params is JSON, or empty.
func (c *Call) Run(name string, params, data []byte) (any, error) {
	run := natives[name]
	if run == nil {
		return nil, fmt.Errorf("this version of halter has no native %.100q; upgrade halter", name)
	}
	return run(c, params, data)
}
