package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

const (
	folderMode    = filemode.Dir
	symlinkMode   = filemode.Symlink
	submoduleMode = filemode.Submodule
)

// A file is one version of a path. The zero value means that the path does not exist.
type file struct {
	path   string
	mode   filemode.FileMode
	id     hash
	onDisk bool // its content is in the working tree, and perhaps in no object
}

func (f file) exists() bool { return f.mode != 0 }

// kind is the mode without its permissions.
func (f file) kind() filemode.FileMode { return f.mode &^ 0o777 }

func (f file) isRegular() bool { return f.kind() == filemode.Regular&^0o777 }

type change struct {
	old, new   file
	similarity int // of a rename, in percent
}

func (c change) path() string { return cmp.Or(c.new.path, c.old.path) }

func (c change) letter() byte {
	switch {
	case !c.old.exists():
		return 'A'
	case !c.new.exists():
		return 'D'
	case c.old.path != c.new.path:
		return 'R'
	case c.old.kind() != c.new.kind():
		return 'T'
	}
	return 'M'
}

// content returns the text that a diff shows for a file. It reports false if the file is larger than maxFile.
func (r *repository) content(f file) (_ string, ok bool) {
	switch {
	case !f.exists():
		return "", true
	case f.mode == submoduleMode:
		return "Subproject commit " + f.id.String() + "\n", true
	case f.onDisk:
		return r.readWorking(f)
	}
	return r.blob(f.id)
}

func looksBinary(text string) bool { return strings.IndexByte(text[:min(len(text), 8000)], 0) >= 0 }

// isReal reports whether the two versions differ.
func (c change) isReal() bool { return c.old.id != c.new.id || c.old.mode != c.new.mode }

// combine returns the result of two lists of changes, one after the other. All three are sorted by path.
func combine(first, second []change) (both []change) {
	for len(first) > 0 && len(second) > 0 {
		switch order := strings.Compare(first[0].path(), second[0].path()); {
		case order < 0:
			both, first = append(both, first[0]), first[1:]
		case order > 0:
			both, second = append(both, second[0]), second[1:]
		default:
			if c := (change{old: first[0].old, new: second[0].new}); c.isReal() {
				both = append(both, c)
			}
			first, second = first[1:], second[1:]
		}
	}
	return slices.Concat(both, first, second)
}

func (r *repository) changesOf(c *commit, paths pathspec) []change {
	return r.findRenames(r.compareTrees(r.parentTree(c), c.Tree, paths))
}

func (r *repository) compareTrees(before, after hash, paths pathspec) []change {
	return slices.Collect(func(yield func(change) bool) { r.eachChange(before, after, "", paths, yield) })
}

func (r *repository) differ(before, after hash, paths pathspec) bool {
	return !r.eachChange(before, after, "", paths, func(change) bool { return false })
}

// eachChange yields the changes in the order of their paths. It returns false if yield stopped it.
func (r *repository) eachChange(before, after hash, folder string, paths pathspec, yield func(change) bool) bool {
	if before == after {
		return true
	}
	for a, b := r.tree(before), r.tree(after); len(a)+len(b) > 0; {
		var x, y treeEntry
		switch {
		case len(a) > 0 && len(b) > 0 && a[0].Name == b[0].Name && (a[0].Mode == folderMode) == (b[0].Mode == folderMode):
			x, y, a, b = a[0], b[0], a[1:], b[1:]
		case len(b) == 0 || len(a) > 0 && sortName(a[0]) < sortName(b[0]):
			x, a = a[0], a[1:]
		default:
			y, b = b[0], b[1:]
		}
		if x == y {
			continue
		}
		name, more := folder+cmp.Or(x.Name, y.Name), true
		if x.Mode == folderMode || y.Mode == folderMode {
			more = !paths.reaches(name) || r.eachChange(x.Hash, y.Hash, name+"/", paths, yield)
		} else if paths.matches(name) {
			more = yield(change{old: fileOf(name, x), new: fileOf(name, y)})
		}
		if !more {
			return false
		}
	}
	return true
}

func fileOf(name string, entry treeEntry) file {
	if entry.Mode == 0 {
		return file{}
	}
	return file{path: name, mode: entry.Mode, id: entry.Hash}
}

// sortName returns the key by which git sorts a folder's entries.
func sortName(entry treeEntry) string {
	if entry.Mode == folderMode {
		return entry.Name + "/"
	}
	return entry.Name
}
