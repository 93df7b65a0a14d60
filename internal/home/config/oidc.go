package config

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/securehttp"
	"github.com/halter/halter/plugins"
)

// OIDC lets the users of an OpenID Connect issuer call the HTTP server with its JWTs.
type OIDC struct {
	Issuer string `json:"issuer"`
	// Audience must be in a token's aud.
	Audience string `json:"audience"`
	Claims   Claims `json:"claims,omitzero"`
	// Tenant is the tenant of every user, unless a claim names the tenant. The default is "default".
	Tenant string `json:"tenant,omitempty"`
	// Role is a role that every user of the issuer has.
	Role string `json:"role,omitempty"`
	// RoleMap maps the values of the roles claim to roles. Without it, the values are used as the names of roles.
	RoleMap map[string]string `json:"role_map,omitempty"`
	// Scopes are the OAuth scopes that clients are told to request from the issuer.
	Scopes []string `json:"scopes,omitempty"`
	// Console, if set, lets people sign in to the console at the issuer's own page.
	Console *OIDCConsole `json:"console,omitempty"`
}

// An OIDCConsole is the client that the console is at an issuer.
type OIDCConsole struct {
	ClientID string `json:"client_id"`
	// ClientSecret names a secret. It is empty for a public client.
	ClientSecret string `json:"client_secret,omitempty"`
	// Lifetime is how long halter relies on what the issuer said at a sign-in.
	Lifetime plugins.Duration `json:"lifetime,omitempty"`
}

// MaxSignIn is the longest that any sign-in to the console lasts.
const MaxSignIn = 12 * time.Hour

// Lasts returns how long a sign-in lasts.
func (c *OIDCConsole) Lasts() time.Duration { return cmp.Or(time.Duration(c.Lifetime), time.Hour) }

func (c *OIDCConsole) check() error {
	switch {
	case c == nil:
		return nil
	case c.ClientID == "":
		return hint.With(errors.New("it needs a client_id"), "register a client at the issuer, with the redirect https://HOST/console/sign-in/callback")
	case c.Lasts() < 0 || c.Lasts() > MaxSignIn:
		return yamlfile.At(errors.New("a sign-in can last up to 12h"), "lifetime")
	case c.ClientSecret != "" && plugins.CheckSecretName(c.ClientSecret) != nil: // The error must not repeat a pasted value.
		return yamlfile.At(hint.With(errors.New("it is not the name of a secret"), "store the value as a secret, and give its name here, such as OIDC_CLIENT_SECRET"), "client_secret")
	}
	return nil
}

// Claims name the fields of a token that identify its bearer. A name with dots may be a path into nested claims.
type Claims struct {
	// User is "sub" by default.
	User   string `json:"user,omitempty"`
	Tenant string `json:"tenant,omitempty"`
	Roles  string `json:"roles,omitempty"`
}

func (c *Config) checkOIDC() error {
	o := c.OIDC
	switch {
	case o == nil:
		return nil
	case o.Issuer == "" || o.Audience == "":
		return hint.With(errors.New("it needs an issuer and an audience"), "set them to the iss and the aud of the tokens that are meant for halter")
	case o.Claims.Roles == "" && o.Role == "":
		return hint.With(errors.New("it gives nobody a role"), "name a claim under claims.roles, or give all of the issuer's users one with role: member")
	case o.Claims.Roles == "" && o.RoleMap != nil:
		return yamlfile.At(hint.With(errors.New("there is no claim whose values it could map"), "name one under claims.roles"), "role_map")
	case o.Claims.Tenant != "" && o.Tenant != "":
		return yamlfile.At(hint.With(errors.New("claims.tenant names the tenant already"), "keep one of the two"), "tenant")
	}
	_, issuer := securehttp.ParseURL(o.Issuer)
	return cmp.Or(
		yamlfile.At(issuer, "issuer"),
		yamlfile.At(o.Console.check(), "console"),
		yamlfile.At(CheckIdentity(cmp.Or(o.Tenant, "default")), "tenant"),
		yamlfile.At(c.checkRoleExists(cmp.Or(o.Role, Member)), "role"),
		yamlfile.CheckMap("role_map", o.RoleMap, func(role, _ string) error { return c.checkRoleExists(role) }),
	)
}

// OIDCRoles returns the roles of a user whose roles claim has these values. They are sorted, since the order of roles
// matters and an issuer does not keep a stable order. An empty list means no role at all, not [Member].
func (c *Config) OIDCRoles(values []string) []string {
	roles := []string{c.OIDC.Role}
	for _, value := range values {
		if c.OIDC.RoleMap != nil {
			value = c.OIDC.RoleMap[value]
		}
		roles = append(roles, value)
	}
	slices.Sort(roles)
	return slices.DeleteFunc(slices.Compact(roles), func(name string) bool {
		_, own := c.Roles[name]
		_, stock := stockRoles[name]
		return !own && !stock
	})
}
