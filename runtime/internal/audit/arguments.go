package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/runtime/internal/egress"
)

const (
	// maxArguments bounds the JSON of a record's arguments. In larger arguments, each string is cut to maxLongString,
	// so that the content of a file does not crowd out its path.
	maxArguments  = 64 << 10
	maxLongString = 24 << 10
	// maxDepth keeps a record far from the depth at which JSON can no longer be read.
	maxDepth = 64
)

// A cleaner removes secrets from text that goes into a record.
type cleaner []*egress.Scrubber

// text returns text without secrets, cut to about limit bytes. It cuts last, since half a secret would not be found.
func (c cleaner) text(text string, limit int) string {
	for _, scrubber := range c {
		text = scrubber.String(text)
	}
	const longestCredential = 8 << 10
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

// arguments returns a call's arguments without secrets. Strings are decoded first, since JSON can spell a secret in
// many ways. Arguments that are not JSON, or are still too large or deep, become one string that holds their beginning.
func (c cleaner) arguments(raw json.RawMessage) json.RawMessage {
	if !json.Valid(raw) {
		return json.RawMessage(plainjson.Of(c.text(string(raw), maxLongString/3))) // An escape takes up to six bytes.
	}
	w := rewriter{cleaner: c, in: json.NewDecoder(bytes.NewReader(raw)), longest: maxArguments}
	if w.in.UseNumber(); len(raw) > maxArguments {
		w.longest = maxLongString
	}
	if w.value(0, false) {
		return w.out
	}
	beginning := strings.ToValidUTF8(string(w.out[:min(len(w.out), maxLongString)]), "")
	return json.RawMessage(plainjson.Of(fmt.Sprintf("%s[%d bytes in all]", beginning, len(raw))))
}

// A rewriter copies JSON token by token, so that large arguments are never decoded as a whole.
type rewriter struct {
	cleaner
	in      *json.Decoder
	out     []byte
	longest int
	last    string // the string that was read last
}

// value copies one value, and reports whether it fitted. credential says that its key is the name of one.
func (w *rewriter) value(depth int, credential bool) bool {
	token, err := w.in.Token()
	if err != nil || depth > maxDepth {
		return false
	}
	switch token := token.(type) {
	case json.Delim:
		if w.out = append(w.out, byte(token)); !w.members(depth, token == '{') {
			return false
		}
	case string:
		if w.last = token; credential && token != "" {
			if clean := w.text(token, w.longest); clean == token {
				token = hidden
			}
		}
		w.out = append(w.out, plainjson.Of(w.text(token, w.longest))...)
	case json.Number:
		if clean := w.text(token.String(), w.longest); clean != token.String() {
			w.out = append(w.out, plainjson.Of(clean)...)
		} else {
			w.out = append(w.out, token...)
		}
	default:
		w.out = append(w.out, plainjson.Of(token)...)
	}
	return len(w.out) <= maxArguments
}

// members copies the rest of an object or an array.
func (w *rewriter) members(depth int, object bool) bool {
	for n := 0; w.in.More(); n++ {
		if n > 0 {
			w.out = append(w.out, ',')
		}
		if object {
			if !w.value(depth+1, false) {
				return false
			}
			w.out = append(w.out, ':')
		}
		if !w.value(depth+1, object && credentialKey.MatchString(w.last)) {
			return false
		}
	}
	end, err := w.in.Token()
	w.out = fmt.Append(w.out, end)
	return err == nil
}

// withoutArguments removes the strings of a call's arguments from a message that repeats them.
func withoutArguments(message string, raw json.RawMessage) string {
	const shortest, mostTokens, quoted = 4, 1000, 24
	in := json.NewDecoder(bytes.NewReader(raw))
	for range mostTokens {
		token, err := in.Token()
		if err != nil {
			break
		}
		text, _ := token.(string)
		if isKey := bytes.HasPrefix(bytes.TrimSpace(raw[in.InputOffset():]), []byte(":")); isKey || len(text) < shortest {
			continue
		}
		message = strings.ReplaceAll(message, text, "[argument]")
		// A message often has only the beginning of a long argument, or has it with escapes.
		if before, _, found := strings.Cut(message, text[:min(len(text), quoted)]); found && len(text) > quoted {
			message = before + "[argument]"
		}
	}
	return message
}
