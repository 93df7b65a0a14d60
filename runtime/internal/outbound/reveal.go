package outbound

import (
	"context"
	"maps"
	"slices"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/exposure"
	"github.com/halter/halter/runtime/internal/identity"
)

// Revealed returns the stored name of each secret whose true value was granted, by the name that its holder knows.
func (g *Grants) Revealed() (stored map[string]string) {
	for _, secret := range g.Secrets {
		if secret.Reveal {
			if stored == nil {
				stored = map[string]string{}
			}
			stored[secret.Name] = secret.Stored()
		}
	}
	return stored
}

// Values reads a user's own values of the secrets that [Grants.Revealed] returned. It fails if one is not set.
func (i *Issuer) Values(ctx context.Context, c *config.Config, user identity.User, revealed map[string]string) (map[string]string, error) {
	owner, values := secrets.Owner{Tenant: user.Tenant, User: user.Name}, map[string]string{}
	for name, stored := range revealed {
		secret, err := i.Vault.FindFor(ctx, c.Secrets, owner, stored)
		if err != nil {
			return nil, err
		} else if secret == nil {
			return nil, callerr.Deny(owner.SetCommand(stored), "the secret %s is not set for %s", stored, whose(owner))
		}
		if values[name], err = secret.Value(ctx); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Reveal is [Issuer.Values] for values that a plugin is about to get. It teaches them to the scrubbers, notes their
// use for the audit trail, and makes the user exposed. It is the only way in which a value reaches a tool.
func (i *Issuer) Reveal(ctx context.Context, c *config.Config, to identity.Requester, revealed map[string]string, used *audit.Usage, scrubbers ...*egress.Scrubber) (map[string]string, error) {
	if len(revealed) == 0 {
		return nil, nil
	}
	values, err := i.Values(ctx, c, to.User, revealed)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, scrubber := range scrubbers {
			scrubber.Add(values[name], secrets.Placeholder(name))
		}
		used.AddRevealed(name)
	}
	i.Exposure.Expose(ctx, c.Exposure, exposure.Key(to.User, to.Workspace))
	return values, nil
}
