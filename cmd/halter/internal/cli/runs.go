package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/halter/halter/internal/home/config"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/agent/cost"
	"github.com/halter/halter/internal/agent/trigger"
	"github.com/halter/halter/runtime"
)

// A runner starts and controls runs. It acts as the home's operator, or as a token's user on a server.
type runner interface {
	Start(context.Context, agent.Start) (agent.Run, error)
	Get(ctx context.Context, id string) (agent.Run, error)
	List(ctx context.Context, before time.Time, n int) ([]agent.Run, error)
	Events(ctx context.Context, id string, after int64) ([]agent.Event, error)
	Follow(ctx context.Context, id string, after int64, resume bool, visit func(agent.Event) error) (agent.Run, error)
	Send(ctx context.Context, id, text string, idle bool) (agent.Run, error)
	Resume(ctx context.Context, id string, idle bool) (agent.Run, error)
	Cancel(ctx context.Context, id string) (agent.Run, error)
	Triggers(context.Context) ([]trigger.Status, error)
	Cost(context.Context, cost.Query) ([]cost.Sum, error)
}

// runOptions are the flags that the commands on runs share.
type runOptions struct {
	tenant, sandbox string
	detach, asJSON  bool
}

func runFlags(cmd *cobra.Command) *runOptions {
	at := &runOptions{}
	serverFlag(cmd)
	cmd.PersistentFlags().StringVar(&at.tenant, "tenant", "default", "work on the runs of this `TENANT`; without the flag, lists and sums cover every tenant")
	cmd.PersistentFlags().BoolVar(&at.asJSON, "json", false, "print JSON")
	exclusive(cmd, "tenant", "server")
	return at
}

func (at *runOptions) watchFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&at.detach, "detach", false, "print the run's id, and leave it to a worker process or the server")
}

// A runControl holds everything that a command needs to work on runs.
type runControl struct {
	runner
	decider decider
	remote  bool
	*runOptions
	config string
}

func (a *app) withRuns(at *runOptions, run action[runControl]) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if server, err := a.remote(cmd); err != nil {
			return err
		} else if server != nil {
			return run(cmd.Context(), runControl{server, server, true, at, a.config}, args)
		} else if err := config.CheckIdentity(at.tenant); err != nil {
			return usageError{err}
		}
		return a.withHarness(func(ctx context.Context, harness *runtime.Harness, args []string) error {
			worker, err := agent.Open(harness, agent.Options{Sandbox: at.sandbox})
			if err != nil {
				return err
			}
			err = run(ctx, runControl{worker.As(agent.Caller{Tenant: at.tenant, User: "local"}), harness, false, at, a.config}, args)
			return cmp.Or(err, worker.Close(0))
		})(cmd, args)
	}
}

// ofEveryTenant returns a runner whose listings cover all tenants, if the caller is the operator and named none.
func (c runControl) ofEveryTenant(cmd *cobra.Command) runner {
	if own, ok := c.runner.(agent.Access); ok && !cmd.PersistentFlags().Changed("tenant") {
		own.Tenant = ""
		return own
	}
	return c.runner
}

func (a *app) runs() *cobra.Command {
	cmd := &cobra.Command{
		Use: "runs", Short: "List, show, continue and cancel runs",
		Example: `  halter runs list
  halter runs send k3v7q2m5xa4d "Now update the docs."`,
	}
	at := runFlags(cmd)
	add := func(use, short, example string, n int, run action[runControl]) *cobra.Command {
		sub := &cobra.Command{Use: use, Short: short, Example: "  halter runs " + example, Args: arguments(n, n), RunE: a.withRuns(at, run)}
		cmd.AddCommand(sub)
		return sub
	}
	var last int
	list := add("list", "List the runs, newest first; without --tenant, those of every tenant", "list", 0, func(ctx context.Context, c runControl, _ []string) error {
		if last < 1 || last > agent.MaxList {
			return misuse("--last must be from 1 to %d", agent.MaxList)
		}
		all, err := c.ofEveryTenant(cmd).List(ctx, time.Time{}, last)
		if err != nil {
			return err
		}
		return runListing(!c.remote && slices.ContainsFunc(all, func(r agent.Run) bool { return r.Tenant != at.tenant })).print(all, at.asJSON)
	})
	list.Flags().IntVar(&last, "last", 100, "show the last `N` runs")
	add("show ID", "Show a run and all that it did", "show nightly", 1, showRun)
	at.watchFlags(add("resume ID", "Carry a run on, or watch one that is running", "resume nightly", 1, func(ctx context.Context, c runControl, args []string) error {
		return c.resume(ctx, args[0])
	}))
	at.watchFlags(add("send ID TEXT", "Add a message to a run, and go on with it", `send nightly "Now update the docs."`, 2, sendToRun))
	add("cancel ID", "End a run", "cancel nightly", 1, func(ctx context.Context, c runControl, args []string) error {
		r, err := c.Cancel(ctx, args[0])
		if err == nil && at.asJSON {
			return printJSON(r)
		}
		return saying(err, "%s is %s", r.ID, r.State)
	})
	return cmd
}

func runListing(withTenant bool) listing[agent.Run] {
	columns := 7
	heading := "ID\tSTATE\tUSER\tCREATED\tTURNS\tTOKENS\tTASK"
	if withTenant {
		columns, heading = columns+1, "TENANT\t"+heading
	}
	return listing[agent.Run]{heading: heading, empty: "There are no runs.", row: func(r agent.Run) []string {
		row := []string{r.Tenant, r.ID, r.State, r.User, r.Created.Local().Format(time.DateTime), fmt.Sprint(r.Used.Turns), fmt.Sprint(r.Used.Tokens.Input + r.Used.Tokens.Output), summary(r.Task)}
		return row[len(row)-columns:]
	}}
}

func (c runControl) resume(ctx context.Context, id string) error {
	before, err := c.Get(ctx, id)
	if err != nil {
		return err
	}
	r, err := c.Resume(ctx, id, c.detach)
	if err != nil {
		return err
	}
	return c.watch(ctx, r, before)
}

func sendToRun(ctx context.Context, c runControl, args []string) error {
	text, err := textOrStdin(ctx, args[1])
	before, unknown := c.Get(ctx, args[0])
	if err = cmp.Or(err, unknown); err != nil {
		return err
	}
	r, err := c.Send(ctx, args[0], text, c.detach)
	if err != nil {
		return err
	}
	return c.watch(ctx, r, before)
}

func showRun(ctx context.Context, c runControl, args []string) error {
	r, err := c.Get(ctx, args[0])
	all := []agent.Event{}
	for err == nil && int64(len(all)) < r.LastEvent {
		var page []agent.Event
		if page, err = c.Events(ctx, r.ID, int64(len(all))); len(page) == 0 {
			break
		}
		all = append(all, page...)
	}
	if err != nil {
		return err
	} else if c.asJSON {
		return printJSON(struct {
			agent.Run
			Events []agent.Event `json:"events"`
		}{r, all})
	}
	sayFields(r.ID, r.State, [][2]string{
		{"user", r.User + " in " + r.Tenant}, {"workspace", r.Workspace + r.Folder}, {"created", r.Created.Local().Format(time.DateTime)},
		{"trigger", r.Trigger}, {"used", describeUse(r.Used)}, {"approval", r.Approval}, {"reason", r.Reason},
	})
	say("")
	story := narrator{out: os.Stdout}
	for _, e := range all {
		story.tell(e)
	}
	return nil
}
