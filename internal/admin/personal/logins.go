package personal

import (
	"context"
	"fmt"
	"net/url"

	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// A Login is a remote server, or a service behind a plugin, that the user can log in to.
type Login struct {
	logins.Status
	// ID tells it from the plugin's other logins. Host is that of a remote server.
	ID, Host string
	// Asked is set if the service is known to want a login, from this user or from the operator.
	Asked bool

	account *logins.Account
	// operators is the operator's account at the same remote server.
	operators *logins.Account
}

// Logins returns what the user can log in to. It contacts no server.
func (u *User) Logins(ctx context.Context) (all []Login, err error) {
	for _, p := range u.plugins {
		if len(p.Grants.Hosts) == 0 {
			continue
		}
		found, err := u.loginsOf(ctx, p.Name)
		if err != nil {
			return nil, err
		}
		for _, l := range found {
			if l.Status, l.Asked, err = l.account.Status(ctx); err == nil && !l.Asked && l.operators != nil {
				_, l.Asked, err = l.operators.Status(ctx)
			}
			if err != nil {
				return nil, err
			}
			l.ID = l.account.ID()
			all = append(all, l)
		}
	}
	return all, nil
}

func (u *User) loginsOf(ctx context.Context, name string) (all []Login, err error) {
	entry := u.state.Config.Plugins[name]
	metadata, err := registry.OpenStore(u.Home.Store()).Blob(u.state.Lock.Plugins[name].Metadata)
	if err != nil {
		return nil, err
	}
	pkg, err := plugins.ParsePackage(metadata)
	if err != nil {
		return nil, err
	}
	settings, err := pkg.Manifest.Configure(entry.Settings)
	if err != nil {
		return nil, err
	}
	holder := logins.Holder{Owner: u.owner, Plugin: name, Secrets: u.state.Config.Secrets}
	if holder.Transport, err = u.Harness.LoginTransport(u.owner.Tenant, u.owner.User, name); err != nil {
		return nil, err
	}
	address := logins.Address(pkg, settings, entry.Grants.Secrets)
	if address == "" {
		accounts, err := u.logins.Accounts(ctx, holder, "")
		for _, account := range accounts {
			all = append(all, Login{account: account})
		}
		return all, err
	} else if logins.SendsKey(pkg) {
		return nil, nil
	}
	at, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("the address of %s is not a URL", name)
	}
	operator := logins.Holder{Owner: logins.Local, Plugin: name}
	return []Login{{Host: at.Host, account: u.logins.Server(holder, address), operators: u.logins.Server(operator, address)}}, nil
}

// Login returns one of [User.Logins].
func (u *User) Login(ctx context.Context, plugin, id string) (Login, error) {
	all, err := u.Logins(ctx)
	if err != nil {
		return Login{}, err
	}
	for _, l := range all {
		if l.Plugin == plugin && l.ID == id {
			return l, nil
		}
	}
	return Login{}, refuse("choose one from the list", "%.60q has no such login now", plugin)
}

// Begin starts a login whose browser comes back to redirect. Unless the user has a client of their own, it uses the
// client that the operator logged in with, since many services do not let halter register itself.
func (l Login) Begin(ctx context.Context, redirect string) (*logins.Attempt, error) {
	client, err := l.account.SharedClient(ctx)
	if err == nil && client.ClientID+client.ClientMetadata == "" && l.operators != nil {
		client, err = l.operators.SharedClient(ctx)
	} else {
		client = logins.Options{} // The account repeats its own client, and checks that the issuer is still the same.
	}
	if err != nil {
		return nil, err
	}
	attempt, err := l.account.Begin(ctx, client, func(string) (string, error) { return redirect, nil })
	if err != nil {
		return nil, Refusal{fmt.Errorf("cannot log in to %s: %w", l.Plugin, err)}
	}
	return attempt, nil
}

// Finish completes an attempt, like [logins.Account.Finish].
func (l Login) Finish(ctx context.Context, ticket []byte, answer url.Values) error {
	if err := l.account.Finish(ctx, ticket, answer); err != nil {
		return Refusal{fmt.Errorf("cannot log in to %s: %w", l.Plugin, err)}
	}
	return nil
}

// Logout ends the login.
func (l Login) Logout(ctx context.Context) (logins.Logout, error) { return l.account.Logout(ctx) }
