// Package shorten cuts long texts to a number of bytes, without splitting a character.
package shorten

import "unicode/utf8"

// End keeps up to most bytes of the start of a text, and puts an ellipsis in place of the rest.
func End(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return text[:startOfCharacter(text, most)] + "…"
}

// Middle keeps up to most bytes of the two ends of a text. Between them goes what mark says of the bytes that are left out.
func Middle(text string, most int, mark func(leftOut int) string) string {
	if len(text) <= most {
		return text
	}
	head, tail := startOfCharacter(text, most/2), len(text)-most/2
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return text[:head] + mark(tail-head) + text[tail:]
}

func startOfCharacter(text string, at int) int {
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
