package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/halter/halter/internal/budget"
)

// readCopies is how many copies of a message are in memory while it is read and decoded.
const readCopies = budget.RequestCopies

// lines reads a stream that has no end, and bounds and counts the memory of each line.
type lines struct {
	connection *connection
	from       *bufio.Reader
	held       int64
}

// next returns the next line, with its line break. The line is valid until next is called again.
func (l *lines) next() ([]byte, error) {
	c := l.connection
	c.hold.Give(l.held)
	l.held = 0
	line, err := l.from.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		line = bytes.Clone(line)
	}
	for errors.Is(err, bufio.ErrBufferFull) && len(line) <= int(c.limits.Output) {
		size := int64(readCopies * l.from.Size())
		if err := c.hold.Take(c.alive, size); err != nil {
			return nil, err
		}
		l.held += size
		var more []byte
		more, err = l.from.ReadSlice('\n')
		line = append(line, more...)
	}
	if len(line) > int(c.limits.Output) {
		return nil, c.tooLarge()
	} else if len(line) > 0 {
		return line, nil // The next call meets the error again.
	}
	return nil, err
}

// A stdout is a process's output as mcp-go reads it: one whole message at a time, without the lines that are not MCP.
// When it fails, it first ends the connection with the cause.
type stdout struct {
	lines
	// ending says why the output has ended.
	ending func() error
	unread []byte

	mu    sync.Mutex
	noise []byte // the end of what was not MCP
}

func newStdout(c *connection, from io.Reader, ending func() error) *stdout {
	return &stdout{lines: lines{connection: c, from: bufio.NewReaderSize(from, 32<<10)}, ending: ending}
}

func (s *stdout) Read(p []byte) (int, error) {
	c := s.connection
	for len(s.unread) == 0 {
		line, err := s.next()
		if errors.Is(err, io.EOF) && c.alive.Err() == nil {
			err = s.ending()
		}
		if err != nil {
			c.end(broke(err))
			return 0, io.EOF
		}
		noise, message := cutMessage(line)
		if s.unread = message; len(noise) > 0 && !s.keep(noise) {
			return 0, context.Cause(c.alive)
		}
		if len(message) > 0 && !bytes.HasSuffix(message, []byte("\n")) {
			s.unread = append(bytes.Clone(message), '\n')
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// cutMessage splits a line into text and the JSON-RPC message that follows it. Either may be empty. There are both if
// a server prints something without a line break.
func cutMessage(line []byte) (noise, message []byte) {
	starts := []int{bytes.IndexByte(line, '{'), bytes.LastIndex(line, []byte(`{"jsonrpc"`))}
	for _, start := range starts {
		var envelope struct{ JSONRPC string }
		if start >= 0 && json.Unmarshal(line[start:], &envelope) == nil && envelope.JSONRPC != "" {
			return line[:start], line[start:]
		}
	}
	return line, nil
}

// keep notes text that is not MCP, and reports whether the connection goes on.
func (s *stdout) keep(text []byte) bool {
	const most = 1 << 10
	s.mu.Lock()
	s.noise = append(s.noise, text[max(0, len(text)-most):]...)
	s.noise = s.noise[max(0, len(s.noise)-most):]
	s.mu.Unlock()
	return s.connection.tolerates(len(text))
}

func (s *stdout) lastNoise() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.noise)
}
