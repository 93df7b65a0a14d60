package runtime

import (
	"slices"

	"github.com/halter/halter/plugins"
)

// A Plugin is an installed package as a session may see it: without its settings, and without any path of the host.
type Plugin struct {
	Name        string `json:"name"`
	Version     string `json:"version,omitempty"`
	Description string `json:"description,omitempty"`
	// Source is an OCI reference or std/NAME. It is empty for a folder, a file or a URL.
	Source string `json:"source,omitempty"`
	Digest string `json:"digest"`
	// Signers are the trusted keys, by fingerprint, and identities that had signed it at install.
	Signers []string `json:"signers,omitempty"`
	// Grants have "a host folder" in place of each folder's name.
	Grants plugins.Capabilities `json:"grants"`
	// Tools are the names of the plugin's tools that the session may call.
	Tools []string `json:"tools"`
}

// Plugins lists the plugins that have a tool which the session may call, sorted by name.
func (s *Session) Plugins() []Plugin {
	v, err := s.view()
	if err != nil {
		return nil
	}
	defer v.release()
	tools := map[string][]string{}
	for _, t := range v.tools() {
		if t.plugin != nil {
			tools[t.plugin.Name] = append(tools[t.plugin.Name], t.served.Name)
		}
	}
	var all []Plugin
	for _, p := range v.Plugins {
		if len(tools[p.Name]) > 0 {
			all = append(all, Plugin{
				Name: p.Name, Version: p.Locked.Version, Description: p.Package.Manifest.Description, Source: p.ShownSource(),
				Digest: p.Locked.Digest, Signers: slices.Clone(p.Locked.Signers), Grants: p.ShownGrants(), Tools: tools[p.Name],
			})
		}
	}
	return all
}

// SBOM returns the CycloneDX document of one of the session's [Session.Plugins]. It returns nil if the package has none,
// or if there is no such plugin.
func (s *Session) SBOM(plugin string) ([]byte, error) {
	for _, p := range s.Plugins() {
		if p.Name == plugin {
			return s.harness.loader.Packages.SBOM(p.Digest)
		}
	}
	return nil, nil
}
