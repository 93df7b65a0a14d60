package registry

import (
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/bundlefile"
	"github.com/halter/halter/registry/internal/cosign"
	"github.com/halter/halter/registry/internal/images"
	"github.com/halter/halter/registry/internal/oci"
)

const (
	bundleType   = "application/vnd.halter.bundle.v1"
	catalogType  = "application/vnd.halter.bundle.catalog.v1+json"
	documentType = "application/vnd.halter.bundle.document.v1+json"

	maxBundled  = 4096 // packages and images together
	maxCatalog  = 64 << 20
	maxDocument = 16 << 20
)

// A bundleCatalog lists what a bundle holds. Every Root is also in the bundle's index.
type bundleCatalog struct {
	Number   int64          `json:"serial"`
	Packages []catalogEntry `json:"packages"`
	Images   []catalogEntry `json:"images"`
}

type catalogEntry struct {
	Reference    string             `json:"reference,omitempty"`
	Root         string             `json:"root"`
	Manifest     string             `json:"manifest,omitempty"` // for an image, the manifest of its platform
	Signatures   []Signature        `json:"signatures,omitempty"`
	Attestations []attestationEntry `json:"attestations,omitempty"`
}

type attestationEntry struct {
	Root string `json:"root"`
	Tag  string `json:"tag,omitempty"`
}

// A Bundle is an open bundle file, all of which was verified. Treat its fields as read-only.
type Bundle struct {
	// Signer is the trusted key that signed the bundle.
	Signer *PublicKey
	// Number is the serial number that the bundle's maker gave it. To stop a replay, refuse a bundle whose number is
	// lower than the last that you accepted.
	Number   int64
	Document []byte
	Packages []BundledPackage
	Images   []BundledImage

	file *os.File
}

// A BundledPackage is a package and where it came from.
type BundledPackage struct {
	// Reference is empty for a package that came from no registry.
	Reference string
	Artifact  *Artifact
	// Signatures are the publisher's. The bundle carries them, but does not verify them.
	Signatures []Signature
	// Attestations are not verified either.
	Attestations []Attestation
}

// A BundledImage is a container image in an open bundle.
type BundledImage struct {
	// Reference is as it was given in the [ImageSource].
	Reference string
	name      Reference
	image     *images.Image
}

// OpenBundle checks that one of the trusted keys signed a bundle, and then checks every byte of the file. If none
// of those keys signed it, the error is [ErrUntrusted]. The packages are read into memory, while their trees,
// their attestations and the images stay in the file. It uses no network.
func OpenBundle(path string, trusted []*PublicKey) (b *Bundle, err error) {
	defer addOperation(&err, "opening the bundle", path)
	// Check this first, because opening a named pipe would block until something writes to it.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, hint.With(errors.New("it is not a regular file"), "name the file from `halter bundle create`")
	}
	b = &Bundle{}
	if b.file, err = os.Open(path); err != nil {
		return nil, err
	}
	if err = b.read(trusted); err == nil {
		return b, nil
	}
	b.Close()
	if errors.Is(err, bundlefile.ErrOtherKey) {
		return nil, hint.With(fmt.Errorf("it is %w: %w", ErrUntrusted, err),
			"get the vetter's key from a source that you trust, and run `halter trust add KEY.pub --for bundles`")
	} else if errors.Is(err, oci.ErrMismatch) {
		return nil, fmt.Errorf("%w: %w", bundlefile.ErrDamaged, err)
	}
	return nil, err
}

// Close closes the file, after which the images and trees cannot be read. Other packages and the document stay valid.
func (b *Bundle) Close() error { return b.file.Close() }

func (b *Bundle) read(trusted []*PublicKey) error {
	keys := map[string]crypto.PublicKey{}
	for _, key := range trusted {
		keys[key.Fingerprint()] = key.key
	}
	info, err := b.file.Stat()
	if err != nil {
		return err
	}
	f, err := bundlefile.Open(b.file, info.Size(), keys)
	if err != nil {
		return err
	}
	b.Signer = trusted[slices.IndexFunc(trusted, func(key *PublicKey) bool { return key.Fingerprint() == f.Signer })]
	index, err := oci.Parse(f.Index)
	if err != nil {
		return err
	}
	graphs, blobs := map[string]*oci.Graph{}, map[string]int64{}
	for _, d := range index.Manifests {
		if graphs[d.Digest], err = oci.Fetcher(f.Manifest).Walk(d.Digest); err != nil {
			return err
		}
		if err := graphs[d.Digest].AddSizes(blobs); err != nil {
			return err
		}
	}
	if err := f.Check(blobs); err != nil {
		return err
	}
	if len(index.Manifests) == 0 {
		return errCatalog
	}
	return b.readCatalog(graphs[index.Manifests[0].Digest].Root(), graphs, f.Blob)
}

var errCatalog = hint.With(errors.New("its catalog is not valid"), "make it again with `halter bundle create`")

func (b *Bundle) readCatalog(head oci.Node, graphs map[string]*oci.Graph, open oci.Opener) error {
	if head.ArtifactType != bundleType || len(head.Layers) != 1 {
		return errCatalog
	}
	raw, err := open.Read(*head.Config, maxCatalog)
	if err != nil {
		return err
	}
	var c bundleCatalog
	if json.Unmarshal(raw, &c) != nil || len(c.Packages)+len(c.Images) > maxBundled ||
		slices.ContainsFunc(slices.Concat(c.Packages, c.Images), func(e catalogEntry) bool { return graphs[e.Root] == nil }) {
		return errCatalog
	}
	b.Number = c.Number
	if b.Document, err = open.Read(head.Layers[0], maxDocument); err != nil {
		return err
	}
	artifacts := map[string]*Artifact{}
	for _, e := range c.Packages {
		if artifacts[e.Root] == nil {
			if artifacts[e.Root], err = readArtifact(graphs[e.Root], open.Read, open); err != nil {
				return fmt.Errorf("the package %s: %w", e.Root, err)
			}
		}
		p := BundledPackage{Reference: e.Reference, Artifact: artifacts[e.Root], Signatures: e.Signatures}
		for _, a := range e.Attestations {
			if graphs[a.Root] == nil || a.Tag != "" && !cosign.IsLegacyTag(a.Tag) {
				return errCatalog
			}
			p.Attestations = append(p.Attestations, Attestation{a.Tag, graphs[a.Root], open})
		}
		b.Packages = append(b.Packages, p)
	}
	for _, e := range c.Images {
		name, err := ParseImage(e.Reference)
		manifest, ok := graphs[e.Root].Node(e.Manifest)
		if err != nil || !ok || manifest.IsIndex() {
			return errCatalog
		}
		b.Images = append(b.Images, BundledImage{e.Reference, name,
			&images.Image{Graph: graphs[e.Root], Manifest: manifest, Open: open}})
	}
	return nil
}

// Open returns the image as an archive for `docker load` or `podman load`, with the tag of its Reference. If the
// bundle's file has changed since it was verified, the stream fails before it holds a loadable image. Close the
// stream before the bundle.
func (i BundledImage) Open() io.ReadCloser {
	var tags []string
	if i.name.Tag != "" {
		tags = append(tags, i.name.Repository()+":"+i.name.Tag)
	}
	r, w := io.Pipe()
	go func() {
		err := i.image.WriteArchive(w, tags)
		addOperation(&err, "reading from the bundle the image", i.Reference)
		w.CloseWithError(err)
	}()
	return r
}
