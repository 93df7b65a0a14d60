package auth

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/test/testenv"
)

func TestWhoAnIssuersAnswerSignsIn(t *testing.T) {
	t.Parallel()
	issuer := testenv.NewIssuer(t)
	var documents atomic.Pointer[map[string]any]
	var verifier atomic.Value
	issuer.Instead.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			verifier.Store(r.FormValue("code_verifier"))
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode((*documents.Load())[r.URL.Path])
	})))
	published := map[string]any{
		"/keys": map[string]any{"keys": []any{issuer.PublicKey()}},
		"/.well-known/openid-configuration": map[string]any{
			"issuer": issuer.URL, "jwks_uri": issuer.URL + "/keys", "authorization_endpoint": issuer.URL + "/authorize?policy=a",
			"token_endpoint": issuer.URL + "/token", "userinfo_endpoint": issuer.URL + "/me",
		},
	}
	documents.Store(&published)
	home, err := config.Locate(t.TempDir(), "")
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(filepath.Join(home.Own, "ca.pem"), issuer.Authority(), 0o600))
	testenv.Must(t, os.WriteFile(home.Config, fmt.Appendf(nil,
		"ca_files: [ca.pem]\noidc: {issuer: %q, audience: halter, claims: {user: email, roles: groups}, console: {client_id: console}}", issuer.URL), 0o600))
	o, err := NewOIDC(home, nil, slog.New(slog.DiscardHandler))
	testenv.Must(t, err)

	ada := claims{"sub": "alice", "email": "ada@a.test", "email_verified": true, "groups": "member"}
	for _, c := range []struct {
		id, access, info claims
		answer, want     string
	}{
		{id: ada, want: "oidc+ada@a.test [member]"},
		{info: ada, want: "oidc+ada@a.test [member]"},
		{id: ada, access: claims{"email": "ada@a.test", "email_verified": true, "groups": "admin"}, want: "oidc+ada@a.test [admin]"},
		{id: ada, access: claims{"aud": "another", "email": "ada@a.test", "email_verified": true, "groups": "admin"}, want: "oidc+ada@a.test [member]"},
		{id: claims{"sub": "bob"}, info: ada, want: "the token has no text"},
		{id: claims{"email": "boss@a.test"}, info: ada, want: "the token's email is not verified"},
		{id: claims{"nonce": "another"}, info: ada, want: "the issuer's token belongs to another sign-in"},
		{id: claims{"nonce": nil}, info: ada, want: "the issuer's token belongs to another sign-in"},
		{id: claims{"azp": "another"}, info: ada, want: "the issuer's token belongs to another sign-in"},
		{id: claims{"aud": "halter"}, info: ada, want: "the token is not accepted"},
		{id: ada, answer: "&iss=https://other.test", want: "the answer came from another issuer"},
		{id: ada, answer: "&error=access_denied", want: "the issuer refused the sign-in with access_denied"},
	} {
		browser := NewTicket()
		page, err := o.BeginSignIn(t.Context(), browser, "https://halter.test/back", "/next")
		testenv.Must(t, err)
		_, raw, _ := strings.Cut(page, "?")
		asked, _ := url.ParseQuery(raw)
		id, access := claims{"aud": "console", "nonce": asked.Get("nonce")}, ""
		if maps.Copy(id, c.id); c.access != nil {
			access = issuer.Token(t, c.access)
		}
		now := maps.Clone(published)
		now["/me"], now["/token"] = c.info, map[string]string{"token_type": "Bearer", "id_token": issuer.Token(t, id), "access_token": cmp.Or(access, "opaque")}
		documents.Store(&now)

		answer, _ := url.ParseQuery("code=c&state=" + asked.Get("state") + c.answer)
		if _, err := AttemptIn(answer, NewTicket()); err == nil {
			t.Error("another browser could finish the sign-in")
		}
		attempt, err := AttemptIn(answer, browser)
		testenv.Must(t, err)
		var caller Caller
		proof, err := o.FinishSignIn(t.Context(), attempt, answer)
		if err == nil {
			if oauth2.S256ChallengeFromVerifier(verifier.Load().(string)) != asked.Get("code_challenge") || asked.Get("policy") != "a" {
				t.Errorf("the page was %s", page)
			}
			caller, err = o.callerOf(proof.vouched)
		}
		got := fmt.Sprint(caller.Name, " ", caller.Roles)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}
