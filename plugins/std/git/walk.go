package main

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/halter/halter/plugins/std/internal/gitobjects"
)

type commit struct {
	gitobjects.Commit
	Hash    hash
	details *object.Commit // nil until they are needed
}

// commit returns the commit that an id names, directly or through a tag. The same commit is always the same pointer.
func (r *repository) commit(id hash) *commit {
	if c := r.commits[id]; c != nil {
		return c
	}
	c := new(commit)
	if !r.readCommit(c, id) {
		return r.commit(r.peel(id, "commit"))
	}
	r.commits[id] = c
	return c
}

// readCommit reports false if the id names another kind of object.
func (r *repository) readCommit(into *commit, id hash) bool {
	var inGraph bool
	if into.Commit, inGraph = r.graph.Commit(id); !inGraph {
		o := r.object(id)
		if o.Type != plumbing.CommitObject {
			return false
		}
		into.Commit = must(gitobjects.ParseCommit(o.Data))
	}
	if into.Hash = id; r.shallow[id] {
		into.Parents = nil
	}
	return true
}

// details returns a commit with its author and message.
func (r *repository) details(c *commit) *object.Commit {
	if c.details == nil {
		c.details = must(object.DecodeCommit(r.store, r.encoded(c.Hash, plumbing.CommitObject)))
	}
	return c.details
}

func (c *commit) time() time.Time { return time.Unix(c.Date, 0) }

func (r *repository) parents(c *commit) (parents []*commit) {
	for _, id := range c.Parents {
		parents = append(parents, r.commit(id))
	}
	return parents
}

// parentTree returns the tree that a commit's changes start from.
func (r *repository) parentTree(c *commit) hash {
	if len(c.Parents) == 0 {
		return hash{}
	}
	return r.commit(c.Parents[0]).Tree
}

// A queue returns the newest commit first. Commits with the same date come out in the order they were added.
type queue []*commit

func (q *queue) push(c *commit) {
	at := sort.Search(len(*q), func(i int) bool { return (*q)[i].Date >= c.Date })
	*q = slices.Insert(*q, at, c)
}

func (q *queue) pop() *commit {
	c := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return c
}

// A walk finds the commits that can be reached from include and not from exclude.
type walk struct {
	*repository
	include, exclude []*commit
	paths            pathspec // selects commits that change these paths, with git's simplification of history
	firstParent      bool
	since            time.Time
	deadline         time.Time // if set and nothing is excluded, the walk stops then, and the queue holds the rest

	queue          queue
	timedOut       bool
	seen, excluded map[*commit]bool
}

// add reads one word of a git log command line.
func (w *walk) add(word string) {
	from, dots, to := splitRange(word)
	switch {
	case word == "--all":
		w.include = append(w.include, w.tips()...)
	case dots == "..":
		w.exclude, w.include = append(w.exclude, w.resolveCommit(from)), append(w.include, w.resolveCommit(to))
	case dots == "...":
		a, b := w.resolveCommit(from), w.resolveCommit(to)
		w.exclude, w.include = append(w.exclude, w.mergeBases(a, b)...), append(w.include, a, b)
	case word[0] == '^':
		w.exclude = append(w.exclude, w.resolveCommit(word[1:]))
	case strings.HasSuffix(word, "^!"):
		c := w.resolveCommit(strings.TrimSuffix(word, "^!"))
		w.exclude, w.include = append(w.exclude, w.parents(c)...), append(w.include, c)
	case strings.HasSuffix(word, "^@"):
		w.include = append(w.include, w.parents(w.resolveCommit(strings.TrimSuffix(word, "^@")))...)
	default:
		w.include = append(w.include, w.resolveCommit(word))
	}
}

// commits yields the commits that the walk finds, newest first.
func (w *walk) commits(yield func(*commit) bool) {
	w.seen, w.excluded = map[*commit]bool{}, map[*commit]bool{}
	for _, c := range slices.Concat(w.exclude, w.include) {
		w.enqueue(c)
	}
	for _, c := range w.exclude {
		w.excludeAncestors(c)
	}
	// A commit may turn out to be excluded after it was visited. Like git, go on for a few more commits, in
	// case their dates are wrong.
	const grace = 5
	var found []*commit
	for idle := 0; len(w.queue) > 0 && idle < grace; {
		if w.timedOut = !w.deadline.IsZero() && len(w.exclude) == 0 && time.Now().After(w.deadline); w.timedOut {
			return
		}
		c := w.queue.pop()
		switch {
		case w.excluded[c]:
			for _, parent := range w.parents(c) {
				w.enqueue(parent)
				w.excludeAncestors(parent)
			}
			idle++
			if len(found) > 0 && c.Date >= found[len(found)-1].Date ||
				slices.ContainsFunc(w.queue, func(c *commit) bool { return !w.excluded[c] }) {
				idle = 0
			}
		case c.time().Before(w.since), !w.visit(c):
		case len(w.exclude) > 0:
			found = append(found, c)
		case !yield(c):
			return
		}
	}
	for _, c := range found {
		if !w.excluded[c] && !yield(c) {
			return
		}
	}
}

// rest returns the revisions from which a walk that timed out would go on.
func (w *walk) rest() string {
	var ids []string
	for _, c := range slices.Backward(w.queue) {
		ids = append(ids, short(c.Hash))
	}
	return strings.Join(ids, " ")
}

func (w *walk) enqueue(c *commit) {
	if !w.seen[c] {
		w.seen[c] = true
		w.queue.push(c)
	}
}

// excludeAncestors excludes a commit, and those of its ancestors that the walk has reached.
func (w *walk) excludeAncestors(c *commit) {
	w.excluded[c] = true
	for todo := []*commit{c}; len(todo) > 0; todo = todo[1:] {
		for _, parent := range w.parents(todo[0]) {
			if !w.excluded[parent] && w.seen[parent] {
				todo = append(todo, parent)
			}
			w.excluded[parent] = true
		}
	}
}

// visit queues the parents that the walk must follow, and reports whether the commit belongs in the result.
func (w *walk) visit(c *commit) (matters bool) {
	parents := w.parents(c)
	if w.firstParent {
		parents = parents[:min(len(parents), 1)]
	}
	matters = w.paths.isEverything() || len(parents) == 0 && w.differ(hash{}, c.Tree, w.paths)
	if !w.paths.isEverything() {
		for _, parent := range parents {
			if w.differ(parent.Tree, c.Tree, w.paths) {
				matters = true
			} else if !w.excluded[parent] || slices.Contains(w.exclude, parent) {
				parents, matters = []*commit{parent}, false
				break
			}
		}
	}
	for _, parent := range parents {
		w.enqueue(parent)
	}
	return matters
}

// mergeBases returns the common ancestors where the two histories meet, newest first.
func (r *repository) mergeBases(a, b *commit) (bases []*commit) {
	const fromA, fromB, belowBase = 1, 2, 4
	marks := map[*commit]int{}
	var q queue
	mark := func(c *commit, with int) {
		if marks[c]&with != with {
			marks[c] |= with
			q.push(c)
		}
	}
	mark(a, fromA)
	mark(b, fromB)
	for slices.ContainsFunc(q, func(c *commit) bool { return marks[c]&belowBase == 0 }) {
		c := q.pop()
		with := marks[c]
		if with == fromA|fromB {
			bases, with = append(bases, c), with|belowBase
		}
		for _, parent := range r.parents(c) {
			mark(parent, with)
		}
	}
	return slices.DeleteFunc(bases, func(c *commit) bool { return marks[c]&belowBase != 0 })
}
