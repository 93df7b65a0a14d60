package runtime

import (
	"errors"

	"github.com/halter/halter/runtime/internal/callerr"
)

// The kinds of error that a [Harness] and a [Session] return, for [errors.Is].
var (
	// ErrInvalid is the error for arguments that do not fit.
	ErrInvalid = callerr.ErrInvalid
	// ErrDenied is the error for something that the caller may not do.
	ErrDenied = callerr.ErrDenied
	// ErrNotFound is the error for a tool, prompt, resource, memory or approval that a session does not have.
	ErrNotFound = callerr.ErrNotFound
	// ErrConflict is the error for an action that the state of an approval or a run does not allow.
	ErrConflict = callerr.ErrConflict
	// ErrTimeout is the error for a plugin that ran out of time.
	ErrTimeout = callerr.ErrTimeout
)

// A ServerError is the JSON-RPC error with which a plugin's MCP server answered a request for a prompt, a
// resource or a completion. It has the fields Code, Message and Data. Find it with [errors.As].
type ServerError = callerr.ServerError

var errClosed = errors.New("the harness is closed")
