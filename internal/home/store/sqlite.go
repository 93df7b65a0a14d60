package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/halter/halter/internal/message/hint"
)

// A sqliteFile is the path of a SQLite database.
type sqliteFile string

func (f sqliteFile) String() string             { return string(f) }
func (sqliteFile) bind(statement string) string { return statement }

// limit sets no deadline. The busy timeout is enough, and a context that can end costs a goroutine for each statement.
func (sqliteFile) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	return ctx, func() {}
}

func (sqliteFile) begin(context.Context, *sql.Tx) error { return nil }

func (sqliteFile) now() string { return "CAST(unixepoch('subsec') * 1000 AS INTEGER)" }

func (f sqliteFile) connect(ctx context.Context) (*sql.DB, error) {
	return f.open(ctx, func(db *sql.DB) error {
		// SQLite uses a primary key as the rowid, which needs no separate index, only if its type is spelled INTEGER.
		migrator, err := newMigrator(db, goose.DialectSQLite3, strings.NewReplacer(" BIGINT", " INTEGER", " BYTEA", " BLOB"))
		if err != nil {
			return err
		}
		return migrate(ctx, migrator)
	})
}

// checkpoints returns the path of DBOS's database. It is a separate file, so DBOS and halter do not wait for each other.
func (f sqliteFile) checkpoints() string {
	return filepath.Join(filepath.Dir(string(f)), "workflows.db")
}

func (f sqliteFile) workflows(ctx context.Context, start func(Workflows) error) error {
	_, err := sqliteFile(f.checkpoints()).open(ctx, func(db *sql.DB) error { return start(Workflows{SQLite: db}) })
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	// DBOS passes on only the text of SQLite's errors, so one hint has to cover them all.
	return hint.With(fmt.Errorf("%s: %w", f.checkpoints(), err), "if its disk has room, stop halter and delete that file; runs go on without it")
}

// open opens the file, and runs setUp under a lock that keeps other processes from doing the same.
func (f sqliteFile) open(ctx context.Context, setUp func(*sql.DB) error) (*sql.DB, error) {
	path := string(f)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// SQLite's busy timeout covers neither the switch to WAL nor two first migrations.
	lock := flock.New(path + ".setup")
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o066 != 0 {
		_ = os.Chmod(lock.Path(), info.Mode().Perm()) // All who share the database need its lock.
	}
	// Create the file here, because SQLite would make it readable by all. An existing file must not be opened:
	// closing it would drop the locks that this process holds on it.
	settings := "_txlock=immediate&_pragma=busy_timeout(10000)"
	if created, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = created.Close()
		if path != f.checkpoints() {
			settings += "&_auto_vacuum=INCREMENTAL" // for Shrink; only a new file can take this setting
			keepReserve(f.reserve())
		}
	}
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings +
		"&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=secure_delete(FAST)&_pragma=foreign_keys(ON)"}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	// With one connection, this process's writers queue in Go instead of sleeping in SQLite's busy handler.
	db.SetMaxOpenConns(1)
	if err := setUp(db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (f sqliteFile) explain(err error) error {
	if hint.Of(err) != "" || errors.Is(err, context.Canceled) {
		return err
	}
	if diskIsFull(err) {
		return hint.With(err, "free some space on the disk of %s, for example with `halter prune` or `halter audit prune --before 30d`; halter then carries on by itself", filepath.Dir(string(f)))
	}
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failure.Code() & 0xff {
		case codes.SQLITE_BUSY:
			return hint.With(err, "another program has held it for 10 seconds; end that program's transaction")
		case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
			return hint.With(err, "restore it from a backup, or move it away to start with an empty one")
		}
	}
	return hint.With(err, "check the folder's permissions and free space")
}

func diskIsFull(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && (failure.Code() == codes.SQLITE_FULL || failure.Code() == codes.SQLITE_IOERR_SHMSIZE) || errors.Is(err, syscall.ENOSPC)
}

// Snapshot writes a consistent copy of a SQLite database to a new file, while other processes go on writing. It
// returns false for PostgreSQL, and for a database that does not exist yet.
func (d *DB) Snapshot(ctx context.Context, path string) (bool, error) {
	if _, ok := d.engine.(sqliteFile); !ok || d.absent() {
		return false, nil
	}
	_, err := d.exec(ctx, "VACUUM INTO ?", path)
	return err == nil, err
}

// Examine is a slower [DB.Check] that also finds a database which refuses writes, and damage anywhere in a SQLite
// file. It changes nothing.
func (d *DB) Examine(ctx context.Context) error {
	if err := d.transact(ctx, func(ctx context.Context) error {
		_, err := d.exec(ctx, "UPDATE audit_chain SET hash = hash WHERE 1 = 0")
		return err
	}); err != nil {
		return err
	}
	file, ok := d.engine.(sqliteFile)
	if !ok {
		return nil
	}
	const firstFault = "SELECT quick_check FROM pragma_quick_check LIMIT 1"
	if found, err := query(ctx, d, scanValue[string], firstFault); err != nil {
		return err
	} else if found[0] != "ok" {
		return hint.With(fmt.Errorf("%s is damaged: %s", d, found[0]), "restore it from a backup, or move it away to start with an empty one")
	}
	if _, err := os.Stat(file.checkpoints()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return file.workflows(ctx, func(w Workflows) error {
		var found string
		if err := w.SQLite.QueryRowContext(ctx, firstFault).Scan(&found); err != nil {
			return err
		} else if found != "ok" {
			return fmt.Errorf("it is damaged: %s", found)
		}
		return w.Close()
	})
}
