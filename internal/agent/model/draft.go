package model

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// These limits are far beyond what any MaxTokens allows. They only stop a server that ignores MaxTokens.
const (
	maxReply  = 4 << 20
	maxBlocks = 1024
)

var errTooLarge = errors.New("its reply is too large")

// A draft is a reply that is still arriving.
type draft struct {
	watch        func(Delta)
	blocks       []*block
	stop         Stop
	usage        Usage
	size, events int
}

// A block is a part that is still arriving. Its content is a text, a call's arguments or an opaque part's JSON.
type block struct {
	kind, id, name string
	// index is the server's number for the block.
	index   int
	content []byte
	// extra becomes the part's Extra.
	extra []byte
}

// grow counts n more bytes, and fails if the reply is over its limits.
func (d *draft) grow(n int) error {
	if d.size += n; d.size > maxReply || len(d.blocks) > maxBlocks {
		return errTooLarge
	}
	return nil
}

func (d *draft) open(kind string, index int) *block {
	b := &block{kind: kind, index: index}
	d.blocks = append(d.blocks, b)
	return b
}

func (d *draft) write(b *block, piece string) error {
	if err := d.grow(len(piece)); err != nil {
		return err
	}
	b.content = append(b.content, piece...)
	if b.kind == Text && piece != "" {
		d.watch(Delta{Text: piece})
	}
	return nil
}

// reply completes the draft. sent is the request as it was sent, in which tools may have other names.
func (d *draft) reply(request, sent Request) *Reply {
	r := &Reply{Stop: d.stop, Usage: d.usage, Warning: droppedContext(sent, d.usage.Input)}
	ids := map[string]bool{"": true}
	for i, b := range d.blocks {
		switch {
		case b.kind == Text && len(b.content) > 0:
			r.Parts = append(r.Parts, Part{Type: Text, Text: string(b.content), Extra: b.extra})
		case b.kind == Opaque && len(b.content) > 0:
			r.Parts = append(r.Parts, Part{Type: Opaque, MIMEType: b.name, Data: b.content})
		case b.kind == Call && !request.NoCalls: // Ollama ignores tool_choice
			call := Part{Type: Call, ID: b.id, Name: b.name, Arguments: string(b.content), Extra: b.extra}
			if ids[call.ID] {
				call.ID = "call_" + rand.Text()
			}
			ids[call.ID] = true
			if i := slices.IndexFunc(sent.Tools, func(t Tool) bool { return t.Name == b.name }); i >= 0 {
				call.Name = request.Tools[i].Name
			}
			// Missing arguments mean an empty object, unless the reply was cut off before them.
			if strings.TrimSpace(call.Arguments) == "" && (d.stop == Finished || i < len(d.blocks)-1) {
				call.Arguments = "{}"
			}
			r.Parts = append(r.Parts, call)
		}
	}
	// Budgets and summaries depend on counts of tokens, so estimate any count that the server left out.
	if r.Usage.Input <= 0 {
		r.Usage.Input = tokens(size(sent))
	}
	if r.Usage.Output <= 0 {
		r.Usage.Output = tokens(d.size)
	}
	// Costs are computed from these counts, so no part may be negative or larger than its whole.
	u := &r.Usage
	u.Reasoning, u.CacheRead = min(max(u.Reasoning, 0), u.Output), min(max(u.CacheRead, 0), u.Input)
	u.CacheWrite = min(max(u.CacheWrite, 0), u.Input-u.CacheRead)
	return r
}

func tokens(bytes int) int64 { return int64(bytes+3) / 4 }

// size estimates the bytes of text in a request. An image counts as the amount of text that costs as much as a large image.
func size(r Request) int {
	n := len(r.System)
	for _, tool := range r.Tools {
		n += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, m := range r.Messages {
		n += partsSize(m.Parts)
	}
	return n
}

func partsSize(parts []Part) (n int) {
	const imageSize, framing = 6400, 16
	for _, p := range parts {
		if p.Type == Image {
			n += imageSize
		} else {
			n += framing + len(p.Text) + len(p.Data) + len(p.Name) + len(p.Arguments) + partsSize(p.Parts)
		}
	}
	return n
}

// keep makes fields the content of an opaque block.
func (b *block) keep(format string, fields any) {
	b.name, b.content = format, filledObject(fields)
}

func (b *block) setExtra(fields any) { b.extra = filledObject(fields) }

// filledObject returns fields as JSON, or nil if none of them is set.
func filledObject(fields any) []byte {
	data, _ := json.Marshal(fields) // they hold only strings and JSON that was decoded before
	if len(data) <= len("{}") {
		return nil
	}
	return data
}
