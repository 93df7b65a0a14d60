package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/securehttp"
)

// expiryGrace is how long a request may continue after its token expires. A JWT often lives for less time than a
// command may run, and a client cannot refresh the token of a request in flight.
const expiryGrace = 15 * time.Minute

// algorithms are all asymmetric: with HS256, an issuer's public key could serve as the secret.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}

// OIDC identifies callers by JWTs from the issuer that halter.yaml currently names, if it names one.
type OIDC struct {
	home  config.Home
	vault *secrets.Vault
	log   *slog.Logger

	mu     sync.Mutex
	stamp  config.Stamp
	config *config.Config
	issuer *issuer // nil without oidc in the config
}

// NewOIDC reads the config. It does not contact the issuer.
func NewOIDC(home config.Home, vault *secrets.Vault, log *slog.Logger) (*OIDC, error) {
	o := &OIDC{home: home, vault: vault, log: log}
	return o, o.load()
}

func (o *OIDC) load() error {
	o.stamp = o.home.Stamp()
	state, err := o.home.Load()
	if err != nil {
		return err
	} else if state.Config.OIDC == nil {
		o.config, o.issuer = state.Config, nil
		return nil
	}
	roots, err := o.home.Authorities(state.Config)
	if err != nil {
		return err
	}
	// The keys are kept when other settings change, because the issuer may be down at that time.
	if url := state.Config.OIDC.Issuer; o.issuer == nil || o.issuer.url != url || !o.issuer.roots.Equal(roots) {
		o.issuer = &issuer{url: url, roots: roots, client: securehttp.Client(roots), log: o.log}
	}
	o.config = state.Config
	return nil
}

// current returns the last good config, and its issuer or nil.
func (o *OIDC) current() (*config.Config, *issuer) {
	stamp := o.home.Stamp()
	o.mu.Lock()
	defer o.mu.Unlock()
	if !stamp.Equal(o.stamp) {
		if err := o.load(); err != nil {
			o.log.Warn("keeping the last good oidc settings", "error", hint.Text(err))
		}
	}
	return o.config, o.issuer
}

// Or returns an [Identify] that checks JWTs itself, and passes every other token to others.
func (o *OIDC) Or(others Identify) Identify {
	return func(ctx context.Context, bearer string) (Caller, error) {
		if strings.Count(bearer, ".") != 2 {
			return others(ctx, bearer)
		}
		caller, err := o.identify(ctx, bearer, 0)
		caller.Revoked = func(ctx context.Context) bool {
			_, err := o.identify(ctx, bearer, expiryGrace)
			return errors.As(err, new(Refusal)) || errors.Is(err, errNoRole)
		}
		return caller, err
	}
}

var errNoRole = errors.New("the token gives no role that this server knows\nhint: ask an operator for one; oidc in halter.yaml says how claims become roles")

func (o *OIDC) identify(ctx context.Context, bearer string, late time.Duration) (Caller, error) {
	c, from := o.current()
	if from == nil {
		return Caller{}, Refusal("the token is a JWT, and this server has no oidc issuer")
	}
	all, err := from.verify(ctx, bearer, c.OIDC.Audience, late)
	if err != nil {
		return Caller{}, err
	}
	return all.caller(c)
}

// verify returns the claims of a JWT for an audience, which may have expired up to late ago.
func (i *issuer) verify(ctx context.Context, jwt, audience string, late time.Duration) (claims, error) {
	check := &signatureCheck{issuer: i}
	token, err := oidc.NewVerifier(i.url, check, &oidc.Config{
		ClientID: audience, SupportedSigningAlgs: algorithms, Now: func() time.Time { return time.Now().Add(-late) },
	}).Verify(ctx, jwt)
	var all claims
	if err == nil {
		err = token.Claims(&all)
	}
	switch expired, ok := errors.AsType[*oidc.TokenExpiredError](err); {
	case ok && expired.Expiry.IsZero():
		return nil, Refusal("the token has no expiry")
	case ok:
		return nil, Refusal("the token expired at " + expired.Expiry.UTC().Format(time.RFC3339))
	case check.undecided != nil:
		return nil, check.undecided
	case err != nil:
		return nil, Refusal(fmt.Sprintf("the token is not accepted: %.300s", strings.TrimPrefix(err.Error(), "oidc: ")))
	}
	return all, nil
}

