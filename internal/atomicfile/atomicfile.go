// Package atomicfile replaces files so that a reader, or a crash, sees the old or the new whole.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path, and returns once the data is on disk. An existing file keeps
// its mode, and a symbolic link keeps pointing at it; a new file gets perm.
func Write(path string, data []byte, perm fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		perm = info.Mode().Perm()
	}
	return publish(path, data, perm, os.Rename)
}

// Create is Write for a file that must not exist yet. Of several racing callers one wins, and the
// others get fs.ErrExist.
func Create(path string, data []byte, perm fs.FileMode) error {
	return publish(path, data, perm, os.Link)
}

func publish(path string, data []byte, perm fs.FileMode, place func(from, to string) error) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, "."+filepath.Base(path)+".tmp*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Chmod(perm), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := place(f.Name(), path); err != nil {
		return err
	}
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync() // not every system can sync a folder
		_ = d.Close()
	}
	return nil
}
