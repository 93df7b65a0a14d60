// Package trust decides whose packages may be installed and run.
package trust

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// maxFile is package registry's limit for a trusted root, which is larger than its limit for a key.
const maxFile = 4 << 20

// Entries returns the signers in halter.yaml, followed by those in managed.yaml.
func Entries(c *config.Config, managed *config.Managed) []config.Trust {
	return slices.Concat(c.Trust, managed.Trust)
}

// Revoked returns what a home or its administrator has revoked.
func Revoked(c *config.Config, managed *config.Managed) []string {
	return slices.Concat(c.Revoked, managed.Revoked)
}

// Signer reads the key or the trusted root that an entry names.
func Signer(home config.Home, entry config.Trust) (registry.Signer, error) {
	signer := registry.Signer{Identity: entry.Identity, Issuer: entry.Issuer}
	name := cmp.Or(entry.Key, entry.Root)
	file, err := home.ReadText(name, maxFile)
	if err != nil {
		return signer, err
	}
	if entry.Key != "" {
		signer.Key, err = registry.ParsePublicKey(file)
	} else {
		signer.Root, err = registry.ParseTrustedRoot(file)
	}
	if err != nil {
		return signer, fmt.Errorf("%s: %w", name, err)
	}
	return signer, nil
}

// Signers returns the signers that are trusted for any of the repositories and are not revoked.
func Signers(home config.Home, entries []config.Trust, revoked []string, repositories ...string) ([]registry.Signer, error) {
	var signers []registry.Signer
	for _, entry := range entries {
		if !slices.ContainsFunc(repositories, entry.Covers) {
			continue
		}
		signer, err := Signer(home, entry)
		if err != nil {
			return nil, hint.With(fmt.Errorf("cannot read a signer that is trusted for %s: %w", entry.For, err), "restore the file, or drop the entry: %s", RemoveCommand(entry))
		}
		if !slices.Contains(revoked, signer.String()) {
			signers = append(signers, signer)
		}
	}
	return signers, nil
}

// ManagedSigners is [Signers] for the entries of managed.yaml, which no command can remove.
func ManagedSigners(home config.Home, managed *config.Managed, revoked []string, repositories ...string) ([]registry.Signer, error) {
	signers, err := Signers(home, managed.Trust, revoked, repositories...)
	return signers, hint.With(err, "ask this machine's administrator to restore the file, or to drop the entry from %s", home.Managed)
}

// RemoveCommand returns the command that takes one entry out of halter.yaml.
func RemoveCommand(entry config.Trust) string {
	signer, pattern := cmp.Or(entry.Key, entry.Identity), "--for "+printable.Word(entry.For)
	arguments := printable.Word(signer) + " " + pattern
	if strings.HasPrefix(signer, "-") {
		arguments = pattern + " -- " + printable.Word(signer)
	}
	return "halter trust remove " + arguments
}

// ImagePrefix begins a source that names a server's container image.
const ImagePrefix = "image:"

// IsImage reports whether a source names a server's container image. image:5000/a is a registry with that name.
func IsImage(source string) bool {
	first, _, nested := strings.Cut(source, "/")
	rest, ok := strings.CutPrefix(first, ImagePrefix)
	return ok && (!nested || strings.Trim(rest, "0123456789") != "")
}

// Repository returns the part of a source that trust patterns are matched against.
func Repository(source string) string {
	if ref, err := registry.ParseImage(strings.TrimPrefix(source, ImagePrefix)); IsImage(source) && err == nil {
		return ImagePrefix + ref.Repository()
	}
	if ref, err := registry.ParseReference(source); err == nil {
		return ref.Repository()
	}
	// An npm package's name may start with an @, and any later one begins its version.
	if at := strings.LastIndex(source, "@"); strings.HasPrefix(source, "npm:") && at > len("npm:") {
		return source[:at]
	} else if at := strings.IndexAny(source, "[@=<>~!"); strings.HasPrefix(source, "pypi:") && at >= 0 {
		return source[:at] // Extras and a version follow the name.
	}
	return source
}

// Admit refuses a package that is revoked, or that managed.yaml does not allow. It considers the given signatures and
// those that the home keeps. name is the plugin that has the package, or "" if no plugin has it yet.
func Admit(home config.Home, c *config.Config, managed *config.Managed, name string, locked plugins.Locked, signatures []registry.Signature) error {
	revoked := Revoked(c, managed)
	if slices.Contains(revoked, locked.Digest) {
		err := fmt.Errorf("the package %s is revoked", locked.Digest)
		if name == "" {
			return hint.With(err, "choose another version")
		}
		return hint.With(err, "move to another version: halter update %s --to REF", name)
	}
	if len(locked.Signers) > 0 && !slices.ContainsFunc(locked.Signers, func(signer string) bool { return !slices.Contains(revoked, signer) }) {
		return hint.With(fmt.Errorf("the key that signed it, %s, is revoked", locked.Signers[0]), "have it signed with a trusted key, and run: halter update %s", name)
	}
	if !managed.Vets() || slices.Contains(managed.Digests, locked.Digest) {
		return nil
	}
	signers, err := ManagedSigners(home, managed, revoked, Repository(locked.Source), config.ForBundles)
	if err != nil {
		return err
	}
	// The two lists are verified separately, since together they could exceed the limit of Verify.
	if _, err := registry.Verify(locked.Digest, signatures, signers); err == nil {
		return nil
	}
	kept, err := Signatures(home, locked.Digest)
	if err != nil {
		return err
	}
	if _, err := registry.Verify(locked.Digest, kept, signers); err != nil {
		return managed.Refuse("the package %s: it has neither a listed digest nor a listed signer", locked.Digest)
	}
	return nil
}
