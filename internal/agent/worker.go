package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/gofrs/flock"

	"github.com/halter/halter/internal/agent/trigger"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/notify"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// Options configure a [Worker].
type Options struct {
	// Serve is set in a server. Other servers may then take over its runs, and it takes over the runs of servers that died.
	Serve bool
	// Sandbox is the sandbox profile of the runs that the worker starts.
	Sandbox string
}

// A Worker executes runs in this process. It starts DBOS when it gets its first run or schedule.
type Worker struct {
	options Options
	id      string
	harness *runtime.Harness
	home    config.Home
	db      *store.DB
	vault   *secrets.Vault
	notify  *notify.Sender
	log     *slog.Logger
	current settings

	triggers *trigger.Service

	// draining ends when the worker is told to stop, and living ends when its runs have stopped.
	draining, living context.Context
	drain, die       context.CancelFunc
	chores           sync.WaitGroup
	complained       atomic.Int64
	// looked is the time of the last search for runs to adopt. Before waryUntil, only runs that have no owner are adopted.
	looked, waryUntil time.Time

	starting    sync.Mutex
	engine      dbos.Context
	connections store.Workflows
	lock        *flock.Flock

	// taking is read-locked from taking ownership of a run until the run's execution is in runs.
	taking sync.RWMutex
	mu     sync.Mutex
	runs   map[string]*execution
}

// Open returns a worker that uses a harness. Close the worker before the harness.
func Open(harness *runtime.Harness, options Options) (*Worker, error) {
	home, err := config.Locate(harness.Options().Home, harness.Options().Config)
	if err != nil {
		return nil, err
	}
	stamp := home.Stamp()
	state, err := home.Load()
	if err != nil {
		return nil, err
	}
	w := &Worker{
		options: options, id: strings.ToLower(rand.Text()), harness: harness, home: home, db: store.Share(home, state.Config),
		log: cmp.Or(harness.Options().Log, slog.New(slog.DiscardHandler)), current: settings{stamp: stamp, config: state.Config}, runs: map[string]*execution{},
	}
	w.vault = secrets.Open(home, w.db, state.Config.Secrets)
	w.notify = notify.New(notify.Options{Home: home, DB: w.db, Vault: w.vault, Log: w.log, Config: w.settings})
	w.living, w.die = context.WithCancel(context.Background())
	w.draining, w.drain = context.WithCancel(w.living)
	w.openTriggers()
	if options.Serve {
		context.AfterFunc(w.draining, w.watchRuns())
		w.notify.Start()
		w.every(w.draining, time.Second, w.adopt)
		w.every(w.draining, tidyEvery, w.tidy)
		w.every(w.draining, time.Second, w.triggers.Attend)
	}
	return w, nil
}

