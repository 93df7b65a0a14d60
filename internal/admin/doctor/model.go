package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// operator is the user of a run that is started on the command line. doctor spends nobody else's key.
var operator = logins.Local

// model checks the model's secrets, and then sends it a request. all holds every secret of the home.
func (c *checkup) model(ctx context.Context, vault *secrets.Vault, all []*secrets.Secret) {
	settings := c.state.Config
	m := settings.Model.WithDefaults()
	where := fmt.Sprintf("%s at %s", m.Name, m.BaseURL)
	lacking := func(name string) bool {
		secret, _ := vault.FindFor(ctx, settings.Secrets, operator, name) // CheckSecrets has read them all
		return secret == nil
	}
	switch err := agent.CheckSecrets(ctx, m, all); {
	case err != nil:
		c.fail("model", err)
	case len(m.Secrets()) == 0 && settings.Model.BaseURL == "":
		c.warn("model", hint.With(errors.New("it has no key, and its provider's API needs one"), "run `halter secret set MODEL_KEY`, and add `secret: MODEL_KEY` under model"))
	case c.offline:
		c.add("model", where+", not contacted", nil, runtime.StatusOK)
	case slices.ContainsFunc(m.Secrets(), lacking):
		c.add("model", where+", not contacted, since only other users and tenants have its secrets", nil, runtime.StatusOK)
	default:
		used, err := agent.TryModel(ctx, c.home, settings, vault, operator)
		status := runtime.StatusError
		if errors.As(err, new(agent.DoubtError)) {
			status = runtime.StatusWarning
		}
		c.add("model", fmt.Sprintf("%s called a tool, and used %d tokens", where, used.Input+used.Output), err, status)
	}
}
