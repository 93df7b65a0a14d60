package openapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/halter/halter/internal/network/places"
	"github.com/halter/halter/plugins"
)

// A credential says where one secret goes in a request.
type credential struct {
	Secret string `json:"secret"`
	In     string `json:"in"`
	Name   string `json:"name"`
	// Scheme goes before the secret in a header, as Bearer does.
	Scheme string `json:"scheme,omitempty"`
}

const authorization = "Authorization"

// securityOf returns the sets of credentials of which the operation needs one, and asks for their secrets for its host.
func (b *builder) securityOf(o *operation, host string) (sets [][]credential) {
	requirements := b.spec.Security
	if o.Security != nil {
		requirements = *o.Security
	}
	for _, requirement := range requirements {
		set := []credential{}
		for _, scheme := range slices.Sorted(maps.Keys(requirement)) {
			if c, ok := b.credentialOf(scheme); ok {
				set = append(set, c)
			}
		}
		if len(set) < len(requirement) {
			continue
		}
		for i := range set {
			b.askFor(&set[i], host)
		}
		sets = append(sets, set)
	}
	// Some documents describe their key as a parameter. Its secret is the header's whole value.
	if len(sets) == 0 && slices.ContainsFunc(o.declaredParameters(), func(p *openapi3.Parameter) bool { return isNamed(p, openapi3.ParameterInHeader, authorization) }) {
		c := credential{Secret: authorization, In: openapi3.ParameterInHeader, Name: authorization}
		b.askFor(&c, host)
		sets = [][]credential{{c}}
	}
	return sets
}

// credentialOf returns the credential of a security scheme, with the scheme's name in place of the secret's.
func (b *builder) credentialOf(name string) (credential, bool) {
	ref := cmp.Or(b.spec.Components, &openapi3.Components{}).SecuritySchemes[name]
	if ref == nil || ref.Value == nil {
		b.warn("the security scheme %.60q is used but not defined, so it has no secret", name)
		return credential{}, false
	}
	c := credential{Secret: name, In: openapi3.ParameterInHeader, Name: authorization}
	switch scheme := ref.Value; {
	case scheme.Type == "oauth2", scheme.Type == "openIdConnect", scheme.Type == "http" && strings.EqualFold(scheme.Scheme, "bearer"):
		c.Scheme = "Bearer"
	case scheme.Type == "http" && strings.EqualFold(scheme.Scheme, "basic"):
		c.Scheme = "Basic"
	case scheme.Type == "http" && !strings.EqualFold(scheme.Scheme, "digest") && places.Check(places.Header+scheme.Scheme) == nil:
		c.Scheme = scheme.Scheme
	case scheme.Type == "apiKey" && slices.Contains([]string{"header", "query", "cookie"}, scheme.In) && places.Check(places.Header+scheme.Name) == nil:
		c.In, c.Name = scheme.In, scheme.Name
	default:
		b.warn("halter cannot send the credentials of the security scheme %.60q (%.40s)", name, strings.TrimSpace(scheme.Type+" "+scheme.Scheme))
		return credential{}, false
	}
	return c, true
}

// askFor adds a host to the credential's secret, and replaces the scheme's name with the secret's.
func (b *builder) askFor(c *credential, host string) {
	name, known := b.schemes[c.Secret]
	if !known {
		taken := names{BaseURL: true, keyHeader: true}
		for other := range b.secrets {
			taken[other] = true
		}
		if name = replaceAllBut(c.Secret, "_"); plugins.CheckSecretName(name) != nil {
			name = "key_" + name
		}
		name = taken.add(name)
		b.schemes[c.Secret], b.secrets[name] = name, &plugins.Secret{Name: name}
	}
	secret := b.secrets[name]
	switch c.Secret = name; {
	case c.In == openapi3.ParameterInQuery:
		secret.Query = c.Name
	case c.In == openapi3.ParameterInCookie:
		secret.Header = "Cookie"
	case c.Name != authorization:
		secret.Header = c.Name
	}
	if host != "" && !slices.Contains(secret.Hosts, host) {
		secret.Hosts = append(secret.Hosts, host)
	}
}
