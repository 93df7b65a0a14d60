package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // for its error codes

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
)

// workflowVersion is the same for every build, or an upgrade would strand unfinished runs. That is safe because a
// workflow records only the names of its steps, and each step returns the next name. So every build replays it alike.
const workflowVersion = "1"

// startWorkflows launches DBOS, which takes runs only from this process's queue. So the process gets only runs that it owns.
func (w *Worker) startWorkflows(ctx context.Context) (engine dbos.Context, err error) {
	for _, variable := range []string{"DBOS__VMID", "DBOS__APPVERSION", "DBOS__CLOUD"} {
		if os.Getenv(variable) != "" {
			return nil, hint.With(fmt.Errorf("%s would override how halter sets up DBOS", variable), "unset it")
		}
	}
	err = w.db.OpenWorkflows(ctx, func(at store.Workflows) error {
		w.connections = at
		engine, err = dbos.NewContext(context.Background(), dbos.Config{
			AppName: "halter", ApplicationVersion: workflowVersion, ExecutorID: w.id, Logger: slog.New(quiet{w.log.Handler()}),
			SQLiteSystemDB: at.SQLite, SystemDBPool: at.Postgres, SystemDBStartupTimeout: 30 * time.Second, SchedulerPollingInterval: 5 * time.Second,
		})
		if err != nil {
			return err
		}
		dbos.RegisterWorkflow(engine, w.workflow, dbos.WithWorkflowName("run"))
		dbos.ListenQueues(engine, w.id)
		_, err := dbos.RegisterQueue(engine, w.id, dbos.WithQueueBasePollingInterval(200*time.Millisecond))
		if err = errors.Join(err, w.registerSchedules(engine)); err != nil {
			return errors.Join(err, dbos.Shutdown(engine, time.Second))
		}
		return dbos.Launch(engine)
	})
	return engine, err
}

// quiet shows DBOS's log only at the debug level, since DBOS warns of things that are routine here.
type quiet struct{ slog.Handler }

func (q quiet) Enabled(ctx context.Context, level slog.Level) bool {
	return level > slog.LevelDebug && q.Handler.Enabled(ctx, slog.LevelDebug)
}

func (q quiet) WithAttrs(attrs []slog.Attr) slog.Handler { return quiet{q.Handler.WithAttrs(attrs)} }

func workflowOf(r Run) string {
	return fmt.Sprint(r.Tenant, "/", r.ID, "/", r.Created.UnixMicro(), "/", r.Legs)
}

// dispatch starts the workflow of a run's leg here, or resumes it if it exists.
func (w *Worker) dispatch(engine dbos.Context, name string, r Run) error {
	id := workflowOf(r)
	found, err := dbos.ListWorkflows(engine, dbos.WithFilterWorkflowIDs(id), dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false))
	switch {
	case err != nil:
		return err
	case len(found) > 0 && found[0].Status != dbos.WorkflowStatusSuccess && found[0].Status != dbos.WorkflowStatusError:
		_, err = dbos.ResumeWorkflow[string](engine, id, dbos.WithResumeQueue(w.id))
		return err
	case len(found) > 0: // DBOS thinks the leg is over, as it may after a restore, but the run's events decide
		if err := dbos.DeleteWorkflows(engine, []string{id}); err != nil {
			return err
		}
	}
	_, err = dbos.RunWorkflow(engine, w.workflow, name, dbos.WithWorkflowID(id))
	return err
}

// workflow works on a run until its leg ends. If it must stop earlier, it returns a conflict, because that is the
// only result after which DBOS lets the workflow be resumed.
func (w *Worker) workflow(ctx dbos.Context, name string) (_ string, err error) {
	x := w.enter(name)
	if x == nil {
		return "", dbos.ErrConflictingWorkflowID
	}
	defer w.leave(x)
	defer func() {
		if p := recover(); p != nil {
			x.settle(x.fault(p))
		}
		if !x.legIsOver() {
			err = dbos.ErrConflictingWorkflowID
		}
	}()
	x.settle(x.begin())
	defer x.trace()()
	for due := stepTurn; due != stepNone && err == nil && x.row.Active && x.thinking.Err() == nil; {
		due, err = dbos.RunAsStep(ctx, func(context.Context) (step, error) { return x.take(due), nil }, dbos.WithStepName(string(due)))
	}
	if err != nil && x.thinking.Err() == nil && !errors.Is(err, dbos.ErrConflictingWorkflowID) {
		w.trouble(err)
	}
	return x.run.State, nil
}

// fault logs a panic and turns it into an error for this run. A crash would repeat on each replica that took the run over.
func (x *execution) fault(p any) error {
	x.worker.log.Error("a run met a fault in halter", "run", x.name, "error", fmt.Sprint(p, "\n", string(debug.Stack())))
	return errors.New("the run met a fault in halter, which is in its log")
}

// legIsOver reports whether the leg has ended, even if another process recorded the end. The workflow of an ended leg
// must not return a conflict, or DBOS would poll for its outcome forever.
func (x *execution) legIsOver() bool {
	if x.row.Name == "" || !x.row.Active {
		return x.row.Name != ""
	}
	row, _ := x.worker.db.Run(context.Background(), x.name) // if the row cannot be read, assume that the leg goes on
	if row == nil {
		return false
	}
	now, err := runOf(*row)
	return err == nil && (!row.Active || now.Legs > x.run.Legs)
}

// dropWorkflows removes the DBOS workflows of ended legs, and the queues of dead executors.
func (w *Worker) dropWorkflows(ctx context.Context, engine dbos.Context) error {
	dead, err := w.db.ForgetExecutors(ctx)
	for _, id := range dead {
		err = errors.Join(err, dbos.DeleteQueue(engine, id))
	}
	all, failure := dbos.ListWorkflows(engine, dbos.WithFilterCreatedBefore(time.Now().Add(-time.Minute)), dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false))
	active, unknown := w.db.ActiveRuns(ctx)
	if err = errors.Join(err, failure, unknown); err != nil {
		return err
	}
	needed := map[string]bool{}
	for _, row := range active {
		r, _ := runOf(row) // a run that cannot be read cannot be resumed either
		needed[workflowOf(r)] = true
	}
	var ids []string
	for _, workflow := range all {
		if !needed[workflow.ID] {
			ids = append(ids, workflow.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return dbos.DeleteWorkflows(engine, ids)
}
