// Package hosts reads host names, and the patterns that grant them.
//
// A pattern is a host, *.domain or *, with an optional port. No port means 80 and 443. *.domain
// matches names at any depth below the domain, but not the domain itself. * matches every host
// except localhost and addresses that are not public.
//
// The package never touches the network: what a name resolves to is checked when it is dialled.
package hosts

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/message/hint"
)

// A Pattern is a set of hosts and ports. Equal patterns are ==, and the zero Pattern matches nothing.
type Pattern struct {
	host     string // canonical; the domain of a wildcard, or "" for *
	port     int    // 0 for 80 and 443
	wildcard bool
}

// Parse reads host, host:port, [v6]:port, *.domain or *.
func Parse(s string) (Pattern, error) {
	s = strings.TrimSpace(s)
	p, err := parse(s)
	if err == nil {
		return p, nil
	}
	if _, notRange := netip.ParsePrefix(s); notRange == nil {
		return Pattern{}, hint.With(fmt.Errorf("%q is a range of addresses, not a host", s),
			"grant each name or address, and list the range under private_networks")
	}
	if meant, ok := meantBy(s); ok {
		// The URL is left out of the error, since it may hold a password.
		return Pattern{}, hint.With(errors.New("a host is written without a scheme, user or path"), "write it as %s", meant)
	}
	return Pattern{}, hint.With(err, "write host, host:port, *.domain or *")
}

func parse(s string) (Pattern, error) {
	if s == "" {
		return Pattern{}, errors.New("the host is empty")
	}
	host, port, err := cutPort(s)
	if err != nil {
		return Pattern{}, err
	}
	if host == "*" {
		return Pattern{port: port, wildcard: true}, nil
	}
	host, wildcard := strings.CutPrefix(host, "*.")
	if host, err = Canonical(host); err != nil {
		return Pattern{}, err
	}
	if _, err := netip.ParseAddr(host); wildcard && err == nil {
		return Pattern{}, fmt.Errorf("%q puts a wildcard before an address", s)
	}
	return Pattern{host, port, wildcard}, nil
}

// meantBy returns the pattern that a person meant by writing a URL, with or without its scheme.
func meantBy(s string) (Pattern, bool) {
	if !strings.Contains(s, "://") {
		s = "https://" + s
	}
	u, err := url.Parse(s)
	if err != nil {
		return Pattern{}, false
	}
	p, err := parse(u.Host)
	if webPort(p.port) {
		p.port = 0
	}
	return p, err == nil
}

// For returns the pattern that a person would grant to reach a canonical host at port.
func For(host string, port int) Pattern {
	if webPort(port) {
		port = 0
	}
	return Pattern{host: host, port: port}
}

// ForURL returns the pattern that a person would grant to reach an http or https URL.
func ForURL(rawURL string) (Pattern, error) {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil {
		return Pattern{}, fmt.Errorf("the URL is not valid: %w", errors.Unwrap(err))
	}
	host, port, err := Target(u)
	if err != nil {
		return Pattern{}, err
	}
	return For(host, port), nil
}

// String returns the canonical form, which Parse reads back as the same pattern.
func (p Pattern) String() string {
	s := p.host
	switch {
	case p.Any():
		s = "*"
	case p.wildcard:
		s = "*." + s
	case strings.Contains(s, ":"):
		s = "[" + s + "]"
	}
	if p.port != 0 {
		s += ":" + strconv.Itoa(p.port)
	}
	return s
}

// Match reports whether p allows host, in any spelling, at port.
func (p Pattern) Match(host string, port int) bool {
	host, err := Canonical(host)
	return err == nil && p.matchPort(port) && p.matchHost(host)
}

// Covers reports whether p matches every host and port that q matches.
func (p Pattern) Covers(q Pattern) bool {
	if q == (Pattern{}) || p.port != q.port && !p.matchPort(q.port) {
		return false
	}
	return p.wildcard && q.wildcard && p.host == q.host ||
		!q.Any() && (p.wildcard || !q.wildcard) && p.matchHost(q.host)
}

// Cover reports whether each wanted pattern is covered by a granted one. A text that is no pattern covers only itself.
func Cover(granted []string, wanted ...string) bool {
	for _, narrow := range wanted {
		if !slices.ContainsFunc(granted, func(wide string) bool { return covers(wide, narrow) }) {
			return false
		}
	}
	return true
}

func covers(wide, narrow string) bool {
	w, errWide := Parse(wide)
	n, errNarrow := Parse(narrow)
	return wide == narrow || errWide == nil && errNarrow == nil && w.Covers(n)
}

// Ports returns the ports that p allows.
func (p Pattern) Ports() []int {
	if p.port == 0 {
		return []int{80, 443}
	}
	return []int{p.port}
}

// Wildcard reports whether p is * or *.domain.
func (p Pattern) Wildcard() bool { return p.wildcard }

// Any reports whether p is a bare *, with or without a port.
func (p Pattern) Any() bool { return p.wildcard && p.host == "" }

// Public is false for localhost and for an address that is not on the public internet.
func (p Pattern) Public() bool { return public(p.host) }

func (p Pattern) matchHost(host string) bool {
	switch {
	case p.Any():
		return public(host)
	case p.wildcard:
		return strings.HasSuffix(host, "."+p.host)
	}
	return host == p.host
}

func (p Pattern) matchPort(port int) bool {
	if p.port == 0 {
		return webPort(port)
	}
	return port == p.port
}

func webPort(port int) bool { return port == 80 || port == 443 }
