package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/halter/halter/internal/agent/cost"
	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime"
)

// costOf returns what tokens of the run's current model cost, and whether that model has a price.
func (x *execution) costOf(u model.Usage) (cost.Money, bool) {
	if u == (model.Usage{}) {
		return 0, false
	}
	price, priced := x.model.from.Prices[x.model.Name]
	return cost.Of(u, price), priced
}

// charged calls save, and adds what the event used to the day's spending in the same transaction.
func (x *execution) charged(ctx context.Context, e Event, save func(context.Context) error) error {
	u := e.Usage
	if u == (model.Usage{}) {
		return save(ctx)
	}
	spent := store.Spending{
		Tenant: x.run.Tenant, User: x.run.User, Run: x.run.ID, Trigger: x.run.Trigger, Served: x.row.Served,
		Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Cost: float64(e.Cost),
	}
	if _, priced := x.costOf(u); !priced {
		spent.Unpriced = u.Input + u.Output
	}
	return x.worker.db.Spend(ctx, e.Time, spent, save)
}

// checkDailyBudget reads the database each time, since the user's other runs may be on other replicas.
func (x *execution) checkDailyBudget() error {
	user := x.worker.As(Caller{Tenant: x.run.Tenant, User: x.run.User, Roles: x.run.Roles})
	var used string
	err := x.persist(func(ctx context.Context) (err error) {
		used, err = user.exhausted(ctx)
		return err
	})
	if used != "" {
		return overBudget{errors.New(used)}
	}
	return err
}

// exhausted says that the caller has used up their daily budget, or returns "" if they have not.
func (a Access) exhausted(ctx context.Context) (string, error) {
	used, err := cost.Exhausted(ctx, a.worker.db, a.Tenant, a.User, a.rights().Daily)
	if used == "" {
		return "", err
	}
	return fmt.Sprintf("%s has used the daily budget of their role, which is %s; a new day begins at 00:00 UTC", a.User, used), nil
}

// Cost adds up what runs have used. A caller sees their own runs, and with the right see_runs those of the tenant.
func (a Access) Cost(ctx context.Context, q cost.Query) ([]cost.Sum, error) {
	if err := q.Check(); err != nil {
		return nil, refuse(runtime.ErrInvalid, "choose run, user or trigger", "%w", err)
	}
	visible := store.SpendingFilter{Tenant: a.Tenant, User: a.User, Served: !a.operator()}
	if a.operator() || a.rights().SeeRuns {
		visible.User = ""
	}
	return cost.Report(ctx, a.worker.db, visible, q)
}
