package audit

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/secrets"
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
	*egress.Scrubber
	// made is when all values were read, and read is when the last changes were.
	made, read time.Time
}

// scrubber reads what has been stored since it last looked. If the database does not answer, it returns what it
// knew before, which may be nil.
func (c *Credentials) scrubber(ctx context.Context, declared map[string]config.Secret) *egress.Scrubber {
	c.mu.Lock()
	known, retry := c.known, c.retry
	c.mu.Unlock()
	if now := time.Now(); now.After(retry) {
		next, since := knownValues{new(egress.Scrubber), now, now}, time.Time{}
		if known != nil && now.Sub(known.made) < relearnAfter {
			next.Scrubber, next.made, since = known.Scrubber, known.made, known.read.Add(-clockSkew)
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTime)
		defer cancel()
		err := errors.Join(
			c.Vault.Values(ctx, declared, since, func(name, value string) { next.Add(value, "[secret "+name+"]") }),
			c.Logins.Credentials(ctx, since, func(value string) { next.Add(value, "[login token]") }))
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
	return known.Scrubber
}

const (
	hidden = "[credential]"
	// credentialName matches the usual names of a parameter or an argument that holds a credential.
	credentialName = `(?:[a-z0-9_.-]*(?:password|passwd|secret|signature|credential|(?:api|access|private)[_-]?key|(?:access|auth|refresh|id|api|private|security|session)[_-]?token)|token|authorization)`
	// credentialText leaves out what would let a shell run a command, so that none can hide as a credential.
	credentialText = "[^\\s\"'`;|&<>()\\\\"
)

var (
	credentialKey = regexp.MustCompile(`(?i)^` + credentialName + `$`)
	// credentialForms find credentials that halter was never given, by where they stand.
	credentialForms = []struct {
		*regexp.Regexp
		replacement string
	}{
		{regexp.MustCompile(`(://` + credentialText + `/?#:]*:)` + credentialText + `/?#]+@`), "${1}" + hidden + "@"},
		{regexp.MustCompile(`(?i)(https?://)` + credentialText + `/?#:]+(@|:(?:\[credential\])?@)`), "${1}" + hidden + "@"},
		{regexp.MustCompile(`(?i)([?&#](?:` + credentialName + `|key|sig|auth)=)` + credentialText + `#\[]+`), "${1}" + hidden},
		{regexp.MustCompile(`(?i)((?:authorization: *(?:bearer|basic|token) +|(?:api-key|-token): *))[a-z0-9._~+/=-]{8,}`), "${1}" + hidden},
		{regexp.MustCompile(`\bhalter_[a-z2-7]{10}_[A-Z2-7]{26}`), hidden},
	}
)

// withoutCredentials removes the credentials in URLs and headers, and halter's own tokens.
func withoutCredentials(text string) string {
	for _, form := range credentialForms {
		text = form.ReplaceAllString(text, form.replacement)
	}
	return text
}
