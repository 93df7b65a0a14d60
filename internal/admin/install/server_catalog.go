package install

import (
	"cmp"
	"slices"

	"github.com/halter/halter/internal/admin/catalog"
	"github.com/halter/halter/plugins"
)

// consultCatalog fills in what the built-in catalog knows of a source. A rebuild uses the lock instead, so that it gives
// the same package after the catalog has changed.
func (r *recipe) consultCatalog(source string) {
	if r.locked.Digest != "" {
		r.asks = r.locked.Asks
		return
	}
	known := catalog.Find(source)
	if known == nil {
		return
	}
	isNew := r.Source == ""
	if isNew {
		r.RunIn = cmp.Or(r.RunIn, known.RunIn)
	}
	if isNew && r.Args == nil {
		r.Args = slices.Clone(known.Args)
		r.note = known.Note
	}
	if isNew && (source == known.Source || source == known.Source+"@"+known.Read) {
		r.Args = slices.Concat(r.Args, remaining(known.Flags, r.Args, equal))
	}
	r.asks = known.Request(r.Settings, r.Grants.Secrets)
	for _, secret := range r.asks.Secrets {
		if !r.has(secret.Name) { // The server is listed with its placeholder.
			r.Grants.Secrets = append(slices.Clip(r.Grants.Secrets), secret)
		}
	}
}

// askAsCatalogSays makes a server that was just listed ask for the capabilities that the catalog names.
func (r *recipe) askAsCatalogSays(c *Candidate) {
	if !r.asks.IsZero() {
		c.Package.Manifest.AskFor(r.asks)
	}
	if r.note != "" {
		c.unpackaged = append(c.unpackaged, r.note)
	}
}

// lockedRequest returns the part of a package's request that came from the catalog. A package that can be fetched whole
// needs no such record, and a remote server's request follows from its entry.
func (c *Candidate) lockedRequest() plugins.Capabilities {
	if server := c.Package.Server; server == nil || server.Remote != nil || kindOf(c.Source) == registrySource {
		return plugins.Capabilities{}
	}
	return c.Package.Manifest.Capabilities
}
