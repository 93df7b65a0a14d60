package shorten

import (
	"fmt"
	"testing"
)

func TestNoCharacterIsSplit(t *testing.T) {
	mark := func(leftOut int) string { return fmt.Sprintf("[%d]", leftOut) }
	for _, c := range []struct {
		text        string
		most        int
		end, middle string
	}{
		{"abcd", 4, "abcd", "abcd"},
		{"abcde", 4, "abcd…", "ab[1]de"},
		{"aéééz", 4, "aé…", "a[6]z"},
		{"é", 1, "…", "[2]"},
	} {
		if end, middle := End(c.text, c.most), Middle(c.text, c.most, mark); end != c.end || middle != c.middle {
			t.Errorf("%q in %d bytes gives %q and %q, want %q and %q", c.text, c.most, end, middle, c.end, c.middle)
		}
	}
}
