// Package jsonc reads JSON with comments and trailing commas, as editors' settings are written.
package jsonc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/message/printable"
)

const maxDepth = 1000

// Parse returns the syntax tree of text, with offsets into it. An error names the line and column.
func Parse(text string) (hujson.Value, error) {
	if tooDeep(text) {
		return hujson.Value{}, fmt.Errorf("values are nested more than %d deep", maxDepth)
	}
	value, err := hujson.Parse([]byte(text + "\n")) // the parser needs a line end after a final comment
	if err != nil {
		// What follows "invalid literal" is the file's own text, which may be a credential.
		message, _, quotes := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal")
		if quotes {
			message += "this is not a JSON value; text needs double quotes, and \\\\ for a backslash"
		}
		return hujson.Value{}, errors.New(printable.Line(message))
	}
	return value, nil
}

// Decode returns the value of text, with numbers as [json.Number].
func Decode(text string) (value any, err error) {
	root, err := Parse(text)
	if err != nil {
		return nil, err
	}
	root.Minimize()
	err = plainjson.Decode(root.Pack(), &value)
	return value, err
}

// tooDeep reports whether text is nested too deeply. It runs before the parser, which recurses without a limit.
func tooDeep(text string) bool {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			if depth++; depth > maxDepth {
				return true
			}
		case '}', ']':
			depth--
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '/':
			end := "\n"
			if strings.HasPrefix(text[i:], "/*") {
				end = "*/"
			}
			_, rest, _ := strings.Cut(text[min(i+2, len(text)):], end)
			i = len(text) - len(rest) - 1
		}
	}
	return false
}
