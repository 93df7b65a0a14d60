package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/registry"
)

func (a *app) push() *cobra.Command {
	var keyNames []string
	var tags tagFlags
	var flags installFlags
	cmd := &cobra.Command{
		Use:   "push DIR|npm:PACKAGE|pypi:PACKAGE|image:IMAGE REF [-- ARG...]",
		Short: "Build a plugin, push it to a registry and sign it",
		Long: `Build a plugin and push it, with Docker's credentials. The tag moves last, so nobody pulls it
unsigned. push prints REPOSITORY@DIGEST.`,
		Example: `  halter push ./greeter registry.example.com/tools/greeter:0.1.0 --key acme.key`,
		Args:    arguments(2, 2),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			if _, err := registry.ParseReference(args[1]); err != nil {
				return err
			}
			keys := make([]*registry.Key, len(keyNames))
			for i, name := range keyNames {
				var err error
				if keys[i], err = loadKey(ctx, name); err != nil {
					return err
				}
			}
			c, err := buildIn(ctx, installer, args[0], flags)
			if err != nil {
				return err
			}
			defer tags.watch(installer)()
			pinned, err := installer.Push(ctx, c, args[1], keys...)
			if err != nil {
				return err
			}
			if say("%s", pinned); len(keys) == 0 {
				tell("note: without a signature, it installs only with --unsigned; add one with --key")
			}
			return nil
		}),
	}
	cmd.Flags().StringArrayVar(&keyNames, "key", nil, keyUsage)
	tags.register(cmd)
	flags.registerListing(cmd, 2)
	return cmd
}

// tagFlags are the flags of the commands that can move a tag.
type tagFlags struct{ keep bool }

func (f *tagFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.keep, "no-replace", false, "fail if the tag already names other content")
}

// watch applies the flags, and returns a function that tells which versions were replaced. A tag without a digit, such
// as latest, is not a version and is meant to move.
func (f *tagFlags) watch(installer *install.Installer) (report func()) {
	var notes []string
	installer.KeepTags, installer.Moved = f.keep, func(to registry.Reference, old string) {
		if strings.ContainsAny(to.Tag, "0123456789") {
			notes = append(notes, fmt.Sprintf("%s:%s was replaced: it named %s, and now names %s. --no-replace refuses that. To put the old one back: halter registry tag %[1]s@%[3]s %[2]s",
				to.Repository(), to.Tag, old, to.Digest))
		}
	}
	return func() { tellNotes(notes) }
}

func (a *app) registryTag() *cobra.Command {
	var tags tagFlags
	cmd := &cobra.Command{
		Use:     "tag REF TAG",
		Short:   "Point a tag at a package or an image that is in the same repository",
		Example: `  halter registry tag registry.example.com/tools/greeter:0.1.0 latest`,
		Args:    arguments(2, 2),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			defer tags.watch(installer)()
			pinned, err := installer.Tag(ctx, args[0], args[1])
			return saying(err, "%s", pinned)
		}),
	}
	tags.register(cmd)
	return cmd
}

func (a *app) sign() *cobra.Command {
	var keyName string
	var legacy bool
	cmd := &cobra.Command{
		Use:     "sign REF --key FILE",
		Short:   "Add a signature to a package in a registry, beside those that it has",
		Example: `  halter sign registry.example.com/tools/greeter:0.1.0 --key env://SIGNING_KEY`,
		Args:    arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			key, err := loadKey(ctx, keyName)
			if err != nil {
				return err
			}
			format := registry.SigstoreFormat
			if legacy {
				format = registry.LegacyFormat
			}
			pinned, err := installer.Sign(ctx, args[0], key, format)
			return saying(err, "%s", pinned)
		}),
	}
	cmd.Flags().StringVar(&keyName, "key", "", keyUsage)
	cmd.Flags().BoolVar(&legacy, "legacy", false, "use the format that cosign 2 reads")
	_ = cmd.MarkFlagRequired("key")
	return cmd
}
