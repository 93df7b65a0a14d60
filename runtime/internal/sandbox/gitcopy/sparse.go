package gitcopy

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Git in the sandbox cannot write a tracked file in a protected path, so a checkout or a rebase that changes one would
// stop halfway. The copy is therefore a sparse checkout without those files: git then changes them in the index alone.

const (
	sparseFile = "info/sparse-checkout"
	// sparseConfig is added to the copy's config. Its last setting keeps git from taking back the files that it can see.
	sparseConfig = "\n[core]\n\tsparseCheckout = true\n\tsparseCheckoutCone = false\n[index]\n\tsparse = false\n[sparse]\n\texpectFilesOutsideOfPatterns = true\n"
)

var patternEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")

// LeaveAlone makes git in the sandbox pass over the tracked files in these paths of the host. It does nothing in a
// subfolder's copy, or where the user already has git pass over some files. No command may have run yet.
func (c *Copy) LeaveAlone(paths []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	main := c.folders[0]
	if slices.ContainsFunc(c.folders, func(f *folder) bool { return f.sub != "" || f.host.stat(sparseFile) != nil }) {
		return nil
	}
	for _, f := range c.checkouts() {
		entries, _ := parseIndex(f.index, f.hashSize) // New has checked it.
		if slices.ContainsFunc(entries, func(e entry) bool { return e.more&skipWorktree != 0 }) {
			continue
		}
		protected, tracked := map[string]bool{}, map[string]bool{}
		for _, path := range paths {
			if name, err := filepath.Rel(f.top, path); err == nil && filepath.IsLocal(name) {
				protected[filepath.ToSlash(name)] = true
			}
		}
		for _, e := range entries {
			if top := holder(protected, e.name); top != "" && !e.isSubmodule() {
				tracked[top] = true
			}
		}
		if len(tracked) == 0 {
			continue
		}
		f.leftAlone, main.sparse = tracked, true
		if err := f.copyIn("index"); err != nil {
			return err
		}
	}
	if !main.sparse {
		return nil
	}
	return main.copyIn("config")
}

// holder returns the one of paths that a file is or lies in, or "".
func holder(paths map[string]bool, name string) string {
	for len(paths) > 0 && name != "" {
		if paths[name] {
			return name
		}
		name = name[:max(strings.LastIndexByte(name, '/'), 0)]
	}
	return ""
}

func (f *folder) leavesAlone(name string) bool { return holder(f.leftAlone, name) != "" }

// sparsePatterns returns the content of the copy's sparseFile.
func (f *folder) sparsePatterns(entries []entry) []byte {
	tracked := maps.Clone(f.leftAlone)
	for _, e := range entries {
		if top := holder(f.leftAlone, e.name); top != "" {
			for name := e.name; len(name) > len(top); name = path.Dir(name) {
				tracked[name] = true
			}
		}
	}
	lines := []string{"/*"}
	for _, top := range slices.Sorted(maps.Keys(f.leftAlone)) {
		lines = append(lines, "!/"+patternEscaper.Replace(top))
	}
	// The untracked files beside them stay in the checkout, since `git add -A` fails on any file outside it.
	for _, dir := range slices.Sorted(maps.Keys(tracked)) {
		beside, _ := os.ReadDir(filepath.Join(f.top, dir)) // Most of these are files.
		for _, other := range beside {
			if name := dir + "/" + other.Name(); !tracked[name] {
				lines = append(lines, "/"+patternEscaper.Replace(name))
			}
		}
	}
	return []byte(strings.Join(lines, "\n") + "\n")
}

// unmark gives the entries the host's own marks in place of those of the sparse checkout. It notes a protected file
// that has changed in the index, and so no longer matches the file on disk.
func (f *folder) unmark(entries, onHost []entry) {
	marked, before := map[string]bool{}, map[string]entry{}
	for _, e := range onHost {
		if e.more&skipWorktree != 0 {
			marked[e.name] = true
		}
		if f.leavesAlone(e.name) {
			before[e.name] = e
		}
	}
	var stale []string
	for i, e := range entries {
		if entries[i].more &^= skipWorktree; marked[e.name] {
			entries[i].more |= skipWorktree
		}
		if old, known := before[e.name]; e.more&skipWorktree != 0 && f.leavesAlone(e.name) && (!known || !sameContent(old, e)) {
			stale = append(stale, e.name)
		}
		delete(before, e.name)
	}
	if stale = append(stale, slices.Sorted(maps.Keys(before))...); len(stale) > 0 {
		f.main.notes = append(f.main.notes, fmt.Sprintf("halter protects %.200q, so git changed that in its index and left the files on disk as they were. "+
			"Git here passes over them. The user's own `git status` shows any that now differ, and `git restore` updates them.", stale[:min(len(stale), 5)]))
	}
}
