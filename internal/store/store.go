// Package store is halter's database: the audit trail, sealed secrets and named sessions.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/yamlfile"
)

//go:embed migrations/*.sql
var migrations embed.FS

// A DB is the database of one home. It is opened at first use, and again after a failure.
// Several processes may share it.
type DB struct {
	path string

	mu     sync.Mutex
	db     *sql.DB
	closed bool
}

// New returns the database in the file at path, and touches nothing yet.
func New(path string) *DB { return &DB{path: path} }

// Check opens the database, and reports what is wrong with it.
func (d *DB) Check(ctx context.Context) error {
	_, err := d.open(ctx)
	return err
}

// Close closes the database.
func (d *DB) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed = true; d.db == nil {
		return nil
	}
	return d.db.Close()
}

func (d *DB) open(ctx context.Context) (*sql.DB, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.db != nil {
		return d.db, nil
	} else if d.closed {
		return nil, errors.New("the database is closed")
	}
	db, err := d.connect(ctx)
	if err != nil {
		err = fmt.Errorf("cannot open the database %s: %w", d.path, err)
		if hint.Of(err) == "" {
			err = hint.With(err, "check the folder's permissions and free space")
		}
		return nil, err
	}
	d.db = db
	return db, nil
}

func (d *DB) connect(ctx context.Context) (*sql.DB, error) {
	if err := os.MkdirAll(filepath.Dir(d.path), 0o700); err != nil {
		return nil, err
	}
	// SQLite's busy timeout covers neither the switch to WAL nor two first migrations.
	lock := flock.New(d.path + ".setup")
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	// SQLite would make the file readable by all. An existing file is left unopened: closing it
	// would drop the locks that this process holds on it.
	if f, err := os.OpenFile(d.path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = f.Close()
	}
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(d.path), "/"), RawQuery: "_txlock=immediate" +
		"&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=secure_delete(FAST)"}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	// One connection makes this process's writers queue in Go, not sleep in SQLite's busy handler.
	db.SetMaxOpenConns(1)
	if err := migrate(ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithTableName("schema_version"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	current, newest, err := provider.GetVersions(ctx)
	if err != nil || current == newest {
		return err
	}
	if err := yamlfile.CheckFormat("it", int(current), int(newest)); err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// exec runs one statement, and returns how many rows it changed.
func (d *DB) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	db, err := d.open(ctx)
	if err != nil {
		return 0, err
	}
	result, err := db.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, fmt.Errorf("cannot write to the database %s: %w", d.path, err)
	}
	return result.RowsAffected()
}

// query returns what scan makes of each row.
func query[T any](ctx context.Context, d *DB, scan func(*sql.Rows) (T, error), statement string, args ...any) ([]T, error) {
	db, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := db.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, fmt.Errorf("cannot read the database %s: %w", d.path, err)
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		row, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
