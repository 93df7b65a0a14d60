package gate_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/mcp"
)

type claims = map[string]any

// trust replaces halter.yaml with one for an issuer. The settings are those under oidc beside it.
func (w *world) trust(issuer *testenv.Issuer, settings string) {
	w.file("home/issuer.pem", string(issuer.Authority()))
	w.file("home/halter.yaml", fmt.Sprintf("ca_files: [issuer.pem]\noidc: {issuer: %q, %s}\n", issuer.URL, settings))
}

func serveOIDC(t *testing.T, settings string) (*server, *testenv.Issuer) {
	t.Helper()
	w, issuer := newWorld(t, ""), testenv.NewIssuer(t)
	w.trust(issuer, settings)
	return w.serve(mcp.HTTPOptions{Hosts: []string{"halter.test"}}), issuer
}

func TestOnlyTheIssuersTokensForThisServerAreAccepted(t *testing.T) {
	t.Parallel()
	s, issuer := serveOIDC(t, "audience: halter, role: member")
	good := issuer.Token(t, claims{"aud": []string{"other", "halter"}})
	has(t, s.bearer(good).expect(200, "POST", "/mcp", rpc("tools/list")).body, `"Glob"`)
	is(t, s.bearer(good).get("/me").at("user"), "oidc+alice")

	published := issuer.PublicKey()
	asJSON, _ := published.MarshalJSON()
	asDER, _ := x509.MarshalPKIXPublicKey(published.Key)
	encode, parts := base64.RawURLEncoding.EncodeToString, strings.Split(good, ".")
	unsigned := func(algorithm string) string { return encode([]byte(object("alg", algorithm))) + "." + parts[1] + "." }
	for name, bad := range map[string]struct{ token, why string }{
		"another audience":    {issuer.Token(t, claims{"aud": "other"}), "audience"},
		"no audience":         {issuer.Token(t, claims{"aud": nil}), "audience"},
		"another issuer":      {issuer.Token(t, claims{"iss": issuer.URL + "/other"}), "different provider"},
		"no issuer":           {issuer.Token(t, claims{"iss": nil}), "different provider"},
		"expired":             {issuer.Token(t, claims{"exp": time.Now().Add(-2 * time.Second).Unix()}), "expired at"},
		"no expiry":           {issuer.Token(t, claims{"exp": nil}), "no expiry"},
		"not yet valid":       {issuer.Token(t, claims{"nbf": time.Now().Add(time.Hour).Unix()}), "not before"},
		"no subject":          {issuer.Token(t, claims{"sub": nil}), `"sub"`},
		"none":                {unsigned("none"), "algorithm"},
		"None":                {unsigned("None"), "algorithm"},
		"HS256 with the JWK":  {testenv.SignJWT(t, jose.SigningKey{Algorithm: jose.HS256, Key: asJSON}, issuer.Claims(nil)), "algorithm"},
		"HS256 with the DER":  {testenv.SignJWT(t, jose.SigningKey{Algorithm: jose.HS256, Key: asDER}, issuer.Claims(nil)), "algorithm"},
		"another key":         {testenv.SignJWT(t, *testenv.NewSigningKey(t), issuer.Claims(nil)), "none of the issuer's keys"},
		"other claims, later": {parts[0] + "." + encode(issuer.Claims(claims{"sub": "bob"})) + "." + parts[2], "none of the issuer's keys"},
		"dots":                {"..", "malformed"},
	} {
		r := s.bearer(bad.token).send("POST", "/api/v1/tools/Write", object("file_path", "ran", "content", ""))
		if r.status != http.StatusUnauthorized || !strings.Contains(r.at("message"), bad.why) {
			t.Errorf("%s: got %d, want 401 for %q: %s", name, r.status, bad.why, r.body)
		}
		has(t, r.header.Get("WWW-Authenticate"), `error="invalid_token"`, "resource_metadata=")
	}
	lacks(t, s.trail(), "Write")

	// Another kind of key, after a rotation.
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testenv.Must(t, err)
	issuer.Key.Store(&jose.SigningKey{Algorithm: jose.RS256, Key: key})
	s.bearer(issuer.Token(t, nil)).get("/me")
	s.bearer(good).expect(401, "POST", "/mcp", rpc("ping"))

	last := s.bearer(issuer.Token(t, nil))
	s.file("home/halter.yaml", "oidc: [broken")
	last.get("/me")
	s.file("home/halter.yaml", "")
	has(t, last.expect(401, "GET", "/api/v1/me", "").body, "no oidc issuer")
}

