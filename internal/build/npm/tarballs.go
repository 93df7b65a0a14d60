package npm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/robustio"
	"golang.org/x/sync/errgroup"

	"github.com/halter/halter/internal/message/hint"
)

// tarballs downloads packages into a folder in which each file is named by its hash.
type tarballs struct {
	dir       string
	temporary bool
	lists     *versionLists
	bytes     atomic.Int64 // the size of this install's tarballs so far
}

func openTarballs(dir string, lists *versionLists) (t *tarballs, err error) {
	t = &tarballs{dir: dir, temporary: dir == "", lists: lists}
	if t.temporary {
		t.dir, err = os.MkdirTemp("", "halter-npm-")
	}
	return t, err
}

func (t *tarballs) close() {
	if t.temporary {
		_ = os.RemoveAll(t.dir)
	}
}

func (t *tarballs) fetchAll(ctx context.Context, nodes []*node, progress func(done, total int64)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	var mu sync.Mutex
	var done int64
	for _, n := range nodes {
		group.Go(func() error {
			if err := t.fetch(ctx, n); err != nil || progress == nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			progress(done, int64(len(nodes)))
			return nil
		})
	}
	return group.Wait()
}

// fetch sets n.file to a checked tarball.
func (t *tarballs) fetch(ctx context.Context, n *node) error {
	if n.bundled || n.file != "" {
		return nil
	}
	m := n.manifest
	address, integrity := m.tarball, m.integrity
	err := errNotFound
	if address == "" {
		// Most registries keep a tarball here, which saves a locked package the request for its list of versions.
		address = fmt.Sprintf("./%s/-/%s-%s.tgz", m.Name, path.Base(m.Name), m.Version)
	}
	if integrity != "" || !n.locked {
		err = t.fetchFrom(ctx, n, address, integrity)
	}
	if n.locked && errors.Is(err, errNotFound) {
		var listed *Manifest
		if listed, err = t.listed(ctx, m); err == nil {
			if integrity == "" {
				integrity = listed.integrity
			}
			err = t.fetchFrom(ctx, n, listed.tarball, integrity)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot download %s: %w", n, err)
	}
	return nil
}

func (t *tarballs) listed(ctx context.Context, m *Manifest) (*Manifest, error) {
	exact, err := parseRequest(m.Name, m.Version)
	if err != nil {
		return nil, err
	}
	return t.lists.pick(ctx, exact)
}

func (t *tarballs) fetchFrom(ctx context.Context, n *node, address, integrity string) error {
	want, ok := parseIntegrity(integrity)
	if !ok {
		return hint.With(errors.New("it has no integrity to be checked against"), "choose another version, or tell the registry's operator")
	}
	file, registry := filepath.Join(t.dir, want.fileName()), t.lists.registry
	// A cached file is checked each time, and replaced if it is damaged.
	cached, err := os.Open(file)
	if err == nil {
		n.integrity, err = want.verify(cached)
		cached.Close()
		_ = os.Chtimes(file, time.Time{}, time.Now()) // The time of its last use decides when it is cleared.
	}
	if err != nil {
		err = registry.get(ctx, n.manifest.Name, address, "*/*", registry.limits.tarball, func(body io.Reader) (err error) {
			n.integrity, err = store(file, body, want)
			return err
		})
	}
	if err != nil {
		return err
	}
	if info, err := os.Stat(file); err == nil && t.bytes.Add(info.Size()) > registry.limits.unpacked {
		return tooManyBytes(registry.limits)
	}
	n.file = file
	return nil
}

// store writes a download to file, which appears only if the download is whole and passes its check.
func store(file string, body io.Reader, want checksum) (integrity string, err error) {
	const advice = "check that halter's cache folder can be written, and that its disk has room"
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", hint.With(err, advice)
	}
	partial, err := os.CreateTemp(filepath.Dir(file), "partial-")
	if err != nil {
		return "", hint.With(err, advice)
	}
	defer os.Remove(partial.Name())
	integrity, err = want.verify(io.TeeReader(body, partial))
	if err := errors.Join(err, partial.Close()); err != nil {
		return "", err
	}
	// On Windows, the rename fails if another download of the same tarball came first and is being read.
	if err := robustio.Rename(partial.Name(), file); err != nil {
		other, openErr := os.Open(file)
		if openErr != nil {
			return "", hint.With(err, advice)
		}
		defer other.Close()
		return want.verify(other)
	}
	return integrity, nil
}
