// Package finder searches a listing of tools, and defines the two tools with which a model finds and calls the others.
//
// The ranking is BM25F over stemmed words: a word counts most in a tool's name, and least in the name of an argument.
// A word of the query also matches its variants and synonyms, for a part of the score.
package finder

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/plugins"
)

const (
	// These are the usual constants of BM25.
	saturation, lengthBias = 1.2, 0.75
	// likeness is the share of a term's score that its variants and synonyms get.
	likeness = 0.45
	// Only the beginning of a long description or query counts, which bounds the work.
	maxText, maxTerms = 2000, 64
)

// An Entry is a tool under the name that clients see, together with the id that policy knows it by.
type Entry struct {
	plugins.Tool
	ID string
}

var fields = []struct {
	weight float64
	text   func(Entry) string
}{
	{3, func(e Entry) string { return e.Name }},
	{1.5, func(e Entry) string { return e.Title }},
	{1, func(e Entry) string { return e.Description }},
	{0.3, func(e Entry) string { return gjson.GetBytes(e.InputSchema, "properties.@keys").Raw }},
}

// An Index never changes, and is safe for concurrent use.
type Index struct {
	entries  []Entry
	postings map[string][]posting
	terms    []string // the keys of postings
	synonyms map[string][]string
}

// A posting is the score that one term gives to one entry.
type posting struct {
	entry int
	score float64
}

// NewIndex indexes a listing.
func NewIndex(entries []Entry) *Index {
	ix, stems := &Index{entries: entries, postings: map[string][]posting{}, synonyms: map[string][]string{}}, stemmer{}
	texts, average := make([][][]string, len(entries)), make([]float64, len(fields))
	for f, field := range fields {
		var words, filled float64
		for i, entry := range entries {
			terms := stems.terms(clip(field.text(entry), maxText))
			texts[i], words, filled = append(texts[i], terms), words+float64(len(terms)), filled+float64(min(1, len(terms)))
		}
		average[f] = words / max(1, filled)
	}
	counts := map[string]float64{}
	for i, text := range texts {
		clear(counts)
		for f, terms := range text {
			for _, term := range terms {
				counts[term] += fields[f].weight / (1 - lengthBias + lengthBias*float64(len(terms))/average[f])
			}
		}
		for term, count := range counts {
			ix.postings[term] = append(ix.postings[term], posting{i, count / (saturation + count)})
		}
	}
	for term := range ix.postings {
		ix.terms = append(ix.terms, term)
	}
	for _, verbs := range sameActions {
		group := stems.terms(verbs)
		for _, term := range group {
			ix.synonyms[term] = group
		}
	}
	return ix
}

func clip(text string, most int) string { return strings.ToValidUTF8(text[:min(len(text), most)], "") }

// Search returns the positions of up to limit entries, best first. It leaves out those whose id the caller does not see.
// A tool's exact name or id finds that tool first.
func (ix *Index) Search(query string, limit int, sees func(id string) bool) (found []int) {
	scores, ofTerm := make([]float64, len(ix.entries)), make([]float64, len(ix.entries))
	terms := stemmer{}.terms(clip(query, maxText))
	for _, term := range slices.Compact(slices.Sorted(slices.Values(terms[:min(len(terms), maxTerms)]))) {
		// A tool gets the score of its best match for the term, and not the sum of them all.
		clear(ofTerm)
		own := ix.rarity(term)
		ix.match(term, own, ofTerm)
		for _, other := range ix.terms {
			if other != term && (isVariant(term, other) || slices.Contains(ix.synonyms[term], other)) {
				ix.match(other, likeness*min(own, ix.rarity(other)), ofTerm)
			}
		}
		for i, score := range ofTerm {
			scores[i] += score
		}
	}
	var ranked []int
	for i, entry := range ix.entries {
		if entry.isNamed(query) {
			scores[i] = math.Inf(1)
		}
		if scores[i] > 0 {
			ranked = append(ranked, i)
		}
	}
	slices.SortFunc(ranked, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
	for _, i := range ranked {
		if len(found) < limit && sees(ix.entries[i].ID) {
			found = append(found, i)
		}
	}
	return found
}

func (e Entry) isNamed(name string) bool { return e.Name == name || e.ID == name }

// rarity is the inverse document frequency of a term.
func (ix *Index) rarity(term string) float64 {
	with := float64(len(ix.postings[term]))
	return math.Log(1 + (float64(len(ix.entries))-with+0.5)/(with+0.5))
}

func (ix *Index) match(term string, weight float64, scores []float64) {
	for _, p := range ix.postings[term] {
		scores[p.entry] = max(scores[p.entry], weight*p.score)
	}
}
