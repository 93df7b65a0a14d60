package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
)

func (a *app) rollback() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Return a plugin to the version that it had before",
		Long: `Return a plugin to the version that the last update or bundle replaced, with the grants and settings that it had then.

It needs no network. It refuses a version that has been revoked since, or whose signer is no longer trusted.`,
		Example: `  halter rollback github --yes`,
		Args:    arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			plan, err := installer.PlanRollback(ctx, args[0])
			if err != nil {
				return err
			}
			if showPlan(os.Stderr, plan); plan.NeedsConsent() {
				if err := consent(ctx, yes, "rolling "+plan.Name+" back", "roll "+plan.Name+" back as shown"); err != nil {
					return err
				}
			}
			return saying(installer.Apply(ctx, plan), "rolled %s back to %s", plan.Name, strings.TrimSpace(plan.Package.Manifest.Version+" "+plan.Artifact.Digest))
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "accept that version's grants and changes")
	return cmd
}
