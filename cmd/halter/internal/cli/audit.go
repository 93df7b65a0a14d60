package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/store"
)

func (a *app) audit() *cobra.Command {
	var last int
	cmd := &cobra.Command{Use: "audit", Short: "Show the audit trail", Example: `  halter audit --last 1000 --json`, Args: arguments(0, 0)}
	asJSON := jsonFlag(cmd)
	cmd.Flags().IntVar(&last, "last", 100, "show the last `N` calls")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if last < 1 {
			return misuse("--last must be 1 or more")
		}
		db, err := store.OpenHome("", a.config)
		if err != nil {
			return err
		}
		records, err := db.Records(cmd.Context(), store.Filter{}, last)
		slices.Reverse(records)
		if err := closing(db, err); err != nil {
			return err
		}
		return listing[store.Record]{
			heading: "TIME\tUSER\tTOOL\tOUTCOME\tTOOK\tUSED", empty: "No call has been made.",
			row: func(r store.Record) []string {
				return []string{
					r.Time.Local().Format(time.DateTime), r.User, r.Tool, string(r.Outcome), r.Duration.Round(100 * time.Microsecond).String(),
					strings.Join(slices.Concat(r.Denials, r.Hosts, r.Secrets, r.Paths), ", "),
				}
			},
		}.print(records, *asJSON)
	}
	return cmd
}
