package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/agent/cost"
	"github.com/halter/halter/plugins"
)

func (a *app) cost() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cost", Short: "Add up the tokens and the money that runs have used", Args: arguments(0, 0),
		Example: `  halter cost --since today
  halter cost --by trigger --since 30d`,
	}
	at, q := runFlags(cmd), cost.Query{}
	cmd.Flags().StringVar(&q.By, "by", "user", "make one sum for each `KIND`: run, user or trigger")
	cmd.Flags().Var((*day)(&q.Since), "since", "begin with this `DAY` in UTC: a date, an age such as 30d, or today")
	cmd.Flags().Var((*day)(&q.Until), "until", "end with this `DAY` in UTC")
	cmd.Flags().IntVar(&q.Limit, "top", 100, "show the `N` largest sums")
	cmd.RunE = a.withRuns(at, func(ctx context.Context, c runControl, _ []string) error {
		if q.Check() != nil {
			return misuse("--by takes run, user or trigger, and not %.40q", q.By)
		} else if q.Limit < 1 || q.Limit > agent.MaxList {
			return misuse("--top must be from 1 to %d", agent.MaxList)
		}
		sums, err := c.ofEveryTenant(cmd).Cost(ctx, q)
		if err != nil {
			return err
		}
		err = costListing(q.By).print(sums, at.asJSON)
		if !at.asJSON && slices.ContainsFunc(sums, func(s cost.Sum) bool { return s.Unpriced > 0 }) {
			tell("note: COST leaves out the tokens of models that had no entry under prices in halter.yaml")
		}
		if len(sums) == q.Limit {
			tell("note: there may be smaller sums than these; --top says how many are shown")
		}
		return err
	})
	return cmd
}

func costListing(by string) listing[cost.Sum] {
	return listing[cost.Sum]{heading: strings.ToUpper(by) + "\tINPUT\tCACHED\tOUTPUT\tCOST", empty: "There is nothing to add up.", row: func(s cost.Sum) []string {
		name := map[string]string{"run": s.Run, "user": s.User, "trigger": s.Trigger}[by]
		return []string{inTenant(s.Tenant, name), fmt.Sprint(s.Tokens.Input), fmt.Sprint(s.Tokens.CacheRead), fmt.Sprint(s.Tokens.Output), s.Cost.String()}
	}}
}

// A day is the value of a flag that names a day in UTC.
type day time.Time

func (*day) String() string { return "" }
func (*day) Type() string   { return "day" }

func (d *day) Set(text string) error {
	var age plugins.Duration
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		*d = day(date)
	} else if text == "today" || age.UnmarshalText([]byte(text)) == nil {
		*d = day(time.Now().UTC().Add(-time.Duration(age)))
	} else {
		return errors.New("write a date such as 2030-01-31, an age such as 30d, or today")
	}
	return nil
}

func (s *remote) Cost(ctx context.Context, q cost.Query) ([]cost.Sum, error) {
	query := url.Values{"by": {q.By}, "limit": {fmt.Sprint(q.Limit)}}
	for name, bound := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !bound.IsZero() {
			query.Set(name, bound.Format(time.DateOnly))
		}
	}
	var list struct{ Sums []cost.Sum }
	err := s.send(ctx, http.MethodGet, "cost?"+query.Encode(), nil, &list)
	return list.Sums, err
}
