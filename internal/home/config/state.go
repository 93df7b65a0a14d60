package config

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

const journalFormat = 1

// WriterLock is the file in the data folder that [Home.Hold] and [Home.Update] lock.
const WriterLock = ".writer"

// State is the config and its lock, as of one moment.
type State struct {
	Config *Config
	Lock   *plugins.Lock
}

// texts holds the bytes of both files. A missing file is empty.
type texts struct {
	Config, Lock []byte
}

// A journal makes a change to two files atomic. The change takes effect once the journal is written. While the journal
// exists, readers take the new texts from it, and the next writer finishes writing the files.
type journal struct {
	Format        int
	Before, After texts
}

// A Stamp identifies one version of config, lock, managed.yaml and the machine's ledger. It costs four stat calls, or
// five on a managed machine.
type Stamp [5]fs.FileInfo

// Stamp returns the current version.
func (h Home) Stamp() Stamp {
	var s Stamp
	for i, path := range [...]string{h.journal(), h.Config, h.Lock(), h.Managed} {
		s[i], _ = os.Stat(path)
	}
	if s[3] != nil {
		s[4], _ = os.Stat(h.LedgerFolder())
	}
	return s
}

// Equal reports whether nothing changed between two stamps.
func (s Stamp) Equal(t Stamp) bool {
	for i, a := range s {
		if b := t[i]; (a == nil) != (b == nil) || a != nil && (!os.SameFile(a, b) || a.Size() != b.Size() || !a.ModTime().Equal(b.ModTime())) {
			return false
		}
	}
	return true
}

// Open locates a home and loads its state. Its arguments are those of [Locate].
func Open(dir, file string) (Home, *State, error) {
	home, err := Locate(dir, file)
	if err != nil {
		return home, nil, err
	}
	state, err := home.Load()
	return home, state, err
}

// Load reads config and lock. It takes no lock and writes nothing, so a home may be read-only.
func (h Home) Load() (*State, error) {
	for {
		before := h.Stamp()
		current, _, err := h.read()
		if !before.Equal(h.Stamp()) {
			continue
		} else if err != nil {
			return nil, err
		}
		return h.parse(current)
	}
}

func (h Home) parse(t texts) (*State, error) {
	config, err := parse(h.Config, t.Config)
	if err != nil {
		return nil, err
	}
	if config.Plugins == nil {
		config.Plugins = map[string]Plugin{}
	}
	lock, err := plugins.ParseLock(h.Lock(), t.Lock)
	return &State{config, lock}, err
}

// read returns the texts in force, and whether they came from a journal.
func (h Home) read() (current texts, pending bool, err error) {
	var errs [3]error
	var data []byte
	current.Config, errs[0] = readIfPresent(h.Config, yamlfile.MaxSize)
	current.Lock, errs[1] = readIfPresent(h.Lock(), yamlfile.MaxSize)
	data, errs[2] = readIfPresent(h.journal(), 8*yamlfile.MaxSize)
	if err := errors.Join(errs[:]...); err != nil || data == nil {
		return current, false, err
	}
	var j journal
	if err := json.Unmarshal(data, &j); err != nil && j.Format <= journalFormat {
		return current, false, hint.With(fmt.Errorf("%s is damaged: %w", h.journal(), err), "delete it, and repeat the last change")
	}
	// A file that a person edited after the crash is newer than the journal.
	if bytes.Equal(current.Config, j.Before.Config) {
		current.Config = j.After.Config
	}
	if bytes.Equal(current.Lock, j.Before.Lock) {
		current.Lock = j.After.Lock
	}
	return current, true, yamlfile.CheckFormat(h.journal(), j.Format, journalFormat)
}

func readIfPresent(path string, limit int64) ([]byte, error) {
	data, err := textfile.ReadAtMost(path, limit)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Hold runs do while no other process can change the home's config or lock, install into the home, or prune it.
func (h Home) Hold(ctx context.Context, do func(*State) error) error {
	return h.locked(ctx, func(current texts) error {
		state, err := h.parse(current)
		if err != nil {
			return err
		}
		return do(state)
	})
}

// Update lets change alter the state, and then writes both files or neither. It keeps the config's
// comments. It holds the home as [Home.Hold] does, so change should be quick.
//
// If change ran and the files were not written, each undo function runs while the home is still locked.
func (h Home) Update(ctx context.Context, change func(*State) error, undo ...func()) error {
	return h.locked(ctx, func(before texts) error {
		err := h.update(ctx, before, change)
		if err != nil {
			for _, step := range undo {
				step()
			}
		}
		return err
	})
}

// locked runs do under the home's lock. It first finishes any change that a crash interrupted.
func (h Home) locked(ctx context.Context, do func(current texts) error) error {
	const patience = 2 * time.Minute
	if err := errors.Join(os.MkdirAll(h.Data, 0o700), os.MkdirAll(filepath.Dir(h.Config), 0o700)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(h.Data, WriterLock))
	wait, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := lock.TryLockContext(wait, 10*time.Millisecond); err != nil {
		if wait.Err() != nil && ctx.Err() == nil {
			err = hint.With(fmt.Errorf("another halter has been changing %s for %v", h.Config, patience), "wait for it, or end it")
		}
		return err
	}
	defer lock.Close()
	current, pending, err := h.read()
	if err == nil && pending {
		err = h.finish(current)
	}
	if err != nil {
		return err
	}
	return do(current)
}

func (h Home) update(ctx context.Context, before texts, change func(*State) error) error {
	after, err := h.edit(before, change)
	if err != nil || bytes.Equal(before.Config, after.Config) && bytes.Equal(before.Lock, after.Lock) {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	data, _ := json.Marshal(journal{journalFormat, before, after})
	if err := atomicfile.Write(h.journal(), data, 0o600); err != nil {
		return fmt.Errorf("cannot change %s: %w", h.Config, err)
	}
	if err := h.finish(after); err != nil {
		// Take the change back, so that a failure means that nothing happened. If that fails
		// too, the journal stays, and the change is in force.
		if h.finish(before) == nil {
			return fmt.Errorf("cannot change %s: %w", h.Config, err)
		}
	}
	return nil
}

func (h Home) edit(before texts, change func(*State) error) (after texts, err error) {
	state, err := h.parse(before)
	if err != nil {
		return after, err
	}
	unchanged, _ := state.Lock.Marshal()
	if err := change(state); err != nil {
		return after, err
	}
	if err := state.Config.Check(); err != nil {
		return after, err
	}
	if after.Config, err = yamlfile.Edit(h.Config, before.Config, state.Config); err != nil {
		return after, err
	}
	if after.Lock, err = state.Lock.Marshal(); bytes.Equal(after.Lock, unchanged) {
		after.Lock = before.Lock
	} else if len(after.Lock) > yamlfile.MaxSize {
		return after, hint.With(fmt.Errorf("%s would be larger than the limit of %d MiB", h.Lock(), yamlfile.MaxSize>>20),
			"remove a server that was added from npm, or push it to a registry and add it from there")
	}
	return after, err
}

// finish writes t to the two files, and removes the journal.
func (h Home) finish(t texts) error {
	for path, text := range map[string][]byte{h.Lock(): t.Lock, h.Config: t.Config} {
		if current, err := readIfPresent(path, yamlfile.MaxSize); err == nil && bytes.Equal(current, text) {
			continue
		}
		if err := atomicfile.Write(path, text, 0o644); err != nil {
			return err
		}
	}
	return os.Remove(h.journal())
}
