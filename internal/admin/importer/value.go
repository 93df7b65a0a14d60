package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/message/suggest"
)

// A value is a part of the file, with its path. Reading a value as the wrong type returns the zero value, and makes the
// translation fail.
type value struct {
	t   *translation
	key string
	raw any
}

func (v value) given() bool { return v.raw != nil }

func (v value) fail(format string, args ...any) {
	v.t.err = cmp.Or(v.t.err, fmt.Errorf("%s %s", printable.Line(cmp.Or(v.key, "the file")), fmt.Sprintf(format, args...)))
}

func (v value) fits(items int) bool {
	if items > maxItems {
		v.fail("has more than the limit of %d entries", maxItems)
	}
	return items <= maxItems
}

func (v value) table() map[string]value {
	entries, ok := v.raw.(map[string]any)
	if !ok && v.given() {
		v.fail("should hold keys with values")
	}
	if !v.fits(len(entries)) {
		return nil
	}
	table := make(map[string]value, len(entries))
	for key, raw := range entries {
		table[key] = value{v.t, strings.TrimPrefix(fmt.Sprintf("%s.%.80s", v.key, key), "."), raw}
	}
	return table
}

// entries goes through a table in the order of its keys.
func (v value) entries(yield func(string, value) bool) {
	table := v.table()
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if !yield(key, table[key]) {
			return
		}
	}
}

// fields returns the table, and adds a note for each key that is not in known.
func (v value) fields(known ...string) map[string]value {
	for key, field := range v.entries {
		if slices.Contains(known, key) || key == "$schema" {
			continue
		}
		if meant := suggest.Closest(key, known); meant != "" {
			field.note("left out: the key is unknown; did you mean %s?", meant)
		} else {
			field.note("left out: the key is unknown")
		}
	}
	return v.table()
}

// list returns the items of a list. A single value counts as a list with one item.
func (v value) list() []value {
	items, ok := v.raw.([]any)
	if !ok && v.given() {
		return []value{v}
	}
	if !v.fits(len(items)) {
		return nil
	}
	var list []value
	for i, raw := range items {
		if raw != nil {
			list = append(list, value{v.t, fmt.Sprintf("%s[%d]", v.key, i), raw})
		}
	}
	return list
}

// literal returns a scalar as the file has it.
func (v value) literal() string {
	switch v.raw.(type) {
	case nil:
		return ""
	case map[string]any, []any:
		v.fail("should be a single value")
		return ""
	}
	return fmt.Sprint(v.raw)
}

var variable = lazyregexp.New(`\$?\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)

// expand fills in ${NAME} and ${NAME:-default}, and reads $${NAME} as the text ${NAME}. It calls use for each variable.
// The error names the first variable that has no value.
func (v value) expand(use func(name, text string) string) (text string, err error) {
	if text = v.literal(); text == "" || v.t.getenv == nil {
		return text, nil
	}
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		parts := variable.FindStringSubmatch(reference)
		text := cmp.Or(v.t.getenv(parts[1]), strings.TrimPrefix(parts[2], ":-"))
		if text == "" && parts[2] == "" {
			err = cmp.Or(err, fmt.Errorf("the variable %s is not set", parts[1]))
		}
		return use(parts[1], text)
	}), err
}

// text returns a scalar that will be written to halter.yaml, so no variable may put a credential in it.
func (v value) text() (string, error) {
	var private error
	text, err := v.expand(func(name, text string) string {
		if isCredential(name, text) {
			private = fmt.Errorf("the variable %s looks like a credential, which does not belong in halter.yaml", name)
		}
		return text
	})
	if err = cmp.Or(err, private); err != nil {
		return "", err
	}
	return text, nil
}
