package main

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/halter/halter/plugins/std/internal/gitindex"
)

// unstagedChanges compares the index with the tracked files on disk.
func (r *repository) unstagedChanges(index *stagingArea, paths pathspec) (changes []change) {
	var compare func(folder string, entries gitindex.Entries, isPresent bool)
	compare = func(folder string, entries gitindex.Entries, isPresent bool) {
		for name, entries := range entries.Children(folder) {
			last := &entries[len(entries)-1]
			if full := last.Name[:len(folder)+len(name)]; name[len(name)-1] == '/' {
				// As in git, the files of a folder that has become a link count as deleted.
				if inner := full[:len(full)-1]; paths.reaches(inner) {
					compare(full, entries, isPresent && (r.listedFolders[inner] || r.lstat(inner).kind == folderMode))
				}
			} else if paths.matches(full) {
				c := change{old: stagedFile(entries)}
				if isPresent || last.Unwatched {
					c.new = r.workingFile(last, index.written)
				}
				if c.isReal() {
					changes = append(changes, c)
				}
			}
		}
	}
	compare("", index.Entries, true)
	return changes
}

// workingFile returns a tracked file as it is on disk, but with its staged permissions, since WASI reports none.
func (r *repository) workingFile(e *gitindex.Entry, indexWritten int64) file {
	f := file{path: e.Name, mode: e.Mode, id: e.Hash}
	if e.Unwatched {
		return f
	}
	stat := r.lstat(e.Name)
	switch {
	case stat.kind == folderMode && e.Mode == submoduleMode:
		f.id = cmp.Or(r.submodule(e.Name).head, f.id)
		return f
	case stat.kind == symlinkMode:
		f.mode = symlinkMode
	case stat.kind != filemode.Regular:
		return file{}
	case !f.isRegular() && r.config.Section("core").Option("symlinks") != "false":
		f.mode = filemode.Regular
	}
	// Trust the timestamp only if it is older than the index. Otherwise the file may have changed again in
	// the same tick.
	if f.mode == e.Mode && uint32(stat.size) == e.Size && stat.modified == e.Modified && e.Modified < indexWritten {
		return f
	}
	f.onDisk = true
	if text, ok := r.readWorking(f); ok {
		f.id = plumbing.ComputeHash(plumbing.BlobObject, []byte(text))
		return f
	}
	large := must(os.Open(r.root + "/" + e.Name))
	defer large.Close()
	hasher := plumbing.NewHasher(plumbing.BlobObject, stat.size)
	must(io.Copy(hasher, large))
	f.id = hasher.Sum()
	return f
}

// readWorking returns a working file as git would stage it, unless it is larger than maxFile.
func (r *repository) readWorking(f file) (_ string, ok bool) {
	name := r.root + "/" + f.path
	if info := must(os.Lstat(name)); info.Mode()&fs.ModeSymlink != 0 {
		return must(os.Readlink(name)), true
	} else if info.Size() > maxFile {
		return "", false
	}
	text := string(must(os.ReadFile(name)))
	if strings.Contains(text, "\r\n") && r.convertsLineEnds(f.path, text) {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text, true
}

func (r *repository) convertsLineEnds(name, text string) bool {
	setting, automatic := r.attribute(name, "text"), r.config.Section("core").Option("autocrlf")
	switch {
	case setting == set, setting == "" && r.attribute(name, "eol") != "":
		return true
	case setting == unset, setting == "" && automatic != "true" && automatic != "input", looksBinary(text):
		return false
	}
	// A file that was committed with CRLF keeps it.
	committed, _ := r.content(r.lookup(r.headTree(), name))
	return !strings.Contains(committed, "\r\n")
}
