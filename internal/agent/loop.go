package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// A step is a kind of work, and also the name of a step in DBOS. Unfinished workflows have stored these names, so
// they must not change.
type step string

const (
	stepTurn  step = "turn"
	stepCalls step = "calls"
	stepWait  step = "wait"
	stepEnd   step = "end"
	stepNone  step = ""
)

func (x *execution) next() step {
	switch {
	case !x.row.Active:
		return stepNone
	case x.waiting != "":
		return stepWait
	case len(x.calls) > 0:
		return stepCalls
	case x.answered():
		return stepEnd
	}
	return stepTurn
}

// begin reads what the run has done, and opens its session.
func (x *execution) begin() error {
	if err := x.load(); err != nil {
		return err
	}
	x.advance(x.seq)
	if x.waiting == "" && time.Since(x.clock) > time.Second { // otherwise the idle time would count against the budget
		if err := x.record(Event{Type: EventResumed}); err != nil {
			return err
		}
	}
	return x.persist(func(ctx context.Context) (err error) {
		if x.session, err = x.worker.harness.Session(ctx, sessionOf(x.run)); err != nil && !x.outage() {
			return fatal{err}
		}
		return err
	})
}

func sessionOf(r Run) runtime.SessionOptions {
	return runtime.SessionOptions{
		Tenant: r.Tenant, User: r.User, Roles: r.Roles, Credential: r.Credential,
		Folder: r.Folder, Workspace: r.Workspace, Sandbox: r.Sandbox, Name: "run-" + r.ID, Keep: true,
	}
}

// take does a step and returns the next step. It skips a step that is already done, which happens when a process died
// after recording the step's events and before DBOS's checkpoint.
func (x *execution) take(due step) step {
	if x.next() != due {
		return x.next()
	}
	var err error
	switch due {
	case stepTurn:
		err = x.budgeted(x.spans.nextTurn(x.thinking), x.turn)
	case stepCalls:
		err = x.budgeted(x.spans.thisTurn(x.ctx), x.callTools)
	case stepWait:
		err = x.wait()
	default:
		err = x.finish()
	}
	x.settle(err)
	return x.next()
}

// overBudget is the error for a run that has used up its budget.
type overBudget struct{ error }

// settle ends the run because of err, unless err only means that the work was told to stop.
func (x *execution) settle(err error) {
	switch {
	case err == nil || errors.Is(err, errUnseen) || x.thinking.Err() != nil:
		return
	case errors.As(err, new(overBudget)):
		err = x.end(Stopped, hint.With(err, "halter runs resume %s", x.run.ID))
	default:
		err = x.end(Failed, x.replaceKey(err))
	}
	if err != nil {
		x.halt(err)
	}
}

// budgeted does a step within the run's remaining time, if its token is not revoked and this process still owns it.
func (x *execution) budgeted(ctx context.Context, do func(context.Context) error) error {
	var revoked bool
	if err := x.persist(func(ctx context.Context) (err error) {
		revoked, err = x.worker.db.Revoked(ctx, x.run.Credential)
		return err
	}); err != nil {
		return err
	} else if revoked {
		return hint.With(errors.New("the run's token was revoked"), "resume it with another")
	} else if err := x.confirm(); err != nil {
		return err
	}
	late := overBudget{fmt.Errorf("the run has used its budget of time, which is %v", x.run.Budget.Time)}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(x.run.Budget.Time-(x.used.Time-x.before.Time)), late)
	defer cancel()
	err := ctx.Err()
	if err == nil {
		err = do(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil && x.outage() { // for example, the model's key could not be read from the database
		return x.awaitDatabase()
	}
	return err
}

func (x *execution) checkBudget() error {
	budget, now, then := x.run.Budget, x.used.Tokens, x.before.Tokens
	if x.used.Turns-x.before.Turns >= budget.Turns {
		return overBudget{fmt.Errorf("the run has used its budget of turns, which is %d", budget.Turns)}
	} else if now.Input+now.Output-then.Input-then.Output >= budget.Tokens {
		return overBudget{fmt.Errorf("the run has used its budget of tokens, which is %d", budget.Tokens)}
	}
	return x.checkDailyBudget()
}

// wait blocks until the run's approval is decided or has expired.
func (x *execution) wait() error {
	x.session.Suspend()
	for {
		select {
		case <-x.thinking.Done():
			return context.Cause(x.thinking)
		case id := <-x.settled:
			if id == x.waiting {
				return x.recordDecision(id)
			}
		}
	}
}

func (x *execution) finish() error {
	if x.stop != model.Refused {
		return x.record(Event{Type: EventEnded, State: Finished, Text: x.answer})
	}
	refusal := errors.New("the model refused to answer")
	if x.answer != "" {
		refusal = fmt.Errorf("%w: %s", refusal, clip(x.answer, 1000))
	}
	return hint.With(refusal, "put it another way: halter runs send %s TEXT", x.run.ID)
}
