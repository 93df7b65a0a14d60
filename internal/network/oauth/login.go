package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// A Grant is a way to get a first token.
type Grant string

// The grants. Only the first two need a person.
const (
	CodeGrant        Grant = "authorization_code"
	DeviceGrant      Grant = "urn:ietf:params:oauth:grant-type:device_code"
	CredentialsGrant Grant = "client_credentials"
	AssertionGrant   Grant = "urn:ietf:params:oauth:grant-type:jwt-bearer"

	refreshGrant  Grant = "refresh_token"
	exchangeGrant Grant = "urn:ietf:params:oauth:grant-type:token-exchange"
)

// NeedsPerson reports whether someone has to agree to the grant in a browser.
func (g Grant) NeedsPerson() bool { return g == CodeGrant || g == DeviceGrant }

const maxToken = 32 << 10

// A Login is all that it takes to get, use and renew the tokens for one resource. It holds credentials, so it must be
// stored sealed and never printed.
type Login struct {
	Endpoints Endpoints `json:"endpoints"`
	Client    Client    `json:"client"`
	// ClientSecret names the secret that holds the client's secret, or its private key if its method is [AuthKey].
	ClientSecret string `json:"client_secret_name,omitempty"`

	Grant    Grant    `json:"grant"`
	Resource string   `json:"resource,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`
	// Extra are further parameters of the request that starts the grant.
	Extra map[string]string `json:"extra,omitempty"`
	// Assertion names the secret that holds the JWT of an [AssertionGrant]. If Provider is set, that JWT is an ID
	// token, which the provider first exchanges for an assertion.
	Assertion string    `json:"assertion_name,omitempty"`
	Provider  *Provider `json:"provider,omitempty"`
	// ProofKey is set if tokens are to be bound to this key. See [NewProofKey].
	ProofKey []byte `json:"proof_key,omitempty"`

	Token Token `json:"token,omitzero"`
}

// A Provider is a company's identity provider, which vouches for its users to authorization servers.
type Provider struct {
	TokenEndpoint string `json:"token_endpoint"`
	ClientID      string `json:"client_id"`
}

// A Token is an authorization server's answer to a grant.
type Token struct {
	Access  string `json:"access"`
	Refresh string `json:"refresh,omitempty"`
	// Bound is set if each use needs a proof of the login's key.
	Bound  bool      `json:"bound,omitempty"`
	Scopes []string  `json:"scopes,omitempty"`
	Issued time.Time `json:"issued"`
	// Expires is zero if the server did not say.
	Expires time.Time `json:"expires,omitzero"`
}

// Valid reports whether there is an access token that has not expired.
func (t Token) Valid() bool {
	return t.Access != "" && (t.Expires.IsZero() || time.Now().Before(t.Expires))
}

// Fresh is [Token.Valid] with a margin, which is a minute, or a quarter of a short token's life.
func (t Token) Fresh() bool {
	return t.Access != "" && (t.Expires.IsZero() || time.Until(t.Expires) > min(time.Minute, t.Expires.Sub(t.Issued)/4))
}

// Renewable reports whether [Agent.Renew] can get a token.
func (l *Login) Renewable() bool { return l.Token.Refresh != "" || !l.Grant.NeedsPerson() }

// Renew returns a new token, without a person's help. A refresh token may work only once, so the caller must not
// cancel ctx lightly, and must keep the result.
func (a Agent) Renew(ctx context.Context, l *Login) (Token, error) {
	if l.Grant.NeedsPerson() {
		return a.request(ctx, l, refreshGrant, url.Values{"refresh_token": {l.Token.Refresh}})
	}
	form := l.startForm()
	if l.Grant == AssertionGrant {
		assertion, err := a.assertion(ctx, l)
		if err != nil {
			return Token{}, err
		}
		form.Set("assertion", assertion)
	}
	return a.request(ctx, l, l.Grant, form)
}

// startForm returns the parameters that start a grant.
func (l *Login) startForm() url.Values {
	form := url.Values{}
	for name, value := range l.Extra {
		form.Set(name, value)
	}
	if len(l.Scopes) > 0 {
		form.Set("scope", strings.Join(l.Scopes, " "))
	}
	return form
}

