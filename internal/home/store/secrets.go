package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"
)

// A Secret is a sealed value and the hosts that it is bound to.
type Secret struct {
	Name   string
	Hosts  []string
	Sealed []byte
}

// PutSecret stores s, replacing any secret of that name.
func (d *DB) PutSecret(ctx context.Context, s Secret) error {
	_, err := d.exec(ctx, `INSERT INTO secrets (name, hosts, sealed, updated) VALUES (?, ?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET hosts = excluded.hosts, sealed = excluded.sealed, updated = excluded.updated`,
		s.Name, strings.Join(s.Hosts, " "), s.Sealed, time.Now().Unix())
	return err
}

// Secret returns the secret of that name, or nil.
func (d *DB) Secret(ctx context.Context, name string) (*Secret, error) {
	return first(query(ctx, d, scanSecret, "SELECT name, hosts, sealed FROM secrets WHERE name = ?", name))
}

// FirstSecret returns the secret with the earliest of three names that has one, or nil.
func (d *DB) FirstSecret(ctx context.Context, names [3]string) (*Secret, error) {
	const statement = "SELECT name, hosts, sealed FROM secrets WHERE name IN (?, ?, ?)"
	d.prepare(ctx, statement)
	found, err := query(ctx, d, scanSecret, statement, names[0], names[1], names[2])
	slices.SortFunc(found, func(a, b Secret) int { return slices.Index(names[:], a.Name) - slices.Index(names[:], b.Name) })
	return first(found, err)
}

// Secrets returns all secrets, sorted by name.
func (d *DB) Secrets(ctx context.Context) ([]Secret, error) {
	return query(ctx, d, scanSecret, "SELECT name, hosts, sealed FROM secrets ORDER BY name")
}

// SecretsSince returns the secrets that were stored at or after a time.
func (d *DB) SecretsSince(ctx context.Context, since time.Time) ([]Secret, error) {
	return query(ctx, d, scanSecret, "SELECT name, hosts, sealed FROM secrets WHERE updated >= ?", since.Unix())
}

// WithSecrets calls do with all secrets, in a transaction. No other call of WithSecrets runs until that transaction ends.
func (d *DB) WithSecrets(ctx context.Context, do func(context.Context, []Secret) error) error {
	return d.transact(ctx, func(ctx context.Context) error {
		if _, concurrent := d.engine.(*postgres); concurrent {
			if _, err := d.exec(ctx, "LOCK TABLE secrets IN SHARE ROW EXCLUSIVE MODE"); err != nil {
				return err
			}
		}
		all, err := d.Secrets(ctx)
		if err != nil {
			return err
		}
		return do(ctx, all)
	})
}

// DeleteSecret removes a secret, and reports whether there was one.
func (d *DB) DeleteSecret(ctx context.Context, name string) (bool, error) {
	n, err := d.exec(ctx, "DELETE FROM secrets WHERE name = ?", name)
	return n > 0, err
}

func scanSecret(rows *sql.Rows) (Secret, error) {
	var s Secret
	var hosts string
	err := rows.Scan(&s.Name, &hosts, &s.Sealed)
	s.Hosts = strings.Fields(hosts)
	return s, err
}
