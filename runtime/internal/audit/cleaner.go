package audit

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/runtime/internal/egress"
)

// longestCredential is how far past a cut the text is searched, since half a credential would not be found.
const longestCredential = 8 << 10

// A cleaner removes secrets from text that goes into a record. It always removes them before it cuts the text.
type cleaner []*egress.Scrubber

// scrub returns text without the values that the cleaner knows.
func (c cleaner) scrub(text string) string {
	for _, scrubber := range c {
		text = scrubber.String(text)
	}
	return text
}

// text returns text without secrets, cut to its first limit bytes or so.
func (c cleaner) text(text string, limit int) string {
	text = c.scrub(text)
	rest := max(0, len(text)-limit-longestCredential)
	if text = withoutCredentials(text[:len(text)-rest]); len(text) <= limit && rest == 0 {
		return text
	}
	end := min(limit, len(text))
	for back := 1; back < utf8.UTFMax && 0 < end && end < len(text) && !utf8.RuneStart(text[end]); back++ {
		end--
	}
	return fmt.Sprintf("%s[%d more bytes]", text[:end], len(text)-end+rest)
}

// ends is like text, but keeps the start and the end of a long text. dropped is how many bytes its middle has lost already.
func (c cleaner) ends(text string, limit, dropped int) string {
	text = c.scrub(text)
	var start, end string
	if window := limit/2 + longestCredential; len(text) > 2*window {
		start, end = withoutCredentials(text[:window]), withoutCredentials(text[len(text)-window:])
		dropped += len(text) - 2*window
	} else {
		if text = withoutCredentials(text); len(text) <= limit && dropped == 0 {
			return text
		}
		start, end = text[:len(text)/2], text[len(text)/2:]
	}
	dropped += len(start) + len(end)
	start, end = strings.ToValidUTF8(start[:min(len(start), limit/2)], ""), strings.ToValidUTF8(end[max(0, len(end)-limit/2):], "")
	return fmt.Sprintf("%s[%d bytes left out]%s", start, dropped-len(start)-len(end), end)
}

// quoted returns the ends of a text as a JSON string of at most limit bytes.
func (c cleaner) quoted(text string, limit int) string {
	const mark = 32 // room for the quotes, and for the words on what is left out
	text = c.scrub(text)
	for room := limit; ; {
		out := plainjson.Of(cleaner{}.ends(text, room, 0))
		if len(out) <= limit || room == 0 {
			return out
		}
		room = max(0, min(room, len(out))*limit/len(out)-mark)
	}
}
