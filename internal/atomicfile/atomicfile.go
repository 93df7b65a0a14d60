// Package atomicfile replaces files so that a reader sees either all of the old content or all of the new,
// even after a crash. Each function returns once the content is on disk. Windows cannot replace a file while another
// process reads it, so a rename there is tried for up to two seconds.
package atomicfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/robustio"
)

// Write replaces the content of a file that a person may have set up. An existing file keeps its mode, and a
// symbolic link keeps pointing at the file. A new file gets perm.
func Write(path string, data []byte, perm fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		perm = info.Mode().Perm()
	}
	return publish(path, copyOf(data), perm, robustio.Rename)
}

// Create writes a file that must not exist yet. If several callers race, one wins and the others get fs.ErrExist.
func Create(path string, data []byte, perm fs.FileMode) error {
	return publish(path, copyOf(data), perm, os.Link)
}

// WritePrivate replaces whatever is at path with a file that only its owner can read. It makes missing folders,
// which are private too.
func WritePrivate(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return StreamPrivate(path, copyOf(data))
}

// StreamPrivate is WritePrivate for content that write produces, in a folder that exists. If write fails, path
// is left as it was.
func StreamPrivate(path string, write func(io.Writer) error) error {
	return publish(path, write, 0o600, robustio.Rename)
}

// SyncFolder makes earlier renames into dir survive a power cut, on the systems that can sync a folder.
func SyncFolder(dir string) {
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync()
		_ = d.Close()
	}
}

func copyOf(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, bytes.NewReader(data))
		return err
	}
}

// publish fills a temporary file beside path, and then calls commit to give that file its final name.
func publish(path string, write func(io.Writer) error, perm fs.FileMode, commit func(from, to string) error) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, ".partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err = write(f); err == nil {
		err = errors.Join(f.Chmod(perm), f.Sync())
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := commit(f.Name(), path); err != nil {
		return err
	}
	SyncFolder(dir)
	return nil
}
