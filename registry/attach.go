package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/cosign"
	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/transfer"
)

// attach uploads s. Attaching the same signature again changes nothing.
func attach(ctx context.Context, repo *transfer.Repo, subject oci.Descriptor, s Signature) error {
	list := signatureList{repo: repo, subject: subject.Digest, legacy: s.Format == LegacyFormat}
	manifest, config := s.Manifest, []byte(cosign.EmptyConfig)
	switch {
	case list.legacy:
		layer := oci.Describe(cosign.LegacyType, s.Payload)
		layer.Annotations = s.Annotations
		manifest, config = cosign.LegacyManifest([]oci.Descriptor{layer})
	case s.Format != SigstoreFormat:
		return unknownFormat(s.Format)
	case manifest == nil:
		manifest = cosign.Referrer(subject, s.Payload)
	}
	own, err := putManifest(ctx, repo, manifest, "", config, s.Payload)
	if err != nil {
		return err
	}
	if !list.legacy {
		if _, hasAPI, err := repo.Referrers(ctx, subject.Digest); hasAPI || err != nil {
			return err
		}
	}
	return list.add(ctx, own)
}

// putManifest uploads a manifest with its blobs, under a tag or, if the tag is empty, by digest.
func putManifest(ctx context.Context, repo *transfer.Repo, manifest []byte, tag string, blobs ...[]byte) (oci.Node, error) {
	n, err := oci.NewNode(manifest)
	if err != nil {
		return n, err
	}
	for _, blob := range blobs {
		d := oci.Describe("", blob)
		if err := repo.PutBlob(ctx, d, oci.Memory(map[string][]byte{d.Digest: blob}), &oci.Meter{}); err != nil {
			return n, err
		}
	}
	return n, repo.PutManifest(ctx, n, tag)
}

// A signatureList is a tag that all signers of a package share: the legacy tag, or the referrers' fallback tag.
//
// A registry cannot make a write depend on what was read, so one signer can overwrite another's entry. Each signer
// therefore first stores its signature under a tag of its own, and finishes only when it has seen the list hold every
// signature that has such a tag. Whoever writes the list last checks it afterwards, so the list ends up complete.
type signatureList struct {
	repo    *transfer.Repo
	subject string
	legacy  bool
}

func (l signatureList) tag() string {
	if l.legacy {
		return cosign.LegacyTag(l.subject)
	}
	return transfer.FallbackTag(l.subject)
}

const ownTagDigits = 16

func (l signatureList) add(ctx context.Context, own oci.Node) error {
	if err := l.repo.PutManifest(ctx, own, l.tag()+"."+oci.Hex(own.Digest)[:ownTagDigits]); err != nil {
		return err
	}
	for range maxSignatures {
		announced, err := l.announced(ctx)
		if err != nil {
			return err
		}
		if complete, err := l.complete(ctx, append(announced, own)); complete || err != nil {
			return err
		}
	}
	return hint.With(fmt.Errorf("the tag %s keeps losing signatures", l.tag()), "sign again when the other signers have finished")
}

// announced returns the signatures that have a tag of their own.
func (l signatureList) announced(ctx context.Context) (all []oci.Node, err error) {
	tags, err := l.repo.Tags(ctx)
	for _, tag := range tags {
		if rest, ok := strings.CutPrefix(tag, l.tag()+"."); !ok || len(rest) != ownTagDigits {
			continue
		} else if len(all) == maxSignatures {
			return nil, errTooManySignatures
		}
		n, err := l.repo.Manifests(ctx).Node(tag)
		if err == nil {
			all = append(all, n)
		} else if !errors.Is(err, transfer.ErrNotFound) {
			return nil, err
		}
	}
	return all, err
}

// complete reports whether the list holds all of signatures. If it does not, complete writes a list that does.
func (l signatureList) complete(ctx context.Context, signatures []oci.Node) (bool, error) {
	list, err := l.repo.ManifestOrEmpty(ctx, l.tag())
	if err != nil {
		return false, err
	}
	entries := slices.Concat(list.Layers, list.Manifests)
	had := len(entries)
	for _, n := range signatures {
		wanted := n.Layers
		if !l.legacy {
			d := n.Descriptor()
			d.ArtifactType, d.Annotations = n.ArtifactType, n.Annotations
			wanted = []oci.Descriptor{d}
		}
		for _, d := range wanted {
			// Legacy signatures of one package have the same payload, and differ in their annotations.
			if !slices.ContainsFunc(entries, func(e oci.Descriptor) bool {
				return e.Digest == d.Digest && (!l.legacy || maps.Equal(e.Annotations, d.Annotations))
			}) {
				entries = append(entries, d)
			}
		}
	}
	if len(entries) == had {
		return true, nil
	}
	if l.legacy {
		manifest, config := cosign.LegacyManifest(entries)
		_, err = putManifest(ctx, l.repo, manifest, l.tag(), config)
	} else {
		_, err = putManifest(ctx, l.repo, oci.JSON(oci.NewIndex(entries...)), l.tag())
	}
	return false, err
}

// fetchAttached connects to the repository of ref, and calls fetch for what is attached to digest there.
func fetchAttached[T any](ctx context.Context, c *Client, noun, ref, digest string, fetch func(context.Context, *transfer.Repo, string) ([]T, error)) (_ []T, err error) {
	r, err := parseRepository(ref)
	if err != nil {
		return nil, err
	}
	defer addOperation(&err, "fetching the "+noun+" of", r.Repository())
	if err := oci.CheckDigest(digest); err != nil {
		return nil, err
	}
	repo, err := c.connect(ctx, r, transfer.Pull)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	return fetch(ctx, repo, digest)
}
