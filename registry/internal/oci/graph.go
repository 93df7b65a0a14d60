package oci

import "fmt"

const (
	maxManifests = 64
	maxBlobs     = 1024
)

// A Node is a manifest with its exact bytes.
type Node struct {
	*Manifest
	Digest string
	Raw    []byte
}

// NewNode parses raw.
func NewNode(raw []byte) (Node, error) {
	m, err := Parse(raw)
	return Node{m, Digest(raw), raw}, err
}

// Descriptor names n.
func (n Node) Descriptor() Descriptor {
	return Descriptor{MediaType: n.MediaType, Digest: n.Digest, Size: int64(len(n.Raw))}
}

// A Graph is a manifest and all that it needs, each once.
type Graph struct {
	Nodes []Node // an index comes after its entries, so the root is last
	Blobs []Descriptor
}

// Walk follows root to its blobs. It reads only manifests, through manifest.
func Walk(root []byte, manifest func(digest string) ([]byte, error)) (*Graph, error) {
	g := &Graph{}
	nodes, blobs := map[string]bool{}, map[string]bool{}
	var visit func(raw []byte) error
	visit = func(raw []byte) error {
		n, err := NewNode(raw)
		if err != nil {
			return err
		}
		for _, d := range n.Manifests {
			if nodes[d.Digest] {
				continue
			}
			if nodes[d.Digest] = true; len(nodes) > maxManifests {
				return fmt.Errorf("the index has more than the limit of %d manifests", maxManifests)
			}
			child, err := manifest(d.Digest)
			if err != nil {
				return err
			}
			if err := visit(child); err != nil {
				return err
			}
		}
		for _, d := range n.Blobs() {
			if !blobs[d.Digest] {
				blobs[d.Digest] = true
				g.Blobs = append(g.Blobs, d)
			}
		}
		if len(g.Blobs) > maxBlobs {
			return fmt.Errorf("the manifest has more than the limit of %d layers", maxBlobs)
		}
		g.Nodes = append(g.Nodes, n)
		return nil
	}
	if err := visit(root); err != nil {
		return nil, err
	}
	return g, nil
}

// Root returns the manifest that g was walked from.
func (g *Graph) Root() Node { return g.Nodes[len(g.Nodes)-1] }

// Size returns the size of all blobs.
func (g *Graph) Size() (size int64) {
	for _, d := range g.Blobs {
		size += d.Size
	}
	return size
}

// Pick returns the image manifest that rank likes best, the first among equals. An index entry
// without a platform is ranked as the zero Platform, and a rank of 0 rules an entry out.
func (g *Graph) Pick(rank func(Platform) int) (Node, bool) {
	n := g.Root()
	for n.IsIndex() {
		digest, best := "", 0
		for _, d := range n.Manifests {
			var p Platform
			if d.Platform != nil {
				p = *d.Platform
			}
			if r := rank(p); r > best {
				digest, best = d.Digest, r
			}
		}
		if best == 0 {
			return Node{}, false
		}
		for _, child := range g.Nodes {
			if child.Digest == digest {
				n = child
			}
		}
	}
	return n, true
}
