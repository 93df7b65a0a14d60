package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/mcp/internal/protocol"
	"github.com/halter/halter/runtime"
)

const (
	// maxMessage bounds a line on stdio, and by default a request's body.
	maxMessage = 16 << 20
	// lastCalls is how long calls in flight may go on once the input has ended.
	lastCalls = 10 * time.Second
	// maxWorkers is above the calls in flight, so it holds up only a client that reads no replies.
	maxWorkers = 2048
)

// ServeStdio serves a session to one client, which writes a message on each line of in and reads
// those of out. Requests run in parallel. A line that is malformed or longer than 16 MiB gets an
// error, and the next one is read.
//
// When in ends, calls in flight have ten seconds to finish; when ctx ends, they are cancelled at
// once. ServeStdio then returns nil, with no call in flight and the session still open. It cannot
// interrupt a read of in, but drops what that read returns.
func ServeStdio(ctx context.Context, session *runtime.Session, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &stdio{
		conn: protocol.NewConn(session), in: bufio.NewReaderSize(in, 64<<10), out: out,
		cancel: cancel, finished: make(chan struct{}),
	}
	go s.conn.Announce(ctx, s)
	s.idle.Add(1)
	go s.work(ctx)
	select {
	case <-s.finished:
	case <-ctx.Done():
	}
	s.fail(nil)
	s.conn.Close()
	return s.err
}

type stdio struct {
	conn *protocol.Conn

	reading  sync.Mutex
	in       *bufio.Reader
	ended    bool
	workers  atomic.Int32
	idle     atomic.Int32 // workers that read, or wait to
	busy     sync.WaitGroup
	finished chan struct{} // closed when the input has ended and its calls have had their time

	writing sync.Mutex
	out     io.Writer

	failing sync.Once
	cancel  context.CancelFunc
	stopped atomic.Bool
	err     error
}

// work serves the messages that it reads itself, while another worker reads on. Handing the
// reading over, and not the message, keeps the scheduler out of a call's latency.
func (s *stdio) work(ctx context.Context) {
	s.workers.Add(1)
	defer s.workers.Add(-1)
	for {
		finish := s.next(ctx)
		if finish == nil {
			return
		}
		if reply := finish(); reply != nil {
			_ = s.Send(reply.JSON) // which ends the serving if it fails
		}
		s.busy.Done()
		if s.idle.Add(1) > 2 {
			s.idle.Add(-1)
			return
		}
	}
}

// next accepts one message. It returns nil once there are no more.
func (s *stdio) next(ctx context.Context) (finish func() *protocol.Reply) {
	s.reading.Lock()
	defer s.reading.Unlock()
	for !s.ended && finish == nil {
		line, err := readLine(s.in)
		switch {
		case ctx.Err() != nil:
			s.ended = true
		case errors.Is(err, errLongLine):
			_ = s.Send(protocol.Refusal(nil, mcp.INVALID_REQUEST, err.Error()).JSON)
		case len(bytes.TrimSpace(line)) > 0:
			if m, refusal := protocol.Parse(line); refusal != nil {
				_ = s.Send(refusal.JSON)
			} else {
				finish = s.conn.Accept(ctx, m, nil, s)
			}
		case err != nil:
			s.ended = true
			s.drain(err)
		}
	}
	if finish != nil {
		s.busy.Add(1)
		if s.idle.Add(-1) == 0 && s.workers.Load() < maxWorkers {
			s.idle.Add(1)
			go s.work(ctx)
		}
	}
	return finish
}

func (s *stdio) drain(cause error) {
	if !errors.Is(cause, io.EOF) {
		s.fail(fmt.Errorf("cannot read from the client: %w", cause))
	}
	s.conn.Drain()
	defer time.AfterFunc(lastCalls, s.cancel).Stop()
	s.busy.Wait()
	close(s.finished)
}

var errLongLine = fmt.Errorf("the message is longer than the limit of %d MiB", maxMessage>>20)

// readLine skips a line that is too long without keeping it.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for size := 0; ; {
		var part []byte
		part, err = in.ReadSlice('\n')
		if size += len(part); size <= maxMessage {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if size > maxMessage {
			return nil, errLongLine
		}
		return line, err
	}
}

func (s *stdio) Send(message []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.stopped.Load() {
		return io.ErrClosedPipe
	}
	_, err := s.out.Write(append(message, '\n'))
	if err != nil {
		s.fail(fmt.Errorf("cannot write to the client: %w", err))
	}
	return err
}

func (*stdio) Lost() <-chan struct{} { return nil }

// fail ends the serving. The first cause stands.
func (s *stdio) fail(err error) {
	s.failing.Do(func() {
		s.err = err
		s.stopped.Store(true)
		s.cancel()
	})
}
