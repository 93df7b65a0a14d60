package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/install"
)

func (a *app) add() *cobra.Command {
	var flags installFlags
	cmd := &cobra.Command{
		Use:   "add SOURCE",
		Short: "Install a plugin",
		Long: `Install a plugin from an OCI reference, a plugin's folder, a .wasm file or URL, or std/NAME.

add shows the signer, the tools and the capabilities that the package asks for, and grants those
with your consent. A grant flag replaces the request of its kind. A remote source needs a trusted
signature, or --unsigned.`,
		Example: `  halter add std/fetch --host '*.wikipedia.org'
  halter add registry.example.com/tools/github:1.2 --set org=acme --yes
  halter add ./my-plugin --as mine`,
		Args: arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			wishes, err := flags.wishes()
			if err != nil {
				return err
			}
			plan, err := installer.PlanAdd(ctx, args[0], wishes)
			if err != nil {
				return err
			}
			return installAll(ctx, installer, flags.yes, plan)
		}),
	}
	cmd.Flags().StringVar(&flags.name, "as", "", "install it under this `NAME` (default: the package's own)")
	flags.register(cmd)
	return cmd
}

// installFlags are those that add, update and dev share.
type installFlags struct {
	grantFlags
	name          string
	yes, unsigned bool
	settings      []string
}

func (f *installFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "grant what the package asks for, and accept its changes")
	if cmd.Name() != "dev" {
		cmd.Flags().BoolVar(&f.unsigned, "unsigned", false, "accept a remote source without a trusted signature")
	}
	cmd.Flags().StringArrayVar(&f.settings, "set", nil, "give the plugin a setting, as `KEY=VALUE`")
	f.grantFlags.register(cmd)
}

func (f *installFlags) wishes() (w install.Wishes, err error) {
	w = install.Wishes{Name: f.name, Unsigned: f.unsigned, Settings: map[string]string{}}
	for _, setting := range f.settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok || key == "" {
			return w, misuse("--set takes KEY=VALUE, not %.60q", setting)
		}
		w.Settings[key] = value
	}
	w.Grants, err = f.capabilities()
	return w, err
}

func installAll(ctx context.Context, installer *install.Installer, yes bool, plans ...*install.Plan) error {
	return carryOut(ctx, yes, plans, func() error { return installer.Apply(ctx, plans...) })
}

// carryOut shows plans, gets any consent that they need, and applies them together.
func carryOut(ctx context.Context, yes bool, plans []*install.Plan, apply func() error) error {
	var asking []string
	for _, plan := range plans {
		if !plan.Idle() {
			showPlan(os.Stderr, plan)
		}
		if plan.NeedsConsent() {
			asking = append(asking, plan.Name)
		}
	}
	if len(asking) > 0 {
		if err := consent(ctx, yes, "install "+strings.Join(asking, ", ")+" as shown"); err != nil {
			return err
		}
	}
	if err := apply(); err != nil {
		return err
	}
	for _, plan := range plans {
		sayInstalled(plan)
	}
	return nil
}

func sayInstalled(plan *install.Plan) {
	name := strings.TrimSpace(plan.Name + " " + plan.Package.Manifest.Version)
	switch {
	case plan.Idle():
		say("%s is up to date", name)
	case plan.Previous != nil:
		say("updated %s", name)
	default:
		say("added %s, with %s", name, count(len(plan.Package.Tools), "tool"))
	}
}
