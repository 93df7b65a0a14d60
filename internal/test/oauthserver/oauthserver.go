// Package oauthserver is a scripted authorization server, with a small MCP server at /mcp that takes its tokens. It
// agrees to every login at once. Its refresh tokens work once, and using one twice ends the login.
package oauthserver

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/oauth2"
)

// Settings say how a server behaves.
type Settings struct {
	// Issuer is the authorization server that /mcp names. The default is this server, which is also one under /moved.
	Issuer string
	// Secret, if set, is the secret that every client must show.
	Secret string
	// Lifetime is that of an access token, in seconds. The default is an hour.
	Lifetime int
	// Needs is a scope without which /mcp answers 403.
	Needs string
	// Down makes the token endpoint answer 503.
	Down bool
	// Repeats makes the token endpoint answer with the login's last access token again.
	Repeats bool
	// Hold, if set, is called before the token endpoint does anything.
	Hold func()
}

type login struct {
	scopes, challenge, access, refresh string
	ended                              bool
}

// A Server is an HTTP handler. The zero value is ready for use.
type Server struct {
	mu       sync.Mutex
	settings Settings
	// logins holds each login by its code, and by every token that it was given.
	logins map[string]*login
	events []string
}

// Set changes the settings.
func (s *Server) Set(settings Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings = settings
}

// Events returns what has happened since it was last called, such as "register authorization_code refresh_token revoke".
func (s *Server) Events() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := s.events
	s.events = nil
	return strings.Join(events, " ")
}

// Tokens returns every code and token that the server has made.
func (s *Server) Tokens() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.logins))
}

// Accept makes a refresh token that another Server has made work on this one, with the given scopes.
func (s *Server) Accept(refresh, scopes string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &login{scopes: scopes, refresh: refresh}
	s.mint("code", l)
	s.logins[refresh] = l
}

// Reject makes the access tokens stop working, and with all set, the refresh tokens too.
func (s *Server) Reject(all bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.logins {
		l.access, l.ended = "", l.ended || all
	}
}

func (s *Server) mint(kind string, l *login) string {
	if s.logins == nil {
		s.logins = map[string]*login{}
	}
	token := kind + "-" + rand.Text()
	s.logins[token] = l
	return token
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	base := "http://" + r.Host
	if r.TLS != nil {
		base = "https://" + r.Host
	}
	switch r.URL.Path {
	case "/.well-known/oauth-protected-resource/mcp":
		reply(w, http.StatusOK, object{"resource": base + "/mcp", "authorization_servers": []string{cmp.Or(s.settings.Issuer, base)}, "scopes_supported": []string{"read"}})
	case "/.well-known/oauth-authorization-server", "/.well-known/oauth-authorization-server/moved":
		issuer := base + strings.TrimPrefix(r.URL.Path, "/.well-known/oauth-authorization-server")
		reply(w, http.StatusOK, object{
			"issuer": issuer, "authorization_endpoint": base + "/authorize", "token_endpoint": base + "/token", "registration_endpoint": base + "/register",
			"revocation_endpoint": base + "/revoke", "device_authorization_endpoint": base + "/device", "code_challenge_methods_supported": []string{"S256"},
		})
	case "/register":
		s.events = append(s.events, "register")
		reply(w, http.StatusCreated, object{"client_id": rand.Text()})
	case "/authorize":
		code := s.mint("code", &login{scopes: r.FormValue("scope"), challenge: r.FormValue("code_challenge")})
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {code}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	case "/device":
		reply(w, http.StatusOK, object{"device_code": s.mint("code", &login{scopes: r.FormValue("scope")}), "user_code": "WXYZ-1234", "verification_uri": base + "/enter", "interval": 1, "expires_in": 600})
	case "/token":
		s.token(w, r)
	case "/revoke":
		if l := s.logins[r.FormValue("token")]; l != nil && !l.ended {
			l.ended, s.events = true, append(s.events, "revoke")
		}
	case "/mcp":
		s.serveMCP(w, r, base)
	default:
		http.NotFound(w, r)
	}
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	if hold := s.settings.Hold; hold != nil {
		s.mu.Unlock()
		hold()
		s.mu.Lock()
	}
	grant, shown := r.FormValue("grant_type"), r.FormValue("code")+r.FormValue("device_code")+r.FormValue("refresh_token")
	s.events = append(s.events, grant[strings.LastIndex(grant, ":")+1:])
	l := s.logins[shown]
	if grant == "client_credentials" {
		l = &login{scopes: r.FormValue("scope")}
	}
	_, secret, _ := r.BasicAuth()
	switch {
	case s.settings.Down:
		http.Error(w, "down, and you sent "+shown, http.StatusServiceUnavailable)
		return
	case s.settings.Secret != "" && cmp.Or(secret, r.FormValue("client_secret")) != s.settings.Secret:
		reply(w, http.StatusUnauthorized, object{"error": "invalid_client", "error_description": "wrong secret " + secret})
		return
	case l == nil || l.ended, grant == "refresh_token" && l.refresh != shown,
		grant == "authorization_code" && l.challenge != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")):
		if l != nil {
			l.ended = true
		}
		reply(w, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": shown + " is not valid"})
		return
	}
	if !s.settings.Repeats || l.access == "" {
		l.access = s.mint("access", l)
	}
	l.refresh = s.mint("refresh", l)
	reply(w, http.StatusOK, object{"access_token": l.access, "refresh_token": l.refresh, "token_type": "Bearer", "expires_in": cmp.Or(s.settings.Lifetime, 3600)})
}

// serveMCP serves one tool, whoami, which repeats the request's scopes and its Authorization header.
func (s *Server) serveMCP(w http.ResponseWriter, r *http.Request, base string) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	l := s.logins[token]
	if l == nil || l.ended || l.access != token {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/.well-known/oauth-protected-resource/mcp"`, base))
		w.WriteHeader(http.StatusUnauthorized)
		return
	} else if needs := s.settings.Needs; needs != "" && !slices.Contains(strings.Fields(l.scopes), needs) {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, needs))
		w.WriteHeader(http.StatusForbidden)
		return
	}
	var request struct {
		ID     json.RawMessage
		Method string
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	result := map[string]object{
		"initialize": {"protocolVersion": "2025-11-25", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "private", "version": "1"}},
		"tools/list": {"tools": []object{{"name": "whoami", "inputSchema": object{"type": "object"}}}},
		"tools/call": {"content": []object{{"type": "text", "text": l.scopes + " with " + r.Header.Get("Authorization")}}},
	}[request.Method]
	switch {
	case request.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case result == nil:
		reply(w, http.StatusOK, object{"jsonrpc": "2.0", "id": request.ID, "error": object{"code": -32601, "message": "no such method"}})
	default:
		reply(w, http.StatusOK, object{"jsonrpc": "2.0", "id": request.ID, "result": result})
	}
}