// claims are the fields of a verified token.
type claims map[string]any

func (all claims) caller(c *config.Config) (Caller, error) {
	o := c.OIDC
	userClaim := cmp.Or(o.Claims.User, "sub")
	subject, name, tenant := all.text("sub"), all.text(userClaim), cmp.Or(o.Tenant, "default")
	if o.Claims.Tenant != "" {
		tenant = all.text(o.Claims.Tenant)
	}
	switch {
	case subject == "":
		return Caller{}, Refusal(`the token has no claim "sub"`)
	case name == "":
		return Caller{}, Refusal(fmt.Sprintf("the token has no text in the claim %q, which names its user", userClaim))
	case userClaim == "email" && !all.emailVerified():
		return Caller{}, Refusal("the token's email is not verified, and so cannot name its user; " +
			"for Microsoft Entra, an operator can add the optional claim xms_edov to the tokens, or set oidc.claims.user to oid")
	case config.CheckIdentity(tenant) != nil:
		return Caller{}, Refusal(fmt.Sprintf("the token's claim %q is not the name of one tenant", o.Claims.Tenant))
	}
	roles := c.OIDCRoles(all.list(o.Claims.Roles))
	if len(roles) == 0 {
		return Caller{}, errNoRole
	}
	// All tokens of one subject count as one credential. Otherwise a caller could refresh its token and then
	// review its own call.
	credential := sha256.Sum256([]byte(o.Issuer + " " + subject))
	return Caller{User: User{tenant, userName(name)}, Roles: roles, Credential: fmt.Sprintf("oidc-%x", credential[:16])}, nil
}

// emailVerified reports whether the issuer vouches for the email. Microsoft Entra sends no email_verified, and says
// in xms_edov that the owner of the email's domain has verified it.
func (all claims) emailVerified() bool {
	verified, stated := all["email_verified"]
	if !stated {
		verified = all["xms_edov"]
	}
	return verified == true || verified == "true" || !stated && verified == "1"
}

// userName names an issuer's user. The name cannot collide with "local", with the user of a halter token, or with
// another user of the issuer.
func userName(claimed string) string {
	if name := "oidc+" + claimed; config.CheckIdentity(name) == nil {
		return name
	}
	readable := strings.Map(func(r rune) rune {
		if config.CheckIdentity("a"+string(r)) != nil {
			return '-'
		}
		return r
	}, claimed)
	sum := sha256.Sum256([]byte(claimed))
	return fmt.Sprintf("oidc-%.64s-%x", readable, sum[:16])
}

// find returns a claim, where dots in the name lead into nested objects. A claim with exactly that name comes
// first, because claims that are named by a URL contain dots too.
func (all claims) find(name string) any {
	if value, ok := all[name]; ok && name != "" {
		return value
	}
	for i, r := range name {
		if inner, ok := all[name[:i]].(map[string]any); ok && r == '.' {
			return claims(inner).find(name[i+1:])
		}
	}
	return nil
}

func (all claims) text(name string) string {
	text, _ := all.find(name).(string)
	return text
}

// list returns a claim as a list of strings. A single string is one value, except in scope and scp, whose values
// OAuth separates with spaces.
func (all claims) list(name string) (values []string) {
	if text := all.text(name); name == "scope" || name == "scp" {
		values = strings.Fields(text)
	} else if text != "" {
		values = []string{text}
	}
	items, _ := all.find(name).([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			values = append(values, text)
		}
	}
	return values
}
