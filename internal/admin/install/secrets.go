package install

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
)

// Secrets returns the home's secrets, without their values.
func (i *Installer) Secrets(ctx context.Context) ([]*secrets.Secret, error) {
	return i.vault.List(ctx, i.state.Config.Secrets)
}

// SecretHosts returns the hosts that a secret is bound to, if it exists.
func (i *Installer) SecretHosts(ctx context.Context, name string) ([]string, error) {
	known, err := i.vault.Find(ctx, i.state.Config.Secrets, name)
	if known == nil {
		return nil, err
	}
	return known.Hosts, nil
}

// AcceptLostKey lets SetSecret use a master key that opens none of the stored secrets.
func (i *Installer) AcceptLostKey() { i.vault.KeyLost = true }

// UnreadableSecrets returns the stored secrets that the master key does not open.
func (i *Installer) UnreadableSecrets(ctx context.Context) ([]*secrets.Secret, error) {
	return i.vault.Unreadable(ctx)
}

// OwnersOf names the tenants and users that have their own secret of a name.
func (i *Installer) OwnersOf(ctx context.Context, name string) (owners []string, err error) {
	all, err := i.Secrets(ctx)
	for _, secret := range all {
		if secret.Name == name && secret.Owner != (secrets.Owner{}) {
			owners = append(owners, secret.Who())
		}
	}
	return owners, err
}

// SetSecret stores a value that is bound to hosts. It replaces any secret of that name.
func (i *Installer) SetSecret(ctx context.Context, name string, value []byte, hosts []string) error {
	err := i.storeSecret(ctx, name, value, hosts)
	if err == nil {
		_, err = i.undeclare(ctx, name)
	}
	return err
}

// BindSecret replaces the hosts that a secret may be sent to, and keeps its value.
func (i *Installer) BindSecret(ctx context.Context, name string, hosts []string) error {
	if source, declared := i.state.Config.Secrets[name]; declared {
		source.Hosts = hosts
		return i.DeclareSecret(ctx, name, source)
	}
	known, err := i.vault.Find(ctx, nil, name)
	if known == nil {
		return cmp.Or(err, fmt.Errorf("there is no secret %.60q", name))
	}
	value, err := known.Value(ctx)
	if err != nil {
		return err
	}
	return i.storeSecret(ctx, name, []byte(value), hosts)
}

func (i *Installer) storeSecret(ctx context.Context, name string, value []byte, hosts []string) error {
	return i.db.Act(ctx, func(ctx context.Context) (store.Record, error) {
		return secretEvent("secret set", name, " for "+strings.Join(hosts, ", ")), i.vault.Set(ctx, name, value, hosts)
	})
}

func (i *Installer) deleteSecret(ctx context.Context, name string) (found bool, err error) {
	err = i.db.Act(ctx, func(ctx context.Context) (r store.Record, err error) {
		if found, err = i.db.DeleteSecret(ctx, name); found {
			r = secretEvent("secret remove", name, "")
		}
		return r, err
	})
	return found, err
}

// secretEvent returns an audit event. If a tenant owns the secret, the event belongs to that tenant's trail.
func secretEvent(event, key, more string) store.Record {
	r := store.Event(event, key+more)
	owner, _ := secrets.ParseKey(key)
	r.Tenant = owner.Tenant
	return r
}

// DeclareSecret records in the config where a secret's value is read from. It replaces any secret of that name.
func (i *Installer) DeclareSecret(ctx context.Context, name string, source config.Secret) error {
	err := i.change(ctx, func(state *config.State) error {
		state.Config.Secrets = overlaid(state.Config.Secrets, map[string]config.Secret{name: source})
		return nil
	})
	if err == nil {
		_, err = i.db.DeleteSecret(ctx, name)
	}
	return err
}

// RemoveSecret deletes a secret. Its grants stay, and using them fails until the secret is set again.
func (i *Installer) RemoveSecret(ctx context.Context, name string) error {
	stored, err := i.deleteSecret(ctx, name)
	if err != nil {
		return err
	}
	declared, err := i.undeclare(ctx, name)
	if err == nil && !stored && !declared {
		err = hint.With(fmt.Errorf("there is no secret %.60q", name), "see which there are with: halter secret list")
	}
	return err
}

func (i *Installer) undeclare(ctx context.Context, name string) (bool, error) {
	if _, ok := i.state.Config.Secrets[name]; !ok {
		return false, nil
	}
	return true, i.change(ctx, func(state *config.State) error {
		delete(state.Config.Secrets, name)
		return nil
	})
}
