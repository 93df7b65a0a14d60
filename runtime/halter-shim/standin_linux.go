package main

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// standInPatience is how long a stand-in waits for a connection that a program was about to make.
const standInPatience = 10 * time.Second

// A standIn listens in the sandbox in the place of a server outside it. The network's lock guards it.
type standIn struct {
	*net.TCPListener
	// expected has an entry for each connection that is about to come: its link, or nil if no slot was free.
	expected []*link
}

// route decides what becomes of a program's call of connect.
func (n *network) route(call *connectCall) syscall.Errno {
	host, outside := n.hostAt(call.to)
	if !outside {
		return proceed
	}
	to := protocol.Address{Host: host, Port: int(call.to.Port())}
	var out *link
	select {
	case n.slots <- struct{}{}:
		if out = n.connect(to); out == nil {
			return syscall.ECONNREFUSED
		}
	default: // Waiting for a slot here could block the very program that holds them all.
	}
	if call.to.Addr().IsLoopback() && n.expect(call.to, to, out) == nil {
		call.remember()
		return proceed
	}
	// The shim cannot listen at this address, so the program gets another socket, which is already connected.
	client, err := call.replaceSocket()
	if err != nil {
		go out.discard()
		return syscall.ENETUNREACH
	}
	go n.forward(client, to, out)
	return 0
}

// hostAt returns the host outside the sandbox that an address means. A server in the sandbox comes first.
func (n *network) hostAt(at netip.AddrPort) (host string, outside bool) {
	if name := n.names.at(at.Addr()); name != "" {
		return name, true
	}
	if !at.Addr().IsLoopback() { // A pod has an address of its own.
		return at.Addr().String(), tryBind(netip.AddrPortFrom(at.Addr(), 0)) != nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	// A program tries each address of localhost in turn, so the first must not lead to the host if the second has a server.
	inside := n.onlyShown(at.Port()) || n.hasServer(at) || slices.ContainsFunc(localhost(at.Port()), n.hasServer)
	return at.Addr().String(), !inside
}

// onlyShown reports whether a port is meant for a server of the sandbox, and is not also granted on the host. A
// connection that comes before that server is refused without a denial. The caller holds the lock.
func (n *network) onlyShown(port uint16) bool {
	return slices.Contains(n.ports.Shown, int(port)) && !slices.Contains(n.ports.Host, int(port))
}

// hasServer reports whether a program of the sandbox listens at an address. The caller holds the lock.
func (n *network) hasServer(at netip.AddrPort) bool {
	return n.listeners[at] == nil && errors.Is(tryBind(at), syscall.EADDRINUSE)
}

// expect listens for one more connection.
func (n *network) expect(at netip.AddrPort, to protocol.Address, out *link) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	listener, err := n.listen(at, to)
	if err == nil {
		listener.expected = append(listener.expected, out)
		_ = listener.SetDeadline(time.Now().Add(standInPatience))
	}
	return err
}

// listen returns the stand-in at an address, and starts it if needed. The caller holds the lock.
func (n *network) listen(at netip.AddrPort, to protocol.Address) (*standIn, error) {
	if n.listeners[at] == nil {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
		if err != nil {
			return nil, err
		}
		// Go takes the backlog from somaxconn, which gVisor gave as 128 until August 2025, although it allows 1024. Past the
		// backlog, gVisor can drop a handshake's last ACK, and then answer the client's next segments with a reset.
		if raw, err := listener.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = syscall.Listen(int(fd), 4096) })
		}
		n.listeners[at] = &standIn{TCPListener: listener}
		go n.accept(n.listeners[at], at, to)
	}
	return n.listeners[at], nil
}

func (n *network) accept(listener *standIn, at netip.AddrPort, to protocol.Address) {
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil && !n.watching {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		n.mu.Lock()
		var out *link
		if len(listener.expected) > 0 {
			out, listener.expected = listener.expected[0], listener.expected[1:]
		}
		if n.watching && len(listener.expected) == 0 {
			n.stopListening(at)
		}
		n.mu.Unlock()
		if err != nil {
			go out.discard()
		} else {
			go n.forward(client, to, out)
		}
	}
}

// stopListening closes the stand-in at an address, if there is one. The caller holds the lock.
func (n *network) stopListening(at netip.AddrPort) {
	if listener := n.listeners[at]; listener != nil {
		_ = listener.Close()
		delete(n.listeners, at)
	}
}

// listenInAdvance starts the stand-ins of a host, where the shim cannot watch for connections.
func (n *network) listenInAdvance(addr netip.Addr, host string, ports []int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, port := range ports {
		// This fails if a server of the sandbox has the port, and that server then gets the connections.
		_, _ = n.listen(netip.AddrPortFrom(addr, uint16(port)), protocol.Address{Host: host, Port: port})
	}
}

func (n *network) setPorts(ports protocol.Ports) {
	inAdvance := func(ports protocol.Ports) []int {
		return slices.DeleteFunc(slices.Clone(ports.Host), func(port int) bool { return n.watching || slices.Contains(ports.Shown, port) })
	}
	wanted := inAdvance(ports)
	n.mu.Lock()
	for _, port := range inAdvance(n.ports) {
		if !slices.Contains(wanted, port) {
			for _, at := range localhost(uint16(port)) {
				n.stopListening(at)
			}
		}
	}
	n.ports = ports
	free := slices.DeleteFunc(wanted, func(port int) bool { return slices.ContainsFunc(localhost(uint16(port)), n.hasServer) })
	n.mu.Unlock()
	for _, at := range localhost(0) {
		n.listenInAdvance(at.Addr(), at.Addr().String(), free)
	}
	if len(ports.Shown) > 0 {
		n.servers.watched.Do(func() { go n.watchServers() })
	}
}
