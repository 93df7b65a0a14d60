package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/labstack/echo/v4"
	"golang.org/x/oauth2"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/securehttp"
)

// signInPatience is how long a person may stay at the issuer's page.
const signInPatience = 30 * time.Minute

// An Attempt is a sign-in at the issuer's page. It travels sealed in OAuth's state, under a ticket that only the
// browser holds. So any replica can finish it, and no other browser can.
type Attempt struct {
	// Redirect is where the issuer sends the browser back to, and Next is the page that the person wanted.
	Redirect string    `json:"r"`
	Next     string    `json:"p"`
	Verifier string    `json:"v"`
	Nonce    string    `json:"n"`
	Expires  time.Time `json:"e"`
}

// vouched is what an issuer said of a person when they signed in.
type vouched struct {
	Issuer string    `json:"issuer"`
	Client string    `json:"client"`
	Claims claims    `json:"claims"`
	At     time.Time `json:"at"`
}

const errNoClient = Refusal("this server does not send people to an issuer's page; an operator can set oidc.console in halter.yaml")

// SignInHost returns the host of the issuer at whose page people can sign in, or "".
func (o *OIDC) SignInHost() string {
	c, from := o.current()
	if from == nil || c.OIDC.Console == nil {
		return ""
	}
	at, _ := url.Parse(from.url) // the config was checked
	return at.Host
}

// Origin returns the server's origin as a browser sees it, even behind a proxy that terminates TLS and does not say so.
func (o *OIDC) Origin(c echo.Context) string {
	r := c.Request()
	if secure := "https://" + r.Host; r.Header.Get(echo.HeaderOrigin) == secure || strings.HasPrefix(r.Referer(), secure+"/") {
		return secure
	} else if settings, from := o.current(); from != nil {
		return origin(c, settings.OIDC.Audience)
	}
	return origin(c, "")
}

func clientOf(ctx context.Context, c *config.Config, from *issuer, redirect string) (*oauth2.Config, error) {
	if from == nil || c.OIDC.Console == nil {
		return nil, errNoClient
	}
	provider, err := from.endpoints(ctx)
	if err != nil {
		return nil, err
	}
	page, _, _ := strings.Cut(provider.AuthURL, "?")
	if _, err := securehttp.ParseURL(page); err != nil {
		return nil, fmt.Errorf("the authorization_endpoint of the issuer %s cannot be used: %w", from.url, err)
	}
	scopes := slices.Concat([]string{oidc.ScopeOpenID, "profile", "email"}, c.OIDC.Scopes)
	return &oauth2.Config{
		ClientID: c.OIDC.Console.ClientID, RedirectURL: redirect, Scopes: slices.Compact(slices.Sorted(slices.Values(scopes))),
		Endpoint: oauth2.Endpoint{AuthURL: provider.AuthURL, TokenURL: provider.TokenURL},
	}, nil
}

// BeginSignIn returns the address of the issuer's page for a browser. The error may be a [Refusal].
func (o *OIDC) BeginSignIn(ctx context.Context, browser Ticket, redirect, next string) (string, error) {
	c, from := o.current()
	client, err := clientOf(ctx, c, from, redirect)
	if err != nil {
		return "", err
	}
	a := Attempt{redirect, next, oauth2.GenerateVerifier(), rand.Text(), time.Now().Add(signInPatience)}
	state, err := browser.Seal(a)
	return client.AuthCodeURL(base64.RawURLEncoding.EncodeToString(state), oauth2.S256ChallengeOption(a.Verifier), oidc.Nonce(a.Nonce)), err
}

// AttemptIn returns the attempt that the issuer's answer belongs to. The error is a [Refusal].
func AttemptIn(answer url.Values, browser Ticket) (a Attempt, err error) {
	state, err := base64.RawURLEncoding.DecodeString(answer.Get("state"))
	if err != nil || browser == "" || !browser.Open(state, &a) || a.Verifier == "" {
		return Attempt{}, Refusal("that sign-in was not begun in this browser")
	} else if time.Now().After(a.Expires) {
		return a, Refusal(fmt.Sprintf("the sign-in took longer than %.0f minutes", signInPatience.Minutes()))
	}
	return a, nil
}

