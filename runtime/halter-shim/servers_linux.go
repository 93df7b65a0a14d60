package main

import (
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// serversEvery is how often the shim looks for servers on the ports that show on the host.
const serversEvery = 200 * time.Millisecond

// servers is what the harness knows of the sandbox's servers. The harness holds a port of the host only while it has a
// server, so that the port is free for the user's own programs at other times.
type servers struct {
	watched sync.Once

	mu        sync.Mutex
	announced []int
	retry     bool // The harness could not show them all.
}

func (n *network) watchServers() {
	for {
		if !n.announceServers() {
			n.children.awaitWork()
		}
		time.Sleep(serversEvery)
	}
}

// announceServers tells the harness if the ports that have a server have changed. It reports whether there is any.
func (n *network) announceServers() bool {
	if n == nil {
		return false
	}
	s := &n.servers
	s.mu.Lock()
	defer s.mu.Unlock()
	n.mu.Lock()
	listening := slices.DeleteFunc(slices.Clone(n.ports.Shown), func(port int) bool { return !slices.ContainsFunc(localhost(uint16(port)), n.hasServer) })
	n.mu.Unlock()
	if s.retry || !slices.Equal(listening, s.announced) {
		var shown bool
		_ = n.ask(protocol.KindListening, listening, &shown)
		s.announced, s.retry = listening, !shown
	}
	return len(listening) > 0
}

// visit passes a connection from the host to a server of the sandbox.
func (n *network) visit(port uint16, stream *yamux.Stream) {
	n.children.resume()
	if server := n.dialServer(localhost(port)); server != nil {
		defer server.Close()
		splice(stream, stream, server, server.CloseWrite)
	}
}
