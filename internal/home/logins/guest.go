package logins

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/internal/network/oauth"
)

// maxGuestLogins bounds the logins that one plugin can make halter keep for one user.
const maxGuestLogins = 16

var guestPlaceholder = regexp.MustCompile(placeholderPrefix + guestTarget + `[0-9a-f]{32}`)

// PlaceholderIn returns the placeholder of a guest's login that is in a request's Authorization header, or "".
func PlaceholderIn(header http.Header) string {
	for name, values := range header {
		if strings.EqualFold(name, "Authorization") { // A guest's header names come in any case.
			return guestPlaceholder.FindString(strings.Join(values, " "))
		}
	}
	return ""
}

// ByPlaceholder returns the holder's account for what [PlaceholderIn] found.
func (s *Store) ByPlaceholder(h Holder, placeholder string) *Account {
	return s.account(h, strings.TrimPrefix(placeholder, placeholderPrefix))
}

// Guest returns the account for a login that a Wasm plugin has described, and stores that description if it is new.
func (s *Store) Guest(ctx context.Context, h Holder, described oauth.Login) (*Account, error) {
	described.Scopes = slices.Sorted(slices.Values(oauth.Scopes(described.Scopes)))
	a := s.account(h, target(guestTarget, encode(described)))
	r, err := a.read(ctx)
	if err != nil || r.login != nil {
		return a, err
	}
	if hint.Of(r.unreadable) != "" {
		return nil, a.notLoggedIn(r)
	} else if r.row != nil { // It was sealed with a key that is gone.
		if err := s.db.DeleteLogin(ctx, a.key); err != nil {
			return nil, err
		}
	}
	issuer, err := hosts.ForURL(described.Endpoints.Token)
	if err != nil {
		return nil, fmt.Errorf("its token endpoint cannot be used: %w", err)
	}
	others, err := s.db.LoginsOf(ctx, h.Plugin, h.Tenant, h.User)
	if err == nil && len(others) >= maxGuestLogins {
		err = hint.With(fmt.Errorf("%s has reached the limit of %d logins for one user", h.Plugin, maxGuestLogins), "halter logout %s%s", h.Plugin, userFlags(h.Owner))
	}
	if err := cmp.Or(err, s.vault.EnsureKey(ctx)); err != nil {
		return nil, err
	}
	n := note{Issuer: issuer.String()}
	if described.Grant.NeedsPerson() {
		n.Need = needFirst
	}
	sealed, err := seal(s, asLogin, a.key, &described)
	if err != nil {
		return nil, err
	}
	return a, s.db.AddLogin(ctx, a.key, sealed, encode(n))
}

// Guests returns the accounts that a Wasm plugin has described for a holder. If some of them need a login, it returns only those.
func (s *Store) Guests(ctx context.Context, h Holder) ([]*Account, error) {
	rows, err := s.db.LoginsOf(ctx, h.Plugin, h.Tenant, h.User)
	var all, needed []*Account
	for _, row := range rows {
		if a := s.account(h, row.Target); a.isGuest() {
			if all = append(all, a); s.open(&row).reason() != "" {
				needed = append(needed, a)
			}
		}
	}
	if len(needed) > 0 {
		return needed, err
	}
	return all, err
}

// Token returns the account's token, after renewing it if that is due.
func (a *Account) Token(ctx context.Context) (oauth.Token, error) {
	r, err := a.read(ctx)
	if err == nil {
		r, err = a.withToken(ctx, r, "")
	}
	if err != nil {
		return oauth.Token{}, err
	}
	return r.login.Token, nil
}

func (a *Account) beginGuest(ctx context.Context, r *record) (*Attempt, error) {
	if r.login == nil {
		return nil, hint.With(fmt.Errorf("halter does not know how %s logs in", a.key.Plugin), "call the tool that needs the login first")
	}
	return a.start(ctx, &ticket{Login: r.login, Note: note{Issuer: r.note.Issuer}}, "")
}
