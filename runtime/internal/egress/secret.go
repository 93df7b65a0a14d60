package egress

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/bytool"
	"github.com/halter/halter/internal/network/hosts"
)

// A Secret says where a placeholder is swapped for a value. It holds no value, so it is safe to log.
// To any other host, and on plain HTTP to anything but loopback, the placeholder is sent as it is.
type Secret struct {
	Name, Placeholder string
	Hosts             []hosts.Pattern
	// Places are the parts of a request that may carry the secret, as package places writes them.
	Places []string
	// Bound are the secret's own hosts. A request to one of them can be denied for a placeholder in another place.
	Bound []hosts.Pattern
	// Homeless is set if the secret is not bound to any host, and Hosts is only where it is looked for.
	Homeless bool
	// Value is called for each request that carries the placeholder.
	Value func(context.Context) (string, error)
	// Until, unless it is zero, is the time after which the value is worthless, and need not be scrubbed.
	Until time.Time
}

// swap puts the values of the secrets that a request carries into it, after teaching them to the scrubbers.
func (g *Gateway) swap(ctx context.Context, found survey, header http.Header) error {
	values := map[string]string{}
	for _, s := range found.carried {
		var value string
		if s.Value != nil {
			var err error
			if value, err = s.Value(ctx); err != nil {
				return err
			}
		}
		// Servers trim a header, and would echo a value that the scrubbers do not know.
		value = strings.TrimSpace(value)
		if value == "" {
			return hint.With(fmt.Errorf("the secret %s is empty", s.Name), "halter secret set %s", s.Name)
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return hint.With(fmt.Errorf("the secret %s has a line break or control character, which a header cannot carry", s.Name),
				"halter secret set %s", s.Name)
		}
		g.scrubber.addUntil(value, s.Placeholder, s.Until)
		g.mu.Lock()
		for _, p := range s.Hosts {
			g.sentUnder(p).addUntil(value, s.Placeholder, s.Until)
		}
		g.mu.Unlock()
		values[s.Name] = value
		bytool.Mark(header, value)
	}
	for _, p := range found.parts {
		p.fill(values)
	}
	return nil
}

// sentUnder returns the scrubber for a host pattern, creating it if needed. The caller holds g.mu.
func (g *Gateway) sentUnder(p hosts.Pattern) *Scrubber {
	if g.sent[p] == nil {
		g.sent[p] = new(Scrubber)
	}
	return g.sent[p]
}

// sentTo returns the scrubbers for the values that the target may have received. Other hosts' values are left out, so
// that one user's secret cannot alter another user's downloads. The given secrets get scrubbers even before their first
// use, because a reply that is still streaming could echo a value that is sent later.
func (g *Gateway) sentTo(to target, secrets []Secret) []*Scrubber {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, secret := range secrets {
		for _, p := range secret.Hosts {
			g.sentUnder(p)
		}
	}
	var scrubbers []*Scrubber
	for p, s := range g.sent {
		if p.Match(to.host, to.port) {
			scrubbers = append(scrubbers, s)
		}
	}
	return scrubbers
}
