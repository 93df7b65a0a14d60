// Package cli is halter's command line: flags, prompts and printing, with one file for each command or pair of
// commands, such as add and remove.
package cli

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/version"
)

// An app holds what all commands share.
type app struct {
	config  string
	verbose bool
	level   slog.LevelVar
	log     *slog.Logger
	// started is set once the command line has been accepted. Any earlier error is a usage error.
	started bool
}

// errReported makes a command fail silently, because it has already printed the reason.
var errReported = errors.New("failed")

// Run runs a command line, and returns the exit status: 0 done, 1 failed or refused, 2 wrong usage.
func Run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{}
	a.log = slog.New(&logLines{level: &a.level})
	log.SetOutput(io.Discard) // net/http would log a server's unexpected bytes there, with no secrets scrubbed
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
	} else if errors.Is(err, syscall.ENOSPC) {
		err = hint.Default(err, "free some space on that disk; `halter prune` removes the packages that no config needs")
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
  halter init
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
		{"Use", []*cobra.Command{a.initProject(), a.serve(), a.connect(), a.tools(), a.call(), a.run(), a.runs(), a.doctor(), a.version()}},
		{"Install", []*cobra.Command{a.search(), a.add(), a.inspect(), a.list(), a.outdated(), a.update(), a.rollback(), a.remove(), a.sync(), a.importConfig(), a.grant(), a.revoke(), a.trust(), a.secret(), a.login(), a.logout()}},
		{"Publish", []*cobra.Command{a.newPlugin(), a.build(), a.test(), a.dev(), a.keygen(), a.push(), a.sign()}},
		{"Air gap", []*cobra.Command{a.bundle(), a.registry()}},
		{"Operate", []*cobra.Command{a.token(), a.approvals(), a.triggers(), a.cost(), a.audit(), a.memory(), a.sandbox(), a.prune(), a.backup(), a.restore()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	cobra.EnableCommandSorting = false
	a.prepare(root)
	a.complete(root)
	mendBuiltIns(root)
	return root
}

// prepare gives every command the same handling of wrong usage.
func (a *app) prepare(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.Args = cobra.MatchAll(cmd.Args, requiredFlags)
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := refuseEmptyFlags(cmd); err != nil {
				return err
			}
			a.started = true
			repeatScopeInHints(cmd, false)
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
