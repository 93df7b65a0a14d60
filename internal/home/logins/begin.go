package logins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/oauth"
)

// Patience is how long a person has between [Account.Begin] and [Account.Finish].
const Patience = 10 * time.Minute

// Options are a person's choices for a login. The next login repeats them, unless it names a client of its own.
type Options struct {
	// Grant is empty for the usual login in a browser.
	Grant oauth.Grant `json:"grant,omitempty"`
	// ClientID names a client that a person registered. ClientSecret or ClientKey names the secret that it proves itself with.
	ClientID     string `json:"client_id,omitempty"`
	ClientSecret string `json:"client_secret,omitempty"`
	ClientKey    string `json:"client_key,omitempty"`
	// ClientMetadata is the URL of a document that describes the client.
	ClientMetadata string `json:"client_metadata,omitempty"`
	// Assertion names the secret that holds the JWT of an [oauth.AssertionGrant]. If Provider names an identity
	// provider, that JWT is an ID token which it issued to ProviderClientID.
	Assertion        string `json:"assertion,omitempty"`
	Provider         string `json:"provider,omitempty"`
	ProviderClientID string `json:"provider_client_id,omitempty"`
	// Callback is passed to the function that [Account.Begin] is given.
	Callback string `json:"callback,omitempty"`
	// Scopes take the place of those that the server suggests, and of those of the last login.
	Scopes []string `json:"-"`
}

// An Attempt is a login that has begun.
type Attempt struct {
	// Issuer is the authorization server, and Scopes are what it is asked for.
	Issuer string
	Scopes []string
	// Page is where the person agrees. It is empty if the login needed no person, and is complete.
	Page string
	// Code is what the person enters there. If it is empty, the page redirects to the callback instead.
	Code string
	// OffersDevice says that the server would also take [oauth.DeviceGrant].
	OffersDevice bool
	// Ticket is for [Account.Finish]. It is sealed, and works only for the same account.
	Ticket []byte
}

// A ticket is all that the second step of a login needs.
type ticket struct {
	Login         *oauth.Login         `json:"login"`
	Note          note                 `json:"note"`
	Authorization *oauth.Authorization `json:"authorization,omitempty"`
	Device        *oauth.DeviceCode    `json:"device,omitempty"`
	Expires       time.Time            `json:"expires"`
}

// ErrNotAsked means that a server neither asks for a login nor says how to make one.
var ErrNotAsked = errors.New("asks for no login")

// Begin starts a login. If a browser has to come back, Begin calls listen with [Options.Callback], for the address at
// which the caller awaits it. Any earlier login stays in use until the new one is complete.
func (a *Account) Begin(ctx context.Context, o Options, listen func(callback string) (redirect string, err error)) (*Attempt, error) {
	r, err := a.read(ctx)
	if err != nil {
		return nil, err
	} else if err := a.store.vault.EnsureKey(ctx); err != nil {
		return nil, err
	} else if a.isGuest() {
		return a.beginGuest(ctx, r)
	}
	resource, wanted, err := a.discover(ctx, r.note.Challenge)
	if err != nil {
		return nil, err
	}
	server := &resource.Server
	if o, err = a.repeat(o, r.note, server.Issuer); err != nil {
		return nil, err
	}
	login := &oauth.Login{Endpoints: server.Endpoints, Resource: resource.ID, Assertion: o.Assertion}
	if login.Grant, err = chooseGrant(o.Grant, server); err != nil {
		return nil, err
	}
	login.Scopes = chooseScopes(o.Scopes, wanted, r.note, resource, login.Grant)
	var redirect string
	if login.Grant == oauth.CodeGrant {
		if redirect, err = listen(o.Callback); err != nil {
			return nil, err
		}
	}
	err = a.chooseClient(ctx, login, o, server, redirect)
	if _, refused := errors.AsType[*oauth.Refusal](err); refused && resource.Guessed {
		return nil, hint.With(errors.New("the server answers 401, and shows no sign of OAuth"),
			"it probably takes an API key; add it with --secret NAME, or with --header 'HEADER: {NAME}'")
	} else if err != nil {
		return nil, err
	}
	if resource.DPoP {
		if login.ProofKey, err = oauth.NewProofKey(); err != nil {
			return nil, err
		}
	}
	if o.Provider != "" {
		provider, err := a.agent().DiscoverIssuer(ctx, o.Provider)
		if err != nil {
			return nil, err
		}
		login.Provider = &oauth.Provider{TokenEndpoint: provider.Token, ClientID: o.ProviderClientID}
	}
	return a.start(ctx, &ticket{Login: login, Note: note{Issuer: server.Issuer, Scopes: login.Scopes, Options: o}}, redirect)
}

// discover returns the server's metadata, and the scopes that its challenge names. c is the last challenge, or nil.
func (a *Account) discover(ctx context.Context, c *oauth.Challenge) (_ *oauth.Resource, wanted []string, err error) {
	if c == nil {
		if c, err = a.agent().Probe(ctx, a.address); err != nil {
			return nil, nil, err
		}
	}
	challenge := *cmp.Or(c, &oauth.Challenge{})
	resource, err := a.agent().Discover(ctx, a.address, challenge)
	if err == nil && resource.Guessed && c == nil {
		err = fmt.Errorf("the server %w", ErrNotAsked)
	}
	return resource, challenge.Scopes, err
}

