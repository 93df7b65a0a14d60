package search

import (
	"strings"

	"github.com/halter/halter/internal/admin/catalog"
	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/plugins"
)

// The names of the local catalogs. A configured catalog cannot have them.
const (
	standard = "(standard)"
	builtIn  = "(built in)"
)

// local returns the standard plugins and the servers of the built-in catalog.
func local() (all []Result) {
	for _, name := range builtin.StandardNames() {
		text, _ := builtin.Manifest(name) // Each of these names has a valid manifest.
		if m, err := plugins.ParseManifest(name, text); err == nil {
			all = append(all, Result{Name: name, Source: "std/" + name, Description: strings.TrimSpace(m.Description), Catalog: standard})
		}
	}
	for _, s := range catalog.Servers() {
		r := Result{Name: s.Name, Source: s.Source, Description: s.About, Catalog: builtIn}
		if s.RunIn != "" {
			r.words = []string{"--run-in", s.RunIn}
		}
		for _, setting := range s.Settings {
			r.words = append(r.words, "--set", setting+"=<"+setting+">")
		}
		for _, secret := range s.Request(nil, nil).Secrets {
			r.Secrets = append(r.Secrets, secret.Name)
		}
		all = append(all, r)
	}
	return all
}
