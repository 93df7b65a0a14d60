package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/robustio"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/registry/internal/oci"
)

// A Stage collects blobs that appear in the store only once they are committed. It must end with Commit or
// Discard. If its process is killed, a later Stage or Prune removes the blobs. It is not safe for concurrent use.
type Stage struct {
	store  *Store
	dir    string
	alive  *flock.Flock // held until the stage ends, and then nil
	staged map[string]bool
	added  map[string]fs.FileInfo // the files that Commit added, which the store did not have before
}

var errStageEnded = errors.New("the stage was already committed or discarded")

// Stage starts a change of the store.
func (s *Store) Stage() (*Stage, error) {
	st := &Stage{store: s, staged: map[string]bool{}, added: map[string]fs.FileInfo{}}
	err := s.locked(func() (err error) {
		s.removeDeadStages()
		if st.dir, err = os.MkdirTemp(s.staging(), ""); err != nil {
			return err
		}
		st.alive = stageLock(st.dir)
		return st.alive.Lock()
	})
	if err != nil {
		return nil, err
	}
	return st, nil
}

func stageLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "lock")) }

// removeDeadStages removes the stages of dead processes. Whatever it cannot remove is tried again next time.
func (s *Store) removeDeadStages() {
	entries, _ := os.ReadDir(s.staging())
	for _, e := range entries {
		dir := filepath.Join(s.staging(), e.Name())
		lock := stageLock(dir)
		if dead, _ := lock.TryLock(); dead {
			lock.Close()
			_ = os.RemoveAll(dir)
		}
	}
}

// Put stages a blob and returns its digest.
func (st *Stage) Put(blob []byte) (string, error) {
	if st.alive == nil {
		return "", errStageEnded
	}
	digest := oci.Digest(blob)
	if !st.staged[digest] {
		if err := atomicfile.WritePrivate(filepath.Join(st.dir, oci.Hex(digest)), blob); err != nil {
			return "", fmt.Errorf("writing to the package store: %w", err)
		}
		st.staged[digest] = true
	}
	return digest, nil
}

// PutArtifact stages all of a. However the package is laid out, [Store.Blob] will also return its Module and its
// Metadata under their own digests.
func (st *Stage) PutArtifact(a *Artifact) error {
	if a.graph == nil {
		return errHandMade
	}
	all := slices.Collect(maps.Values(a.blobs))
	for _, n := range a.graph.Nodes {
		all = append(all, n.Raw)
	}
	if len(a.Module) > 0 {
		all = append(all, a.Module)
	}
	for _, blob := range all {
		if _, err := st.Put(blob); err != nil {
			return err
		}
	}
	if a.tree == nil || st.staged[a.tree.Digest] {
		return nil
	}
	if err := atomicfile.StreamPrivate(filepath.Join(st.dir, oci.Hex(a.tree.Digest)), a.WriteTree); err != nil {
		return fmt.Errorf("writing to the package store: %w", err)
	}
	st.staged[a.tree.Digest] = true
	return nil
}

// Commit moves the staged blobs into the store, replacing any damaged copies. If it fails, call Discard.
func (st *Stage) Commit() error {
	if st.alive == nil {
		return errStageEnded
	}
	return st.store.locked(func() error {
		defer st.end()
		for digest := range st.staged {
			target := st.store.path(digest)
			_, missing := os.Lstat(target)
			// An intact copy is replaced too. The stage that added that copy then sees a different file, and its Discard
			// leaves the blob alone.
			if err := robustio.Rename(filepath.Join(st.dir, oci.Hex(digest)), target); err != nil {
				if _, unsound := st.store.Blob(digest); unsound != nil { // Windows does not replace an open file
					return fmt.Errorf("writing to the package store: %w", err)
				}
			}
			if info, err := os.Lstat(target); err == nil && missing != nil {
				st.added[target] = info
			}
		}
		atomicfile.SyncFolder(st.store.blobs())
		return nil
	})
}

// Discard drops the staged blobs. After Commit, it removes the blobs that were new to the store, unless another
// stage has committed them since. So do not defer Discard if the Commit should last. Whatever it cannot remove is
// left for [Store.Prune].
func (st *Stage) Discard() {
	st.end()
	if len(st.added) == 0 {
		return
	}
	_ = st.store.locked(func() error {
		for path, ours := range st.added {
			if now, err := os.Lstat(path); err == nil && os.SameFile(ours, now) && ours.ModTime().Equal(now.ModTime()) {
				_ = os.Remove(path)
			}
		}
		return nil
	})
	clear(st.added)
}

func (st *Stage) end() {
	if st.alive != nil {
		st.alive.Close()
		st.alive = nil
		_ = os.RemoveAll(st.dir)
	}
}
