package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Run is a row of the table runs. The run's events record everything that it did, and About is a summary of them.
// Owner is stored in the column executor, and Ownership in the column claim.
type Run struct {
	// Name is TENANT/ID.
	Name, Tenant, User, Starter string
	Created, Updated            time.Time
	// Active is set until the run ends. Served lets any server take it over. Fresh means that its workspace is to be removed.
	Active, Served, Fresh bool
	// Owner is the id of the executor that works on the run, and Alive says whether that executor's lease is current.
	// Ownership goes up whenever the run gets or loses an owner, which makes the writes of any earlier owner fail.
	Owner     string
	Alive     bool
	Ownership int64
	// Seq is the number of the run's last event.
	Seq int64
	// Approval is the id of the approval that the run waits for.
	Approval     string
	About, Draft []byte
}

func number(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (d *DB) runs(ctx context.Context, condition string, args ...any) ([]Run, error) {
	if d.absent() {
		return nil, nil
	}
	return query(ctx, d, func(rows *sql.Rows) (r Run, err error) {
		var created, updated int64
		err = rows.Scan(&r.Name, &r.Tenant, &r.User, &r.Starter, &created, &updated, &r.Active, &r.Served, &r.Fresh, &r.Owner, &r.Ownership, &r.Seq, &r.Approval, &r.About, &r.Draft, &r.Alive)
		r.Created, r.Updated = time.UnixMicro(created), time.UnixMicro(updated)
		return r, err
	}, "SELECT name, tenant, user_name, starter, created, updated, active, served, fresh, executor, claim, seq, approval, about, draft, "+d.alive()+" FROM runs WHERE "+condition, args...)
}

// Run returns the run with this name, or nil.
func (d *DB) Run(ctx context.Context, name string) (*Run, error) {
	return first(d.runs(ctx, "name = ?", asText(name)))
}

// A RunFilter chooses runs. An empty field chooses all.
type RunFilter struct {
	// User chooses the runs that belong to that user, or that the user started.
	Tenant, User string
	Served       bool
}

// Runs returns the last n runs that were created before a time, newest first.
func (d *DB) Runs(ctx context.Context, f RunFilter, before time.Time, n int) ([]Run, error) {
	condition, args := "? IN ('', user_name, starter) AND served >= ? AND created < ? ORDER BY created DESC LIMIT ?", []any{f.User, number(f.Served), before.UnixMicro(), n}
	if f.Tenant != "" {
		condition, args = "tenant = ? AND "+condition, append([]any{asText(f.Tenant)}, args...)
	}
	return d.runs(ctx, condition, args...)
}

// EndedRuns returns up to n runs that ended before a time, and whose Fresh equals fresh.
func (d *DB) EndedRuns(ctx context.Context, before time.Time, fresh bool, n int) ([]Run, error) {
	return d.runs(ctx, fmt.Sprintf("fresh = %d AND active = 0 AND updated < ? LIMIT ?", number(fresh)), before.UnixMicro(), n)
}

// ActiveRuns returns all runs that have not ended.
func (d *DB) ActiveRuns(ctx context.Context) ([]Run, error) { return d.runs(ctx, "active = 1") }

// CountActiveRuns counts a user's runs that have not ended.
func (d *DB) CountActiveRuns(ctx context.Context, tenant, user string) (n int, err error) {
	err = d.each(ctx, func(rows *sql.Rows) error { return rows.Scan(&n) }, "SELECT count(*) FROM runs WHERE tenant = ? AND user_name = ? AND active = 1", tenant, user)
	return n, err
}

// ErrOvertaken is the error for a change to a run that someone else has changed first.
var ErrOvertaken = errors.New("the run has just changed")

// SaveRun stores a run with its new events. The stored row must still have the Ownership and Seq of was, or must not
// exist if was is zero. Otherwise the error is [ErrOvertaken].
func (d *DB) SaveRun(ctx context.Context, was, r Run, events ...[]byte) error {
	statement := `UPDATE runs SET updated = ?2, active = ?3, fresh = ?4, executor = ?5, claim = ?6, seq = ?7, approval = ?8, about = ?9, draft = ''
		WHERE name = ?1 AND claim = ?10 AND seq = ?11`
	args := []any{r.Name, r.Updated.UnixMicro(), number(r.Active), number(r.Fresh), r.Owner, r.Ownership, r.Seq, r.Approval, string(r.About)}
	if was.Name != "" {
		args = append(args, was.Ownership, was.Seq)
	} else {
		statement = `INSERT INTO runs (name, updated, active, fresh, executor, claim, seq, approval, about, tenant, user_name, starter, created, served, draft)
			VALUES (` + strings.Repeat("?, ", 14) + `'') ON CONFLICT (name) DO NOTHING`
		args = append(args, r.Tenant, r.User, r.Starter, r.Created.UnixMicro(), number(r.Served))
	}
	change := func(ctx context.Context, statement string, args ...any) error {
		changed, err := d.exec(ctx, statement, args...)
		if err == nil && changed == 0 {
			return ErrOvertaken
		}
		return err
	}
	// A run is saved three times for each turn. As a single statement, a save takes one round trip instead of four.
	if _, remote := d.engine.(*postgres); remote && len(events) == 1 {
		return change(ctx, "WITH saved AS ("+statement+" RETURNING name) INSERT INTO run_events (run, seq, event) SELECT name, ?, ? FROM saved",
			append(args, was.Seq+1, string(events[0]))...)
	}
	return d.transact(ctx, func(ctx context.Context) error {
		err := change(ctx, statement, args...)
		for i := 0; i < len(events) && err == nil; i++ {
			_, err = d.exec(ctx, "INSERT INTO run_events (run, seq, event) VALUES (?, ?, ?)", r.Name, was.Seq+int64(i)+1, string(events[i]))
		}
		return err
	})
}

// SaveDraft keeps what a model has written so far, until the run is saved again.
func (d *DB) SaveDraft(ctx context.Context, name string, ownership int64, draft []byte) error {
	_, err := d.exec(ctx, "UPDATE runs SET draft = ? WHERE name = ? AND claim = ?", string(draft), name, ownership)
	return err
}

// RunEvents returns the JSON of up to n events, starting after the event numbered after.
func (d *DB) RunEvents(ctx context.Context, name string, after int64, n int) ([]string, error) {
	return query(ctx, d, scanValue[string], "SELECT event FROM run_events WHERE run = ? AND seq > ? AND seq <= ? ORDER BY seq", name, after, after+int64(n))
}

// RunEventSizes returns the size in bytes of each event that [DB.RunEvents] would return.
func (d *DB) RunEventSizes(ctx context.Context, name string, after int64, n int) ([]int64, error) {
	return query(ctx, d, scanValue[int64], "SELECT octet_length(event) FROM run_events WHERE run = ? AND seq > ? AND seq <= ? ORDER BY seq", name, after, after+int64(n))
}

// DeleteRun removes a run with its events, unless the run has had a new event since r was read.
func (d *DB) DeleteRun(ctx context.Context, r Run) error {
	return d.transact(ctx, func(ctx context.Context) error {
		deleted, err := d.exec(ctx, "DELETE FROM runs WHERE name = ? AND seq = ?", r.Name, r.Seq)
		if deleted > 0 {
			_, err = d.exec(ctx, "DELETE FROM run_events WHERE run = ?", r.Name)
		}
		return err
	})
}
