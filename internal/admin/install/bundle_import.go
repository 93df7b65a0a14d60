package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// A BundlePlan says what importing a verified bundle would do. The caller must close it.
type BundlePlan struct {
	Signer string
	Number int64
	Plans  []*Plan
	// Removed are the plugins that would be removed, and Revoked the digests that would be newly revoked.
	Removed, Revoked []string
	Images           []registry.BundledImage
	// Profiles maps the sandbox profiles that change to their new images.
	Profiles map[string]string

	bundle *registry.Bundle
	// ledger is what the bundle tells every home of a managed machine.
	ledger config.Ledger
}

// Close releases the bundle's file.
func (b *BundlePlan) Close() error { return b.bundle.Close() }

// NeedsConsent reports whether the import changes anything.
func (b *BundlePlan) NeedsConsent() bool {
	return len(b.Removed)+len(b.Revoked)+len(b.Profiles) > 0 || slices.ContainsFunc(b.Plans, func(p *Plan) bool { return !p.UpToDate() })
}

// PlanBundle verifies a bundle and plans its import. If exact is set, plugins that are not in the bundle are removed.
func (i *Installer) PlanBundle(ctx context.Context, path string, exact, withImages bool) (_ *BundlePlan, err error) {
	bundle, document, err := i.openBundle(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = bundle.Close()
		}
	}()
	b := &BundlePlan{Signer: bundle.Signer.Fingerprint(), Number: bundle.Number, Profiles: map[string]string{}, bundle: bundle}
	if err := b.checkNumber(i.state); err != nil {
		return nil, err
	}
	if err := i.checkLedger(b.Number); err != nil {
		return nil, err
	}
	b.ledger = config.Ledger{Bundle: b.Number, Revoked: document.Revoked}
	b.Revoked = remaining(document.Revoked, i.state.Config.Revoked, equal)
	after := *i.state.Config
	after.Revoked = slices.Concat(after.Revoked, b.Revoked)
	for _, name := range slices.Sorted(maps.Keys(document.Plugins)) {
		p, err := i.planVetted(ctx, &after, name, document.Plugins[name], bundle)
		if err != nil {
			return nil, fmt.Errorf("the bundle's plugin %.60q: %w", name, err)
		}
		b.Plans = append(b.Plans, p)
	}
	if exact {
		b.Removed = remaining(i.Names(), slices.Collect(maps.Keys(document.Plugins)), equal)
	}
	if withImages {
		b.Images = bundle.Images
		for name, image := range document.Profiles {
			if i.state.Config.Sandboxes[name].Image != image {
				b.Profiles[name] = image
			}
		}
	}
	return b, nil
}

func (b *BundlePlan) checkNumber(state *config.State) error {
	if b.Number < state.Lock.Bundle {
		return hint.With(fmt.Errorf("the bundle has the number %d, and is older than the last one imported, %d", b.Number, state.Lock.Bundle),
			"to go back to older packages, have the vetter put them in a new bundle")
	}
	return nil
}

// planVetted plans one plugin of a bundle, with the grants that the vetter chose. This machine keeps its own
// settings unless the bundle sets them, and keeps its own limits and hidden tools.
func (i *Installer) planVetted(ctx context.Context, after *config.Config, name string, vetted vettedPlugin, bundle *registry.Bundle) (*Plan, error) {
	c, err := i.fromBundle(vetted, bundle)
	if err != nil {
		return nil, err
	}
	given := vetted.Entry.Settings
	if before := i.state.Config.Plugins[name]; trust.Repository(before.Source) == trust.Repository(c.Source) {
		vetted.Entry.Settings = before.Settings
	}
	return i.planStored(ctx, after, name, vetted, given, c)
}

