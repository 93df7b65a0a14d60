package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

func (a *app) list() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the installed plugins and their grants", Example: `  halter list --json`, Args: arguments(0, 0)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withInstaller(func(ctx context.Context, installer *install.Installer, _ []string) error {
		all := withLogins(ctx, installer, installer.List())
		err := listing[install.Installed]{
			heading: "PLUGIN\tVERSION\tSOURCE\tSIGNED\tGRANTS", empty: "No plugin is installed. Try: halter add std/time",
			row: func(p install.Installed) []string {
				signed, grants := "no", strings.Join(capabilityLines(p.Grants), "; ")
				if len(p.Signers) > 0 {
					signed = "yes"
				}
				if p.Problem != "" {
					grants = "not served: " + hint.Complete(p.Problem)
				}
				return []string{p.Name, p.Version, p.Source, signed, grants}
			},
		}.print(all, *asJSON)
		for _, p := range all {
			if len(p.Ungranted) > 0 && !*asJSON {
				tell("note: %s also asks for, and is not granted: %s", p.Name, printable.Line(strings.Join(p.Ungranted, "; ")))
			}
			if !*asJSON {
				tellNeededLogins(p)
			}
		}
		return err
	})
	return cmd
}
