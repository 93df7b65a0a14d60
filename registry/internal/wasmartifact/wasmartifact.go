// Package wasmartifact puts a Wasm module and halter's metadata into an OCI artifact, and finds them in the
// artifacts and images that other tools publish.
package wasmartifact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/filetree"
	"github.com/halter/halter/registry/internal/formatversion"
	"github.com/halter/halter/registry/internal/oci"
)

// MaxPackage limits the total size of a package's blobs other than its tree, and the size of a module once it is unpacked.
const MaxPackage = 256 << 20

const (
	maxMetadata = 16 << 20

	configType     = "application/vnd.wasm.config.v0+json"
	moduleType     = "application/wasm"
	metadataPrefix = "application/vnd.halter.package.v"
	metadataType   = metadataPrefix + "1+json"
	moduleFile     = "plugin.wasm"
	treePrefix     = "application/vnd.halter.tree.v"
	treeType       = treePrefix + "1.tar+zstd"
	sbomType       = "application/vnd.cyclonedx+json"
)

var moduleTypes = []string{
	moduleType,
	"application/vnd.wasm.content.layer.v1+wasm",
	"application/vnd.module.wasm.content.layer.v1+wasm",
}

// IsModule reports whether the type of a layer is that of a Wasm module.
func IsModule(layer oci.Descriptor) bool { return slices.Contains(moduleTypes, layer.MediaType) }

// ModuleDigest returns the digest of the module that [Unpack] returns, or "" if the media types do not show which that is.
func ModuleDigest(g *oci.Graph) string {
	if m, err := pick(g); err == nil {
		if at := slices.IndexFunc(m.Layers, IsModule); at >= 0 {
			return m.Layers[at].Digest
		}
	}
	return ""
}

// IsPlugin reports whether a layer shows that its manifest is a plugin's: it is a module, or halter's metadata.
func IsPlugin(layer oci.Descriptor) bool {
	return IsModule(layer) || strings.HasPrefix(layer.MediaType, metadataPrefix)
}

var errComponent = hint.With(errors.New("it is a Wasm component (wasip2), and halter runs core modules (wasip1)"),
	"ask the publisher for a build for wasip1")

type config struct {
	Created      string   `json:"created"`
	Architecture string   `json:"architecture"`
	OS           string   `json:"os"`
	LayerDigests []string `json:"layerDigests"`
}

// Pack lays a package out as the CNCF specifies for Wasm. It returns the manifest and the blobs.
func Pack(module, metadata, tree []byte, annotations map[string]string) ([]byte, map[string][]byte) {
	l := layout{oci.Manifest{SchemaVersion: 2, MediaType: oci.ManifestType, Annotations: annotations}, map[string][]byte{}}
	l.add(moduleType, moduleFile, module)
	l.add(metadataType, "halter.json", metadata)
	l.add(treeType, "tree.tar.zst", tree)
	return l.finish()
}

// AddSBOM adds a layer and annotations to a manifest that Pack made. It returns the new manifest and the new blobs.
func AddSBOM(m oci.Manifest, sbom []byte, annotations map[string]string) ([]byte, map[string][]byte) {
	l := layout{m, map[string][]byte{}}
	l.Layers, l.Annotations = slices.Clone(m.Layers), map[string]string{}
	maps.Copy(l.Annotations, m.Annotations)
	maps.Copy(l.Annotations, annotations)
	l.add(sbomType, "sbom.cdx.json", sbom)
	return l.finish()
}

// SBOM returns the digest of the layer that holds a CycloneDX document, or "" if there is none.
func SBOM(g *oci.Graph) string {
	if m, err := pick(g); err == nil {
		for _, layer := range m.Layers {
			if layer.MediaType == sbomType {
				return layer.Digest
			}
		}
	}
	return ""
}

// A layout is a manifest that is being made, and the blobs that were added to it.
type layout struct {
	oci.Manifest
	blobs map[string][]byte
}

func (l *layout) add(mediaType, title string, data []byte) {
	if len(data) > 0 {
		d := oci.Describe(mediaType, data)
		d.Annotations = map[string]string{oci.Title: title}
		l.blobs[d.Digest], l.Layers = data, append(l.Layers, d)
	}
}

