package secrets

import (
	"context"
	"time"

	"github.com/halter/halter/internal/home/config"
)

// Values visits the value of each secret that was stored at or after a time, and of each declared secret. It leaves out
// those that cannot be read. It runs no command: a secret that comes from one has the value that the command last gave.
func (v *Vault) Values(ctx context.Context, declared map[string]config.Secret, since time.Time, visit func(secret *Secret, value string)) error {
	rows, err := v.db.SecretsSince(ctx, since)
	var all []*Secret
	for _, row := range rows {
		all = append(all, v.stored(row))
	}
	for name, source := range declared {
		if len(source.Command) == 0 {
			all = append(all, v.declared(name, source))
		}
	}
	for _, secret := range all {
		if value, unreadable := secret.Value(ctx); unreadable == nil {
			visit(secret, value)
		}
	}
	for name, c := range v.commands {
		if value := c.latest.Load(); value != nil {
			visit(&Secret{Name: name}, *value)
		}
	}
	return err
}
