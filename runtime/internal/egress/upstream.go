package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
)

// upstream returns the proxy that leads to the target, or nil if it is reached directly.
//
// The proxy chooses the address itself, so every address that the name resolves to locally must be allowed. A name that
// does not resolve locally is left to the proxy, since networks with a proxy often have no outside DNS.
func (g *Gateway) upstream(ctx context.Context, r addressScope, scheme string, to target) (*url.URL, error) {
	if hosts.Loopback(to.host) {
		return nil, nil
	}
	proxy, err := g.options.Proxy(&url.URL{Scheme: scheme, Host: to.String()})
	if err == nil && proxy == nil {
		return nil, nil
	}
	if err != nil || proxy.Scheme != "http" && proxy.Scheme != "https" {
		// The cause is left out, since it would quote the proxy's password.
		return nil, hint.With(errors.New("the upstream proxy is not an http or https URL"), "correct HTTPS_PROXY and HTTP_PROXY")
	}
	addrs, _ := g.resolve(ctx, to.host)
	for _, addr := range addrs {
		if err := g.checkAddr(r, to, addr); err != nil {
			return nil, err
		}
	}
	return proxy, nil
}

// transport returns a transport that connects only to addresses that the scope allows.
func (g *Gateway) transport(ctx context.Context, r addressScope, scheme string, to target) (*http.Transport, error) {
	proxy, err := g.upstream(ctx, r, scheme, to)
	if err != nil {
		return nil, err
	}
	if proxy != nil {
		// dialProxy does the TLS to the proxy. The transport would negotiate HTTP/2 with the proxy and then not speak it.
		plain := &url.URL{Scheme: "http", User: proxy.User, Host: proxy.Host}
		return g.pool(proxy.String(), plain, func(ctx context.Context, _, _ string) (net.Conn, error) { return g.dialProxy(ctx, proxy) }), nil
	}
	return g.pool(r.key(), nil, func(ctx context.Context, _, address string) (net.Conn, error) {
		host, port, err := hosts.Split(address)
		if err != nil {
			return nil, err
		}
		return g.dial(ctx, r, target{host: host, port: port})
	}), nil
}

func (g *Gateway) dialProxy(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	port := cmp.Or(proxy.Port(), map[string]string{"http": "80", "https": "443"}[proxy.Scheme])
	conn, err := g.options.Dial(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), port))
	if err != nil || proxy.Scheme == "http" {
		return conn, err
	}
	secure := tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: g.rootCAs()})
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}

// connect returns a byte stream to the target, directly or through the upstream proxy.
func (g *Gateway) connect(ctx context.Context, r addressScope, to target) (net.Conn, error) {
	proxy, err := g.upstream(ctx, r, "https", to)
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return g.dial(ctx, r, to)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	raw, err := g.dialProxy(ctx, proxy)
	if err != nil {
		return nil, fmt.Errorf("upstream proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn, err := requestTunnel(raw, proxy.User, to)
	if err != nil {
		raw.Close()
		return nil, fmt.Errorf("upstream proxy: %w", err)
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, user *url.Userinfo, to target) (net.Conn, error) {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))
	resp, err := http.ReadResponse(reader, req) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %d %s for %s", resp.StatusCode, http.StatusText(resp.StatusCode), to)
	}
	return withBuffered(conn, reader), nil
}
