package main

import (
	"encoding/json"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// A network carries TCP between the sandbox's programs and the harness. The sandbox has no route out. Instead, each name
// gets a loopback address of its own, and the shim listens there in the place of the real server.
//
// None of this is a security boundary: the harness checks every connection against the grants.
type network struct {
	session  *yamux.Session
	children *children
	// slots bounds the open links. It allows half of the harness's limit, because a link that is closed here may still be
	// open there.
	slots chan struct{}
	names names
	// watching is set if the kernel reports each call of connect. The shim then listens only for the moment of a
	// connection. Otherwise it listens in advance, on every granted port.
	watching bool
	servers  servers

	mu        sync.Mutex
	listeners map[netip.AddrPort]*standIn
	ports     protocol.Ports
}

// openNetwork starts the HTTP proxy, and everything else that the setup asks for.
func (s *shim) openNetwork(setup protocol.Setup) error {
	n := &network{
		session: s.session, children: s.children,
		slots: make(chan struct{}, protocol.MaxConnections/2), listeners: map[netip.AddrPort]*standIn{},
	}
	s.network = n
	if err := s.listenAsProxy(); err != nil {
		return err
	}
	needsProxy := true
	if setup.TCP {
		watcher := watchConnects()
		if n.watching = watcher != nil; n.watching {
			go watcher.serve(n.route)
		}
		needsProxy = !n.serveDNS() || !n.watching
		n.setPorts(setup.Ports)
	}
	if needsProxy { // This is not set everywhere, because it makes Node.js 22 print a warning at each start.
		s.setenv("NODE_USE_ENV_PROXY", "1")
	}
	if setup.TCP && setup.GitSSH {
		return s.listenForGit()
	}
	return nil
}

// answer handles the harness's requests that concern the network.
func (n *network) answer(kind protocol.Kind, payload []byte, stream *yamux.Stream) {
	var ports protocol.Ports
	var port uint16
	switch {
	case n == nil:
	case kind == protocol.KindPorts && json.Unmarshal(payload, &ports) == nil:
		n.setPorts(ports)
		n.announceServers()
		_ = protocol.Send(stream, protocol.KindAnswer, true)
	case kind == protocol.KindVisit && json.Unmarshal(payload, &port) == nil:
		n.visit(port, stream)
	}
}

// ask sends the harness a question, and reads its answer.
func (n *network) ask(kind protocol.Kind, question, answer any) error {
	stream, err := n.session.OpenStream()
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := protocol.Send(stream, kind, question); err != nil {
		return err
	}
	return protocol.Receive(stream, protocol.KindAnswer, answer)
}

// open starts a stream with an empty frame that says what the stream is for.
func (n *network) open(kind protocol.Kind) (*yamux.Stream, error) {
	stream, err := n.session.OpenStream()
	if err == nil {
		err = protocol.Write(stream, kind, nil)
	}
	return stream, err
}

// A link is a connection that the harness has allowed. It holds one of the network's slots.
type link struct {
	stream *yamux.Stream
	slots  chan struct{}
}

// connect asks the harness for a connection, and returns nil if it is refused. The caller has taken a slot.
func (n *network) connect(to protocol.Address) *link {
	stream, err := n.session.OpenStream()
	if err == nil {
		if protocol.Send(stream, protocol.KindConnect, to) == nil && protocol.Receive(stream, protocol.KindAnswer, new(bool)) == nil {
			return &link{stream, n.slots}
		}
		_ = stream.Close()
	}
	<-n.slots
	return nil
}

// discard ends a link that no connection came for.
func (l *link) discard() {
	if l != nil {
		_ = l.stream.Close()
		_, _ = io.Copy(io.Discard, l.stream)
		<-l.slots
	}
}

// forward carries a program's connection to the harness. If out is nil, it asks for a link first.
func (n *network) forward(client *net.TCPConn, to protocol.Address, out *link) {
	defer client.Close()
	if out == nil {
		n.slots <- struct{}{}
		if out = n.connect(to); out == nil {
			_ = client.SetLinger(0) // The program sees a reset, and not an empty reply.
			return
		}
	}
	splice(client, client, out.stream, out.stream.Close)
	<-n.slots
}

// serveEach serves the connections of a listener that is never closed, each in a slot.
func (n *network) serveEach(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		n.slots <- struct{}{}
		go func() {
			serve(conn)
			_ = conn.Close()
			<-n.slots
		}()
	}
}

// splice copies both ways until the server has finished. It reports whether the server sent anything.
func splice(client io.Writer, requests io.Reader, server io.ReadWriter, closeWrite func() error) bool {
	go func() {
		_, _ = io.Copy(server, requests)
		_ = closeWrite()
	}()
	sent, err := io.Copy(client, server)
	if err != nil {
		// Drain the stream, or its writer in the harness would block forever.
		_ = closeWrite()
		_, _ = io.Copy(io.Discard, server)
	}
	return sent > 0
}
