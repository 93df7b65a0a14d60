package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

var (
	// errLost ends the work on a run that was cancelled, or that has a new owner.
	errLost = errors.New("the run is no longer this process's")
	// errUnseen means that a message arrived before the run could finish.
	errUnseen = errors.New("there is a new message")
)

// An execution is this process's work on one run, from taking ownership of the run until losing or releasing it.
type execution struct {
	worker    *Worker
	name      string
	ownership int64
	// ctx ends when all work must stop. thinking also ends when a shutdown begins, which lets calls in flight finish.
	ctx, thinking context.Context
	halt          context.CancelCauseFunc
	// settled receives the id of the awaited approval, once that is decided or has expired.
	settled chan string
	// begun is closed when DBOS has started the workflow, and done when the work is over.
	begun, done chan struct{}
	once        sync.Once
	// ready is set once no earlier execution of the run is left in this process.
	ready atomic.Bool
	feed

	session *runtime.Session
	model   configured
	spans   spans

	mu  sync.Mutex
	row store.Run
	run Run
	// confirmed is the last time at which this process is known to have owned the run.
	confirmed time.Time
	transcript
}

// catchUp applies the stored events that the transcript lacks. It reports whether any was written by the run's owner.
func (x *execution) catchUp(ctx context.Context) (own bool, err error) {
	asked := time.Now()
	row, err := x.worker.db.Run(ctx, x.name)
	if err != nil {
		return false, err
	} else if row == nil || row.Ownership != x.ownership {
		return false, errLost
	}
	if x.run, err = runOf(*row); err != nil {
		return false, fatal{err}
	}
	for x.row, x.confirmed = *row, asked; x.seq < row.Seq; {
		events, err := eventsOf(ctx, x.worker.db, x.name, x.seq, eventPage)
		if err != nil {
			return own, err
		} else if len(events) == 0 {
			return own, fatal{fmt.Errorf("event %d of the run is missing from the database", x.seq+1)}
		}
		for _, e := range events[:min(len(events), int(row.Seq-x.seq))] {
			if err := x.apply(e); err != nil {
				return own, fatal{err}
			}
			own = own || e.Type != EventMessage
		}
	}
	return own, nil
}

// fatal marks an error that trying again will not fix.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// persist retries do until it succeeds or the work must stop, so that a run survives an outage of the database.
func (x *execution) persist(do func(context.Context) error) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		// A write that has begun is not abandoned, since its outcome would be unknown.
		err := do(context.WithoutCancel(x.ctx))
		if errors.Is(err, errLost) {
			x.halt(errLost)
		}
		if err == nil || errors.Is(err, errLost) || errors.Is(err, errUnseen) || errors.As(err, new(fatal)) {
			return err
		}
		x.worker.trouble(err)
		select {
		case <-x.ctx.Done():
			return context.Cause(x.ctx)
		case <-time.After(pause):
		}
	}
}

func (x *execution) load() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.persist(func(ctx context.Context) error {
		_, err := x.catchUp(ctx)
		return err
	})
}

// confirm checks that this process still owns the run, unless it did so in the last second. It may have been paused.
func (x *execution) confirm() error {
	// Use both clocks: the monotonic clock stands still while a machine sleeps, and the wall clock can be set back.
	if max(time.Since(x.confirmed), time.Since(x.confirmed.Round(0))) < time.Second {
		return nil
	}
	return x.load()
}

// outage reports whether the database is unreachable. A step that failed during an outage is tried again afterwards.
func (x *execution) outage() bool { return x.worker.db.Check(context.WithoutCancel(x.ctx)) != nil }

// awaitDatabase waits for the end of an outage.
func (x *execution) awaitDatabase() error { return x.persist(x.worker.db.Check) }

// record stores an event, if this process still owns the run.
func (x *execution) record(e Event) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	stale, stored := false, false
	return x.persist(func(ctx context.Context) error {
		for {
			if stale {
				// Others add only messages. So any other new event is e itself, from a commit whose answer was lost.
				own, err := x.catchUp(ctx)
				if stored = stored || own; stored || err != nil {
					return err
				}
			}
			if e.State == Finished && len(x.unseen) > 0 {
				return errUnseen
			}
			err := x.save(ctx, e)
			if stale = true; !errors.Is(err, store.ErrOvertaken) {
				return err
			}
		}
	})
}

func (x *execution) save(ctx context.Context, e Event) error {
	about, now := x.run.Summary, time.Now()
	e.Seq, e.Time = x.seq+1, now.UTC()
	e.Cost, _ = x.costOf(e.Usage)
	about.Used = x.used.plus(e, x.clock)
	row, stored := extended(x.row, about, e.Time, e)
	if !row.Active { // This comes first, so that no crash leaves an ended run with an approval that another call could use.
		if err := x.worker.db.WithdrawApprovalsOf(ctx, x.row); err != nil {
			return err
		}
	}
	if err := x.charged(ctx, e, func(ctx context.Context) error { return x.worker.saveRun(ctx, x.row, row, stored...) }); err != nil {
		return err
	}
	x.row, x.run.Summary, x.confirmed = row, Summary{}, now
	x.advance(row.Seq)
	countEnd(ctx, e)
	return errors.Join(json.Unmarshal(row.About, &x.run.Summary), x.apply(e))
}

// end records the run's end, and why.
func (x *execution) end(state string, why error) error {
	return x.record(Event{Type: EventEnded, State: state, Text: hint.Text(why)})
}
