package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"time"
)

// Spending is what runs have used.
type Spending struct {
	Tenant, User, Run, Trigger           string
	Served                               bool
	Input, Output, CacheRead, CacheWrite int64
	// Cost is money, and leaves out the Unpriced tokens.
	Cost     float64
	Unpriced int64
}

// costScale turns money into the whole number that is stored.
const costScale = 1e9

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// Spend adds to what a run has used on the day of a time. It does so in one transaction with save, and only if that succeeds.
func (d *DB) Spend(ctx context.Context, at time.Time, s Spending, save func(context.Context) error) error {
	return d.transact(ctx, func(ctx context.Context) error {
		if err := save(ctx); err != nil {
			return err
		}
		_, err := d.exec(ctx, `INSERT INTO spending (tenant, user_name, day, run, trigger_name, served, input, output, cache_read, cache_write, cost, unpriced)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (tenant, user_name, day, run) DO UPDATE SET
			input = spending.input + excluded.input, output = spending.output + excluded.output,
			cache_read = spending.cache_read + excluded.cache_read, cache_write = spending.cache_write + excluded.cache_write,
			cost = spending.cost + excluded.cost, unpriced = spending.unpriced + excluded.unpriced`,
			s.Tenant, s.User, dayOf(at), s.Run, s.Trigger, number(s.Served), s.Input, s.Output, s.CacheRead, s.CacheWrite, int64(math.Round(s.Cost*costScale)), s.Unpriced)
		return err
	})
}

// A SpendingFilter chooses what to add up. An empty field chooses all.
type SpendingFilter struct {
	Tenant, User string
	Served       bool
	// Since and Until stand for their whole days in UTC.
	Since, Until time.Time
}

// A Grouping says what [DB.Spent] makes one sum for.
type Grouping struct{ columns, condition string }

// The groupings. PerTrigger leaves out the runs that no trigger started.
var (
	PerRun     = Grouping{"tenant, user_name, run, trigger_name", "1 = 1"}
	PerUser    = Grouping{"tenant, user_name, '' AS run, '' AS trigger_name", "1 = 1"}
	PerTrigger = Grouping{"tenant, '' AS user_name, '' AS run, trigger_name", "trigger_name <> ''"}
)

// Spent returns the n largest sums, by cost and then by tokens.
func (d *DB) Spent(ctx context.Context, f SpendingFilter, per Grouping, n int) ([]Spending, error) {
	if d.absent() {
		return nil, nil
	}
	condition, args := per.condition+" AND served >= ? AND day >= ?", []any{number(f.Served), dayOf(f.Since)}
	if !f.Until.IsZero() {
		condition, args = condition+" AND day <= ?", append(args, dayOf(f.Until))
	}
	if f.Tenant != "" {
		condition, args = condition+" AND tenant = ?", append(args, asText(f.Tenant))
	}
	if f.User != "" {
		condition, args = condition+" AND user_name = ?", append(args, asText(f.User))
	}
	return query(ctx, d, func(rows *sql.Rows) (s Spending, err error) {
		err = rows.Scan(&s.Tenant, &s.User, &s.Run, &s.Trigger, &s.Input, &s.Output, &s.CacheRead, &s.CacheWrite, &s.Cost, &s.Unpriced)
		s.Cost /= costScale
		return s, err
	}, fmt.Sprintf(`SELECT tenant, user_name, run, trigger_name, sum(input), sum(output), sum(cache_read), sum(cache_write), sum(cost), sum(unpriced)
		FROM (SELECT %s, input, output, cache_read, cache_write, cost, unpriced FROM spending WHERE %s) chosen
		GROUP BY 1, 2, 3, 4 ORDER BY sum(cost) DESC, sum(input + output) DESC, 1, 2, 3, 4 LIMIT ?`, per.columns, condition), append(args, n)...)
}
