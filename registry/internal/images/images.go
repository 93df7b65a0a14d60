// Package images reads container images from registries and from `docker save` archives, and writes
// them in the form that `docker load` takes.
package images

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/oci"
)

const maxConfig = 16 << 20

// An Image is a container image for one platform, with all the content that a registry needs to serve it.
type Image struct {
	Graph    *oci.Graph
	Manifest oci.Node // the root of Graph or, if the root is an index, the entry for the platform
	Open     oci.Opener
}

// ParsePlatform reads OS/ARCHITECTURE[/VARIANT].
func ParsePlatform(text string) (oci.Platform, error) {
	parts := strings.Split(text, "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return oci.Platform{}, hint.With(fmt.Errorf("%.100q is not a platform", text), "write it as linux/amd64 or linux/arm/v7")
	}
	return oci.Platform{OS: parts[0], Architecture: parts[1], Variant: append(parts, "")[2]}, nil
}

// rankPlatform says how well p suits want: 2 for an exact match, 1 if they differ only because either names no
// variant, and otherwise 0.
func rankPlatform(p, want oci.Platform) int {
	switch {
	case p == want:
		return 2
	case p.OS == want.OS && p.Architecture == want.Architecture && (p.Variant == "" || want.Variant == ""):
		return 1
	}
	return 0
}

// Resolve finds the image for a platform under the manifest root. If whole is set, the result's graph keeps the
// index and all its platforms, because a registry rejects an index whose entries it lacks.
func Resolve(root []byte, fetch oci.Fetcher, open oci.Opener, want oci.Platform, whole bool) (*Image, error) {
	n, err := oci.NewNode(root)
	for depth := 0; err == nil && n.IsIndex(); depth++ {
		d, ok := n.Best(func(p oci.Platform) int { return rankPlatform(p, want) })
		if !ok || depth == 4 {
			return nil, hint.With(fmt.Errorf("it has no image for %s", want), "use an image that is built for it")
		}
		n, err = fetch.Node(d.Digest)
	}
	if err != nil {
		return nil, err
	}
	if !whole {
		root = n.Raw
	}
	g, err := oci.Walk(root, fetch)
	if err != nil {
		return nil, err
	}
	image := &Image{g, n, open}
	return image, image.check(want)
}

// Config returns the image's config, as JSON.
func (i *Image) Config() ([]byte, error) { return i.Open.Read(*i.Manifest.Config, maxConfig) }

// check refuses an image that an engine would not load, so that the bundle's maker learns of it and can still fix
// it. If want is the zero Platform, any platform passes.
func (i *Image) check(want oci.Platform) error {
	raw, err := i.Config()
	if err != nil {
		return err
	}
	var config struct {
		oci.Platform
		RootFS struct {
			Type    string
			DiffIDs []string `json:"diff_ids"`
		}
	}
	if json.Unmarshal(raw, &config) != nil || config.RootFS.Type != "layers" || len(config.RootFS.DiffIDs) != len(i.Manifest.Layers) {
		return hint.With(errors.New("it is not a container image"), "check the reference")
	}
	if want != (oci.Platform{}) && rankPlatform(config.Platform, want) == 0 {
		return hint.With(fmt.Errorf("it is for %.100q, not %s", config.Platform, want), "use an image that is built for the machines that will run it")
	}
	for n, layer := range i.Manifest.Layers {
		if layer.MediaType == oci.LayerType && layer.Digest != config.RootFS.DiffIDs[n] {
			return hint.With(fmt.Errorf("its layer %d is not the one that its config names", n+1), "save or build the image again")
		}
	}
	return nil
}
