package egress

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/halter/halter/internal/network/hosts"
)

// nextAddressAfter is how long one address may stay silent before the next is tried beside it.
const nextAddressAfter = 250 * time.Millisecond

// An addressScope is the set of addresses that a granted host is allowed to resolve to.
type addressScope struct {
	// named is false for a host that only a bare * allows.
	named bool
	// private lists the granted hosts that are not public.
	private []hosts.Pattern
}

func (g *Grant) scope(to target) addressScope {
	r := addressScope{named: !to.anyHost}
	for _, p := range g.Hosts {
		if r.named && !p.Public() {
			r.private = append(r.private, p)
		}
	}
	return r
}

// key is equal only for scopes that allow the same addresses.
func (r addressScope) key() string { return fmt.Sprint(r.named, r.private) }

// checkAddr returns a *Denial unless the host may be reached at addr.
func (g *Gateway) checkAddr(r addressScope, to target, addr netip.Addr) error {
	switch {
	case hosts.PublicAddr(addr):
		return nil
	case !r.named:
		return &Denial{Host: to.host, Port: to.port, Reason: "* allows only public addresses, and it resolves to " + addr.String(),
			Pattern: hosts.For(to.host, to.port).String()}
	case hosts.Localhost(to.host),
		slices.ContainsFunc(g.options.PrivateNetworks, func(p netip.Prefix) bool { return p.Contains(addr) }),
		target{host: addr.String(), port: to.port}.in(r.private):
		return nil
	}
	return &Denial{Host: to.host, Port: to.port, Reason: "it resolves to " + addr.String() + ", which is neither public nor in private_networks",
		Pattern: hosts.For(addr.String(), to.port).String()}
}

// resolve looks a host up. It never asks DNS about localhost, so that no DNS answer can point that name elsewhere.
func (g *Gateway) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	if hosts.Localhost(host) {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	found, err := g.options.Resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s has no address", host)
	}
	addrs := make([]netip.Addr, len(found))
	for i, addr := range found {
		addrs[i] = addr.Unmap().WithZone("")
	}
	return addrs, nil
}

// dial resolves the host once, and connects only to addresses that it has checked.
func (g *Gateway) dial(ctx context.Context, r addressScope, to target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	addrs, err := g.resolve(ctx, to.host)
	if err != nil {
		return nil, err
	}
	var allowed []string
	for _, addr := range addrs {
		if denial := g.checkAddr(r, to, addr); denial != nil {
			err = cmp.Or(err, denial)
		} else {
			allowed = append(allowed, target{host: addr.String(), port: to.port}.String())
		}
	}
	if len(allowed) == 0 {
		return nil, err
	}
	return g.dialFirst(ctx, allowed)
}

// dialFirst returns the first connection to succeed. The caller ends the other attempts by cancelling ctx.
func (g *Gateway) dialFirst(ctx context.Context, addresses []string) (net.Conn, error) {
	type attempt struct {
		conn net.Conn
		err  error
	}
	done := make(chan attempt)
	var firstErr error
	for pending := 0; pending > 0 || len(addresses) > 0; {
		var next <-chan time.Time
		if len(addresses) > 0 {
			go func(address string) {
				conn, err := g.options.Dial(ctx, "tcp", address)
				select {
				case done <- attempt{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}(addresses[0])
			addresses, next = addresses[1:], time.After(nextAddressAfter)
			pending++
		}
		select {
		case a := <-done:
			if a.err == nil {
				return a.conn, nil
			}
			firstErr = cmp.Or(firstErr, a.err)
			pending--
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, firstErr
}
