package config

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/format/yamlfile"
)

const ledgerFormat = 1

// A Ledger is what bundles and revocations have taught a managed machine, in whichever home. It is stored as a folder
// of entries that never change, so that users can share the folder without being able to undo each other's entries.
type Ledger struct {
	Format int `json:"format"`
	// Bundle is the highest number of a bundle that was imported.
	Bundle  int64    `json:"bundle,omitempty"`
	Revoked []string `json:"revoked,omitempty"`
	// Images holds the id that the engine gave to each image of a bundle, by the image's name.
	Images map[string]string `json:"images,omitempty"`
}

// LedgerFolder returns the folder of the machine's ledger, which lies beside managed.yaml.
func (h Home) LedgerFolder() string { return filepath.Join(filepath.Dir(h.Managed), "ledger") }

func readLedger(folder string) (Ledger, error) {
	files, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Ledger{}, err
	}
	all := Ledger{Images: map[string]string{}}
	for _, file := range files { // in the order of their bundles
		if filepath.Ext(file.Name()) != ".json" {
			continue
		}
		var entry Ledger
		path := filepath.Join(folder, file.Name())
		data, err := textfile.ReadAtMost(path, yamlfile.MaxSize)
		if err == nil {
			err = json.Unmarshal(data, &entry)
		}
		if err = cmp.Or(yamlfile.CheckFormat("it", entry.Format, ledgerFormat), err); err != nil {
			return Ledger{}, fmt.Errorf("cannot read %s: %w", path, err)
		}
		all.Bundle, all.Revoked = max(all.Bundle, entry.Bundle), append(all.Revoked, entry.Revoked...)
		maps.Copy(all.Images, entry.Images)
	}
	return all, nil
}

// AddToLedger stores what is news to a managed machine in an entry, and returns the function that takes it back.
func (h Home) AddToLedger(m *Managed, entry Ledger) (undo func(), err error) {
	entry.Format = ledgerFormat
	entry.Revoked = slices.DeleteFunc(slices.Clone(entry.Revoked), func(digest string) bool { return slices.Contains(m.Revoked, digest) })
	entry.Images = maps.Clone(entry.Images)
	maps.DeleteFunc(entry.Images, func(name, id string) bool { return m.ledger.Images[name] == id })
	if !m.InForce() || entry.Bundle <= m.ledger.Bundle && len(entry.Revoked)+len(entry.Images) == 0 {
		return func() {}, nil
	}
	// Every user must be able to read the ledger, whatever the umask is.
	if err = os.Mkdir(h.LedgerFolder(), 0o755); err == nil {
		err = os.Chmod(h.LedgerFolder(), 0o755)
	} else if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	path := filepath.Join(h.LedgerFolder(), fmt.Sprintf("%019d-%.8s.json", entry.Bundle, rand.Text()))
	if data, _ := json.Marshal(entry); err == nil {
		err = atomicfile.Create(path, data, 0o644)
	}
	return func() { _ = os.Remove(path) }, err
}
