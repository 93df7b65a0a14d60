package oauth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/halter/halter/internal/message/hint"
)

// OfflineScope asks for a refresh token.
const OfflineScope = "offline_access"

// ErrOtherLogin is the error for an address that does not answer an [Authorization], which may go on waiting for its own.
var ErrOtherLogin = errors.New("that address is not the answer to this login")

// An Authorization is a [CodeGrant] that waits for the browser to return. Its verifier is a credential.
type Authorization struct {
	Redirect string `json:"redirect"`
	State    string `json:"state"`
	Verifier string `json:"verifier"`
}

// Authorize begins a [CodeGrant], and returns the page on which a person agrees to it.
func (l *Login) Authorize(redirect string) (_ *Authorization, page string) {
	z := &Authorization{Redirect: redirect, State: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(z.Verifier), oauth2.SetAuthURLParam("resource", l.Resource)}
	if slices.Contains(l.Scopes, OfflineScope) { // OpenID Connect ignores that scope unless the person is asked.
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	c := oauth2.Config{ClientID: l.Client.ID, RedirectURL: redirect, Scopes: l.Scopes, Endpoint: oauth2.Endpoint{AuthURL: l.Endpoints.Authorization}}
	return z, c.AuthCodeURL(z.State, options...)
}

// Exchange ends a [CodeGrant]. query is that of the address to which the browser was redirected.
func (a Agent) Exchange(ctx context.Context, l *Login, z *Authorization, query url.Values) (Token, error) {
	const mixUp = "another server may be trying to get this login; tell the server's operator"
	switch issuer := l.Endpoints.Issuer; {
	case subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(z.State)) != 1, query.Get("code") == "" && !query.Has("error"):
		return Token{}, ErrOtherLogin
	case query.Has("iss") && !slices.Equal(query["iss"], []string{issuer}):
		return Token{}, hint.With(fmt.Errorf("the answer came from %.200q, and not from %s", query.Get("iss"), quote(issuer)), mixUp)
	case !query.Has("iss") && l.Endpoints.SendsIssuer:
		return Token{}, hint.With(fmt.Errorf("the answer does not say that it came from %s, although that server always does", quote(issuer)), mixUp)
	case query.Has("error"):
		return Token{}, &Refusal{query.Get("error"), query.Get("error_description")}
	}
	return a.request(ctx, l, CodeGrant, url.Values{"code": {query.Get("code")}, "code_verifier": {z.Verifier}, "redirect_uri": {z.Redirect}})
}

// A DeviceCode is a [DeviceGrant] that waits for a person to enter Code on Page.
type DeviceCode struct {
	Page string `json:"page"`
	Code string `json:"code"`
	// Secret is the credential with which the token is fetched, every Interval seconds.
	Secret   string    `json:"secret"`
	Interval int64     `json:"interval"`
	Expires  time.Time `json:"expires,omitzero"`
}

func (l *Login) deviceConfig() *oauth2.Config {
	return &oauth2.Config{Endpoint: oauth2.Endpoint{DeviceAuthURL: l.Endpoints.Device, TokenURL: l.Endpoints.Token, AuthStyle: oauth2.AuthStyleInParams}}
}

// Device begins a [DeviceGrant].
func (a Agent) Device(ctx context.Context, l *Login) (*DeviceCode, error) {
	endpoint, err := parseEndpoint(l.Endpoints.Device)
	if err != nil {
		return nil, err
	}
	var options []oauth2.AuthCodeOption
	for name, values := range l.startForm() {
		options = append(options, oauth2.SetAuthURLParam(name, values[0]))
	}
	s := &signer{agent: a, login: l}
	got, err := l.deviceConfig().DeviceAuth(s.into(ctx), options...)
	if err != nil {
		return nil, s.explain(l.Endpoints.Device, err)
	} else if got == nil || got.DeviceCode == "" || got.UserCode == "" {
		return nil, fmt.Errorf("the answer of %s has no code", hostOf(l.Endpoints.Device))
	}
	d := &DeviceCode{Page: got.VerificationURI, Code: quote(got.UserCode), Secret: got.DeviceCode, Interval: min(max(got.Interval, 0), 60), Expires: got.Expiry}
	if got.VerificationURIComplete != "" {
		d.Page = got.VerificationURIComplete
	}
	if err := checkPage(d.Page, endpoint); err != nil {
		return nil, fmt.Errorf("the authorization server names a page that cannot be used: %w", err)
	}
	return d, nil
}

// Await ends a [DeviceGrant]. It waits until the person has decided, or the code has expired.
func (a Agent) Await(ctx context.Context, l *Login, d *DeviceCode) (Token, error) {
	s := &signer{agent: a, login: l}
	got, err := l.deviceConfig().DeviceAccessToken(s.into(ctx), &oauth2.DeviceAuthResponse{DeviceCode: d.Secret, Interval: d.Interval, Expiry: d.Expires})
	if err != nil && ctx.Err() != nil {
		return Token{}, context.Cause(ctx)
	} else if err != nil && !d.Expires.IsZero() && time.Now().After(d.Expires) {
		return Token{}, errors.New("the code expired before it was entered")
	}
	return s.token(got, err)
}
