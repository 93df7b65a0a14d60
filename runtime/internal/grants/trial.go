package grants

import (
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/outbound"
)

// OnTrial returns a plugin that is not installed, so that its server can be listed. values holds what it has beside
// the placeholders of the granted secrets.
func OnTrial(pkg *plugins.Package, granted plugins.Capabilities, values map[string]string, limits plugins.Limits) *Plugin {
	name := pkg.Manifest.Name
	p := &Plugin{Plugin: config.Plugin{Grants: granted}, Name: name, Package: pkg, Limits: limits, Network: outbound.NewGrants(name, name, granted)}
	p.Network.Strict, p.Values = true, WithPlaceholders(values, granted.Secrets)
	return p
}
