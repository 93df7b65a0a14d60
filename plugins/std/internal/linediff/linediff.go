// Package linediff compares two texts by lines. Most pairs of texts have many shortest edits, and blame and the line
// counts of a change depend on which one is chosen. Each of Go's diff libraries chooses differently from git, so this
// package makes git's choices.
package linediff

import (
	"math/bits"
	"slices"
	"strings"
)

// An Edit replaces the lines [Old, OldEnd) of one text with the lines [New, NewEnd) of the other.
type Edit struct{ Old, OldEnd, New, NewEnd int }

// Lines splits a text. Each line keeps its newline.
func Lines(text string) []string {
	lines := make([]string, 0, len(text)/usualLine)
	for line := range strings.Lines(text) {
		lines = append(lines, line)
	}
	return lines
}

// usualLine is a little less than the bytes in an average line of source.
const usualLine = 24

// A side is one of the two texts.
type side struct {
	lines   []string
	ids     []int // of the lines between the common ends; equal lines have equal ids
	changed []bool
}

// Compare returns the edits that turn before into after, in order.
func Compare(before, after []string) (edits []Edit) {
	head, tail := commonEnds(before, after)
	ids := make(map[string]int, len(before)-head-tail)
	a, b := newSide(before, head, tail, ids), newSide(after, head, tail, ids)
	inEnds := countIn(ids, before[:head], before[len(before)-tail:])
	newSearch(a.candidates(b, inEnds, head), b.candidates(a, inEnds, head)).run()
	a.slide(b)
	b.slide(a)
	for x, y := a.firstRun(), b.firstRun(); ; y.next() {
		if x.size() > 0 || y.size() > 0 {
			edits = append(edits, Edit{x.start, x.end, y.start, y.end})
		}
		if !x.next() {
			return edits
		}
	}
}

func newSide(lines []string, head, tail int, ids map[string]int) *side {
	s := &side{lines, make([]int, len(lines)-head-tail), make([]bool, len(lines))}
	for i, line := range lines[head : len(lines)-tail] {
		id, known := ids[line]
		if !known {
			id = len(ids)
			ids[line] = id
		}
		s.ids[i] = id
	}
	return s
}

// countIn returns how often the line with each id occurs in some parts of a text. Most edits have few lines, so a
// line's length usually shows that it has no id.
func countIn(ids map[string]int, parts ...[]string) []int {
	var hasLength [256]bool
	for line := range ids {
		hasLength[byte(len(line))] = true
	}
	counts := make([]int, len(ids))
	for _, lines := range parts {
		for _, line := range lines {
			if !hasLength[byte(len(line))] {
				continue
			} else if id, known := ids[line]; known {
				counts[id]++
			}
		}
	}
	return counts
}

func commonEnds(a, b []string) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

// roughRoot is a power of two near the square root of n.
func roughRoot(n int) int { return 1 << ((bits.Len(uint(n)) + 1) / 2) }

// A frequency says how often a line occurs in the other text.
type frequency uint8

const (
	never frequency = iota
	seldom
	often
)

// candidates returns the lines that are worth matching, and marks the others as changed.
func (s *side) candidates(other *side, inEnds []int, head int) sequence {
	counts := slices.Clone(inEnds)
	for _, id := range other.ids {
		counts[id]++
	}
	middle, many := s.ids, min(roughRoot(len(s.lines)), 1024)
	found := make([]frequency, len(middle))
	for i, id := range middle {
		if counts[id] >= many {
			found[i] = often
		} else if counts[id] > 0 {
			found[i] = seldom
		}
	}
	kept := sequence{side: s, ids: make([]int, 0, len(middle)), at: make([]int, 0, len(middle))}
	for i, id := range middle {
		if found[i] == never || found[i] == often && isStranded(found, i) {
			s.changed[head+i] = true
		} else {
			kept.ids, kept.at = append(kept.ids, id), append(kept.at, head+i)
		}
	}
	return kept
}

// isStranded reports whether a frequent line, such as a blank one, stands among lines that are new.
func isStranded(found []frequency, at int) bool {
	const window = 100
	var around [often + 1]int
	for _, step := range [...]int{-1, 1} {
		before := around[never]
		for i := at + step; i >= max(0, at-window) && i <= min(len(found)-1, at+window) && found[i] != seldom; i += step {
			around[found[i]]++
		}
		if around[never] == before {
			return false
		}
	}
	return around[never] > 3*(around[often]+2)
}
