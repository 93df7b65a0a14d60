package pypi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
)

const maxSpec = 256

// A Spec names a package and the versions that are wanted of it.
type Spec struct {
	// Name and Extras are in their normal form.
	Name   string
	Extras []string
	// Versions is a specifier such as ==1.2 or >=1,<2. It is empty for the newest version.
	Versions string
}

// ParseSpec reads NAME[EXTRA,...]@VERSION as uvx does. The extras and the version are optional, and a specifier such
// as >=1.2 may stand in the place of @VERSION.
func ParseSpec(text string) (Spec, error) {
	const (
		name      = `[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?`
		version   = `v?\d[\w.!+*-]*`
		clause    = `(?:===?|[<>~!]=|[<>])` + version
		specifier = clause + `(?:,` + clause + `)*`
	)
	pattern := regexp.MustCompile(`^(` + name + `)(?:\[(` + name + `(?:, ?` + name + `)*)\])?(?:@latest|@(` + version + `)|@?(` + specifier + `))?$`)
	parts := pattern.FindStringSubmatch(text[:min(len(text), maxSpec)])
	if parts == nil || len(text) > maxSpec {
		return Spec{}, hint.With(fmt.Errorf("%.100q is not the name of a Python package", text),
			"write NAME or NAME[EXTRA], and optionally @VERSION after it; halter installs only from a package index, and not from git or a URL")
	}
	s := Spec{Name: normal(parts[1]), Versions: parts[4]}
	for extra := range strings.FieldsSeq(strings.ReplaceAll(parts[2], ",", " ")) {
		s.Extras = append(s.Extras, normal(extra))
	}
	s.Extras = slices.Compact(slices.Sorted(slices.Values(s.Extras)))
	if parts[3] != "" {
		s.Versions = "==" + parts[3]
	}
	return s, nil
}

// normal returns the one spelling of a name that an index uses.
func normal(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("-_.", r) }), "-")
}

// String returns the spec as [ParseSpec] reads it, with @ before a single version.
func (s Spec) String() string {
	if version, ok := strings.CutPrefix(s.Versions, "=="); ok && !strings.ContainsAny(version, "=,") {
		s.Versions = "@" + version
	}
	return s.requirement()
}

// requirement returns the spec as pip reads it.
func (s Spec) requirement() string {
	if len(s.Extras) == 0 {
		return s.Name + s.Versions
	}
	return s.Name + "[" + strings.Join(s.Extras, ",") + "]" + s.Versions
}
