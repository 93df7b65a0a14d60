package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/internal/test/testenv"
)

func redirect(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		w.Header().Set("Location", to)
		w.WriteHeader(http.StatusTemporaryRedirect)
	}
}

func TestARedirectCannotLeaveTheGrant(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world, as func(*Gateway, *Grant) sender) {
		w.site("a.test", "11.0.0.1", redirect)
		allowed, other := w.site("b.test", "11.0.0.2", nil), w.site("other.test", "11.0.0.3", nil)
		inside := w.site("inside.test", "10.0.0.1", nil)
		denials := make(chan string, 1)
		grant := granted("a.test", "b.test", "inside.test")
		grant.Denied = func(d *Denial) { denials <- d.Pattern }
		send := as(w.gateway(), grant)
		for to, want := range map[string]string{
			"https://other.test/": "other.test", "//other.test/": "other.test", "http://a.test@other.test/": "other.test",
			"https://a.test:8443/": "a.test:8443", "http://inside.test/": "10.0.0.1", "http://10.0.0.1/": "10.0.0.1",
		} {
			got, err := send(request(t, "https://a.test/?to="+url.QueryEscape(to), "data"))
			if err == nil && !strings.HasPrefix(got, "403") || len(denials) != 1 || <-denials != want {
				t.Errorf("%s: got %s, %v; want a denial of %s", to, got, err, want)
			}
		}
		if got := other.received() + inside.received(); got != "" {
			t.Errorf("a server outside the grant received:\n%s", got)
		}
		_, err := send(request(t, "https://a.test/?to=https://b.test/next", "data"))
		testenv.Must(t, err)
		wantText(t, allowed.received(), "POST /next", "data")
	})
}

func TestRedirectsEndAndStayOnTheWeb(t *testing.T) {
	w := newWorld(t)
	w.site("a.test", "11.0.0.1", redirect)
	w.site("loop.test", "11.0.0.2", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) })
	for address, want := range map[string]string{"http://loop.test/": "10 redirects", "http://a.test/?to=file:///a": "must begin with http"} {
		_, err := get(t, w.gateway(), granted("*"), address)
		wantText(t, fmt.Sprint(err), want)
	}
}

func TestNoHostsReachNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, w *world, as func(*Gateway, *Grant) sender) {
		w.site("a.test", "11.0.0.1", nil)
		onlySecret := withSecret(Secret{}, "a.test")
		onlySecret.Hosts = nil
		for name, grant := range map[string]*Grant{
			"absent": nil, "null": {}, "empty": {Hosts: []hosts.Pattern{}}, "zero": {Hosts: make([]hosts.Pattern, 1)}, "only a secret": onlySecret,
		} {
			for _, address := range []string{"http://a.test/", "https://a.test/"} {
				got, err := as(w.gateway(), grant)(request(t, address, ""))
				if all := got + fmt.Sprint(err); !strings.Contains(all, "not granted") && all != `Get "https://a.test/": Forbidden` {
					t.Errorf("%s, %s: got %s", name, address, all)
				}
			}
		}
		if w.lookups > 0 || len(w.dials()) > 0 {
			t.Errorf("denied requests made %d lookups and dialled %v", w.lookups, w.dials())
		}
	})
}

func TestTheHostThatIsCheckedIsTheOneReached(t *testing.T) {
	w := newWorld(t)
	site, other := w.site("a.test", "11.0.0.1", nil), w.site("other.test", "11.0.0.2", nil)
	g, grant := w.gateway(), granted("a.test")
	send := func(u url.URL) error {
		req := request(t, "http://unused.test/", "", "host: other.test")
		req.URL, req.Host = &u, "other.test"
		_, err := whole(g.Do(t.Context(), grant, req))
		return err
	}
	for _, u := range []url.URL{
		{Host: "A.TEST"}, {Host: "a.test."}, {Host: "a.test:443"}, {Host: "a.test:"}, {Host: "ａ。test"},
		{Host: "a.test", User: url.User("other.test")}, {Host: "a.test", Opaque: "//other.test/"},
	} {
		u.Scheme = "https"
		if err := send(u); err != nil {
			t.Errorf("%+v: %v", u, err)
		}
	}
	if got := site.received(); strings.Count(got, "Host: a.test\r\n") != 7 || strings.Contains(got, "other.test") {
		t.Errorf("the server received:\n%s", got)
	}
	dials := len(w.dials())
	for _, host := range []string{
		"", "other.test", "a.test.other.test", "xa.test", "a.test..", "[a.test]", "a.test\x00.other.test", "other.test\x00.a.test", "a.test@other.test",
		`other.test\.a.test`, "other.test#.a.test", "a.test ", "a.test:0", "a.test:65979", "a.test:443:443", "11.0.0.1", "[::ffff:11.0.0.1]", "0xb000001",
	} {
		if send(url.URL{Scheme: "https", Host: host}) == nil {
			t.Errorf("%q was reached", host)
		}
	}
	if len(w.dials()) != dials || other.received() != "" {
		t.Errorf("refused hosts were dialled: %v", w.dials()[dials:])
	}
}

