package runtime

import (
	"slices"
	"strings"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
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
				Name: p.Name, Version: p.Locked.Version, Description: p.Package.Manifest.Description, Source: shownSource(p.Source),
				Digest: p.Locked.Digest, Signers: slices.Clone(p.Locked.Signers), Grants: shownGrants(p.Grants), Tools: tools[p.Name],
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

// shownSource hides a path, because it is the host's, and a URL, because it may hold a credential.
func shownSource(source string) string {
	first, _, _ := strings.Cut(source, "/")
	if _, err := registry.ParseReference(source); first == "std" || err == nil && strings.Trim(first, ".~") != "" {
		return source
	}
	return ""
}

// shownGrants returns a deep copy, so that a caller who changes it cannot grant anything.
func shownGrants(granted plugins.Capabilities) plugins.Capabilities {
	shown := plugins.Capabilities{Hosts: slices.Clone(granted.Hosts), Allow: slices.Clone(granted.Allow)}
	for _, f := range granted.Files {
		if f.From != "" {
			f.From = "a host folder"
		}
		shown.Files = append(shown.Files, f)
	}
	for _, secret := range granted.Secrets {
		secret.Hosts, secret.In = slices.Clone(secret.Hosts), slices.Clone(secret.In)
		shown.Secrets = append(shown.Secrets, secret)
	}
	return shown
}
