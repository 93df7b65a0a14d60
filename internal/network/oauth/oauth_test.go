package oauth

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

func challenge(lines ...string) Challenge {
	return ReadChallenge(http.Header{"Www-Authenticate": lines})
}

func TestReadChallenge(t *testing.T) {
	for text, want := range map[string]Challenge{
		``: {},
		`Bearer realm="a, b", resource_metadata="https://a.example/m?x=1,2", scope="a b a"`: {Metadata: "https://a.example/m?x=1,2", Scopes: []string{"a", "b"}},
		`bearer Resource_Metadata=https://a.example/m,error = insufficient_scope`:           {Metadata: "https://a.example/m", Error: "insufficient_scope"},
		`Basic realm="x", scope="other", Bearer scope="ours"`:                               {Scopes: []string{"ours"}},
		`Bearer error_description="say \"no\", scope=\"x\"", scope="y"`:                     {Scopes: []string{"y"}},
		"Bearer scope=\"ok \x1b[2J\"":                                                       {Scopes: []string{"ok"}},
		`DPoP algs="ES256"`:                                                                 {DPoP: true},
		"DPoP algs=\"ES256\"\nBearer":                                                       {},
	} {
		if got := challenge(strings.Split(text, "\n")...); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func FuzzReadChallenge(f *testing.F) {
	f.Add(`Bearer scope="a b", error=x`, `a "quoted", \ text`)
	f.Fuzz(func(t *testing.T, header, text string) {
		for _, scope := range challenge(header).Scopes {
			if strconv.QuoteToASCII(scope) != `"`+scope+`"` || strings.Contains(scope, " ") {
				t.Errorf("the scope %q is not plain", scope)
			}
		}
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
		if got := challenge(`Bearer error="` + quoted + `"`).Error; got != text && len(quoted) < maxURL/2 {
			t.Errorf("got %q, want %q", got, text)
		}
	})
}

// A web answers from a table of URLs, without a network. A value is a JSON document, a status, or a redirect.
type web struct {
	pages map[string]string
	asked []string
}

func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	w.asked = append(w.asked, req.URL.String())
	out, page := httptest.NewRecorder(), cmp.Or(w.pages[req.URL.String()], "404")
	if status, err := strconv.Atoi(page); err == nil {
		out.WriteHeader(status)
	} else if strings.HasPrefix(page, "http") {
		http.Redirect(out, req, page, http.StatusTemporaryRedirect)
	} else {
		out.Header().Set("Content-Type", "application/json")
		fmt.Fprint(out, page)
	}
	return out.Result(), nil
}

func TestDiscover(t *testing.T) {
	const (
		atPath, atRoot = "https://mcp.example/.well-known/oauth-protected-resource/v1/mcp", "https://mcp.example/.well-known/oauth-protected-resource"
		ofIssuer       = "https://as.example/.well-known/oauth-authorization-server"
	)
	resource := func(id string, issuers ...string) string {
		return fmt.Sprintf(`{"resource":%q,"authorization_servers":["%s"]}`, id, strings.Join(issuers, `","`))
	}
	server := func(issuer, page, token string) string {
		return fmt.Sprintf(`{"issuer":%q,"authorization_endpoint":%q,"token_endpoint":%q}`, issuer, page, token)
	}
	ours, good := resource("https://mcp.example/v1/mcp", "https://as.example"), server("https://as.example", "https://as.example/a", "https://as.example/t")
	for name, c := range map[string]struct {
		pages map[string]string
		want  string
	}{
		"a web page in place of a document": {map[string]string{atPath: "<html>", atRoot: resource("https://MCP.example:443/", "https://as.example/"), ofIssuer: good}, "https://as.example/t"},
		"a second issuer":                   {map[string]string{atPath: resource("https://mcp.example/v1", "https://gone.example", "https://as.example"), ofIssuer: good}, "https://as.example/t"},
		"no metadata":                       {nil, "https://mcp.example/token"},
		"an outage":                         {map[string]string{atPath: "503"}, "mcp.example answered 503"},
		"a sibling path":                    {map[string]string{atPath: resource("https://mcp.example/v1/m", "https://as.example")}, "which is not this server"},
		"another port":                      {map[string]string{atPath: resource("https://mcp.example:8443/v1/mcp", "https://as.example")}, "which is not this server"},
		"another issuer":                    {map[string]string{atPath: ours, ofIssuer: server("https://other.example", "", "https://as.example/t")}, "calls itself"},
		"an issuer without TLS":             {map[string]string{atPath: resource("https://mcp.example", "http://as.example")}, "without encryption"},
		"a redirect that drops TLS":         {map[string]string{atPath: "http://mcp.example/m"}, "without encryption"},
		"a token endpoint without TLS":      {map[string]string{atPath: ours, ofIssuer: server("https://as.example", "", "http://as.example/t")}, "without encryption"},
		"a page that is a script":           {map[string]string{atPath: ours, ofIssuer: server("https://as.example", "javascript:alert(1)", "https://as.example/t")}, "is not an https address"},
		"a page that is not public":         {map[string]string{atPath: ours, ofIssuer: server("https://as.example", "http://127.0.0.1:9/a", "https://as.example/t")}, "is not a public address"},
		"a huge document":                   {map[string]string{atPath: strings.Repeat(" ", maxDocument) + ours}, "larger than the limit"},
	} {
		w := &web{pages: c.pages}
		r, err := Agent{Transport: w}.Discover(t.Context(), "https://mcp.example/v1/mcp?team=a", Challenge{})
		got := fmt.Sprint(err)
		if err == nil {
			got = r.Server.Token
		}
		if !strings.Contains(got, c.want) || strings.Contains(strings.Join(w.asked, " "), "http://") {
			t.Errorf("%s: got %s after %v", name, got, w.asked)
		}
	}
}

func TestACredentialFollowsNoRedirect(t *testing.T) {
	w := &web{pages: map[string]string{"https://as.example/t": "https://other.example/t"}}
	login := &Login{Endpoints: Endpoints{Token: "https://as.example/t"}, Grant: CodeGrant, Token: Token{Refresh: "secret"}}
	if _, err := (Agent{Transport: w}).Renew(t.Context(), login); err == nil || len(w.asked) != 1 {
		t.Errorf("got %v after %v", err, w.asked)
	}
}

func TestTheErrorOfAnotherIssuerIsNotShown(t *testing.T) {
	login := &Login{Endpoints: Endpoints{Issuer: "https://as.example"}}
	z, _ := login.Authorize("http://127.0.0.1:8734/callback")
	for issuer, want := range map[string]string{"https://as.example": `denied (call \x1bus)`, "https://as.example/": "the answer came from"} {
		query := url.Values{"state": {z.State}, "iss": {issuer}, "error": {"denied"}, "error_description": {"call \x1bus"}}
		if _, err := (Agent{}).Exchange(t.Context(), login, z, query); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", issuer, err)
		}
	}
}
