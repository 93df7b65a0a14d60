package egress

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
)

// Do sends a guest's request and follows up to ten redirects, each of them checked like the first. A cookie that a
// redirect sets lasts until Do returns. The reply is decompressed, unless it is a download or the guest chose an
// encoding or a range.
// Nothing that it returns holds a secret's value. A denial is a *Denial; the errors of Observe and
// of a secret's Value are wrapped, with their hints. The caller bounds the time and the body's size.
func (g *Gateway) Do(ctx context.Context, grant *Grant, req *http.Request) (*http.Response, error) {
	jar, err := cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List})
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: grantTransport{g, cmp.Or(grant, &Grant{})}, Jar: jar}
	if ctx.Value(withoutRedirects{}) != nil {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	sent := req.WithContext(ctx)
	zipped := ctx.Value(withGzip{}) != nil
	if zipped && req.Header.Get("Accept-Encoding") == "" && req.Header.Get("Range") == "" && req.Method != http.MethodHead {
		sent = req.Clone(ctx)
		sent.Header.Set("Accept-Encoding", "gzip")
	}
	resp, err := client.Do(sent)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapped.Err
	} else if err != nil {
		return nil, err
	}
	if req.Header.Get("Accept-Encoding") == "" && resp.StatusCode != http.StatusPartialContent && hasBody(resp) && (zipped || !isDownload(resp)) {
		// An unknown encoding is left to the guest, which finds its name in the header.
		if err := decompress(resp); err != nil && !errors.Is(err, errEncoding) {
			resp.Body.Close()
			return nil, err
		}
	}
	// A guest does not see redirects, and needs the final URL to resolve relative links.
	if resp.Request.URL.String() != req.URL.String() {
		resp.Header.Set("Content-Location", g.scrubber.String(resp.Request.URL.Redacted()))
	}
	return resp, nil
}

type withoutRedirects struct{}

// WithoutRedirects returns a context with which [Gateway.Do] returns a redirect instead of following it.
func WithoutRedirects(ctx context.Context) context.Context {
	return context.WithValue(ctx, withoutRedirects{}, true)
}

type withGzip struct{}

// WithGzip returns a context with which [Gateway.Do] asks for a compressed reply, and decompresses even a download, as
// a browser does. It changes nothing for a request that names an encoding.
func WithGzip(ctx context.Context) context.Context {
	return context.WithValue(ctx, withGzip{}, true)
}

// A grantTransport sends single requests under a grant.
type grantTransport struct {
	gateway *Gateway
	grant   *Grant
}

func (t grantTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	end := t.grant.trace(req.Context(), req.Method, req.URL)
	resp, err := t.send(req)
	if err == nil {
		end(resp.StatusCode, nil)
		return resp, nil
	}
	end(0, err)
	if req.Body != nil {
		req.Body.Close()
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		err = hint.With(err, "if a private CA signed its certificate, list that under ca_files in halter.yaml")
	}
	return nil, t.gateway.scrubber.Error(err)
}

func (t grantTransport) send(req *http.Request) (*http.Response, error) {
	if strings.EqualFold(req.Method, http.MethodConnect) {
		return nil, errors.New("the method CONNECT is not allowed here")
	}
	host, port, err := hosts.Target(req.URL)
	if err != nil {
		return nil, err
	}
	to, err := t.grant.allow(host, port)
	if err != nil {
		return nil, err
	}
	out := outgoing(req, to)
	secrets := t.grant.secretsFor(to)
	var found survey
	if out.URL.Scheme == "https" || hosts.Loopback(host) {
		if found, err = newSurvey(out, secrets); err != nil {
			return nil, err
		}
	}
	misplaced, certain := found.denial(to, t.grant.Strict)
	if certain {
		return nil, t.grant.report(misplaced)
	}
	if err := t.grant.observe(to, req, found.carried); err != nil {
		return nil, err
	}
	transport, err := t.gateway.transport(req.Context(), t.grant.scope(to), out.URL.Scheme, to)
	if err != nil {
		return nil, t.grant.report(err)
	}
	if err := t.gateway.swap(req.Context(), found, out.Header); err != nil {
		return nil, err
	}
	// The reply is scrubbed even if this request carries no secret, since it may read back a value that an earlier one stored.
	var scrubbers []*Scrubber
	scrubbed := len(secrets) > 0 && !t.grant.OwnRequests
	if scrubbed {
		scrubbers = t.gateway.sentTo(to, secrets)
		askForScrubbableReply(out.Header)
		out = scrubEarlyReplies(out, scrubbers)
	}
	resp, err := transport.RoundTrip(out)
	if err != nil {
		return nil, t.grant.report(err)
	}
	if resp.StatusCode == http.StatusSwitchingProtocols { // its body would be the bare connection
		resp.Body.Close()
		return nil, errors.New("the server switched to another protocol, which was not asked for")
	}
	if misplaced != nil && refusesCredentials(resp.StatusCode) {
		resp.Body.Close()
		return nil, t.grant.report(misplaced)
	}
	// Return a copy. The transport's Response points at the request with the secrets in it, and later gets unscrubbed trailers.
	reply := *resp
	reply.Request, reply.Trailer = req, nil
	if scrubbed {
		if err := scrubReply(&reply, scrubbers); err != nil {
			resp.Body.Close()
			return nil, err
		}
	}
	return &reply, nil
}

// outgoing returns a copy of req that names the checked target and no other.
func outgoing(req *http.Request, to target) *http.Request {
	out := req.Clone(req.Context())
	out.Host, out.RequestURI, out.Trailer = "", "", nil
	out.URL.Opaque, out.URL.User, out.URL.Host = "", nil, to.String()
	if out.URL.Scheme == "https" && to.port == 443 || out.URL.Scheme == "http" && to.port == 80 {
		out.URL.Host = hosts.For(to.host, to.port).String()
	}
	// A guest's header names come in any case.
	out.Header = make(http.Header, len(req.Header))
	for name, values := range req.Header {
		switch name = http.CanonicalHeaderKey(name); name {
		case "Host", "Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "Te", "Transfer-Encoding", "Upgrade":
		case "Traceparent", "Tracestate", "Baggage": // A guest can read its caller's trace context in _meta, and must not pass it on.
		default:
			out.Header[name] = append(out.Header[name], values...)
		}
	}
	return out
}
