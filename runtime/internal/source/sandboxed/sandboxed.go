// Package sandboxed is the source of an MCP server that runs as a process in a sandbox. It joins package mcpclient,
// which speaks to the server, to package shells, which decides what the server's sandbox is granted.
package sandboxed

import (
	"context"
	"io"

	"github.com/halter/halter/runtime/internal/source"
	"github.com/halter/halter/runtime/internal/source/mcpclient"
)

// New returns the source for a package whose server is a process.
func New() source.Source { return mcpclient.New(mcpclient.OverPipes(start)) }

func start(ctx context.Context, call *source.Call) (*mcpclient.Process, error) {
	stderr := new(lastLines)
	server, err := call.Access.StartServer(ctx, stderr)
	if err != nil {
		return nil, err
	}
	process := processOf(server, stderr)
	process.During = func(ctx context.Context, call *source.Call) (func() error, bool) {
		return call.Access.UseServer(ctx, server)
	}
	return process, nil
}

// A running server is one that is started for calls, or only to be listed.
type running interface {
	io.ReadWriteCloser
	Wait() error
}

func processOf(server running, stderr *lastLines) *mcpclient.Process {
	return &mcpclient.Process{Stdin: server, Stdout: server, LastLines: stderr.String, Wait: server.Wait, Stop: func() { _ = server.Close() }}
}
