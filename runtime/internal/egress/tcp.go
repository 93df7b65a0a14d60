package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
)

// localhostNames are the spellings of the machine's own loopback. A sandbox sees only the address that a program
// connects to, and cannot tell which of them the program was given.
var localhostNames = []string{"localhost", "127.0.0.1", "::1"}

// aliases returns the hosts whose grant allows a sandbox's connection to a canonical host.
func aliases(host string) []string {
	if slices.Contains(localhostNames, host) {
		return append([]string{host}, localhostNames...)
	}
	return []string{host}
}

// GrantedPorts returns the ports at which [Gateway.ServeTCP] would allow a host, in order.
func GrantedPorts(granted []hosts.Pattern, host string) (ports []int) {
	for _, p := range granted {
		for _, port := range p.Ports() {
			if slices.ContainsFunc(aliases(host), func(host string) bool { return p.Match(host, port) }) {
				ports = append(ports, port)
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// LookUp returns the granted ports of a host, and reports a denial if there is none. It asks no resolver.
func (g *Grant) LookUp(host string) []int {
	host, err := hosts.Canonical(host)
	if err != nil {
		return nil
	}
	ports := GrantedPorts(g.Hosts, host)
	if len(ports) == 0 && !hosts.Localhost(host) { // Such a name then means the sandbox itself.
		_ = g.report(&Denial{Host: host, Pattern: hosts.For(host, 0).String(),
			Reason: "the host is not granted (a port other than 80 and 443 is granted as HOST:PORT)"})
	}
	return ports
}

// allowTCP is [Grant.allow] for any spelling of a host. It prefers a spelling that has a secret.
func (g *Grant) allowTCP(host string, port int) (target, error) {
	host, err := hosts.Canonical(host)
	if err != nil {
		return target{}, err
	} else if port < 1 || port > 65535 {
		return target{}, fmt.Errorf("the port %d is not a number from 1 to 65535", port)
	}
	granted := slices.DeleteFunc(aliases(host), func(host string) bool { return !target{host: host, port: port}.in(g.Hosts) })
	if len(granted) == 0 && slices.Contains(localhostNames, host) {
		return target{host: "localhost", port: port}, g.report(&Denial{Host: "localhost", Port: port, Pattern: hosts.For("localhost", port).String(),
			Reason: noServerInside})
	} else if len(granted) > 0 {
		host = granted[max(slices.IndexFunc(granted, func(host string) bool { return g.intercepts(target{host: host, port: port}) }), 0)]
	}
	return g.allow(host, port)
}

// intercepts reports whether a direct connection is read as HTTP. One to a secret's host always is, because a plain
// tunnel could fetch the secret's value back unscrubbed. A secret that has no hosts yet cannot be sent anywhere, so it
// leaves other protocols alone.
func (g *Grant) intercepts(to target) bool {
	return slices.ContainsFunc(g.secretsFor(to), func(s Secret) bool { return !s.Homeless || to.port == 80 || to.port == 443 })
}

// ServeTCP serves a connection that a program in a sandbox made directly to a host, as [Gateway.ServeProxy] serves a
// CONNECT. It calls accept once the host is allowed, and only then uses conn. It returns any failure that is not a denial.
func (g *Gateway) ServeTCP(ctx context.Context, grant *Grant, host string, port int, conn net.Conn, accept func()) error {
	t := grantTransport{g, cmp.Or(grant, &Grant{})}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	to, err := t.grant.allowTCP(host, port)
	if err == nil && t.grant.intercepts(to) {
		config, err := g.authority().serverConfig(to.host)
		if err != nil {
			return err
		}
		accept()
		return t.interceptDirect(ctx, conn, config, to)
	}
	end := t.grant.trace(ctx, http.MethodConnect, &url.URL{Scheme: "https", Host: to.String()})
	if err == nil {
		err = t.grant.observe(to, nil, nil)
	}
	// The program is blocked until accept, so it does not wait for a distant host. Loopback answers at once.
	near := hosts.Loopback(to.host)
	var server net.Conn
	if err == nil {
		if !near {
			accept()
		}
		server, err = g.connect(ctx, t.grant.scope(to), to)
		err = t.grant.report(err)
	}
	if end(0, err); isDenial(err) || ctx.Err() != nil && err != nil {
		return nil
	} else if err != nil {
		return fmt.Errorf("could not connect to %.300s: %w", net.JoinHostPort(cmp.Or(to.host, "a host"), fmt.Sprint(port)), err)
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if near {
		accept()
	}
	splice(conn, server)
	return nil
}

// Dial connects to a host for a protocol that halter itself speaks on a sandbox's behalf.
func (g *Gateway) Dial(ctx context.Context, grant *Grant, host string, port int) (server net.Conn, err error) {
	to, err := grant.allow(host, port)
	end := grant.trace(ctx, http.MethodConnect, &url.URL{Scheme: "https", Host: to.String()})
	if err == nil {
		server, err = grantTransport{g, grant}.tunnel(ctx, to)
	}
	end(0, err)
	return server, err
}

// interceptDirect serves the HTTP requests of a direct connection to a secret's host. It explains why another protocol fails.
func (t grantTransport) interceptDirect(ctx context.Context, client net.Conn, config *tls.Config, to target) error {
	reader := bufio.NewReader(client)
	if first, err := reader.Peek(1); err == nil && first[0] != tlsHandshake && (first[0] < 'A' || first[0] > 'Z') {
		return hint.With(fmt.Errorf("only HTTP can go to %s, because the secret %s is bound to it", to, t.grant.secretsFor(to)[0].Name),
			"bind the secret to other hosts; halter replaces a placeholder only in HTTP")
	}
	t.intercept(ctx, withBuffered(client, reader), config, to)
	return nil
}
