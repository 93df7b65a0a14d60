package gate_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/test/oauthserver"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime"
)

// newTokenWorld installs the plugin in token.wat. On the web, auth.example.com is an authorization server, and every
// other host repeats the request's credentials with the status in its path.
func newTokenWorld(t *testing.T, capabilities string) (*world, *oauthserver.Server) {
	w, server := newWorld(t, "exposure: allow\n"), new(oauthserver.Server)
	w.handle(func(out http.ResponseWriter, r *http.Request) {
		if r.Host == "auth.example.com" {
			server.ServeHTTP(out, r)
		} else if to := r.FormValue("redirect"); to != "" {
			http.Redirect(out, r, to, http.StatusFound)
		} else {
			if r.URL.Path == "/401" {
				out.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprintf(out, "you sent %s", r.Header.Get("Authorization"))
		}
	})
	text, err := os.ReadFile("testdata/token.wat")
	testenv.Must(t, err)
	w.file("p/p.wasm", string(testenv.Assemble(t, string(text))))
	w.add("p", "wasm: p.wasm\ntools: [{name: token, description: T., export: token}, {name: send, description: S., export: send}]\ncapabilities: {"+capabilities+"}", nil)
	return w, server
}

func bearer(token string) map[string]string {
	return map[string]string{"Authorization": "Bearer " + token}
}

func TestAPluginsTokenIsAPlaceholderForItsNamedHosts(t *testing.T) {
	t.Parallel()
	w, server := newTokenWorld(t, "hosts: [auth.example.com, api.example.com, '*'], secrets: [{name: KEY, hosts: [auth.example.com]}]")
	w.setSecret("KEY", "hunter22", "auth.example.com")
	server.Set(oauthserver.Settings{Secret: "hunter22"})
	s := w.local()
	credentials := []any{"client_id", "app", "client_secret", secrets.Placeholder("KEY"), "scopes", []string{"b", "a"}, "token_endpoint_url", "https://auth.example.com/token"}
	answer := gjson.Parse(s.ok("p-token", credentials...))
	token := answer.Get("access_token").String()
	has(t, token, "halter_login_")
	is(t, answer.Get("scopes").Raw, `["a","b"]`)
	if left := time.Until(time.Unix(answer.Get("expires_at.secs_since_epoch").Int(), 0)); left < 50*time.Minute || left > time.Hour {
		t.Errorf("it expires in %v", left)
	}
	w.open() // Another process has the token too.
	s = w.local()
	has(t, s.ok("p-token", credentials...), token)
	is(t, server.Events(), "client_credentials")

	w.received()
	is(t, s.ok("p-send", "url", "https://api.example.com/", "headers", bearer(token)), "you sent Bearer "+token)
	has(t, w.received(), "api.example.com/ Bearer access-")
	has(t, s.fails("p-send", "url", "https://other.example.com/", "headers", bearer(token)), "only to hosts that are granted by name")
	s.ok("p-send", "url", "https://auth.example.com/none?t="+token, "headers", map[string]string{"X-Token": token})
	lacks(t, w.received(), "access-", "other.example.com")
	s.ok("p-send", "url", "https://api.example.com/?redirect=https://sub.api.example.com/", "headers", bearer(token))
	has(t, w.received(), "sub.api.example.com/ Bearer "+token)

	// A 401 gets one new token, and is then the plugin's to handle.
	s.ok("p-send", "url", "https://api.example.com/401", "headers", bearer(token))
	is(t, server.Events(), "client_credentials")
	has(t, w.session(runtime.SessionOptions{Tenant: "acme", User: "bob"}).fails("p-send", "url", "https://api.example.com/", "headers", bearer(token)), "p needs a login")
	lacks(t, w.logged(), "access-", "hunter22")
}

func TestAPluginGetsNoTokenFromAHostThatItWasNotGranted(t *testing.T) {
	t.Parallel()
	w, _ := newTokenWorld(t, "hosts: [api.example.com]")
	s := w.local()
	has(t, s.ok("p-token", "client_id", "app", "token_endpoint_url", "https://auth.example.com/token"), "null", "halter grant p --host auth.example.com")
	is(t, w.received(), "")
	has(t, s.fails("p-token", "client_id", strings.Repeat("a", 16<<10), "token_endpoint_url", "https://api.example.com/"), "up to 16 KiB")
	for i := range 15 {
		s.ok("p-token", "client_id", fmt.Sprint(i), "token_endpoint_url", "https://auth.example.com/token")
	}
	has(t, s.ok("p-token", "client_id", "more", "token_endpoint_url", "https://auth.example.com/token"), "the limit of 16 logins")
}

// A formClient is a client that can show only forms, and accepts each.
type formClient struct{ shown []string }

func (*formClient) Notify(context.Context, string, json.RawMessage) {}

func (c *formClient) Ask(_ context.Context, _ string, params json.RawMessage) (json.RawMessage, error) {
	if gjson.GetBytes(params, "mode").String() != "form" {
		return nil, errors.ErrUnsupported
	}
	c.shown = append(c.shown, gjson.GetBytes(params, "message").String())
	return json.RawMessage(`{"action":"accept","content":{}}`), nil
}

func TestAPluginLogsInWithACodeThroughTheClient(t *testing.T) {
	t.Parallel()
	w, server := newTokenWorld(t, "hosts: [auth.example.com, api.example.com], secrets: [{name: KEY, hosts: [auth.example.com]}]")
	w.setSecret("KEY", "hunter22", "auth.example.com")
	s, client := w.local(), new(formClient)
	request := runtime.Request{Name: "p-token", Arguments: json.RawMessage(
		`{"client_id":"app","token_endpoint_url":"https://auth.example.com/token","device_authorization_url":"https://auth.example.com/device"}`)}
	result, err := s.Call(t.Context(), request)
	testenv.Must(t, err)
	has(t, result.Text(), "null", "p needs a login: not logged in\nhint: halter login p")

	request.Client = client
	result, err = s.Call(t.Context(), request)
	testenv.Must(t, err)
	is(t, strings.Join(client.shown, "\n"), "p: To log in, open https://auth.example.com/enter and enter the code WXYZ-1234")

	// A server may renew a token by sending it again, which halter must not take for a leak.
	server.Set(oauthserver.Settings{Repeats: true})
	token := gjson.Get(result.Text(), "access_token").String()
	s.ok("p-send", "url", "https://api.example.com/401", "headers", bearer(token))
	is(t, server.Events(), "device_code refresh_token")
	w.received()
	s.ok("p-send", "url", "https://api.example.com/", "headers", bearer(token))
	has(t, w.received(), "Bearer access-")
}
