package page

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestPagesJoinToTheWholeAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		var pieces []string
		for range 1 + random.IntN(60) {
			pieces = append(pieces, strings.Repeat([]string{"a", "é", "語", "😀", "line\n"}[random.IntN(5)], 1+random.IntN(70)))
		}
		window, joined := Window{Limit: 100 + random.IntN(200)}, ""
		for more := true; more; {
			w := Writer{Window: window}
			for i := 0; i < len(pieces) && !w.Full(); i++ {
				w.Print(pieces[i])
			}
			got, err := w.Page("")
			var text, note string
			text, note, more = strings.Cut(got, "\n[Cut at")
			if err != nil || text == "" || len(text) > window.Limit || !utf8.ValidString(text) {
				t.Fatalf("%+v gave %q, %v", window, got, err)
			}
			joined += text
			_, next, _ := strings.Cut(strings.TrimSuffix(note, ".]"), "offset=")
			window.Offset, _ = strconv.Atoi(next)
		}
		if want := strings.Join(pieces, ""); joined != want {
			t.Fatalf("the pages join to %q, want %q", joined, want)
		}
	}
}

func TestTheEdgesOfAnAnswer(t *testing.T) {
	if got, _ := (Window{Limit: 100}).Cut("", "Nothing."); got != "Nothing." {
		t.Errorf("an empty answer gave %q", got)
	}
	if got, _ := (Window{Limit: 100}).Cut(strings.Repeat("a", 100), ""); len(got) != 100 {
		t.Errorf("an answer that just fits gave %q", got)
	}
	if got, _ := (Window{Limit: 100}).Cut(strings.Repeat("a", 101), ""); !strings.HasSuffix(got, "byte 100 of 101. For more, call again with offset=100.]") {
		t.Errorf("one byte more gave %q", got)
	}
	if _, err := (Window{Offset: 3, Limit: 100}).Cut("abc", ""); err == nil || !strings.Contains(err.Error(), "has 3 bytes") {
		t.Errorf("an offset past the end gave %v", err)
	}
}
