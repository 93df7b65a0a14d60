package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

func (a *app) run() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run TASK",
		Short: "Have the model carry out a task with the tools, and print its answer",
		Long: `Have the model of halter.yaml carry out a task with the tools, and print its answer. A TASK of - is read
from stdin. The run outlives this process: with its --id, the same command carries it on. An id names one
run for good, so a job that repeats needs a new id each time.`,
		Example: `  halter run "Make the tests pass." --workspace .
  halter run - --id "nightly-$(date +%F)" --workspace . --detach < task.md
  HALTER_TOKEN=... halter run "Triage the new issues." --server https://halter.example.com --user alice`,
		Args: cobra.MatchAll(refuseRunsCommand, arguments(0, 1)),
	}
	var start agent.Start
	var workspace string
	at, flags := runFlags(cmd), cmd.Flags()
	at.watchFlags(cmd)
	flags.StringVar(&start.ID, "id", "", "the run's `ID`; an unfinished run is carried on, and a finished run only prints its answer")
	flags.StringVar(&workspace, "workspace", "", "show `DIR` as /workspace (default: a private folder); with --server, a workspace's name (default: a fresh one)")
	flags.StringVar(&at.sandbox, "sandbox", "", "run Bash under this `PROFILE` (default: the project's, or else \"default\")")
	flags.StringVar(&start.User, "user", "", "run for this `USER`; with --server it takes the role service")
	flags.StringSliceVar(&start.Roles, "role", nil, "a `ROLE` that the user has in the run")
	flags.Int64Var(&start.Budget.Turns, "max-turns", 0, "stop after `N` turns")
	flags.Int64Var(&start.Budget.Tokens, "max-tokens", 0, "stop after `N` tokens, read and written")
	flags.Func("max-time", "stop after this `DURATION` of work", func(text string) error { return start.Budget.Time.UnmarshalText([]byte(text)) })
	exclusive(cmd, "sandbox", "server")
	cmd.RunE = a.withRuns(at, func(ctx context.Context, c runControl, args []string) (err error) {
		if len(args) == 0 && start.ID == "" {
			return misuse("the task is missing")
		} else if len(args) > 0 {
			if start.Task, err = textOrStdin(ctx, args[0]); err != nil {
				return err
			}
		}
		repeated := false
		if start.ID != "" {
			known, err := c.Get(ctx, start.ID)
			repeated = err == nil
			if len(args) == 0 || err == nil && known.State != agent.Finished && known.User == cmp.Or(start.User, known.User) {
				if len(args) > 0 && !known.Began(start.Task) {
					tell("note: the run %s has another task, and goes on with that; to add this one: halter runs send %[1]s TEXT", known.ID)
				}
				return c.resume(ctx, start.ID)
			}
		}
		switch start.Idle = at.detach; {
		case c.remote && (workspace == "." || strings.ContainsAny(workspace, `/\`)):
			return hint.With(misuse("a server cannot work in a folder of this machine"), "with --server, --workspace names one of the user's workspaces there")
		case c.remote:
			start.Workspace = workspace
		case workspace == "":
			start.Workspace = "default"
		default:
			start.Folder, err = config.Absolute(workspace, "")
			if err = cmp.Or(err, checkWorkspace(workspace)); err != nil {
				return err
			}
		}
		r, err := c.Start(ctx, start)
		switch {
		case errors.Is(err, runtime.ErrInvalid):
			return usageError{err}
		case err != nil:
			return err
		case repeated:
			tell("warning: nothing was started, since the run %s already finished on %s; for a new run, choose another --id or leave it out",
				r.ID, r.Updated.Local().Format(time.DateTime))
			return c.watch(ctx, r, r)
		case workspace == "" && c.remote:
			tell("note: the run starts in an empty workspace; to use one of the user's own, pass --workspace NAME")
		case workspace == "":
			tell("note: the run works in a private folder, and cannot see the current folder; to work here, pass --workspace .")
		}
		return c.watch(ctx, r, agent.Run{LastEvent: 1})
	})
	return cmd
}

// refuseRunsCommand catches `halter run list`, a typo for `halter runs list` that would start a model on the
// task "list".
func refuseRunsCommand(cmd *cobra.Command, args []string) error {
	if meant, rest, err := cmd.Root().Find(append([]string{"runs"}, args...)); err == nil && len(rest) < len(args) {
		return hint.With(misuse("%s is a command of runs, and too short for a task", meant.Name()), "did you mean %s?", meant.CommandPath())
	}
	return nil
}

func textOrStdin(ctx context.Context, text string) (string, error) {
	if text != "-" {
		return text, nil
	}
	return readStdin(ctx, 4*agent.MaxMessage)
}
