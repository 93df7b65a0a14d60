package search

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const maxWords, maxQuery = 8, 200

// A query holds the words to look for, in lower case.
type query []string

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
}

func parseQuery(text string) (query, error) {
	words := wordsOf(text)
	if len(text) > maxQuery {
		return nil, fmt.Errorf("a search may have up to %d bytes", maxQuery)
	} else if len(words) == 0 && text != "" {
		return nil, fmt.Errorf("%q has no word to search for", text)
	}
	telling := slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		return slices.Contains(strings.Fields("a an the and or for to of in on with my mcp server servers tool tools"), word)
	})
	if len(telling) > 0 {
		words = telling
	}
	if len(words) > maxWords {
		return nil, fmt.Errorf("a search may have up to %d words", maxWords)
	}
	return words, nil
}

// score returns how many of the words a result has, and how telling the places are in which it has them.
func (q query) score(r Result) (matched, weight int) {
	name, source, description := wordsOf(r.Name), wordsOf(r.Source), wordsOf(r.Description)
	for _, word := range q {
		stem := word
		if len(word) > 3 {
			stem = strings.TrimSuffix(word, "s")
		}
		begins := func(other string) bool { return strings.HasPrefix(other, stem) }
		switch {
		case strings.EqualFold(r.Name, word):
			weight += 8
		case slices.Contains(name, word):
			weight += 6
		case slices.ContainsFunc(name, begins):
			weight += 4
		case slices.ContainsFunc(description, begins):
			weight += 2
		case slices.ContainsFunc(source, begins), len(word) > 3 && strings.Contains(strings.Join(name, ""), word):
			weight++
		default:
			continue
		}
		matched++
	}
	return matched, weight
}

// rank returns the results that have the most of the words, best first. What is local comes before the rest, because
// anyone can choose a popular name in a public catalog.
func (q query) rank(all []Result) (best []Result) {
	most, weights := min(1, len(q)), map[string]int{}
	for _, r := range all {
		matched, weight := q.score(r)
		if matched > most {
			most, best = matched, nil
		}
		if r.Catalog == standard || r.Catalog == builtIn {
			weight += 8 * maxWords
		}
		if weights[r.Source] = weight; matched == most {
			best = append(best, r)
		}
	}
	slices.SortStableFunc(best, func(a, b Result) int { return cmp.Compare(weights[b.Source], weights[a.Source]) })
	return best
}
