package main

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/halter/halter/internal/format/gitignore"
	"github.com/halter/halter/plugins/std/internal/gitindex"
)

// untracked returns the untracked paths. A folder with no tracked file is listed once, without its contents.
func (r *repository) untracked(index *stagingArea) []string {
	excluded := new(gitignore.Rules).With(0, readOptional(r.commonDir+"/info/exclude"))
	return slices.Sorted(slices.Values(r.untrackedIn("", index.Entries, excluded, false)))
}

// untrackedIn searches a folder, given the entries of the index that lie in it.
func (r *repository) untrackedIn(folder string, entries gitindex.Entries, rules *gitignore.Rules, onlyFirst bool) (names []string) {
	listing := r.list(folder)
	if slices.ContainsFunc(listing, func(e folderEntry) bool { return e.name[0] == '.' && strings.EqualFold(e.name, ".gitignore") }) {
		rules = rules.With(strings.Count(folder, "/"), readOptional(r.root+"/"+folder+".gitignore"))
	}
	rest := entries
	for _, entry := range listing {
		// halter lists a folder in nearly the order of the index, which saves most searches.
		if len(rest) > 0 && rest[0].Name[len(folder):] == entry.name {
			rest = rest[1:]
			continue
		} else if onlyFirst && names != nil {
			break
		}
		name := folder + entry.name
		if from := entries.From(folder, entry.name); len(from) > 0 && from[0].Name == name {
			rest = from[1:]
			continue
		}
		if entry.kind == 0 || entry.name == ".git" || rules != nil && rules.Ignores(strings.Split(name, "/"), entry.kind == folderMode) {
			continue
		}
		if entry.kind != folderMode {
			names = append(names, name)
		} else if inner := entries.Within(folder, entry.name); len(inner) > 0 {
			r.listedFolders[name] = true
			names = append(names, r.untrackedIn(name+"/", inner, rules, false)...)
		} else if !utf8.ValidString(name) || exists(r.root+"/"+name+"/.git") || r.untrackedIn(name+"/", nil, rules, true) != nil {
			// A plugin cannot enter a folder whose name is not UTF-8, so such a folder is taken to hold something.
			names = append(names, name+"/")
		}
	}
	return names
}
