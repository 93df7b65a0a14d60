// Package yamlfile reads and edits the YAML files that people write.
//
// Reading is strict: an unknown key is an error with its line, its column and the likely key.
// Structs are described by their json tags. A value for a string is taken as typed, so
// `version: 1.10` is "1.10". Editing changes only the lines that it must, and keeps comments.
//
// If a field has the tag `zero`, a file may leave its key out, but may not give it a blank or zero
// value. The tag's text is the error.
package yamlfile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/hint"
)

// MaxSize is the largest file, in bytes, that Decode takes.
const MaxSize = 4 << 20

const (
	maxDepth  = 64
	maxValues = 500_000 // with aliases expanded
)

type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return e.path + ": " + e.err.Error() }
func (e *fieldError) Unwrap() error { return e.err }

// At says which value err is about, by a path such as "hosts[2]". Calls nest, outermost last.
// It returns nil if err is nil.
func At(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	path := fmt.Sprintf(format, args...)
	if inner, ok := err.(*fieldError); ok { //nolint:errorlint // a wrapped error has other text before its path
		return &fieldError{path + "." + inner.path, inner.err}
	}
	return &fieldError{path, err}
}

// CheckList checks each item of the list under key, and returns the first error, [At] that item.
func CheckList[T any](key string, items []T, check func(T) error) error {
	for i, item := range items {
		if err := check(item); err != nil {
			return At(err, "%s[%d]", key, i)
		}
	}
	return nil
}

// CheckMap is [CheckList] for named entries, which it checks in the order of their names.
func CheckMap[T any](key string, entries map[string]T, check func(T, string) error) error {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if err := check(entries[name], name); err != nil {
			return At(err, "%s.%s", key, name)
		}
	}
	return nil
}

// Decode fills the struct that v points to from data, the bytes of the file called name, and then
// runs check. An error that check made with At gets the line and column of that value.
//
// A top-level `format` key above newest is refused first, since such a file may have any keys.
func Decode(name string, data []byte, newest int, v any, check func() error) error {
	if len(data) > MaxSize {
		return fmt.Errorf("%s is larger than the limit of %d MiB", name, MaxSize>>20)
	}
	text, _, err := textfile.Decode(data)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	root, err := parse(name, text)
	if err != nil {
		return err
	}
	d := &decoder{name: name, anchors: map[string]ast.Node{}, positions: map[string]*token.Position{}}
	if err := d.checkFormat(root, newest); err != nil {
		return err
	}
	if err := d.decode(root, reflect.ValueOf(v).Elem(), "", 0); err != nil {
		return err
	}
	if err = check(); err == nil {
		return nil
	}
	if field, ok := errors.AsType[*fieldError](err); ok {
		for path := field.path; path != ""; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
			if at := d.positions[path]; at != nil {
				return located(name, at, err)
			}
		}
	}
	return fmt.Errorf("%s: %w", name, err)
}

// Parse returns a file of any structure as map[string]any, []any, string and nil. Numbers and
// booleans stay the text that was typed.
func Parse(name string, data []byte) (document any, err error) {
	err = decodeUnchecked(name, data, &document)
	return document, err
}

func decodeUnchecked(name string, data []byte, v any) error {
	return Decode(name, data, math.MaxInt, v, func() error { return nil })
}

// CheckFormat refuses a stored format that is newer than this halter knows.
func CheckFormat(what string, format, newest int) error {
	if format <= newest {
		return nil
	}
	return hint.With(fmt.Errorf("%s has format %d, and this halter reads up to format %d", what, format, newest), "upgrade halter")
}

func located(name string, at *token.Position, err error) error {
	return fmt.Errorf("%s:%d:%d: %w", name, at.Line, at.Column, err)
}

// parse returns the one document of text, or nil if it is empty.
func parse(name, text string) (root ast.Node, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s is not valid YAML: %v", name, r)
		}
	}()
	tokens := lexer.Tokenize(text)
	if err := checkNesting(name, tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return nil, hint.With(located(name, syntax.GetToken().Position, errors.New(syntax.GetMessage())), "%s", syntaxHint(text, syntax.GetMessage()))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, doc := range file.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body == nil || directive {
			continue
		}
		if root != nil {
			return nil, hint.With(located(name, doc.Body.GetToken().Position, errors.New("a second YAML document starts here")), "remove the --- line")
		}
		root = doc.Body
	}
	return root, nil
}

// syntaxHint returns the next step after a syntax error, whose own message seldom names the cause.
func syntaxHint(text, message string) string {
	if strings.Contains(message, "already defined") {
		return "keep one of the two, or merge them"
	}
	for i, line := range strings.Split(text, "\n") {
		switch line = strings.TrimLeft(line, " "); {
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("remove Markdown's ``` from line %d", i+1)
		case strings.HasPrefix(line, "\u00a0") || strings.Contains(line, ":\u00a0"):
			return fmt.Sprintf("line %d has a no-break space, as from a web page; type a plain one", i+1)
		}
	}
	return "indent with spaces, and quote a value that starts with * { [ or holds ': '"
}

// checkNesting runs before the parser, whose time and memory grow with the square of the depth.
func checkNesting(name string, tokens token.Tokens) error {
	flow, inLine, line := 0, 0, 0
	for _, t := range tokens {
		if t.Position.Line != line {
			line, inLine = t.Position.Line, 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow = max(0, flow-1)
		case token.SequenceEntryType, token.MappingKeyType:
			inLine++
		}
		if flow+inLine > maxDepth {
			return located(name, t.Position, fmt.Errorf("values are nested more than %d deep", maxDepth))
		}
	}
	return nil
}
