package logins

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/oauth"
)

// A registration is a client that halter registered. All users and plugins of a home share it.
type registration struct {
	Client   oauth.Client `json:"client"`
	Redirect string       `json:"redirect,omitempty"`
}

func registrationKey(login *oauth.Login) store.LoginKey {
	return store.LoginKey{Target: target(clientTarget, string(login.Grant)+" "+login.Endpoints.Issuer)}
}

const bringAClient = "register halter with the service yourself, and give the client with --client-id; if the server takes an API key, send that with --header instead"

// chooseClient sets a login's client, in the order of preference that MCP gives.
func (a *Account) chooseClient(ctx context.Context, login *oauth.Login, o Options, s *oauth.Server, redirect string) (err error) {
	login.Client, login.ClientSecret = oauth.Client{ID: o.ClientID, Method: oauth.AuthNone}, cmp.Or(o.ClientKey, o.ClientSecret)
	if o.ClientKey != "" {
		login.Client.Method = oauth.AuthKey
	} else if o.ClientSecret != "" {
		login.Client.Method = s.SecretMethod()
	}
	switch {
	case o.ClientID != "" || login.Grant == oauth.AssertionGrant: // An assertion can identify the client too.
	case o.ClientMetadata != "" && s.MetadataDocuments:
		login.Client.ID = o.ClientMetadata
	case login.Grant == oauth.CredentialsGrant:
		return hint.With(errors.New("a service cannot log in without a client of its own"), "add --client-id, with --client-secret or --client-key")
	case s.Registration == "":
		return hint.With(errors.New("the authorization server does not let halter register itself"), bringAClient)
	default:
		login.ClientSecret = ""
		login.Client, err = a.register(ctx, login, s, redirect)
	}
	return err
}

// register returns the home's client at an authorization server, and registers one if there is none that fits.
func (a *Account) register(ctx context.Context, login *oauth.Login, s *oauth.Server, redirect string) (oauth.Client, error) {
	key := registrationKey(login)
	if kept := a.registration(ctx, key); kept != nil && kept.Redirect == redirect && !kept.Client.Expired() {
		return kept.Client, nil
	}
	client, err := a.agent().Register(ctx, s, login.Grant, redirect)
	if _, refused := errors.AsType[*oauth.Refusal](err); refused {
		return client, hint.With(fmt.Errorf("halter could not register itself: %w", err), bringAClient)
	} else if err != nil {
		return client, err
	}
	sealed, err := seal(a.store, asClient, key, registration{client, redirect})
	if err != nil {
		return client, err
	}
	return client, a.store.db.PutLogin(ctx, key, sealed, "")
}

// registration returns nil if none can be read, since a new one is as good.
func (a *Account) registration(ctx context.Context, key store.LoginKey) *registration {
	row, _ := a.store.db.Login(ctx, key)
	if row == nil {
		return nil
	}
	kept, _ := unseal[registration](a.store, asClient, key, row.Sealed)
	return kept
}

// forgetClient drops the registration that a login used. Logins that are stored have their own copies of it.
func (a *Account) forgetClient(ctx context.Context, login *oauth.Login) {
	ctx, key := context.WithoutCancel(ctx), registrationKey(login)
	if kept := a.registration(ctx, key); kept != nil && kept.Client.ID == login.Client.ID {
		_ = a.store.db.DeleteLogin(ctx, key) // If it stays, the next failure drops it.
	}
}
