package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/registry/internal/cosign"
	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/transfer"
)

// Limits on all the attestations of one package.
const (
	maxAttestations     = 100
	maxAttestationBytes = 256 << 20
)

// An Attestation is something other than a signature that was attached to a package in its registry, such as the result
// of a scan. halter carries it byte for byte, and does not verify it.
type Attestation struct {
	tag   string // empty for a referrer
	graph *oci.Graph
	open  oci.Opener
}

// Digest returns the digest of the attestation's manifest.
func (a Attestation) Digest() string { return a.graph.Root().Digest }

// Type returns what the attestation says that it is: the types of its in-toto statements, or else a media type.
func (a Attestation) Type() string {
	m := a.graph.Root().Manifest
	var layerType string
	if m.Subject != nil && m.Config != nil && m.Config.MediaType != oci.EmptyType {
		layerType = m.Config.MediaType // Before referrers had a type of their own, it was that of their config.
	} else if len(m.Layers) > 0 {
		layerType = m.Layers[0].MediaType
	}
	return cmp.Or(strings.Join(cosign.Predicates(m), ", "), m.ArtifactType, layerType, m.MediaType)
}

// Attestations fetches what others have attached to digest in the repository of ref: its referrers that are not
// signatures, and cosign's tags for attestations and SBOMs. What is attached to those in turn, such as their own
// signatures, comes too. It accepts up to 100, of up to 256 MiB in all.
func (c *Client) Attestations(ctx context.Context, ref, digest string) ([]Attestation, error) {
	return fetchAttached(ctx, c, "attestations", ref, digest, fetchAttestations)
}

func fetchAttestations(ctx context.Context, repo *transfer.Repo, digest string) (all []Attestation, err error) {
	for subjects := []string{digest}; len(subjects) > 0; subjects = subjects[1:] {
		found, err := attachedTo(ctx, repo, subjects[0], subjects[0] != digest)
		if err != nil {
			return nil, err
		}
		for _, a := range found {
			if !slices.ContainsFunc(all, func(known Attestation) bool { return known.Digest() == a.Digest() && known.tag == a.tag }) {
				all, subjects = append(all, a), append(subjects, a.Digest())
			}
		}
		if len(all) > maxAttestations {
			return nil, errTooManyAttestations
		}
	}
	if err := downloadAttestations(all, repo.Blobs(ctx)); err != nil {
		return nil, err
	}
	return all, nil
}

var errTooManyAttestations = fmt.Errorf("there are more than the limit of %d", maxAttestations)

// attachedTo returns the manifests that are attached to subject, and reads none of their blobs.
func attachedTo(ctx context.Context, repo *transfer.Repo, subject string, withSignatures bool) (found []Attestation, err error) {
	referrers, _, err := repo.Referrers(ctx, subject)
	if err != nil {
		return nil, err
	} else if len(referrers) > maxAttestations+maxSignatures {
		return nil, errTooManyAttestations
	}
	ids := cosign.AttestationTags(subject)
	if withSignatures {
		ids = append(ids, cosign.LegacyTag(subject))
	}
	for _, d := range referrers {
		ids = append(ids, d.Digest)
	}
	for _, id := range ids {
		g, err := repo.Manifests(ctx).Walk(id)
		switch {
		case errors.Is(err, transfer.ErrNotFound):
		case err != nil:
			return nil, err
		case cosign.IsLegacyTag(id):
			found = append(found, Attestation{tag: id, graph: g})
		// A fallback tag can list anything, and a push must not attach something to another package.
		case g.Root().Subject == nil || g.Root().Subject.Digest != subject:
		case withSignatures || !cosign.IsSignature(g.Root().Manifest):
			found = append(found, Attestation{graph: g})
		}
	}
	return found, nil
}

func downloadAttestations(all []Attestation, open oci.Opener) (err error) {
	var size int64
	for _, a := range all {
		if size += a.graph.Size(); size > maxAttestationBytes {
			return oci.TooLarge("their content", maxAttestationBytes)
		}
	}
	blobs := map[string][]byte{}
	for n, a := range all {
		for _, d := range a.graph.Blobs {
			if blobs[d.Digest], err = open.Read(d, maxAttestationBytes); err != nil {
				return err
			}
		}
		all[n].open = oci.Memory(blobs)
	}
	return nil
}

// upload attaches a. It keeps what the repository already has under the same tag.
func (a Attestation) upload(ctx context.Context, repo *transfer.Repo) error {
	if err := repo.PutGraph(ctx, a.graph, a.open, &oci.Meter{}); err != nil || a.tag == "" {
		return err
	}
	root := a.graph.Root()
	present, err := repo.ManifestOrEmpty(ctx, a.tag)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(present.Layers, func(d oci.Descriptor) bool {
		return slices.ContainsFunc(root.Layers, func(e oci.Descriptor) bool { return e.Digest == d.Digest && maps.Equal(e.Annotations, d.Annotations) })
	})
	if len(others) == 0 || strings.HasSuffix(a.tag, ".sbom") { // That tag holds one document, which cosign too replaces.
		return repo.PutManifest(ctx, root, a.tag)
	}
	manifest, config := cosign.LegacyManifest(slices.Concat(root.Layers, others))
	_, err = putManifest(ctx, repo, manifest, a.tag, config)
	return err
}
