package registry

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/formatversion"
	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/wasmartifact"
)

const storeVersion = 1

// A Store holds blobs by digest in a folder. Any number of goroutines and processes may share it.
// Reads take no lock and write nothing.
type Store struct {
	dir          string
	checkVersion func() error
}

// OpenStore returns the store in dir. It does not touch the disk; the first write creates the folder.
func OpenStore(dir string) *Store {
	return &Store{dir, sync.OnceValue(func() error { return formatversion.Check(dir, storeVersion) })}
}

func (s *Store) blobs() string             { return filepath.Join(s.dir, "blobs", "sha256") }
func (s *Store) staging() string           { return filepath.Join(s.dir, "staging") }
func (s *Store) path(digest string) string { return filepath.Join(s.blobs(), oci.Hex(digest)) }

// Blob returns the content with a digest, checked on every read. For a missing blob the error is
// [fs.ErrNotExist].
func (s *Store) Blob(digest string) ([]byte, error) {
	if err := oci.CheckDigest(digest); err != nil {
		return nil, err
	}
	if err := s.checkVersion(); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(s.path(digest))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = missingBlob(digest)
	case err != nil:
		return nil, err
	case oci.Digest(data) != digest:
		err = fmt.Errorf("%s was changed in the package store, and %w", digest, oci.ErrMismatch)
	default:
		return data, nil
	}
	return nil, hint.With(err, restoreHint)
}

// open is the [oci.Opener] of the store.
func (s *Store) open(d oci.Descriptor) (io.ReadCloser, error) {
	file, err := os.Open(s.path(d.Digest))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.With(missingBlob(d.Digest), restoreHint)
	} else if err != nil {
		return nil, err
	}
	return oci.Verified(file, d), nil
}

const restoreHint = "run `halter sync` to restore it"

func missingBlob(digest string) error {
	return fmt.Errorf("%s is missing from the package store: %w", digest, fs.ErrNotExist)
}

// Artifact returns a package that was stored with [Stage.PutArtifact]. Its tree, if it has one, stays on the disk,
// and is checked whenever it is read.
func (s *Store) Artifact(digest string) (*Artifact, error) {
	g, err := s.graph(digest)
	if err != nil {
		return nil, err
	}
	return readArtifact(g, func(d oci.Descriptor, limit int64) ([]byte, error) {
		data, err := s.Blob(d.Digest)
		if int64(len(data)) > limit {
			return nil, oci.TooLarge(d.Digest, limit)
		}
		return data, err
	}, s.open)
}

// ModuleDigest returns the digest of a package's module without reading the module. It returns "" if the module is not a layer
// of its own, or if [Store.Artifact] would fail to read the manifest.
func (s *Store) ModuleDigest(digest string) string {
	g, err := s.graph(digest)
	if err != nil {
		return ""
	}
	return wasmartifact.ModuleDigest(g)
}

func (s *Store) graph(digest string) (*oci.Graph, error) {
	root, err := s.Blob(digest)
	if err != nil {
		return nil, err
	}
	g, err := oci.Walk(root, s.Blob)
	if err != nil {
		return nil, fmt.Errorf("reading %s from the package store: %w", digest, err)
	}
	return g, nil
}

// Prune removes every blob except those in keep and those that a kept manifest refers to. The caller must make
// sure that no other process has committed blobs without yet recording that it needs them.
func (s *Store) Prune(keep ...string) error {
	return s.locked(func() error {
		s.removeDeadStages()
		unneeded, err := s.Unneeded(keep...)
		for digest := range unneeded {
			err = errors.Join(err, os.Remove(s.path(digest)))
		}
		return err
	})
}

// Unneeded returns the size of each blob that [Store.Prune] would remove, by digest.
func (s *Store) Unneeded(keep ...string) (map[string]int64, error) {
	if err := s.checkVersion(); err != nil {
		return nil, err
	}
	needed, err := s.needed(keep)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.blobs())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, e := range entries {
		if digest := "sha256:" + e.Name(); !needed[digest] && oci.CheckDigest(digest) == nil {
			if info, err := e.Info(); err == nil {
				sizes[digest] = info.Size()
			}
		}
	}
	return sizes, nil
}

// needed returns keep and all that it refers to. It reads each manifest only once, because indexes can list one
// another along exponentially many paths.
func (s *Store) needed(keep []string) (map[string]bool, error) {
	needed, read := map[string]bool{}, map[string]bool{}
	for queue := slices.Clone(keep); len(queue) > 0; queue = queue[1:] {
		digest := queue[0]
		if read[digest] {
			continue
		}
		needed[digest], read[digest] = true, true
		raw, err := s.Blob(digest)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, oci.ErrMismatch) {
			continue // restoring this manifest will also restore what it refers to
		} else if err != nil {
			return nil, err
		}
		m, err := oci.Parse(raw)
		if err != nil {
			continue // this is not a manifest, so it refers to nothing
		}
		for _, d := range m.Blobs() {
			needed[d.Digest] = true
		}
		for _, d := range m.Manifests {
			queue = append(queue, d.Digest)
		}
		// The module of a container image is also stored unpacked, under a digest that no manifest names.
		if slices.Contains(keep, digest) && !slices.ContainsFunc(m.Layers, wasmartifact.IsModule) {
			if a, err := s.Artifact(digest); err == nil {
				needed[oci.Digest(a.Module)] = true
			}
		}
	}
	return needed, nil
}

// locked runs change while no other process or goroutine changes the store.
func (s *Store) locked(change func() error) error {
	if err := formatversion.CheckOrRecord(s.dir, storeVersion); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(s.blobs(), 0o700), os.MkdirAll(s.staging(), 0o700)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.dir, "lock"))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("locking the package store: %w", err)
	}
	defer lock.Close()
	return change()
}
