// Package trigger starts runs on a schedule, and for the deliveries to a webhook.
//
// Either kind of event is first stored as a firing, under an id that is the same if the event comes again. A firing
// waits in the database until its trigger has room for another run. It then gets the id of that run, so whichever
// replica goes on to start the run, and however often it tries, there is only one.
package trigger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
)

// retryAfter is how long a firing rests after a replica has tried to start its run, and has failed or died.
const retryAfter = 10 * time.Second

// Options hold what a [Service] needs.
type Options struct {
	DB     *store.DB
	Vault  *secrets.Vault
	Log    *slog.Logger
	Config func() *config.Config
	// Start starts a run with this id.
	Start func(ctx context.Context, name string, t config.Trigger, id, task string) error
	// Schedule arranges that one server calls [Service.Fire] at each time of these cron expressions, and of no others.
	Schedule func(ctx context.Context, crons map[string]string) error
}

// A Service works on the triggers of the newest config.
type Service struct {
	o Options
	// scheduled is the config that Schedule was last called for. Only [Service.Attend] uses it.
	scheduled *config.Config
}

// New returns a service. It does nothing by itself.
func New(o Options) *Service { return &Service{o: o} }

// Attend applies changes to the config, fires the schedules that were missed, and starts the runs that now have room.
// A server calls it every second, from one goroutine.
func (s *Service) Attend(ctx context.Context) error {
	c := s.o.Config()
	err := s.attendSchedules(ctx, c)
	for name, t := range c.Triggers {
		err = errors.Join(err, s.startWaiting(ctx, name, t.WithDefaults()))
	}
	return err
}

func (s *Service) startWaiting(ctx context.Context, name string, t config.Trigger) error {
	for {
		// Looking first saves an idle trigger from writing to the database.
		if load, err := s.o.DB.TriggerLoad(ctx, name); load.Waiting == 0 || load.Starting == 0 && load.Active >= t.Runs {
			return err
		}
		if next, err := s.advance(ctx, name, t, func(context.Context) error { return nil }); next == nil || next.Problem != "" || err != nil {
			return err
		}
	}
}

// settingsOf returns a digest of the settings that decide which events a trigger accepts, and what their runs may do.
func settingsOf(t config.Trigger) string {
	return digest(fmt.Appendf(nil, "%q %q %q %q %q %q", t.Tenant, t.User, t.Roles, t.Secret, t.Task, t.When))
}

// advance holds the trigger, drops the firings that were accepted under other settings, and calls add. It then tries to
// start the run of the oldest firing, if there is room, and returns that firing.
func (s *Service) advance(ctx context.Context, name string, t config.Trigger, add func(context.Context) error) (next *store.Firing, err error) {
	ctx = context.WithoutCancel(ctx) // a sender that hangs up must not leave the work half done
	var dropped []time.Time
	err = s.o.DB.HoldTrigger(ctx, name, func(ctx context.Context) (err error) {
		if dropped, err = s.o.DB.DropFirings(ctx, name, settingsOf(t)); err != nil {
			return err
		}
		if err = add(ctx); err == nil {
			next, err = s.admit(ctx, name, t)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, received := range dropped {
		s.o.Log.Warn("a waiting firing was dropped, because its trigger has changed", "trigger", name, "received", received)
	}
	if next == nil {
		return nil, nil
	}
	next.Problem = ""
	if err := s.start(ctx, *next, t); err != nil {
		next.Problem = hint.Text(err)
		s.o.Log.Warn("a trigger cannot start its run; trying again", "trigger", name, "error", next.Problem)
	}
	return next, s.o.DB.SettleFiring(ctx, *next)
}

// admit returns the firing whose run is to start now, or nil. The caller holds the trigger.
func (s *Service) admit(ctx context.Context, name string, t config.Trigger) (*store.Firing, error) {
	next, err := s.o.DB.NextFiring(ctx, name, retryAfter)
	if next == nil {
		return nil, err
	}
	if next.Run == "" {
		if load, err := s.o.DB.TriggerLoad(ctx, name); err != nil || load.Active+load.Starting >= t.Runs {
			return nil, err
		}
		next.Run = t.Tenant + "/" + name + "-" + strings.ToLower(rand.Text()[:12])
	}
	return next, s.o.DB.TryFiring(ctx, *next)
}

func (s *Service) start(ctx context.Context, f store.Firing, t config.Trigger) error {
	// A replica may have died between starting the run and recording that.
	if run, err := s.o.DB.Run(ctx, f.Run); run != nil || err != nil {
		return err
	}
	return s.o.Start(ctx, f.Trigger, t, runID(f), f.Message)
}

func runID(f store.Firing) string {
	_, id, _ := strings.Cut(f.Run, "/")
	return id
}
