package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/places"
	"github.com/halter/halter/internal/network/securehttp"
	"github.com/halter/halter/plugins"
)

// A Catalog is a place in which `halter search` looks. It has either URL or Registry.
type Catalog struct {
	// URL is the address of a service with the MCP Registry's API.
	URL string `json:"url,omitempty"`
	// Secret names the service's token. It goes in Header, or by default in Authorization as a bearer token.
	Secret string `json:"secret,omitempty"`
	Header string `json:"header,omitempty"`
	// Registry is an OCI registry, or a path in one.
	Registry string `json:"registry,omitempty"`
	// Repositories are paths below Registry. They are for a registry that does not list its repositories.
	Repositories []string `json:"repositories,omitempty"`
}

func (c Catalog) check(name string) error {
	switch {
	case plugins.CheckName(name) != nil:
		return fmt.Errorf("%.60q is not a name of up to 40 letters, digits, - and _", name)
	case (c.URL == "") == (c.Registry == ""):
		return hint.With(errors.New("it needs exactly one of url and registry"), "url is for the MCP Registry's API, and registry for an OCI registry")
	case c.Registry != "" && c.Secret+c.Header != "":
		return hint.With(errors.New("an OCI registry takes no secret"), "log in to it with docker login")
	case strings.Contains(strings.TrimPrefix(c.Registry, "oci://"), "://"):
		return yamlfile.At(errors.New("write it without a scheme, as in registry.example.com/tools"), "registry")
	case c.Registry != "":
		return nil
	case len(c.Repositories) > 0:
		return yamlfile.At(errors.New("only an OCI registry has repositories"), "repositories")
	}
	_, badURL := securehttp.ParseURL(c.URL)
	return cmp.Or(
		yamlfile.At(badURL, "url"),
		yamlfile.At(plugins.CheckSecretName(cmp.Or(c.Secret, "NONE")), "secret"),
		yamlfile.At(places.Check(places.Header+cmp.Or(c.Header, "Authorization")), "header"),
	)
}
