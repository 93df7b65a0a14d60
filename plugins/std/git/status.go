package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/halter/halter/plugins/std/internal/page"
)

// conflictCodes is indexed by the sum of a file's stages: 1 for the ancestor's, 2 for ours and 4 for theirs.
var conflictCodes = [...]string{1: "DD", 2: "AU", 3: "UD", 4: "UA", 5: "DU", 6: "AA", 7: "UU"}

func status(r *repository, _ commonInput, out *page.Writer) {
	lines := r.statusLines()
	out.Printf("## %s\n%s", r.describeBranch(), strings.Join(lines, ""))
	for _, name := range slices.Sorted(maps.Keys(r.submodules)) {
		if err := r.submodules[name].err; err != nil {
			out.Printf("[Changes in the submodule %s are not shown: %v]\n", quote(name), err)
		}
	}
}

func (r *repository) statusLines() (lines []string) {
	index := r.readIndex()
	untracked := r.untracked(index) // first, because its listings save a look at each folder

	type row struct {
		staged, unstaged byte
		from             string
		stages           int
	}
	rows := map[string]row{}
	for i := range index.Entries {
		if e := &index.Entries[i]; e.Stage > 0 {
			rows[e.Name] = row{stages: rows[e.Name].stages | 1<<(e.Stage-1)}
		}
	}
	inConflict := func(c change) bool { return rows[c.path()].stages != 0 }
	for i, changes := range [][]change{r.stagedChanges(r.headTree(), index, pathspec{}), r.unstagedChanges(index, pathspec{})} {
		for _, c := range r.findRenames(slices.DeleteFunc(changes, inConflict)) {
			row := rows[c.path()]
			if i == 0 {
				row.staged = c.letter()
			} else {
				row.unstaged = c.letter()
			}
			if c.letter() == 'R' {
				row.from = quoteSpaces(c.old.path) + " -> "
			}
			rows[c.path()] = row
		}
	}
	for name, inner := range r.submodules {
		if row := rows[name]; inner.letter != 0 && row.unstaged == 0 {
			row.unstaged = inner.letter
			rows[name] = row
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		row := rows[name]
		code := cmp.Or(conflictCodes[row.stages], string([]byte{cmp.Or(row.staged, ' '), cmp.Or(row.unstaged, ' ')}))
		lines = append(lines, code+" "+row.from+quoteSpaces(name)+"\n")
	}
	for _, name := range untracked {
		lines = append(lines, "?? "+quoteSpaces(name)+"\n")
	}
	return lines
}

func quoteSpaces(name string) string {
	if quote(name) == name && strings.Contains(name, " ") {
		return `"` + name + `"`
	}
	return quote(name)
}

func (r *repository) describeBranch() string {
	branch, head := r.branch(), r.tip(plumbing.HEAD)
	upstream := plumbing.ReferenceName(r.upstream(branch))
	switch {
	case branch == "":
		return "HEAD (no branch)"
	case head == nil:
		return "No commits yet on " + branch
	case upstream == "":
		return branch
	}
	text, theirs := branch+"..."+upstream.Short(), r.tip(upstream)
	if theirs == nil {
		return text + " [gone]"
	}
	var counts []string
	count := func(word string, tip, without *commit) {
		if n := len(slices.Collect((&walk{repository: r, include: []*commit{tip}, exclude: []*commit{without}}).commits)); n > 0 {
			counts = append(counts, fmt.Sprint(word, " ", n))
		}
	}
	count("ahead", head, theirs)
	count("behind", theirs, head)
	if counts != nil {
		text += " [" + strings.Join(counts, ", ") + "]"
	}
	return text
}
