package cost

import (
	"context"
	"fmt"
	"time"

	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/home/store"
)

var groupings = map[string]store.Grouping{"run": store.PerRun, "user": store.PerUser, "trigger": store.PerTrigger}

// A Query asks for the Limit largest sums.
type Query struct {
	// By is run, user or trigger.
	By string
	// Since and Until stand for their whole days in UTC. A zero time sets no bound.
	Since, Until time.Time
	Limit        int
}

// Check refuses a query that names no grouping.
func (q Query) Check() error {
	if _, ok := groupings[q.By]; !ok {
		return fmt.Errorf("cost cannot be added up by %.40q", q.By)
	}
	return nil
}

// A Sum is what one run, user or trigger has used.
type Sum struct {
	Tenant  string      `json:"tenant"`
	User    string      `json:"user,omitempty"`
	Run     string      `json:"run,omitempty"`
	Trigger string      `json:"trigger,omitempty"`
	Tokens  model.Usage `json:"tokens"`
	// Cost leaves out the Unpriced tokens, whose model had no price when they were used.
	Cost     Money `json:"cost"`
	Unpriced int64 `json:"unpriced_tokens"`
}

// Report answers a checked query from the spending that visible chooses.
func Report(ctx context.Context, db *store.DB, visible store.SpendingFilter, q Query) ([]Sum, error) {
	visible.Since, visible.Until = q.Since, q.Until
	rows, err := db.Spent(ctx, visible, groupings[q.By], q.Limit)
	sums := []Sum{}
	for _, s := range rows {
		tokens := model.Usage{Input: s.Input, Output: s.Output, CacheRead: s.CacheRead, CacheWrite: s.CacheWrite}
		sums = append(sums, Sum{s.Tenant, s.User, s.Run, s.Trigger, tokens, Money(s.Cost), s.Unpriced})
	}
	return sums, err
}
