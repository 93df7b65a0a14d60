package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/halter/halter/internal/home/notify"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// webhooks checks each webhook's key, and reports the events that it has not accepted.
func (c *checkup) webhooks(ctx context.Context, db *store.DB, vault *secrets.Vault) {
	settings := c.state.Config
	for _, w := range settings.Notify {
		failed, err := notify.Failed(ctx, db, w)
		if err == nil && w.Secret != "" {
			_, err = notify.Key(ctx, vault, settings, w)
		}
		if err == nil && len(failed) > 0 {
			c.warn("notify "+w.Host(), hint.With(fmt.Errorf("undelivered events: %d; %s", len(failed), failed[len(failed)-1].Problem),
				"check the receiver and its url under notify in halter.yaml; a running server tries each event for a day"))
		} else {
			c.add("notify "+w.Host(), "no delivery is failing, not contacted", err, runtime.StatusError)
		}
	}
	if len(settings.Notify) > 0 && settings.PublicURL == "" {
		c.warn("notify", hint.With(errors.New("its links have no host"), "set public_url in halter.yaml to the address at which people reach the server"))
	}
}
