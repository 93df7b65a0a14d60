package trigger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/test/testenv"
)

// A rig makes services on one database. A run that they start is a row, which stays active until it is ended.
type rig struct {
	db      *store.DB
	config  *config.Config
	mu      sync.Mutex
	runs    []store.Run
	failure error
}

func onRigs(t *testing.T, trigger config.Trigger, test func(*testing.T, *rig)) {
	testenv.Databases(t, func(t *testing.T, database string) {
		r := &rig{config: &config.Config{Database: config.DatabaseURL(database), Triggers: map[string]config.Trigger{"job": trigger}}}
		r.db = store.Open(config.Home{Data: t.TempDir()}, r.config)
		t.Cleanup(func() { _ = r.db.Close() })
		test(t, r)
	})
}

func (r *rig) service() *Service {
	return New(Options{
		DB: r.db, Vault: secrets.Open(config.Home{}, r.db, nil), Log: slog.New(slog.DiscardHandler), Config: func() *config.Config { return r.config },
		Schedule: func(context.Context, map[string]string) error { return nil },
		Start: func(ctx context.Context, _ string, t config.Trigger, id, _ string) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.failure != nil {
				return r.failure
			}
			r.runs = append(r.runs, store.Run{Name: t.Tenant + "/" + id, Active: true})
			return r.db.SaveRun(ctx, store.Run{}, r.runs[len(r.runs)-1])
		},
	})
}

func (r *rig) want(t *testing.T, runs, waiting int) Status {
	t.Helper()
	all, err := r.service().List(t.Context())
	if testenv.Must(t, err); len(r.runs) != runs || all[0].Waiting != waiting {
		t.Fatalf("there are %d runs and %d waiting, and not %d and %d", len(r.runs), all[0].Waiting, runs, waiting)
	}
	return all[0]
}

func TestMissedTimesFireOnceHoweverManyReplicasStart(t *testing.T) {
	yearly := config.Trigger{Schedule: "@yearly", Task: "Tidy up.", User: "ci", Runs: 10}
	onRigs(t, yearly, func(t *testing.T, r *rig) {
		testenv.Must(t, r.service().Attend(t.Context()))
		r.want(t, 0, 0)
		longAgo := func() {
			testenv.Must(t, r.db.AdvanceSchedule(t.Context(), store.Schedule{Trigger: "job", Cron: yearly.Cron()}, time.Now().AddDate(-5, 0, 0)))
		}
		longAgo()
		var replicas sync.WaitGroup
		for range 6 {
			replicas.Go(func() {
				if err := r.service().Attend(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		replicas.Wait()
		r.want(t, 1, 0)

		// A schedule that was taken out of the config has missed nothing when it comes back.
		longAgo()
		s, with := r.service(), r.config
		for _, r.config = range []*config.Config{{}, with} {
			testenv.Must(t, s.Attend(t.Context()))
		}
		r.want(t, 1, 0)
	})
}

func TestOnlyOneTimeOfABusyScheduleWaits(t *testing.T) {
	onRigs(t, config.Trigger{Schedule: "@hourly", Task: "Tidy up.", User: "ci"}, func(t *testing.T, r *rig) {
		s := r.service()
		for hour := range 5 {
			testenv.Must(t, s.Fire(t.Context(), "job", time.Now().Add(time.Duration(hour)*time.Hour)))
		}
		r.want(t, 1, 1)
		testenv.Must(t, r.db.SaveRun(t.Context(), r.runs[0], store.Run{Name: r.runs[0].Name}))
		testenv.Must(t, s.Attend(t.Context()))
		r.want(t, 2, 0)
	})
}

func TestADeliveryThatCannotStartIsKeptUntilTooManyWait(t *testing.T) {
	hook := config.Trigger{Secret: "KEY", Task: "Look.", User: "ci"}.WithDefaults()
	onRigs(t, hook, func(t *testing.T, r *rig) {
		r.failure = errors.New("no model is set")
		deliver := func(n int) (Receipt, error) {
			return r.service().accept(t.Context(), hook, store.Firing{Trigger: "job", ID: fmt.Sprint(n), Received: time.Now(), Message: "Look."})
		}
		for n := range maxWaiting {
			if receipt, err := deliver(n); err != nil || receipt.Outcome != Waiting {
				t.Fatal(receipt, err)
			}
		}
		_, err := deliver(maxWaiting)
		if refusal, _ := errors.AsType[Refusal](err); refusal.Status != http.StatusTooManyRequests {
			t.Errorf("one more got %v", err)
		}
		if receipt, err := deliver(0); err != nil || receipt.Outcome != Repeated {
			t.Error(receipt, err)
		}
		if status := r.want(t, 0, maxWaiting); status.Problem != "no model is set" {
			t.Errorf("the trigger is %+v", status)
		}
	})
}

func TestAWaitingFiringIsDroppedWhenItsTriggerChanges(t *testing.T) {
	hook := config.Trigger{Secret: "KEY", Task: "Look.", User: "ci"}.WithDefaults()
	onRigs(t, hook, func(t *testing.T, r *rig) {
		var log strings.Builder
		s := r.service()
		s.o.Log = slog.New(slog.NewTextHandler(&log, nil))
		deliver := func(id, want string) {
			t.Helper()
			if receipt, err := s.accept(t.Context(), hook, store.Firing{Trigger: "job", ID: id, Received: time.Now(), Message: "Look."}); err != nil || receipt.Outcome != want {
				t.Fatal(receipt, err)
			}
		}
		deliver("first", Started)
		for i, change := range []func(*config.Trigger){
			func(c *config.Trigger) { c.Tenant = "other" }, func(c *config.Trigger) { c.User = "boss" },
			func(c *config.Trigger) { c.Roles = []string{"admin"} }, func(c *config.Trigger) { c.Secret = "OTHER" },
			func(c *config.Trigger) { c.Task = "Act." }, func(c *config.Trigger) { c.When = "false" },
		} {
			deliver("second", Waiting)
			changed := hook
			changed.Runs = 2
			change(&changed)
			r.config.Triggers["job"] = changed
			testenv.Must(t, s.Attend(t.Context()))
			if r.want(t, 1, 0); strings.Count(log.String(), "was dropped") != i+1 {
				t.Fatalf("the log is %s", &log)
			}
		}
		deliver("first", Repeated)
		deliver("second", Waiting)
		roomier := hook
		roomier.Runs = 2
		r.config.Triggers["job"] = roomier
		testenv.Must(t, s.Attend(t.Context()))
		r.want(t, 2, 0)
	})
}

func TestAFixedHourFiresOnceWhenClocksGoBack(t *testing.T) {
	// In Paris, 02:30 is at both 00:30 and 01:30 UTC on this day.
	midnight := time.Date(2030, time.October, 27, 0, 0, 0, 0, time.UTC)
	for schedule, want := range map[string]int{"30 2 * * *": 1, "30 2,3 * * *": 2, "30 * * * *": 3} {
		onRigs(t, config.Trigger{Schedule: schedule, Timezone: "Europe/Paris", Task: "Tidy up.", User: "ci", Runs: 10}, func(t *testing.T, r *rig) {
			for halves := range 6 {
				testenv.Must(t, r.service().Fire(t.Context(), "job", midnight.Add(time.Duration(halves)*30*time.Minute)))
			}
			r.want(t, want, 0)
		})
	}
}
