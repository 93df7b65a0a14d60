package registry

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/bundlefile"
	"github.com/halter/halter/registry/internal/images"
	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/transfer"
)

// BundleContents is what goes into a bundle: up to 4096 packages and images.
type BundleContents struct {
	// Number should rise from one bundle to the next.
	Number int64
	// Document is any JSON of up to 16 MiB. It comes back byte for byte.
	Document []byte
	Packages []BundledPackage
	Images   []ImageSource
}

// An ImageSource says where a container image for a bundle comes from.
type ImageSource struct {
	// Reference is read as Docker reads it, so "debian:12" is on docker.io. If it has the digest of an index, the
	// bundle holds every platform, so that the digest still resolves after [Client.PushBundle].
	Reference string
	// Platform is as in "linux/arm64". The default is Linux on this machine's architecture, or
	// whatever Archive holds.
	Platform string
	// Archive, if set, is the output of `docker save`, of up to 64 GiB, and no registry is contacted. Reading it takes
	// temporary space of the same size, in the bundle's folder.
	Archive io.Reader
}

// CreateBundle writes contents to one file, signed with key. An existing file is replaced only if all goes well.
// Images are streamed, and nothing else needs the network.
func (c *Client) CreateBundle(ctx context.Context, path string, contents BundleContents, key *Key) (err error) {
	defer addOperation(&err, "creating the bundle", path)
	if err := contents.check(); err != nil {
		return err
	}
	if key == nil {
		return hint.With(errors.New("it needs a key to be signed with"), "make one with `halter keygen --out PREFIX`")
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return hint.With(errors.New("that is not a regular file"), "name a file to write")
	}
	p := &bundlePlan{catalog: bundleCatalog{Number: contents.Number}, sizes: map[string]int64{}, sources: map[string]oci.Opener{}}
	defer p.release()
	return atomicfile.StreamPrivate(path, func(w io.Writer) error {
		for _, pkg := range contents.Packages {
			if err := p.addPackage(pkg); err != nil {
				return err
			}
		}
		for _, source := range contents.Images {
			if err := p.addImage(ctx, c, source, filepath.Dir(path)); err != nil {
				return err
			}
		}
		if err := p.addCatalog(contents.Document); err != nil {
			return err
		}
		meter := oci.Meter{Report: c.Progress}
		for _, size := range p.sizes {
			meter.Total += size
		}
		out := bufio.NewWriterSize(w, 256<<10)
		err := bundlefile.Write(out, key.signer, key.public.Fingerprint(), oci.JSON(oci.NewIndex(p.roots...)), p.sizes,
			meter.Count(func(d oci.Descriptor) (io.ReadCloser, error) { return p.sources[d.Digest].WithContext(ctx)(d) }))
		return cmp.Or(err, out.Flush())
	})
}

func (b BundleContents) check() error {
	switch {
	case len(b.Packages)+len(b.Images) > maxBundled:
		return fmt.Errorf("it has more than the limit of %d packages and images", maxBundled)
	case len(b.Document) > maxDocument:
		return oci.TooLarge("its document", maxDocument)
	case !json.Valid(b.Document):
		return errors.New("its document is not JSON")
	}
	return nil
}

// A bundlePlan lists every blob of a bundle before any is written, so that the signature can come first.
type bundlePlan struct {
	catalog  bundleCatalog
	roots    []oci.Descriptor
	sizes    map[string]int64
	sources  map[string]oci.Opener
	cleanups []func() // close the connections and temporary files that sources read from
}

func (p *bundlePlan) release() {
	for _, release := range p.cleanups {
		release()
	}
}

// add records the manifests and blobs of g, and returns the entry for g in the bundle's index.
func (p *bundlePlan) add(g *oci.Graph, open oci.Opener, name string) (oci.Descriptor, error) {
	for _, n := range g.Nodes {
		p.sources[n.Digest] = oci.Memory(map[string][]byte{n.Digest: n.Raw})
	}
	for _, d := range g.Blobs {
		if p.sources[d.Digest] == nil {
			p.sources[d.Digest] = open
		}
	}
	root := g.Root().Descriptor()
	if name != "" {
		root.Annotations = map[string]string{"org.opencontainers.image.ref.name": name}
	}
	return root, g.AddSizes(p.sizes)
}

