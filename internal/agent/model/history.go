package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/halter/halter/internal/format/plainjson"
)

// A dialect is what differs between the providers' rules for a conversation.
type dialect struct {
	name string
	// idMarks are the characters that a call's id may have besides letters and digits.
	idMarks string
	// maxImage is the most bytes in one image, once it is in base64.
	maxImage int
}

// fitMessages returns r's messages in a form that the API accepts, whatever a model or a tool put into them. A message
// comes out the same however the conversation goes on, which keeps the server's cache valid. Only [fitImages] looks ahead.
func fitMessages(r Request, d dialect, q quirks) []Message {
	h := history{dialect: d, tools: len(r.Tools) > 0, used: make(map[string]bool, len(r.Messages)/2), renamed: map[string]string{}}
	messages := make([]Message, 0, len(r.Messages))
	for _, m := range r.Messages {
		parts := h.parts(m.Role, m.Parts, q&noOpaque == 0 && (m.Origin == "" || m.Origin == r.origin))
		if len(parts) == 0 && m.Role == Assistant {
			continue
		}
		if last := len(messages) - 1; last >= 0 && messages[last].Role == m.Role {
			messages[last].Parts = append(messages[last].Parts, parts...)
		} else {
			messages = append(messages, Message{Role: m.Role, Parts: parts})
		}
	}
	for i := range messages {
		m := &messages[i]
		if len(m.Parts) == 0 {
			m.Parts = []Part{text("(empty)")}
		}
		// The model continues a paused reply from its last word, so the reply must not end in white space.
		if last := &m.Parts[len(m.Parts)-1]; m.Role == Assistant && i == len(messages)-1 {
			last.Text = strings.TrimRightFunc(last.Text, unicode.IsSpace)
		}
	}
	fitImages(messages, d, q)
	return messages
}

type history struct {
	dialect
	tools bool
	// used holds the ids that were sent. renamed maps an original id to its replacement in the latest call that had it.
	used    map[string]bool
	renamed map[string]string
}

// parts fits a message's parts. What a provider wants back is kept only if own is set.
func (h *history) parts(role string, parts []Part, own bool) []Part {
	kept := make([]Part, 0, len(parts))
	for _, p := range parts {
		if !own || !isObject(p.Extra) {
			p.Extra = nil
		}
		switch {
		case p.Type == Text && !blank(p.Text), p.Type == Image && role == User:
			kept = append(kept, p)
		case p.Type == Opaque && p.MIMEType == h.name && own && isObject(p.Data):
			kept = append(kept, p)
		// The APIs refuse calls and results in a request that has no tools, so describe them in text.
		case p.Type == Call && !h.tools:
			kept = append(kept, text(fmt.Sprintf("[call of %s: %s]", p.Name, p.Arguments)))
		case p.Type == Result && !h.tools && p.IsError:
			kept = append(append(kept, text("[a call failed]")), h.content(p)...)
		case p.Type == Result && !h.tools:
			kept = append(append(kept, text("[result of a call]")), h.content(p)...)
		case p.Type == Call:
			kept = append(kept, Part{Type: Call, ID: h.id(p.ID), Name: fitName(p.Name), Arguments: fitArguments(p.Arguments), Extra: p.Extra})
		case p.Type == Result:
			kept = append(kept, Part{Type: Result, ID: cmp.Or(h.renamed[p.ID], p.ID), IsError: p.IsError, Parts: h.content(p)})
		}
	}
	// A message may not end with reasoning.
	for len(kept) > 0 && kept[len(kept)-1].Type == Opaque {
		kept = kept[:len(kept)-1]
	}
	return kept
}

func (h *history) content(result Part) []Part {
	parts := slices.DeleteFunc(slices.Clone(result.Parts), func(p Part) bool { return p.Type != Image && (p.Type != Text || blank(p.Text)) })
	if len(parts) == 0 {
		return []Part{text("(no output)")}
	}
	return parts
}

// id returns the id to send for a call. It replaces an id that this provider would refuse, or that an earlier call had too.
func (h *history) id(original string) string {
	const maxID = 40
	id := original
	for n := len(h.used); h.used[id] || !identifier(id, h.idMarks, maxID); n++ {
		id = "call_" + strconv.Itoa(n)
	}
	if h.used[id] = true; id != original {
		h.renamed[original] = id
	}
	return id
}

// fitArguments returns a JSON object. Arguments that are not an object are wrapped in one, so the model sees its mistake.
func fitArguments(arguments string) string {
	switch {
	case blank(arguments):
		return "{}"
	case !isObject([]byte(arguments)):
		quoted, _ := json.Marshal(arguments) // any string can be encoded
		return `{"malformed_arguments":` + string(quoted) + "}"
	case strings.Contains(arguments, `\ud`) || strings.Contains(arguments, `\uD`):
		// Half a surrogate pair is valid to Go, but not to the APIs. Decoding replaces it.
		var value any
		_ = plainjson.Decode([]byte(arguments), &value) // isObject has validated it
		mended, _ := json.Marshal(value)
		return string(mended)
	}
	return arguments
}

func isObject(text []byte) bool {
	text = bytes.Trim(text, " \t\r\n")
	return len(text) > 1 && text[0] == '{' && text[len(text)-1] == '}' && utf8.Valid(text) && json.Valid(text)
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func text(s string) Part { return Part{Type: Text, Text: s} }
