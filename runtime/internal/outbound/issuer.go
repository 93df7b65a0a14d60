package outbound

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/exposure"
	"github.com/halter/halter/runtime/internal/identity"
)

// An Issuer makes the grants that the gateway enforces.
type Issuer struct {
	Vault    *secrets.Vault
	Exposure *exposure.Guard
}

// A Sender is a plugin's call, or a sandbox's connection, that wants to send requests.
type Sender struct {
	identity.Requester
	Grants   *Grants
	Observer Observer
	// SeesFiles is set for a sandbox, and reports whether it can see any file.
	SeesFiles func(context.Context) bool
}

// An Observer is told of each request that a sender makes, and of each denial.
type Observer interface {
	AddUse(egress.Use)
	AddDenial(error)
}

// Grant returns what the gateway needs to serve a sender. It looks up the hosts that each secret is
// bound to, but reads no secret's value until a request carries the placeholder.
func (i *Issuer) Grant(ctx context.Context, c *config.Config, from Sender) (*egress.Grant, error) {
	g := &egress.Grant{Hosts: from.Grants.hosts, Strict: from.Grants.Strict, Denied: func(d *egress.Denial) { from.Observer.AddDenial(from.Grants.Explain(d)) }}
	bindings, user := map[string]binding{}, secrets.Owner{Tenant: from.Tenant, User: from.Name}
	for _, granted := range from.Grants.Secrets {
		if granted.Reveal {
			continue // Its holder may sign requests, so the gateway must pass them on unchanged.
		}
		b := binding{name: granted.Stored(), user: user, find: func(ctx context.Context) (*secrets.Secret, error) {
			return i.Vault.FindFor(ctx, c.Secrets, user, granted.Stored())
		}}
		var err error
		if b.secret, err = b.find(ctx); err != nil {
			return nil, err
		}
		// With no other hosts to go by, a request with the placeholder is checked wherever it goes, and fails with a reason.
		swap := egress.Secret{Name: granted.Name, Placeholder: secrets.Placeholder(granted.Name), Places: granted.Places(), Hosts: g.Hosts, Value: b.value}
		switch {
		case len(granted.Hosts) > 0:
			swap.Hosts = patterns(granted.Hosts)
		case b.secret != nil && len(b.secret.Hosts) > 0:
			swap.Hosts = patterns(b.secret.Hosts)
		default:
			swap.Homeless = true
		}
		if swap.Bound = swap.Hosts; b.secret != nil {
			swap.Bound = patterns(b.secret.Hosts)
		}
		g.Secrets, bindings[granted.Name] = append(g.Secrets, swap), b
	}
	g.Observe = func(use egress.Use) (err error) {
		for _, name := range use.Secrets {
			if name != tokenName {
				err = cmp.Or(err, bindings[name].check(use))
			}
		}
		if err == nil {
			err = i.Exposure.Check(ctx, c.Exposure, from.Requester, use, from.SeesFiles)
		}
		if err != nil {
			from.Observer.AddDenial(err)
			return err
		}
		from.Observer.AddUse(use)
		return nil
	}
	return g, nil
}

// A binding is a secret as it was when a grant was made. The secret is nil if it was not set.
type binding struct {
	name   string
	user   secrets.Owner
	secret *secrets.Secret
	find   func(context.Context) (*secrets.Secret, error)
}

// check lets a secret go only to the hosts that it was bound to when it was set, whatever a grant says.
func (b binding) check(use egress.Use) error {
	host := hosts.For(use.Host, use.Port).String()
	if b.secret == nil {
		return callerr.Deny(b.user.SetCommand(b.name, host), "the secret %s is not set for %s", b.name, whose(b.user))
	}
	if slices.ContainsFunc(patterns(b.secret.Hosts), func(p hosts.Pattern) bool { return p.Match(use.Host, use.Port) }) {
		return nil
	}
	return callerr.Deny("if it belongs there: "+b.secret.BindHint(host), "the secret %s is not bound to %s", b.secret.Title(), host)
}

// whose names a user who lacks a secret. A user of a server need not hand the value to its operator.
func whose(user secrets.Owner) string {
	if (identity.User{Tenant: user.Tenant, Name: user.User}).IsLocal() {
		return user.Who()
	}
	return user.Who() + ", who can set it under Accounts in the server's console"
}

// value reads the secret's current value. It fails if the secret has since been bound to other hosts
// than those that check looked at.
func (b binding) value(ctx context.Context) (string, error) {
	now, err := b.find(ctx)
	if err != nil {
		return "", err
	} else if now == nil || b.secret == nil || !slices.Equal(now.Hosts, b.secret.Hosts) {
		return "", errors.New("the secret " + b.name + " has just changed; try again")
	}
	return now.Token(ctx)
}
