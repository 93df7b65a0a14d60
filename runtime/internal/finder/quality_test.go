package finder

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

// BenchmarkSearchQuality reports how often the right tool is among the first eight, on the MetaTool benchmark by Huang
// and others. HALTER_METATOOL names its folder dataset. The target is to beat the baseline, which is plain BM25 over
// names and descriptions.
func BenchmarkSearchQuality(b *testing.B) {
	dir := os.Getenv("HALTER_METATOOL")
	if dir == "" {
		b.Skip("HALTER_METATOOL does not name the MetaTool data")
	}
	data, err := os.ReadFile(filepath.Join(dir, "plugin_des.json"))
	testenv.Must(b, err)
	var descriptions map[string]string
	testenv.Must(b, json.Unmarshal(data, &descriptions))
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(descriptions)) {
		entries = append(entries, Entry{plugins.Tool{Name: name, Description: descriptions[name]}, name})
	}
	data, err = os.ReadFile(filepath.Join(dir, "data/all_clean_data.csv"))
	testenv.Must(b, err)
	rows, err := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	testenv.Must(b, err)

	share := func(search func(query string) []int) float64 {
		right := 0
		for _, row := range rows[1:] {
			if slices.ContainsFunc(search(row[0]), func(i int) bool { return entries[i].Name == row[1] }) {
				right++
			}
		}
		return 100 * float64(right) / float64(len(rows)-1)
	}
	var ours, plain float64
	for ix := NewIndex(entries); b.Loop(); {
		ours, plain = share(func(query string) []int { return ix.Search(query, 8, everything) }), share(plainBM25(entries))
	}
	b.ReportMetric(ours, "%-found")
	b.ReportMetric(plain, "baseline-%-found")
}

func plainBM25(entries []Entry) func(query string) []int {
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	counts, lengths, average, n := map[string]map[int]float64{}, make([]float64, len(entries)), 0.0, float64(len(entries))
	for i, entry := range entries {
		for _, word := range words(entry.Name + " " + entry.Description) {
			if counts[word] == nil {
				counts[word] = map[int]float64{}
			}
			counts[word][i]++
			lengths[i]++
			average += 1 / n
		}
	}
	return func(query string) []int {
		scores, ranked := make([]float64, len(entries)), make([]int, len(entries))
		for _, word := range words(query) {
			with := float64(len(counts[word]))
			for i, count := range counts[word] {
				scores[i] += math.Log(1+(n-with+0.5)/(with+0.5)) * count / (count + 1.2*(0.25+0.75*lengths[i]/average))
			}
		}
		for i := range ranked {
			ranked[i] = i
		}
		slices.SortStableFunc(ranked, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
		return ranked[:8]
	}
}