func TestClaimsGiveTheUserTenantAndRoles(t *testing.T) {
	t.Parallel()
	s, issuer := serveOIDC(t, "audience: halter, role: member")
	for _, c := range []struct {
		settings string
		claims   claims
		want     string // "TENANT USER [ROLES]", or the status and a part of the message
	}{
		{"role: member", claims{"sub": "local", "roles": "admin", "tenant": "acme"}, "default oidc+local [member]"},
		{"role: member, tenant: acme", claims{"sub": "auth0|7"}, "acme oidc-auth0-7-"},
		{"claims: {roles: realm.roles, tenant: org}", claims{"org": "acme", "realm": claims{"roles": []any{"member", 7, "other", "admin"}}}, "acme oidc+alice [admin member]"},
		{`claims: {roles: "https://a.test/roles"}`, claims{"https://a.test/roles": "approver"}, "default oidc+alice [approver]"},
		{"claims: {roles: scope}, role_map: {tools: member}", claims{"scope": "openid tools admin"}, "default oidc+alice [member]"},
		{"claims: {roles: groups}, role: member, role_map: {Ops Team: approver}", claims{"groups": []string{"Ops Team", "admin"}}, "default oidc+alice [approver member]"},
		{"claims: {roles: groups}", claims{"groups": "not admin"}, "403 the token gives no role"},
		{"claims: {roles: groups}", claims{"groups": []string{"staff", "", "Admin"}}, "403 the token gives no role"},
		{"claims: {roles: groups}", claims{"groups": []string{}}, "403 the token gives no role"},
		{"claims: {roles: groups}", nil, "403 the token gives no role"},
		{"claims: {roles: groups}, role_map: {}", claims{"groups": "admin"}, "403 the token gives no role"},
		{"role: member, claims: {tenant: org}", nil, `401 the token's claim "org"`},
		{"role: member, claims: {tenant: org}", claims{"org": "../acme"}, `401 the token's claim "org"`},
		{"role: member, claims: {tenant: org}", claims{"org": []string{"a", "b"}}, `401 the token's claim "org"`},
		{"role: member, claims: {user: email}", claims{"email": "a@a.test", "email_verified": true}, "default oidc+a@a.test [member]"},
		{"role: member, claims: {user: email}", claims{"email": "a@a.test"}, "401 the token's email is not verified"},
		{"role: member, claims: {user: email}", claims{"email": "a@a.test", "xms_edov": true}, "default oidc+a@a.test [member]"},
		{"role: member, claims: {user: email}", claims{"email": "a@a.test", "xms_edov": false}, "401 the token's email is not verified"},
		{"role: member, claims: {user: email}", claims{"email": "a@a.test", "email_verified": false, "xms_edov": true}, "401 the token's email is not verified"},
		{"claims: {user: oid, roles: roles}, role_map: {Halter.User: member}", claims{"oid": "5f1c-77", "email": "a@a.test", "roles": []string{"Halter.User"}}, "default oidc+5f1c-77 [member]"},
		{"role: member, claims: {user: login}", claims{"login": ""}, `401 the token has no text in the claim "login"`},
	} {
		s.trust(issuer, "audience: halter, "+c.settings)
		r := s.bearer(issuer.Token(t, c.claims)).send("GET", "/api/v1/me", "")
		got := r.at("tenant") + " " + r.at("user") + " " + r.at("roles")
		if r.status != http.StatusOK {
			got = fmt.Sprint(r.status, " ", r.at("message"))
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("with %s, %v gives %q, want %q", c.settings, c.claims, got, c.want)
		}
	}
}

