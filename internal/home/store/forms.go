package store

import (
	"context"
	"database/sql"
	"time"
)

// A Form is the record that one of the console's forms was sent.
type Form struct {
	// Done is false while the form is being acted on. Idle is then the time since [DB.TouchForm].
	Done bool
	Idle time.Duration
	// Size is that of the outcome. It is 0 unless the form is done and is one of its owner's latest.
	Size int64
}

// ClaimForm records that a form was sent, and reports whether this is the first time. It forgets the forms that are older than keep.
func (d *DB) ClaimForm(ctx context.Context, name, owner string, keep time.Duration) (bool, error) {
	if _, err := d.exec(ctx, "DELETE FROM forms WHERE seen < "+d.engine.now()+" - ?", keep.Milliseconds()); err != nil {
		return false, err
	}
	n, err := d.exec(ctx, "INSERT INTO forms (name, owner, seen, done) VALUES (?, ?, "+d.engine.now()+", 0) ON CONFLICT (name) DO NOTHING", name, owner)
	return n > 0, err
}

// TouchForm shows that the process which acts on a form is alive.
func (d *DB) TouchForm(ctx context.Context, name string) error {
	_, err := d.exec(ctx, "UPDATE forms SET seen = "+d.engine.now()+" WHERE name = ? AND done = 0", name)
	return err
}

// FinishForm stores a form's outcome. Only the owner's latest n forms keep theirs.
func (d *DB) FinishForm(ctx context.Context, name, owner string, outcome []byte, n int) error {
	if _, err := d.exec(ctx, `UPDATE forms SET outcome = NULL WHERE owner = ?1 AND outcome IS NOT NULL
		AND name NOT IN (SELECT name FROM forms WHERE owner = ?1 AND outcome IS NOT NULL ORDER BY seen DESC LIMIT ?2)`, owner, n-1); err != nil {
		return err
	}
	_, err := d.exec(ctx, "UPDATE forms SET done = 1, outcome = ?, seen = "+d.engine.now()+" WHERE name = ?", outcome, name)
	return err
}

// Form returns the record of a form, or nil.
func (d *DB) Form(ctx context.Context, name string) (*Form, error) {
	return first(query(ctx, d, func(rows *sql.Rows) (f Form, err error) {
		var idle int64
		err = rows.Scan(&f.Done, &idle, &f.Size)
		f.Idle = time.Duration(idle) * time.Millisecond
		return f, err
	}, "SELECT done, "+d.engine.now()+" - seen, coalesce(length(outcome), 0) FROM forms WHERE name = ?", asText(name)))
}

// FormOutcome returns the outcome of a form, or nil.
func (d *DB) FormOutcome(ctx context.Context, name string) ([]byte, error) {
	found, err := first(query(ctx, d, scanValue[[]byte], "SELECT outcome FROM forms WHERE name = ?", asText(name)))
	if found == nil {
		return nil, err
	}
	return *found, nil
}
