package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
)

const (
	// serverPatience is how long a statement or a transaction may take, including the wait for a connection.
	serverPatience = 10 * time.Second
	maxConnections = 8
	migrationLock  = 0x68616c746572 // "halter"
	workflowsLock  = migrationLock + 1
	appendLock     = migrationLock + 2
)

var errNoAnswer = errors.New("the server did not answer in time")

// postgres is a database on a PostgreSQL server.
type postgres struct {
	url      config.DatabaseURL
	patience time.Duration
	// urlOnly ignores the session's settings in variables such as PGOPTIONS, which could name other tables.
	urlOnly bool
	// pooled is set once a connection has turned out to end at a pooler such as PgBouncer. A pooler may run each
	// transaction in another session of the server, so nothing may be kept in a session.
	pooled atomic.Bool
}

func (p *postgres) String() string { return p.url.String() }

func (p *postgres) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, p.patience, errNoAnswer)
}

// bind turns ? and ?N into $N, except inside quotes. As in SQLite, a bare ? gets the number after the highest so far.
func (*postgres) bind(statement string) string {
	out := make([]byte, 0, len(statement)+16)
	highest, quoted := 0, false
	for i := 0; i < len(statement); i++ {
		c := statement[i]
		if quoted = quoted != (c == '\''); quoted || c != '?' {
			out = append(out, c)
			continue
		}
		n := 0
		for ; i+1 < len(statement) && '0' <= statement[i+1] && statement[i+1] <= '9'; i++ {
			n = 10*n + int(statement[i+1]-'0')
		}
		if n == 0 {
			n = highest + 1
		}
		highest = max(highest, n)
		out = strconv.AppendInt(append(out, '$'), int64(n), 10)
	}
	return string(out)
}

func (*postgres) now() string { return "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)" }

func (p *postgres) settings() (*pgxpool.Config, error) {
	settings, err := pgxpool.ParseConfig(string(p.url))
	if unparsed, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		unparsed.ConnString = p.String() // pgx does not promise to hide every password
	}
	if err != nil {
		return nil, hint.With(err, "correct database in halter.yaml")
	}
	if _, given, _ := strings.Cut(string(p.url), "?"); p.urlOnly {
		named, _ := url.ParseQuery(given)
		maps.DeleteFunc(settings.ConnConfig.RuntimeParams, func(name, _ string) bool { return !named.Has(name) })
	}
	// The timeout applies to each host. It is half of the total, so that there is time to try a second host.
	settings.ConnConfig.ConnectTimeout = cmp.Or(settings.ConnConfig.ConnectTimeout, p.patience/2)
	settings.ConnConfig.RuntimeParams["application_name"] = cmp.Or(settings.ConnConfig.RuntimeParams["application_name"], "halter")
	settings.MaxConns, settings.MaxConnIdleTime = maxConnections, time.Minute
	settings.BeforeConnect, settings.AfterConnect = p.beforeConnect, p.afterConnect
	return settings, nil
}

// beforeConnect turns off named prepared statements behind a pooler, because they belong to a session.
func (p *postgres) beforeConnect(_ context.Context, c *pgx.ConnConfig) error {
	if p.pooled.Load() && c.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		c.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return nil
}

// afterConnect limits the session's idle transactions, unless the connection ends at a pooler. A pooler gives itself
// away by announcing a process id that is not the server's.
func (p *postgres) afterConnect(ctx context.Context, conn *pgx.Conn) error {
	direct, err := conn.Exec(ctx, fmt.Sprintf("SELECT %s WHERE pg_backend_pid() = %d", p.idleLimit(false), conn.PgConn().PID()))
	if err == nil && direct.RowsAffected() == 0 {
		if p.pooled.Store(true); conn.Config().DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
			err = driver.ErrBadConn // database/sql connects again
		}
	}
	if err != nil {
		_ = conn.Close(ctx)
	}
	return err
}

// idleLimit is an expression that makes a process that freezes in a transaction lose its locks before other processes
// give up waiting for them. It applies to the current transaction if local is set, and otherwise to the session.
func (p *postgres) idleLimit(local bool) string {
	return fmt.Sprintf("set_config('idle_in_transaction_session_timeout', '%d', %t)", p.patience.Milliseconds()/2, local)
}

