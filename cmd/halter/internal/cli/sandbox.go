package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/halter/halter/runtime"
)

func (a *app) sandbox() *cobra.Command {
	cmd := &cobra.Command{Use: "sandbox", Short: "See and end running sandboxes", Example: `  halter sandbox list`}
	cmd.AddCommand(a.sandboxList(), a.sandboxRemove())
	return cmd
}

func (a *app) sandboxList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the sandboxes of every halter on this home", Example: `  halter sandbox list`, Args: arguments(0, 0)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withHarness(func(ctx context.Context, harness *runtime.Harness, _ []string) error {
		all, err := harness.Sandboxes(ctx)
		return errors.Join(err, listing[runtime.Sandbox]{
			heading: "ID\tSTATE\tAGE\tENGINE\tOWNER\tWORKSPACE", empty: "No sandbox is running.",
			row: func(s runtime.Sandbox) []string {
				return []string{s.ID, s.State, time.Since(s.Started).Round(time.Second).String(), s.Engine, s.Owner, s.Workspace}
			},
		}.print(all, *asJSON))
	})
	return cmd
}

func (a *app) sandboxRemove() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "remove ID...|--all",
		Short:   "End sandboxes and their commands; the workspace and the home folder stay",
		Example: `  halter sandbox remove --all`,
		Args:    arguments(0, -1),
		RunE: a.withHarness(func(ctx context.Context, harness *runtime.Harness, ids []string) (failed error) {
			if all == (len(ids) > 0) {
				return misuse("name sandboxes from `halter sandbox list`, or use --all")
			} else if all {
				var found []runtime.Sandbox
				found, failed = harness.Sandboxes(ctx)
				for _, s := range found {
					ids = append(ids, s.ID)
				}
			}
			for _, id := range ids {
				if err := harness.RemoveSandbox(ctx, id); err != nil {
					failed = errors.Join(failed, err)
				} else {
					say("removed %s", id)
				}
			}
			return failed
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "end all of them")
	return cmd
}
