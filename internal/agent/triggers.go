package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/halter/halter/internal/agent/trigger"
	"github.com/halter/halter/internal/home/config"
)

// scheduleWorkflow names the DBOS workflow that a schedule starts, and also its queue, which all servers share.
const scheduleWorkflow = "schedule"

// Triggers returns the service that takes the deliveries to webhooks.
func (w *Worker) Triggers() *trigger.Service { return w.triggers }

func (w *Worker) openTriggers() {
	w.triggers = trigger.New(trigger.Options{DB: w.db, Vault: w.vault, Log: w.log, Config: w.settings, Start: w.startTriggered, Schedule: w.schedule})
}

// startTriggered starts a trigger's run. Its credential keeps the run from having the rights of the home's operator.
func (w *Worker) startTriggered(ctx context.Context, name string, t config.Trigger, id, task string) error {
	a := w.As(Caller{Tenant: t.Tenant, User: t.User, Roles: t.Roles, Credential: "trigger-" + name})
	a.trigger = name
	used, err := a.exhausted(ctx)
	if used != "" { // the run would stop before its first turn, so the firing waits instead
		return errors.New(used)
	} else if err != nil {
		return err
	}
	_, err = a.Start(ctx, Start{ID: id, Task: task, Budget: t.Budget})
	return err
}

// checkTriggerRoom returns an error if a run that starts again takes its trigger over the limit. The count includes r,
// which is already stored. The trigger stays held until the caller's transaction ends.
func (w *Worker) checkTriggerRoom(ctx context.Context, r Run) error {
	t, ok := w.settings().Triggers[r.Trigger]
	if !ok {
		return nil
	}
	return w.db.HoldTrigger(ctx, r.Trigger, func(ctx context.Context) error {
		load, err := w.db.TriggerLoad(ctx, r.Trigger)
		if limit := t.WithDefaults().Runs; load.Active+load.Starting > limit {
			return refuse(ErrConflict, "wait for one to end, or cancel one", "the trigger %s has as many runs as it may have at once, which is %d", r.Trigger, limit)
		}
		return err
	})
}

// schedule makes DBOS's schedules those of crons, which maps triggers to cron expressions.
func (w *Worker) schedule(ctx context.Context, crons map[string]string) error {
	if err := w.enlist(ctx); err != nil {
		return err
	}
	engine := w.workflows()
	known, err := dbos.ListSchedules(engine)
	for _, s := range known {
		if _, wanted := crons[s.ScheduleName]; !wanted {
			err = errors.Join(err, dbos.DeleteSchedule(engine, s.ScheduleName))
		}
	}
	for name, cron := range crons {
		spec := dbos.ScheduleSpec{ScheduleName: name, Schedule: cron, WorkflowName: scheduleWorkflow, QueueName: scheduleWorkflow, Context: name}
		err = errors.Join(err, dbos.ApplySchedules(engine, []dbos.ScheduleSpec{spec}))
	}
	return err
}

// registerSchedules lets a server carry out the workflows that DBOS starts at a schedule's times.
func (w *Worker) registerSchedules(engine dbos.Context) error {
	if !w.options.Serve {
		return nil
	}
	dbos.RegisterWorkflow(engine, w.onSchedule, dbos.WithWorkflowName(scheduleWorkflow))
	dbos.ListenQueues(engine, w.id, scheduleWorkflow)
	_, err := dbos.RegisterQueue(engine, scheduleWorkflow, dbos.WithQueueBasePollingInterval(time.Second))
	return err
}

func (w *Worker) onSchedule(_ dbos.Context, input dbos.ScheduledWorkflowInput) (any, error) {
	name, err := dbos.DecodeScheduleContext[string](input)
	if err == nil {
		err = w.triggers.Fire(w.draining, name, input.ScheduledTime)
	}
	if err != nil && w.draining.Err() == nil {
		w.trouble(err)
	}
	return nil, err
}

// Triggers lists the triggers that run as the caller, and with the right see_runs those of the tenant.
func (a Access) Triggers(ctx context.Context) ([]trigger.Status, error) {
	all, err := a.worker.triggers.List(ctx)
	return slices.DeleteFunc(all, func(t trigger.Status) bool {
		return a.Tenant != "" && t.Tenant != a.Tenant || !a.operator() && t.User != a.User && !a.rights().SeeRuns
	}), err
}
