package logins

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/oauth"
	"github.com/halter/halter/internal/test/oauthserver"
	"github.com/halter/halter/internal/test/testenv"
)

// A fixture is a home, and a server that is also its own authorization server.
type fixture struct {
	*oauthserver.Server
	t        *testing.T
	url      string
	home     config.Home
	database string
}

func newFixture(t *testing.T, database string) *fixture {
	f := &fixture{Server: new(oauthserver.Server), t: t, database: database}
	site := httptest.NewServer(f.Server)
	t.Cleanup(site.Close)
	var err error
	f.home, err = config.Locate(t.TempDir(), "")
	testenv.Must(t, err)
	f.url = site.URL
	return f
}

// process opens the home with connections of its own, as another process would.
func (f *fixture) process() *Store {
	db := store.Open(f.home, &config.Config{Database: config.DatabaseURL(f.database)})
	f.t.Cleanup(func() { _ = db.Close() })
	return Open(db, secrets.Open(f.home, db, nil))
}

func (f *fixture) account(user secrets.Owner) *Account {
	return f.process().Server(Holder{Owner: user, Plugin: "notes", Transport: http.DefaultTransport}, f.url+"/mcp")
}

func listen(string) (string, error) { return "http://127.0.0.1:8734/callback", nil }

// visit returns the query of the address that a page redirects to.
func (f *fixture) visit(page string) url.Values {
	f.t.Helper()
	req, err := http.NewRequest(http.MethodGet, page, nil)
	testenv.Must(f.t, err)
	resp, err := http.DefaultTransport.RoundTrip(req)
	testenv.Must(f.t, err)
	defer resp.Body.Close()
	back, err := resp.Location()
	testenv.Must(f.t, err)
	return back.Query()
}

func (f *fixture) logIn(a *Account, o Options) {
	f.t.Helper()
	attempt, err := a.Begin(f.t.Context(), o, listen)
	testenv.Must(f.t, err)
	testenv.Must(f.t, a.Finish(f.t.Context(), attempt.Ticket, f.visit(attempt.Page)))
}

// call calls the server's tool, and returns the reply.
func (f *fixture) call(ctx context.Context, a *Account) (string, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, f.url+"/mcp", strings.NewReader(`{"id":1,"method":"tools/call"}`))
	resp, err := a.Send(req, func(req *http.Request, token oauth.Token) (*http.Response, error) {
		req.Header.Set("Authorization", strings.Replace(req.Header.Get("Authorization"), a.Placeholder(), token.Access, 1))
		return http.DefaultTransport.RoundTrip(req)
	})
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func (f *fixture) works(a *Account, want string) {
	f.t.Helper()
	if reply, err := f.call(f.t.Context(), a); err != nil || !strings.Contains(reply, want) {
		f.t.Errorf("got %q and %v, want %q", reply, err, want)
	}
}

// fails checks a call's error, which must hold no token.
func (f *fixture) fails(a *Account, needsLogin bool, want string) {
	f.t.Helper()
	_, err := f.call(f.t.Context(), a)
	if err == nil || errors.Is(err, ErrNeeded) != needsLogin || !strings.Contains(hint.Text(err), want) {
		f.t.Fatalf("got %v, want %q", err, want)
	}
	for _, token := range f.Tokens() {
		if strings.Contains(hint.Text(err), token) {
			f.t.Errorf("the error holds a token: %v", err)
		}
	}
}

func (f *fixture) saw(want string) {
	f.t.Helper()
	if got := f.Events(); got != want {
		f.t.Errorf("the server saw %q, want %q", got, want)
	}
}

// age makes an account's token one of an hour, of which some time is left.
func (f *fixture) age(a *Account, left time.Duration) *record {
	f.t.Helper()
	r, err := a.read(f.t.Context())
	testenv.Must(f.t, err)
	r.login.Token.Issued, r.login.Token.Expires = time.Now().Add(left-time.Hour), time.Now().Add(left)
	testenv.Must(f.t, a.put(f.t.Context(), r.login, r.note, store.Record{}))
	r, err = a.read(f.t.Context())
	testenv.Must(f.t, err)
	return r
}

