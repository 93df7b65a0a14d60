// Package store is halter's database, in SQLite or PostgreSQL: the audit trail, tokens, approvals,
// memories, runs, sealed secrets and named sessions.
//
// The same SQL serves both databases. Statements write their arguments as ? or ?N, and run through exec, query or
// each. A column is BIGINT, BYTEA or TEXT. TEXT sorts by bytes, and holds UTF-8 without NUL.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
)

// An engine is what differs between the kinds of database.
type engine interface {
	// String names the database, without a password.
	fmt.Stringer
	// connect returns the database with its schema up to date.
	connect(context.Context) (*sql.DB, error)
	// bind rewrites a statement's placeholders.
	bind(statement string) string
	// limit sets the deadline for one statement or transaction.
	limit(context.Context) (context.Context, context.CancelFunc)
	// begin sets up a transaction that has just begun.
	begin(context.Context, *sql.Tx) error
	// now is an expression for the database's own time in milliseconds, which all replicas agree on.
	now() string
	// workflows opens the database where DBOS keeps its tables, and calls start to set them up.
	workflows(ctx context.Context, start func(Workflows) error) error
	// explain adds the next step to an error.
	explain(error) error
}

// migrationTime is how long opening a database may take, including its migration.
const migrationTime = 10 * time.Minute

// A DB is the database of one home. It is opened at first use, and again after a failure.
// Several processes may share it.
type DB struct {
	engine engine
	pin    *pin // nil if the audit trail is always in this database

	mu      sync.Mutex
	opening *attempt // the attempt that is under way, or that succeeded
	closed  bool

	prepared      sync.Map     // each *sql.Stmt by its text
	sessionsSwept atomic.Int64 // the hour in which expired sessions were last removed

	users int // how many callers of [Share] still use it; guarded by the lock of shared
}

// An attempt to open the database is shared by all callers, so that they do not each wait for a dead server.
type attempt struct {
	cancel context.CancelFunc
	done   chan struct{}
	db     *sql.DB
	err    error
}

// Open returns the database that c names, or else the SQLite file in home. It does not connect yet.
func Open(home config.Home, c *config.Config) *DB {
	d, url := &DB{engine: sqliteFile(home.Database())}, cmp.Or(home.DatabaseURL, c.Database)
	if url != "" {
		d.engine = &postgres{url: url, patience: serverPatience}
	}
	if home.Managed != "" {
		d.pin = &pin{home: home, own: cmp.Or(string(url), home.Database()), open: map[string]*DB{}}
	}
	return d
}

var shared = struct {
	sync.Mutex
	open map[string]*DB
}{open: map[string]*DB{}}

// Share is like [Open], but all callers in a process that name the same database share its connections. Each caller
// must close the result once.
func Share(home config.Home, c *config.Config) *DB {
	shared.Lock()
	defer shared.Unlock()
	name := cmp.Or(string(home.DatabaseURL), string(c.Database), home.Database())
	if shared.open[name] == nil {
		shared.open[name] = Open(home, c)
	}
	shared.open[name].users++
	return shared.open[name]
}

// stillShared removes one user of a shared database, and reports whether any remain.
func (d *DB) stillShared() bool {
	shared.Lock()
	defer shared.Unlock()
	if d.users--; d.users <= 0 {
		maps.DeleteFunc(shared.open, func(_ string, open *DB) bool { return open == d })
	}
	return d.users > 0
}

// OpenHome loads a home's config and opens its database. Its arguments are those of [config.Locate].
func OpenHome(dir, file string) (*DB, error) {
	home, state, err := config.Open(dir, file)
	if err != nil {
		return nil, err
	}
	return Open(home, state.Config), nil
}

// String returns the database's path, or its URL without the password.
func (d *DB) String() string { return d.engine.String() }

// Check returns an error if the database does not answer, or the one that holds the audit trail.
func (d *DB) Check(ctx context.Context) error {
	if _, err := query(ctx, d, scanValue[string], "SELECT hash FROM audit_chain"); err != nil {
		return err
	}
	trail, err := d.Trail()
	if err != nil || trail == d {
		return err
	}
	return hint.With(trail.Check(ctx), "it holds this machine's audit trail; ask the machine's administrator")
}

// absent reports whether the database is a file that does not exist yet. Readers check this to avoid creating the file.
func (d *DB) absent() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	file, ok := d.engine.(sqliteFile)
	if !ok || d.opening != nil {
		return false
	}
	_, err := os.Stat(string(file))
	return errors.Is(err, fs.ErrNotExist)
}

// Close closes the database.
func (d *DB) Close() error {
	if d.stillShared() {
		return nil
	}
	d.pin.close()
	d.mu.Lock()
	a := d.opening
	d.opening, d.closed = nil, true
	d.mu.Unlock()
	if a == nil {
		return nil
	}
	a.cancel()
	if <-a.done; a.db == nil {
		return nil
	}
	if file, ok := d.engine.(sqliteFile); ok {
		defer keepReserve(file.reserve())
	}
	return a.db.Close()
}

func (d *DB) open(ctx context.Context) (*sql.DB, error) {
	d.mu.Lock()
	if d.opening == nil && !d.closed {
		d.opening = d.attempt()
	}
	a := d.opening
	d.mu.Unlock()
	if a == nil {
		return nil, errors.New("the database is closed")
	}
	select {
	case <-a.done:
		return a.db, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *DB) attempt() *attempt {
	ctx, cancel := context.WithTimeout(context.Background(), migrationTime)
	a := &attempt{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(a.done)
		defer cancel()
		if a.db, a.err = d.engine.connect(ctx); a.err != nil {
			a.err = fmt.Errorf("cannot open the database %s: %w", d, d.engine.explain(a.err))
			d.mu.Lock()
			defer d.mu.Unlock()
			d.opening = nil
		}
	}()
	return a
}
