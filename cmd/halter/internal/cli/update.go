package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
)

func (a *app) update() *cobra.Command {
	var flags installFlags
	var to string
	cmd := &cobra.Command{
		Use:   "update [NAME] [-- ARG...]",
		Short: "Move plugins to what their sources have now",
		Long: `Move a plugin, or all of them, to what its source has now.

update shows what changed in capabilities, descriptions and schemas, and needs your consent for it.
It also shows which dependencies changed.
It keeps the grants that you narrowed, and your settings.`,
		Example: `  halter update
  halter update github --to registry.example.com/tools/github:2.0 --yes`,
		Args: arguments(0, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, names []string) error {
			choices, err := flags.choices()
			if err != nil {
				return err
			}
			one := len(names) == 1
			if !one && (to != "" || choices.Bin != "" || choices.RunIn != "" || len(choices.Settings) > 0 || !choices.Grants.IsZero()) {
				return misuse("--to, --set, --bin, --run-in and grants are for one plugin, so name it")
			} else if !one {
				names = installer.Names()
			}
			var plans []*install.Plan
			var failed error
			for _, name := range names {
				plan, err := installer.PlanUpdate(ctx, name, to, choices)
				switch {
				case err == nil:
					plans = append(plans, plan)
				case one || ctx.Err() != nil:
					return err
				default: // a source that is unavailable must not block the other updates
					complain(fmt.Errorf("%s: %w", name, err))
					failed = errReported
				}
			}
			return cmp.Or(installAll(ctx, installer, flags.yes, plans...), failed)
		}),
	}
	cmd.Flags().StringVar(&to, "to", "", "move to this other `SOURCE`, such as a newer tag")
	flags.registerUnsigned(cmd)
	flags.register(cmd)
	flags.registerServer(cmd, 1)
	return cmd
}

func (a *app) sync() *cobra.Command {
	return &cobra.Command{
		Use:     "sync",
		Short:   "Fetch and compile exactly the packages that the lock pins",
		Long:    "Fetch and compile exactly the packages that the lock pins. It changes neither config nor lock.",
		Example: `  halter --config team/halter.yaml sync`,
		Args:    arguments(0, 0),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, _ []string) (failed error) {
			for _, name := range installer.Names() {
				switch fetched, err := installer.Sync(ctx, name); {
				case ctx.Err() != nil:
					return ctx.Err()
				case err != nil:
					complain(fmt.Errorf("%s: %w", name, err))
					failed = errReported
				case fetched:
					say("fetched %s", name)
				default:
					say("%s is in place", name)
				}
			}
			return failed
		}),
	}
}