func (f *fixture) needs(a *Account, want string) {
	f.t.Helper()
	all, err := a.store.List(f.t.Context(), map[string]string{"notes": f.url + "/mcp"})
	if err != nil || len(all) != 1 || all[0].Needed != want {
		f.t.Errorf("listed %+v and %v, want the need %q", all, err, want)
	}
}

func loggedIn(t *testing.T, database string) (*fixture, *Account) {
	f := newFixture(t, database)
	a := f.account(Local)
	f.logIn(a, Options{})
	f.saw("register authorization_code")
	return f, a
}

func TestProcessesThatShareALoginRenewItOnce(t *testing.T) {
	testenv.Databases(t, func(t *testing.T, database string) {
		f, a := loggedIn(t, database)
		f.Set(oauthserver.Settings{Hold: func() { time.Sleep(50 * time.Millisecond) }})
		processes := []*Account{a, f.account(Local), f.account(Local)}
		for _, end := range []func(){func() { f.age(a, -time.Second) }, func() { f.Reject(false) }, func() { f.age(a, 30*time.Second) }} {
			end()
			var wg sync.WaitGroup
			for i := range 12 {
				wg.Go(func() { f.works(processes[i%3], "read with Bearer access-") })
			}
			wg.Wait()
			f.saw("refresh_token")
		}
		out, err := a.Logout(t.Context())
		if err != nil || out != (Logout{Done: true}) {
			t.Errorf("got %+v, %v", out, err)
		}
		f.saw("revoke")
		f.fails(processes[1], true, "notes needs a login: not logged in\nhint: halter login notes")
		f.needs(a, "not logged in")
	})
}

func TestARotatedTokenIsStoredAlthoughTheCallerGivesUp(t *testing.T) {
	f, a := loggedIn(t, "")
	f.age(a, -time.Second)
	ctx, cancel := context.WithCancel(t.Context())
	asked, done := make(chan struct{}), make(chan error)
	f.Set(oauthserver.Settings{Hold: func() {
		cancel()
		close(asked)
		time.Sleep(100 * time.Millisecond)
	}})
	go func() {
		_, err := f.call(ctx, a)
		done <- err
	}()
	<-asked
	a.store.Close() // The process ends, as it does after Ctrl-C.
	testenv.Must(t, a.store.db.Close())
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	f.Set(oauthserver.Settings{})
	next := f.account(Local)
	f.age(next, -time.Second)
	f.works(next, "read")
	f.saw("refresh_token refresh_token")
}

func TestTheLeaseOfADeadProcessRunsOut(t *testing.T) {
	f, a := loggedIn(t, "")
	if leased, err := a.store.db.LeaseLogin(t.Context(), f.age(a, -time.Second).row, 200*time.Millisecond); !leased {
		t.Fatal(err)
	}
	f.works(a, "read")
	f.saw("refresh_token")
}

func TestAnOutageIsNotALostLogin(t *testing.T) {
	f, a := loggedIn(t, "")
	f.Set(oauthserver.Settings{Down: true})
	f.age(a, 30*time.Second)
	f.works(a, "read")
	f.age(a, -time.Second)
	f.fails(a, false, "cannot renew the token of notes")
	f.needs(a, "")

	cutOff := f.account(Local)
	cutOff.holder.Transport = &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return nil, errors.New("no route") }}
	f.fails(cutOff, false, "no route\nhint: try again later; the login is kept")

	f.Set(oauthserver.Settings{})
	f.works(a, "read")
	f.saw("refresh_token refresh_token refresh_token")
}

func TestARefusedRefreshTokenEndsTheLogin(t *testing.T) {
	f, a := loggedIn(t, "")
	f.Reject(true)
	f.fails(a, true, "the last login has expired; the authorization server answered invalid_grant (... is not valid)\nhint: halter login notes")
	f.fails(a, true, "the last login has expired")
	f.saw("refresh_token")
	f.needs(a, "the last login has expired")
	f.logIn(a, Options{})
	f.saw("authorization_code")
	f.works(a, "read")
	f.needs(a, "")
}

func TestALogoutDuringARenewalStands(t *testing.T) {
	f, a := loggedIn(t, "")
	f.age(a, -time.Second)
	other := f.account(Local)
	other.holder.Transport = &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return nil, errors.New("no route") }}
	f.Set(oauthserver.Settings{Hold: func() {
		if out, err := other.Logout(t.Context()); err != nil || !out.Done || out.Unrevoked == nil {
			t.Errorf("got %+v, %v", out, err)
		}
	}})
	f.fails(a, true, "not logged in")
	f.saw("refresh_token revoke")
}

