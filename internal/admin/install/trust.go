package install

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// A Trusted is a trusted signer, in the form that `halter trust list` shows.
type Trusted struct {
	config.Trust
	// Signer is a key's fingerprint, or an identity and its issuer.
	Signer  string `json:"signer,omitempty"`
	Revoked bool   `json:"revoked,omitempty"`
	Managed bool   `json:"managed,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Trusted returns the signers that the home and the administrator trust, and all that is revoked.
func (i *Installer) Trusted() (signers []Trusted, revoked []string) {
	for n, entry := range i.trusted() {
		t := Trusted{Trust: entry, Managed: n >= len(i.state.Config.Trust)}
		signer, err := trust.Signer(i.home, entry)
		if err = cmp.Or(err, registry.CheckIdentity(entry.Identity)); err != nil {
			t.Problem = err.Error()
		} else {
			t.Signer, t.Revoked = signer.String(), slices.Contains(i.revoked(), signer.String())
		}
		signers = append(signers, t)
	}
	return signers, i.revoked()
}

// Trust adds a signer, and returns its name. The key or root file is copied next to the config, so that a later
// change to the original file has no effect.
func (i *Installer) Trust(ctx context.Context, entry config.Trust) (string, error) {
	if err := cmp.Or(entry.Check(), registry.CheckIdentity(entry.Identity)); err != nil {
		return "", err
	}
	file := &entry.Key
	if entry.Key == "" {
		file = &entry.Root
	}
	var err error
	if *file, err = config.Absolute(*file, ""); err != nil {
		return "", err
	}
	signer, err := trust.Signer(i.home, entry)
	if err != nil {
		return "", err
	}
	if slices.Contains(i.revoked(), signer.String()) {
		return "", hint.With(fmt.Errorf("the key %s is revoked", signer), "use a new key")
	}
	content, suffix := []byte(nil), ".pub"
	if signer.Key != nil {
		content = signer.Key.PEM()
	} else if content, err = os.ReadFile(*file); err != nil {
		return "", err
	} else {
		suffix = ".json"
	}
	stem := nameOf(strings.TrimSuffix(*file, filepath.Ext(*file)))
	*file = path.Join("keys", fmt.Sprintf("%s-%.12s%s", stem, strings.TrimPrefix(registry.Digest(content), "sha256:"), suffix))
	return signer.String(), i.change(ctx, func(state *config.State) error {
		if !slices.Contains(state.Config.Trust, entry) {
			state.Config.Trust = append(state.Config.Trust, entry)
		}
		copied, err := i.home.Resolve(*file)
		return cmp.Or(err, os.MkdirAll(filepath.Dir(copied), 0o755), atomicfile.Write(copied, content, 0o644))
	})
}

// nameOfSigner returns the fingerprint of a key file, or else name as it is.
func (i *Installer) nameOfSigner(name string) string {
	if file, err := config.Absolute(name, ""); err == nil {
		if signer, err := trust.Signer(i.home, config.Trust{Key: file}); err == nil {
			return signer.String()
		}
	}
	return name
}

// Distrust removes the trust entries that match a signer, a pattern or both, and returns how many it removed. A
// signer is a key file, a fingerprint or an identity. Installed plugins stay installed.
func (i *Installer) Distrust(ctx context.Context, signer, pattern string) (removed int, err error) {
	fingerprint := i.nameOfSigner(signer)
	err = i.change(ctx, func(state *config.State) error {
		before := len(state.Config.Trust)
		state.Config.Trust = slices.DeleteFunc(state.Config.Trust, func(entry config.Trust) bool {
			known, err := trust.Signer(i.home, entry)
			named := signer == "" || slices.Contains([]string{entry.Key, entry.Identity, entry.For}, signer) || err == nil && known.String() == fingerprint
			return named && (pattern == "" || pattern == entry.For)
		})
		if removed = before - len(state.Config.Trust); removed == 0 {
			return hint.With(fmt.Errorf("no trusted signer matches %s", strings.TrimSpace(signer+" "+pattern)), "see them with: halter trust list")
		}
		return nil
	})
	return removed, err
}

// RevokeDigest revokes a package's digest, a key's fingerprint or a key file. It returns the digest,
// and the installed plugins that stop running.
func (i *Installer) RevokeDigest(ctx context.Context, what string) (digest string, stopped []string, err error) {
	digest = i.nameOfSigner(what)
	if _, pinned, ok := strings.Cut(digest, "@"); ok {
		digest = pinned
	}
	if err := config.CheckDigest(digest); err != nil {
		return "", nil, hint.With(err, "name a digest from `halter list --json`, a fingerprint from `halter trust list`, or a public key's file")
	}
	err = i.change(ctx, func(state *config.State) error {
		state.Config.Revoked = merged(state.Config.Revoked, []string{digest}, equal)
		return nil
	}, i.addToLedger(config.Ledger{Revoked: []string{digest}}))
	for _, name := range i.Names() {
		locked := i.state.Lock.Plugins[name]
		if (locked.Digest == digest || slices.Contains(locked.Signers, digest)) && i.admit(name, locked, nil) != nil {
			stopped = append(stopped, name)
		}
	}
	return digest, stopped, err
}

// signersFor returns who may sign a repository's packages. Those are the signers that the home or the
// administrator trusts for that repository, and the signers that are trusted for bundles.
func (i *Installer) signersFor(repository string) ([]registry.Signer, error) {
	managed, errManaged := trust.ManagedSigners(i.home, i.managed, i.revoked(), repository, config.ForBundles)
	own, err := trust.Signers(i.home, i.state.Config.Trust, i.revoked(), repository, config.ForBundles)
	return append(own, managed...), cmp.Or(errManaged, err)
}

func (c *Candidate) verify(trusted []registry.Signer) {
	var signers []registry.Signer
	signers, c.Unsigned = registry.Verify(c.Artifact.Digest, c.signatures, trusted)
	c.Signers = nil
	for _, signer := range signers {
		c.Signers = append(c.Signers, signer.String())
	}
	slices.Sort(c.Signers)
	c.Signers = slices.Compact(c.Signers)
}

func (i *Installer) trusted() []config.Trust { return trust.Entries(i.state.Config, i.managed) }
func (i *Installer) revoked() []string       { return trust.Revoked(i.state.Config, i.managed) }

func (i *Installer) admit(name string, locked plugins.Locked, signatures []registry.Signature) error {
	return trust.Admit(i.home, i.state.Config, i.managed, name, locked, signatures)
}
