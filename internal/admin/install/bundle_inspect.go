package install

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// A BundleListing is all that a verified bundle holds.
type BundleListing struct {
	Signer string `json:"signer"`
	Number int64  `json:"number"`
	// Refusal says why this machine would not import the bundle because of its number, if it would not.
	Refusal  string            `json:"refusal,omitempty"`
	Plugins  []BundledPlugin   `json:"plugins"`
	Images   []string          `json:"images,omitempty"`
	Profiles map[string]string `json:"profiles,omitempty"`
	Revoked  []string          `json:"revoked,omitempty"`
}

// A BundledPlugin is one plugin of a bundle, with the entry that the vetter gave it.
type BundledPlugin struct {
	Name string `json:"name"`
	config.Plugin
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest"`
	// Signers are those of its signers that this home trusts.
	Signers      []string          `json:"signers,omitempty"`
	Tools        []string          `json:"tools,omitempty"`
	Contents     *sbom.Document    `json:"contents,omitempty"`
	Attestations []AttestationName `json:"attestations,omitempty"`
	// Candidate has only its Source, Artifact and Signers set.
	Candidate *Candidate `json:"-"`
}

// An AttestationName says which attestation a bundle carries.
type AttestationName struct {
	Type   string `json:"type"`
	Digest string `json:"digest"`
}

// InspectBundle verifies a bundle and lists it. It changes nothing and runs no code. If keyFile is not empty, the bundle
// is checked against that public key, in place of the trusted ones.
func (i *Installer) InspectBundle(path, keyFile string) (*BundleListing, error) {
	signers, err := i.bundleSigners(keyFile)
	if err != nil {
		return nil, err
	}
	bundle, document, err := i.openBundleOf(path, signers)
	if err != nil {
		return nil, err
	}
	defer bundle.Close()
	l := &BundleListing{Signer: bundle.Signer.Fingerprint(), Number: bundle.Number, Plugins: []BundledPlugin{}, Profiles: document.Profiles, Revoked: document.Revoked}
	if err := cmp.Or((&BundlePlan{Number: bundle.Number}).checkNumber(i.state), i.checkLedger(bundle.Number)); err != nil {
		l.Refusal = err.Error()
	}
	for _, image := range bundle.Images {
		l.Images = append(l.Images, image.Reference)
	}
	for _, name := range slices.Sorted(maps.Keys(document.Plugins)) {
		p, err := i.listBundled(name, document.Plugins[name], bundle)
		if err != nil {
			return nil, fmt.Errorf("the bundle's plugin %.60q: %w", name, err)
		}
		l.Plugins = append(l.Plugins, p)
	}
	return l, nil
}

func (i *Installer) bundleSigners(keyFile string) ([]registry.Signer, error) {
	if keyFile == "" {
		return i.signersFor(config.ForBundles)
	}
	keyFile, err := config.Absolute(keyFile, "")
	if err != nil {
		return nil, err
	}
	signer, err := trust.Signer(i.home, config.Trust{Key: keyFile})
	if err == nil && slices.Contains(i.revoked(), signer.String()) {
		err = hint.With(fmt.Errorf("the key %s is revoked", signer), "ask the vetter for a bundle that is signed with a new key")
	}
	return []registry.Signer{signer}, err
}

func (i *Installer) listBundled(name string, vetted vettedPlugin, bundle *registry.Bundle) (p BundledPlugin, err error) {
	p = BundledPlugin{Name: name, Plugin: vetted.Entry, Digest: vetted.Digest}
	if p.Candidate, err = i.fromBundle(vetted, bundle); err != nil {
		return p, err
	}
	p.Signers = p.Candidate.Signers
	if metadata := p.Candidate.Artifact.Metadata; metadata != nil {
		pkg, err := plugins.ParsePackage(metadata)
		if err != nil {
			return p, err
		}
		p.Version = pkg.Manifest.Version
		for _, tool := range pkg.Tools {
			p.Tools = append(p.Tools, tool.Name)
		}
	}
	for _, bundled := range bundle.Packages {
		for _, a := range bundled.Attestations {
			if named := (AttestationName{a.Type(), a.Digest()}); bundled.Artifact.Digest == vetted.Digest && !slices.Contains(p.Attestations, named) {
				p.Attestations = append(p.Attestations, named)
			}
		}
	}
	p.Contents, err = p.Candidate.Contents()
	return p, err
}
