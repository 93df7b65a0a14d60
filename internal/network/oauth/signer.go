package oauth

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
)

// A signer is the transport for the forms that a login posts to its authorization server. It adds what package oauth2
// leaves out of some or all of them: the resource, the client's credentials, and the proof of a key.
type signer struct {
	agent Agent
	login *Login
	nonce string
	// sent holds the credentials of the last request.
	sent []string
}

// into returns a context with which package oauth2 sends through s.
func (s *signer) into(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, client(s))
}

func (s *signer) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if req.Body.Close(); err != nil {
		return nil, err
	}
	for first := true; ; first = false {
		signed, err := s.sign(req, string(body))
		if err != nil {
			return nil, err
		}
		resp, err := s.agent.Transport.RoundTrip(signed)
		if err != nil {
			return nil, err
		}
		nonce := resp.Header.Get(NonceHeader)
		retry := first && s.login.ProofKey != nil && resp.StatusCode == http.StatusBadRequest && nonce != "" && nonce != s.nonce
		if s.nonce = cmp.Or(nonce, s.nonce); !retry {
			return resp, nil
		}
		resp.Body.Close()
	}
}

func (s *signer) sign(req *http.Request, body string) (*http.Request, error) {
	l, ctx, endpoint := s.login, req.Context(), req.URL.String()
	form, err := url.ParseQuery(body)
	if err != nil {
		return nil, err
	}
	secret := l.Client.Secret
	if l.ClientSecret != "" {
		if secret, err = s.agent.Secret(ctx, l.ClientSecret, endpoint); err != nil {
			return nil, err
		}
	}
	if l.Resource != "" && !form.Has("token") {
		form.Set("resource", l.Resource)
	}
	if form.Del("client_id"); l.Client.ID != "" && l.Client.Method != AuthBasic {
		form.Set("client_id", l.Client.ID)
	}
	switch l.Client.Method {
	case AuthPost:
		form.Set("client_secret", secret)
	case AuthKey:
		assertion, err := clientAssertion(l, secret)
		if err != nil {
			return nil, err
		}
		form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		form.Set("client_assertion", assertion)
	}
	s.sent = []string{secret}
	for _, name := range []string{"refresh_token", "code", "device_code", "assertion", "subject_token", "client_assertion"} {
		s.sent = append(s.sent, form.Get(name))
	}
	signed, err := http.NewRequestWithContext(ctx, req.Method, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	signed.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}}
	if l.Client.Method == AuthBasic {
		signed.SetBasicAuth(url.QueryEscape(l.Client.ID), url.QueryEscape(secret))
	}
	if l.ProofKey != nil && form.Has("grant_type") {
		err = l.prove(signed, "", s.nonce)
	}
	return signed, err
}

// redact removes the credentials of the last request from a text of the server.
func (s *signer) redact(text string) string {
	for _, credential := range s.sent {
		if credential != "" {
			text = strings.NewReplacer(credential, "...", url.QueryEscape(credential), "...").Replace(text)
		}
	}
	return text
}
