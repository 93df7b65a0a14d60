package main

import (
	"cmp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/halter/halter/plugins/std/internal/page"
)

type diffInput struct {
	Revision string   `json:"revision,omitempty" max:"1000" description:"One revision, such as HEAD, to compare with the working files; A..B to compare two; or main...topic for what topic changed since it left main."`
	Staged   bool     `json:"staged,omitempty" description:"Compare HEAD, or the one revision, with what is staged."`
	Paths    []string `json:"paths,omitempty" max:"100" description:"Only these files, folders or patterns such as *.go. One that starts with :! is left out."`
	style
	commonInput
}

func diff(r *repository, in diffInput, out *page.Writer) {
	paths := r.pathspec(in.Paths)
	var changes []change
	switch trees := r.treesToCompare(in.Revision); {
	case len(trees) > 2, len(trees) == 2 && in.Staged:
		fail("give at most two revisions, or one with staged")
	case len(trees) == 2:
		changes = r.compareTrees(trees[0], trees[1], paths)
	case in.Staged:
		changes = r.stagedChanges(append(trees, r.headTree())[0], r.readIndex(), paths)
	case len(trees) == 1:
		index := r.readIndex()
		changes = combine(r.stagedChanges(trees[0], index, paths), r.unstagedChanges(index, paths))
	default:
		changes = r.unstagedChanges(r.readIndex(), paths)
	}
	r.printChanges(out, r.findRenames(changes), in.style)
}

func (r *repository) treesToCompare(revisions string) (trees []hash) {
	for word := range strings.FieldsSeq(revisions) {
		switch from, dots, to := splitRange(word); dots {
		case "":
			trees = append(trees, r.peel(r.resolve(word), "tree"))
		case "..":
			trees = append(trees, r.peel(r.resolve(from), "tree"), r.peel(r.resolve(to), "tree"))
		default:
			bases := r.mergeBases(r.resolveCommit(from), r.resolveCommit(to))
			if len(bases) == 0 {
				fail("%s and %s have no common ancestor here; compare them with two dots", from, to)
			}
			trees = append(trees, bases[0].Tree, r.resolveCommit(to).Tree)
		}
	}
	return trees
}

func (r *repository) headTree() hash {
	if head := r.tip("HEAD"); head != nil {
		return head.Tree
	}
	return hash{}
}

type showInput struct {
	Revision string   `json:"revision" default:"HEAD" max:"1000" description:"A commit or tag, such as HEAD~2 or v1.0; or REVISION:PATH for a file or folder, such as main:src/app.go."`
	Paths    []string `json:"paths,omitempty" max:"100" description:"Only the changes of these files, folders or patterns such as *.go."`
	style
	commonInput
}

func show(r *repository, in showInput, out *page.Writer) {
	id := r.resolve(cmp.Or(in.Revision, "HEAD"))
	for r.object(id).Type == plumbing.TagObject {
		tag := r.tag(id)
		out.Printf("tag %s\nTagger: %s\nDate:   %s\n\n%s\n", tag.Name, &tag.Tagger, tag.Tagger.When.Format(dateLayout), tag.Message)
		id = tag.Target
	}
	switch o := r.object(id); o.Type {
	case plumbing.CommitObject:
		c := r.commit(id)
		r.printCommit(out, c, r.changesOf(c, r.pathspec(in.Paths)), in.style)
	case plumbing.TreeObject:
		out.Printf("tree %s\n\n", in.Revision)
		for _, entry := range r.tree(id) {
			out.Print(sortName(entry) + "\n")
		}
	default:
		text, ok := r.blob(id)
		if !ok || looksBinary(text) {
			fail("%s has %d bytes, and is binary or larger than %d MiB; use git in a shell", in.Revision, o.Size, maxFile>>20)
		}
		out.Print(text)
	}
}
