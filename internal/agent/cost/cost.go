// Package cost turns tokens into money, adds up what runs have used, and checks daily budgets.
package cost

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
)

// Money is an amount in the currency of the configured prices.
type Money float64

// Plus adds two amounts, and rounds to the billionths that the database keeps.
func (m Money) Plus(other Money) Money { return Money(math.Round(float64(m+other)*1e9) / 1e9) }

// String gives two decimals, or four for an amount below 1. It is empty for zero, which is what a run without prices costs.
func (m Money) String() string {
	switch {
	case m == 0:
		return ""
	case m < 1:
		return fmt.Sprintf("%.4f", float64(m))
	}
	return fmt.Sprintf("%.2f", float64(m))
}

// Of returns what tokens cost at a price.
func Of(u model.Usage, p config.Price) Money {
	read, write := *cmp.Or(p.CacheRead, &p.Input), *cmp.Or(p.CacheWrite, &p.Input)
	uncached := max(0, u.Input-u.CacheRead-u.CacheWrite)
	millionths := float64(uncached)*p.Input + float64(u.CacheRead)*read + float64(u.CacheWrite)*write + float64(u.Output)*p.Output
	return Money(millionths / 1e6).Plus(0)
}

// Exhausted returns a text that names the part of a daily budget which a user has used up, or "" if there is none.
func Exhausted(ctx context.Context, db *store.DB, tenant, user string, budget config.Daily) (string, error) {
	if budget == (config.Daily{}) {
		return "", nil
	}
	today, err := db.Spent(ctx, store.SpendingFilter{Tenant: tenant, User: user, Since: time.Now()}, store.PerUser, 1)
	switch {
	case len(today) == 0:
		return "", err
	case budget.Tokens > 0 && today[0].Input+today[0].Output >= budget.Tokens:
		return fmt.Sprintf("%d tokens", budget.Tokens), nil
	case budget.Cost > 0 && today[0].Cost >= budget.Cost:
		return fmt.Sprintf("a cost of %v", Money(budget.Cost)), nil
	}
	return "", nil
}
