package logins

import (
	"net/http"

	"github.com/halter/halter/internal/network/oauth"
)

const placeholderPrefix = "halter_login_"

// Placeholder returns the text that stands for the account's token.
func (a *Account) Placeholder() string { return placeholderPrefix + a.key.Target }

// A Sender sends a request, with the token in place of [Account.Placeholder] in its Authorization header. If the token
// is empty, the request has no such header.
type Sender func(*http.Request, oauth.Token) (*http.Response, error)

// Send sends a request with the account's token, if it has one. A request that is answered with 401 has not been
// carried out, so Send renews the token and repeats it once. A remote server's demand for a login is [ErrNeeded].
func (a *Account) Send(req *http.Request, send Sender) (*http.Response, error) {
	ctx := req.Context()
	r, err := a.read(ctx)
	if err != nil {
		return nil, err
	} else if r.login == nil && r.unreadable == nil && !a.isGuest() {
		return a.sendWithoutToken(req, r, send)
	} else if r, err = a.withToken(ctx, r, ""); err != nil {
		return nil, err
	}
	repeatable := req.Body == nil || req.Body == http.NoBody || req.GetBody != nil
	for again, renewed, gotNonce := false, false, false; ; again = true {
		resp, err := a.sendOnce(req, again, r.login, send)
		if err != nil {
			return nil, err
		} else if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
			if r.note.Need == needRefused && resp.StatusCode < http.StatusMultipleChoices {
				_ = a.setNeed(ctx, r, "", nil) // The note only informs people, and the next request tries again.
			}
			return resp, nil
		}
		c := oauth.ReadChallenge(resp.Header)
		switch unauthorized := resp.StatusCode == http.StatusUnauthorized; {
		case c.Error == "insufficient_scope" && !a.isGuest():
			resp.Body.Close()
			return nil, a.noteNeed(ctx, r, needScopes, &c)
		case !unauthorized || !repeatable || a.isGuest() && (renewed || !r.login.Renewable()):
			return resp, nil
		}
		switch resp.Body.Close(); {
		case c.Error == "use_dpop_nonce" && !gotNonce:
			gotNonce = true
		case renewed || !r.login.Renewable():
			return nil, a.noteNeed(ctx, r, needRefused, &c)
		default:
			if r, err = a.withToken(ctx, r, r.login.Token.Access); err != nil {
				return nil, err
			}
			renewed = true
		}
	}
}

func (a *Account) sendOnce(req *http.Request, again bool, login *oauth.Login, send Sender) (_ *http.Response, err error) {
	req = req.Clone(req.Context())
	if again && req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	if req.Header == nil {
		req.Header = http.Header{}
	}
	known, _ := a.store.nonces.Load(a.key)
	nonce, _ := known.(string)
	if !a.isGuest() { // A guest has written the placeholder itself.
		if err := login.Authenticate(req, a.Placeholder(), nonce); err != nil {
			return nil, err
		}
	}
	resp, err := send(req, login.Token)
	if err == nil && login.Token.Bound && resp.Header.Get(oauth.NonceHeader) != "" {
		a.store.nonces.Store(a.key, resp.Header.Get(oauth.NonceHeader))
	}
	return resp, err
}

func (a *Account) sendWithoutToken(req *http.Request, r *record, send Sender) (*http.Response, error) {
	resp, err := send(req, oauth.Token{})
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	c := oauth.ReadChallenge(resp.Header)
	if a.HasKey && c.Metadata == "" {
		return resp, nil
	}
	resp.Body.Close()
	return nil, a.noteNeed(req.Context(), r, needFirst, &c)
}
