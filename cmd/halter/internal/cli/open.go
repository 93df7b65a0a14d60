package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/halter/halter/cmd/halter/internal/startup"
	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime"
)

// options returns the harness's options. If the shim has to be built, ctx can interrupt that.
func (a *app) options(ctx context.Context) runtime.Options {
	return runtime.Options{Config: a.config, Log: a.log, Shim: func(goarch string) ([]byte, error) {
		home, err := config.Locate("", a.config)
		if err != nil {
			return nil, err
		}
		return builtin.Loader{Cache: home.Cache, Log: a.log, Progress: progressBar}.Shim(ctx, goarch)
	}}
}

// An action is the work of a command. It receives what the command has opened, such as a harness or a database.
type action[T any] func(ctx context.Context, on T, args []string) error

func (a *app) withHarness(run action[*runtime.Harness]) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		restore := startup.RelaxCollector()
		harness, err := runtime.Open(a.options(cmd.Context()))
		restore()
		if err != nil {
			return err
		}
		return closing(harness, run(cmd.Context(), harness, args))
	}
}

// withSession runs an action in a session. options is a pointer because the flags are parsed later.
func (a *app) withSession(options *runtime.SessionOptions, run action[*runtime.Session]) func(*cobra.Command, []string) error {
	return a.withHarness(func(ctx context.Context, harness *runtime.Harness, args []string) error {
		if err := checkWorkspace(options.Folder); err != nil {
			return err
		}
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
		installer, err := install.Open(a.options(cmd.Context()))
		if err != nil {
			return err
		}
		if installer.Progress = progressBar; canPrompt() {
			installer.Ask = askForVariable
		}
		if canPrompt() || os.Getenv("BROWSER") != "" {
			installer.LogIn = new(loginFlags).logIn
		}
		return closing(installer, run(cmd.Context(), installer, args))
	}
}

// spendReserve runs before each command that frees space, so that the command works on a full disk.
func (a *app) spendReserve(*cobra.Command, []string) {
	if home, err := config.Locate("", a.config); err == nil { // the command itself reports a failure
		store.SpendReserve(home)
	}
}

// closing closes c. It returns err, or else the error from closing. If both are set, it prints the second.
func closing(c interface{ Close() error }, err error) error {
	closeErr := c.Close()
	if err == nil {
		return closeErr
	} else if closeErr != nil {
		complain(closeErr)
	}
	return err
}

// checkWorkspace refuses or warns of a --workspace that holds the user's whole home folder.
func checkWorkspace(folder string) error {
	if folder == "" {
		return nil
	}
	_, warning, err := config.Workspace(folder)
	if warning != "" {
		tell("warning: %s", warning)
	}
	return err
}

func sessionFlags(cmd *cobra.Command, options *runtime.SessionOptions) {
	cmd.Flags().StringVar(&options.Folder, "workspace", "", "show `DIR` as /workspace (default: a private folder in halter's home)")
	cmd.Flags().StringVar(&options.Sandbox, "sandbox", "", "run Bash under this `PROFILE` (default: the project's, or else \"default\")")
}

func (a *app) withHome(run action[config.Home]) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		home, err := config.Locate("", a.config)
		if err != nil {
			return err
		}
		return run(cmd.Context(), home, args)
	}
}

// load reads the config, for commands that need nothing else from the home.
func (a *app) load() (config.Home, *config.Config, error) {
	home, state, err := config.Open("", a.config)
	if err != nil {
		return home, nil, err
	}
	return home, state.Config, nil
}
