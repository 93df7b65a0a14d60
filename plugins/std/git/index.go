package main

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/halter/halter/plugins/std/internal/gitindex"
)

// maxIndex is the size of an index of about two million files.
const maxIndex = 256 << 20

// A stagingArea is git's index.
type stagingArea struct {
	gitindex.Index
	written int64 // in nanoseconds since 1970
}

func (r *repository) readIndex() *stagingArea {
	if r.root == "" {
		fail("%s is a bare repository, with no working files; name the revisions to read", r.gitDir)
	}
	f, err := os.Open(r.gitDir + "/index")
	if isAbsent(err) {
		return &stagingArea{}
	}
	defer must(f, err).Close()
	info := must(f.Stat())
	if info.Size() > maxIndex {
		fail("the index is larger than %d MiB; use git in a shell", maxIndex>>20)
	}
	data := make([]byte, info.Size())
	must(io.ReadFull(f, data))
	index, err := gitindex.Parse(data)
	if errors.Is(err, gitindex.ErrUnsupported) {
		fail("%w, which this plugin cannot read; use git in a shell", err)
	} else if err != nil {
		fail("%w; git status in a shell says more", err)
	}
	return &stagingArea{index, info.ModTime().UnixNano()}
}

// stagedFile returns what a commit would hold, given the entries of one file. In a conflict, that is our side.
func stagedFile(entries gitindex.Entries) file {
	const ours = 2
	for i := range entries {
		if e := &entries[i]; (e.Stage == 0 || e.Stage == ours) && !e.IntentToAdd {
			return file{path: e.Name, mode: e.Mode, id: e.Hash}
		}
	}
	return file{}
}

// stagedChanges compares a tree with the index.
func (r *repository) stagedChanges(tree hash, index *stagingArea, paths pathspec) (changes []change) {
	add := func(c change) bool {
		changes = append(changes, c)
		return true
	}
	var compare func(folder string, tree hash, entries gitindex.Entries, known gitindex.Folder)
	compare = func(folder string, tree hash, entries gitindex.Entries, known gitindex.Folder) {
		if known.Tree == tree && !tree.IsZero() {
			return
		}
		removed := func(old treeEntry) {
			if name := folder + old.Name; old.Mode == folderMode && paths.reaches(name) {
				r.eachChange(old.Hash, hash{}, name+"/", paths, add)
			} else if old.Mode != folderMode && paths.matches(name) {
				add(change{old: fileOf(name, old)})
			}
		}
		committed := r.tree(tree)
		for name, entries := range entries.Children(folder) {
			var old treeEntry
			for ; len(committed) > 0 && old.Mode == 0 && sortName(committed[0]) <= name; committed = committed[1:] {
				if sortName(committed[0]) == name {
					old = committed[0]
				} else {
					removed(committed[0])
				}
			}
			full := entries[0].Name[:len(folder)+len(name)]
			if inner, isFolder := strings.CutSuffix(full, "/"); isFolder && paths.reaches(inner) {
				compare(full, old.Hash, entries, known.Folder(inner[len(folder):]))
			} else if c := (change{old: fileOf(full, old), new: stagedFile(entries)}); !isFolder && c.isReal() && paths.matches(full) {
				add(c)
			}
		}
		for _, old := range committed {
			removed(old)
		}
	}
	compare("", tree, index.Entries, index.Root)
	return changes
}
