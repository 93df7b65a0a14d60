package auth

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/test/testenv"
)

func trusting(t *testing.T, issuer *testenv.Issuer) *OIDC {
	t.Helper()
	home, err := config.Locate(t.TempDir(), "")
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(filepath.Join(home.Own, "ca.pem"), issuer.Authority(), 0o600))
	testenv.Must(t, os.WriteFile(home.Config, fmt.Appendf(nil, "ca_files: [ca.pem]\noidc: {issuer: %q, audience: halter, role: member}", issuer.URL), 0o600))
	o, err := NewOIDC(home, nil, slog.New(slog.DiscardHandler))
	testenv.Must(t, err)
	return o
}

// age makes the keys old, has token start the fetch that this calls for, and waits for it.
func age(t *testing.T, o *OIDC, token string) {
	t.Helper()
	i := o.issuer
	i.mu.Lock()
	i.fetched = i.fetched.Add(-keyLifetime - time.Second)
	i.tried = i.fetched
	aged := i.tried
	i.mu.Unlock()
	_, err := o.identify(t.Context(), token, 0)
	testenv.Must(t, err)
	for fetched := false; !fetched; time.Sleep(time.Millisecond) {
		i.mu.Lock()
		fetched = i.tried.After(aged)
		i.mu.Unlock()
	}
}

func TestOldKeysOutlastAnOutageButNotTheirWithdrawal(t *testing.T) {
	t.Parallel()
	issuer := testenv.NewIssuer(t)
	o, token := trusting(t, issuer), issuer.Token(t, nil)
	_, err := o.identify(t.Context(), token, 0)
	testenv.Must(t, err)

	issuer.Instead.Store(new(http.HandlerFunc(http.NotFoundHandler().ServeHTTP)))
	age(t, o, token)
	_, err = o.identify(t.Context(), token, 0)
	testenv.Must(t, err)

	issuer.Instead.Store(nil)
	issuer.Key.Store(testenv.NewSigningKey(t))
	age(t, o, token)
	if _, err := o.identify(t.Context(), token, 0); !errors.As(err, new(Refusal)) {
		t.Errorf("a token of a withdrawn key gives: %v", err)
	}
}

func TestUnknownKeysDoNotFloodTheIssuer(t *testing.T) {
	t.Parallel()
	issuer := testenv.NewIssuer(t)
	o, token := trusting(t, issuer), testenv.SignJWT(t, *testenv.NewSigningKey(t), issuer.Claims(nil))
	began := time.Now()
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() {
			for range 2 {
				if _, err := o.identify(t.Context(), token, 0); !errors.As(err, new(Refusal)) {
					t.Errorf("got %v, want a refusal", err)
				}
			}
		})
	}
	all.Wait()
	if got, most := int(issuer.Requests.Load()), 2*(1+int(time.Since(began)/fetchPause)); got > most {
		t.Errorf("the issuer got %d requests, want at most %d", got, most)
	}
}

func TestARequestOutlastsItsTokenForAWhile(t *testing.T) {
	t.Parallel()
	issuer := testenv.NewIssuer(t)
	identify := trusting(t, issuer).Or(nil)
	for ago, want := range map[time.Duration]bool{expiryGrace - time.Minute: false, expiryGrace + time.Minute: true} {
		caller, err := identify(t.Context(), issuer.Token(t, map[string]any{"exp": time.Now().Add(-ago).Unix()}))
		if got := caller.Revoked(t.Context()); got != want || err == nil {
			t.Errorf("%v after expiry, a new request gives %v, and one in flight is ended: %t", ago, err, got)
		}
	}
}

func TestEachClaimedNameIsAUserOfItsOwn(t *testing.T) {
	t.Parallel()
	claimed := rapid.OneOf(rapid.StringN(1, 200, -1), rapid.StringMatching(`(local|oidc[+-])?[a|/-]{1,3}`), rapid.StringMatching(`a{120,126}[b|]`))
	rapid.Check(t, func(t *rapid.T) {
		a, b := claimed.Draw(t, "a"), claimed.Draw(t, "b")
		name := userName(a)
		if config.CheckIdentity(name) != nil || !strings.HasPrefix(name, "oidc") {
			t.Fatalf("%q is no name for an issuer's user", name)
		}
		for _, other := range []string{b, name, name[len("oidc+"):]} {
			if other != a && userName(other) == name {
				t.Fatalf("%q and %q are both %s", a, other, name)
			}
		}
	})
}
