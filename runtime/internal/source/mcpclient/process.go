package mcpclient

import (
	"context"
	"io"

	"github.com/halter/halter/runtime/internal/source"
)

// A Start starts a server for the user and the workspace of a call. ctx bounds only the start: the process must
// outlive both ctx and the call.
type Start func(ctx context.Context, call *source.Call) (*Process, error)

// A Process is a running server that speaks MCP on its standard input and output.
type Process struct {
	Stdin io.WriteCloser
	// Stdout must end when the process does.
	Stdout io.Reader
	// LastLines returns the end of what the process has written to its standard error.
	LastLines func() string
	// Wait blocks until the process has ended, and says how, as in "exit code 1". It returns nil for a clean exit.
	// It is called at most once, after Stdout has ended.
	Wait func() error
	// Stop ends the process, frees all that it holds, and unblocks Stdin, Stdout and Wait. It is called exactly
	// once, also if the process has ended by itself.
	Stop func()
	// During, if set, is called as each call begins to use the process, and end is called when that call is over.
	// Several calls may run at once. end returns what the caller should be told beside the result, such as a
	// denial that the server met meanwhile, or nil.
	During func(call *source.Call) (end func() error)
}
