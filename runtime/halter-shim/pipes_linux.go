package main

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// pipes are a command's standard input, output and error.
type pipes struct {
	child   []uintptr // the command's ends
	stdin   *os.File
	input   []byte
	outputs []*os.File
	drained chan bool // from each output: whether a process still holds it
}

func openPipes(input []byte, streaming, merged bool) (*pipes, error) {
	p := &pipes{input: input, drained: make(chan bool, 2)}
	err := p.openInput(streaming)
	for err == nil && len(p.child) < 3 {
		if merged && len(p.child) == 2 {
			p.child = append(p.child, p.child[1])
			break
		}
		var output *os.File
		if output, err = p.pipe(0); err == nil {
			p.outputs = append(p.outputs, output)
		}
	}
	if err != nil {
		p.relay(io.Discard)
		p.finish()
	}
	return p, err
}

func (p *pipes) openInput(streaming bool) (err error) {
	if len(p.input) > 0 || streaming {
		p.stdin, err = p.pipe(1)
		return err
	}
	null, err := syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err == nil {
		p.child = append(p.child, uintptr(null))
	}
	return err
}

// pipe returns the shim's end of a new pipe. It keeps the other end, in blocking mode, for the command.
func (p *pipes) pipe(ours int) (*os.File, error) {
	var ends [2]int
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return nil, err
	}
	p.child = append(p.child, uintptr(ends[1-ours]))
	_ = syscall.SetNonblock(ends[ours], true)
	return os.NewFile(uintptr(ends[ours]), "pipe"), nil
}

// relay starts copying input and output. Call it after the command has inherited its ends of the pipes.
func (p *pipes) relay(stream io.Writer) {
	for i, fd := range p.child {
		if i == 0 || fd != p.child[i-1] {
			_ = syscall.Close(int(fd))
		}
	}
	if p.stdin != nil && len(p.input) > 0 {
		go func() {
			_, _ = p.stdin.Write(p.input)
			p.stdin.Close()
		}()
	}
	stream = &serial{w: stream}
	for i, output := range p.outputs {
		go p.forward(stream, protocol.KindStdout+protocol.Kind(i), output)
	}
}

// finish waits for the output of a command that has ended, but not for processes that the command left behind. It
// reports whether any such process still holds a pipe.
func (p *pipes) finish() (lingering bool) {
	const grace = 50 * time.Millisecond // how long to wait for more output from those processes
	if p.stdin != nil {
		p.stdin.Close()
	}
	for _, output := range p.outputs {
		_ = output.SetReadDeadline(time.Now().Add(grace))
	}
	for range p.outputs {
		lingering = <-p.drained || lingering
	}
	return lingering
}

var buffers = sync.Pool{New: func() any { return new([protocol.HeaderSize + protocol.MaxReply]byte) }}

func (p *pipes) forward(stream io.Writer, kind protocol.Kind, output *os.File) {
	defer output.Close()
	frame := buffers.Get().(*[protocol.HeaderSize + protocol.MaxReply]byte)
	defer buffers.Put(frame)
	send := func(from io.Reader) error {
		for {
			n, err := from.Read(frame[protocol.HeaderSize:])
			if err != nil {
				return err
			}
			_, _ = stream.Write(protocol.FillHeader(kind, frame[:protocol.HeaderSize+n]))
		}
	}
	if err := send(output); !errors.Is(err, os.ErrDeadlineExceeded) {
		p.drained <- false
		return
	}
	// If the harness reads slowly, the end of the command's own output may still be in the pipe.
	_ = output.SetReadDeadline(time.Time{})
	unread, held := inspect(output)
	_ = send(io.LimitReader(output, unread))
	p.drained <- held
	// Closing the pipe now would end a server that was started with &, at its next log line.
	_, _ = io.Copy(io.Discard, output)
}

// inspect returns how many bytes are in a pipe, and whether it still has a writer.
func inspect(pipe *os.File) (unread int64, held bool) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			n, _ := unix.IoctlGetUint32(int(fd), unix.TIOCINQ)
			state := []unix.PollFd{{Fd: int32(fd)}}
			_, _ = unix.Poll(state, 0)
			unread, held = int64(n), state[0].Revents&unix.POLLHUP == 0
		})
	}
	return unread, held
}

// serial keeps frames whole: yamux splits a write that does not fit its window.
type serial struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *serial) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}
