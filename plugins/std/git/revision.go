package main

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

var (
	lastStep   = regexp.MustCompile(`(?:([~^])(\d*)|\^\{([^}]*)\})$`)
	selector   = regexp.MustCompile(`^(.*)@\{([^}]*)\}$`)
	shortID    = regexp.MustCompile(`^(?:.+-g)?([0-9a-fA-F]{4,40})$`) // also as git describe writes it
	beforePath = regexp.MustCompile(`^(?:[^:{]|\{[^}]*\})*:`)
)

// resolve returns the object that a revision names, in the syntax of gitrevisions(7).
func (r *repository) resolve(revision string) hash {
	if pattern, ok := strings.CutPrefix(revision, ":/"); ok {
		return r.searchMessages(r.tips(), pattern)
	}
	if prefix := beforePath.FindString(revision); prefix != "" {
		return r.resolvePath(strings.TrimSuffix(prefix, ":"), revision[len(prefix):])
	}
	if m := lastStep.FindStringSubmatch(revision); m != nil {
		base := r.resolve(strings.TrimSuffix(revision, m[0]))
		if pattern, ok := strings.CutPrefix(m[3], "/"); ok {
			return r.searchMessages([]*commit{r.commit(base)}, pattern)
		} else if m[1] == "" {
			return r.peel(base, m[3])
		}
		n, _ := strconv.Atoi(cmp.Or(m[2], "1"))
		return r.ancestor(r.commit(base), m[1] == "~", n, revision).Hash
	}
	if m := selector.FindStringSubmatch(revision); m != nil {
		return r.resolveSelector(m[1], m[2])
	}
	if _, id := r.findRef(revision); !id.IsZero() {
		return id
	}
	if m := shortID.FindStringSubmatch(revision); m != nil {
		if id, ok := r.expand(strings.ToLower(m[1])); ok {
			return id
		}
	}
	if revision == "HEAD" {
		fail("the branch %s has no commits yet", r.branch())
	}
	fail("%.200q is no branch, tag or commit of this repository; the refs tool lists them, and a file is written REVISION:PATH", revision)
	return hash{}
}

func (r *repository) resolveCommit(revision string) *commit {
	return r.commit(r.resolve(cmp.Or(revision, "HEAD")))
}

func (r *repository) ancestor(c *commit, generations bool, n int, revision string) *commit {
	steps, parent := min(n, 1), n-1
	if generations {
		steps, parent = n, 0
	}
	for range steps {
		if parent >= len(c.Parents) {
			fail("there is no %s: the commit %s has %d parents here", revision, short(c.Hash), len(c.Parents))
		}
		c = r.commit(c.Parents[parent])
	}
	return c
}

func (r *repository) resolvePath(revision, name string) hash {
	if revision != "" {
		found := r.lookup(r.peel(r.resolve(revision), "tree"), r.relative(name))
		if !found.exists() {
			fail("%s has no %s; a path starts at the repository's root", revision, name)
		} else if found.mode == submoduleMode {
			fail("%s is a submodule, at its commit %s; give its folder as repo", name, found.id)
		}
		return found.id
	}
	stage := 0
	if len(name) > 2 && name[1] == ':' && '0' <= name[0] && name[0] <= '3' {
		stage, name = int(name[0]-'0'), name[2:]
	}
	name = r.relative(name)
	for _, entry := range r.readIndex().Entries.Named(name) {
		if int(entry.Stage) == stage {
			return entry.Hash
		}
	}
	fail("the index has no %s at stage %d", name, stage)
	return hash{}
}

// peel follows tags, and goes from a commit to its tree, until it reaches an object of the given kind. The
// kind "" accepts anything but a tag.
func (r *repository) peel(id hash, kind string) hash {
	for id != emptyTree || kind != "tree" {
		switch o := r.object(id); {
		case o.Type.String() == kind, kind == "object", kind == "" && o.Type != plumbing.TagObject:
			return id
		case o.Type == plumbing.TagObject:
			id = r.tag(id).Target
		case o.Type == plumbing.CommitObject && kind == "tree":
			return r.commit(id).Tree
		default:
			fail("%s is a %s, not a %.50s", short(id), o.Type, kind)
		}
	}
	return id
}

func (r *repository) expand(prefix string) (hash, bool) {
	if prefix == emptyTree.String() {
		return emptyTree, true
	}
	ids := must(r.objects.WithPrefix(prefix))
	if len(ids) == 0 {
		return hash{}, false
	} else if len(ids) > 1 {
		fail("%d objects begin with %s; give more digits", len(ids), prefix)
	}
	return ids[0], true
}

func (r *repository) searchMessages(tips []*commit, pattern string) hash {
	wanted := compilePattern(pattern)
	for c := range (&walk{repository: r, include: tips}).commits {
		if wanted.MatchString(r.details(c).Message) {
			return c.Hash
		}
	}
	fail("no commit's message matches %q", pattern)
	return hash{}
}

func compilePattern(pattern string) *regexp.Regexp {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		fail("%w", err)
	}
	return compiled
}

// resolveSelector reads NAME@{upstream}, NAME@{N} and @{-N}.
func (r *repository) resolveSelector(name, which string) hash {
	if lower := strings.ToLower(which); lower == "u" || lower == "upstream" {
		if name == "" || name == "HEAD" {
			name = r.branch()
		}
		upstream := r.upstream(name)
		if upstream == "" {
			fail("%s has no upstream branch", cmp.Or(name, "a detached HEAD"))
		}
		return r.resolve(upstream)
	}
	n, err := strconv.Atoi(which)
	if err != nil || n < 0 && name != "" {
		fail("@{%.50s} is not supported; use @{upstream}, @{N} or @{-N}, or for a date the log tool's until", which)
	}
	if n < 0 {
		for _, line := range r.reflog("HEAD") {
			if _, move, ok := strings.Cut(line, "\tcheckout: moving from "); ok {
				if n++; n == 0 {
					from, _, _ := strings.Cut(move, " ")
					return r.resolve(from)
				}
			}
		}
	} else if full, _ := r.findRef(cmp.Or(name, r.branch(), "HEAD")); n < len(r.reflog(full)) {
		_, now, _ := strings.Cut(r.reflog(full)[n], " ")
		now, _, _ = strings.Cut(now, " ")
		return plumbing.NewHash(now)
	}
	fail("the reflog does not reach %s@{%s}", name, which)
	return hash{}
}

// splitRange reads A..B and A...B, where an empty end is HEAD. dots is "" for any other revision.
func splitRange(revision string) (from, dots, to string) {
	for _, dots := range []string{"...", ".."} {
		if from, to, ok := strings.Cut(revision, dots); ok {
			return cmp.Or(from, "HEAD"), dots, cmp.Or(to, "HEAD")
		}
	}
	return "", "", ""
}
