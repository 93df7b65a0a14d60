// Package printable makes text from packages, guests and users safe to show in a terminal.
package printable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text escapes the characters that could control a terminal or reorder its text. It keeps newlines, tabs, and the
// joiners that some languages and emoji need.
func Text(s string) string {
	return escape(strings.ReplaceAll(s, "\r\n", "\n"), func(r rune) bool {
		return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
	})
}

// Revealed is for text that a person must vet. Unlike [Text], it also escapes every invisible character.
func Revealed(s string) string {
	return escape(s, func(r rune) bool { return r != '\n' && r != '\t' && invisible(r) })
}

// Line is Revealed for a name or a table cell: it escapes newlines and tabs too.
func Line(s string) string { return escape(s, invisible) }

func invisible(r rune) bool {
	const blankBraille = 0x2800
	return !unicode.IsPrint(r) || r == blankBraille ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func escape(s string, hidden func(rune) bool) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, hidden) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case size == 1 && (r == utf8.RuneError || hidden(r)):
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case hidden(r):
			fmt.Fprintf(&b, `\u{%X}`, r)
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// Word returns s as one word of a shell command that a person may paste.
func Word(s string) string {
	plain := func(r rune) bool {
		return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-+=:,./@%", r))
	}
	if s != "" && !strings.ContainsFunc(s, func(r rune) bool { return !plain(r) }) {
		return s
	}
	return "'" + strings.ReplaceAll(Line(s), "'", `'\''`) + "'"
}

// Words returns a command line that a person may paste, in which each of words is one [Word].
func Words(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Word(word)
	}
	return strings.Join(quoted, " ")
}

// Path is [Word] for the path of a file. A relative path that begins with a dash gets ./ before it, so that a command
// does not read it as a flag.
func Path(s string) string {
	if strings.HasPrefix(s, "-") {
		s = "./" + s
	}
	return Word(s)
}
