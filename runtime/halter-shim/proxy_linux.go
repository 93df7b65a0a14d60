package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// listenAsProxy opens the way to the harness's HTTP proxy, and points programs at it.
func (s *shim) listenAsProxy() error {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("listen for the proxy: %w", err)
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		s.setenv(name, "http://"+listener.Addr().String())
	}
	go s.network.serveEach(listener, s.network.relay)
	return nil
}

// relay passes a connection to the harness, unless it is for a server in the sandbox. NO_PROXY cannot tell the two
// apart, because a loopback address may also mean a granted server on the harness's machine.
func (n *network) relay(client net.Conn) {
	requests := bufio.NewReaderSize(client, 32<<10) // the longest line of a request to a server in the sandbox
	first, err := requests.ReadSlice('\n')
	if err != nil && len(first) == 0 {
		return
	}
	line := string(first)
	method, rest, _ := strings.Cut(line, " ")
	target, version, _ := strings.Cut(rest, " ")
	authority, path, _ := strings.Cut(strings.TrimPrefix(target, "http://"), "/")
	addresses, onlyInside := n.loopback(authority)
	if server := n.dialServer(addresses); server != nil {
		defer server.Close()
		head := directHead(method+" /"+path+" "+version, requests)
		if method == "CONNECT" {
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			head = ""
		}
		splice(client, io.MultiReader(strings.NewReader(head), requests), server, server.CloseWrite)
		return
	}
	if !onlyInside {
		if stream, err := n.open(protocol.KindProxy); err == nil && splice(client, io.MultiReader(strings.NewReader(line), requests), stream, stream.Close) {
			return
		}
	}
	// A reset is the nearest thing to a refused connection. A script that waits for a server would take any reply for success.
	if tcp, ok := client.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
}

// directHead consumes the headers of a proxy request, and returns the head to send to a server in the sandbox.
func directHead(line string, requests *bufio.Reader) string {
	// Allow one request per connection. The client would reuse the connection for its next request, even to another host.
	var head strings.Builder
	head.WriteString(line)
	connection := "Connection: close\r\n"
	for head.Len() < 1<<20 {
		header, err := requests.ReadSlice('\n')
		if err != nil || strings.TrimSpace(string(header)) == "" {
			break
		}
		switch name, _, _ := strings.Cut(strings.ToLower(string(header)), ":"); name {
		case "connection", "proxy-connection":
			continue
		case "upgrade":
			connection = "Connection: upgrade\r\n"
		}
		head.Write(header)
	}
	return head.String() + connection + "\r\n"
}

// loopback returns the addresses in the sandbox that host or host:port may mean, and whether it can mean nothing outside.
func (n *network) loopback(authority string) (addresses []netip.AddrPort, onlyInside bool) {
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host, port = strings.Trim(authority, "[]"), "80"
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	hosts := []string{host}
	if n.namesTheSandbox(host) {
		hosts = []string{"127.0.0.1", "::1"}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, each := range hosts {
		at, err := netip.ParseAddrPort(net.JoinHostPort(each, port))
		if err == nil && (at.Addr().IsLoopback() || at.Addr().IsUnspecified()) {
			addresses, onlyInside = append(addresses, at), host == "sandbox" || at.Addr().IsUnspecified() || n.onlyShown(at.Port())
		}
	}
	return addresses, onlyInside
}

// trust adds the harness's certificate authority to those of the image.
func (s *shim) trust(cert []byte) error {
	var bundle []byte
	for _, file := range []string{
		s.getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if bundle, _ = os.ReadFile(file); len(bundle) > 0 {
			break
		}
	}
	const file = protocol.Scratch + "/ca.pem"
	for _, name := range []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
		"PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "NIX_SSL_CERT_FILE",
		"HTTPLIB2_CA_CERTS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	} {
		s.setenv(name, file)
	}
	return os.WriteFile(file, append(append(bundle, '\n'), cert...), 0o444)
}