func (a Agent) assertion(ctx context.Context, l *Login) (string, error) {
	if l.Provider == nil {
		return a.Secret(ctx, l.Assertion, l.Endpoints.Token)
	}
	idToken, err := a.Secret(ctx, l.Assertion, l.Provider.TokenEndpoint)
	if err != nil {
		return "", err
	}
	const kind = "urn:ietf:params:oauth:token-type:"
	form := l.startForm()
	form.Set("subject_token", idToken)
	form.Set("subject_token_type", kind+"id_token")
	form.Set("requested_token_type", kind+"id-jag")
	form.Set("audience", l.Endpoints.Issuer)
	at := &Login{Endpoints: Endpoints{Token: l.Provider.TokenEndpoint}, Client: Client{ID: l.Provider.ClientID}, Resource: l.Resource}
	exchanged, err := a.request(ctx, at, exchangeGrant, form)
	return exchanged.Access, err
}

// request asks the token endpoint for a token. Package clientcredentials takes any grant, and unlike oauth2.Config
// it can send a resource with a refresh token.
func (a Agent) request(ctx context.Context, l *Login, grant Grant, form url.Values) (Token, error) {
	form.Set("grant_type", string(grant))
	c := clientcredentials.Config{TokenURL: l.Endpoints.Token, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
	s := &signer{agent: a, login: l}
	return s.token(c.Token(s.into(ctx)))
}

// token converts what package oauth2 returned for the signer's requests.
func (s *signer) token(got *oauth2.Token, err error) (Token, error) {
	if err != nil {
		return Token{}, s.explain(s.login.Endpoints.Token, err)
	}
	if len(got.AccessToken) > maxToken || len(got.RefreshToken) > maxToken || strings.ContainsFunc(got.AccessToken, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Token{}, fmt.Errorf("the token from %s is not one word of up to %d KiB", hostOf(s.login.Endpoints.Token), maxToken>>10)
	}
	// Use the wall clock: the monotonic clock stops while a laptop sleeps, but tokens still expire.
	t := Token{
		Access: got.AccessToken, Refresh: got.RefreshToken, Issued: time.Now().Round(0), Expires: got.Expiry.Round(0),
		Scopes: s.login.Scopes, Bound: s.login.ProofKey != nil && strings.EqualFold(got.TokenType, "DPoP"),
	}
	if granted, _ := got.Extra("scope").(string); granted != "" {
		t.Scopes = Scopes(strings.Fields(granted))
	}
	return t, nil
}

// explain words an error of package oauth2, whose own text could repeat a credential.
func (s *signer) explain(endpoint string, err error) error {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return unreachable(endpoint, err)
	}
	status := answer.Response.StatusCode
	if passing(status) || answer.ErrorCode == "" || slices.Contains([]string{"temporarily_unavailable", "server_error", "slow_down"}, answer.ErrorCode) {
		return unavailable(endpoint, status)
	}
	return &Refusal{s.redact(answer.ErrorCode), s.redact(answer.ErrorDescription)}
}

// Revoke asks the authorization server to end a login's tokens. It returns [errors.ErrUnsupported] if the server
// offers no way to do that.
func (a Agent) Revoke(ctx context.Context, l *Login) error {
	if l.Endpoints.Revocation == "" {
		return errors.ErrUnsupported
	}
	var failure error
	for _, t := range [][2]string{{"refresh_token", l.Token.Refresh}, {"access_token", l.Token.Access}} {
		if t[1] == "" {
			continue
		}
		form := url.Values{"token_type_hint": {t[0]}, "token": {t[1]}}
		status, _, err := send(ctx, &signer{agent: a, login: l}, http.MethodPost, l.Endpoints.Revocation, "application/x-www-form-urlencoded", form.Encode())
		if err != nil {
			return err
		}
		// Many servers cannot revoke an access token, which expires soon anyway.
		if status >= http.StatusMultipleChoices && (t[0] == "refresh_token" || l.Token.Refresh == "") {
			failure = unavailable(l.Endpoints.Revocation, status)
		}
	}
	return failure
}
