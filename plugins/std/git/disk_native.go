//go:build !wasip1

package main

import (
	"io/fs"
	"os"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// A disk looks at the working tree. This one serves the tests that run without Wasm.
type disk struct{ root string }

var kinds = map[fs.FileMode]filemode.FileMode{0: filemode.Regular, fs.ModeDir: folderMode, fs.ModeSymlink: symlinkMode}

func (*disk) close() {}

func (d *disk) lstat(name string) (fileStat, error) {
	info, err := os.Lstat(d.root + "/" + name)
	if err != nil {
		return fileStat{}, err
	}
	return fileStat{kinds[info.Mode().Type()], info.Size(), info.ModTime().UnixNano()}, nil
}

func (d *disk) list(folder string) (entries []folderEntry, err error) {
	found, err := os.ReadDir(d.root + "/" + folder)
	for _, entry := range found {
		entries = append(entries, folderEntry{entry.Name(), kinds[entry.Type()]})
	}
	return entries, err
}