// every repeats a chore in the background, with a pause in between, until ctx ends.
func (w *Worker) every(ctx context.Context, pause time.Duration, chore func(context.Context) error) {
	w.chores.Go(func() {
		for ctx.Err() == nil {
			if err := chore(ctx); err != nil && ctx.Err() == nil {
				w.trouble(err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
	})
}

// trouble logs an error that will be retried. It logs at most once in ten seconds.
func (w *Worker) trouble(err error) {
	if last, now := w.complained.Load(), time.Now().Unix(); now-last >= 10 && w.complained.CompareAndSwap(last, now) {
		w.log.Warn("runs are held up; trying again", "error", hint.Text(err))
	}
}

var errClosed = hint.With(errors.New("this halter is shutting down"), "try again")

// enlist registers the process as an executor, which it must be before it can own a run.
func (w *Worker) enlist(ctx context.Context) (err error) {
	w.starting.Lock()
	defer w.starting.Unlock()
	if w.draining.Err() != nil {
		return errClosed
	} else if w.engine != nil {
		return nil
	}
	if err := cmp.Or(w.holdLock(), w.db.Check(ctx)); err != nil {
		return err
	}
	engine, err := w.startWorkflows(ctx)
	if err != nil {
		return err
	} else if err := w.db.Heartbeat(ctx, w.id); err != nil {
		return errors.Join(err, dbos.Shutdown(engine, time.Second), w.connections.Close())
	}
	w.engine = engine
	w.every(w.living, time.Second, func(ctx context.Context) error { return w.db.Heartbeat(ctx, w.id) })
	w.every(w.living, tick, w.attend)
	if !w.options.Serve {
		w.every(w.draining, tidyEvery, w.tidy)
	}
	return nil
}

func (w *Worker) workflows() dbos.Context {
	w.starting.Lock()
	defer w.starting.Unlock()
	return w.engine
}

// carry starts work on a run that this process has just taken ownership of.
func (w *Worker) carry(row store.Run) {
	x := &execution{worker: w, name: row.Name, ownership: row.Ownership, settled: make(chan string, 1), begun: make(chan struct{}), done: make(chan struct{})}
	x.ctx, x.halt = context.WithCancelCause(w.living)
	var interrupt context.CancelFunc
	x.thinking, interrupt = context.WithCancel(x.ctx)
	forget := context.AfterFunc(w.draining, interrupt)
	context.AfterFunc(x.ctx, func() { forget() })
	w.mu.Lock()
	earlier := w.runs[row.Name]
	w.runs[row.Name] = x
	w.mu.Unlock()

	go func() {
		if earlier != nil {
			earlier.halt(errLost)
			<-earlier.done
		}
		r, err := runOf(row)
		if err == nil {
			x.ready.Store(true)
			err = w.dispatch(w.workflows(), row.Name, r)
		}
		if err != nil {
			w.trouble(err)
		}
		// If no workflow starts in time, release the run so that another process can try.
		patience := time.NewTimer(store.Lease)
		defer patience.Stop()
		select {
		case <-x.begun:
		case <-x.thinking.Done():
		case <-patience.C:
		}
		if x.reserve() {
			w.leave(x)
		}
	}()
}

// enter returns the execution that a workflow is to carry out, or nil if there is none.
func (w *Worker) enter(name string) *execution {
	if x := w.local(name); x != nil && x.ready.Load() && x.reserve() {
		return x
	}
	return nil
}

// reserve returns true only to its first caller, which must later call [Worker.leave].
func (x *execution) reserve() (first bool) {
	x.once.Do(func() {
		first = true
		close(x.begun)
	})
	return first
}

// leave ends an execution. It releases the run, unless the run has ended or has a new owner.
func (w *Worker) leave(x *execution) {
	x.halt(errLost)
	if x.session != nil {
		x.session.Suspend()
		x.session.Discard() // the session was saved after each call, and a new owner may be using it by now
	}
	w.mu.Lock()
	if w.runs[x.name] == x {
		delete(w.runs, x.name)
	}
	w.mu.Unlock()
	if x.row.Active || x.row.Name == "" {
		if _, err := w.db.SetOwner(context.Background(), x.name, x.ownership, ""); err != nil {
			w.trouble(err)
		}
	}
	close(x.done)
	x.advance(-1)
}

func (w *Worker) local(name string) *execution {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.runs[name]
}

func (w *Worker) executions() []*execution {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.runs))
}

// Close releases the worker's runs. Requests to the model are dropped at once, and calls in flight get patience to finish.
func (w *Worker) Close(patience time.Duration) error {
	w.drain()
	defer time.AfterFunc(patience, w.die).Stop()
	for _, x := range w.executions() {
		<-x.done
	}
	w.die()
	engine := w.workflows() // this waits for an engine that is still starting
	w.chores.Wait()
	var err error
	if engine != nil {
		err = errors.Join(w.db.EndLease(context.Background(), w.id), dbos.Shutdown(engine, 5*time.Second), w.connections.Close())
	}
	w.dropLock()
	w.notify.Close()
	return errors.Join(err, w.db.Close())
}
