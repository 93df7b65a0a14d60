package store

import (
	"context"
	"database/sql"
)

// prepare has SQLite compile some statements once, and use them from then on. Compiling a short statement costs more
// than running it, so this is for those that every call runs. PostgreSQL may be behind a pooler that loses them.
//
// It does nothing within a transaction, which holds SQLite's only connection. A failure shows when the statement runs.
func (d *DB) prepare(ctx context.Context, statements ...string) {
	if _, local := d.engine.(sqliteFile); !local || ctx.Value(transactionKey{d}) != nil {
		return
	}
	for _, text := range statements {
		if _, known := d.prepared.Load(text); known {
			continue
		}
		db, err := d.open(ctx)
		if err != nil {
			return
		}
		if statement, err := db.PrepareContext(ctx, text); err == nil {
			d.prepared.LoadOrStore(text, statement) // Closing the database closes every statement.
		}
	}
}

// preparedFor returns the runner that uses the compiled form of a statement, or r itself if there is none.
func (d *DB) preparedFor(ctx context.Context, r runner, text string) runner {
	statement, ok := d.prepared.Load(text)
	if !ok {
		return r
	} else if tx, ok := r.(*sql.Tx); ok {
		return compiled{tx.StmtContext(ctx, statement.(*sql.Stmt))}
	}
	return compiled{statement.(*sql.Stmt)}
}

// compiled is the runner of one statement.
type compiled struct{ statement *sql.Stmt }

func (c compiled) ExecContext(ctx context.Context, _ string, args ...any) (sql.Result, error) {
	return c.statement.ExecContext(ctx, args...)
}

func (c compiled) QueryContext(ctx context.Context, _ string, args ...any) (*sql.Rows, error) {
	return c.statement.QueryContext(ctx, args...)
}
