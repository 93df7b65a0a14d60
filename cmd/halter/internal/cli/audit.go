package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

func (a *app) audit() *cobra.Command {
	var last int
	var filter store.Filter
	var day time.Time
	cmd := &cobra.Command{
		Use: "audit", Short: "Show, verify and export the audit trail", Args: arguments(0, 0),
		Example: `  halter audit --outcome denied --since 24h
  halter audit --user alice --day 2030-01-31
  halter audit --events --json
  halter audit verify`,
	}
	cmd.AddCommand(a.auditVerify(), a.auditExport(), a.auditPrune())
	asJSON, flags := jsonFlag(cmd), cmd.Flags()
	flags.IntVar(&last, "last", 100, "show the last `N` calls and events that match")
	flags.Var((*moment)(&filter.Since), "since", "from this `TIME`: a date, a date and time, or an age such as 24h")
	flags.Var((*moment)(&filter.Until), "until", "before this `TIME`")
	flags.Func("day", "all of this `DATE`, in the local time zone", func(text string) (err error) {
		if day, err = time.ParseInLocation(time.DateOnly, strings.TrimSpace(text), time.Local); err != nil {
			return errors.New("write a date such as 2030-01-31")
		}
		return nil
	})
	cmd.PersistentFlags().Bool("own", false, "use the home's own database, although managed.yaml sends new records to another")
	flags.StringVar(&filter.Tenant, "tenant", "", "only of this `TENANT`")
	flags.StringVar(&filter.User, "user", "", "only of this `USER`")
	flags.StringVar(&filter.Tool, "tool", "", "only of this `TOOL`: PLUGIN/TOOL, PLUGIN-TOOL, PLUGIN or a built-in's name")
	flags.StringVar(&filter.Outcome, "outcome", "", "only with this `OUTCOME`: ok, error, invalid, denied, timeout, waiting, cancelled, started, or failed for any failure")
	flags.BoolVar(&filter.Events, "events", false, "only what people did: installs, grants, trust, tokens, secrets and approvals")
	cmd.RunE = a.withTrail(func(ctx context.Context, db *store.DB, _ []string) error {
		if last < 1 || last > 1_000_000 {
			return misuse("--last must be from 1 to 1000000; for the whole trail, use: halter audit export")
		} else if err := store.CheckOutcome(filter.Outcome); err != nil {
			return usageError{err}
		}
		if !day.IsZero() {
			if flags.Changed("since") || flags.Changed("until") {
				return misuse("--day does not go with --since or --until")
			} else if filter.Since, filter.Until = day, day.AddDate(0, 0, 1); !flags.Changed("last") {
				last = 1_000_000
			}
		}
		records, err := db.Records(ctx, filter, last+1)
		if err != nil {
			return err
		} else if len(records) > last {
			if records = records[:last]; !flags.Changed("last") {
				tell("note: these are the last %d records that match; for more, use --last", last)
			}
		}
		slices.Reverse(records)
		return listing[store.Record]{heading: "TIME\tUSER\tTOOL\tOUTCOME\tTOOK\tUSED", empty: "No record matches.", row: auditRow, below: auditDetails}.print(records, *asJSON)
	})
	return cmd
}

func auditRow(r store.Record) []string {
	who, what, used := r.User, r.Tool, slices.Concat(r.Denials, r.Hosts, r.Secrets, r.Paths)
	if len(r.Denials) > 0 { // The error's other lines repeat the denials, with their hints. --json shows them.
		r.Error, _, _ = strings.Cut(r.Error, "\n")
	}
	if r.Error != "" && !slices.Contains(used, r.Error) {
		used = append([]string{r.Error}, used...)
	}
	for _, name := range r.Revealed {
		used = append(used, "revealed "+name)
	}
	if r.Tenant != "" && r.Tenant != "default" && who != "" {
		who = r.Tenant + "/" + who
	}
	if r.Event != "" {
		who, what, used = cmp.Or(who, r.OSUser+"@"+r.OSHost), strings.TrimSpace("("+r.Event+") "+r.Tool), append(used, r.Detail)
	}
	return []string{r.Time.Local().Format(time.DateTime), who, what, r.Outcome, r.Duration.Round(100 * time.Microsecond).String(), strings.Join(used, ", ")}
}

