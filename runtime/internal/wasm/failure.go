package wasm

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"unicode/utf8"

	"github.com/tetratelabs/wazero/sys"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/callerr"
)

// ErrNoExport is a kind of failure for errors.Is, like those of package callerr. A cancelled call fails with its
// context's error.
var ErrNoExport = errors.New("the plugin has no such export")

var errStack = hint.With(reworded(callerr.ErrMemory, "the plugin overflowed its stack: it recursed too deeply"),
	"give it input that is less deeply nested, or tell its author; the stack has a fixed size")

// maxMessage bounds the text of an error that a guest reports.
const maxMessage = 16 << 10

// reworded returns an error of the given kind, in more exact words.
func reworded(kind error, format string, args ...any) error {
	return callerr.Mark(kind, fmt.Errorf(format, args...))
}

// overLimit adds to err a hint that says where a person can raise the limit.
func (c *call) overLimit(key string, err error) error {
	if c.name == "" {
		return hint.With(err, "raise limits.%s in plugin.yaml", key)
	}
	return hint.With(err, "ask for less at a time, or raise plugins.%s.limits.%s in halter.yaml", c.name, key)
}

func (c *call) timedOut() error {
	return c.overLimit("timeout", reworded(callerr.ErrTimeout, "the plugin did not finish within its time limit of %v", c.limits.Timeout))
}

func (c *call) outOfMemory() error {
	return c.overLimit("memory", reworded(callerr.ErrMemory, "the plugin needed more than its memory limit of %s", size(c.limits.Memory)))
}

func (c *call) inputTooLarge(input []byte) error {
	return c.overLimit("memory", reworded(callerr.ErrMemory, "an input of %s does not fit in the plugin's memory of %s", size(int64(len(input))), size(c.limits.Memory)))
}

func (c *call) tooMuchOutput() error {
	return c.overLimit("output", reworded(callerr.ErrOutput, "the plugin's output is larger than its limit of %s", size(c.limits.Output)))
}

// explain turns wazero's error for a guest that did not return into a short one, and logs the trace.
func (c *call) explain(err error) error {
	c.log.flush()
	if c.cause != nil {
		return c.cause
	}
	// wazero gives a trap and its trace only as text.
	trap, trace, _ := strings.Cut(err.Error(), "\nwasm stack trace:")
	trap = strings.TrimPrefix(trap, "wasm error: ")
	if trace != "" && !c.log.traced {
		c.log.send(slog.LevelError, trap+", in:"+readableTrace(trace))
	}
	switch exit, exited := errors.AsType[*sys.ExitError](err); {
	case c.memoryRefused:
		return c.outOfMemory()
	case trap == "stack overflow":
		return errStack
	case c.log.panic != "":
		return errors.New("the plugin panicked: " + c.log.panic)
	case exited:
		return fmt.Errorf("the plugin exited with status %d", exit.ExitCode())
	case trap == "unreachable":
		return errors.New("the plugin crashed: it reached an unreachable instruction, as a panic or an abort does")
	}
	return errors.New("the plugin crashed: " + brief(trap))
}

// failed returns the error for a guest that returned with a failure. Some guests put the message in their output.
func (c *call) failed(status int32, message, output []byte) error {
	if len(message) == 0 && utf8.Valid(output) {
		message = output
	}
	switch {
	case len(message) > 0:
		return errors.New(printable.Text(shorten(message, maxMessage)))
	case c.memoryRefused:
		return c.outOfMemory()
	}
	return fmt.Errorf("the plugin failed with status %d and gave no reason", status)
}

// brief shortens text from a library or a guest to one printable line.
func brief(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return printable.Text(shorten(line, 500))
}

func shorten[T string | []byte](text T, limit int) string {
	if len(text) <= limit {
		return string(text)
	}
	return strings.ToValidUTF8(string(text[:limit]), "") + "…"
}

func size(n int64) string {
	switch {
	case n >= 1<<20:
		return fmt.Sprintf("%.4g MiB", float64(n)/(1<<20))
	case n >= 1<<10:
		return fmt.Sprintf("%.4g KiB", float64(n)/(1<<10))
	}
	return fmt.Sprintf("%d bytes", n)
}
