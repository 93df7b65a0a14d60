package store

import (
	"context"
	"fmt"

	"github.com/halter/halter/internal/hint"
)

// Snapshot writes a SQLite database to a new file, as of one moment. Other processes go on
// writing meanwhile. It reports false for PostgreSQL, and for a database that nothing has made yet.
func (d *DB) Snapshot(ctx context.Context, path string) (bool, error) {
	if _, ok := d.engine.(sqliteFile); !ok || d.absent() {
		return false, nil
	}
	_, err := d.exec(ctx, "VACUUM INTO ?", path)
	return err == nil, err
}

// Examine reports what [DB.Check] is too quick to see: a database that takes no writes, and
// damage anywhere in a SQLite file. It changes nothing.
func (d *DB) Examine(ctx context.Context) error {
	if _, err := d.exec(ctx, "UPDATE audit_chain SET hash = hash WHERE 1 = 0"); err != nil {
		return err
	}
	if _, ok := d.engine.(sqliteFile); !ok {
		return nil
	}
	found, err := query(ctx, d, scanText, "SELECT quick_check FROM pragma_quick_check LIMIT 1")
	if err == nil && found[0] != "ok" {
		err = hint.With(fmt.Errorf("%s is damaged: %s", d, found[0]), "restore it from a backup, or move it away to start with an empty one")
	}
	return err
}
