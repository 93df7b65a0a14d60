package console

import (
	"cmp"
	"context"
	"time"

	"github.com/halter/halter/internal/agent/cost"
)

const sumsShown = 200

func showCost(ctx context.Context, r request) error {
	days, err := r.number("days")
	if err != nil {
		return err
	}
	page := struct {
		By   string
		Days int
		Sums []cost.Sum
		// Partial is set if there may be more sums.
		Partial bool
	}{By: cmp.Or(r.QueryParam("by"), "user"), Days: int(min(cmp.Or(days, 30), 3650))}
	page.Sums, err = r.RunsOf(r).Cost(ctx, cost.Query{By: page.By, Since: time.Now().UTC().AddDate(0, 0, 1-page.Days), Limit: sumsShown})
	page.Partial = len(page.Sums) == sumsShown
	return r.show(ctx, "cost", "Cost", page, err)
}
