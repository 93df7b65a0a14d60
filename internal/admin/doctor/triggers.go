package doctor

import (
	"context"
	"fmt"

	"github.com/halter/halter/internal/agent/trigger"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
)

// triggers finds the webhooks whose secret is not set.
func (c *checkup) triggers(ctx context.Context, vault *secrets.Vault) {
	settings := c.state.Config
	for _, name := range sortedKeys(settings.Triggers) {
		t := settings.Triggers[name]
		if t.Secret == "" {
			continue
		}
		secret, err := trigger.FindSecret(ctx, vault, settings, t)
		if err == nil && secret == nil {
			err = hint.With(fmt.Errorf("it refuses every delivery, because its secret %s is not set", t.Secret),
				"store a random value as that secret, and give the sender the same value")
		}
		c.warn("trigger "+name, err)
	}
}
