package install

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

const (
	vettingFormat = 1
	// placesFormat is the format of a document whose grants use [plugins.Secret.In]. An older halter would grant the
	// Authorization header instead.
	placesFormat = 2
)

// A vetting is the document inside a bundle. It holds what the vetter, the person who made the bundle, decided
// about the packages.
type vetting struct {
	Format  int                     `json:"format"`
	Plugins map[string]vettedPlugin `json:"plugins"`
	Revoked []string                `json:"revoked,omitempty"`
	// Profiles maps sandbox profiles to their images.
	Profiles map[string]string `json:"profiles,omitempty"`
}

type vettedPlugin struct {
	Entry    config.Plugin `json:"entry"`
	Digest   string        `json:"digest"`
	Metadata string        `json:"metadata"`
}

// CreateBundle writes all that the home has installed into one signed file, and returns the images that it
// included. The key also signs each package, so that the package is still trusted after it is pushed to a registry
// behind the air gap.
func (i *Installer) CreateBundle(ctx context.Context, path string, key *registry.Key, number int64, withImages bool) (images []string, err error) {
	contents := registry.BundleContents{Number: number}
	document := vetting{Format: vettingFormat, Plugins: map[string]vettedPlugin{}, Revoked: i.state.Config.Revoked, Profiles: map[string]string{}}
	for _, name := range i.Names() {
		pkg, err := i.bundled(name, key)
		if err != nil {
			return nil, fmt.Errorf("cannot bundle %s: %w", name, err)
		}
		locked := i.state.Lock.Plugins[name]
		document.Plugins[name] = vettedPlugin{i.state.Config.Plugins[name], locked.Digest, locked.Metadata}
		if slices.ContainsFunc(i.state.Config.Plugins[name].Grants.Secrets, func(s plugins.Secret) bool { return len(s.In) > 0 }) {
			document.Format = placesFormat
		}
		if !slices.ContainsFunc(contents.Packages, func(p registry.BundledPackage) bool {
			return p.Reference == pkg.Reference && p.Artifact.Digest == locked.Digest
		}) {
			pkg.Attestations = i.attestations(ctx, name, pkg)
			contents.Packages = append(contents.Packages, pkg)
		}
	}
	if withImages {
		images = i.harness.Images(ctx)
		for name, profile := range i.state.Config.Sandboxes {
			if profile.Image != "" {
				document.Profiles[name] = profile.Image
			}
		}
	}
	if contents.Document, err = json.Marshal(document); err != nil {
		return nil, err
	}
	// An image that is pinned by digest should come from its registry. An engine's copy lacks the manifest with that
	// digest, which a registry behind the air gap needs in order to serve the image.
	pinned := func(image string) bool { return strings.Contains(image, "@") }
	if slices.ContainsFunc(images, pinned) && !i.offline() {
		if err = i.writeBundle(ctx, path, key, contents, images, pinned); err == nil || ctx.Err() != nil {
			return images, err
		}
		i.log.Warn("taking the pinned images from the engine, so `bundle push` cannot serve them", "error", err)
	}
	if err = i.writeBundle(ctx, path, key, contents, images, func(string) bool { return false }); len(images) > 0 {
		err = hint.Default(err, "to leave the images out, use --no-images")
	}
	return images, err
}

func (i *Installer) bundled(name string, key *registry.Key) (pkg registry.BundledPackage, err error) {
	locked, err := i.locked(name)
	if err != nil {
		return pkg, err
	}
	c, err := i.stored(locked)
	if err != nil {
		return pkg, err
	}
	if err := i.admit(name, locked, nil); err != nil {
		return pkg, err
	}
	pkg = registry.BundledPackage{Artifact: c.Artifact, Signatures: c.signatures}
	if kindOf(locked.Source) == registrySource {
		pkg.Reference = locked.Source
	}
	own, err := key.Sign(locked.Digest)
	pkg.Signatures = append(pkg.Signatures, own)
	return pkg, err
}

// attestations returns what is attached to a package in its registry now. A bundle can be made without a network, so a
// failure is only a warning.
func (i *Installer) attestations(ctx context.Context, name string, pkg registry.BundledPackage) []registry.Attestation {
	if pkg.Reference == "" {
		return nil
	}
	found, err := withClient(i, "pulling attestations", func(client *registry.Client) ([]registry.Attestation, error) {
		return client.Attestations(ctx, pkg.Reference, pkg.Artifact.Digest)
	})
	if err != nil && ctx.Err() == nil {
		i.log.Warn("leaving out any attestations of a plugin", "plugin", name, "error", err)
	}
	return found
}

// writeBundle takes each image from the sandbox engine. It uses the image's registry instead if fromRegistry says
// so, or if the engine cannot supply the image.
func (i *Installer) writeBundle(ctx context.Context, path string, key *registry.Key, contents registry.BundleContents, images []string, fromRegistry func(string) bool) error {
	var unsaved error
	for _, image := range images {
		source := registry.ImageSource{Reference: image}
		if !fromRegistry(image) {
			r, w := io.Pipe()
			defer r.Close()
			go func() { w.CloseWithError(i.harness.SaveImage(ctx, image, w)) }()
			archive := bufio.NewReader(r)
			if _, err := archive.Peek(1); err == nil {
				source.Archive = archive
			} else {
				unsaved = errors.Join(unsaved, err)
			}
		}
		contents.Images = append(contents.Images, source)
	}
	_, err := withClient(i, "bundling", func(client *registry.Client) (any, error) { return nil, client.CreateBundle(ctx, path, contents, key) })
	if err != nil && unsaved != nil {
		err = hint.With(errors.Join(unsaved, err), "give the engine the image, or leave the images out with --no-images")
	}
	return err
}

// openBundle verifies a bundle against the keys that this machine trusts for bundles.
func (i *Installer) openBundle(path string) (*registry.Bundle, *vetting, error) {
	signers, err := i.signersFor(config.ForBundles)
	if err != nil {
		return nil, nil, err
	}
	return i.openBundleOf(path, signers)
}

// openBundleOf verifies that one of signers signed a bundle.
func (i *Installer) openBundleOf(path string, signers []registry.Signer) (*registry.Bundle, *vetting, error) {
	var keys []*registry.PublicKey
	for _, signer := range signers {
		if signer.Key != nil {
			keys = append(keys, signer.Key)
		}
	}
	_, end := i.Progress("verifying")
	bundle, err := registry.OpenBundle(path, keys)
	end()
	if errors.Is(err, registry.ErrUntrusted) {
		err = hint.With(err, "get the vetter's public key by another way than the bundle, and run: halter trust add KEY.pub --for bundles")
	}
	if err != nil {
		return nil, nil, err
	}
	var document vetting
	err = json.Unmarshal(bundle.Document, &document)
	if err = cmp.Or(yamlfile.CheckFormat(path, document.Format, placesFormat), err); err != nil {
		return nil, nil, errors.Join(err, bundle.Close())
	}
	return bundle, &document, nil
}

// PushBundle uploads a bundle's content to a registry, and returns the mirror settings that point at it.
func (i *Installer) PushBundle(ctx context.Context, path, to string) (map[string]string, error) {
	bundle, document, err := i.openBundle(path)
	if err != nil {
		return nil, err
	}
	defer bundle.Close()
	for name, vetted := range document.Plugins {
		if kindOf(vetted.Entry.Source) != registrySource {
			i.log.Warn("leaving out a plugin that came from no registry; `bundle import` installs it", "plugin", name)
		}
	}
	return withClient(i, "pushing", func(client *registry.Client) (map[string]string, error) { return client.PushBundle(ctx, bundle, to) })
}
