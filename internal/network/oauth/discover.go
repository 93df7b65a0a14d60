package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
)

const maxIssuers = 4

// Endpoints are the addresses of an authorization server.
type Endpoints struct {
	Issuer        string `json:"issuer,omitempty"`
	Authorization string `json:"authorization_endpoint,omitempty"`
	Token         string `json:"token_endpoint,omitempty"`
	Device        string `json:"device_authorization_endpoint,omitempty"`
	Revocation    string `json:"revocation_endpoint,omitempty"`
	// SendsIssuer is the server's promise to name itself in each redirect.
	SendsIssuer bool `json:"authorization_response_iss_parameter_supported,omitempty"`
}

// A Server is the metadata of an authorization server.
type Server struct {
	Endpoints
	Registration string   `json:"registration_endpoint"`
	Scopes       []string `json:"scopes_supported"`
	Grants       []Grant  `json:"grant_types_supported"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported"`
	PKCE         []string `json:"code_challenge_methods_supported"`
	// MetadataDocuments is set if a client's id may be the URL of a document that describes the client.
	MetadataDocuments bool `json:"client_id_metadata_document_supported"`
}

// A Resource is a server that takes tokens.
type Resource struct {
	// ID is the server's name for itself, which is sent with each request for a token.
	ID      string   `json:"resource"`
	Issuers []string `json:"authorization_servers"`
	Scopes  []string `json:"scopes_supported"`
	DPoP    bool     `json:"dpop_bound_access_tokens_required"`

	// Server is the first of the issuers that could be read.
	Server Server `json:"-"`
	// Guessed is set if there was no metadata at all, so that the endpoints are MCP's defaults of 2025-03-26.
	Guessed bool `json:"-"`
}

