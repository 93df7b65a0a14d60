package personal

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/plugins"
)

// minValue keeps a user from storing a common word, which halter would then remove from everyone's results.
const minValue = 12

// A Secret is a name that the operator has granted to one of the user's tools, or under which the user still has a value.
type Secret struct {
	Name string
	// Hosts are where the user's own value may be sent.
	Hosts []string
	// UsedBy names the plugins that are granted the secret, and Bash. RevealedTo are those of them that get its true value.
	UsedBy, RevealedTo []string
	// Own is set if the user has a value. Shared is set if their tenant or everyone has one.
	Own, Shared bool

	// reachable are the hosts that its users are granted by name.
	reachable []string
}

// Settable reports whether a value would be of any use.
func (s Secret) Settable() bool { return len(s.Hosts)+len(s.RevealedTo) > 0 }

// Secrets returns the secrets that are granted to the user's tools, sorted by name. The user's other values follow,
// with nothing but their names, so that they can be removed.
func (u *User) Secrets(ctx context.Context) ([]Secret, error) {
	all, err := u.granted(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := u.DB.Secrets(ctx)
	for _, row := range rows {
		owner, name := secrets.ParseKey(row.Name)
		if owner == u.owner && !u.forModel(name) && !slices.ContainsFunc(all, func(s Secret) bool { return s.Name == name }) {
			all = append(all, Secret{Name: name, Own: true})
		}
	}
	return all, err
}

// forModel reports whether the model uses a secret. The operator gives out those values, perhaps to limit what a user spends.
func (u *User) forModel(name string) bool {
	return slices.Contains(u.state.Config.Model.Secrets(), name)
}

// granted returns the secrets that the user may set, sorted by name.
func (u *User) granted(ctx context.Context) ([]Secret, error) {
	found := map[string]Secret{}
	add := func(user string, grants plugins.Capabilities) {
		for _, granted := range grants.Secrets {
			s := found[granted.Stored()]
			s.Name, s.UsedBy, s.Hosts = granted.Stored(), append(s.UsedBy, user), append(s.Hosts, granted.Hosts...)
			if s.reachable = append(s.reachable, grants.Hosts...); granted.Reveal {
				s.RevealedTo = append(s.RevealedTo, user)
			}
			found[s.Name] = s
		}
	}
	for _, p := range u.plugins {
		add(p.Name, p.Grants)
	}
	if u.profile != "" {
		add("Bash", u.state.Config.Sandboxes[u.profile].Grants())
	}
	var all []Secret
	for _, name := range slices.Sorted(maps.Keys(found)) {
		s := found[name]
		if err := u.lookUp(ctx, &s); err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

// lookUp notes who has a value, and settles the hosts. They are those that the operator has named for this secret, in a
// grant or for the shared value. Failing that, they are those of the user's value, or else those that its tools may reach.
func (u *User) lookUp(ctx context.Context, s *Secret) error {
	own, err := u.Vault.Find(ctx, nil, u.owner.Key(s.Name))
	if err != nil {
		return err
	}
	shared, err := u.Vault.FindFor(ctx, u.state.Config.Secrets, secrets.Owner{Tenant: u.owner.Tenant}, s.Name)
	if s.Own, s.Shared = own != nil, shared != nil; len(s.Hosts) == 0 && s.Shared {
		s.Hosts = shared.Hosts
	}
	if len(s.Hosts) == 0 && s.Own {
		s.Hosts = own.Hosts
	}
	if len(s.Hosts) == 0 {
		s.Hosts = slices.DeleteFunc(s.reachable, func(host string) bool {
			pattern, err := hosts.Parse(host)
			return err != nil || pattern.Any()
		})
	}
	s.Hosts = slices.Compact(slices.Sorted(slices.Values(s.Hosts)))
	return err
}

func (u *User) secret(ctx context.Context, name string) (Secret, error) {
	all, err := u.granted(ctx)
	if err != nil {
		return Secret{}, err
	} else if i := slices.IndexFunc(all, func(s Secret) bool { return s.Name == name }); i >= 0 {
		return all[i], nil
	}
	return Secret{}, refuse("ask the operator to grant it", "none of your tools is granted a secret %.60q", name)
}

// SetSecret stores the user's own value. agreed are the hosts that the user was shown, which must still be the secret's.
func (u *User) SetSecret(ctx context.Context, name, value string, agreed []string) error {
	s, err := u.secret(ctx, name)
	switch invalid := secrets.Check([]byte(value)); {
	case err != nil:
		return err
	case !s.Settable():
		return refuse("ask the operator to name its hosts", "%s is not granted for any host", name)
	case !slices.Equal(s.Hosts, agreed):
		return refuse("check them, and set it again", "%s was not set, since its hosts have changed", name)
	case invalid != nil:
		return Refusal{invalid}
	case len(strings.TrimSpace(value)) < minValue:
		return refuse("check that you pasted all of it; only the operator can set a shorter one", "the value has fewer than %d characters", minValue)
	}
	key := u.owner.Key(name)
	return u.DB.Act(ctx, func(ctx context.Context) (store.Record, error) {
		return u.event("secret set", key+" for "+strings.Join(s.Hosts, ", ")), u.Vault.Set(ctx, key, []byte(value), s.Hosts)
	})
}

// RemoveSecret deletes the user's own value, if there is one. Only a secret of the model must still be granted.
func (u *User) RemoveSecret(ctx context.Context, name string) error {
	if err := plugins.CheckSecretName(name); err != nil {
		return Refusal{err}
	} else if u.forModel(name) {
		if _, err := u.secret(ctx, name); err != nil {
			return err
		}
	}
	key := u.owner.Key(name)
	return u.DB.Act(ctx, func(ctx context.Context) (store.Record, error) {
		if found, err := u.DB.DeleteSecret(ctx, key); !found {
			return store.Record{}, err
		}
		return u.event("secret remove", key), nil
	})
}

func (u *User) event(event, detail string) store.Record {
	r := store.Event(event, detail)
	r.Tenant, r.User, r.Session = u.owner.Tenant, u.owner.User, u.credential
	return r
}
