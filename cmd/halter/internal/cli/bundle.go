package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/registry"
)

func (a *app) bundle() *cobra.Command {
	cmd := &cobra.Command{
		Use: "bundle", Short: "Carry vetted plugins and images to a machine without a network",
		Example: `  halter bundle create tools.bundle --key vetter.key
  halter bundle import tools.bundle`,
	}
	cmd.AddCommand(a.bundleCreate(), a.bundleInspect(), a.bundleImport(), a.bundlePush())
	return cmd
}

func (a *app) bundleCreate() *cobra.Command {
	var keyName string
	var number int64
	var noImages bool
	cmd := &cobra.Command{
		Use:     "create FILE --key FILE",
		Short:   "Write the installed packages, their grants, revocations and images into one signed file",
		Example: `  halter bundle create tools.bundle --key vetter.key`,
		Args:    arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			if number < 0 {
				return misuse("--number must be positive")
			} else if number == 0 {
				number = time.Now().UnixMilli()
			}
			key, err := loadKey(ctx, keyName)
			if err != nil {
				return err
			}
			images, err := installer.CreateBundle(ctx, args[0], key, number, !noImages)
			return saying(err, "wrote %s, number %d, with %s and %s", args[0], number, count(len(installer.Names()), "plugin"), count(len(images), "image"))
		}),
	}
	cmd.Flags().StringVar(&keyName, "key", "", keyUsage)
	cmd.Flags().Int64Var(&number, "number", 0, "the bundle's `NUMBER`; a machine refuses one below the last (default: the time, in ms)")
	cmd.Flags().BoolVar(&noImages, "no-images", false, "leave the sandbox images out")
	_ = cmd.MarkFlagRequired("key")
	return cmd
}

func (a *app) bundleImport() *cobra.Command {
	var yes, exact, noImages bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Verify a bundle, and install all of it or nothing",
		Example: `  halter trust add vetter.pub --for bundles
  halter bundle import tools.bundle --exact`,
		Args: arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			bundle, err := installer.PlanBundle(ctx, args[0], exact, !noImages)
			if err != nil {
				return err
			}
			defer bundle.Close()
			if showBundle(bundle); bundle.NeedsConsent() {
				if err := consent(ctx, yes, "importing the bundle", "import the bundle as shown"); err != nil {
					return err
				}
			}
			if err := installer.ApplyBundle(ctx, bundle); err != nil {
				return err
			}
			for _, plan := range bundle.Plans {
				sayInstalled(plan)
			}
			for _, image := range bundle.Images {
				say("loaded %s", image.Reference)
			}
			for _, name := range bundle.Removed {
				say("removed %s", name)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "accept the bundle's packages and grants")
	cmd.Flags().BoolVar(&exact, "exact", false, "remove the plugins that are not in the bundle")
	cmd.Flags().BoolVar(&noImages, "no-images", false, "leave the sandbox images out")
	return cmd
}

func showBundle(b *install.BundlePlan) {
	tell("bundle number %d", b.Number)
	s := sheet{os.Stderr}
	s.field("signer", b.Signer)
	for _, image := range b.Images {
		s.field("image", image.Reference)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Profiles)) {
		s.field("sandbox", name+" will use "+b.Profiles[name])
	}
	s.field("revokes", b.Revoked...)
	s.field("removes", b.Removed...)
	for _, plan := range b.Plans {
		if !plan.UpToDate() {
			showPlan(os.Stderr, plan)
		}
	}
}

func (a *app) bundlePush() *cobra.Command {
	var tags tagFlags
	cmd := &cobra.Command{
		Use:     "push FILE REGISTRY",
		Short:   "Verify a bundle and fill an inside registry from it; prints the mirrors for halter.yaml",
		Example: `  halter bundle push tools.bundle registry.inside.example/halter`,
		Args:    arguments(2, 2),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			defer tags.watch(installer)()
			mirrors, err := installer.PushBundle(ctx, args[0], args[1])
			if err != nil || len(mirrors) == 0 {
				return err
			}
			tell("To send the original references there, put this in halter.yaml:")
			say("mirrors:")
			for _, from := range slices.Sorted(maps.Keys(mirrors)) {
				say("  %q: %q", from, mirrors[from])
			}
			return nil
		}),
	}
	tags.register(cmd)
	return cmd
}

// explainBundle replaces an error of add or import with the right command, if the file is a bundle.
func explainBundle(err error, file string) error {
	if _, opening := registry.OpenBundle(file, nil); errors.Is(opening, registry.ErrUntrusted) {
		return hint.With(fmt.Errorf("%s is a bundle", file), "halter bundle import %s", printable.Path(file))
	}
	return err
}
