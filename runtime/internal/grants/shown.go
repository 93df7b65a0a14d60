package grants

import (
	"slices"
	"strings"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// ShownSource returns the source for any user to see. It hides a path, because it is the host's, and a URL,
// because it may hold a credential.
func (p *Plugin) ShownSource() string {
	first, _, _ := strings.Cut(p.Source, "/")
	if _, err := registry.ParseReference(p.Source); first == "std" || err == nil && strings.Trim(first, ".~") != "" {
		return p.Source
	}
	return ""
}

// ShownGrants returns the grants without the paths of the host. It makes a deep copy, so that a caller who changes the
// result cannot grant anything.
func (p *Plugin) ShownGrants() plugins.Capabilities {
	shown := plugins.Capabilities{Hosts: slices.Clone(p.Grants.Hosts), Allow: slices.Clone(p.Grants.Allow)}
	for _, f := range p.Grants.Files {
		if f.From != "" {
			f.From = "a host folder"
		}
		shown.Files = append(shown.Files, f)
	}
	for _, secret := range p.Grants.Secrets {
		secret.Hosts, secret.In = slices.Clone(secret.Hosts), slices.Clone(secret.In)
		shown.Secrets = append(shown.Secrets, secret)
	}
	return shown
}