func (p *bundlePlan) addPackage(pkg BundledPackage) error {
	a := pkg.Artifact
	if a == nil || a.graph == nil {
		return errHandMade
	}
	var name string
	if pkg.Reference != "" {
		r, err := ParseReference(pkg.Reference)
		if err != nil {
			return err
		}
		if name = r.String(); r.Digest != "" && r.Digest != a.graph.Root().Digest {
			return fmt.Errorf("the package for %s has another digest, %s", r, a.graph.Root().Digest)
		}
	}
	root, err := p.add(a.graph, a.open, name)
	p.roots = append(p.roots, root)
	entry := catalogEntry{Reference: pkg.Reference, Root: root.Digest, Signatures: pkg.Signatures}
	for _, attestation := range pkg.Attestations {
		if attestation.graph == nil {
			return errHandMade
		}
		root, failed := p.add(attestation.graph, attestation.open, "")
		p.roots, err = append(p.roots, root), cmp.Or(err, failed)
		entry.Attestations = append(entry.Attestations, attestationEntry{root.Digest, attestation.tag})
	}
	p.catalog.Packages = append(p.catalog.Packages, entry)
	return err
}

func (p *bundlePlan) addImage(ctx context.Context, c *Client, source ImageSource, spoolDir string) (err error) {
	r, err := ParseImage(source.Reference)
	if err != nil {
		return err
	}
	defer addOperation(&err, "reading the image", r.String())
	var platform oci.Platform
	if source.Platform != "" || source.Archive == nil {
		if platform, err = images.ParsePlatform(cmp.Or(source.Platform, "linux/"+runtime.GOARCH)); err != nil {
			return err
		}
	}
	var image *images.Image
	if source.Archive != nil {
		image, err = p.imageFromArchive(ctx, source.Archive, spoolDir, r, platform)
	} else {
		image, err = p.imageFromRegistry(ctx, c, r, platform)
	}
	if err != nil {
		return err
	}
	root, err := p.add(image.Graph, image.Open, r.String())
	p.roots = append(p.roots, root)
	p.catalog.Images = append(p.catalog.Images, catalogEntry{Reference: source.Reference, Root: root.Digest, Manifest: image.Manifest.Digest})
	return err
}

func (p *bundlePlan) imageFromArchive(ctx context.Context, archive io.Reader, dir string, r Reference, platform oci.Platform) (*images.Image, error) {
	spool, err := os.CreateTemp(dir, ".spool-*")
	if err != nil {
		return nil, err
	}
	// Where the system can remove an open file, not even a killed process leaves the spool behind.
	named := os.Remove(spool.Name()) != nil
	p.cleanups = append(p.cleanups, func() {
		if spool.Close(); named {
			_ = os.Remove(spool.Name())
		}
	})
	return images.FromArchive(ctx, archive, spool, func(tag string) bool {
		saved, err := ParseImage(tag)
		return err == nil && saved.Repository() == r.Repository() && saved.Tag == r.Tag
	}, platform)
}

func (p *bundlePlan) imageFromRegistry(ctx context.Context, c *Client, r Reference, platform oci.Platform) (*images.Image, error) {
	repo, err := c.connect(ctx, r, transfer.Pull)
	if err != nil {
		return nil, err
	}
	p.cleanups = append(p.cleanups, repo.Close)
	fetch := repo.Manifests(ctx)
	root, err := fetch(r.id())
	if err != nil {
		return nil, err
	}
	return images.Resolve(root, fetch, repo.Blobs(ctx), platform, r.Digest != "")
}

// addCatalog adds a manifest that holds the catalog and the document, as the first entry of the index.
func (p *bundlePlan) addCatalog(document []byte) error {
	raw := oci.JSON(p.catalog)
	if len(raw) > maxCatalog {
		return oci.TooLarge("its catalog, with the packages' signatures,", maxCatalog)
	}
	config, layer := oci.Describe(catalogType, raw), oci.Describe(documentType, document)
	g, err := oci.Walk(oci.JSON(oci.Manifest{SchemaVersion: 2, MediaType: oci.ManifestType, ArtifactType: bundleType,
		Config: &config, Layers: []oci.Descriptor{layer}}), nil)
	if err != nil {
		return err
	}
	head, err := p.add(g, oci.Memory(map[string][]byte{config.Digest: raw, layer.Digest: document}), "")
	head.ArtifactType = bundleType
	p.roots = append([]oci.Descriptor{head}, p.roots...)
	return err
}
