package trigger

import (
	"context"
	"errors"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
)

const (
	// missedAfter is how late a schedule's time must be to count as missed. DBOS delays each by up to 10 seconds.
	missedAfter = 20 * time.Second
	// keepFirings is how long a schedule's firings are kept. Those of a webhook stay, since they tell a repeated delivery.
	keepFirings = 30 * 24 * time.Hour
)

// attendSchedules passes a new config's schedules on, and fires each schedule that has missed a time. DBOS could only
// make up for all the missed times or for none.
func (s *Service) attendSchedules(ctx context.Context, c *config.Config) error {
	crons, changed := map[string]string{}, c != s.scheduled
	for name, t := range c.Triggers {
		if t.Schedule != "" {
			crons[name] = t.Cron()
		}
	}
	if len(crons) == 0 && !changed {
		return nil
	}
	handled, err := s.o.DB.Schedules(ctx)
	if err != nil {
		return err
	}
	due := time.Now().Add(-missedAfter)
	if changed {
		if err := s.reschedule(ctx, crons, handled); err != nil {
			return err
		}
		s.scheduled, due = c, time.Now()
	}
	for name, cron := range crons {
		if last, known := handled[store.Schedule{Trigger: name, Cron: cron}]; !known || !after(c.Triggers[name], last).After(due) {
			err = errors.Join(err, s.Fire(ctx, name, time.Now()))
		}
	}
	return err
}

// reschedule forgets the schedules that the config no longer has, so that one which comes back has missed nothing.
func (s *Service) reschedule(ctx context.Context, crons map[string]string, handled map[store.Schedule]time.Time) error {
	if len(crons)+len(handled) == 0 {
		return nil
	}
	err := s.o.Schedule(ctx, crons)
	for old := range handled {
		if err == nil && crons[old.Trigger] != old.Cron {
			err = s.o.DB.ForgetSchedule(ctx, old)
		}
	}
	return err
}

// after returns the first time after last at which a schedule fires.
func after(t config.Trigger, last time.Time) time.Time {
	times, _ := t.Times() // the config has been checked
	next := times.Next(last)
	for t.Repeats(next) {
		next = times.Next(next)
	}
	return next
}

// Fire fires a schedule once for all of its times up to now that it has not fired for. If an earlier firing still
// waits, that one stands for these times too. A schedule that is new to the database begins at now.
func (s *Service) Fire(ctx context.Context, name string, now time.Time) error {
	t := s.o.Config().Triggers[name].WithDefaults()
	if t.Schedule == "" {
		return nil
	}
	db, schedule := s.o.DB, store.Schedule{Trigger: name, Cron: t.Cron()}
	_, err := s.advance(ctx, name, t, func(ctx context.Context) error {
		handled, err := db.Schedules(ctx)
		last, known := handled[schedule]
		due := after(t, last)
		if err != nil || known && due.After(now) {
			return err
		}
		if err := db.AdvanceSchedule(ctx, schedule, now); err != nil || !known {
			return err
		}
		if load, err := db.TriggerLoad(ctx, name); err != nil || load.Waiting > 0 {
			return err
		}
		if err := db.ForgetFirings(ctx, name, now.Add(-keepFirings)); err != nil {
			return err
		}
		return db.AddFiring(ctx, store.Firing{Trigger: name, ID: due.UTC().Format(time.RFC3339), Received: now, Settings: settingsOf(t), Message: t.Task})
	})
	return err
}
