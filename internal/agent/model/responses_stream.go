package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"
)

type responsesEvent struct {
	Type     string
	Delta    loose
	Item     json.RawMessage
	Error    any
	Response struct {
		Output     []json.RawMessage
		Status     string
		Error      json.RawMessage
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input         int64         `json:"input_tokens"`
			Output        int64         `json:"output_tokens"`
			InputDetails  inputDetails  `json:"input_tokens_details"`
			OutputDetails outputDetails `json:"output_tokens_details"`
		}
	}
}

type inputDetails struct {
	CacheRead  int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
}

type outputDetails struct {
	Reasoning int64 `json:"reasoning_tokens"`
}

// An outputItem is reasoning, a message or a call, as the server sends it.
type outputItem struct {
	Type, Name string
	CallID     string `json:"call_id"`
	Arguments  loose
	Content    []struct{ Text, Refusal string }
	Encrypted  string `json:"encrypted_content"`
	itemExtra
	raw json.RawMessage
}

// A responsesReader builds a reply from finished items. Deltas only show progress, because an item's encrypted
// reasoning is incomplete until its end, and servers differ in how they tie a delta to its item.
type responsesReader struct {
	*draft
	items []json.RawMessage
	shown strings.Builder
}

func (responses) read(events iter.Seq2[[]byte, error], d *draft) error {
	r := responsesReader{draft: d}
	for data, err := range events {
		if err != nil {
			return err
		}
		if d.events++; bytes.HasPrefix(data, []byte("[DONE]")) {
			break
		}
		if err := r.add(data); err != nil || d.stop != "" {
			return err
		}
	}
	return nil
}

func (r *responsesReader) add(data []byte) error {
	var e responsesEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	switch {
	case e.Type == "error" || e.Error != nil:
		return streamFailure(data)
	case e.Type == "response.failed" || e.Response.Status == "failed":
		// The rest of the event repeats the request, whose words must not be taken for the server's.
		return streamFailure(e.Response.Error)
	case e.Type == "response.output_text.delta" || e.Type == "response.refusal.delta":
		if err := r.grow(len(e.Delta)); err != nil || e.Delta == "" {
			return err
		}
		r.shown.WriteString(string(e.Delta))
		r.watch(Delta{Text: string(e.Delta)})
	case e.Type == "response.output_item.done":
		if r.items = append(r.items, e.Item); len(r.items) > maxBlocks {
			return errTooLarge
		}
	case e.Type == "response.completed" || e.Type == "response.incomplete":
		return r.finish(&e)
	}
	return nil
}

var responsesStops = map[string]Stop{"max_output_tokens": Truncated, "content_filter": Refused}

func (r *responsesReader) finish(e *responsesEvent) error {
	items, bare, err := decodeItems(r.items)
	if err != nil {
		return err
	}
	// An item that was cut off may be only in the last event. So is the encrypted reasoning that LiteLLM makes.
	if last, lastBare, err := decodeItems(e.Response.Output); err == nil && len(last) > len(items) {
		items, bare = last, lastBare
	}
	stop := Finished
	if e.Type == "response.incomplete" || e.Response.Status == "incomplete" {
		stop = cmp.Or(responsesStops[e.Response.Incomplete.Reason], Truncated)
	}
	r.size = 0
	for _, item := range items {
		if bare { // the API refuses the id of an item whose reasoning is missing
			item.ID = ""
		}
		if slices.ContainsFunc(item.Content, func(c struct{ Text, Refusal string }) bool { return c.Refusal != "" }) {
			stop = Refused
		}
		if err := r.addItem(item); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(r.blocks, func(b *block) bool { return b.kind == Text && len(b.content) > 0 }) && r.shown.Len() > 0 {
		// A gateway may send a text only as deltas. It goes before any call.
		at := slices.IndexFunc(r.blocks, func(b *block) bool { return b.kind == Call })
		if at < 0 {
			at = len(r.blocks)
		}
		r.blocks, r.size = slices.Insert(r.blocks, at, &block{kind: Text, content: []byte(r.shown.String())}), r.size+r.shown.Len()
	}
	u := e.Response.Usage
	r.stop, r.usage = stop, Usage{
		Input: u.Input, Output: u.Output, Reasoning: u.OutputDetails.Reasoning, CacheRead: u.InputDetails.CacheRead, CacheWrite: u.InputDetails.CacheWrite,
	}
	return nil
}

// decodeItems leaves out reasoning that holds only an id, and then sets bare. Nothing is stored, so such reasoning cannot be sent back.
func decodeItems(raw []json.RawMessage) (items []outputItem, bare bool, err error) {
	for _, data := range raw[:min(len(raw), maxBlocks+1)] {
		item := outputItem{raw: data}
		if err := json.Unmarshal(data, &item); err != nil {
			return nil, false, err
		} else if item.Type == "reasoning" && item.Encrypted == "" && len(item.Content) == 0 {
			bare = true
		} else {
			items = append(items, item)
		}
	}
	return items, bare, nil
}

func (r *responsesReader) addItem(item outputItem) error {
	var b *block
	switch item.Type {
	case "reasoning":
		b = r.open(Opaque, 0)
		b.name, b.content = responsesName, item.raw
		return r.grow(len(b.content))
	case "function_call":
		b = r.open(Call, 0)
		b.id, b.name, b.content = item.CallID, item.Name, []byte(item.Arguments)
	case "message":
		b = r.open(Text, 0)
		for _, content := range item.Content {
			b.content = append(b.content, content.Text+content.Refusal...)
		}
	default:
		return nil // other items come only from the server's own tools, which halter never asks for
	}
	item.callExtra = item.or(callExtra{})
	b.setExtra(item.itemExtra)
	return r.grow(len(b.id) + len(b.name) + len(b.content) + len(b.extra))
}
