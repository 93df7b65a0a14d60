package shells

import (
	"context"
	"errors"
	"maps"

	"github.com/halter/halter/runtime/internal/identity"
)

// trueValues are the secrets that a plugin's sandbox holds in place of their placeholders.
type trueValues struct {
	// stored and values hold each secret's stored name and its value, by the name of its variable.
	stored, values map[string]string
}

// reveal reads the values that the sandbox of a call must have. If that fails, it closes the sandbox, which may hold
// earlier values.
func (s *Shells) reveal(ctx context.Context, c *Call) (held trueValues, err error) {
	if c.Key.Plugin == "" {
		return held, nil
	}
	set := s.Newest()
	granted, err := networkGrants(set, c.Key)
	if err != nil {
		return held, err
	}
	held.stored = granted.Revealed()
	to := identity.Requester{User: c.Key.User, Workspace: c.Key.Workspace.Name}
	held.values, err = s.options.Issuer.Reveal(ctx, set.Config, to, held.stored, c.Used, set.Scrubber(), c.Rights.Scrubber())
	if err != nil && ctx.Err() == nil {
		s.forgetKey(c.Key)
	}
	return held, err
}

// checkValues closes a sandbox whose secrets have changed, so that a background job cannot go on using them.
func (s *Shells) checkValues(ctx context.Context, r *connection) error {
	sh := r.shell
	if len(sh.values) == 0 {
		return nil
	}
	now, err := s.options.Issuer.Values(ctx, r.set.Config, sh.key.User, sh.setup.revealed)
	if err == nil && !maps.Equal(now, sh.values) {
		err = errors.New("a secret that the sandbox holds has changed; try again")
	}
	if err != nil && ctx.Err() == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closeWhere(func(other *shell) bool { return other == sh })
	}
	return err
}
