package main

import (
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/halter/halter/plugins/std/internal/page"
)

type logInput struct {
	Revision    string   `json:"revision" default:"HEAD" max:"10000" description:"Where to start: revisions and ranges as git takes them, such as main, v1.0..HEAD, main...topic or --all."`
	Paths       []string `json:"paths,omitempty" max:"100" description:"Only commits that change these files, folders or patterns such as *.go."`
	Follow      bool     `json:"follow,omitempty" description:"Follow the one file in paths through its renames."`
	Count       int      `json:"count" min:"1" default:"20" description:"The most commits to list."`
	Skip        int      `json:"skip" min:"0" default:"0" description:"How many commits to leave out first."`
	Author      string   `json:"author,omitempty" max:"1000" description:"A regular expression for the author's name or address, in any letter case."`
	Grep        string   `json:"grep,omitempty" max:"1000" description:"A regular expression for the message, in any letter case."`
	Search      string   `json:"search,omitempty" description:"Only commits that add or remove this exact text, as with git log -S."`
	Since       string   `json:"since,omitempty" description:"The earliest commit date, such as 2026-03-01 (in UTC) or 2026-03-01T14:00:00+01:00."`
	Until       string   `json:"until,omitempty" description:"The latest commit date."`
	FirstParent bool     `json:"first_parent,omitempty" description:"Leave out the commits that merges brought in."`
	Format      string   `json:"format" enum:"oneline,full,names,numstat,patch" default:"oneline" description:"oneline has the id, date, author and subject, and full the whole message. The others add the changed files, their line counts, or the patch."`
	commonInput
}

// searchTime limits a search, so that the answer arrives within halter's default timeout of 30 s.
const searchTime = 20 * time.Second

func log(r *repository, in logInput, out *page.Writer) {
	paths := r.pathspec(in.Paths)
	w := &walk{repository: r, firstParent: in.FirstParent, since: readDate(in.Since, 0)}
	if !in.Follow {
		w.paths, w.deadline = paths, time.Now().Add(searchTime)
	} else if len(paths.include) != 1 || len(in.Paths) != 1 {
		fail("follow needs exactly one file in paths")
	}
	for word := range strings.FieldsSeq(in.Revision) {
		w.add(word)
	}
	if len(w.include) == 0 {
		w.add("HEAD")
	}
	author, message, until := compilePattern("(?i)"+in.Author), compilePattern("(?im)"+in.Grep), readDate(in.Until, 24*time.Hour-time.Second)
	withChanges, needsChanges := in.Format != "oneline" && in.Format != "full", in.Follow || in.Search != ""
	occurrences, n := r.counter(in.Search), -in.Skip
	for c := range w.commits {
		var changes []change
		hasChanges := len(c.Parents) < 2 || in.FirstParent
		if in.Follow && hasChanges {
			changes = r.follow(c, &paths)
		}
		if in.Until != "" && c.time().After(until) ||
			in.Author != "" && !author.MatchString(r.details(c).Author.String()) || in.Grep != "" && !message.MatchString(r.details(c).Message) {
			continue
		}
		if !in.Follow && hasChanges && (withChanges || needsChanges) {
			changes = r.changesOf(c, paths)
		}
		if in.Search != "" {
			changes = slices.DeleteFunc(changes, func(c change) bool { return occurrences(c.old) == occurrences(c.new) })
		}
		if needsChanges && len(changes) == 0 {
			continue
		}
		if n++; n <= 0 {
			continue
		}
		if in.Format == "oneline" {
			d := r.details(c)
			out.Printf("%s %s %s: %s\n", short(c.Hash), d.Author.When.Format(time.DateOnly), d.Author.Name, subject(d))
		} else {
			if n > 1 {
				out.Print("\n")
			}
			if !withChanges {
				changes = nil
			}
			r.printCommit(out, c, changes, style{in.Format, defaultContext})
		}
		if n == in.Count || out.Full() {
			return
		}
	}
	if w.timedOut {
		out.Printf("\n[Stopped after %v of searching. For older commits, call again with revision=%q; paths make a search faster.]", searchTime, w.rest())
	}
}

// follow returns how a commit changed the single file in paths. After a rename, it sets paths to the earlier name.
func (r *repository) follow(c *commit, paths *pathspec) []change {
	changes := r.changesOf(c, *paths)
	if len(changes) == 1 && !changes[0].old.exists() {
		if changes[0] = r.origin(r.parentTree(c), c.Tree, changes[0].new); changes[0].old.exists() {
			paths.include = []string{changes[0].old.path}
		}
	}
	return changes
}

// counter returns a function that counts a text in a file. It caches the counts, because each version is read
// twice: as one commit's new file and as the next commit's old file.
func (r *repository) counter(wanted string) func(file) int {
	counts := map[hash]int{}
	return func(f file) int {
		if _, known := counts[f.id]; !known {
			text, _ := r.content(f)
			counts[f.id] = strings.Count(text, wanted)
		}
		return counts[f.id]
	}
}

// readDate parses a date. If the text has no time of day, the result is intoDay after midnight.
func readDate(text string, intoDay time.Duration) time.Time {
	if text == "" {
		return time.Time{}
	}
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return t.Add(intoDay)
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, dateLayout} {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	fail("%.100q is not a date such as 2026-03-01 or 2026-03-01T14:00:00+01:00", text)
	return time.Time{}
}

const dateLayout = "2006-01-02 15:04:05 -0700"

func messageLines(c *object.Commit) []string {
	lines := strings.Split(strings.TrimRight(c.Message, " \t\r\n"), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " \t\r")
	}
	for len(lines) > 0 && lines[0] == "" {
		lines = lines[1:]
	}
	return lines
}

// subject is the message's first paragraph, on one line.
func subject(c *object.Commit) string {
	lines := messageLines(c)
	if end := slices.Index(lines, ""); end >= 0 {
		lines = lines[:end]
	}
	return strings.Join(lines, " ")
}

func (r *repository) printCommit(out *page.Writer, c *commit, changes []change, s style) {
	out.Printf("commit %s\n", c.Hash)
	if len(c.Parents) > 1 {
		out.Print("Merge:")
		for _, id := range c.Parents {
			out.Print(" " + short(id))
		}
		out.Print("\n")
	}
	d := r.details(c)
	out.Printf("Author: %s\nDate:   %s\n", &d.Author, d.Author.When.Format(dateLayout))
	if lines := messageLines(d); len(lines) > 0 {
		out.Print("\n    " + strings.Join(lines, "\n    ") + "\n")
	}
	if len(changes) > 0 {
		out.Print("\n")
		r.printChanges(out, changes, s)
	}
}
