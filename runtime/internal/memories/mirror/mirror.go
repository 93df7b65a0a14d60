// Package mirror gives a sandbox a copy of /memories and /skills, and stores what its commands change.
//
// The copy is brought up to date before a command, which counts as the shell's read. Afterwards each
// changed file is stored if the database still has the version that was copied.
package mirror

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/memories"
)

// patience is how long a command waits for the right to store. The timeout breaks a deadlock between two commands.
const patience = 5 * time.Second

// A Mirror is the copy of one sandbox. It is safe for concurrent use.
type Mirror struct {
	dir string
	// mounted lists the folders that always exist. folders lists those of them that are not inside another.
	mounted, folders []string
	storing          chan struct{}
	// renews is set if a changed memory gets a new file. On macOS, Docker's own virtual machine manager keeps serving
	// the old content of a file that is overwritten.
	renews bool

	mu      sync.Mutex
	lock    *flock.Flock // held while the copy exists
	disk    disk
	watcher *watcher
	closed  bool
	// held is set while a command has the right to store.
	held bool

	// These are for a copy on a volume.
	remote      *files.Remote
	epoch       int64
	fingerprint string

	filled   bool
	clock    store.Clock
	packaged map[string]memories.Skill
	copies   map[string]*copied
	// outdated holds the paths that changed in the database since they were copied.
	outdated map[string]bool
	// unstorable has the files that could not be stored, and stay as the shell left them.
	unstorable map[string]stamp
}

// A disk is the back end that holds the copy.
type disk interface {
	files.LinkFS
	Permit(ctx context.Context, name string, perm fs.FileMode) error
}

// New returns a mirror of some folders, which may nest. It will keep them in a folder of its own in
// parent, and touches nothing yet.
func New(parent string, folders []string) *Mirror {
	outermost := slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
		return slices.ContainsFunc(folders, func(other string) bool { return other != folder && memoryfile.Within(folder, other) })
	})
	return &Mirror{
		dir: filepath.Join(parent, rand.Text()), mounted: folders, folders: outermost, storing: make(chan struct{}, 1),
		copies: map[string]*copied{}, outdated: map[string]bool{}, unstorable: map[string]stamp{}, renews: runtime.GOOS == "darwin",
	}
}

// Dir returns the folder that holds the copy. Each path lies in it under its own name.
func (m *Mirror) Dir() string { return filepath.Join(m.dir, "files") }

func (m *Mirror) shows(path string) bool {
	return slices.ContainsFunc(m.folders, func(folder string) bool { return memoryfile.Within(path, folder) })
}

// A Visit is one command's use of the copy.
type Visit struct {
	mirror *Mirror
	view   *memories.View
	stores bool
	epoch  int64
	// Private is set if the copy holds anything from the database.
	Private bool
	// Postponed is set by Leave if another command has the right to store, and will store this command's changes too.
	Postponed bool
}

// Enter brings the copy up to date for a command. Commands that run at once share the copy. Those that
// are known to use it run one after another, so that each learns what became of its own changes.
func (m *Mirror) Enter(ctx context.Context, view *memories.View, uses bool) (*Visit, error) {
	v := &Visit{mirror: m, view: view}
	if uses {
		select {
		case m.storing <- struct{}{}:
			v.stores = true
		case <-time.After(patience):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	v.epoch = m.epoch
	err := m.open(ctx)
	if err == nil && !m.held {
		err = m.refresh(ctx, view)
	}
	m.held, v.Private = m.held || v.stores, m.clock != store.Clock{}
	if err != nil {
		v.endTurn()
		return nil, err
	}
	return v, nil
}

func (v *Visit) endTurn() {
	if v.stores {
		v.mirror.held = false
		<-v.mirror.storing
	}
}

// Leave stores what has changed, unless another command has the right to store and will do it.
// It returns the paths that it stored, and the changes that it could not store.
func (v *Visit) Leave(ctx context.Context) (stored []string, refused []Refusal) {
	m := v.mirror
	m.mu.Lock()
	defer m.mu.Unlock()
	defer v.endTurn()
	if v.Postponed = m.held && !v.stores; m.closed || v.Postponed {
		return nil, nil
	} else if m.remote != nil {
		return v.commitRemote(context.WithoutCancel(ctx))
	}
	return m.commit(context.WithoutCancel(ctx), v.view)
}

func (m *Mirror) open(ctx context.Context) error {
	switch {
	case m.closed:
		return errors.New("the sandbox was closed")
	case m.disk != nil:
		return nil
	case m.remote != nil:
		return m.openRemote(ctx)
	}
	sweep(filepath.Dir(m.dir))
	if m.lock == nil {
		m.lock = flock.New(filepath.Join(m.dir, lockFile))
	}
	if err := cmp.Or(os.MkdirAll(m.dir, 0o700), m.lock.Lock()); err != nil {
		return err
	}
	for _, folder := range m.mounted {
		if err := os.MkdirAll(filepath.Join(m.Dir(), folder), 0o755); err != nil {
			return err
		}
	}
	dir, err := files.OpenUnguarded(m.Dir())
	if err == nil {
		m.disk = dir
	}
	return err
}

// Close deletes the copy.
func (m *Mirror) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	if dir, ok := m.disk.(*files.Dir); ok {
		m.watcher.close()
		_ = dir.Close()
	} else if m.remote != nil {
		m.closeRemote()
	}
	if m.lock != nil {
		_ = m.lock.Close()
		_ = files.RemoveAll(m.dir) // If this fails, a later sweep deletes the copy.
	}
}

const lockFile = "lock"

// sweep deletes the copies that dead harnesses left. It spares new copies, which may not be locked yet.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		lock := flock.New(filepath.Join(dir, lockFile))
		if free, _ := lock.TryLock(); free {
			_ = lock.Close()
			_ = files.RemoveAll(dir)
		}
	}
}
