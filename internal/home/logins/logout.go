package logins

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
)

// A Logout says what became of a login.
type Logout struct {
	// Done is false if the user was not logged in.
	Done bool
	// Unrevoked says why the tokens may still work, although halter no longer has them. It is
	// [errors.ErrUnsupported] if the authorization server offers no way to revoke them.
	Unrevoked error
}

// Logout deletes a login with the options that it was made with, and then asks the authorization server to revoke its tokens.
func (a *Account) Logout(ctx context.Context) (Logout, error) { return a.end(ctx, true) }

// Discard is [Account.Logout], except that nothing is left to say that the user needs a login.
func (a *Account) Discard(ctx context.Context) (Logout, error) { return a.end(ctx, false) }

func (a *Account) end(ctx context.Context, stillNeeded bool) (out Logout, err error) {
	db := a.store.db
	r, err := a.read(ctx)
	if err != nil || r.row == nil {
		return out, err
	}
	out.Done = len(r.row.Sealed) > 0
	err = db.Act(ctx, func(ctx context.Context) (event store.Record, err error) {
		if out.Done {
			event = a.event("logout", r.note.Issuer)
		}
		if stillNeeded {
			return event, db.PutLogin(ctx, a.key, nil, encode(note{Need: needFirst}))
		}
		return event, db.DeleteLogin(ctx, a.key)
	})
	if out.Unrevoked = r.unreadable; err == nil && r.login != nil && r.login.Token.Access != "" {
		out.Unrevoked = a.agent().Revoke(ctx, r.login)
	}
	return out, err
}

// Users returns everyone who has anything stored for a plugin.
func (s *Store) Users(ctx context.Context, plugin string) (users []secrets.Owner, err error) {
	rows, err := s.db.Logins(ctx)
	for _, row := range rows {
		if user := (secrets.Owner{Tenant: row.Tenant, User: row.User}); row.Plugin == plugin && (len(users) == 0 || users[len(users)-1] != user) {
			users = append(users, user)
		}
	}
	return users, err
}

// Sweep deletes the [Provisional] logins that a killed process left behind.
func (s *Store) Sweep(ctx context.Context) error {
	rows, err := s.db.Logins(ctx)
	for _, row := range rows {
		if strings.HasPrefix(row.Plugin, provisionalPrefix) && time.Since(row.Updated) > 24*time.Hour {
			err = errors.Join(err, s.db.DeleteLogin(ctx, row.LoginKey))
		}
	}
	return err
}
