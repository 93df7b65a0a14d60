package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
)

// maxLogins bounds the logins for one listing. After the first, a server may still ask for more scopes.
const maxLogins = 2

func (i *Installer) holder(name string, user secrets.Owner, hosts ...string) (logins.Holder, error) {
	transport, err := i.harness.LoginTransport(user.Tenant, user.User, name, hosts...)
	return logins.Holder{Owner: user, Plugin: name, Transport: transport, Secrets: i.state.Config.Secrets}, err
}

func (i *Installer) address(name string) string {
	entry, pkg := i.state.Config.Plugins[name], i.packageOrEmpty(i.state.Lock.Plugins[name])
	settings, _ := pkg.Manifest.Configure(entry.Settings) // A plugin with invalid settings is not served.
	return logins.Address(pkg, settings, entry.Grants.Secrets)
}

// Accounts returns what a user can log in to for a plugin: its remote server, or the services for which the plugin
// has asked for a token.
func (i *Installer) Accounts(ctx context.Context, name string, user secrets.Owner) ([]*logins.Account, error) {
	if _, err := i.entry(i.state, name); err != nil {
		return nil, err
	}
	for _, p := range i.List() {
		if p.Name == name && p.Problem != "" {
			return nil, hint.With(fmt.Errorf("%s is not served: %s", name, p.Problem), "halter doctor")
		}
	}
	h, err := i.holder(name, user)
	if err != nil {
		return nil, err
	}
	address := i.address(name)
	if address == "" {
		all, err := i.logins.Guests(ctx, h)
		if err == nil && len(all) == 0 {
			err = hint.With(fmt.Errorf("%s is not a remote server, and has not asked for a login", name), "if one of its tools needs a login, call that tool first")
		}
		return all, err
	}
	if i.offline() {
		return nil, fmt.Errorf("cannot log in to %s, since halter is offline", name)
	} else if logins.SendsKey(i.packageOrEmpty(i.state.Lock.Plugins[name])) {
		return nil, hint.With(fmt.Errorf("%s is sent a key in its Authorization header, so a login would not be used", name), "to use a login, remove the plugin, and add it without that --header")
	}
	return []*logins.Account{i.logins.Server(h, address)}, nil
}

// Logout ends a user's logins for a plugin, and returns what became of each.
func (i *Installer) Logout(ctx context.Context, name string, user secrets.Owner) (all []logins.Logout, err error) {
	if _, err := i.entry(i.state, name); err != nil {
		return nil, err
	}
	h, err := i.holder(name, user, i.state.Config.Plugins[name].Grants.Hosts...)
	if err != nil {
		return nil, err
	}
	address := i.address(name)
	others, err := i.logins.Accounts(ctx, h, address)
	if err == nil && address != "" {
		all = make([]logins.Logout, 1)
		all[0], err = i.logins.Server(h, address).Logout(ctx)
	}
	for _, account := range others {
		out, failure := account.Discard(ctx)
		all, err = append(all, out), cmp.Or(err, failure)
	}
	return all, err
}

// Logins returns who is logged in to each plugin, and who has been found to need a login.
func (i *Installer) Logins(ctx context.Context) ([]logins.Status, error) {
	addresses := map[string]string{}
	for name, entry := range i.state.Config.Plugins {
		if len(entry.Grants.Hosts) > 0 {
			addresses[name] = i.address(name)
		}
	}
	if len(addresses) == 0 {
		return nil, nil
	}
	return i.logins.List(ctx, addresses)
}

// accountsOfAll returns every user's accounts for some plugins, with the grants that those plugins have now.
func (i *Installer) accountsOfAll(ctx context.Context, names []string) (all []*logins.Account, err error) {
	for _, name := range names {
		users, err := i.logins.Users(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, user := range users {
			h, err := i.holder(name, user, i.state.Config.Plugins[name].Grants.Hosts...)
			if err != nil {
				return nil, err
			}
			accounts, err := i.logins.Accounts(ctx, h, "")
			if all = append(all, accounts...); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// discard deletes logins, and revokes their tokens where it can.
func (i *Installer) discard(ctx context.Context, accounts []*logins.Account) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, account := range accounts {
		group.Go(func() error {
			out, err := account.Discard(context.WithoutCancel(ctx))
			if out.Unrevoked != nil && !errors.Is(out.Unrevoked, errors.ErrUnsupported) {
				i.log.Warn("a login was deleted, but its tokens could not be revoked", "error", out.Unrevoked)
			}
			return err
		})
	}
	return group.Wait()
}

// loginName returns the name of the plugin whose login a listing uses: the installed one that the recipe is for, or
// else a provisional one.
func (i *Installer) loginName(r *recipe) string {
	for _, name := range append([]string{r.name}, i.Names()...) {
		if entry, ok := i.state.Config.Plugins[name]; ok && r.Source != "" && entry.Source == r.Source {
			return name
		}
	}
	return logins.Provisional()
}

// withLogin calls list with the name of a login. If the server asks for one, it has the person log in, and calls list
// again. A provisional login lasts until a plan keeps it, or the installer is closed.
func (i *Installer) withLogin(ctx context.Context, address string, granted []string, r *recipe, list func(login string) error) error {
	name := i.loginName(r)
	h, err := i.holder(name, logins.Local, granted...)
	if err != nil {
		return err
	}
	account := i.logins.Server(h, address)
	if _, installed := i.state.Config.Plugins[name]; !installed {
		r.login = account
		i.provisional.Store(account, nil)
	}
	for made := 0; ; made++ {
		err := list(name)
		switch {
		case !errors.Is(err, logins.ErrNeeded):
			return err
		case made == maxLogins:
			return hint.With(fmt.Errorf("after %d logins, %w", made, err), "check that your account may use this server")
		case i.LogIn == nil && r.login != nil:
			return hint.With(err, "to log in, run the command at a terminal or with BROWSER set; if the server takes a key, send that with --header")
		case i.LogIn == nil:
			return hint.With(err, "%s", logins.Command(name, logins.Local))
		}
		if err := i.logins.Sweep(ctx); err != nil {
			return err
		} else if err := i.LogIn(ctx, account); err != nil {
			return hint.Default(fmt.Errorf("the login failed: %w", err), "run the command again")
		}
	}
}

// keepLogins gives the logins that plans were listed with to the plugins that they have installed.
func (i *Installer) keepLogins(ctx context.Context, plans []*Plan) (err error) {
	for _, p := range plans {
		if p.login != nil {
			err = cmp.Or(err, hint.With(p.login.KeepAs(context.WithoutCancel(ctx), p.Name), "the plugin is installed; %s", logins.Command(p.Name, logins.Local)))
		}
	}
	return err
}

// discardProvisional ends the logins of servers that were listed and not installed.
func (i *Installer) discardProvisional() error {
	var left []*logins.Account
	for account := range i.provisional.Range {
		left = append(left, account.(*logins.Account))
	}
	return i.discard(context.Background(), left)
}
