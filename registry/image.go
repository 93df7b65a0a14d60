package registry

import (
	"context"
	"encoding/json"
	"runtime"

	"github.com/halter/halter/registry/internal/images"
	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/transfer"
)

// An ImageConfig says what a container image runs. The names of its fields are those of an image's config.
type ImageConfig struct {
	Entrypoint, Cmd []string
	WorkingDir      string
	Labels          map[string]string
}

// InspectImage returns the digest that an image has in its registry, and the image's config for Linux on this
// machine's architecture. It downloads no layer.
func (c *Client) InspectImage(ctx context.Context, r Reference) (digest string, config ImageConfig, err error) {
	defer addOperation(&err, "reading the image", r.String())
	repo, err := c.connect(ctx, r, transfer.Pull)
	if err != nil {
		return "", config, err
	}
	defer repo.Close()
	fetch := repo.Manifests(ctx)
	root, err := fetch(r.id())
	if err != nil {
		return "", config, err
	}
	image, err := images.Resolve(root, fetch, repo.Blobs(ctx), oci.Platform{OS: "linux", Architecture: runtime.GOARCH}, false)
	if err != nil {
		return "", config, err
	}
	raw, err := image.Config()
	if err != nil {
		return "", config, err
	}
	var file struct{ Config ImageConfig }
	err = json.Unmarshal(raw, &file)
	return oci.Digest(root), file.Config, err
}
