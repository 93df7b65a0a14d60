package model

import (
	"cmp"
	"encoding/json"
	"iter"
)

type anthropicEvent struct {
	Type    string
	Index   int
	Message struct{ Usage *anthropicUsage }
	Usage   *anthropicUsage
	Block   struct {
		Type, Text, ID, Name, Thinking, Signature, Data string
		Input                                           json.RawMessage
	} `json:"content_block"`
	Delta struct {
		Text, Thinking, Signature string
		Arguments                 string `json:"partial_json"`
		StopReason                string `json:"stop_reason"`
	}
}

type anthropicUsage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Details    struct {
		Thinking int64 `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

// An anthropicReader joins events into a reply. The SDK's accumulator would lose arguments that are not valid JSON.
type anthropicReader struct {
	*draft
	counts  anthropicUsage
	started map[int]*anthropicStart
}

// An anthropicStart is a block that has begun, with the fields that are needed to complete it.
type anthropicStart struct {
	*block
	wireType, redacted string
	input              json.RawMessage
	signature          []byte
}

func (anthropic) read(events iter.Seq2[[]byte, error], d *draft) error {
	r := anthropicReader{draft: d, started: map[int]*anthropicStart{}}
	for data, err := range events {
		var e anthropicEvent
		if err == nil {
			d.events++
			err = json.Unmarshal(data, &e)
		}
		if err == nil {
			err = r.add(&e, data)
		}
		if err != nil {
			return err
		} else if e.Type == "message_stop" {
			break
		}
	}
	for _, s := range r.started {
		s.complete()
	}
	c := r.counts
	d.usage = Usage{Input: c.Input + c.CacheRead + c.CacheWrite, Output: c.Output, CacheRead: c.CacheRead, CacheWrite: c.CacheWrite, Reasoning: c.Details.Thinking}
	return nil
}

func (r *anthropicReader) add(e *anthropicEvent, data []byte) error {
	// Each count is the total so far, and an event leaves out the counts that did not change.
	if u, c := cmp.Or(e.Usage, e.Message.Usage), &r.counts; u != nil {
		c.Input, c.Output, c.Details.Thinking = max(c.Input, u.Input), max(c.Output, u.Output), max(c.Details.Thinking, u.Details.Thinking)
		c.CacheRead, c.CacheWrite = max(c.CacheRead, u.CacheRead), max(c.CacheWrite, u.CacheWrite)
	}
	switch e.Type {
	case "error":
		return streamFailure(data)
	case "content_block_start":
		b := e.Block
		if r.started[e.Index] != nil {
			return &failure{message: "it began a block twice", passing: true}
		}
		s := &anthropicStart{block: r.open(anthropicKinds[b.Type], e.Index), wireType: b.Type, redacted: b.Data, input: b.Input, signature: []byte(b.Signature)}
		s.id, s.name, r.started[e.Index] = b.ID, b.Name, s
		return cmp.Or(r.grow(len(b.ID)+len(b.Name)+len(b.Data)+len(b.Input)+len(b.Signature)), r.write(s.block, b.Text+b.Thinking))
	case "content_block_delta":
		s := r.started[e.Index]
		if s == nil {
			return &failure{message: "it added to a block that it had not begun", passing: true}
		}
		s.signature = append(s.signature, e.Delta.Signature...)
		return cmp.Or(r.grow(len(e.Delta.Signature)), r.write(s.block, e.Delta.Text+e.Delta.Thinking+e.Delta.Arguments))
	case "message_delta":
		if reason := e.Delta.StopReason; reason == "schema_enforcement_failed" {
			return &failure{message: "its reply did not match a schema", passing: true}
		} else if reason != "" {
			r.stop = cmp.Or(anthropicStops[reason], Finished)
		}
	}
	return nil
}

// Other kinds of block come only from the server's own tools, which halter never asks for.
var anthropicKinds = map[string]string{"text": Text, "tool_use": Call, "thinking": Opaque, "redacted_thinking": Opaque}

var anthropicStops = map[string]Stop{"max_tokens": Truncated, "model_context_window_exceeded": Overflowed, "pause_turn": Paused, "refusal": Refused}

func (s *anthropicStart) complete() {
	switch {
	case s.kind == Call && len(s.content) == 0 && len(s.input) > len("{}") && isObject(s.input):
		s.content = s.input // a gateway may send the arguments whole
	case s.wireType == "redacted_thinking":
		s.keep(anthropicName, map[string]string{"type": s.wireType, "data": s.redacted})
	case s.wireType == "thinking" && len(s.signature) > 0:
		s.keep(anthropicName, map[string]string{"type": s.wireType, "thinking": string(s.content), "signature": string(s.signature)})
	case s.wireType == "thinking":
		s.content = nil // the thinking was cut off, and the API would refuse it without a signature
	}
}