// planStored plans to install a package that is already on this machine, with an entry that was decided earlier.
// The given settings override those of the entry.
func (i *Installer) planStored(ctx context.Context, after *config.Config, name string, vetted vettedPlugin, given map[string]string, c *Candidate) (*Plan, error) {
	locked := plugins.Locked{Source: c.Source, Digest: vetted.Digest, Signers: c.Signers}
	if err := cmp.Or(plugins.CheckName(name), trust.Admit(i.home, after, i.managed, name, locked, c.signatures)); err != nil {
		return nil, err
	}
	if err := i.examine(ctx, c); err != nil {
		return nil, err
	} else if c.locked().Metadata != vetted.Metadata {
		return nil, errors.New("it lists other things now than it did when it was vetted")
	}
	before := i.state.Config.Plugins[name]
	p := &Plan{Candidate: c, Name: name, Entry: vetted.Entry, entryBefore: before}
	if trust.Repository(before.Source) == trust.Repository(c.Source) {
		p.Entry.Limits = before.Limits.Or(vetted.Entry.Limits)
		p.Entry.Hide, p.Entry.Prefix = merged(before.Hide, vetted.Entry.Hide, equal), cmp.Or(before.Prefix, vetted.Entry.Prefix)
	}
	if err := p.configure(given); err != nil {
		return nil, err
	}
	p.settleReveals(plugins.Capabilities{})
	p.Widened = p.Entry.Grants.Beyond(before.Grants)
	if previous, ok := i.state.Lock.Plugins[name]; ok {
		i.notePolicy(p, i.compareWithInstalled(p, previous))
	}
	p.Notes = append(p.Notes, i.home.HomeWarnings(p.Entry.Grants)...)
	if lost := before.Grants.Beyond(p.Entry.Grants); !lost.IsZero() {
		p.Notes = append(p.Notes, "it loses what this version was not granted: "+strings.Join(lost.Lines(), ", "))
	}
	unset, err := i.unsetSecrets(ctx, p.Entry.Grants)
	p.Notes = append(p.Notes, unset...)
	return p, cmp.Or(err, i.checkGrants(p.Entry.Grants))
}

func (i *Installer) fromBundle(vetted vettedPlugin, bundle *registry.Bundle) (*Candidate, error) {
	n := slices.IndexFunc(bundle.Packages, func(p registry.BundledPackage) bool { return p.Artifact.Digest == vetted.Digest })
	if n < 0 {
		return nil, fmt.Errorf("its package %s is not in the bundle", vetted.Digest)
	}
	signers, err := i.signersFor(trust.Repository(vetted.Entry.Source))
	if err != nil {
		return nil, err
	}
	c := &Candidate{Source: vetted.Entry.Source, Artifact: bundle.Packages[n].Artifact, signatures: bundle.Packages[n].Signatures}
	c.verify(signers)
	if d, _ := c.Contents(); d != nil && kindOf(c.Source) == localSource {
		c.git = plugins.Checkout{Repository: d.Repository, Commit: d.Commit}
	}
	// Every bundle brings new signatures. Keep them only if they add a signer, so that they do not pile up.
	known := Candidate{Artifact: c.Artifact}
	if known.signatures, err = trust.Signatures(i.home, vetted.Digest); err != nil {
		return nil, err
	}
	if known.verify(signers); len(remaining(c.Signers, known.Signers, equal)) == 0 {
		c.signatures = known.signatures
	}
	return c, nil
}

// ApplyBundle loads the images, and then changes the home in one step.
func (i *Installer) ApplyBundle(ctx context.Context, b *BundlePlan) error {
	loaded := map[string]string{}
	for _, image := range b.Images {
		_, end := i.Progress("loading " + image.Reference)
		archive := image.Open()
		id, err := i.harness.LoadImage(ctx, image.Reference, archive)
		_ = archive.Close()
		if end(); err != nil {
			return hint.With(err, "start Docker or Podman, or import the plugins alone with --no-images")
		}
		loaded[image.Reference] = id
	}
	entry, err := i.ledgerEntry(b, loaded)
	if err != nil {
		return err
	}
	return i.apply(ctx, b.Plans, func(state *config.State) error {
		if err := b.checkNumber(state); err != nil {
			return err
		}
		state.Lock.Bundle, state.Lock.Images = b.Number, overlaid(state.Lock.Images, loaded)
		state.Config.Revoked = merged(state.Config.Revoked, b.Revoked, equal)
		for _, name := range b.Removed {
			delete(state.Config.Plugins, name)
			delete(state.Lock.Plugins, name)
		}
		for name, image := range b.Profiles {
			profile := state.Config.Sandboxes[name]
			profile.Image = image
			state.Config.Sandboxes = overlaid(state.Config.Sandboxes, map[string]config.Sandbox{name: profile})
		}
		return nil
	}, i.addToLedger(entry))
}

// overlaid copies the entries of more into m, and returns m. If m is nil, it makes a new map when needed.
func overlaid[V any](m, more map[string]V) map[string]V {
	if m == nil && len(more) > 0 {
		m = map[string]V{}
	}
	maps.Copy(m, more)
	return m
}
