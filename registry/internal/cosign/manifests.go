package cosign

import (
	"slices"
	"strings"

	"github.com/halter/halter/registry/internal/oci"
)

// EmptyConfig is the config of a referrer.
const EmptyConfig = "{}"

// Referrer returns the manifest that attaches a signature in the bundle format to subject.
func Referrer(subject oci.Descriptor, bundle []byte) []byte {
	return oci.JSON(oci.Manifest{SchemaVersion: 2, MediaType: oci.ManifestType, ArtifactType: BundleType,
		Config:      new(oci.Describe(oci.EmptyType, []byte(EmptyConfig))),
		Layers:      []oci.Descriptor{oci.Describe(BundleType, bundle)},
		Subject:     &subject,
		Annotations: map[string]string{"dev.sigstore.bundle.content": "dsse-envelope", predicateAnnotation: signPredicate}})
}

// isBundle reports whether mediaType is that of a Sigstore bundle of any version.
func isBundle(mediaType string) bool { return strings.HasPrefix(mediaType, bundlePrefix) }

// MaySign reports whether a referrer with this type and these annotations can be a signature. Some clients and
// registries list a referrer under the type of its config, or with no type.
func MaySign(artifactType string, annotations map[string]string) bool {
	predicate := annotations[predicateAnnotation]
	return (isBundle(artifactType) || artifactType == oci.EmptyType || artifactType == "") && (predicate == "" || predicate == signPredicate)
}

// IsSignature reports whether a referrer holds a signature, and not some other attestation.
func IsSignature(m *oci.Manifest) bool {
	return len(m.Layers) == 1 && isBundle(m.Layers[0].MediaType) && MaySign(m.ArtifactType, m.Annotations)
}

// Predicates returns the types of the statements that a manifest says it holds.
func Predicates(m *oci.Manifest) (types []string) {
	if predicate := m.Annotations[predicateAnnotation]; predicate != "" {
		return []string{predicate}
	}
	for _, layer := range m.Layers {
		if predicate := layer.Annotations["predicateType"]; predicate != "" && !slices.Contains(types, predicate) {
			types = append(types, predicate)
		}
	}
	return types
}

// AttestationTags returns the tags under which cosign 2 keeps the attestations and the SBOM of a manifest.
func AttestationTags(digest string) []string {
	return []string{"sha256-" + oci.Hex(digest) + ".att", "sha256-" + oci.Hex(digest) + ".sbom"}
}

// IsLegacyTag reports whether LegacyTag or AttestationTags can return a tag.
func IsLegacyTag(tag string) bool {
	hex, _, _ := strings.Cut(strings.TrimPrefix(tag, "sha256-"), ".")
	digest := "sha256:" + hex
	return oci.CheckDigest(digest) == nil && (tag == LegacyTag(digest) || slices.Contains(AttestationTags(digest), tag))
}

// LegacyTag returns the tag that holds all legacy signatures of a manifest.
func LegacyTag(digest string) string { return "sha256-" + oci.Hex(digest) + ".sig" }

// LegacyManifest returns the manifest and the config that hold legacy signatures.
func LegacyManifest(layers []oci.Descriptor) (manifest, config []byte) {
	var digests []string
	for _, d := range layers {
		digests = append(digests, d.Digest)
	}
	config = oci.JSON(object{"architecture": "", "os": "", "config": object{}, "rootfs": object{"type": "layers", "diff_ids": digests}})
	return oci.JSON(oci.Manifest{SchemaVersion: 2, MediaType: oci.ManifestType, Config: new(oci.Describe(oci.ConfigType, config)), Layers: layers}), config
}
