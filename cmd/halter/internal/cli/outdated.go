package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

func (a *app) outdated() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "outdated [NAME]",
		Short: "List the plugins whose sources have something newer",
		Long: `List the plugins whose sources have something newer, each with the command that updates it.

It asks registries and package indexes for their versions. It downloads no package and changes nothing.`,
		Example: `  halter outdated
  halter outdated --json`,
		Args: arguments(0, 1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withInstaller(func(ctx context.Context, installer *install.Installer, names []string) (failed error) {
		if len(names) == 0 {
			names = installer.Names()
		}
		var updates []install.Update
		var unversioned []string
		for _, name := range names {
			switch update, err := installer.Outdated(ctx, name); {
			case ctx.Err() != nil:
				return ctx.Err()
			case errors.Is(err, install.ErrNoVersions):
				unversioned = append(unversioned, name)
			case err != nil: // One source that is unavailable must not hide the others.
				complain(fmt.Errorf("%s: %w", name, err))
				failed = errReported
			case update != nil:
				updates = append(updates, *update)
			}
		}
		if len(unversioned) > 0 {
			tell("Not checked, since their sources have no list of versions: %s", strings.Join(unversioned, ", "))
		}
		if failed != nil && len(updates) == 0 && !*asJSON {
			return failed
		}
		return cmp.Or(listing[install.Update]{
			heading: "NAME\tINSTALLED\tNEWEST\tTO UPDATE", empty: "Nothing newer was found.",
			row: func(u install.Update) []string {
				command := "halter update " + u.Name
				if u.To != "" {
					command += " --to " + printable.Word(u.To)
				}
				return []string{u.Name, u.Installed, u.Newest, hint.Complete(command)}
			},
		}.print(updates, *asJSON), failed)
	})
	return cmd
}
