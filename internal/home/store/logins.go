package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// A LoginKey says whose login a row holds, and what for.
type LoginKey struct{ Plugin, Tenant, User, Target string }

func (k LoginKey) with(more ...any) []any {
	return append([]any{k.Plugin, k.Tenant, k.User, k.Target}, more...)
}

const loginIs = "plugin = ?1 AND tenant = ?2 AND user_name = ?3 AND target = ?4"

// A Login is a user's sealed tokens, and a note that holds no credential. Either may be empty.
type Login struct {
	LoginKey
	Sealed  []byte
	Note    string
	Updated time.Time
}

// Login returns one login, or nil.
func (d *DB) Login(ctx context.Context, key LoginKey) (*Login, error) {
	return first(d.logins(ctx, loginIs, key.with()...))
}

// Logins returns all logins, sorted by their keys.
func (d *DB) Logins(ctx context.Context) ([]Login, error) {
	return d.logins(ctx, "1 = 1 ORDER BY plugin, tenant, user_name, target")
}

// LoginsSince returns the logins that have changed at or after a time.
func (d *DB) LoginsSince(ctx context.Context, since time.Time) ([]Login, error) {
	return d.logins(ctx, "updated >= ?", since.Unix())
}

// LoginsOf returns one user's logins for a plugin.
func (d *DB) LoginsOf(ctx context.Context, plugin, tenant, user string) ([]Login, error) {
	return d.logins(ctx, "plugin = ? AND tenant = ? AND user_name = ? ORDER BY target", plugin, tenant, user)
}

func (d *DB) logins(ctx context.Context, where string, args ...any) ([]Login, error) {
	if d.absent() {
		return nil, nil
	}
	return query(ctx, d, func(rows *sql.Rows) (l Login, err error) {
		var updated int64
		err = rows.Scan(&l.Plugin, &l.Tenant, &l.User, &l.Target, &l.Sealed, &l.Note, &updated)
		l.Updated = time.Unix(updated, 0)
		return l, err
	}, "SELECT plugin, tenant, user_name, target, sealed, note, updated FROM logins WHERE "+where, args...)
}

const insertLogin = `INSERT INTO logins (plugin, tenant, user_name, target, sealed, note, updated, leased) VALUES (?, ?, ?, ?, ?, ?, ?, 0)
	ON CONFLICT (plugin, tenant, user_name, target) `

// AddLogin stores a login, unless there is one of that key.
func (d *DB) AddLogin(ctx context.Context, key LoginKey, sealed []byte, note string) error {
	_, err := d.exec(ctx, insertLogin+"DO NOTHING", key.with(sealed, note, time.Now().Unix())...)
	return err
}

const updateNote = "DO UPDATE SET note = excluded.note, updated = excluded.updated"

// PutLogin stores a login, replacing any of that key.
func (d *DB) PutLogin(ctx context.Context, key LoginKey, sealed []byte, note string) error {
	_, err := d.exec(ctx, insertLogin+updateNote+", sealed = excluded.sealed, leased = 0", key.with(append([]byte{}, sealed...), note, time.Now().Unix())...)
	return err
}

// NoteLogin sets the note of a login, and creates the row if there is none. It does nothing unless the login's
// tokens are still those in sealed, since the note is about them.
func (d *DB) NoteLogin(ctx context.Context, key LoginKey, sealed []byte, note string) error {
	_, err := d.exec(ctx, insertLogin+updateNote+" WHERE logins.sealed = ?", key.with([]byte{}, note, time.Now().Unix(), append([]byte{}, sealed...))...)
	return err
}

// LeaseLogin gives the caller the sole right to renew a login for a while, and reports whether it did. It does not if
// someone else has that right, or if the login has changed since it was read.
func (d *DB) LeaseLogin(ctx context.Context, was *Login, lease time.Duration) (bool, error) {
	statement := fmt.Sprintf("UPDATE logins SET leased = %s + %d WHERE %s AND sealed = ?5 AND leased < %[1]s", d.engine.now(), lease.Milliseconds(), loginIs)
	changed, err := d.exec(ctx, statement, was.with(was.Sealed)...)
	return changed > 0, err
}

// ReplaceLogin stores new tokens and ends the lease, and reports whether it did. It does not if the login's tokens
// have changed since they were read, as they do at a logout.
func (d *DB) ReplaceLogin(ctx context.Context, was *Login, sealed []byte) (bool, error) {
	changed, err := d.exec(ctx, "UPDATE logins SET sealed = ?6, leased = 0, updated = ?7 WHERE "+loginIs+" AND sealed = ?5",
		was.with(was.Sealed, append([]byte{}, sealed...), time.Now().Unix())...)
	return changed > 0, err
}

// DeleteLogin removes a login.
func (d *DB) DeleteLogin(ctx context.Context, key LoginKey) error {
	_, err := d.exec(ctx, "DELETE FROM logins WHERE "+loginIs, key.with()...)
	return err
}
