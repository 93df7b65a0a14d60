package audit

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
)

const (
	// lookupTime bounds how long a call waits for the stored secrets.
	lookupTime = 2 * time.Second
	// clockSkew is how far behind the clock of a replica that stores a secret may be.
	clockSkew = time.Minute
	// relearnAfter is when all values are read anew, which drops those that are no longer stored.
	relearnAfter = time.Hour
)

// Credentials knows the value of every secret and login of a home, whether or not this process has used it. It serves
// only the audit trail. It is safe for concurrent use.
type Credentials struct {
	Vault  *secrets.Vault
	Logins *logins.Store

	mu    sync.Mutex
	known *knownValues // nil until the database has been read once
	retry time.Time    // after a failure, the database is left alone until then
}

type knownValues struct {
	shared *egress.Scrubber
	// personal has a *egress.Scrubber for the secrets.Owner of each user's own secrets.
	personal *sync.Map
	// made is when all values were read, and read is when the last changes were.
	made, read time.Time
}

func (k *knownValues) add(secret *secrets.Secret, value string) {
	scrubber := k.shared
	if secret.User != "" {
		own, _ := k.personal.LoadOrStore(secret.Owner, new(egress.Scrubber))
		scrubber, _ = own.(*egress.Scrubber)
	}
	scrubber.Add(value, "[secret "+secret.Name+"]")
}

// cleanerFor returns a cleaner for a user's records, which knows no other user's own secrets. It reads what has been
// stored since it last looked. If the database does not answer, it uses what it knew before, or else returns nil.
func (c *Credentials) cleanerFor(ctx context.Context, declared map[string]config.Secret, user secrets.Owner) cleaner {
	c.mu.Lock()
	known, retry := c.known, c.retry
	c.mu.Unlock()
	if now := time.Now(); now.After(retry) {
		next, since := knownValues{new(egress.Scrubber), new(sync.Map), now, now}, time.Time{}
		if known != nil && now.Sub(known.made) < relearnAfter {
			next.shared, next.personal, next.made, since = known.shared, known.personal, known.made, known.read.Add(-clockSkew)
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTime)
		defer cancel()
		err := errors.Join(
			c.Vault.Values(ctx, declared, since, next.add),
			c.Logins.Credentials(ctx, since, func(value string) { next.shared.Add(value, "[login token]") }))
		c.mu.Lock()
		defer c.mu.Unlock()
		if err == nil {
			known, c.known = &next, &next
		} else if ctx.Err() != nil {
			c.retry = time.Now().Add(lookupTime)
		}
	}
	if known == nil {
		return nil
	}
	stored, _ := known.personal.Load(user)
	if own, ok := stored.(*egress.Scrubber); ok {
		return cleaner{own, known.shared}
	}
	return cleaner{known.shared}
}

// CheckCommand denies a command whose record would not show all of it, because it holds the value of a secret. People choose
// those values, so they could otherwise keep any command out of the trail. It allows all unless arguments are recorded.
func (c *Credentials) CheckCommand(ctx context.Context, settings *config.Config, user secrets.Owner, words ...string) error {
	if settings.Audit.Record != config.RecordArguments {
		return nil
	}
	stored := c.cleanerFor(ctx, settings.Secrets, user)
	if stored == nil {
		return errors.New("the command was not run, since the stored secrets could not be read")
	}
	if slices.ContainsFunc(words, func(word string) bool { return stored.scrub(word) != word }) {
		return callerr.Deny("use the secret's variable, such as $API_KEY, or its placeholder in place of the value",
			"the command was not run, since it holds the value of a secret, which the audit trail cannot show")
	}
	return nil
}
