package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// Sync makes sure that the store holds exactly the package that a plugin is locked to, and compiles it. It reports
// whether the package had to be fetched. It only reads the config and the lock file, so they may be read-only.
func (i *Installer) Sync(ctx context.Context, name string) (fetched bool, err error) {
	locked, err := i.locked(name)
	if err != nil {
		return false, err
	}
	c, err := i.stored(locked)
	if err == nil && c.Artifact.HasTree() {
		err = c.Artifact.WriteTree(io.Discard)
	}
	metadata, lost := i.packages.Blob(locked.Metadata)
	if fetched = err != nil || lost != nil || len(locked.Signers) > 0 && len(c.signatures) == 0; fetched {
		if c, err = i.refetch(ctx, name, locked); err != nil {
			return false, err
		}
	}
	if err := i.admit(name, locked, c.signatures); err != nil {
		return false, err
	}
	if !fetched {
		pkg, err := plugins.ParsePackage(metadata)
		if err != nil {
			return false, err
		} else if pkg.Server != nil {
			return false, i.compile(ctx, c)
		}
		return false, i.describe(ctx, c, c.Artifact.Module, &pkg.Manifest)
	}
	if err := i.examine(ctx, c); err != nil {
		return false, err
	}
	if registry.Digest(c.metadata) != locked.Metadata {
		return false, hint.With(errors.New("its listing is not the one in the lock"), "look at what changed with: halter update %s", name)
	}
	staged, err := i.stage(c)
	if err != nil {
		return false, err
	}
	err = i.home.Hold(ctx, func(*config.State) error {
		err := staged.do()
		if err != nil {
			staged.undo()
		}
		return err
	})
	if err != nil {
		staged.undo() // locking the home may have failed, in which case the undo above did not run
	}
	return true, err
}

// refetch gets the locked package again. If it had a trusted signature at install, it must still have one.
func (i *Installer) refetch(ctx context.Context, name string, locked plugins.Locked) (*Candidate, error) {
	c, err := i.fetch(ctx, locked.Source, lockedRecipe(i.state.Config.Plugins[name], locked))
	if err != nil {
		return nil, err
	}
	switch c.matchLock(locked); {
	case c.Artifact.Digest != locked.Digest:
		return nil, hint.With(fmt.Errorf("%s now gives %s, and the lock pins %s", locked.Source, c.Artifact.Digest, locked.Digest),
			"look at what changed with: halter update %s", name)
	case c.Unsigned != nil && len(locked.Signers) > 0 && !slices.Contains(i.managed.Digests, locked.Digest):
		return nil, hint.With(fmt.Errorf("%s has no trusted signature: %w", locked.Source, c.Unsigned),
			"it was signed by %s; trust that signer with: halter trust add KEY.pub --for %s", locked.Signers[0], printable.Word(trust.Repository(locked.Source)))
	}
	return c, nil
}
