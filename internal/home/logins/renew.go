package logins

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/oauth"
)

const (
	// lease is how long other processes wait for one that died while it was renewing a token. It leaves time to store
	// the answer to a request that took all of its time.
	lease = oauth.Timeout + 20*time.Second
	// longestPause is the longest that a waiting process goes without looking for the new token.
	longestPause = 250 * time.Millisecond
)

// errOvertaken means that someone else is renewing the login, or has changed it.
var errOvertaken = errors.New("the login has just changed")

// withToken returns the record once it has a token that can be sent. rejected is a token that a server has refused, or "".
func (a *Account) withToken(ctx context.Context, r *record, rejected string) (*record, error) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		if r.login == nil {
			return nil, a.notLoggedIn(r)
		}
		token := r.login.Token
		usable := token.Valid() && token.Access != rejected
		switch {
		case usable && (token.Fresh() || !r.login.Renewable()):
			return r, nil
		case !r.login.Renewable() && token.Valid():
			return nil, a.noteNeed(ctx, r, needRefused, nil)
		case !r.login.Renewable():
			return nil, a.needed(r.reason())
		}
		renewed, err := a.renew(ctx, r)
		switch {
		case err == nil:
			return renewed, nil
		case usable && token.Valid() && !errors.Is(err, ErrNeeded):
			return r, nil // The old token still works, and a later request tries again.
		case !errors.Is(err, errOvertaken):
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("another process was still renewing the login: %w", context.Cause(ctx))
		}
		if r, err = a.read(ctx); err != nil {
			return nil, err
		}
	}
}

func (a *Account) notLoggedIn(r *record) error {
	if next := hint.Of(r.unreadable); next != "" { // A missing key or a newer halter has a better cure than a login.
		return fmt.Errorf("cannot read the login of %s: %w", a.key.Plugin, r.unreadable)
	}
	return a.needed(r.reason())
}

// noteNeed stores a need, and returns its error.
func (a *Account) noteNeed(ctx context.Context, r *record, why need, c *oauth.Challenge) error {
	if err := a.setNeed(ctx, r, why, c); err != nil {
		return err
	}
	return a.needed(r.reason())
}

// renew gets and stores a new token, unless another process is doing so. Once it has begun, it goes on even if the
// caller gives up, because the old refresh token may no longer work.
func (a *Account) renew(ctx context.Context, r *record) (*record, error) {
	s := a.store
	s.renewing.RLock()
	defer s.renewing.RUnlock()
	if s.closed {
		return nil, errors.New("halter is shutting down")
	} else if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease)
	defer cancel()
	if leased, err := s.db.LeaseLogin(ctx, r.row, lease); err != nil {
		return nil, err
	} else if !leased {
		return nil, errOvertaken
	}
	asking, stop := context.WithTimeout(ctx, oauth.Timeout)
	defer stop()
	login := *r.login
	token, failure := a.agent().Renew(asking, &login)
	refusal, refused := errors.AsType[*oauth.Refusal](failure)
	if failure == nil || refused {
		login.Token = token // A refusal leaves no token, so that a dead one is not sent again.
	}
	next, err := a.replace(ctx, r, &login)
	switch {
	case errors.Is(err, errOvertaken) && failure == nil:
		a.revokeAfterLogout(ctx, &login)
		return nil, err
	case err != nil:
		return nil, err
	case refused:
		why := needAgain
		if !login.Grant.NeedsPerson() {
			why = needRefused
		}
		if refusal.Code == "invalid_client" {
			a.forgetClient(ctx, &login)
		}
		return nil, fmt.Errorf("%w; %w", a.noteNeed(ctx, next, why, next.note.Challenge), refusal)
	case failure != nil:
		return nil, hint.Default(fmt.Errorf("cannot renew the token of %s: %w", a.key.Plugin, failure), "try again later; the login is kept")
	}
	return next, nil
}

// replace stores a login in place of the one that was leased. It tries until ctx ends, since nothing else holds the new
// refresh token.
func (a *Account) replace(ctx context.Context, r *record, login *oauth.Login) (*record, error) {
	sealed, err := seal(a.store, asLogin, a.key, login)
	if err != nil {
		return nil, err
	}
	for {
		replaced, err := a.store.db.ReplaceLogin(ctx, r.row, sealed)
		if replaced {
			row := *r.row
			row.Sealed = sealed
			return &record{row: &row, note: r.note, login: login}, nil
		} else if err == nil {
			return nil, errOvertaken
		}
		select {
		case <-time.After(longestPause):
		case <-ctx.Done():
			return nil, fmt.Errorf("cannot store the renewed token of %s: %w", a.key.Plugin, err)
		}
	}
}

// revokeAfterLogout revokes a token that arrived after its user had logged out.
func (a *Account) revokeAfterLogout(ctx context.Context, login *oauth.Login) {
	if r, err := a.read(ctx); err == nil && (r.row == nil || len(r.row.Sealed) == 0) {
		_ = a.agent().Revoke(ctx, login) // Nobody holds the token, so a failure leaves it unused.
	}
}
