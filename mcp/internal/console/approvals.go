package console

import (
	"cmp"
	"context"
	"slices"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime"
)

// approvalsShown limits the approvals on a page, since each can have 1 MiB of arguments.
const approvalsShown = 20

// A card is an approval with what its buttons need.
type card struct {
	runtime.Approval
	// Stamp is nil on a run's page, where the buttons belong to the page's one form.
	Stamp *stamp
	// RunLinked is set if the person may open the run that asked.
	RunLinked bool
}

func (r request) cardOf(ctx context.Context, a runtime.Approval) card {
	c := card{Approval: a, Stamp: new(stampFor(r))}
	if a.Run != "" {
		_, err := r.RunsOf(r).Get(ctx, a.Run)
		c.RunLinked = err == nil
	}
	return c
}

func showApprovals(ctx context.Context, r request) error {
	if id := r.QueryParam("id"); id != "" {
		return r.showApproval(ctx, id)
	}
	all, err := r.session.Approvals(ctx)
	if err != nil {
		return err
	}
	var page struct {
		Pending, Decided []card
		// Later are the pending approvals past the limit, which are shown only as links.
		Later []runtime.Approval
	}
	for _, a := range all {
		if a.State == store.Pending && len(page.Pending) < approvalsShown {
			page.Pending = append(page.Pending, r.cardOf(ctx, a))
		} else if a.State == store.Pending {
			page.Later = append(page.Later, a)
		}
	}
	for _, a := range slices.Backward(all) {
		if a.State != store.Pending && len(page.Decided) < approvalsShown {
			page.Decided = append(page.Decided, r.cardOf(ctx, a))
		}
	}
	return r.show(ctx, "approvals", "Approvals", page, nil)
}

// showApproval shows one approval alone. It follows each decision, so that no other call moves under the pointer.
func (r request) showApproval(ctx context.Context, id string) error {
	var page *card
	a, err := r.session.Approval(ctx, id)
	if err == nil {
		page = new(r.cardOf(ctx, *a))
	}
	return r.show(ctx, "approval", "Approval", page, err)
}

// decide changes an approval only if it still has the state that its card showed.
func decide(to string) action {
	return func(ctx context.Context, r request, o *outcome) error {
		if o.Decided = r.Param("id"); r.text("run") != "" {
			o.Anchor = runEnd
		}
		_, err := r.session.DecideIf(ctx, r.Param("id"), cmp.Or(r.QueryParam("if"), store.Pending), to)
		return err
	}
}
