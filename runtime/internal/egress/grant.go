package egress

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/internal/network/places"
)

// A Grant is what one guest or sandbox may reach. A nil or empty Grant reaches nothing. It must not
// change while in use, and its functions may be called concurrently.
type Grant struct {
	Hosts []hosts.Pattern
	// A secret does not grant its hosts. They must also be in Hosts.
	Secrets []Secret
	// Strict denies a request with a misplaced secret even if it has another credential. Otherwise such a request is
	// sent, and counts as denied only if the host refuses it.
	Strict bool
	// CloseAfterPlain ends a connection to the proxy after a request in plain HTTP. A client that runs for long would
	// otherwise send its requests for other hosts on that connection, whose grant may be out of date by then.
	CloseAfterPlain bool
	// OwnRequests is set if halter itself reads the replies, which are then not scrubbed. An authorization server may
	// answer with a token that has been sent before.
	OwnRequests bool
	// Observe is called for every granted request, redirect and tunnel, before the host is resolved or any secret is read.
	// An error stops the request.
	Observe func(Use) error
	// Denied is told of every denial.
	Denied func(*Denial)
	// Refused, if set, makes the proxy hang up on a request for a loopback port that is closed or not granted, so that a
	// script which waits for a server goes on waiting. It is told of each such failure that is not a denial.
	Refused func(error)
	// Cause, if set, adds to a context the span that is to be the parent of the request's span.
	Cause func(context.Context) context.Context
}

// A Use is one request that is about to leave.
type Use struct {
	Host string
	Port int
	// Method and Path are those of the request, with any placeholders. Both are empty for a tunnel.
	Method, Path string
	// Secrets names the secrets that the request carries.
	Secrets []string
	// AnyHost is set if only a bare * allows the host.
	AnyHost bool
}

// Address returns the host with its port.
func (u Use) Address() string { return net.JoinHostPort(u.Host, strconv.Itoa(u.Port)) }

// A Denial is the error for a host, an address or a secret's place that the grant does not allow.
type Denial struct {
	Host   string
	Port   int
	Reason string
	// Pattern is what a person would grant to allow it.
	Pattern string
	// Misplaced is set, in place of Reason and Pattern, if the host is allowed and the places of secrets are not.
	Misplaced []Misplaced
}

func (d *Denial) Error() string {
	address := net.JoinHostPort(d.Host, strconv.Itoa(d.Port))
	if d.Port == 0 { // The host was only looked up.
		address = d.Host
	}
	if len(d.Misplaced) == 0 {
		return "may not reach " + address + ": " + d.Reason
	}
	var secrets []string
	for _, m := range d.Misplaced {
		secrets = append(secrets, "the secret "+m.Secret+" in "+places.Describe(m.Places))
	}
	return "may not send " + address + " " + strings.Join(secrets, ", or ")
}

// A target is a canonical host and a port that a grant allows.
type target struct {
	host    string
	port    int
	anyHost bool
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(t.port)) }

func (t target) in(patterns []hosts.Pattern) bool {
	return slices.ContainsFunc(patterns, func(p hosts.Pattern) bool { return p.Match(t.host, t.port) })
}

func (g *Grant) allow(host string, port int) (target, error) {
	to, granted := target{host, port, true}, false
	for _, p := range g.Hosts {
		if p.Match(host, port) {
			granted, to.anyHost = true, to.anyHost && p.Any()
		}
	}
	if !granted {
		return to, g.report(&Denial{Host: host, Port: port, Reason: "the host is not granted", Pattern: hosts.For(host, port).String()})
	}
	return to, nil
}

// report returns err, after calling Denied if err is a denial.
func (g *Grant) report(err error) error {
	if denial, ok := errors.AsType[*Denial](err); ok && g.Denied != nil {
		g.Denied(denial)
	}
	return err
}

// An observeError is an error from Observe, as opposed to a failure of the network.
type observeError struct{ error }

func (r observeError) Unwrap() error { return r.error }

// observe reports a request, or a tunnel if req is nil.
func (g *Grant) observe(to target, req *http.Request, carried []Secret) error {
	if g.Observe == nil {
		return nil
	}
	use := Use{Host: to.host, Port: to.port, AnyHost: to.anyHost}
	if req != nil {
		use.Method, use.Path = cmp.Or(req.Method, http.MethodGet), cmp.Or(req.URL.EscapedPath(), "/")
	}
	for _, secret := range carried {
		use.Secrets = append(use.Secrets, secret.Name)
	}
	if err := g.Observe(use); err != nil {
		return observeError{err}
	}
	return nil
}

func (g *Grant) secretsFor(to target) []Secret {
	var secrets []Secret
	for _, secret := range g.Secrets {
		if secret.Placeholder != "" && to.in(secret.Hosts) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}
