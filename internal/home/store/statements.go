package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
)

// A runner is the database, or a transaction in it.
type runner interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

type transactionKey struct{ *DB }

type transaction struct {
	*sql.Tx
	// beforeCommit holds writes to another database. If one fails, the transaction is rolled back.
	beforeCommit []func() error
}

// transact runs do in a transaction, and commits unless do fails. Every method of d that is given do's context runs
// in that transaction, and so does a nested transact.
//
// SQLite runs one transaction at a time, but PostgreSQL does not: to rely on a row that it reads,
// do must change that row first, or make the change conditional.
func (d *DB) transact(ctx context.Context, do func(context.Context) error) error {
	if ctx.Value(transactionKey{d}) != nil {
		return do(ctx)
	}
	db, err := d.open(ctx)
	if err != nil {
		return err
	}
	limited, cancel := d.engine.limit(ctx)
	defer cancel()
	tx, err := db.BeginTx(limited, &sql.TxOptions{Isolation: sql.LevelReadCommitted}) // SQLite ignores the level
	if err != nil {
		return d.failure(limited, "BEGIN", err)
	}
	defer tx.Rollback() //nolint:errcheck // a connection that cannot roll back is dropped
	if err := d.engine.begin(limited, tx); err != nil {
		return d.failure(limited, "BEGIN", err)
	}
	current := &transaction{Tx: tx}
	if err := do(context.WithValue(limited, transactionKey{d}, current)); err != nil {
		return err
	}
	for _, write := range current.beforeCommit {
		if err := write(); err != nil {
			return err
		}
	}
	return d.failure(limited, "COMMIT", tx.Commit())
}

// Pace returns a function for a long job to call between its transactions, so that other processes get to write.
// SQLite has no queue for its lock: a waiting process tries again every 100 ms, and so needs a pause of that length.
func (d *DB) Pace() func() {
	_, local := d.engine.(sqliteFile)
	rested := time.Now()
	return func() {
		if local && time.Since(rested) > 400*time.Millisecond {
			time.Sleep(120 * time.Millisecond)
			rested = time.Now()
		}
	}
}

// run calls use with the transaction of ctx, or with the database if ctx has none.
func (d *DB) run(ctx context.Context, use func(context.Context, runner) error) error {
	if tx, ok := ctx.Value(transactionKey{d}).(*transaction); ok {
		return use(ctx, tx.Tx)
	}
	db, err := d.open(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := d.engine.limit(ctx)
	defer cancel()
	return use(ctx, db)
}

func (d *DB) failure(ctx context.Context, statement string, err error) error {
	if err == nil {
		return nil
	}
	doing := "write to"
	if strings.HasPrefix(statement, "SELECT") {
		doing = "read"
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("cannot %s the database %s: %w", doing, d, d.engine.explain(err))
}

// exec runs one statement, and returns how many rows it changed.
func (d *DB) exec(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	err = d.run(ctx, func(ctx context.Context, r runner) error {
		result, err := d.preparedFor(ctx, r, statement).ExecContext(ctx, d.engine.bind(statement), args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return d.failure(ctx, statement, err)
	})
	return changed, err
}

// each calls visit for every row of a SELECT, or of a write with RETURNING. The statement holds a connection
// meanwhile, and SQLite has only one. So visit must be quick and must not use d.
func (d *DB) each(ctx context.Context, visit func(*sql.Rows) error, statement string, args ...any) error {
	return d.run(ctx, func(ctx context.Context, r runner) error {
		rows, err := d.preparedFor(ctx, r, statement).QueryContext(ctx, d.engine.bind(statement), args...)
		if err != nil {
			return d.failure(ctx, statement, err)
		}
		defer rows.Close()
		for rows.Next() {
			if err := visit(rows); err != nil {
				return err
			}
		}
		return d.failure(ctx, statement, rows.Err())
	})
}

// query scans every row. After an error it returns no rows, since a write with RETURNING can give rows and then fail to commit.
func query[T any](ctx context.Context, d *DB, scan func(*sql.Rows) (T, error), statement string, args ...any) ([]T, error) {
	var all []T
	err := d.each(ctx, func(rows *sql.Rows) error {
		row, err := scan(rows)
		all = append(all, row)
		return err
	}, statement, args...)
	if err != nil {
		return nil, err
	}
	return all, nil
}

func first[T any](found []T, err error) (*T, error) {
	if len(found) == 0 || err != nil {
		return nil, err
	}
	return &found[0], nil
}

// scanValue scans a row that has one column.
func scanValue[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}
