package sandbox

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// A Network serves the programs of a sandbox that do not use the HTTP proxy. Its arguments come from the sandbox, so it
// must check them.
type Network interface {
	// ServeTCP carries a connection to a host. It must call accept before it uses conn. If it returns without doing so, the
	// program's connection is refused.
	ServeTCP(ctx context.Context, host string, port int, conn net.Conn, accept func())
	// LookUp returns the granted ports of a host.
	LookUp(ctx context.Context, host string) []int
	// ServeGit runs a command that git has given to its SSH program. It must call accept before it uses the streams.
	ServeGit(ctx context.Context, command GitCommand, stdin io.Reader, stdout, stderr io.Writer, accept func()) GitExit
}

type (
	// A GitCommand is what git wants to run on an SSH server.
	GitCommand = protocol.GitCommand
	// GitExit is how a GitCommand ended.
	GitExit = protocol.GitExit
)

// serveNetwork serves the streams that the shim opens, until the sandbox ends.
func (in *instance) serveNetwork() {
	var serving sync.WaitGroup
	defer in.ports.close()
	defer serving.Wait()
	defer in.died()
	for open := make(chan struct{}, protocol.MaxConnections); ; {
		select {
		case open <- struct{}{}:
		case <-in.session.CloseChan():
			return
		}
		stream, err := in.session.AcceptStream()
		if err != nil || in.spec.Proxy == nil {
			return
		}
		serving.Go(func() {
			ctx, cancel := context.WithCancel(in.ctx)
			conn := streamConn{stream}
			in.serveStream(ctx, conn)
			cancel()
			conn.finish()
			<-open
		})
	}
}

func (in *instance) serveStream(ctx context.Context, conn streamConn) {
	kind, payload, err := (&protocol.Reader{From: conn, Limit: protocol.MaxReply}).Next()
	is := func(want protocol.Kind, message any) bool {
		return kind == want && json.Unmarshal(payload, message) == nil
	}
	// A failed write means that the sandbox is gone, which the next read reports.
	answer := func(message any) { _ = protocol.Send(conn, protocol.KindAnswer, message) }
	var (
		network = in.spec.Network
		to      protocol.Address
		ports   []int
	)
	switch {
	case err != nil:
	case kind == protocol.KindProxy:
		in.spec.Proxy(ctx, conn)
	case network == nil:
	case is(protocol.KindConnect, &to):
		network.ServeTCP(ctx, to.Host, to.Port, conn, func() { answer(true) })
	case is(protocol.KindLookUp, &to.Host):
		answer(network.LookUp(ctx, to.Host))
	case is(protocol.KindListening, &ports):
		answer(in.ports.show(ports))
	case kind == protocol.KindGit && in.spec.GitSSH:
		serveGit(ctx, network, conn)
	}
}

func serveGit(ctx context.Context, network Network, conn streamConn) {
	var command GitCommand
	if protocol.Receive(conn, protocol.KindRun, &command) != nil {
		return
	}
	var writing sync.Mutex
	send := func(kind protocol.Kind, payload []byte) error {
		writing.Lock()
		defer writing.Unlock()
		return protocol.Write(conn, kind, payload)
	}
	// A stream can have only one reader at a time, so this one reads to the end, even if the command stops reading.
	stdin, input := io.Pipe()
	var reading sync.WaitGroup
	reading.Go(func() {
		_, _ = io.Copy(input, conn)
		_ = input.Close()
		_, _ = io.Copy(io.Discard, conn)
	})
	exit := network.ServeGit(ctx, command, stdin, frameWriter{protocol.KindStdout, send}, frameWriter{protocol.KindStderr, send},
		func() { _ = send(protocol.KindStarted, nil) })
	payload, _ := json.Marshal(exit)
	_, _, _ = send(protocol.KindExit, payload), stdin.Close(), conn.CloseWrite()
	reading.Wait()
}

// A frameWriter sends what is written to it as frames of one kind.
type frameWriter struct {
	kind protocol.Kind
	send func(protocol.Kind, []byte) error
}

func (w frameWriter) Write(p []byte) (n int, err error) {
	for n < len(p) {
		part := p[n:min(len(p), n+protocol.MaxReply)]
		if err := w.send(w.kind, part); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

// streamConn makes a stream close like a socket: yamux's own Close ends only the writing half.
type streamConn struct{ *yamux.Stream }

func (c streamConn) CloseWrite() error { return c.Stream.Close() }

func (c streamConn) Close() error {
	_ = c.SetDeadline(time.Now())
	return c.Stream.Close()
}

// finish closes the stream, and waits until the shim has closed it too. Until then the stream buffers data.
func (c streamConn) finish() {
	_ = c.Close()
	_ = c.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, c.Stream)
}