func TestALateRefusalDoesNotMarkANewLogin(t *testing.T) {
	testenv.Databases(t, func(t *testing.T, database string) {
		f := newFixture(t, database)
		a := f.account(Local)
		_, err := a.Send(httptest.NewRequestWithContext(t.Context(), http.MethodGet, f.url, nil), func(*http.Request, oauth.Token) (*http.Response, error) { //nolint:bodyclose // There is no reply.
			f.logIn(a, Options{})
			return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, nil
		})
		if !errors.Is(err, ErrNeeded) {
			t.Errorf("got %v", err)
		}
		f.needs(a, "")
		f.Set(oauthserver.Settings{Needs: "write"})
		f.fails(a, true, "more scopes")
		f.needs(a, "the server wants more scopes: write")
	})
}

func TestALoginSaysWhenTheMasterKeyIsNotItsOwn(t *testing.T) {
	f, a := loggedIn(t, "")
	testenv.Must(t, os.Remove(f.home.MasterKey()))
	f.fails(a, false, "restore that file")
	testenv.Must(t, a.store.vault.EnsureKey(t.Context()))
	f.fails(a, true, "sealed with another master key")
	if n, err := a.store.Unreadable(t.Context()); n != 1 {
		t.Errorf("got %d, %v", n, err)
	}
	f.logIn(a, Options{})
	f.works(a, "read")

	testenv.Must(t, a.store.vault.Set(t.Context(), "KEY", []byte("value"), nil))
	testenv.Must(t, os.Remove(f.home.MasterKey()))
	if _, err := a.Begin(t.Context(), Options{}, listen); !strings.Contains(hint.Of(err), "the stored secrets need the key") {
		t.Errorf("a login made a key that does not open the secrets: %v", err)
	}
}