// repeat fills options in from those of the last login.
func (a *Account) repeat(o Options, last note, issuer string) (Options, error) {
	if o.ClientID != "" || o.ClientMetadata != "" || o.Assertion != "" {
		return o, nil
	} else if last.Options.ClientID != "" && last.Issuer != issuer {
		return o, hint.With(fmt.Errorf("the server now names the authorization server %.200q, and its client was registered at %.200q", issuer, last.Issuer),
			"give the new client with --client-id, or forget the old one: halter logout %s%s", a.key.Plugin, userFlags(a.holder.Owner))
	}
	same := last.Options
	if same.Grant == oauth.DeviceGrant { // That choice was about the machine, and not about the client.
		same.Grant = ""
	}
	same.Grant, same.Callback, same.Scopes = cmp.Or(o.Grant, same.Grant), cmp.Or(o.Callback, same.Callback), o.Scopes
	return same, nil
}

func chooseGrant(chosen oauth.Grant, s *oauth.Server) (oauth.Grant, error) {
	inBrowser := s.Authorization != "" && (len(s.Grants) == 0 || slices.Contains(s.Grants, oauth.CodeGrant))
	switch {
	case chosen == oauth.DeviceGrant && s.Device == "":
		return "", hint.With(errors.New("the authorization server does not offer a login with a code"), "use --no-browser in place of --device")
	case chosen != "":
		return chosen, nil
	case !inBrowser && s.Device != "":
		return oauth.DeviceGrant, nil
	case !inBrowser:
		return "", hint.With(errors.New("the authorization server does not offer a login in a browser"), "log in as a service, with --client-credentials or --assertion")
	case !slices.Contains(s.PKCE, "S256"):
		return "", hint.With(errors.New("the authorization server does not say that it supports PKCE with S256, without which a login could be stolen"), "tell the server's operator")
	}
	return oauth.CodeGrant, nil
}

func chooseScopes(chosen, wanted []string, last note, r *oauth.Resource, grant oauth.Grant) []string {
	scopes := chosen
	if len(scopes) == 0 {
		if last.Issuer == r.Server.Issuer {
			scopes = last.Scopes
		}
		// The last login's scopes may be fewer on purpose, so only a demand for more adds to them.
		if len(scopes) == 0 || last.Need == needScopes {
			scopes = oauth.Scopes(scopes, wanted)
		}
		if len(scopes) == 0 {
			scopes = r.Scopes
		}
	}
	if grant.NeedsPerson() && slices.Contains(r.Server.Scopes, oauth.OfflineScope) {
		return oauth.Scopes(scopes, []string{oauth.OfflineScope})
	}
	return oauth.Scopes(scopes)
}

// start sends the first request of the ticket's grant.
func (a *Account) start(ctx context.Context, t *ticket, redirect string) (_ *Attempt, err error) {
	login := t.Login
	attempt := &Attempt{Issuer: t.Note.Issuer, Scopes: login.Scopes, OffersDevice: login.Endpoints.Device != ""}
	switch login.Grant {
	case oauth.CodeGrant:
		t.Authorization, attempt.Page = login.Authorize(redirect)
	case oauth.DeviceGrant:
		if t.Device, err = a.agent().Device(ctx, login); err != nil {
			a.forgetClient(ctx, login)
			return nil, err
		}
		attempt.Page, attempt.Code = t.Device.Page, t.Device.Code
	default:
		if login.Token, err = a.agent().Renew(ctx, login); err != nil {
			return nil, err
		}
		return attempt, a.put(ctx, login, t.Note, a.event("login", t.Note.Issuer))
	}
	t.Expires = time.Now().Add(Patience)
	attempt.Ticket, err = seal(a.store, asTicket, a.key, t)
	return attempt, err
}

// Finish completes an attempt. query is that of the address to which the browser came back. For an attempt with a
// code it is nil, and Finish waits for the person. After [oauth.ErrOtherLogin], the ticket can be used again.
func (a *Account) Finish(ctx context.Context, sealed []byte, query url.Values) error {
	t, err := unseal[ticket](a.store, asTicket, a.key, sealed)
	if err != nil {
		return fmt.Errorf("cannot go on with that login: %w", err)
	}
	late := fmt.Errorf("the login was not completed within %.0f minutes", Patience.Minutes())
	if time.Now().After(t.Expires) {
		return late
	}
	if t.Device != nil {
		waiting, cancel := context.WithDeadlineCause(ctx, t.Expires, late)
		defer cancel()
		t.Login.Token, err = a.agent().Await(waiting, t.Login, t.Device)
	} else {
		t.Login.Token, err = a.agent().Exchange(ctx, t.Login, t.Authorization, query)
	}
	if err != nil {
		return err
	}
	return a.put(ctx, t.Login, t.Note, a.event("login", t.Note.Issuer))
}

// Abandon is for an attempt that failed, or to which no browser came back. The authorization server may have dropped
// halter's registration, which it tells only the browser. So the next login registers again.
func (a *Account) Abandon(ctx context.Context, sealed []byte) {
	if t, err := unseal[ticket](a.store, asTicket, a.key, sealed); err == nil {
		a.forgetClient(ctx, t.Login)
	}
}

// KeepAs moves the login of a [Provisional] account to an installed plugin.
func (a *Account) KeepAs(ctx context.Context, plugin string) error {
	r, err := a.read(ctx)
	if err != nil || r.login == nil {
		return cmp.Or(err, r.unreadable)
	}
	holder := a.holder
	holder.Plugin = plugin
	kept := a.store.account(holder, a.key.Target)
	return a.store.db.Act(ctx, func(ctx context.Context) (store.Record, error) {
		if err := kept.put(ctx, r.login, r.note, kept.event("login", r.note.Issuer)); err != nil {
			return store.Record{}, err
		}
		return store.Record{}, a.store.db.DeleteLogin(ctx, a.key)
	})
}
