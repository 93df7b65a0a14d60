package main

import (
	"cmp"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/halter/halter/plugins/std/internal/page"
)

type showInput struct {
	Revision string   `json:"revision" default:"HEAD" max:"1000" description:"A commit or tag, such as HEAD~2 or v1.0; or REVISION:PATH for a file or folder, such as main:src/app.go."`
	Paths    []string `json:"paths,omitempty" max:"100" description:"Only the changes of these files, folders or patterns such as *.go."`
	style
	commonInput
}

func show(r *repository, in showInput, out *page.Writer) {
	o := r.object(r.resolve(cmp.Or(in.Revision, "HEAD")))
	for o.Type() == plumbing.TagObject {
		tag := must(object.DecodeTag(r.store, o))
		out.Printf("tag %s\nTagger: %s\nDate:   %s\n\n%s\n", tag.Name, &tag.Tagger, tag.Tagger.When.Format(dateLayout), tag.Message)
		o = r.object(tag.Target)
	}
	switch o.Type() {
	case plumbing.CommitObject:
		c := r.commit(o.Hash())
		r.printCommit(out, c, r.changesOf(c, r.pathspec(in.Paths)), in.style)
	case plumbing.TreeObject:
		out.Printf("tree %s\n\n", in.Revision)
		for _, entry := range r.tree(o.Hash()) {
			out.Print(sortName(entry) + "\n")
		}
	default:
		text, ok := r.blob(o.Hash())
		if !ok || looksBinary(text) {
			fail("%s has %d bytes, and is binary or larger than %d MiB; use git in a shell", in.Revision, o.Size(), maxFile>>20)
		}
		out.Print(text)
	}
}