func TestAddressRules(t *testing.T) {
	for _, c := range []struct {
		grant, resolves string
		dialled         string // "" for a denial
	}{
		{"*", "11.0.0.1", "11.0.0.1"}, {"*", "::ffff:11.0.0.1", "11.0.0.1"}, {"*", "2600::1", "2600::1"}, {"*", "64:ff9b::b00:1", "64:ff9b::b00:1"},
		{"*", "10.20.0.1", ""}, {"* 10.20.0.1", "10.20.0.1", ""},
		{"a.test", "10.20.0.1", "10.20.0.1"}, {"*.test", "::ffff:10.20.0.1", "10.20.0.1"}, {"a.test", "10.21.0.1", ""},
		{"a.test", "127.0.0.1", ""}, {"a.test", "::1", ""}, {"a.test", "0.0.0.0", ""}, {"a.test", "::", ""}, {"a.test", "100.64.0.1", ""},
		{"a.test", "169.254.0.1", ""}, {"a.test", "fe80::1%eth0", ""}, {"a.test", "fd00::1", ""}, {"a.test", "224.0.0.1", ""},
		{"a.test", "::ffff:127.0.0.1", ""}, {"a.test", "::127.0.0.1", ""}, {"a.test", "64:ff9b::7f00:1", ""}, {"a.test", "64:ff9b::a14:1", ""},
		{"a.test", "2002:7f00:1::", ""}, {"a.test", "2001::80ff:fffe", ""},
		{"a.test localhost", "127.0.0.1", ""}, {"a.test 127.0.0.1:81", "127.0.0.1", ""}, {"a.test 127.0.0.1", "127.0.0.1", "127.0.0.1"},
		{"a.test", "127.0.0.1 11.0.0.1 10.0.0.1", "11.0.0.1"},
	} {
		w := newWorld(t) // without servers, so nothing is really dialled
		w.name("a.test", strings.Fields(c.resolves)...)
		g := w.gateway(func(o *Options) { o.PrivateNetworks = []netip.Prefix{netip.MustParsePrefix("10.20.0.0/16")} })
		_, err := get(t, g, granted(strings.Fields(c.grant)...), "http://a.test/")
		var want []string
		if c.dialled != "" {
			want = []string{net.JoinHostPort(c.dialled, "80")}
		}
		if !slices.Equal(w.dials(), want) || errors.As(err, new(*Denial)) != (want == nil) {
			t.Errorf("%+v: dialled %v, %v", c, w.dials(), err)
		}
	}
}

func TestAChangingAnswerIsCheckedEachTime(t *testing.T) {
	w := newWorld(t)
	w.site("a.test", "11.0.0.1", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	inside := w.site("inside.test", "10.0.0.1", nil)
	g := w.gateway(func(o *Options) {
		o.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			defer w.name(host, "10.0.0.1")
			return w.resolve(ctx, host)
		}
	})
	_, err := get(t, g, granted("a.test"), "http://a.test/")
	testenv.Must(t, err)
	_, err = get(t, g, granted("a.test"), "http://a.test/")
	wantDenial(t, err, "10.0.0.1")
	if inside.received() != "" {
		t.Error("the private server was reached")
	}
}

func TestLocalhostIsNeverLookedUp(t *testing.T) {
	w := newWorld(t)
	local := w.site("localhost", "127.0.0.1", nil)
	w.name("localhost", "11.0.0.1")
	_, err := get(t, w.gateway(), granted("*"), "http://localhost/")
	wantDenial(t, err, "localhost")
	_, err = get(t, w.gateway(), granted("localhost"), "http://localhost/")
	if err != nil || w.lookups > 0 || local.received() == "" {
		t.Errorf("%v, after %d lookups", err, w.lookups)
	}
}

func TestAnOpenConnectionIsNoGrant(t *testing.T) {
	w := newWorld(t)
	w.site("inside.test", "10.0.0.1", nil)
	g := w.gateway()
	for range 2 {
		_, err := get(t, g, granted("inside.test", "10.0.0.1"), "https://inside.test/")
		testenv.Must(t, err)
	}
	for grant, want := range map[*Grant]string{granted("inside.test"): "10.0.0.1", granted("*"): "inside.test", granted(): "inside.test"} {
		_, err := get(t, g, grant, "https://inside.test/")
		wantDenial(t, err, want)
	}
	if len(w.dials()) != 1 {
		t.Errorf("dialled %v, want one connection", w.dials())
	}
}

func TestASilentAddressDoesNotHoldUpTheNext(t *testing.T) {
	w := newWorld(t)
	w.site("a.test", "11.0.0.1", nil)
	w.name("a.test", "2600::1", "11.0.0.9", "11.0.0.1")
	abandoned := make(chan struct{})
	g := w.gateway(func(o *Options) {
		o.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == "[2600::1]:80" {
				<-ctx.Done()
				close(abandoned)
			}
			return w.dial(ctx, network, address)
		}
	})
	_, err := get(t, g, granted("a.test"), "http://a.test/")
	testenv.Must(t, err)
	<-abandoned
}

func TestObserveSeesEachUseAndCanStopIt(t *testing.T) {
	w := newWorld(t)
	w.site("a.test", "11.0.0.1", redirect)
	other := w.site("b.test", "11.0.0.2", nil)
	grant, stop := withSecret(Secret{}, "a.test", "*"), errors.New("needs approval")
	var uses []Use
	grant.Observe = func(use Use) error {
		if uses = append(uses, use); use.AnyHost {
			return stop
		}
		return nil
	}
	_, err := get(t, w.gateway(), grant, "https://a.test/?to=http://b.test/", "Authorization: "+placeholder)
	if got := fmt.Sprint(uses); !errors.Is(err, stop) || got != "[{a.test 443 GET / [TOKEN] false} {b.test 80 GET / [] true}]" || w.lookups != 1 || other.received() != "" {
		t.Errorf("got %v after %s and %d lookups", err, got, w.lookups)
	}
}
