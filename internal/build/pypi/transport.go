package pypi

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/halter/halter/internal/message/hint"
)

// A transport sends requests with the user's proxy, certificate authorities and logins. It adds the login to each
// request anew, so that a redirect carries only that of its own address.
type transport struct {
	checked, unchecked *http.Transport
	trusted            []string
	indexes            []*url.URL
	netrc              map[string]*url.Userinfo
}

func newTransport(all []settings, indexes []*url.URL, authorities *x509.CertPool) (*transport, error) {
	t, proxies := &transport{indexes: indexes}, httpproxy.FromEnvironment()
	var cert, proxy string
	for _, s := range all {
		cert, proxy, t.trusted = cmp.Or(cert, s.cert), cmp.Or(proxy, s.proxy), append(t.trusted, s.trusted...)
	}
	if proxy != "" {
		proxies.HTTPProxy, proxies.HTTPSProxy = proxy, proxy
	}
	home, _ := os.UserHomeDir()
	if cert = cmp.Or(cert, os.Getenv("REQUESTS_CA_BUNDLE")); cert != "" {
		if rest, ok := strings.CutPrefix(cert, "~/"); ok {
			cert = filepath.Join(home, rest)
		}
		text, err := readSettings(cert)
		if authorities = x509.NewCertPool(); err != nil || !authorities.AppendCertsFromPEM([]byte(text)) {
			return nil, hint.With(fmt.Errorf("%s holds no certificate in PEM form", cert), "correct pip's setting cert, or the variable REQUESTS_CA_BUNDLE")
		}
	}
	netrc, err := readSettings(cmp.Or(os.Getenv("NETRC"), filepath.Join(home, ".netrc")))
	if err != nil {
		return nil, hint.With(err, "mend or remove that file")
	}
	proxyFor := proxies.ProxyFunc()
	t.netrc, t.checked = parseNetrc(netrc), &http.Transport{
		Proxy:           func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		TLSClientConfig: &tls.Config{RootCAs: authorities}, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: time.Minute,
	}
	t.unchecked = t.checked.Clone()
	t.unchecked.TLSClientConfig.InsecureSkipVerify = true
	return t, nil
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	login := t.netrc[r.URL.Hostname()]
	for _, index := range slices.Backward(t.indexes) {
		if index.User != nil && index.Scheme == r.URL.Scheme && index.Host == r.URL.Host {
			login = index.User
		}
	}
	for _, index := range t.indexes { // One host may serve several indexes, each with a login of its own.
		if index.User != nil && index.Scheme == r.URL.Scheme && index.Host == r.URL.Host && strings.HasPrefix(r.URL.Path, index.Path) {
			login = index.User
		}
	}
	if r.URL.Scheme != "https" && !slices.ContainsFunc(t.indexes, func(index *url.URL) bool { return index.Scheme == "http" }) {
		return nil, hint.With(errors.New("the index points to an address without encryption"), "tell the index's operator")
	}
	if login != nil {
		r = r.Clone(r.Context())
		password, _ := login.Password()
		r.SetBasicAuth(login.Username(), password)
	}
	if slices.Contains(t.trusted, r.URL.Host) || slices.Contains(t.trusted, r.URL.Hostname()) {
		return t.unchecked.RoundTrip(r)
	}
	return t.checked.RoundTrip(r)
}

// CloseIdleConnections is called by the [http.Client] method of that name.
func (t *transport) CloseIdleConnections() {
	t.checked.CloseIdleConnections()
	t.unchecked.CloseIdleConnections()
}

// parseNetrc returns the login of each machine. It ignores the default login, which would go to any host.
func parseNetrc(text string) map[string]*url.Userinfo {
	var words []string
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			words = append(words, strings.Fields(line)...)
		}
	}
	logins := map[string]*url.Userinfo{}
	var machine, user, password string
	for j := 0; j+1 < len(words); j++ {
		switch value := strings.Trim(words[j+1], `"`); words[j] {
		case "machine":
			machine, user, password = value, "", ""
		case "login":
			user = value
		case "password":
			password = value
		case "default":
			machine = ""
			continue
		default:
			continue
		}
		if j++; machine != "" && password != "" {
			logins[machine] = url.UserPassword(user, password)
		}
	}
	return logins
}
