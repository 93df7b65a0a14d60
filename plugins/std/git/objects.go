package main

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/halter/halter/plugins/std/internal/gitobjects"
)

type treeEntry = gitobjects.TreeEntry

var emptyTree = plumbing.NewHash("4b825dc642cb6eb9a060e54bf8d69288fbee4904")

func (r *repository) object(id hash) gitobjects.Object {
	o, err := r.objects.Read(id)
	if err != nil && errors.Is(err, plumbing.ErrObjectNotFound) {
		fail("the repository lacks the object %s; if it is a partial clone, use git in a shell, which fetches it", id)
	}
	return must(o, err)
}

// data returns the content of a commit, tree or tag.
func (r *repository) data(id hash, kind plumbing.ObjectType) []byte {
	o := r.object(id)
	if o.Type != kind {
		fail("%s is a %s, not a %s", short(id), o.Type, kind)
	}
	return o.Data
}

// An encodedObject is a commit or tag for go-git to decode. Its id is known, and so is not computed again.
type encodedObject struct {
	plumbing.MemoryObject
	id   hash
	data []byte
}

func (o *encodedObject) Hash() hash { return o.id }
func (o *encodedObject) Reader() (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(o.data)), nil
}

func (r *repository) encoded(id hash, kind plumbing.ObjectType) plumbing.EncodedObject {
	o := &encodedObject{id: id, data: r.data(id, kind)}
	o.SetType(kind)
	return o
}

func (r *repository) tag(id hash) *object.Tag {
	return must(object.DecodeTag(r.store, r.encoded(id, plumbing.TagObject)))
}

// blob returns a file's content, unless it is larger than maxFile.
func (r *repository) blob(id hash) (_ string, ok bool) {
	o := r.object(id)
	return string(o.Data), o.Size <= maxFile
}

// treeData returns a folder as git stores it. The zero id is an empty folder.
func (r *repository) treeData(id hash) []byte {
	if id == (hash{}) || id == emptyTree {
		return nil
	}
	return r.data(id, plumbing.TreeObject)
}

// tree returns a folder's entries.
func (r *repository) tree(id hash) []treeEntry {
	const remembered = 256 // a walk reads each tree twice: for a commit, and for that commit's child
	entries, known := r.trees[id]
	if !known {
		if len(r.trees) == remembered {
			clear(r.trees)
		}
		entries = must(gitobjects.ParseTree(r.treeData(id)))
		r.trees[id] = entries
	}
	return entries
}

// A lookupTrail holds the trees that lay on the way to a path, and what was found there.
type lookupTrail struct {
	name  string
	parts []string
	trees []hash
	found file
}

// lookup returns what a tree has at a path, or the zero file. Most commits share a folder on the way with the commit
// that was looked at before, and the search ends at that folder.
func (r *repository) lookup(tree hash, name string) file {
	last := &r.lastLookup
	if last.name != name {
		*last = lookupTrail{name: name, parts: strings.FieldsFunc(name, func(c rune) bool { return c == '/' })}
	}
	at, depth := treeEntry{Mode: folderMode, Hash: tree}, 0
	for ; depth < len(last.parts) && at.Mode == folderMode; depth++ {
		if depth == len(last.trees) {
			last.trees = append(last.trees, at.Hash)
		} else if last.trees[depth] == at.Hash {
			return last.found
		}
		last.trees[depth] = at.Hash
		at = must(gitobjects.FindInTree(r.treeData(at.Hash), last.parts[depth]))
	}
	if last.trees, last.found = last.trees[:depth], fileOf(name, at); depth < len(last.parts) {
		last.found = file{}
	}
	return last.found
}
