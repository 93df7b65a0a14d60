package api

import (
	"cmp"
	"context"
	"time"

	"github.com/halter/halter/internal/agent/cost"
)

func showCost(ctx context.Context, r request) (any, error) {
	q := cost.Query{By: cmp.Or(r.QueryParam("by"), "user")}
	if err := cmp.Or(r.day("since", &q.Since), r.day("until", &q.Until), r.limit(&q.Limit)); err != nil {
		return nil, err
	}
	sums, err := r.runs().Cost(ctx, q)
	return map[string]any{"sums": sums}, err
}

func (r request) day(name string, into *time.Time) (err error) {
	if text := r.QueryParam(name); text != "" {
		if *into, err = time.Parse(time.DateOnly, text); err != nil {
			return Invalid("give a day such as 2030-01-31", "%s cannot be %.40q", name, text)
		}
	}
	return nil
}