func (l *layout) finish() ([]byte, map[string][]byte) {
	// The current time is not used, because the same input must always give the same digest.
	c := config{Created: cmp.Or(l.Annotations["org.opencontainers.image.created"], "1970-01-01T00:00:00Z"), Architecture: "wasm", OS: "wasip1"}
	for _, d := range l.Layers {
		c.LayerDigests = append(c.LayerDigests, d.Digest)
	}
	raw := oci.JSON(c)
	l.Config = new(oci.Describe(configType, raw))
	l.blobs[l.Config.Digest] = raw
	return oci.JSON(l.Manifest), l.blobs
}

// pick returns the manifest that holds the package. The choice must not depend on this machine, so that a digest
// means the same module everywhere.
func pick(g *oci.Graph) (oci.Node, error) {
	m, ok := g.Pick(func(p oci.Platform) int {
		switch {
		case p.OS == "unknown": // an index marks attestations with this OS
			return 0
		case p.OS == "wasip2":
			return 1
		case p.Architecture == "wasm":
			return 3
		}
		return 2
	})
	if !ok {
		return m, errors.New("its index lists no image")
	}
	return m, nil
}

// Tree returns the layer that holds a server's installed files, or nil if the package has none.
func Tree(g *oci.Graph) (tree *oci.Descriptor, err error) {
	m, err := pick(g)
	if err != nil {
		return nil, err
	}
	for _, layer := range m.Layers {
		switch {
		case !strings.HasPrefix(layer.MediaType, treePrefix):
		case layer.MediaType != treeType:
			return nil, hint.With(fmt.Errorf("its installed files have the unknown type %.100q", layer.MediaType), "upgrade halter")
		case tree != nil:
			return nil, errors.New("it has more than one layer of installed files")
		case layer.Size > filetree.MaxPacked:
			return nil, filetree.ErrPackedSize
		default:
			tree = &layer
		}
	}
	return tree, nil
}

// Unpack finds the module and the metadata among the blobs of g. Either may be nil, but not both.
func Unpack(g *oci.Graph, blobs map[string][]byte) (module, metadata []byte, err error) {
	m, err := pick(g)
	if err != nil {
		return nil, nil, err
	}
	var c config
	if json.Unmarshal(blobs[m.Config.Digest], &c) == nil && c.OS == "wasip2" {
		return nil, nil, errComponent
	}
	var archives [][]byte
	for _, layer := range m.Layers {
		data := blobs[layer.Digest]
		switch {
		case layer.MediaType == treeType:
		case strings.HasPrefix(layer.MediaType, metadataPrefix):
			if metadata != nil {
				return nil, nil, errors.New("it has more than one metadata layer")
			}
			if err := checkMetadata(layer.MediaType, data); err != nil {
				return nil, nil, err
			}
			metadata = data
		// By default, oras gives every file the media type of a tar archive, so look at the content too.
		case IsModule(layer), layer.Annotations[oci.Title] != "" && bytes.HasPrefix(data, []byte("\x00asm")):
			if module != nil {
				return nil, nil, errors.New("it has more than one Wasm layer")
			}
			module = data
		case strings.Contains(layer.MediaType, ".tar") && layer.Annotations[oci.Title] == "":
			archives = append(archives, data)
		}
	}
	if module == nil && metadata == nil {
		if module, err = fromImage(archives); err != nil {
			return nil, nil, err
		}
	}
	if len(module) == 0 && metadata == nil {
		return nil, nil, hint.With(errors.New("it is not a plugin: it has no application/wasm layer and no /"+moduleFile),
			"check the reference; a plugin is published with `halter push`, and the source of an MCP server's container image begins with image:")
	}
	if bytes.HasPrefix(module, []byte("\x00asm")) && len(module) >= 8 && module[6] == 1 {
		return nil, nil, errComponent
	}
	return module, metadata, nil
}

func checkMetadata(mediaType string, data []byte) error {
	if mediaType != metadataType {
		version, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(mediaType, metadataPrefix), "+json"))
		if err != nil || version <= 1 {
			return hint.With(fmt.Errorf("its metadata has the unknown type %.100q", mediaType), "upgrade halter")
		}
		return formatversion.TooNew("the package", version, 1)
	}
	if len(data) > maxMetadata {
		return oci.TooLarge("its metadata", maxMetadata)
	}
	if !json.Valid(data) {
		return errors.New("its metadata is not JSON")
	}
	return nil
}
