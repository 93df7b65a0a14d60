package outbound

import (
	"context"
	"slices"
	"time"

	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/internal/network/oauth"
	"github.com/halter/halter/internal/network/places"
	"github.com/halter/halter/runtime/internal/egress"
)

// tokenName is what the audit trail calls a login's token. No secret can have this name.
const tokenName = "OAuth token"

// scrubAfterExpiry is how long an expired token is still removed from replies, in case the server's clock is behind.
const scrubAfterExpiry = time.Hour

// WithToken returns a grant that also swaps a placeholder in the Authorization header for a login's token, at some hosts.
func WithToken(g *egress.Grant, placeholder string, token oauth.Token, at []hosts.Pattern) *egress.Grant {
	secret := egress.Secret{
		Name: tokenName, Placeholder: placeholder, Hosts: at, Places: []string{places.Default},
		Value: func(context.Context) (string, error) { return token.Access, nil },
	}
	if !token.Expires.IsZero() {
		secret.Until = token.Expires.Add(scrubAfterExpiry)
	}
	with := *g
	with.Secrets = append(slices.Clip(g.Secrets), secret)
	return &with
}