func (p *postgres) begin(ctx context.Context, tx *sql.Tx) (err error) {
	if p.pooled.Load() {
		_, err = tx.ExecContext(ctx, "SELECT "+p.idleLimit(true))
	}
	return err
}

func (p *postgres) workflows(ctx context.Context, start func(Workflows) error) error {
	settings, err := p.settings()
	if err != nil {
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, settings)
	if err != nil {
		return err
	}
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()
	// DBOS migrates its tables as it starts, and fails if another process does so at the same time.
	if err = p.locked(ctx, db, workflowsLock, 3*p.patience, func() error { return start(Workflows{Postgres: pool}) }); err != nil {
		pool.Close()
	}
	return err
}

func (p *postgres) connect(ctx context.Context) (*sql.DB, error) {
	settings, err := p.settings()
	if err != nil {
		return nil, err
	}
	db := stdlib.OpenDB(*settings.ConnConfig, stdlib.OptionBeforeConnect(p.beforeConnect), stdlib.OptionAfterConnect(p.afterConnect))
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxIdleTime(time.Minute)
	if err := p.migrate(ctx, db); err != nil {
		_ = db.Close()
		return nil, err
	}
	return db, nil
}

func (p *postgres) migrate(ctx context.Context, db *sql.DB) error {
	migrator, err := newMigrator(db, goose.DialectPostgres, strings.NewReplacer(" TEXT", ` TEXT COLLATE "C"`))
	if err != nil {
		return err
	}
	quick, cancel := p.limit(ctx)
	defer cancel()
	// Look for the version table first. goose would create it, and two processes must not do that at once.
	var due bool
	if err = db.QueryRowContext(quick, "SELECT to_regclass($1) IS NULL", versionTable).Scan(&due); err == nil && !due {
		due, err = outdated(quick, migrator)
	}
	if err != nil && quick.Err() != nil {
		return context.Cause(quick)
	} else if err != nil || !due {
		return err
	}
	return p.locked(ctx, db, migrationLock, migrationTime, func() error { return migrate(ctx, migrator) })
}

// locked runs do under an advisory lock, which the server takes away after the given time. It asks for the lock again
// and again, because waiting in the server would use up a pooler's sessions, and do needs one of them.
func (p *postgres) locked(ctx context.Context, db *sql.DB, key int64, longest time.Duration, do func() error) error {
	// The statement has no arguments, so that it leaves no snapshot behind for CREATE INDEX CONCURRENTLY to wait on.
	take := fmt.Sprintf("SELECT 1 FROM set_config('idle_in_transaction_session_timeout', '%d', true) WHERE pg_try_advisory_xact_lock(%d)", longest.Milliseconds(), key)
	try := func() (taken bool, err error) {
		lock, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		if err != nil {
			return false, err
		}
		defer lock.Rollback() //nolint:errcheck // it has changed nothing
		if result, err := lock.ExecContext(ctx, take); err != nil {
			return false, err
		} else if rows, err := result.RowsAffected(); rows == 0 {
			return false, err
		}
		quick, cancel := p.limit(ctx)
		defer cancel()
		if p.pooled.Load() && db.PingContext(quick) != nil && ctx.Err() == nil {
			return true, hint.With(errors.New("halter needs two connections at once, and the pooler gave only one"), "set PgBouncer's default_pool_size to 2 or more")
		}
		return true, do()
	}
	for {
		if taken, err := try(); taken || err != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (p *postgres) explain(err error) error {
	if hint.Of(err) != "" || errors.Is(err, context.Canceled) {
		return err
	}
	next := "check that PostgreSQL runs and can be reached; halter then carries on by itself"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch code := refusal.Code; {
		case strings.HasPrefix(code, "28"):
			next = "check the user and password: in halter.yaml's database, PGPASSWORD or ~/.pgpass"
		case code == "08P01" && p.pooled.Load():
			next = "see the pooler's log; PgBouncer needs pool_mode = transaction or session"
		case code == "3D000":
			next = "create it with createdb; halter makes the tables"
		case code == "42501":
			next = "make halter's user the owner of the database"
		case code == "53100":
			next = "free some space on the server's disk; halter then carries on by itself"
		case code == "25006":
			next = "name the primary in halter.yaml's database, or add target_session_attrs=read-write"
		case !strings.HasPrefix(code, "57") && !strings.HasPrefix(code, "08"):
			next = "see PostgreSQL's log"
		}
	}
	return hint.With(err, "%s", next)
}
