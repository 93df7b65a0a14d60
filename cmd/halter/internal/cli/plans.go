package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
)

// installFlags are the flags that add, update and dev share.
type installFlags struct {
	grantFlags
	serverFlags
	name          string
	yes, unsigned bool
	settings      []string
}

func (f *installFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "grant what the package asks for, and accept its changes")
	cmd.Flags().StringArrayVar(&f.settings, "set", nil, "give the plugin a setting, as `KEY=VALUE`")
	f.grantFlags.register(cmd)
}

func (f *installFlags) registerName(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "as", "", "install it under this `NAME` (default: the package's own)")
}

func (f *installFlags) registerUnsigned(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.unsigned, "unsigned", false, "accept a remote source without a trusted signature")
}

func (f *installFlags) choices() (c install.Choices, err error) {
	c = install.Choices{Name: f.name, Unsigned: f.unsigned, Settings: map[string]string{}, RunIn: f.runIn, Bin: f.bin, Args: f.args}
	for _, setting := range f.settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok || key == "" {
			return c, misuse("--set takes KEY=VALUE, not %.60q", setting)
		}
		c.Settings[key] = value
	}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok { // The flag is not repeated, since it may hold a key.
			return c, misuse("--header takes 'NAME: VALUE'")
		} else if c.Headers == nil {
			c.Headers = map[string]string{}
		}
		c.Headers[strings.TrimSpace(name)] = value
	}
	c.Only, c.Refs = f.only, f.refs
	c.Grants, err = f.capabilities()
	return c, err
}

func installAll(ctx context.Context, installer *install.Installer, yes bool, plans ...*install.Plan) error {
	return carryOut(ctx, yes, plans, func() error { return installer.Apply(ctx, plans...) })
}

// carryOut shows plans, gets any consent that they need, and applies them together.
func carryOut(ctx context.Context, yes bool, plans []*install.Plan, apply func() error) error {
	var asking []string
	for _, plan := range plans {
		if !plan.UpToDate() {
			showPlan(os.Stderr, plan)
		}
		if plan.NeedsConsent() {
			asking = append(asking, plan.Name)
		}
	}
	if len(asking) > 0 {
		if err := consent(ctx, yes, "installing "+strings.Join(asking, ", "), "install "+strings.Join(asking, ", ")+" as shown"); err != nil {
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
	case plan.UpToDate():
		say("%s is up to date", name)
	case plan.Previous != nil:
		say("updated %s", name)
	default:
		say("added %s, with %s", name, count(len(plan.Package.Tools), "tool"))
	}
}
