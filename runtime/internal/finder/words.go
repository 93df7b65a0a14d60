package finder

import (
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// split cuts a text into lower-case words. A name such as listPullRequests or HTTPServer has several.
func split(text string) (words []string) {
	runes, start := []rune(text), 0
	end := func(at int) {
		if at > start {
			words = append(words, strings.ToLower(string(runes[start:at])))
		}
		start = at
	}
	for i, r := range runes {
		switch {
		case !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r):
			end(i)
			start++
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana): // These scripts have no spaces.
			end(i)
			end(i + 1)
		case i > start && unicode.IsUpper(r) && (!unicode.IsUpper(runes[i-1]) || startsWord(runes[i+1:])):
			end(i)
		}
	}
	end(len(runes))
	return words
}

// startsWord reports whether what follows a capital makes a word of it, and is not just the s of a plural such as URLs.
func startsWord(rest []rune) bool {
	return len(rest) > 1 && unicode.IsLower(rest[0]) && unicode.IsLower(rest[1])
}

// A stemmer remembers the stem of each word, because a listing repeats few words many times.
type stemmer map[string]string

// terms returns the stems of a text's words, without words such as "the".
func (s stemmer) terms(text string) (terms []string) {
	for _, word := range split(text) {
		stem, known := s[word]
		if !known {
			if !english.IsStopWord(word) {
				stem = english.Stem(word, true)
			}
			s[word] = stem
		}
		if stem != "" {
			terms = append(terms, stem)
		}
	}
	return terms
}

// sameActions holds the verbs that authors of tools use for one action.
var sameActions = []string{
	"get fetch read retrieve show view",
	"create add new make",
	"update edit modify change set",
	"delete remove erase",
	"search find query lookup",
	"run execute",
	"send post",
}

// isVariant reports whether two different terms are probably forms of one word, as repo and repositori are.
func isVariant(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	const shortest, commonStart = 4, 6
	return len(a) >= shortest && strings.Contains(b, a) || len(a) >= commonStart && a[:commonStart] == b[:commonStart]
}
