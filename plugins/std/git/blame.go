package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/halter/halter/plugins/std/internal/gitobjects"
	"github.com/halter/halter/plugins/std/internal/linediff"
	"github.com/halter/halter/plugins/std/internal/page"
)

type blameInput struct {
	Path      string `json:"path" min:"1" description:"The file."`
	Revision  string `json:"revision,omitempty" max:"1000" description:"The commit to read the file in. By default it is the working file."`
	StartLine int    `json:"start_line" min:"1" default:"1" description:"The first line. Fewer lines are faster."`
	EndLine   int    `json:"end_line,omitempty" min:"0" description:"The last line. By default the file's last."`
	commonInput
}

// A suspect is a version of the file that may be the origin of some lines that are not yet attributed.
type suspect struct {
	file
	key   gitobjects.PathKey
	lines []trace // sorted by their number here
}

// A trace pairs a line's number in the blamed file with its number in a suspect.
type trace struct{ final, here int }

type blamer struct {
	*repository
	queue    queue
	suspects map[*commit][]*suspect
	keys     map[string]gitobjects.PathKey
}

func blame(r *repository, in blameInput, out *page.Writer) {
	start, f := r.blameStart(in.Revision, r.relative(in.Path))
	text, ok := r.content(f)
	if !ok || looksBinary(text) {
		fail("%s is binary or larger than %d MiB; the log tool lists its commits", f.path, maxFile>>20)
	}
	lines := linediff.Lines(text)
	first, end := in.StartLine-1, min(cmp.Or(in.EndLine, len(lines)), len(lines))
	if first >= end && in.StartLine > 1 {
		fail("there are no such lines: %s has %d, and end_line must not be before start_line", f.path, len(lines))
	}
	var wanted []trace
	for i := first; i < end; i++ {
		wanted = append(wanted, trace{i, i})
	}

	b := blamer{repository: r, suspects: map[*commit][]*suspect{}, keys: map[string]gitobjects.PathKey{}}
	b.accuse(start, f, wanted)
	origins := make([]*commit, end)
	for len(b.queue) > 0 {
		c := b.queue.pop()
		suspects := b.suspects[c]
		delete(b.suspects, c)
		for _, s := range suspects {
			for _, line := range b.passToParents(c, s) {
				origins[line.final] = c
			}
		}
	}
	for i := first; i < end && !out.Full(); i++ {
		c, author := origins[i], &r.details(origins[i]).Author
		out.Printf("%s (%s %s %d) %s\n", short(c.Hash), author.Name, author.When.Format(time.DateOnly), i+1, strings.TrimSuffix(lines[i], "\n"))
	}
}

// blameStart returns the commit and file where blame begins. A commit with the zero id represents the working tree.
func (r *repository) blameStart(revision, name string) (*commit, file) {
	c := r.resolveCommit(revision)
	f := r.lookup(c.Tree, name)
	if revision == "" && r.root != "" {
		now := object.Signature{Name: "Not Committed Yet", When: time.Now()}
		c = &commit{Commit: gitobjects.Commit{Parents: []hash{c.Hash}}, details: &object.Commit{Author: now}}
		index := r.readIndex()
		if entries := index.Entries.Named(name); len(entries) > 0 {
			// Unlike status and diff, git's blame reads a file that it is told not to watch.
			entry := entries[len(entries)-1]
			entry.Unwatched = entry.Unwatched && r.lstat(name).kind == 0
			f = r.workingFile(&entry, index.written)
		} else {
			f = file{}
		}
	}
	if !f.exists() || f.mode == folderMode {
		fail("%s has no tracked file %s; a path starts at the repository's root", cmp.Or(revision, "the working tree"), name)
	}
	return c, f
}

func (b *blamer) accuse(c *commit, f file, lines []trace) {
	if len(lines) == 0 {
		return
	}
	if b.suspects[c] == nil {
		b.queue.push(c)
	}
	for _, s := range b.suspects[c] {
		if s.path == f.path {
			s.lines = append(s.lines, lines...)
			slices.SortFunc(s.lines, func(a, b trace) int { return a.here - b.here })
			return
		}
	}
	b.suspects[c] = append(b.suspects[c], &suspect{f, b.keyOf(f.path), lines})
}

func (b *blamer) keyOf(name string) gitobjects.PathKey {
	if _, known := b.keys[name]; !known {
		b.keys[name] = gitobjects.KeyOf(name)
	}
	return b.keys[name]
}

// skipUnchanged follows first parents for as long as they have the same file, and returns the last that does. Most of a
// history is passed this way, so the commits between are not kept. It stops at the date of the next commit in the queue,
// where another line of history may join.
func (b *blamer) skipUnchanged(c *commit, s *suspect) *commit {
	var pair [2]commit
	last := c
	for i := 0; len(last.Parents) > 0; i ^= 1 {
		parent := &pair[i]
		if !b.readCommit(parent, last.Parents[0]) {
			break
		}
		if last.MayChange(s.key) {
			if f := b.lookup(parent.Tree, s.path); f.id != s.id || f.kind() != s.kind() {
				break
			}
		}
		if last = parent; len(b.queue) > 0 && last.Date <= b.queue[len(b.queue)-1].Date {
			break
		}
	}
	if last == c {
		return c
	}
	return b.commit(last.Hash)
}

// passToParents hands a suspect's lines on to the parents that have them, and returns the lines that no parent has.
func (b *blamer) passToParents(c *commit, s *suspect) []trace {
	if older := b.skipUnchanged(c, s); older != c {
		b.accuse(older, s.file, s.lines)
		return nil
	}
	parents := b.parents(c)
	versions := make([]file, len(parents))
	for _, renamed := range []bool{false, true} {
		for i, parent := range parents {
			if versions[i].exists() {
				continue
			} else if renamed {
				versions[i] = b.earlierName(parent, c, s.file)
			} else if f := b.lookup(parent.Tree, s.path); f.kind() == s.kind() {
				versions[i] = f
			}
			if versions[i].id == s.id {
				b.accuse(parent, versions[i], s.lines)
				return nil
			}
		}
	}
	after, _ := b.content(s.file)
	lines := s.lines
	for i, parent := range parents {
		if before, _ := b.content(versions[i]); before != "" {
			var older []trace
			older, lines = divide(lines, compareTexts(before, after, 0))
			b.accuse(parent, versions[i], older)
		}
	}
	return lines
}

func (b *blamer) earlierName(parent, c *commit, f file) file {
	if !c.Hash.IsZero() {
		return b.origin(parent.Tree, c.Tree, f).old
	}
	for _, change := range b.findRenames(b.stagedChanges(parent.Tree, b.readIndex(), pathspec{})) {
		if change.letter() == 'R' && change.new.path == f.path {
			return change.old
		}
	}
	return file{}
}

// divide splits sorted lines into those that the edits left unchanged, with their earlier numbers, and those
// that the edits wrote.
func divide(lines []trace, edits []linediff.Edit) (kept, written []trace) {
	kept, shift := make([]trace, 0, len(lines)), 0
	for _, line := range lines {
		for len(edits) > 0 && edits[0].NewEnd <= line.here {
			shift, edits = edits[0].OldEnd-edits[0].NewEnd, edits[1:]
		}
		if len(edits) > 0 && edits[0].New <= line.here {
			written = append(written, line)
		} else {
			kept = append(kept, trace{line.final, line.here + shift})
		}
	}
	return kept, written
}
