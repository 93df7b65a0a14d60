package registry

import (
	"context"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/oci"
)

// PushBundle uploads the packages of b, their signatures and attestations, and its images to registry, which is HOST[/PREFIX].
// Digests and tags are kept, and example.com/acme/tool becomes HOST[/PREFIX]/example.com/acme/tool. It returns the
// [Client.Mirrors] that send the original references there. A package without a reference is left out. After a
// failure, pushing again uploads only what is missing.
func (c *Client) PushBundle(ctx context.Context, b *Bundle, registry string) (mirrors map[string]string, err error) {
	registry = strings.TrimSuffix(strings.TrimPrefix(registry, "oci://"), "/")
	if probe, err := parseRepository(registry + "/a/b"); err != nil || probe.id() != "" {
		return nil, hint.With(fmt.Errorf("%.300q is not a registry", registry), "write it as registry.example.com or registry.example.com/prefix")
	}
	var uploads []upload
	for _, p := range b.Packages {
		if p.Reference == "" {
			continue
		}
		r, err := ParseReference(p.Reference)
		if err != nil {
			return nil, err
		}
		uploads = append(uploads, upload{to: r, graph: p.Artifact.graph, open: p.Artifact.open, signatures: p.Signatures, attestations: p.Attestations})
	}
	for _, i := range b.Images {
		if i.name.Digest != "" && i.name.Digest != i.image.Graph.Root().Digest {
			return nil, hint.With(fmt.Errorf("the image %s was bundled from an engine's copy, which lacks that digest, so no registry can serve it", i.Reference),
				"name the image by a tag, or bundle it from its registry")
		}
		uploads = append(uploads, upload{to: i.name, graph: i.image.Graph, open: i.image.Open})
	}
	mirrors, meter := map[string]string{}, &oci.Meter{Report: c.Progress}
	for i, u := range uploads {
		mirrors[u.to.Registry] = registry + "/" + folderFor(u.to.Registry)
		if uploads[i].to, err = u.to.mirrored(mirrors); err != nil {
			return nil, err
		}
		meter.Total += u.graph.Size()
	}
	for _, u := range uploads {
		if err := c.upload(ctx, u, meter); err != nil {
			addOperation(&err, "pushing", u.to.String())
			return nil, err
		}
	}
	return mirrors, nil
}

// folderFor turns a registry's host into an element of a repository's path. Different hosts give different elements.
func folderFor(host string) string {
	if folder := strings.Replace(host, ":", "_", 1); !strings.Contains(host, "_") && oci.IsRepository(folder) {
		return folder
	}
	return "host__" + oci.Hex(oci.Digest([]byte(host)))[:32]
}
