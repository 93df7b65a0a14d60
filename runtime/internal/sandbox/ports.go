package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// maxVisitors bounds the connections from the host to the servers of one sandbox. Further ones wait.
const maxVisitors = 256

// Ports says which ports of the loopback interface cross a sandbox's boundary.
type Ports = protocol.Ports

// SetPorts changes the ports, also for a sandbox that is running. It does not wait for the sandbox.
func (s *Sandbox) SetPorts(ports Ports) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.ports = ports
	if in := s.current; in != nil && in.started() && in.ctx.Err() == nil {
		s.pool.work.Go(in.ports.update)
	}
}

func (s *Sandbox) currentPorts() Ports {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return s.ports
}

// A portForwarder shows the servers of an instance on the host's loopback.
type portForwarder struct {
	sandbox *Sandbox
	in      *instance
	slots   chan struct{}

	sending sync.Mutex
	sent    Ports // what the shim knows

	mu        sync.Mutex
	listeners map[int][]net.Listener
	visitors  map[net.Conn]int // each with its port
	failed    []int            // ports that could not be shown, of which the user has been told
	closed    bool
}

func newPortForwarder(s *Sandbox, in *instance) *portForwarder {
	return &portForwarder{sandbox: s, in: in, slots: make(chan struct{}, maxVisitors), listeners: map[int][]net.Listener{}, visitors: map[net.Conn]int{}}
}

// update applies the sandbox's ports, if they have changed.
func (f *portForwarder) update() {
	f.sending.Lock()
	defer f.sending.Unlock()
	ports := f.sandbox.currentPorts()
	if slices.Equal(ports.Host, f.sent.Host) && slices.Equal(ports.Shown, f.sent.Shown) {
		return
	}
	f.sent = ports
	f.keepOnly(ports.Shown)
	stream, err := f.in.session.OpenStream()
	if err != nil {
		return
	}
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(killPatience))
	if protocol.Send(stream, protocol.KindPorts, ports) == nil {
		_ = protocol.Receive(stream, protocol.KindAnswer, new(bool))
	}
}

// keepOnly closes the listeners and the connections of all other ports.
func (f *portForwarder) keepOnly(ports []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listenOnlyOn(ports)
	for conn, port := range f.visitors {
		if !slices.Contains(ports, port) {
			_ = conn.Close()
		}
	}
}

func (f *portForwarder) listenOnlyOn(ports []int) {
	for port, listeners := range f.listeners {
		if !slices.Contains(ports, port) {
			for _, listener := range listeners {
				_ = listener.Close()
			}
			delete(f.listeners, port)
		}
	}
}

func (f *portForwarder) close() {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.keepOnly(nil)
}

// show listens on those granted ports at which the shim says there is a server. It reports whether it could take them all.
func (f *portForwarder) show(listening []int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	wanted := slices.DeleteFunc(slices.Clone(f.sandbox.currentPorts().Shown), func(port int) bool { return f.closed || !slices.Contains(listening, port) })
	f.listenOnlyOn(wanted)
	var failed []int
	for _, port := range wanted {
		if f.listeners[port] != nil {
			continue
		}
		listeners, err := listenOnLoopback(port)
		if err != nil {
			if failed = append(failed, port); !slices.Contains(f.failed, port) {
				f.sandbox.Note(hint.Text(f.explain(port, err)))
			}
			continue
		}
		f.listeners[port] = listeners
		for _, listener := range listeners {
			f.in.pool.work.Go(func() { f.accept(listener, port) })
		}
	}
	f.failed = failed
	return len(failed) == 0
}

func (f *portForwarder) explain(port int, err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		err = errors.New("another program is using that port there")
	}
	return hint.With(fmt.Errorf("the server on port %d works in the sandbox, but does not show on the user's machine: %w", port, err),
		"it shows as soon as the port is free; or serve on another port, after halter grant --sandbox %s --port PORT", printable.Word(f.in.spec.Owner.Profile))
}

// listenOnLoopback takes both addresses of localhost, since a browser may try either. A machine may lack the second.
func listenOnLoopback(port int) ([]net.Listener, error) {
	first, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return nil, err
	}
	second, err := net.Listen("tcp6", "[::1]:"+strconv.Itoa(port))
	switch {
	case err == nil:
		return []net.Listener{first, second}, nil
	case errors.Is(err, syscall.EADDRINUSE):
		_ = first.Close()
		return nil, err
	}
	return []net.Listener{first}, nil
}

func (f *portForwarder) accept(listener net.Listener, port int) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		f.slots <- struct{}{}
		f.in.pool.work.Go(func() {
			defer func() { <-f.slots }()
			defer conn.Close()
			f.mu.Lock()
			shown := f.listeners[port] != nil
			f.visitors[conn] = port
			f.mu.Unlock()
			if shown {
				f.in.visit(conn, port)
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			delete(f.visitors, conn)
		})
	}
}

// visit carries a connection from the host to a server in the sandbox, until the server is done.
func (in *instance) visit(client net.Conn, port int) {
	in.addVisitors(1)
	defer in.addVisitors(-1)
	in.wake()
	stream, err := in.session.OpenStream()
	if err != nil {
		return
	}
	server := streamConn{stream}
	defer server.finish()
	if protocol.Send(server, protocol.KindVisit, port) != nil {
		return
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		if _, err := io.Copy(server, client); err != nil {
			_ = server.Close()
		} else {
			_ = server.CloseWrite()
		}
	})
	_, _ = io.Copy(client, server)
	_, _ = client.Close(), server.Close()
	sending.Wait()
}

// addVisitors counts the connections from the host. They prevent suspension, and each one counts as a use.
func (in *instance) addVisitors(n int) {
	in.pool.mu.Lock()
	defer in.pool.mu.Unlock()
	in.visitors += n
	in.used = time.Now()
	in.armIdleTimer()
}