// auditDetails returns what a record holds if arguments are recorded.
func auditDetails(r store.Record) []string {
	if len(r.Arguments)+len(r.Requests) == 0 {
		return nil
	}
	where := "in " + r.Workspace + ", session " + r.Session
	if r.Config != "" {
		where += ", as " + r.OSUser + " with " + r.Config
	}
	return append([]string{where}, r.Activity()...)
}

// withTrail opens the database for a command of the audit trail.
func (a *app) withTrail(run action[*store.DB]) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		home, c, err := a.load()
		if err != nil {
			return err
		}
		open := store.Open
		if own, _ := cmd.Flags().GetBool("own"); own {
			open = store.OpenOwn
		}
		db := open(home, c)
		return closing(db, run(cmd.Context(), db, args))
	}
}

// A moment is the value of a flag that names a time.
type moment time.Time

func (*moment) String() string { return "" }
func (*moment) Type() string   { return "time" }

func (m *moment) Set(text string) error {
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.TrimSpace(text), time.Local); err == nil {
			*m = moment(t)
			return nil
		}
	}
	var age plugins.Duration
	if age.UnmarshalText([]byte(text)) != nil {
		return fmt.Errorf("write a date such as 2030-01-31, a time such as %q, or an age such as 30d", "2030-01-31 14:00")
	}
	*m = moment(time.Now().Add(-time.Duration(age)))
	return nil
}

func (a *app) auditVerify() *cobra.Command {
	var kept store.Link
	cmd := &cobra.Command{
		Use: "verify", Short: "Find a changed or missing record, and print the trail's head", Args: arguments(0, 0),
		Long: `Find a changed or missing record, and print the trail's head. Whoever can write the database can
also compute a new chain, so keep the head somewhere else and give it to the next run.`,
		Example: `  halter audit verify > head.txt
  halter audit verify --head "$(cat head.txt)"`,
	}
	cmd.Flags().Func("head", "also check that the trail still holds this earlier `HEAD`", func(text string) error { return kept.UnmarshalText([]byte(text)) })
	cmd.RunE = a.withTrail(func(ctx context.Context, db *store.DB, _ []string) error {
		base, head, err := db.Verify(ctx, kept)
		if err == nil {
			tell("the trail is intact: %s", count(int(head.Seq-base.Seq), "record"))
			say("%s", head)
		}
		return err
	})
	return cmd
}

func (a *app) auditExport() *cobra.Command {
	var after int64
	cmd := &cobra.Command{
		Use: "export", Short: "Print every record with its hash, one line of JSON each", Args: arguments(0, 0),
		Example: `  halter audit export --after 1200 >> trail.jsonl`,
	}
	cmd.Flags().Int64Var(&after, "after", 0, "start after the record with this `SEQ`")
	cmd.RunE = a.withTrail(func(ctx context.Context, db *store.DB, _ []string) error {
		out := bufio.NewWriter(os.Stdout)
		lines := json.NewEncoder(out)
		_, _, err := db.Entries(ctx, after, func(_ store.Link, e store.Entry) error {
			return lines.Encode(map[string]any{"hash": e.Hash, "record": e.Record})
		})
		return cmp.Or(err, out.Flush())
	})
	return cmd
}

func (a *app) auditPrune() *cobra.Command {
	var before time.Time
	cmd := &cobra.Command{
		Use: "prune --before TIME", Short: "Remove old records", Args: arguments(0, 0),
		Long:    `Remove old records, and record that. To have it done as halter runs, set audit.keep in halter.yaml.`,
		Example: `  halter audit prune --before 90d`,
	}
	cmd.Flags().Var((*moment)(&before), "before", "remove those before this `TIME`: a date, a date and time, or an age such as 90d")
	rewrite := cmd.Flags().Bool("rewrite", false, "rewrite a SQLite file from release 0.1.0 so that it can shrink; other writers wait meanwhile")
	cmd.RunE = a.withTrail(func(ctx context.Context, db *store.DB, _ []string) error {
		if before.IsZero() {
			return misuse("--before is missing")
		}
		removed, err := db.Prune(ctx, before)
		if err := saying(err, "removed %s", count(int(removed), "record")); err != nil {
			return err
		}
		trail, err := db.Trail()
		if err != nil {
			return err
		} else if err := trail.Shrink(ctx, *rewrite); err != nil {
			tell("note: the database file did not shrink: %s", hint.Text(err))
		}
		return nil
	})
	cmd.PreRun = a.spendReserve
	return cmd
}