func TestAnIssuersUserIsNobodyElseAndStaysThemselves(t *testing.T) {
	t.Parallel()
	s, issuer := serveOIDC(t, "audience: halter, role: approver")
	s.configure("policy: [{tool: Edit, action: review}]")
	signIn := func(subject string) visitor { return s.bearer(issuer.Token(t, claims{"sub": subject})) }
	for _, name := range []string{"local", "alice"} {
		s.visitor("default", name).ok("Write", "file_path", "note", "content", "the token's")
		has(t, signIn(name).call("Read", "file_path", "note").text(), "does not exist")
	}

	// Each request has a new token, and all are one session and one credential.
	signIn("alice").ok("Write", "file_path", "note", "content", "one")
	session := signIn("alice").expect(200, "POST", "/mcp", rpc("initialize", "protocolVersion", "2025-11-25")).header.Get("Mcp-Session-Id")
	signIn("alice").expect(200, "POST", "/mcp", rpc("ping"), "Mcp-Session-Id", session)
	signIn("bob").expect(404, "POST", "/mcp", rpc("ping"), "Mcp-Session-Id", session)
	edit := []any{"file_path", "note", "old_string", "one", "new_string", "two"}
	allow := "/api/v1/approvals/" + approvalIn(t, signIn("alice").call("Edit", edit...).text()) + "/allow"
	has(t, signIn("alice").expect(403, "POST", allow, "").body, "another credential")
	is(t, signIn("bob").expect(200, "POST", allow, "").at("decided_by"), "oidc+bob")
	signIn("alice").ok("Edit", edit...)
}

func TestAnIssuerIsAskedLateAndAgainAfterAFailure(t *testing.T) {
	t.Parallel()
	s, issuer := serveOIDC(t, "audience: halter, role: member")
	user := s.bearer(issuer.Token(t, nil))
	s.visitor("default", "bob").get("/me")
	if n := issuer.Requests.Load(); n != 0 {
		t.Errorf("the issuer got %d requests before any of its tokens came", n)
	}
	for why, answer := range map[string]http.HandlerFunc{
		"status 502":      func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"it calls itself": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, object("issuer", issuer.URL+"/")) },
		"at most 1 MiB":   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, object("a", strings.Repeat("a", 1<<20))) },
	} {
		issuer.Instead.Store(&answer)
		user.expect(503, "GET", "/api/v1/me", "")
		has(t, s.logged(), why)
	}
	s.visitor("default", "bob").get("/me")
	issuer.Instead.Store(nil)
	user.get("/me")

	s.file("home/halter.yaml", strings.Replace(s.read("home/halter.yaml"), "ca_files: [issuer.pem]", "", 1))
	user.expect(503, "GET", "/api/v1/me", "")
	has(t, s.logged(), "unknown authority", "ca_files")
	lacks(t, s.logged(), user.token)
}

func TestAClientIsToldWhereToSignIn(t *testing.T) {
	t.Parallel()
	s, issuer := serveOIDC(t, "audience: halter, role: member, scopes: [tools]")
	stranger := s.bearer("")
	const metadata = "/.well-known/oauth-protected-resource"
	follow := func(path, origin string, headers ...string) reply {
		t.Helper()
		_, pointer, _ := strings.Cut(stranger.expect(401, "POST", path, "", headers...).header.Get("WWW-Authenticate"), `resource_metadata="`+origin)
		return stranger.expect(200, "GET", strings.TrimSuffix(pointer, `"`), "", headers...)
	}
	for path, resource := range map[string]string{"/mcp": "/mcp", "/mcp/work?session=a": "/mcp/work", "/api/v1/me": "", `/mcp/a%22b`: ""} {
		r := follow(path, s.url)
		is(t, r.at("resource"), s.url+resource)
		is(t, r.at("authorization_servers")+r.at("scopes_supported"), "["+issuer.URL+"][tools]")
	}
	is(t, follow("/mcp", "https://halter.test", "Host", "halter.test", "X-Forwarded-Proto", "https").at("resource"), "https://halter.test/mcp")
	stranger.expect(403, "GET", metadata, "", "Host", "rebound.test")
	stranger.expect(404, "GET", metadata+"/other", "")

	s.trust(issuer, `audience: "https://halter.test/mcp", role: member`)
	is(t, follow("/mcp/work", "https://halter.test", "Host", "halter.test").at("resource"), "https://halter.test/mcp")

	s.file("home/halter.yaml", "")
	is(t, stranger.expect(401, "POST", "/mcp", "").header.Get("WWW-Authenticate"), `Bearer realm="halter"`)
	stranger.expect(404, "GET", metadata+"/mcp", "")
}
