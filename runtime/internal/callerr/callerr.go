// Package callerr names the ways in which a call can fail. The gate, the audit trail and telemetry
// tell failures apart by these errors, whichever package or source of tools they came from.
package callerr

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/message/hint"
)

// The kinds of failure, for [errors.Is].
var (
	ErrInvalid  = errors.New("invalid arguments")
	ErrDenied   = errors.New("denied")
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("conflict")
	ErrTimeout  = errors.New("the plugin ran out of time")
	ErrMemory   = errors.New("the plugin ran out of memory")
	ErrOutput   = errors.New("the plugin's output is too large")
)

// Mark returns an error that has the text and the hint of err, and is of the given kind.
func Mark(kind, err error) error { return &marked{err, kind} }

type marked struct {
	error
	kind error
}

func (m *marked) Is(target error) bool { return target == m.kind }
func (m *marked) Unwrap() error        { return m.error }

// NotFound marks err as [ErrNotFound].
func NotFound(err error) error { return Mark(ErrNotFound, err) }

// Invalid marks err as [ErrInvalid], and makes its text begin with "invalid arguments: ".
func Invalid(err error) error { return invalid{err} }

type invalid struct{ error }

func (i invalid) Error() string {
	prefix := ErrInvalid.Error() + ": "
	return prefix + strings.TrimPrefix(i.error.Error(), prefix)
}

func (invalid) Is(target error) bool { return target == ErrInvalid }
func (i invalid) Unwrap() error      { return i.error }

// A denial is the failure of something that a person could have allowed.
type denial struct {
	error
	approval string // the id of the approval that would lift the denial, if one was requested
}

func (denial) Is(target error) bool { return target == ErrDenied }
func (d denial) Unwrap() error      { return d.error }

// Denied marks err as [ErrDenied].
func Denied(err error) error { return denial{error: err} }

// Deny returns a denial with a formatted text, and with next as its hint.
func Deny(next, format string, args ...any) error {
	return Denied(hint.With(fmt.Errorf(format, args...), "%s", next))
}

// Waiting marks err as a denial that lasts only until a person decides on an approval.
func Waiting(err error, approval string) error { return denial{err, approval} }

// DenialIn returns the denial that err wraps, without the words around it. It returns nil if there is none.
func DenialIn(err error) error {
	if d, ok := errors.AsType[denial](err); ok {
		return d
	}
	return nil
}

// Awaited returns the id of the first approval that one of the errors waits for, or "".
func Awaited(errs ...error) string {
	for _, err := range errs {
		for d, ok := errors.AsType[denial](err); ok; d, ok = errors.AsType[denial](d.error) {
			if d.approval != "" {
				return d.approval
			}
		}
	}
	return ""
}

// A ServerError is a JSON-RPC error with which a plugin's MCP server answered a request.
type ServerError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *ServerError) Error() string { return e.Message }
