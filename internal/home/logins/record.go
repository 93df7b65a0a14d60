package logins

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/network/oauth"
)

// format is the version of all JSON that this package stores.
const format = 1

type versioned[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

func encode[T any](value T) string { return plainjson.Of(versioned[T]{format, value}) }

func decode[T any](data []byte) (T, error) {
	var stored versioned[T]
	err := json.Unmarshal(data, &stored)
	if newer := yamlfile.CheckFormat("it", stored.Format, format); newer != nil {
		err = newer
	}
	return stored.Value, err
}

// label binds a sealed value to its use and its row, so that editing the database cannot hand it to someone else.
func label(use string, key store.LoginKey) string {
	return fmt.Sprintf("%s %q %q %q %q", use, key.Plugin, key.Tenant, key.User, key.Target)
}

func seal[T any](s *Store, use string, key store.LoginKey, value T) ([]byte, error) {
	return s.vault.Seal(label(use, key), []byte(encode(value)))
}

func unseal[T any](s *Store, use string, key store.LoginKey, sealed []byte) (*T, error) {
	data, err := s.vault.Unseal(label(use, key), sealed)
	if err != nil {
		return nil, err
	}
	value, err := decode[*T](data)
	if err != nil {
		return nil, err
	}
	return value, nil
}

// The uses of sealed values.
const (
	asLogin  = "login"
	asTicket = "ticket"
	asClient = "client"
)

// A note is what the next login has to know. It holds no credential, so it is written and read without the master key.
type note struct {
	Need need `json:"need,omitempty"`
	// Challenge is what the server said when the need arose.
	Challenge *oauth.Challenge `json:"challenge,omitempty"`
	// The rest describes the last login that succeeded.
	Issuer  string   `json:"issuer,omitempty"`
	Scopes  []string `json:"scopes,omitempty"`
	Options Options  `json:"options,omitzero"`
}

// A record is an account's row, as it was read.
type record struct {
	// row is nil if nothing is stored.
	row  *store.Login
	note note
	// login is nil if the user is not logged in, or if unreadable is set.
	login      *oauth.Login
	unreadable error
}

func (a *Account) read(ctx context.Context) (*record, error) {
	row, err := a.store.db.Login(ctx, a.key)
	if row == nil {
		return &record{}, err
	}
	return a.store.open(row), nil
}

func (s *Store) open(row *store.Login) *record {
	r := &record{row: row}
	if r.note, r.unreadable = decode[note]([]byte(row.Note)); r.unreadable == nil && len(row.Sealed) > 0 {
		r.login, r.unreadable = unseal[oauth.Login](s, asLogin, row.LoginKey, row.Sealed)
	}
	return r
}

// put stores a login in place of any other, together with its audit record. login may be nil.
func (a *Account) put(ctx context.Context, login *oauth.Login, n note, event store.Record) (err error) {
	var sealed []byte
	if login != nil {
		if sealed, err = seal(a.store, asLogin, a.key, login); err != nil {
			return err
		}
	}
	return a.store.db.Act(context.WithoutCancel(ctx), func(ctx context.Context) (store.Record, error) {
		return event, a.store.db.PutLogin(ctx, a.key, sealed, encode(n))
	})
}

// setNeed notes why a login is needed, or with "" that none is. The scopes of earlier challenges stay wanted.
func (a *Account) setNeed(ctx context.Context, r *record, why need, c *oauth.Challenge) error {
	if c != nil && r.note.Challenge != nil {
		c.Scopes = oauth.Scopes(r.note.Challenge.Scopes, c.Scopes)
	}
	r.note.Need, r.note.Challenge = why, c
	was := cmp.Or(r.row, &store.Login{})
	if was.Note == encode(r.note) {
		return nil
	}
	return a.store.db.NoteLogin(context.WithoutCancel(ctx), a.key, was.Sealed, encode(r.note))
}
