package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/internal/version"
)

// The ways in which a client proves who it is.
const (
	AuthNone  = "none"
	AuthBasic = "client_secret_basic"
	AuthPost  = "client_secret_post"
	AuthKey   = "private_key_jwt"
)

// A Client is how an authorization server knows halter.
type Client struct {
	ID     string `json:"client_id"`
	Method string `json:"token_endpoint_auth_method,omitempty"`
	Secret string `json:"client_secret,omitempty"`
	// SecretExpires is in seconds since 1970, or 0 for never.
	SecretExpires float64 `json:"client_secret_expires_at,omitempty"`
}

// Expired reports whether the client has to be registered again.
func (c Client) Expired() bool {
	return c.SecretExpires > 0 && c.SecretExpires < float64(time.Now().Unix())
}

// SecretMethod returns the way in which the server takes a client's secret.
func (s *Server) SecretMethod() string {
	if len(s.AuthMethods) == 0 {
		return AuthBasic
	}
	return s.firstMethod(AuthBasic, AuthPost, AuthNone)
}

func (s *Server) firstMethod(preferred ...string) string {
	at := slices.IndexFunc(preferred, func(method string) bool { return slices.Contains(s.AuthMethods, method) })
	return preferred[max(at, 0)]
}

// Register registers a client for a grant. redirect is where a browser returns to, and is empty for the device grant.
func (a Agent) Register(ctx context.Context, s *Server, grant Grant, redirect string) (Client, error) {
	asked := map[string]any{
		"client_name": "halter", "software_version": version.Number, "application_type": "native",
		"grant_types": []Grant{grant}, "response_types": []string{}, "redirect_uris": []string{},
		"token_endpoint_auth_method": s.firstMethod(AuthNone, AuthBasic, AuthPost),
	}
	if len(s.Grants) == 0 || slices.Contains(s.Grants, refreshGrant) {
		asked["grant_types"] = []Grant{grant, refreshGrant}
	}
	if redirect != "" {
		asked["response_types"], asked["redirect_uris"] = []string{"code"}, []string{redirect}
		if u, err := parseEndpoint(redirect); err == nil && u.Scheme == "https" && !hosts.Localhost(u.Hostname()) {
			asked["application_type"] = "web"
		}
	}
	request, err := json.Marshal(asked)
	if err != nil {
		return Client{}, err
	}
	status, body, err := send(ctx, a.Transport, http.MethodPost, s.Registration, "application/json", string(request))
	if err != nil {
		return Client{}, err
	} else if passing(status) {
		return Client{}, unavailable(s.Registration, status)
	}
	var reply struct {
		Client
		Error       string `json:"error"`
		Description string `json:"error_description"`
	}
	if err := json.Unmarshal(body, &reply); err != nil || status >= http.StatusMultipleChoices || reply.ID == "" || len(reply.ID)+len(reply.Secret) > maxToken {
		return Client{}, &Refusal{cmp.Or(reply.Error, fmt.Sprintf("%d with no client", status)), reply.Description}
	}
	if reply.Secret == "" {
		reply.Method, reply.SecretExpires = AuthNone, 0
	} else if !slices.Contains([]string{AuthNone, AuthBasic, AuthPost}, reply.Method) {
		reply.Method = s.SecretMethod()
	}
	return reply.Client, nil
}
