package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
)

func (a *app) login() *cobra.Command {
	var flags loginFlags
	var user userFlags
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Log in to a remote server, or to the service behind a plugin",
		Long: `Log in with OAuth. halter opens a browser, keeps the tokens encrypted, and renews them for all of
your clients. On a machine without a browser, open the address elsewhere and paste back where it
leads, or use --device. The next login repeats the client that this one names.`,
		Example: `  halter login linear
  halter login linear --no-browser
  halter login github --client-id Iv1.0123 --client-secret GITHUB_CLIENT_SECRET
  halter login reports --client-credentials --client-id nightly --client-key NIGHTLY_KEY`,
		Args: arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			who, err := user.owner()
			if err := cmp.Or(err, flags.check()); err != nil {
				return err
			}
			accounts, err := installer.Accounts(ctx, args[0], who)
			for _, account := range accounts {
				if err = flags.logIn(ctx, account); errors.Is(err, logins.ErrNotAsked) {
					return hint.With(err, "its tools can be called as they are")
				} else if err != nil {
					return hint.Default(fmt.Errorf("cannot log in to %s: %w", args[0], err), "%s", logins.Command(args[0], who))
				}
			}
			return saying(err, "logged in to %s", args[0])
		}),
	}
	flags.register(cmd)
	user.register(cmd)
	return cmd
}

func (a *app) logout() *cobra.Command {
	var user userFlags
	cmd := &cobra.Command{
		Use: "logout NAME", Short: "Delete a login, and revoke its tokens", Example: `  halter logout linear`, Args: arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			who, err := user.owner()
			if err != nil {
				return err
			}
			all, err := installer.Logout(ctx, args[0], who)
			state := "not logged in to"
			for _, out := range all {
				if out.Done {
					state = "logged out of"
				}
				if errors.Is(out.Unrevoked, errors.ErrUnsupported) {
					tell("note: halter has deleted the tokens, but the service offers no way to revoke them; you can end the access in its settings")
				} else if out.Unrevoked != nil {
					tell("note: halter has deleted the tokens, but could not revoke them: %v; you can end the access in the service's settings", out.Unrevoked)
				}
			}
			return saying(err, "%s %s", state, args[0])
		}),
	}
	user.register(cmd)
	return cmd
}

// userFlags name the user that a login belongs to.
type userFlags struct{ tenant, user string }

func (f *userFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.user, "user", "", "the login is this `USER`'s (default: yours, at this machine)")
	cmd.Flags().StringVar(&f.tenant, "tenant", "", "the user's `TENANT` (default \"default\")")
}

func (f *userFlags) owner() (secrets.Owner, error) {
	who := secrets.Owner{Tenant: cmp.Or(f.tenant, logins.Local.Tenant), User: cmp.Or(f.user, logins.Local.User)}
	if f.tenant != "" && f.user == "" {
		return who, misuse("a login belongs to one user, so --tenant needs --user")
	} else if err := cmp.Or(config.CheckIdentity(who.Tenant), config.CheckIdentity(who.User)); err != nil {
		return who, usageError{err}
	}
	return who, nil
}

// withLogins adds the logins of each plugin to a listing. A database that is down does not stop the listing.
func withLogins(ctx context.Context, installer *install.Installer, all []install.Installed) []install.Installed {
	known, err := installer.Logins(ctx)
	if err != nil {
		tell("note: the logins are not shown: %v", err)
	}
	for j := range all {
		for _, login := range known {
			if login.Plugin == all[j].Name {
				all[j].Logins = append(all[j].Logins, login)
			}
		}
	}
	return all
}

func tellNeededLogins(p install.Installed) {
	for _, login := range p.Logins {
		if err := login.Problem(); err != nil {
			tell("note: %s %v; run: %s", p.Name, err, hint.Of(err))
		}
	}
}