// FinishSignIn redeems the code in the issuer's answer. The error may be a [Refusal].
func (o *OIDC) FinishSignIn(ctx context.Context, a Attempt, answer url.Values) (Proof, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*fetchTimeout)
	defer cancel()
	c, from := o.current()
	client, err := clientOf(ctx, c, from, a.Redirect)
	switch {
	case err != nil:
		return Proof{}, err
	case answer.Has("iss") && answer.Get("iss") != from.url:
		return Proof{}, Refusal("the answer came from another issuer")
	case answer.Has("error"):
		return Proof{}, issuerRefused(answer.Get("error"), answer.Get("error_description"))
	}
	if name := c.OIDC.Console.ClientSecret; name == "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	} else if client.ClientSecret, err = o.secret(ctx, c, name); err != nil {
		return Proof{}, err
	}
	tokens, err := client.Exchange(oidc.ClientContext(ctx, from.client), answer.Get("code"), oauth2.VerifierOption(a.Verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.ErrorCode != "" {
		return Proof{}, issuerRefused(refused.ErrorCode, refused.ErrorDescription)
	} else if err != nil {
		return Proof{}, fmt.Errorf("cannot get tokens from the issuer %s: %w", from.url, err)
	}
	idToken, _ := tokens.Extra("id_token").(string)
	all, err := from.verify(ctx, idToken, client.ClientID, 0)
	if err != nil {
		return Proof{}, err
	} else if all.text("nonce") != a.Nonce || cmp.Or(all.text("azp"), client.ClientID) != client.ClientID {
		return Proof{}, Refusal("the issuer's token belongs to another sign-in")
	}
	all, err = from.complete(ctx, c, all, tokens.AccessToken)
	return Proof{vouched: &vouched{from.url, client.ClientID, all, time.Now()}}, err
}

func issuerRefused(code, description string) Refusal {
	return Refusal(strings.TrimSuffix(fmt.Sprintf("the issuer refused the sign-in with %.60s: %.300s", code, description), ": "))
}

func (o *OIDC) secret(ctx context.Context, c *config.Config, name string) (string, error) {
	found, err := o.vault.Find(ctx, c.Secrets, name)
	if found == nil {
		return "", cmp.Or(err, hint.With(fmt.Errorf("the secret %s is not set", name), "set it, or remove oidc.console.client_secret from halter.yaml"))
	}
	return found.Token(ctx)
}

// complete returns the claims that name a person. Issuers differ in where they put those. An access token for this
// server comes first, so that the person is the same user here as in their MCP client. Otherwise the claims that the ID
// token lacks are taken from the issuer's UserInfo.
func (i *issuer) complete(ctx context.Context, c *config.Config, id claims, accessToken string) (claims, error) {
	if access, err := i.verify(ctx, accessToken, c.OIDC.Audience, 0); err == nil {
		if _, err := access.caller(c); err == nil {
			return access, nil
		}
	}
	wanted := c.OIDC.Claims
	lacks := func(name string) bool { return name != "" && id.find(name) == nil }
	provider, err := i.endpoints(ctx)
	if err != nil || provider.UserInfoURL == "" || !slices.ContainsFunc([]string{wanted.User, wanted.Tenant, wanted.Roles}, lacks) {
		return id, err
	}
	var info claims
	if err := i.get(ctx, provider.UserInfoURL, accessToken, &info); err != nil || info.text("sub") != id.text("sub") {
		i.log.Warn("the issuer's ID token lacks a claim that halter.yaml names, and its UserInfo cannot be used", "error", err)
		return id, nil
	}
	if id.text("email") != "" && id.text("email") != info.text("email") { // UserInfo vouches only for its own email.
		delete(info, "email_verified")
		delete(info, "xms_edov")
	}
	maps.Copy(info, id)
	return info, nil
}

// callerOf applies the current settings to what an issuer vouched for, so that an edit of them takes effect at once.
func (o *OIDC) callerOf(v *vouched) (Caller, error) {
	at := func(late time.Duration) (Caller, error) {
		c, from := o.current()
		if from == nil || c.OIDC.Console == nil || from.url != v.Issuer || c.OIDC.Console.ClientID != v.Client {
			return Caller{}, Refusal("the server no longer uses the issuer at which you signed in")
		} else if time.Since(v.At) > c.OIDC.Console.Lasts()+late {
			return Caller{}, Refusal("your sign-in has ended")
		}
		return v.Claims.caller(c)
	}
	caller, err := at(0)
	caller.Revoked = func(context.Context) bool {
		_, err := at(expiryGrace)
		return err != nil
	}
	return caller, err
}
