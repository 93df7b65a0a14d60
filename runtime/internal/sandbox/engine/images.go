package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"

	packages "github.com/halter/halter/registry"
)

// ImageID returns the id of an image, or "" if the engine does not have it.
func (d *Daemon) ImageID(ctx context.Context, ref string) (string, error) {
	image, err := d.Image(ctx, ref)
	if image == nil {
		return "", err
	}
	return image.ID, nil
}

// An Image is a container image that an engine has. runtime.Image has the same fields and describes them.
type Image struct {
	ID          string
	RepoDigests []string
	Config      packages.ImageConfig
}

// Image describes an image. It returns nil if the engine does not have it.
func (d *Daemon) Image(ctx context.Context, ref string) (*Image, error) {
	// The reference becomes part of a URL's path.
	if _, err := name.ParseReference(ref); err != nil || strings.Contains(ref, "..") {
		return nil, fmt.Errorf("%q is not the name of an image", ref)
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	found, err := d.api.ImageInspect(ctx, ref)
	if errdefs.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	image := &Image{ID: found.ID, RepoDigests: found.RepoDigests}
	if c := found.Config; c != nil {
		image.Config = packages.ImageConfig{Entrypoint: c.Entrypoint, Cmd: c.Cmd, WorkingDir: c.WorkingDir, Labels: c.Labels}
	}
	return image, nil
}

// Pull has the engine pull an image, with the credentials of `docker login`.
func (d *Daemon) Pull(ctx context.Context, ref string) error {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return err
	}
	authenticator, err := authn.Resolve(ctx, authn.DefaultKeychain, parsed.Context())
	if err != nil {
		return err
	}
	var options client.ImagePullOptions
	if authenticator != authn.Anonymous {
		auth, err := authn.Authorization(ctx, authenticator)
		if err != nil {
			return err
		}
		options.RegistryAuth, err = authconfig.Encode(registry.AuthConfig{
			Username: auth.Username, Password: auth.Password, IdentityToken: auth.IdentityToken, RegistryToken: auth.RegistryToken,
		})
		if err != nil {
			return err
		}
	}
	reply, err := d.api.ImagePull(ctx, ref, options)
	if err != nil {
		return err
	}
	_, err = follow(reply)
	return err
}

// Load loads an archive that holds one image, and returns the image's id.
func (d *Daemon) Load(ctx context.Context, archive io.Reader) (string, error) {
	reply, err := d.api.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err != nil {
		return "", err
	}
	loaded, err := follow(reply)
	if err != nil {
		return "", err
	}
	var id string
	for _, ref := range loaded {
		next, err := d.ImageID(ctx, ref)
		if err != nil {
			return "", err
		}
		if id != "" && next != id {
			return "", errors.New("the archive holds more than one image")
		}
		id = next
	}
	if id == "" {
		return "", errors.New("the archive holds no image")
	}
	return id, nil
}

// follow reads the engine's progress messages for a pull or a load, and returns the images that were loaded.
func follow(reply io.ReadCloser) (loaded []string, err error) {
	defer reply.Close()
	for messages := json.NewDecoder(reply); ; {
		var message jsonstream.Message
		if err := messages.Decode(&message); errors.Is(err, io.EOF) {
			return loaded, nil
		} else if err != nil {
			return nil, err
		}
		if message.Error != nil {
			return nil, message.Error
		}
		if label, refs, ok := strings.Cut(message.Stream, ": "); ok && strings.HasPrefix(label, "Loaded image") {
			loaded = append(loaded, strings.Split(strings.TrimSpace(refs), ",")...)
		}
	}
}

// Save writes an image as an archive. An image saved by its id has no tag, so loading the archive changes no tag.
func (d *Daemon) Save(ctx context.Context, id string, w io.Writer) error {
	archive, err := d.api.ImageSave(ctx, []string{id})
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = io.Copy(w, archive)
	return err
}
