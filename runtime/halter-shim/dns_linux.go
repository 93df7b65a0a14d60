package main

import (
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// maxNames is how many names fit in 127.64.0.0/16.
const maxNames = 1<<16 - 1

// names gives each name a loopback address of its own, so that the address of a connection tells which name was meant.
type names struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	byAddress map[netip.Addr]string
}

// addressOf returns an address that is not valid if all are taken.
func (m *names) addressOf(name string) netip.Addr {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.addresses == nil {
		m.addresses, m.byAddress = map[string]netip.Addr{}, map[netip.Addr]string{}
	}
	if number := len(m.addresses) + 1; !m.addresses[name].IsValid() && number <= maxNames {
		addr := netip.AddrFrom4([4]byte{127, 64, byte(number >> 8), byte(number)})
		m.addresses[name], m.byAddress[addr] = addr, name
	}
	return m.addresses[name]
}

// at returns "" for an address that no name has.
func (m *names) at(addr netip.Addr) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byAddress[addr]
}

// serveDNS answers every query itself. If the shim may not listen on port 53, names work only through the proxy,
// and it returns false.
func (n *network) serveDNS() bool {
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(localhost(53)[0]))
	if err != nil {
		return false
	}
	go func() {
		for query := make([]byte, 1500); ; {
			if size, from, err := conn.ReadFromUDPAddrPort(query); err == nil {
				if reply := answerQuery(query[:size], n.lookUp); reply != nil {
					_, _ = conn.WriteToUDPAddrPort(reply, from)
				}
			}
		}
	}()
	return true
}

// namesTheSandbox reports whether a name leads to the sandbox's own loopback. One under .localhost does unless it is granted.
func (n *network) namesTheSandbox(name string) bool {
	if !strings.HasSuffix(name, ".localhost") {
		return name == "localhost" || name == "sandbox"
	}
	var ports []int
	_ = n.ask(protocol.KindLookUp, name, &ports) // Without an answer, nothing is granted.
	return len(ports) == 0
}

// lookUp returns the address of a name, which is not valid if the name is unknown. While the shim is watching, any name
// gets an address. A denial then comes with the connection, and can name its port.
func (n *network) lookUp(name string) netip.Addr {
	if n.namesTheSandbox(name) {
		return localhost(0)[0].Addr()
	}
	var ports []int
	if !n.watching {
		if _ = n.ask(protocol.KindLookUp, name, &ports); len(ports) == 0 {
			return netip.Addr{}
		}
	}
	addr := n.names.addressOf(name)
	if addr.IsValid() && !n.watching {
		n.listenInAdvance(addr, name, ports)
	}
	return addr
}

// answerQuery returns the reply to a DNS query, or nil if there is none. Only a question for an IPv4 address gets a record.
func answerQuery(query []byte, lookUp func(name string) netip.Addr) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	if question.Type == dnsmessage.TypeA {
		if addr := lookUp(strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))); addr.IsValid() {
			record := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}
			reply.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.AResource{A: addr.As4()}}}
		} else {
			reply.RCode = dnsmessage.RCodeNameError
		}
	}
	packed, _ := reply.Pack()
	return packed
}
