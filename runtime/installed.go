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
	// Tools are the names of those that the session may call.
	Tools []string `json:"tools"`
}

// Plugins lists the plugins of which the session may call a tool, by name.
func (s *Session) Plugins() []Plugin {
	c, err := s.harness.current()
	if err != nil {
		return nil
	}
	defer c.release()
	tools := map[string][]string{}
	for _, t := range s.listing(c).tools {
		if t.plugin != nil && s.sees(c, t.id) {
			tools[t.plugin.name] = append(tools[t.plugin.name], t.served.Name)
		}
	}
	var all []Plugin
	for _, p := range c.plugins {
		if len(tools[p.name]) > 0 {
			all = append(all, Plugin{
				Name: p.name, Version: p.locked.Version, Description: p.pkg.Manifest.Description, Source: shownSource(p.Source),
				Digest: p.locked.Digest, Signers: slices.Clone(p.locked.Signers), Grants: shownGrants(p.Grants), Tools: tools[p.name],
			})
		}
	}
	return all
}

// shownSource leaves out a path, which is the host's, and a URL, which may hold a credential.
func shownSource(source string) string {
	first, _, _ := strings.Cut(source, "/")
	if _, err := registry.ParseReference(source); first == "std" || err == nil && strings.Trim(first, ".~") != "" {
		return source
	}
	return ""
}

// shownGrants shares no list with the catalog, so that a change to what it returns grants nothing.
func shownGrants(granted plugins.Capabilities) plugins.Capabilities {
	shown := plugins.Capabilities{Hosts: slices.Clone(granted.Hosts), Allow: slices.Clone(granted.Allow)}
	for _, f := range granted.Files {
		if f.From != "" {
			f.From = "a host folder"
		}
		shown.Files = append(shown.Files, f)
	}
	for _, secret := range granted.Secrets {
		secret.Hosts = slices.Clone(secret.Hosts)
		shown.Secrets = append(shown.Secrets, secret)
	}
	return shown
}
