package agent

import (
	"context"

	"github.com/halter/halter/internal/home/store"
)

// tie notes that this run has asked for an approval, so that a person sees its task, and the approval ends with the run.
func (x *execution) tie(approval string) error {
	x.mu.Lock()
	task := x.run.Task
	x.mu.Unlock()
	db := x.worker.db
	return x.persist(func(ctx context.Context) error {
		if err := db.TieApproval(ctx, approval, x.name, task); err != nil {
			return err
		}
		// The run may have been cancelled while the call was asking.
		row, err := db.Run(ctx, x.name)
		if row == nil || row.Active {
			return err
		}
		return db.WithdrawApprovalsOf(ctx, *row)
	})
}

// recordDecision records that the run goes on, with what became of the approval that it waited for.
func (x *execution) recordDecision(approval string) error {
	var found *store.Approval
	if err := x.persist(func(ctx context.Context) (err error) {
		found, err = x.worker.db.Approval(ctx, approval)
		return err
	}); err != nil {
		return err
	}
	e := Event{Type: EventResumed, Approval: approval}
	switch {
	case found == nil:
		e.Decision = Expired
	case found.State == store.Allowed || found.State == store.Used:
		e.Decision, e.User = store.Allowed, found.DecidedBy
	case found.State == store.Refused:
		e.Decision, e.User = store.Refused, found.DecidedBy
	}
	return x.record(e)
}
