package registry

import (
	"fmt"
	"maps"

	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/wasmartifact"
)

// WithSBOM returns a package that [Pack] or [PackTree] made, with a CycloneDX document in JSON as one more layer, and
// with more annotations. The result has another digest, which covers both.
func (a *Artifact) WithSBOM(sbom []byte, annotations map[string]string) (*Artifact, error) {
	if a.graph == nil || a.graph.Root().IsIndex() {
		return nil, errHandMade
	}
	manifest, blobs := wasmartifact.AddSBOM(*a.graph.Root().Manifest, sbom, annotations)
	g, err := oci.Walk(manifest, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot make the package: %w", err)
	}
	maps.Copy(blobs, a.blobs)
	return readArtifact(g, func(d oci.Descriptor, _ int64) ([]byte, error) { return blobs[d.Digest], nil }, a.openTree)
}

// SBOM returns the package's CycloneDX document, or nil if it has none.
func (a *Artifact) SBOM() []byte {
	if a.graph == nil {
		return nil
	}
	return a.blobs[wasmartifact.SBOM(a.graph)]
}

// SBOM returns the CycloneDX document of a stored package, or nil if it has none. It does not read the module.
func (s *Store) SBOM(digest string) ([]byte, error) {
	g, err := oci.Fetcher(s.Blob).Walk(digest)
	if err != nil || wasmartifact.SBOM(g) == "" {
		return nil, err
	}
	return s.Blob(wasmartifact.SBOM(g))
}