func TestAServerWithoutOAuthIsToldApart(t *testing.T) {
	for status, want := range map[int]string{http.StatusUnauthorized: "it probably takes an API key", http.StatusOK: "asks for no login"} {
		f := newFixture(t, "")
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(site.Close)
		f.url = site.URL
		if _, err := f.account(Local).Begin(t.Context(), Options{}, listen); err == nil || !strings.Contains(hint.Text(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheNextLoginAddsTheScopesThatTheServerWants(t *testing.T) {
	f, a := loggedIn(t, "")
	f.Set(oauthserver.Settings{Needs: "write"})
	f.fails(a, true, "the server wants more scopes: write")
	f.needs(a, "the server wants more scopes: write")
	f.logIn(f.account(Local), Options{})
	f.works(a, `"read write with`)
	f.logIn(a, Options{Scopes: []string{"write"}})
	f.works(a, `"write with`)
}

func TestALoginBelongsToOneUserPluginAndAddress(t *testing.T) {
	f, a := loggedIn(t, "")
	bob := f.account(secrets.Owner{Tenant: "acme", User: "bob"})
	f.fails(bob, true, "halter login notes --tenant acme --user bob")
	f.fails(a.store.Server(a.holder, f.url+"/other"), true, "not logged in")
	f.fails(a.store.Server(Holder{Owner: Local, Plugin: "mail"}, f.url+"/mcp"), true, "halter login mail")

	r, err := a.read(t.Context())
	testenv.Must(t, err)
	testenv.Must(t, a.store.db.PutLogin(t.Context(), bob.key, r.row.Sealed, r.row.Note))
	f.fails(bob, true, "sealed with another master key, or changed in the database")

	attempt, err := a.Begin(t.Context(), Options{}, listen)
	testenv.Must(t, err)
	back := f.visit(attempt.Page)
	if err := bob.Finish(t.Context(), attempt.Ticket, back); !errors.Is(err, secrets.ErrOtherKey) {
		t.Errorf("another user finished the login: %v", err)
	} else if err := a.Finish(t.Context(), attempt.Ticket, url.Values{"code": back["code"], "state": {"other"}}); !errors.Is(err, oauth.ErrOtherLogin) {
		t.Errorf("got %v", err)
	}
	testenv.Must(t, f.account(Local).Finish(t.Context(), attempt.Ticket, back))

	testenv.Must(t, a.store.db.Close())
	for _, file := range []string{f.home.Database(), f.home.Database() + "-wal"} {
		data, _ := os.ReadFile(file)
		for _, token := range f.Tokens() {
			if strings.Contains(string(data), token) {
				t.Errorf("%s holds a token", file)
			}
		}
	}
}

func TestARegistrationIsKeptForItsIssuer(t *testing.T) {
	f, a := loggedIn(t, "")
	f.logIn(f.account(secrets.Owner{Tenant: "acme", User: "bob"}), Options{})
	f.saw("authorization_code")

	attempt, err := a.Begin(t.Context(), Options{}, listen)
	testenv.Must(t, err)
	a.Abandon(t.Context(), attempt.Ticket)
	f.works(a, "read")
	f.logIn(a, Options{})
	f.saw("register authorization_code")

	moved := newFixture(t, "")
	f.Set(oauthserver.Settings{Issuer: moved.url})
	f.logIn(a, Options{})
	moved.saw("register authorization_code")
	f.saw("")

	f.logIn(a, Options{ClientID: "mine"})
	f.Set(oauthserver.Settings{})
	if _, err := a.Begin(t.Context(), Options{}, listen); err == nil || !strings.Contains(err.Error(), "its client was registered at") {
		t.Errorf("a client of one issuer was offered to another: %v", err)
	}
}

func TestAClientsSecretGoesOnlyToItsOwnHosts(t *testing.T) {
	f := newFixture(t, "")
	f.Set(oauthserver.Settings{Secret: "hunter22"})
	a, service := f.account(Local), Options{Grant: oauth.CredentialsGrant, ClientID: "nightly", ClientSecret: "KEY"}
	set := func(value, host string) {
		testenv.Must(t, a.store.vault.Set(t.Context(), "KEY", []byte(value), []string{host}))
	}
	own := strings.TrimPrefix(f.url, "http://")

	set("hunter22", "auth.example.com")
	if _, err := a.Begin(t.Context(), service, nil); err == nil || !strings.Contains(err.Error(), "the secret KEY is not bound to "+own) {
		t.Errorf("got %v", err)
	}
	f.saw("")
	set("hunter22", own)
	_, err := a.Begin(t.Context(), service, nil)
	testenv.Must(t, err)
	f.works(a, "read")

	f.Set(oauthserver.Settings{Secret: "rotated1"})
	f.Reject(true)
	f.fails(a, true, "invalid_client (wrong secret ...)")
	set("rotated1", own)
	f.works(a, "read")
	f.needs(a, "")
}

func TestALoginWithACode(t *testing.T) {
	f := newFixture(t, "")
	a := f.account(Local)
	attempt, err := a.Begin(t.Context(), Options{Grant: oauth.DeviceGrant}, nil)
	if err != nil || attempt.Code != "WXYZ-1234" || attempt.Page != f.url+"/enter" {
		t.Fatalf("got %+v, %v", attempt, err)
	}
	testenv.Must(t, a.Finish(t.Context(), attempt.Ticket, nil))
	f.works(a, "read")
}

func TestALoginOfANewerHalterIsRefused(t *testing.T) {
	f, a := loggedIn(t, "")
	sealed, err := a.store.vault.Seal(label(asLogin, a.key), []byte(`{"format":2,"value":"new"}`))
	testenv.Must(t, err)
	testenv.Must(t, a.store.db.PutLogin(t.Context(), a.key, sealed, encode(note{})))
	f.fails(a, false, "it has format 2, and this halter reads up to format 1\nhint: upgrade halter")
}

func TestOnlyAClientThatAPersonLogsInWithIsShared(t *testing.T) {
	f := newFixture(t, "")
	a := f.account(Local)
	f.logIn(a, Options{ClientID: "ours", Callback: "9000"})
	if o, err := a.SharedClient(t.Context()); o.ClientID != "ours" || o.Callback != "" || err != nil {
		t.Errorf("got %+v and %v", o, err)
	}
	_, err := a.Begin(t.Context(), Options{Grant: oauth.CredentialsGrant, ClientID: "nightly"}, listen)
	testenv.Must(t, err)
	if o, err := a.SharedClient(t.Context()); o.ClientID != "" || err != nil {
		t.Errorf("a service's client was shared: %+v and %v", o, err)
	}
}
