package registry

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/wasmartifact"
)

// An Artifact is a package as a registry holds it. It keeps its manifests and blobs, so that it is
// stored, bundled and pushed again byte for byte. Treat its fields as read-only.
type Artifact struct {
	// Digest names the OCI manifest, or the index if there is one. It is what a signature covers.
	Digest string
	// Module is the Wasm module. It is empty if the package has only shell tools, or is a server that runs elsewhere.
	Module []byte
	// Metadata is halter's JSON layer. It is nil if the package was made for another Wasm host.
	Metadata []byte

	graph *oci.Graph
	blobs map[string][]byte // all but the tree

	tree     *oci.Descriptor // nil if the package has none
	openTree oci.Opener
}

var errHandMade = errors.New("the artifact did not come from Pack, a registry, a store or a bundle")

// Digest returns the digest of data, as "sha256:HEX".
func Digest(data []byte) string { return oci.Digest(data) }

// Pack makes a package in the CNCF Wasm layout. The same input always gives the same digest.
func Pack(module, metadata []byte, annotations map[string]string) (*Artifact, error) {
	return pack(module, metadata, nil, annotations)
}

func pack(module, metadata, tree []byte, annotations map[string]string) (*Artifact, error) {
	manifest, blobs := wasmartifact.Pack(module, metadata, tree, annotations)
	var a *Artifact
	g, err := oci.Walk(manifest, nil)
	if err == nil {
		a, err = readArtifact(g, oci.Memory(blobs).Read, oci.Memory(blobs))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make the package: %w", err)
	}
	return a, nil
}

// readArtifact reads all blobs of g except the tree, which is read through openTree when it is needed.
func readArtifact(g *oci.Graph, read func(d oci.Descriptor, limit int64) ([]byte, error), openTree oci.Opener) (*Artifact, error) {
	tree, err := wasmartifact.Tree(g)
	if err != nil {
		return nil, err
	}
	a := &Artifact{Digest: g.Root().Digest, graph: g, blobs: map[string][]byte{}}
	if tree != nil {
		a.tree, a.openTree = tree, openTree
	}
	small := oci.Graph{Blobs: slices.DeleteFunc(slices.Clone(g.Blobs), a.isTree)}
	if small.Size() > wasmartifact.MaxPackage {
		return nil, oci.TooLarge("the package", wasmartifact.MaxPackage)
	}
	for _, d := range small.Blobs {
		if a.blobs[d.Digest], err = read(d, wasmartifact.MaxPackage); err != nil {
			return nil, err
		}
	}
	if a.Module, a.Metadata, err = wasmartifact.Unpack(g, a.blobs); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Artifact) isTree(d oci.Descriptor) bool { return a.tree != nil && d.Digest == a.tree.Digest }

// open is the [oci.Opener] of the artifact's blobs.
func (a *Artifact) open(d oci.Descriptor) (io.ReadCloser, error) {
	if a.isTree(d) {
		return a.openTree(d)
	}
	return oci.Memory(a.blobs)(d)
}
