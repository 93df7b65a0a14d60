package cli

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/agent/trigger"
)

func (a *app) triggers() *cobra.Command {
	cmd := &cobra.Command{
		Use: "triggers", Short: "List the triggers, with their next and last firing", Args: arguments(0, 0),
		Example: "  halter triggers",
	}
	at := runFlags(cmd)
	cmd.RunE = a.withRuns(at, func(ctx context.Context, c runControl, _ []string) error {
		all, err := c.ofEveryTenant(cmd).Triggers(ctx)
		if err != nil {
			return err
		}
		err = triggerListing.print(all, at.asJSON)
		for _, t := range all {
			if t.MissingSecret != "" {
				tell("warning: %s refuses every delivery, because its secret %s is not set", t.Name, t.MissingSecret)
			}
			if t.Problem != "" {
				tell("warning: %s cannot start a run: %s", t.Name, t.Problem)
			}
		}
		return err
	})
	return cmd
}

var triggerListing = listing[trigger.Status]{
	heading: "NAME\tFIRES\tUSER\tNEXT\tLAST\tLAST RUN\tACTIVE\tWAITING", empty: "There are no triggers.",
	row: func(t trigger.Status) []string {
		when := func(at time.Time) string {
			if at.IsZero() {
				return ""
			}
			return at.Local().Format(time.DateTime)
		}
		return []string{
			t.Name, strings.TrimSpace(t.Path + t.Schedule + " " + t.Timezone), inTenant(t.Tenant, t.User), when(t.Next), when(t.Last), t.LastRun,
			fmt.Sprint(t.Active, " of ", t.Runs), fmt.Sprint(t.Waiting),
		}
	},
}

// inTenant puts a tenant before a name, unless it is the default tenant.
func inTenant(tenant, name string) string { return strings.TrimPrefix(tenant+"/"+name, "default/") }

func (s *remote) Triggers(ctx context.Context) ([]trigger.Status, error) {
	var list struct{ Triggers []trigger.Status }
	err := s.send(ctx, http.MethodGet, "triggers", nil, &list)
	return list.Triggers, err
}
