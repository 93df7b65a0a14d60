package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// stopPatience is how long a server may take to save its files once its input has ended.
const stopPatience = 2 * time.Second

var errServerEnded = errors.New("its server has ended")

// A Server is a program that runs for a long time, and is spoken to on its standard input and output. It has its
// sandbox to itself, and the two end together. While no call holds it, the sandbox counts as idle, so the pool may remove
// it to make room for another.
type Server struct {
	sandbox *Sandbox
	in      *instance
	process *process
	output  *io.PipeReader
	stop    sync.Once

	ended chan struct{}
	why   error // set before ended is closed
}

// Start starts a server. The context bounds only the start. Of the command, it uses Argv, Dir and Stderr, which is
// written to until the server has ended.
func (s *Sandbox) Start(ctx context.Context, c Command) (*Server, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	in, err := s.acquire(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer in.release()
	s.pool.mu.Lock()
	in.serving = true
	s.pool.mu.Unlock()
	if !path.IsAbs(c.Dir) {
		c.Dir = path.Join(in.startDir, c.Dir)
	}
	defer context.AfterFunc(ctx, func() { in.end(context.Cause(ctx)) })()
	p := in.run(context.WithoutCancel(ctx), protocol.Run{Argv: c.Argv, Dir: c.Dir, Announce: true, Streaming: true}, nil, c.Stderr)
	if p.started() == 0 {
		in.end(errServerEnded)
		return nil, cmp.Or(context.Cause(ctx), p.err)
	}
	output, feed := io.Pipe()
	server := &Server{sandbox: s, in: in, process: p, output: output, ended: make(chan struct{})}
	go server.relay(feed)
	return server, nil
}

// relay passes the server's output on until it ends, and then removes the sandbox with whatever the server left running.
func (s *Server) relay(feed *io.PipeWriter) {
	defer context.AfterFunc(s.in.ctx, func() { _ = feed.Close() })() // A write may be waiting for a reader that has left.
	_, _ = io.Copy(&sink{feed, func(error) {}}, s.process)
	if s.why = s.in.why(); s.process.err == nil {
		s.why = errors.New(strings.Join(append([]string{fmt.Sprintf("exit code %d", s.process.exit.Code)}, s.in.explain(s.process.exit)...), ". "))
	}
	s.in.end(errServerEnded)
	s.why = cmp.Or(s.why, s.process.err)
	close(s.ended)
	_ = feed.Close()
}

// Read reads the server's standard output. It returns [io.EOF] however the server ended.
func (s *Server) Read(p []byte) (int, error) { return s.output.Read(p) }

// Write writes to the server's standard input. It blocks while the server is far behind with reading.
func (s *Server) Write(p []byte) (int, error) { return s.process.stream.Write(p) }

// Wait waits until the server has ended, and returns why.
func (s *Server) Wait() error {
	<-s.ended
	return s.why
}

// Close closes the server's input, and ends the server if it has not soon ended by itself.
func (s *Server) Close() error {
	s.stop.Do(func() {
		s.in.pool.mu.Lock()
		s.in.commands++
		s.in.retire(errors.New("its server was stopped"))
		s.in.pool.mu.Unlock()
		_ = s.output.Close()
		go s.process.stream.Close() // Close blocks while the connection is busy.
		select {
		case <-s.ended:
		case <-time.After(stopPatience):
		}
		s.in.end(errServerEnded)
		s.in.release()
	})
	return nil
}

// Hold keeps the sandbox for one call, which must call release. That returns the notes of [Sandbox.Note]. Hold fails if
// the server has ended or may take no more calls, as when the sandbox was closed or one of its mounts was lost. Calls
// that hold the sandbox already can finish.
func (s *Server) Hold() (release func() (notes []string), err error) {
	if err := s.in.hold(); err != nil {
		return nil, err
	}
	heard := s.sandbox.listen()
	return func() []string {
		defer s.in.release()
		return heard()
	}, nil
}

func (in *instance) hold() error {
	intact := in.layout.intact() && in.layout.git.current()
	in.pool.mu.Lock()
	defer in.pool.mu.Unlock()
	if !intact {
		in.retire(errReplacedPath)
	}
	if err := in.gone(); err != nil {
		return err
	}
	in.commands++
	return nil
}
