package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// recent is how many of the last messages a provider may write in another way than it will later.
const recent = 4

// A Prefix keeps the beginning of one conversation as it is sent, so that the next request encodes
// only the rest. The messages that it has seen must not be changed. The zero value is ready to use.
type Prefix struct {
	rules    rules
	messages []Message
	// ids are those of the calls in encoded, where a comma follows each message.
	ids     map[string]bool
	encoded []byte
	size    int
}

// fitRest is [fit] for the messages that follow p. It empties p unless that is their settled beginning.
func (p *Prefix) fitRest(messages []Message, by rules) (rest, fitted []Message, starts []int) {
	if n := len(p.messages); p.rules == by && n > 0 && len(messages) > n && slices.EqualFunc(p.messages, messages[:n], identical) {
		if fitted, starts = fit(messages[n:], by, maps.Clone(p.ids)); len(fitted) >= recent && fitted[0].Role == Assistant {
			return messages[n:], fitted, starts
		}
	}
	*p = Prefix{rules: by, ids: map[string]bool{}}
	fitted, starts = fit(messages, by, map[string]bool{})
	return messages, fitted, starts
}

func identical(a, b Message) bool {
	return a.Role == b.Role && len(a.Parts) == len(b.Parts) && (len(a.Parts) == 0 || &a.Parts[0] == &b.Parts[0])
}

// A body is a request as it is sent.
type body struct {
	json  []byte
	tools []Tool
	// size is about the bytes of its text.
	size int
}

// encode stands in for the SDKs' encoders, which copy the text again at each level of nesting.
func encode(p provider, name string, r Request, q quirks) (body, error) {
	prefix := cmp.Or(r.Prefix, new(Prefix))
	rest, fitted, starts := prefix.fitRest(r.Messages, rules{p.dialect(), q, len(r.Tools) > 0})
	if r.Tools, r.Messages = fitTools(r.Tools), fitted; blank(r.System) {
		r.System = ""
	}
	b := body{tools: r.Tools, size: prefix.size + size(r)}

	out := newWriter(len(prefix.encoded) + size(r)*5/4)
	fields, opening := p.request(name, r, q)
	out.write(fields)
	out.Truncate(max(0, out.Len()-len("},")))
	out.WriteString(`,"messages":[`)
	out.write(opening...)
	out.Write(prefix.encoded)
	lasting := settled(fitted, rest, starts)
	for i, m := range fitted {
		from := out.Len()
		out.write(p.message(m, i >= len(fitted)-recent)...)
		if i < lasting && out.err == nil {
			prefix.add(m, out.Bytes()[from:], rest[starts[i]:starts[i+1]])
		}
	}
	if out.err != nil {
		*prefix = Prefix{}
	}
	b.json = append(bytes.TrimSuffix(out.Bytes(), []byte(",")), "]}"...)
	return b, out.err
}

// settled counts the first fitted messages that no later request can change. They end before a reply
// of the model's, so that results stay with their calls, and have no image, which a newer one may displace.
func settled(fitted, source []Message, starts []int) (n int) {
	for i := 1; i <= len(fitted)-recent && !holds(source[starts[i-1]:starts[i]], Image); i++ {
		if fitted[i].Role == Assistant {
			n = i
		}
	}
	return n
}

func (p *Prefix) add(fitted Message, encoded []byte, source []Message) {
	p.messages, p.encoded, p.size = append(p.messages, source...), append(p.encoded, encoded...), p.size+partsSize(fitted.Parts)
	for _, part := range fitted.Parts {
		if part.Type == Call {
			p.ids[part.ID] = true
		}
	}
}

// A writer puts a comma after each value, and keeps its first error.
type writer struct {
	*bytes.Buffer
	encoder *json.Encoder
	err     error
}

func newWriter(room int) *writer {
	buffer := bytes.NewBuffer(make([]byte, 0, room))
	w := &writer{Buffer: buffer, encoder: json.NewEncoder(buffer)}
	w.encoder.SetEscapeHTML(false)
	return w
}

func (w *writer) write(values ...any) {
	for i := 0; i < len(values) && w.err == nil; i++ {
		if w.err = w.encoder.Encode(values[i]); w.err == nil {
			w.Bytes()[w.Len()-1] = ',' // in place of the line's end
		}
	}
}
