package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/callerr"
)

// errBroken marks a failure that is the server's fault, and that its last words may explain.
var errBroken = errors.New("the server is broken")

func broke(err error) error { return callerr.Mark(errBroken, err) }

// whyFailed returns the cause behind an error of the transport.
func (c *connection) whyFailed(ctx context.Context, err error) error {
	if c.lastWords != nil {
		select { // A pipe fails because the process is ending, and its exit says more.
		case <-c.alive.Done():
		case <-ctx.Done():
		case <-time.After(2 * grace):
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if c.alive.Err() != nil {
		return context.Cause(c.alive)
	} else if errors.Is(err, transport.ErrMessageTooLarge) {
		return c.tooLarge()
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // This is the error of halter's own round trip.
	} else if failed, ok := errors.AsType[*transport.Error](err); ok {
		err = failed.Err
	}
	return broke(quoted{err})
}

func (c *connection) tooLarge() error {
	return fmt.Errorf("%w: its server sent a message of more than %v", callerr.ErrOutput, c.limits.Output)
}

// A quoted error may hold whatever a server wrote, so its text is shortened and made safe to print.
type quoted struct{ error }

func (q quoted) Error() string { return printable.Line(fmt.Sprintf("%.600s", q.error.Error())) }
func (q quoted) Unwrap() error { return q.error }

// explain adds to a call's failure the plugin's name, what else is known of the cause, and the next step.
func (x *exchange) explain(err error, notices []error) error {
	p := x.Plugin
	if denial := callerr.DenialIn(err); denial != nil {
		return denial
	} else if errors.Is(err, context.Canceled) {
		return err
	}
	var more strings.Builder
	limited := errors.Is(err, callerr.ErrTimeout) || errors.Is(err, callerr.ErrOutput) || errors.Is(err, budget.ErrExhausted)
	if lastWords := x.connection.lastWords; lastWords != nil && (limited || errors.Is(err, errBroken)) {
		more.WriteString(lastWords())
	}
	next := hint.Of(err)
	for _, notice := range notices {
		more.WriteString("\n" + notice.Error())
		if next == "" {
			next = hint.Of(notice)
		}
	}
	if next == "" && x.calledTool && errors.Is(err, errBroken) {
		next = "the server may have acted on the call, so halter did not repeat it; check that before you call again"
	} else if next == "" && errors.Is(err, errUnavailable) {
		next = "try again later, and tell the server's operator if this repeats"
	}
	named := fmt.Errorf("%s: %w%s", p.Name, err, more.String())
	switch {
	case errors.Is(err, callerr.ErrTimeout):
		return p.OverLimit("timeout", named)
	case errors.Is(err, callerr.ErrOutput):
		return p.OverLimit("output", named)
	case next != "":
		return hint.With(named, "%s", next)
	}
	return named
}
