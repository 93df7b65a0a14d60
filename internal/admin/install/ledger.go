package install

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry"
)

// onlyThisHome is the warning for a change that does not reach the ledger.
const onlyThisHome = "this holds only for this home; for the whole machine, its administrator must run the command too"

// checkLedger refuses a bundle that is older than one which any home of a managed machine has imported.
func (i *Installer) checkLedger(number int64) error {
	if last := i.managed.LastBundle(); number < last {
		return hint.With(fmt.Errorf("the bundle has the number %d, and is older than the last one imported on this machine, %d", number, last),
			"to go back to older packages, have the vetter put them in a new bundle")
	}
	return nil
}

// ledgerEntry returns what a bundle tells every home of a managed machine. If managed.yaml names vetters, only their
// bundles count. A bundle can say which image a pinned name stands for only if it is from such a vetter.
func (i *Installer) ledgerEntry(b *BundlePlan, images map[string]string) (config.Ledger, error) {
	vetters, err := trust.ManagedSigners(i.home, i.managed, nil, config.ForBundles)
	if err != nil || len(vetters) == 0 {
		return b.ledger, err
	} else if !slices.ContainsFunc(vetters, func(s registry.Signer) bool { return s.String() == b.Signer }) {
		i.log.Warn(onlyThisHome, "error", "managed.yaml does not name the bundle's signer, "+b.Signer+"; the ledger takes only bundles from a signer that it names")
		return config.Ledger{}, nil
	}
	entry := b.ledger
	entry.Images = images
	return entry, nil
}

// addToLedger returns the step that makes an entry hold for the whole machine. A user who may not write to the ledger
// still changes their own home, since refusing a revocation would be worse.
func (i *Installer) addToLedger(entry config.Ledger) step {
	undo := func() {}
	return step{undo: func() { undo() }, do: func() (err error) {
		undo, err = i.home.AddToLedger(i.managed, entry)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
			i.log.Warn(onlyThisHome, "error", err)
			return nil
		}
		return err
	}}
}
