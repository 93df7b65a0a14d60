package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// A pinnedImage is a container image at one digest.
type pinnedImage struct {
	registry.ImageConfig
	// digest is the one in the image's registry, or the image's id if it was never in a registry.
	digest string
	// from tells a person where it was found, and warning what they should know of that.
	from, warning string
}

// parseImageSource returns the image that a source such as image:NAME:TAG names.
func parseImageSource(source string) (registry.Reference, error) {
	ref, err := registry.ParseImage(strings.TrimPrefix(source, trust.ImagePrefix))
	return ref, hint.With(err, "name an image as docker does, as in image:registry.example.com/tools/server:1.0")
}

// fromImage builds the package of a server that comes as a container image. The package holds the image's digest and
// command. The image stays in the engine.
func (i *Installer) fromImage(ctx context.Context, source string, r *recipe) (*Candidate, error) {
	ref, err := parseImageSource(source)
	if err != nil {
		return nil, err
	} else if r.Bin != "" || r.RunIn == config.InWasm {
		return nil, hint.With(errors.New("an image runs its own entrypoint, in a sandbox"), "leave out --bin and --run-in")
	}
	image, err := i.pinImage(ctx, strings.TrimPrefix(source, trust.ImagePrefix), ref, r)
	if err != nil {
		return nil, err
	}
	// As with `docker run`, arguments take the place of the image's command, and follow its entrypoint.
	process := &plugins.Process{Argv: slices.Concat(image.Entrypoint, image.Cmd), Dir: path.Join("/", image.WorkingDir)}
	if len(r.Args) > 0 {
		process.Argv = slices.Concat(image.Entrypoint, r.Args)
	}
	if len(process.Argv) == 0 {
		return nil, hint.With(fmt.Errorf("%s has no entrypoint and no command", source), "give the server's command after --")
	}
	manifest := serverManifest(serverName(strings.TrimPrefix(ref.Path, "library/"), ""), "", image.Labels["org.opencontainers.image.description"])
	manifest.Image = ref.Repository() + "@" + image.digest
	if ref.Tag != "latest" {
		manifest.Version = fmt.Sprintf("%.64s", ref.Tag)
	}
	c := &Candidate{Source: source, Origin: fmt.Sprintf("the image %s, from %s", ref, image.from)}
	c.contents.Origin = sbom.OriginIn(image.Labels)
	if image.warning != "" {
		c.unpackaged = append(c.unpackaged, image.warning)
	}
	server := &plugins.Server{Command: append([]string{ref.Repository()}, r.Args...), Process: process}
	return c, i.finishServer(ctx, c, launch{manifest: manifest, server: server}, r)
}

// pinImage finds an image as `docker run` does: in the engine if that has it, and else in its registry. An update asks
// the registry first, unless the image did not come from there. typed is the image's name as the person gave it.
func (i *Installer) pinImage(ctx context.Context, typed string, ref registry.Reference, r *recipe) (*pinnedImage, error) {
	if _, locked, _ := strings.Cut(r.locked.Image, "@"); locked != "" {
		ref.Digest = locked
	}
	if ref.Digest != "" {
		typed = ref.Repository() + "@" + ref.Digest
	}
	found, err := i.harness.FindImage(ctx, typed)
	if err != nil {
		return nil, err
	}
	var local *pinnedImage
	if found != nil {
		pulledAs := digestIn(ref, found.RepoDigests)
		local = &pinnedImage{ImageConfig: found.Config, digest: cmp.Or(ref.Digest, pulledAs, found.ID), from: "this machine's container engine"}
		if pulledAs == "" && ref.Digest == "" {
			local.warning = "its image is in no registry, so another machine can get it only from a bundle"
		}
		if updating := r.Source != ""; !updating || pulledAs == "" || ref.Digest != "" {
			return local, nil
		}
	}
	remote, err := withClient(i, "pulling", func(client *registry.Client) (_ *pinnedImage, err error) {
		image := &pinnedImage{from: "its registry"}
		image.digest, image.ImageConfig, err = client.InspectImage(ctx, ref)
		return image, err
	})
	if err != nil && local != nil && ctx.Err() == nil {
		local.warning = "the engine's copy of the image is used, since the registry could not be asked for a newer one: " + err.Error()
		return local, nil
	}
	return remote, err
}

// digestIn returns the digest that an engine knows an image by in the registry of ref, or "".
func digestIn(ref registry.Reference, repoDigests []string) string {
	for _, name := range repoDigests {
		// Podman gives the images that it builds a digest in the made-up registry "localhost".
		if known, err := registry.ParseImage(name); err == nil && known.Repository() == ref.Repository() && ref.Registry != "localhost" {
			return known.Digest
		}
	}
	return ""
}

// lockedImage returns what the lock needs to build a server again that came from an image, or was installed in one.
func (c *Candidate) lockedImage() string {
	if c.Package.Server == nil || kindOf(c.Source) == registrySource {
		return ""
	}
	return c.Package.Manifest.Image
}
