package main

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Git's patterns have no {a,b}.
var withoutBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func glob(pattern, name string) bool {
	matched, _ := doublestar.Match(withoutBraces.Replace(pattern), name)
	return matched
}

// A pathspec selects files by name, folder or pattern. The zero value selects all.
type pathspec struct{ include, exclude []string }

func (r *repository) pathspec(given []string) (p pathspec) {
	for _, item := range given {
		list := &p.include
		for _, magic := range []string{":!", ":^", ":(exclude)"} {
			if rest, ok := strings.CutPrefix(item, magic); ok {
				list, item = &p.exclude, rest
			}
		}
		if strings.HasPrefix(item, ":(") {
			fail("%.100s is not supported; a path is a file, a folder or a pattern, and may start with :! to leave it out", item)
		}
		*list = append(*list, r.relative(item))
	}
	return p
}

func (p pathspec) isEverything() bool { return len(p.include)+len(p.exclude) == 0 }

func (p pathspec) matches(name string) bool {
	fits := func(item string) bool {
		// Here a star also matches a slash.
		return within(name, item) || strings.ContainsAny(item, "*?[") && glob(strings.ReplaceAll(item, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	}
	return (len(p.include) == 0 || slices.ContainsFunc(p.include, fits)) && !slices.ContainsFunc(p.exclude, fits)
}

// reaches reports whether anything in a folder might match.
func (p pathspec) reaches(folder string) bool {
	return len(p.include) == 0 || slices.ContainsFunc(p.include, func(item string) bool {
		wild := strings.IndexAny(item, "*?[")
		return within(folder, item) || within(item, folder) || wild >= 0 && strings.HasPrefix(folder, item[:wild])
	})
}

func within(name, folder string) bool {
	rest, ok := strings.CutPrefix(name, folder)
	return ok && (folder == "" || rest == "" || rest[0] == '/')
}

// A rule is a line of an ignore or attributes file.
type rule struct {
	pattern             string // from the rule's folder
	negated, onlyFolder bool
	attributes          []string
}

func parseRules(text string, withAttributes bool) (rules []rule) {
	for line := range strings.Lines(text) {
		var r rule
		line = strings.TrimRight(line, "\r\n")
		if r.pattern = strings.TrimRight(line, " "); strings.HasSuffix(r.pattern, `\`) && r.pattern != line {
			r.pattern += " "
		}
		if words := strings.Fields(line); withAttributes && len(words) > 0 {
			r.pattern, r.attributes = words[0], words[1:]
		}
		if r.pattern == "" || r.pattern[0] == '#' {
			continue
		}
		r.pattern, r.negated = strings.CutPrefix(r.pattern, "!")
		r.pattern, r.onlyFolder = strings.CutSuffix(r.pattern, "/")
		if !strings.Contains(r.pattern, "/") {
			r.pattern = "**/" + r.pattern
		} else if strings.HasSuffix(r.pattern, "/**") {
			r.pattern += "/*" // what is inside, and not the folder itself
		}
		r.pattern = strings.TrimPrefix(r.pattern, "/")
		rules = append(rules, r)
	}
	slices.Reverse(rules)
	return rules
}

// matching returns the rules of one file that match a name, the strongest first.
func (r *repository) matching(source, name string, isFolder bool) (found []rule) {
	rules, known := r.rules[source]
	if !known {
		rules = parseRules(readOptional(source), strings.HasSuffix(source, "attributes"))
		r.rules[source] = rules
	}
	for _, rule := range rules {
		if (isFolder || !rule.onlyFolder) && glob(rule.pattern, name) {
			found = append(found, rule)
		}
	}
	return found
}

// matchingAbove is matching for the files of one base name in all folders above name.
func (r *repository) matchingAbove(base, name string, isFolder bool) (found []rule) {
	for folder := name; folder != "" && r.root != ""; {
		folder, _ = path.Split(strings.TrimSuffix(folder, "/"))
		found = append(found, r.matching(r.root+"/"+folder+base, name[len(folder):], isFolder)...)
	}
	return found
}

func (r *repository) isIgnored(name string, isFolder bool) bool {
	rules := append(r.matchingAbove(".gitignore", name, isFolder), r.matching(r.commonDir+"/info/exclude", name, isFolder)...)
	return len(rules) > 0 && !rules[0].negated
}

// The states of an attribute that has no value.
const (
	set   = "+"
	unset = "-"
)

// attribute returns a file's attribute, or "" if nothing is said of it.
func (r *repository) attribute(name, attribute string) string {
	for _, rule := range append(r.matching(r.commonDir+"/info/attributes", name, false), r.matchingAbove(".gitattributes", name, false)...) {
		for _, word := range slices.Backward(rule.attributes) {
			switch key, value, _ := strings.Cut(word, "="); {
			case word == attribute:
				return set
			case word == "-"+attribute, word == "binary" && (attribute == "diff" || attribute == "text"):
				return unset
			case key == attribute, word == "!"+attribute:
				return value
			}
		}
	}
	return ""
}
