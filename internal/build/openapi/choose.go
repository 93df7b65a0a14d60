package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/message/suggest"
	"github.com/halter/halter/plugins"
)

// maxName is the length of the longest name of a tool or an argument.
const maxName = 64

// An operation is one method of one path, with the name of its tool.
type operation struct {
	*openapi3.Operation
	item         *openapi3.PathItem
	method, path string
	name         string
	// description is the publisher's own, if there is one.
	description string
	// failure is set if the operation cannot be read.
	failure error
}

func operationsOf(spec *openapi3.T) (all []*operation) {
	paths := spec.Paths.Map()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if paths[path] == nil {
			continue
		}
		byMethod := paths[path].Operations()
		delete(byMethod, http.MethodConnect)
		for _, method := range slices.Sorted(maps.Keys(byMethod)) {
			all = append(all, &operation{Operation: byMethod[method], item: paths[path], method: method, path: path})
		}
	}
	return all
}

// giveNames names every operation, so that a name does not depend on which others are chosen.
func giveNames(all []*operation) {
	taken := names{}
	for _, withID := range []bool{true, false} {
		for _, o := range all {
			if id := strings.Trim(replaceAllBut(o.OperationID, "_-"), "_"); (id != "") == withID {
				o.name = taken.add(cmp.Or(id, strings.Trim(replaceAllBut(strings.ToLower(o.method)+o.path, "-"), "_"), "root"))
			}
		}
	}
}

// replaceAllBut replaces each run of characters with one _, except for ASCII letters, digits and the extra characters.
func replaceAllBut(text, extra string) string {
	var kept []byte
	for _, r := range text {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(extra, r) {
			kept = append(kept, byte(r)) //nolint:gosec // r is ASCII.
		} else if len(kept) == 0 || kept[len(kept)-1] != '_' {
			kept = append(kept, '_')
		}
	}
	return string(kept)
}

// names holds the names that are in use.
type names map[string]bool

// add returns a name that is not in use and not too long, which is the wanted one if possible.
func (n names) add(wanted string) string {
	name := wanted[:min(len(wanted), maxName)]
	for i := 2; n[name]; i++ {
		suffix := fmt.Sprint("_", i)
		name = wanted[:min(len(wanted), maxName-len(suffix))] + suffix
	}
	n[name] = true
	return name
}

// labels returns all that a pattern can choose the operation by.
func (o *operation) labels() []string {
	return append([]string{o.name, o.OperationID, o.method, o.path}, o.Tags...)
}

func (o *operation) matches(pattern string) bool {
	return slices.ContainsFunc(o.labels(), func(label string) bool {
		return label != "" && (strings.EqualFold(pattern, label) || config.Matches(strings.ToLower(pattern), strings.ToLower(label)))
	})
}

// choose returns the operations that match any of the patterns, in the publisher's words.
func choose(all []*operation, options plugins.OpenAPI) ([]*operation, error) {
	for _, pattern := range options.Only {
		if !slices.ContainsFunc(all, func(o *operation) bool { return o.matches(pattern) }) {
			return nil, noMatch(all, pattern)
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(o *operation) bool {
		return len(options.Only) > 0 && !slices.ContainsFunc(options.Only, o.matches)
	})
	byName := map[string]*operation{}
	for _, o := range chosen {
		byName[o.name] = o
	}
	for _, name := range slices.Sorted(maps.Keys(options.Tools)) {
		o := byName[name]
		if o == nil {
			return nil, hint.With(fmt.Errorf("openapi.tools names %.70q, which is not among the chosen operations", name), "%s",
				suggest.Or(name, slices.Sorted(maps.Keys(byName)), "use the name that the tool has without this entry"))
		}
		o.name, o.description = cmp.Or(options.Tools[name].Name, o.name), options.Tools[name].Description
	}
	taken := names{}
	for _, o := range chosen {
		if taken.add(o.name) != o.name {
			return nil, hint.With(fmt.Errorf("two tools would be named %s", o.name), "choose another name under openapi.tools")
		}
	}
	return chosen, nil
}

func noMatch(all []*operation, pattern string) error {
	var labels, tags []string
	for _, o := range all {
		labels, tags = append(labels, o.labels()...), append(tags, o.Tags...)
	}
	next := "choose by a tool's name, a method such as GET, or a path such as '/pets*'"
	if slices.Sort(tags); len(tags) > 0 {
		next += ", or by one of the tags " + clip(strings.Join(slices.Compact(tags), ", "), 1000)
	}
	return hint.With(fmt.Errorf("%.100q matches none of its operations", pattern), "%s", printable.Line(suggest.Or(pattern, labels, next)))
}
