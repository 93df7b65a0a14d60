// Package cli is halter's command line: flags, prompts and printing, with one file for each command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/halter/halter/internal/assets"
	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/install"
	"github.com/halter/halter/internal/printable"
	"github.com/halter/halter/internal/store"
	"github.com/halter/halter/internal/suggest"
	"github.com/halter/halter/internal/version"
	"github.com/halter/halter/runtime"
)

// An app holds what all commands share.
type app struct {
	config  string
	verbose bool
	level   slog.LevelVar
	log     *slog.Logger
	// started is set once the command line has been accepted, so any error before is one of usage.
	started bool
}

// A usageError is a wrong command line.
type usageError struct{ error }

func (u usageError) Unwrap() error { return u.error }

func misuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported fails a command that has already said why.
var errReported = errors.New("failed")

// Run runs a command line, and returns the exit status: 0 done, 1 failed or refused, 2 wrong usage.
func Run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{}
	a.log = slog.New(&logLines{level: &a.level})
	log.SetOutput(io.Discard) // net/http would quote a server's stray bytes there, past the scrubber
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	status := 1
	if _, ok := errors.AsType[usageError](err); ok || !a.started {
		if status = 2; hint.Of(err) == "" {
			err = hint.With(err, "see: %s --help", cmd.CommandPath())
		}
	} else if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if !errors.Is(err, errReported) {
		complain(err)
	}
	return status
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "halter",
		Short: "Run signed WebAssembly tools and a sandboxed shell, and serve them over MCP",
		Example: `  halter add std/jq --yes
  halter call jq-query filter=.a input='{"a": 1}'
  halter connect vscode`,
		Version:       version.Number,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetVersionTemplate("halter {{.Version}}\n")
	root.PersistentFlags().StringVar(&a.config, "config", "", "use this halter.yaml `FILE`, with the lock beside it")
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, "show all that halter and its plugins log")
	logFlags(root)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Use", []*cobra.Command{a.serve(), a.connect(), a.tools(), a.call(), a.run(), a.runs(), a.doctor(), a.version()}},
		{"Install", []*cobra.Command{a.add(), a.inspect(), a.list(), a.update(), a.remove(), a.sync(), a.importConfig(), a.grant(), a.revoke(), a.trust(), a.secret()}},
		{"Publish", []*cobra.Command{a.newPlugin(), a.build(), a.test(), a.dev(), a.keygen(), a.push(), a.sign()}},
		{"Air gap", []*cobra.Command{a.bundle(), a.registry()}},
		{"Operate", []*cobra.Command{a.token(), a.approvals(), a.audit(), a.memory(), a.sandbox(), a.prune(), a.backup(), a.restore()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	cobra.EnableCommandSorting = false
	a.prepare(root)
	mendBuiltIns(root)
	return root
}

// prepare gives every command the same handling of wrong usage.
func (a *app) prepare(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := refuseEmptyFlags(cmd); err != nil {
				return err
			}
			a.started = true
			return a.observed(cmd, func() error {
				a.enrol(cmd.Context())
				return run(cmd, args)
			})
		}
	} else {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
	}
	for _, sub := range cmd.Commands() {
		a.prepare(sub)
	}
}

// refuseEmptyFlags keeps a script's unset variable from passing for an absent flag: with --yes,
// --host "" would grant every host that the package asks for.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !strings.HasPrefix(flag.Value.Type(), "string") {
			return // it has parsed its value
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		// An editor with no folder open may pass that, and gets the private workspace.
		noProject := cmd.Name() == "serve" && flag.Name == "workspace"
		if (len(values) == 0 || slices.Contains(values, "")) && !noProject {
			err = misuse("--%s is given an empty value", flag.Name)
		}
	})
	return err
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 && !cmd.HasParent() {
		return cmd.Help()
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if len(args) == 0 {
		return misuse("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
	}
	err := misuse("there is no command %.60q", strings.TrimPrefix(cmd.CommandPath()+" "+args[0], "halter "))
	if likely := suggest.Closest(args[0], names); likely != "" {
		err = hint.With(err, "did you mean %s %s?", cmd.CommandPath(), likely)
	}
	return err
}

// arguments accepts from least to most arguments, or any number from least if most is negative.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return hint.With(errors.New("an argument is missing"), "usage: %s", usage)
		case most >= 0 && len(args) > most:
			return hint.With(fmt.Errorf("the argument %s is one too many", printable.Word(args[most])), "usage: %s", usage)
		case most >= 0 && slices.Contains(args, ""):
			return hint.With(errors.New("an argument is empty"), "usage: %s", usage)
		}
		return nil
	}
}

func (a *app) options() runtime.Options {
	return runtime.Options{Config: a.config, Shim: assets.Shim, Log: a.log}
}

// An action is a command's work, given what it works on.
type action[T any] func(ctx context.Context, on T, args []string) error

func (a *app) withHarness(run action[*runtime.Harness]) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		harness, err := runtime.Open(a.options())
		if err != nil {
			return err
		}
		return closing(harness, run(cmd.Context(), harness, args))
	}
}

// withSession reads options once the flags are parsed.
func (a *app) withSession(options *runtime.SessionOptions, run action[*runtime.Session]) func(*cobra.Command, []string) error {
	return a.withHarness(func(ctx context.Context, harness *runtime.Harness, args []string) error {
		session, err := harness.Session(ctx, *options)
		if err != nil {
			return err
		}
		return closing(session, run(ctx, session, args))
	})
}

func (a *app) withStore(run action[*store.DB]) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		db, err := store.OpenHome("", a.config)
		if err != nil {
			return err
		}
		return closing(db, run(cmd.Context(), db, args))
	}
}

func (a *app) withInstaller(run action[*install.Installer]) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		installer, err := a.openInstaller()
		if err != nil {
			return err
		}
		return closing(installer, run(cmd.Context(), installer, args))
	}
}

func (a *app) openInstaller() (*install.Installer, error) {
	installer, err := install.Open(a.options())
	if err == nil && isTerminal(os.Stderr) {
		installer.Progress = progressBar
	}
	return installer, err
}

// closing closes c, and returns the first of err and its error. It shows the other.
func closing(c interface{ Close() error }, err error) error {
	closeErr := c.Close()
	if err == nil {
		return closeErr
	} else if closeErr != nil {
		complain(closeErr)
	}
	return err
}

func sessionFlags(cmd *cobra.Command, options *runtime.SessionOptions) {
	cmd.Flags().StringVar(&options.Folder, "workspace", "", "show `DIR` as /workspace (default: a private folder in halter's home)")
	cmd.Flags().StringVar(&options.Sandbox, "sandbox", "", "run Bash under this `PROFILE` (default \"default\")")
}