// Probe sends an MCP server a request without a token. It returns nil unless the server asks for one.
func (a Agent) Probe(ctx context.Context, address string) (*Challenge, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"ping"}`))
	if err != nil {
		return nil, unreachable(address, err)
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	resp, err := client(a.Transport).Do(req)
	if err != nil {
		return nil, unreachable(address, err)
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusUnauthorized {
		return nil, nil
	}
	return new(ReadChallenge(resp.Header)), nil
}

// Discover finds out how to get a token for the MCP server at an address. The challenge may be empty.
func (a Agent) Discover(ctx context.Context, address string, c Challenge) (*Resource, error) {
	u, err := parseEndpoint(address)
	if err != nil {
		return nil, err
	}
	root := origin(u) + "/.well-known/oauth-protected-resource"
	r, err := firstDocument(ctx, a, func(r *Resource) bool { return len(r.Issuers) > 0 }, c.Metadata, root+strings.TrimSuffix(u.EscapedPath(), "/"), root)
	switch {
	case err != nil:
		return nil, err
	case r == nil:
		return a.discoverAtOrigin(ctx, u)
	case !covers(r.ID, u):
		return nil, hint.With(fmt.Errorf("the server's metadata is about %.200q, which is not this server, so halter does not log in", r.ID),
			"if that is the address that you meant, add the server under it; otherwise tell the server's operator")
	}
	var first error
	for _, issuer := range r.Issuers[:min(len(r.Issuers), maxIssuers)] {
		server, err := a.DiscoverIssuer(ctx, issuer)
		if err == nil {
			r.Server, r.DPoP = *server, r.DPoP || c.DPoP
			return r, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// discoverAtOrigin serves MCP's version 2025-03-26, in which each server was its own authorization server.
func (a Agent) discoverAtOrigin(ctx context.Context, u *url.URL) (*Resource, error) {
	base := origin(u)
	r := &Resource{ID: strings.ToLower(base) + strings.TrimSuffix(u.EscapedPath(), "/")}
	server, err := a.DiscoverIssuer(ctx, base)
	if r.Guessed = errors.Is(err, errNoMetadata); r.Guessed {
		endpoints := Endpoints{Issuer: base, Authorization: base + "/authorize", Token: base + "/token"}
		server = &Server{Endpoints: endpoints, Registration: base + "/register", PKCE: []string{"S256"}}
	} else if err != nil {
		return nil, err
	}
	r.Server = *server
	return r, nil
}

// covers reports whether a resource's id is the address, or a path above it on the same origin.
func covers(id string, address *url.URL) bool {
	u, err := parseEndpoint(id)
	return err == nil && u.Fragment == "" && sameOrigin(u, address) &&
		strings.HasPrefix(address.EscapedPath()+"/", strings.TrimSuffix(u.EscapedPath(), "/")+"/")
}

// sameOrigin reports whether two addresses have one scheme, host and port.
func sameOrigin(a, b *url.URL) bool {
	hostA, portA, errA := hosts.Target(a)
	hostB, portB, errB := hosts.Target(b)
	return errA == nil && errB == nil && a.Scheme == b.Scheme && hostA == hostB && portA == portB
}

var errNoMetadata = errors.New("publishes no metadata")

// DiscoverIssuer reads and checks the metadata of an authorization server.
func (a Agent) DiscoverIssuer(ctx context.Context, issuer string) (*Server, error) {
	u, err := parseEndpoint(issuer)
	if err != nil {
		return nil, fmt.Errorf("the authorization server cannot be used: %w", err)
	}
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	base, path := origin(u), strings.TrimSuffix(u.EscapedPath(), "/")
	s, err := firstDocument(ctx, a, func(s *Server) bool { return s.Token != "" }, base+oauth+path, base+openID+path, base+path+openID)
	switch {
	case err != nil:
		return nil, err
	case s == nil:
		err = errNoMetadata
	case strings.TrimSuffix(s.Issuer, "/") != strings.TrimSuffix(issuer, "/"): // Both spellings lead to the same document.
		err = fmt.Errorf("calls itself %.200q, so halter does not trust its metadata", s.Issuer)
	default:
		err = s.checkEndpoints(u)
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("the authorization server %s %w", quote(issuer), err), "tell the server's operator")
	}
	return s, nil
}

func (s *Server) checkEndpoints(issuer *url.URL) error {
	for _, endpoint := range []string{s.Token, s.Device, s.Revocation, s.Registration} {
		if _, err := parseEndpoint(endpoint); endpoint != "" && err != nil {
			return fmt.Errorf("names an endpoint that cannot be used: %w", err)
		}
	}
	if s.Authorization == "" {
		return nil
	} else if err := checkPage(s.Authorization, issuer); err != nil {
		return fmt.Errorf("names a page that cannot be used: %w", err)
	}
	return nil
}

// checkPage checks an address that a person's browser will open. That request passes no transport of ours, so an
// address that is not public must be on a host that the transport has already allowed.
func checkPage(page string, allowed *url.URL) error {
	u, err := parseEndpoint(page)
	if err != nil {
		return err
	}
	host, err := hosts.ForURL(page)
	if err == nil && !host.Public() && !sameOrigin(u, allowed) {
		return fmt.Errorf("%s is not a public address", host)
	}
	return err
}

// firstDocument returns the first usable JSON document at the addresses, or nil if there is none. A failure of the
// network or the server is an error, so that it does not lead to a fallback.
func firstDocument[T any](ctx context.Context, a Agent, usable func(*T) bool, addresses ...string) (*T, error) {
	for i, address := range addresses {
		if address == "" || slices.Contains(addresses[:i], address) {
			continue
		}
		status, body, err := send(ctx, a.Transport, http.MethodGet, address, "", "")
		if err != nil {
			return nil, err
		} else if passing(status) {
			return nil, unavailable(address, status)
		}
		if document := new(T); status == http.StatusOK && json.Unmarshal(body, document) == nil && usable(document) {
			return document, nil
		}
	}
	return nil, nil
}

// passing reports whether a status stands for trouble that may pass by itself.
func passing(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

func unavailable(endpoint string, status int) error {
	return hint.With(fmt.Errorf("%s answered %d %s", hostOf(endpoint), status, http.StatusText(status)), "try again later")
}

// send sends one request, and returns the reply's status and body.
func send(ctx context.Context, transport http.RoundTripper, method, address, contentType, body string) (int, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return 0, nil, unreachable(address, err)
	}
	if req.Header.Set("Accept", "application/json"); contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	resp, err := client(transport).Do(req)
	if err != nil {
		return 0, nil, unreachable(address, err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument+1))
	if err != nil {
		return 0, nil, unreachable(address, err)
	} else if len(reply) > maxDocument && resp.StatusCode < http.StatusMultipleChoices {
		return 0, nil, fmt.Errorf("the reply of %s is larger than the limit of %d MiB", hostOf(address), maxDocument>>20)
	}
	return resp.StatusCode, reply, nil
}
