// Package oauth is the client's side of OAuth, as MCP's specification of authorization describes it.
//
// [Agent.Discover] finds a server's authorization server, and [Agent.Register] gets a client there. A [Login] then gets
// its first token through a browser ([Login.Authorize] and [Agent.Exchange]), with a code that a person types on another
// device ([Agent.Device]), or with no person ([Agent.Renew]). Renew also gets each later token.
//
// The package stores nothing, and leaves it to the agent's transport to decide which addresses may be reached.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/securehttp"
)

const (
	// Timeout bounds each request of an agent.
	Timeout     = 20 * time.Second
	maxDocument = 1 << 20
	maxURL      = 8 << 10
)

// An Agent sends the requests of a login.
type Agent struct {
	// Transport sends one request, and follows no redirect. Most addresses come from a server, so it must check them.
	Transport http.RoundTripper
	// Secret returns the value of a secret that a [Login] names, if that value may be sent to the endpoint.
	Secret func(ctx context.Context, name, endpoint string) (string, error)
}

// client returns an HTTP client that follows only the redirects of a GET, so that no credential is sent on.
func client(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: encrypted{transport}, Timeout: Timeout, CheckRedirect: func(_ *http.Request, via []*http.Request) error {
		if via[0].Method != http.MethodGet || len(via) > 5 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

// encrypted refuses a request that someone else could read.
type encrypted struct{ next http.RoundTripper }

func (e encrypted) RoundTrip(req *http.Request) (*http.Response, error) {
	if _, err := parseEndpoint(req.URL.String()); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	return e.next.RoundTrip(req)
}

// parseEndpoint reads an address that is https, or http on loopback. It may have a query.
func parseEndpoint(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || len(text) > maxURL || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return nil, fmt.Errorf("%.200q is not an https address", text)
	}
	_, err = securehttp.ParseURL(origin(u))
	return u, err
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// unreachable words a failure of the network. It names only the endpoint's host, since the rest may hold a key.
func unreachable(endpoint string, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		if err = wrapped.Err; wrapped.Timeout() {
			err = errors.New("it did not answer in time")
		}
	}
	return fmt.Errorf("the request to %s failed: %w", hostOf(endpoint), err)
}

func hostOf(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil {
		return "the server"
	}
	return quote(u.Host)
}

// quote makes a server's text fit for an error.
func quote(text string) string { return printable.Line(fmt.Sprintf("%.300s", text)) }

// A Refusal is an authorization server's answer that a request is wrong, so that repeating it will not help. Any other
// error of this package may pass by itself.
type Refusal struct {
	// Code is OAuth's name for the error, such as invalid_grant.
	Code        string
	description string
}

func (r *Refusal) Error() string {
	if r.description == "" {
		return "the authorization server answered " + quote(r.Code)
	}
	return fmt.Sprintf("the authorization server answered %s (%s)", quote(r.Code), quote(r.description))
}
