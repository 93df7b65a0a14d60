package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/plainjson"
)

const (
	// maxArguments bounds the JSON of a record's arguments.
	maxArguments = 64 << 10
	// Of larger arguments, a record has maxKeys besides the mainKeys. Each key has up to maxKey bytes, and that leaves each
	// value at least minShare bytes.
	maxKeys, maxKey, minShare = 128, 96, 160
	// maxDepth keeps a record far from the depth at which JSON can no longer be read.
	maxDepth = 64
)

// mainKeys say what a call does, so they are recorded however many keys come before them.
var mainKeys = []string{"command", "code", "file_path", "path", "url"}

// arguments returns a call's arguments without secrets. Strings are decoded first, since JSON can spell a secret in
// many ways. Arguments that are not JSON become one string that holds their beginning.
func (c cleaner) arguments(raw json.RawMessage) json.RawMessage {
	if !json.Valid(raw) {
		return json.RawMessage(plainjson.Of(c.text(string(raw), maxArguments/8))) // An escape takes up to six bytes.
	}
	if len(raw) <= maxArguments {
		if out, fitted := c.rewrite(raw, maxArguments, maxArguments, false); fitted {
			return out
		}
	}
	if bytes.TrimSpace(raw)[0] == '{' {
		return c.shared(raw)
	}
	return c.within(raw, maxArguments, false)
}

// A member is one of a call's arguments.
type member struct {
	key   string
	value json.RawMessage
}

// membersOf returns the members of a valid object that get a place in a record, and counts the others. Of a main key
// that is repeated it returns the last, which is the one that a tool uses.
func membersOf(raw json.RawMessage) (members []*member, more int) {
	in, main := json.NewDecoder(bytes.NewReader(raw)), map[string]*member{}
	for _, err := in.Token(); err == nil && in.More(); {
		token, _ := in.Token()
		m := new(member)
		m.key, _ = token.(string)
		switch err = in.Decode(&m.value); {
		case main[m.key] != nil:
			main[m.key].value = m.value
			more++
		case slices.Contains(mainKeys, m.key):
			main[m.key], members = m, append(members, m)
		case len(members)-len(main) < maxKeys:
			members = append(members, m)
		default:
			more++
		}
	}
	return members, more
}

// shared returns an object that is too large, with the room shared out so that no argument can crowd out another. A command
// may take half of the room. The others get equal shares, and what a short value leaves goes to the longer ones.
func (c cleaner) shared(raw json.RawMessage) json.RawMessage {
	members, more := membersOf(raw)
	end := "}"
	if more > 0 {
		end = fmt.Sprintf(`,"[keys left out]":%d}`, more)
	}
	room, wanted, keys := maxArguments-len(end)-1, 0, make([]string, len(members))
	var command *member
	var others []*member
	for i, m := range members {
		keys[i] = c.quoted(m.key, maxKey)
		if room -= len(keys[i]) + len(":,"); m.key == "command" {
			command = m
		} else {
			others, wanted = append(others, m), wanted+max(len(m.value), minShare)
		}
	}
	fit := func(m *member, share int) {
		m.value = c.within(m.value, share, credentialKey.MatchString(m.key))
		room -= len(m.value)
	}
	if command != nil {
		fit(command, max(room/2, room-wanted))
	}
	slices.SortStableFunc(others, func(a, b *member) int { return cmp.Compare(len(a.value), len(b.value)) })
	for i, m := range others {
		fit(m, room/(len(others)-i))
	}
	for i, m := range members {
		keys[i] += ":" + string(m.value)
	}
	return json.RawMessage("{" + strings.Join(keys, ",") + end)
}

// within returns a valid value in at most limit bytes. A string keeps its ends. A list or an object that is too large
// even with its long strings cut, or is too deep, becomes one string that holds its beginning.
func (c cleaner) within(raw json.RawMessage, limit int, credential bool) json.RawMessage {
	var text string
	if !credential && raw[0] == '"' && json.Unmarshal(raw, &text) == nil {
		return json.RawMessage(c.quoted(text, limit))
	}
	part, longest := limit*3/8, limit // Quoting JSON at most doubles its size.
	if len(raw) > limit {
		longest = part
	}
	out, fitted := c.rewrite(raw, limit, longest, credential)
	if fitted {
		return out
	}
	beginning := strings.ToValidUTF8(string(out[:min(len(out), part)]), "")
	return json.RawMessage(plainjson.Of(fmt.Sprintf("%s[%d bytes in all]", beginning, len(raw))))
}

// rewrite copies a value with each string cut to longest bytes. It stops once the copy has more than limit bytes.
func (c cleaner) rewrite(raw json.RawMessage, limit, longest int, credential bool) (out json.RawMessage, fitted bool) {
	w := rewriter{cleaner: c, in: json.NewDecoder(bytes.NewReader(raw)), limit: limit, longest: longest}
	w.in.UseNumber()
	fitted = w.value(0, credential)
	return w.out, fitted
}

// A rewriter copies JSON token by token, so that large arguments are never decoded as a whole.
type rewriter struct {
	cleaner
	in             *json.Decoder
	out            []byte
	limit, longest int
	last           string // the string that was read last
}

// clean returns a string or a number as it is recorded. Of a credential, only the name of a stored secret is kept.
func (w *rewriter) clean(text string, credential bool) string {
	if !credential || text == "" {
		return w.ends(text, w.longest, 0)
	}
	if mark := w.scrub(text); mark != text && onlyMark.MatchString(mark) {
		return mark
	}
	return hidden
}

// value copies one value, and reports whether it fitted. credential says that its key, or its list's, is the name of one.
func (w *rewriter) value(depth int, credential bool) bool {
	token, err := w.in.Token()
	if err != nil || depth > maxDepth {
		return false
	}
	switch token := token.(type) {
	case json.Delim:
		if w.out = append(w.out, byte(token)); !w.members(depth, token == '{', credential) {
			return false
		}
	case string:
		w.last, w.out = token, append(w.out, plainjson.Of(w.clean(token, credential))...)
	case json.Number:
		if clean := w.clean(token.String(), credential); clean != token.String() {
			w.out = append(w.out, plainjson.Of(clean)...)
		} else {
			w.out = append(w.out, token...)
		}
	default:
		w.out = append(w.out, plainjson.Of(token)...)
	}
	return len(w.out) <= w.limit
}

// members copies the rest of an object or an array.
func (w *rewriter) members(depth int, object, credential bool) bool {
	for n := 0; w.in.More(); n++ {
		if n > 0 {
			w.out = append(w.out, ',')
		}
		if object {
			if !w.value(depth+1, false) {
				return false
			}
			w.out, credential = append(w.out, ':'), credentialKey.MatchString(w.last)
		}
		if !w.value(depth+1, credential) {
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
