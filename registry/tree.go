package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/filetree"
	"github.com/halter/halter/registry/internal/oci"
)

var errNoTree = errors.New("the package has no installed files")

// PackTree makes a package that has a tree in place of a module. A tree is a folder of installed files: up to 500,000
// entries and 4 GiB, or 1 GiB once compressed. The same names, content and executable bits always give the same
// digest. Links that lead outside the folder are left out.
func PackTree(ctx context.Context, dir string, metadata []byte, annotations map[string]string) (*Artifact, error) {
	tree, err := filetree.Pack(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot pack the installed files: %w", err)
	}
	return pack(nil, metadata, tree, annotations)
}

// Repack makes a package of a's tree and other metadata.
func (a *Artifact) Repack(metadata []byte, annotations map[string]string) (*Artifact, error) {
	var tree bytes.Buffer
	if err := a.WriteTree(&tree); err != nil {
		return nil, err
	}
	return pack(nil, metadata, tree.Bytes(), annotations)
}

// HasTree reports whether the package has installed files, as [PackTree] adds them.
func (a *Artifact) HasTree() bool { return a.tree != nil }

// WriteTree writes the package's tree as a tar archive that is compressed with zstd. It fails if the tree does not
// match its digest.
func (a *Artifact) WriteTree(w io.Writer) error {
	return a.readTree(func(packed io.Reader) error {
		_, err := io.Copy(w, packed)
		return err
	})
}

func (a *Artifact) readTree(read func(io.Reader) error) error {
	if a.tree == nil {
		return errNoTree
	}
	packed, err := a.openTree(*a.tree)
	if err != nil {
		return err
	}
	defer packed.Close()
	return read(packed)
}

// TreeFolder returns the folder that [Artifact.UnpackTree] uses, or "" if the package has no tree.
func (a *Artifact) TreeFolder(cache string) string {
	if a.tree == nil {
		return ""
	}
	return filepath.Join(cache, "v1-"+oci.Hex(a.tree.Digest))
}

// UnpackTree returns a folder within cache that holds the package's tree, which nothing may change. Only the first
// call reads the tree. The folder appears when it is complete and has matched its digest, so any number of goroutines
// and processes may share the cache.
func (a *Artifact) UnpackTree(ctx context.Context, cache string) (string, error) {
	dir := a.TreeFolder(cache)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	err := a.readTree(func(packed io.Reader) error {
		if err := os.MkdirAll(cache, 0o700); err != nil {
			return err
		}
		partial, err := os.MkdirTemp(cache, ".unpacking-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(partial)
		if err := filetree.Unpack(oci.Cancellable(ctx, packed), partial); err != nil {
			// Damage usually shows as a broken archive before the digest is reached.
			if _, damage := io.Copy(io.Discard, oci.Cancellable(ctx, packed)); errors.Is(damage, oci.ErrMismatch) {
				return hint.With(damage, restoreHint)
			}
			return err
		}
		err = os.Rename(partial, dir)
		if _, missing := os.Stat(dir); missing == nil { // Another process may have been quicker.
			return nil
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("cannot unpack the package's installed files: %w", err)
	}
	return dir, nil
}
