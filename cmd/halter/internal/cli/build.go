package cli

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/build/scaffold"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/printable"
)

func (a *app) newPlugin() *cobra.Command {
	var language, name string
	cmd := &cobra.Command{
		Use:   "new DIR",
		Short: "Start a plugin, with one tool and its test",
		Example: `  halter new greeter
  halter new greeter --lang ts`,
		Args: arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if language != "go" && language != "rust" && language != "ts" {
				return misuse("--lang is go, rust or ts, not %.40q", language)
			}
			dir, err := config.Absolute(args[0], "")
			if err != nil {
				return err
			}
			if err := scaffold.New(dir, cmp.Or(name, filepath.Base(dir)), language); err != nil {
				return err
			}
			say("created %s", dir)
			tell("next: halter test %s", printable.Path(args[0]))
			return nil
		},
	}
	cmd.Flags().StringVar(&language, "lang", "go", "the `LANGUAGE`: go, rust or ts")
	cmd.Flags().StringVar(&name, "name", "", "the plugin's `NAME` (default: the folder's)")
	return cmd
}

func (a *app) build() *cobra.Command {
	var flags installFlags
	cmd := &cobra.Command{
		Use:   "build [DIR|npm:PACKAGE|pypi:PACKAGE|image:REF] [-- ARG...]",
		Short: "Build a plugin's package, and print its digest",
		Long: `Compile a plugin, or take its prebuilt module, and record its listing. The module and the
metadata go to DIR/dist, or for an MCP server to .halter/NAME. The same source and compiler always
give the same digest.`,
		Example: `  halter build ./greeter`,
		Args:    arguments(0, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			c, err := buildIn(ctx, installer, append(args, ".")[0], flags)
			if err != nil {
				return err
			}
			out := c.OutputFolder()
			if err := c.Save(out); err != nil {
				return err
			}
			tell("built %s, with %s, in %s", c.Package.Manifest.Name, count(len(c.Package.Tools), "tool"), out)
			say("%s", c.Artifact.Digest)
			return nil
		}),
	}
	flags.registerListing(cmd, 1)
	return cmd
}

// pluginFolder returns the folder that the first of args names, or else the current one.
func pluginFolder(args []string) (string, error) {
	return config.Absolute(append(args, ".")[0], "")
}

func buildIn(ctx context.Context, installer *install.Installer, source string, flags installFlags) (*install.Candidate, error) {
	choices, err := flags.choices()
	if err != nil {
		return nil, err
	}
	c, err := installer.Build(ctx, source, choices)
	if err == nil {
		for _, name := range slices.Sorted(maps.Keys(c.Package.Files)) {
			tell("packaged %s", printable.Word(name))
		}
		tellWarnings(c)
	}
	return c, err
}

func tellWarnings(c *install.Candidate) {
	for _, warning := range c.Warnings() {
		tell("warning: %s", warning)
	}
}
