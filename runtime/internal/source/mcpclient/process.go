package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/printable"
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
	// If ok is false, the call may not use this process, and gets a new one.
	During func(ctx context.Context, call *source.Call) (end func() error, ok bool)
}

// OverPipes returns the connector for a server that start runs in a sandbox.
func OverPipes(start Start) Connector { return start }

func (Start) runsIn() string { return config.InSandbox }

func (start Start) connect(x *exchange, c *connection) (link, error) {
	resume := x.clock.pause() // A sandbox may have to pull an image, and bounds its own start.
	p, err := start(x.ctx, x.Call)
	if resume(); err != nil {
		return link{}, err
	}
	out := newStdout(c, p.Stdout, p.ending)
	in := stdin{p.Stdin, make(chan struct{}, 1)}
	t := transport.NewIO(out, in, nil)
	transport.WithCommandLogger(silent)(t)
	t.SetNotificationHandler(c.heard)
	t.SetRequestHandler(func(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
		c.respond(ctx, request, func(response []byte) error {
			_, err := in.Write(append(response, '\n'))
			return err
		})
		return nil, nil
	})
	return link{
		transport: t, during: p.During,
		close: func() {
			p.Stop()
			_ = t.Close()
		},
		lastWords: func() string {
			return section("its last lines on stderr", p.LastLines()) + section("its last lines on stdout that were not MCP", out.lastNoise())
		},
	}, t.Start(c.alive)
}

// A stdin lets one whole message through at a time, whether mcp-go or the connection writes it.
type stdin struct {
	io.WriteCloser
	turn chan struct{}
}

func (s stdin) Write(message []byte) (int, error) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	return s.WriteCloser.Write(message)
}

// ending says why the process's output has ended.
func (p *Process) ending() error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	exit, late := until(ctx, func() (error, error) { return p.Wait(), nil })
	if late != nil {
		return broke(errors.New("the server closed its output"))
	}
	return broke(fmt.Errorf("the server ended: %w", cmp.Or(exit, errors.New("exit code 0"))))
}

// section returns the end of a process's output under a title, or "" if there is none.
func section(title, text string) string {
	const most = 4 << 10
	if text = strings.TrimSpace(text[max(0, len(text)-most):]); text == "" {
		return ""
	}
	return "\n" + title + ":\n" + printable.Text(text)
}
