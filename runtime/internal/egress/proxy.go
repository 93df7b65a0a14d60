package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
)

// tlsHandshake is the first byte that a TLS client sends.
const tlsHandshake = 0x16

// ServeProxy serves one connection from a sandbox as an HTTP proxy, and closes it when the client or ctx ends. For a
// CONNECT to a host that has a secret, the proxy terminates TLS with a certificate signed by [Gateway.CACert], and
// treats the requests inside as [Gateway.Do] does. Any other CONNECT is a plain tunnel. The client follows its own
// redirects. A denial is answered with 403, and any other failure with 502, except as [Grant.Refused] says.
func (g *Gateway) ServeProxy(ctx context.Context, grant *Grant, conn net.Conn) {
	t := grantTransport{g, cmp.Or(grant, &Grant{})}
	serveConn(ctx, conn, func(w http.ResponseWriter, r *http.Request) {
		t.grant.refuseUngranted(r)
		switch {
		case r.Method == http.MethodConnect:
			if err := t.serveConnect(ctx, w, r.RequestURI); err != nil {
				t.fail(w, r, err)
			}
		case r.URL.IsAbs():
			if t.grant.CloseAfterPlain && r.Header.Get("Upgrade") == "" {
				w.Header().Set("Connection", "close")
			}
			t.forward(w, r)
		default:
			http.Error(w, "halter: this is a proxy, so a request needs a full URL", http.StatusBadRequest)
		}
	})
}

func (t grantTransport) forward(w http.ResponseWriter, r *http.Request) {
	// Without this, the server would guess a type for a reply that has none.
	w.Header()["Content-Type"] = nil
	proxy := httputil.ReverseProxy{
		// ReverseProxy drops the parts of a query that Go cannot parse.
		Rewrite:       func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport:     t,
		FlushInterval: -1,
		ErrorHandler:  t.fail,
		ErrorLog:      silent(),
	}
	if r.ContentLength != 0 {
		r = duplex(&proxy, w, r)
	}
	proxy.ServeHTTP(w, r)
}

func (t grantTransport) fail(w http.ResponseWriter, r *http.Request, err error) {
	t.grant.refuseClosed(r, err)
	// A connection keeps the grant that it opened with, and a person may be about to mend that.
	w.Header().Set("Connection", "close")
	status := http.StatusBadGateway
	if isDenial(err) {
		status = http.StatusForbidden
	}
	http.Error(w, "halter: "+t.gateway.scrubber.String(hint.Text(err)), status)
}

// serveConnect serves a CONNECT. It returns an error only if it has not yet answered the client.
func (t grantTransport) serveConnect(ctx context.Context, w http.ResponseWriter, authority string) error {
	host, port, err := hosts.Split(authority)
	if err != nil {
		return err
	}
	if port == 0 {
		return errors.New("CONNECT needs host:port")
	}
	to, err := t.grant.allow(host, port)
	if err == nil && len(t.grant.secretsFor(to)) > 0 {
		config, err := t.gateway.authority().serverConfig(host)
		if err != nil {
			return err
		}
		return accept(w, func(client net.Conn) { t.intercept(ctx, client, config, to) })
	}
	end := t.grant.trace(ctx, http.MethodConnect, &url.URL{Scheme: "https", Host: to.String()})
	var server net.Conn
	if err == nil {
		server, err = t.tunnel(ctx, to)
	}
	if end(0, err); err != nil {
		return err
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return accept(w, func(client net.Conn) { splice(client, server) })
}

func (t grantTransport) tunnel(ctx context.Context, to target) (net.Conn, error) {
	if err := t.grant.observe(to, nil, nil); err != nil {
		return nil, err
	}
	server, err := t.gateway.connect(ctx, t.grant.scope(to), to)
	return server, t.grant.report(err)
}

// accept agrees to a CONNECT and hands the connection to serve.
func accept(w http.ResponseWriter, serve func(net.Conn)) error {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		serve(withBuffered(conn, buffered.Reader))
	}
	return nil
}

// intercept serves the requests inside a tunnel. They all go to the tunnel's target, whatever host they name.
func (t grantTransport) intercept(ctx context.Context, client net.Conn, config *tls.Config, to target) {
	reader := bufio.NewReader(client)
	first, err := reader.Peek(1)
	if err != nil {
		return
	}
	// Some clients tunnel plain HTTP too.
	scheme, client := "http", withBuffered(client, reader)
	if first[0] == tlsHandshake {
		scheme, client = "https", tls.Server(client, config)
	}
	serveConn(ctx, client, func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme, r.URL.Host = scheme, to.String()
		t.forward(w, r)
	})
}

// An upload is a request's body that knows whether it has been read to its end.
type upload struct {
	io.ReadCloser
	ended atomic.Bool
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		u.ended.Store(true)
	}
	return n, err
}

// duplex lets the proxy forward a reply while the request's body is still open. By default net/http closes the body at
// the reply's first byte. A transport that is still reading the body, if only to find its end, then hangs up in the
// middle of the reply.
func duplex(proxy *httputil.ReverseProxy, w http.ResponseWriter, r *http.Request) *http.Request {
	body := &upload{ReadCloser: r.Body}
	proxy.ModifyResponse = func(reply *http.Response) error {
		if !body.ended.Load() {
			// net/http cannot read another request after a body that outlasts its handler.
			reply.Header.Set("Connection", "close")
		}
		return http.NewResponseController(w).EnableFullDuplex()
	}
	r = r.WithContext(r.Context()) // This copies r, because the server inspects the type of the original request's body.
	r.Body = body
	return r
}
