package main

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/halter/halter/plugins/std/internal/page"
)

func refs(r *repository, _ commonInput, out *page.Writer) {
	current := plumbing.NewBranchReferenceName(r.branch())
	for _, name := range r.refNames() {
		if c := r.tip(name); c != nil && !out.Full() {
			mark := " "
			if name == current {
				mark = "*"
			}
			d := r.details(c)
			out.Printf("%s %s %s %s %s\n", mark, name, short(c.Hash), d.Committer.When.Format(time.DateOnly), subject(d))
		}
	}
}

func (r *repository) refNames() (names []plumbing.ReferenceName) {
	must(0, must(r.store.IterReferences()).ForEach(func(ref *plumbing.Reference) error {
		if ref.Name() != plumbing.HEAD {
			names = append(names, ref.Name())
		}
		return nil
	}))
	slices.Sort(names)
	return names
}

// tip returns the commit that a ref leads to, or nil.
func (r *repository) tip(name plumbing.ReferenceName) *commit {
	id := r.readRef(name)
	if id.IsZero() || r.object(r.peel(id, "")).Type != plumbing.CommitObject {
		return nil
	}
	return r.commit(id)
}

// tips returns the commits of all refs, and HEAD's.
func (r *repository) tips() (tips []*commit) {
	for _, name := range append(r.refNames(), plumbing.HEAD) {
		if c := r.tip(name); c != nil {
			tips = append(tips, c)
		}
	}
	return tips
}

// readRef returns the zero id for a ref that does not exist.
func (r *repository) readRef(name plumbing.ReferenceName) hash {
	ref, err := storer.ResolveReference(r.store, name)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return hash{}
	}
	return must(ref, err).Hash()
}

// findRef completes a short name by git's rules.
func (r *repository) findRef(name string) (plumbing.ReferenceName, hash) {
	switch {
	case name == "@", name == "HEAD":
		return plumbing.HEAD, r.readRef(plumbing.HEAD)
	case strings.HasSuffix(name, "_HEAD") && !strings.Contains(name, "/"):
		// FETCH_HEAD and MERGE_HEAD may hold more than one id.
		if words := strings.Fields(readOptional(r.gitDir + "/" + name)); len(words) > 0 {
			return plumbing.ReferenceName(name), plumbing.NewHash(words[0])
		}
	}
	for _, rule := range []string{"*", "refs/*", "refs/tags/*", "refs/heads/*", "refs/remotes/*", "refs/remotes/*/HEAD"} {
		full := plumbing.ReferenceName(strings.Replace(rule, "*", name, 1))
		if strings.HasPrefix(string(full), "refs/") && full.Validate() == nil {
			if id := r.readRef(full); !id.IsZero() {
				return full, id
			}
		}
	}
	return "", hash{}
}

// branch returns the current branch, or "" if HEAD is detached.
func (r *repository) branch() string {
	return strings.TrimPrefix(string(must(r.store.Reference(plumbing.HEAD)).Target()), "refs/heads/")
}

// upstream returns the ref that a branch follows, or "".
func (r *repository) upstream(branch string) string {
	settings := r.config.Section("branch").Subsection(branch)
	remote, merge := settings.Option("remote"), settings.Option("merge")
	if remote == "." || merge == "" {
		return merge
	}
	return "refs/remotes/" + remote + "/" + strings.TrimPrefix(merge, "refs/heads/")
}

// reflog returns the lines of a ref's log, newest first.
func (r *repository) reflog(name plumbing.ReferenceName) []string {
	dir := r.commonDir
	if name == plumbing.HEAD {
		dir = r.gitDir
	}
	lines := slices.Collect(strings.Lines(readOptional(dir + "/logs/" + string(name))))
	slices.Reverse(lines)
	return lines
}
