package main

import (
	"errors"
	"io/fs"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// A fileStat describes what is at a path in the working tree.
type fileStat struct {
	kind     filemode.FileMode // a folder, a link or a regular file; zero for anything else, or nothing
	size     int64
	modified int64 // in nanoseconds since 1970
}

// A folderEntry is a name in a folder of the working tree.
type folderEntry struct {
	name string
	kind filemode.FileMode // as in a fileStat
}

func (r *repository) lstat(name string) fileStat {
	stat, err := r.disk.lstat(name)
	if err != nil && isAbsent(err) {
		return fileStat{}
	} else if err != nil && !utf8.ValidString(name) {
		fail("the tracked name %q is not UTF-8, so a plugin cannot look at the file; use git in a shell", name)
	}
	return must(stat, err)
}

// list returns nothing for a folder that is gone or may not be read.
func (r *repository) list(folder string) []folderEntry {
	entries, err := r.disk.list(folder)
	if err != nil && (isAbsent(err) || errors.Is(err, fs.ErrPermission)) {
		return nil
	}
	return must(entries, err)
}
