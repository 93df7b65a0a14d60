// Package egress is the only route to the network for guests and sandboxes.
//
// Every request, whether it comes from [Gateway.Do], [Gateway.ServeProxy] or [Gateway.ServeTCP], takes one path:
// the host is checked against a [Grant], the caller observes the use, placeholders are swapped for
// secrets, an address that the grant allows is dialled, and the secrets are scrubbed from the reply.
package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/halter/halter/internal/network/hosts"
)

const (
	connectTimeout = 30 * time.Second
	idleTimeout    = 90 * time.Second
	maxHeaderBytes = 128 << 10
)

// Options configure a Gateway. The zero value uses the machine's resolver, roots and proxy.
type Options struct {
	// PrivateNetworks are the ranges that a granted name or *.domain may resolve into.
	PrivateNetworks []netip.Prefix
	// RootCAs verify servers. Nil means those of DefaultRootCAs.
	RootCAs *x509.CertPool
	// DefaultRootCAs is not called until a connection is needed. If it is nil or returns nil, the system's roots are used.
	DefaultRootCAs func() *x509.CertPool
	// Resolve looks a name up.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// Dial connects to an address that has passed the checks, or to the upstream proxy.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Proxy returns the upstream proxy for a URL, or nil for none. The default reads HTTPS_PROXY,
	// HTTP_PROXY and NO_PROXY. Loopback is always reached directly.
	Proxy func(*url.URL) (*url.URL, error)
}

// A Gateway serves any number of grants at once.
type Gateway struct {
	options   Options
	scrubber  *Scrubber
	authority func() *authority

	mu    sync.Mutex
	pools map[string]*http.Transport
	// sent holds a scrubber for each host pattern of a secret. It knows the values that were sent to those hosts.
	sent map[hosts.Pattern]*Scrubber
}

// New returns a Gateway. It opens no connection and makes no key.
func New(options Options) *Gateway {
	if options.Resolve == nil {
		options.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	if options.Proxy == nil {
		options.Proxy = httpproxy.FromEnvironment().ProxyFunc()
	}
	return &Gateway{
		options:   options,
		scrubber:  new(Scrubber),
		authority: sync.OnceValue(newAuthority),
		pools:     map[string]*http.Transport{},
		sent:      map[hosts.Pattern]*Scrubber{},
	}
}

// Scrubber returns the scrubber that knows every value which the gateway has swapped in.
func (g *Gateway) Scrubber() *Scrubber { return g.scrubber }

// Close closes idle connections. Requests and proxy connections end with their contexts.
func (g *Gateway) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, pool := range g.pools {
		pool.CloseIdleConnections()
	}
	clear(g.pools)
}

func (g *Gateway) rootCAs() *x509.CertPool {
	if g.options.RootCAs != nil || g.options.DefaultRootCAs == nil {
		return g.options.RootCAs
	}
	return g.options.DefaultRootCAs()
}

// pool returns the transport for key. Callers with the same key share connections, so two callers may have the same key
// only if their dial and proxy allow the same addresses.
func (g *Gateway) pool(key string, proxy *url.URL, dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pools[key] == nil {
		g.pools[key] = &http.Transport{
			Proxy:                  http.ProxyURL(proxy),
			DialContext:            dial,
			TLSClientConfig:        &tls.Config{RootCAs: g.rootCAs()},
			TLSHandshakeTimeout:    connectTimeout,
			ForceAttemptHTTP2:      true,
			DisableCompression:     true,
			MaxIdleConns:           128,
			MaxIdleConnsPerHost:    16,
			IdleConnTimeout:        idleTimeout,
			MaxResponseHeaderBytes: maxHeaderBytes,
		}
	}
	return g.pools[key]
}
