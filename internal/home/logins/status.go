package logins

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

// A need is a reason for which a user has to log in.
type need string

const (
	needFirst   need = "first"
	needAgain   need = "expired"
	needRefused need = "refused"
	needScopes  need = "scopes"
)

// ErrNeeded is what the error is when only a login can help.
var ErrNeeded = errors.New("needs a login")

// Command returns the command with which a user logs in to a plugin.
func Command(plugin string, user secrets.Owner) string {
	return fmt.Sprintf("halter login %s%s", plugin, userFlags(user))
}

func userFlags(user secrets.Owner) string {
	if user == Local {
		return ""
	}
	return " --tenant " + printable.Word(user.Tenant) + " --user " + printable.Word(user.User)
}

// needed returns the error for a need.
func (a *Account) needed(reason string) error {
	if a.isProvisional() {
		return hint.With(fmt.Errorf("the server %w: %s", ErrNeeded, reason), "run the command again")
	}
	return hint.With(fmt.Errorf("%s %w: %s", a.key.Plugin, ErrNeeded, reason), "%s", Command(a.key.Plugin, a.holder.Owner))
}

// reason says why the user has to log in. It is empty if nothing suggests that.
func (r *record) reason() string {
	switch {
	case r.unreadable != nil:
		return "the stored login cannot be read: " + r.unreadable.Error()
	case r.note.Need == needFirst || r.login == nil:
		return "not logged in"
	case !r.login.Token.Valid() && !r.login.Renewable() || r.note.Need == needAgain:
		return "the last login has expired"
	case r.note.Need == needRefused:
		return "the last login is no longer accepted"
	case r.note.Need == needScopes && r.note.Challenge != nil:
		return strings.TrimSuffix("the server wants more scopes: "+strings.Join(r.note.Challenge.Scopes, " "), ": ")
	}
	return ""
}

// A Status describes one user's login. It is safe to print.
type Status struct {
	Plugin string `json:"-"`
	secrets.Owner
	Issuer string   `json:"issuer,omitempty"`
	Scopes []string `json:"scopes,omitempty"`
	// Needed says why the user has to log in. It is empty for a user who is logged in.
	Needed string `json:"needed,omitempty"`
}

// Problem returns the error for a login that is needed, with the command that makes it. Otherwise it returns nil.
func (s Status) Problem() error {
	if s.Needed == "" {
		return nil
	}
	whose := ""
	if s.Owner != Local {
		whose = " for " + s.Who()
	}
	return hint.With(fmt.Errorf("%w%s: %s", ErrNeeded, whose, s.Needed), "%s", Command(s.Plugin, s.Owner))
}

// List returns the logins that are stored or were found to be needed. It contacts no server. addresses has an entry for
// each installed plugin, which is the address of its remote server or "".
func (s *Store) List(ctx context.Context, addresses map[string]string) (all []Status, err error) {
	rows, err := s.db.Logins(ctx)
	for _, row := range rows {
		address, installed := addresses[row.Plugin]
		if installed && (row.Target == target(serverTarget, address) || address == "" && strings.HasPrefix(row.Target, guestTarget)) {
			all = append(all, s.open(&row).status())
		}
	}
	return all, err
}

func (r *record) status() Status {
	s := Status{Plugin: r.row.Plugin, Owner: secrets.Owner{Tenant: r.row.Tenant, User: r.row.User}, Issuer: r.note.Issuer}
	s.Needed = r.reason()
	if r.login != nil {
		s.Scopes = r.login.Token.Scopes
	}
	return s
}

// Unreadable counts the logins that the master key does not open.
func (s *Store) Unreadable(ctx context.Context) (n int, err error) {
	rows, err := s.db.Logins(ctx)
	for _, row := range rows {
		if row.Plugin != "" && s.open(&row).unreadable != nil {
			n++
		}
	}
	return n, err
}

// ID tells an account from the others of its holder.
func (a *Account) ID() string { return a.key.Target }

// Status describes the account's login. It contacts no server. known is false if no login was ever made or asked for.
func (a *Account) Status(ctx context.Context) (_ Status, known bool, err error) {
	r, err := a.read(ctx)
	if err != nil {
		return Status{}, false, err
	}
	return Status{Plugin: a.key.Plugin, Owner: a.holder.Owner, Issuer: r.note.Issuer, Needed: r.reason()}, r.row != nil, nil
}

// SharedClient returns the client of the account's last login, with which other people can log in to the same server.
// It returns no client that logs in as a service, since that would give them the service's identity.
func (a *Account) SharedClient(ctx context.Context) (Options, error) {
	r, err := a.read(ctx)
	if err != nil {
		return Options{}, err
	}
	o := r.note.Options
	if o.Grant != "" && !o.Grant.NeedsPerson() {
		return Options{}, nil
	}
	return Options{ClientID: o.ClientID, ClientSecret: o.ClientSecret, ClientKey: o.ClientKey, ClientMetadata: o.ClientMetadata}, nil
}
