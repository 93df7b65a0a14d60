package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/cosign"
	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/transfer"
)

const (
	maxSignatures    = 100 // of one package, in each format
	maxSignatureSize = 1 << 20
)

var errTooManySignatures = hint.With(fmt.Errorf("there are more than the limit of %d signatures in one format", maxSignatures),
	"ask the publisher to remove old ones")

// A SignatureFormat is one of the two ways in which cosign stores a signature.
type SignatureFormat string

const (
	// SigstoreFormat is a referrer that holds a Sigstore bundle. It is cosign 3's default.
	SigstoreFormat SignatureFormat = "sigstore-bundle-v0.3"
	// LegacyFormat is a layer under the tag sha256-HEX.sig, which cosign 2 reads.
	LegacyFormat SignatureFormat = "simple-signing-v1"
)

// A Signature is a stored or fetched signature that nobody has checked yet: see [Verify]. Store it as JSON.
type Signature struct {
	Format SignatureFormat `json:"format"`
	// Payload is the content of the signature's layer.
	Payload []byte `json:"payload"`
	// Annotations are the layer's annotations. Only LegacyFormat has them.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Manifest is the referrer's manifest, which lets a copy keep its digest. Only SigstoreFormat has one.
	Manifest []byte `json:"manifest,omitempty"`
}

// Sign adds a signature to what ref names, and keeps the existing signatures. An empty format means
// SigstoreFormat. It returns the REPOSITORY@DIGEST that it signed. It contacts no transparency log.
func (c *Client) Sign(ctx context.Context, ref string, key *Key, format SignatureFormat) (pinned string, err error) {
	r, err := ParseReference(ref)
	if err != nil {
		return "", err
	}
	defer addOperation(&err, "signing", r.String())
	repo, err := c.connect(ctx, r, transfer.Push)
	if err != nil {
		return "", err
	}
	defer repo.Close()
	subject, err := repo.Manifests(ctx).Node(r.id())
	if err != nil {
		return "", err
	}
	if err := sign(ctx, repo, r, subject, key, cmp.Or(format, SigstoreFormat)); err != nil {
		return "", err
	}
	return r.Repository() + "@" + subject.Digest, nil
}

// Sign returns a signature of digest, for a package that is in no registry. The result is the same every time.
func (k *Key) Sign(digest string) (Signature, error) {
	if err := oci.CheckDigest(digest); err != nil {
		return Signature{}, err
	}
	payload, err := cosign.NewBundle(k.signer, digest)
	return Signature{Format: SigstoreFormat, Payload: payload}, err
}

func sign(ctx context.Context, repo *transfer.Repo, r Reference, subject oci.Node, key *Key, format SignatureFormat) error {
	present, err := fetchSignatures(ctx, repo, subject.Digest)
	if err != nil {
		return err
	}
	present = slices.DeleteFunc(present, func(s Signature) bool { return s.Format != format })
	// Do not sign twice with one key. Comparing bytes would not do, because the key may have signed through cosign,
	// whose signatures differ from halter's and from each other.
	for _, s := range present {
		if parsed, err := s.parse(subject.Digest); err == nil && cosign.Signed(key.public.key, parsed.Message, parsed.Signature) {
			return nil
		}
	}
	if len(present) >= maxSignatures {
		return fmt.Errorf("it already has the limit of %d signatures", maxSignatures)
	}
	s := Signature{Format: format}
	switch format {
	case SigstoreFormat:
		s.Payload, err = cosign.NewBundle(key.signer, subject.Digest)
	case LegacyFormat:
		s.Payload, s.Annotations, err = cosign.NewLegacy(key.signer, r.Repository(), subject.Digest)
	}
	if err != nil {
		return err
	}
	return attach(ctx, repo, subject.Descriptor(), s)
}

func unknownFormat(f SignatureFormat) error {
	return fmt.Errorf("this halter does not know the signature format %.60q", f)
}

// parse decodes s, and returns an error unless s is about digest.
func (s Signature) parse(digest string) (c *cosign.Unverified, err error) {
	switch {
	case len(s.Payload) > maxSignatureSize:
		err = oci.TooLarge("it", maxSignatureSize)
	case s.Format == SigstoreFormat:
		c, err = cosign.ParseBundle(s.Payload)
	case s.Format == LegacyFormat:
		c, err = cosign.ParseLegacy(s.Payload, s.Annotations)
	default:
		err = unknownFormat(s.Format)
	}
	if err == nil && !slices.Contains(c.Digests, digest) {
		return nil, errors.New("it signs another package")
	}
	return c, err
}

// Signatures fetches the signatures of digest from the repository of ref, whose own tag and digest are ignored. It
// accepts up to 100 in each format, of up to 1 MiB each. Finding no signature is not an error.
func (c *Client) Signatures(ctx context.Context, ref, digest string) ([]Signature, error) {
	return fetchAttached(ctx, c, "signatures", ref, digest, fetchSignatures)
}

func fetchSignatures(ctx context.Context, repo *transfer.Repo, digest string) ([]Signature, error) {
	referrers, _, err := repo.Referrers(ctx, digest)
	if err != nil {
		return nil, err
	}
	referrers = slices.DeleteFunc(referrers, func(d oci.Descriptor) bool { return !cosign.MaySign(d.ArtifactType, d.Annotations) })
	legacy, err := repo.ManifestOrEmpty(ctx, cosign.LegacyTag(digest))
	if err != nil {
		return nil, err
	}
	if max(len(referrers), len(legacy.Layers)) > maxSignatures {
		return nil, errTooManySignatures
	}
	var all []Signature
	add := func(s Signature, layer oci.Descriptor) (err error) {
		if s.Payload, err = repo.Blobs(ctx).Read(layer, maxSignatureSize); err == nil {
			all = append(all, s)
		}
		return err
	}
	for _, d := range referrers {
		raw, err := repo.Manifests(ctx)(d.Digest)
		if errors.Is(err, transfer.ErrNotFound) { // the fallback tag may still list a deleted signature
			continue
		} else if err != nil {
			return nil, err
		}
		m, err := oci.Parse(raw)
		if err != nil || !cosign.IsSignature(m) {
			continue
		}
		s := Signature{Format: SigstoreFormat}
		// A kept manifest is later pushed unchanged. So keep it only if it attaches this layer to this digest, and needs
		// no other blob than the empty config.
		if m.Subject != nil && m.Subject.Digest == digest && m.Config.Digest == oci.Digest([]byte(cosign.EmptyConfig)) && len(raw) <= maxSignatureSize {
			s.Manifest = raw
		}
		if err := add(s, m.Layers[0]); err != nil {
			return nil, err
		}
	}
	for _, d := range legacy.Layers {
		if d.MediaType == cosign.LegacyType {
			if err := add(Signature{Format: LegacyFormat, Annotations: d.Annotations}, d); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}
