package store

import (
	"context"
	"database/sql"
	"time"
)

// A Firing is a delivery to a trigger's webhook, or a time of its schedule.
type Firing struct {
	Trigger, ID string
	Received    time.Time
	// Settings is a digest of the trigger's settings when it fired.
	Settings string
	// Message is the task of the run. It is dropped once the run has started.
	Message string
	// Run is TENANT/ID. It is empty until the trigger has room for the run.
	Run string
	// Problem says why the run could not be started.
	Problem string
}

// HoldTrigger runs do in a transaction, while no other process holds the same trigger.
func (d *DB) HoldTrigger(ctx context.Context, name string, do func(context.Context) error) error {
	return d.transact(ctx, func(ctx context.Context) error {
		if _, err := d.exec(ctx, "INSERT INTO trigger_locks (name) VALUES (?) ON CONFLICT (name) DO UPDATE SET name = excluded.name", name); err != nil {
			return err
		}
		return do(ctx)
	})
}

func (d *DB) firing(ctx context.Context, trigger, condition string, args ...any) (*Firing, error) {
	if d.absent() {
		return nil, nil
	}
	return first(query(ctx, d, func(rows *sql.Rows) (f Firing, err error) {
		var received int64
		err = rows.Scan(&f.ID, &received, &f.Settings, &f.Message, &f.Run, &f.Problem)
		f.Trigger, f.Received = trigger, time.UnixMicro(received)
		return f, err
	}, "SELECT id, received, settings, message, run, problem FROM firings WHERE trigger_name = ? "+condition+" LIMIT 1", append([]any{trigger}, args...)...))
}

// Firing returns a trigger's firing with this id, or nil.
func (d *DB) Firing(ctx context.Context, trigger, id string) (*Firing, error) {
	return d.firing(ctx, trigger, "AND id = ?", id)
}

// LastFiring returns a trigger's latest firing, or nil.
func (d *DB) LastFiring(ctx context.Context, trigger string) (*Firing, error) {
	return d.firing(ctx, trigger, "ORDER BY received DESC")
}

// NextFiring returns the oldest firing whose run has not started and was not tried within the pause, or nil.
func (d *DB) NextFiring(ctx context.Context, trigger string, pause time.Duration) (*Firing, error) {
	return d.firing(ctx, trigger, "AND started = 0 AND tried < "+d.engine.now()+" - ? ORDER BY run = '', received", pause.Milliseconds())
}

// AddFiring stores a firing that waits for its run, unless the trigger has a firing with that id.
func (d *DB) AddFiring(ctx context.Context, f Firing) error {
	_, err := d.exec(ctx, `INSERT INTO firings (trigger_name, id, received, settings, message, run, tried, started, problem) VALUES (?, ?, ?, ?, ?, '', 0, 0, '')
		ON CONFLICT (trigger_name, id) DO NOTHING`, f.Trigger, f.ID, f.Received.UnixMicro(), f.Settings, asText(f.Message))
	return err
}

// DropFirings removes a trigger's firings that have other settings and no run yet, and returns when each was received.
func (d *DB) DropFirings(ctx context.Context, trigger, settings string) ([]time.Time, error) {
	return query(ctx, d, func(rows *sql.Rows) (time.Time, error) {
		var received int64
		err := rows.Scan(&received)
		return time.UnixMicro(received), err
	}, `DELETE FROM firings WHERE trigger_name = ? AND started = 0 AND settings <> ?
		AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.name = firings.run) RETURNING received`, trigger, settings)
}

// TryFiring records that this process is about to start f.Run.
func (d *DB) TryFiring(ctx context.Context, f Firing) error {
	_, err := d.exec(ctx, "UPDATE firings SET run = ?, tried = "+d.engine.now()+" WHERE trigger_name = ? AND id = ?", f.Run, f.Trigger, f.ID)
	return err
}

// SettleFiring records f.Problem, or that the run has started if there is no problem.
func (d *DB) SettleFiring(ctx context.Context, f Firing) error {
	change := "started = 1, message = '', problem = ?"
	if f.Problem != "" {
		change = "problem = ?"
	}
	_, err := d.exec(ctx, "UPDATE firings SET "+change+" WHERE trigger_name = ? AND id = ? AND started = 0", asText(f.Problem), f.Trigger, f.ID)
	return err
}

// ForgetFirings removes a trigger's firings from before a time whose runs have ended.
func (d *DB) ForgetFirings(ctx context.Context, trigger string, before time.Time) error {
	_, err := d.exec(ctx, "DELETE FROM firings WHERE trigger_name = ? AND received < ? AND started = 1 AND run NOT IN (SELECT name FROM runs WHERE active = 1)", trigger, before.UnixMicro())
	return err
}

// A TriggerLoad counts a trigger's firings.
type TriggerLoad struct {
	// Active firings have a run that has not ended. Waiting firings have no run yet, and Starting of them have room for it.
	Active, Waiting, Starting int
	// Problem says why a waiting firing could not start.
	Problem string
}

// TriggerLoad returns what a trigger has under way.
func (d *DB) TriggerLoad(ctx context.Context, trigger string) (l TriggerLoad, err error) {
	if d.absent() {
		return l, nil
	}
	err = d.each(ctx, func(rows *sql.Rows) error { return rows.Scan(&l.Active, &l.Waiting, &l.Starting, &l.Problem) },
		`SELECT (SELECT count(*) FROM runs CROSS JOIN firings f WHERE active = 1 AND f.run = runs.name AND f.trigger_name = ?1 AND f.started = 1),
			count(*), count(NULLIF(run, '')), COALESCE(max(problem), '') FROM firings WHERE trigger_name = ?1 AND started = 0`, trigger)
	return l, err
}

// A Schedule is a trigger with one cron expression.
type Schedule struct{ Trigger, Cron string }

// Schedules returns, for each schedule, the time up to which it has been handled.
func (d *DB) Schedules(ctx context.Context) (map[Schedule]time.Time, error) {
	all := map[Schedule]time.Time{}
	if d.absent() {
		return all, nil
	}
	return all, d.each(ctx, func(rows *sql.Rows) error {
		var s Schedule
		var handled int64
		err := rows.Scan(&s.Trigger, &s.Cron, &handled)
		all[s] = time.UnixMilli(handled)
		return err
	}, "SELECT trigger_name, cron, handled FROM schedules")
}

// AdvanceSchedule records that a schedule has been handled up to a time.
func (d *DB) AdvanceSchedule(ctx context.Context, s Schedule, handled time.Time) error {
	_, err := d.exec(ctx, `INSERT INTO schedules (trigger_name, cron, handled) VALUES (?, ?, ?)
		ON CONFLICT (trigger_name, cron) DO UPDATE SET handled = excluded.handled`, s.Trigger, s.Cron, handled.UnixMilli())
	return err
}

// ForgetSchedule removes a schedule.
func (d *DB) ForgetSchedule(ctx context.Context, s Schedule) error {
	_, err := d.exec(ctx, "DELETE FROM schedules WHERE trigger_name = ? AND cron = ?", s.Trigger, s.Cron)
	return err
}
