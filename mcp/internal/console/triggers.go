package console

import "context"

func showTriggers(ctx context.Context, r request) error {
	all, err := r.RunsOf(r).Triggers(ctx)
	return r.show(ctx, "triggers", "Triggers", all, err)
}
