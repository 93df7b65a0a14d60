package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"slices"
)

type chatChunk struct {
	Object  string
	Error   any
	Choices []struct {
		Delta struct {
			Content, Refusal loose
			Calls            []chatCallPiece `json:"tool_calls"`
			chatReasoning
		}
		FinishReason string `json:"finish_reason"`
	}
	Usage *struct {
		Input         int64         `json:"prompt_tokens"`
		Output        int64         `json:"completion_tokens"`
		Total         int64         `json:"total_tokens"`
		InputDetails  inputDetails  `json:"prompt_tokens_details"`
		OutputDetails outputDetails `json:"completion_tokens_details"`
		// DeepSeek sends CacheHit, and LiteLLM sends CacheWrite.
		CacheHit   int64 `json:"prompt_cache_hit_tokens"`
		CacheWrite int64 `json:"cache_creation_input_tokens"`
	}
}

type chatCallPiece struct {
	Index    *int
	ID       loose
	Function struct{ Name, Arguments loose }
	callExtra
}

// loose decodes a string. If a server sends other JSON instead, such as arguments as an object, it holds that JSON's text.
type loose string

func (s *loose) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = loose(bytes.ToValidUTF8(data, []byte("\uFFFD")))
	}
	return nil
}

// A chatReader joins chunks into a reply. The SDK's accumulator works only if calls are numbered as OpenAI numbers them.
type chatReader struct {
	*draft
	reasoning, text *block
	// kept is what the server wants back. Its text is in the block reasoning until the reply ends, and belongs in textField.
	kept      chatReasoning
	textField *string
	refused   bool
}

func (chat) read(events iter.Seq2[[]byte, error], d *draft) error {
	r := chatReader{draft: d, reasoning: d.open(Opaque, 0), text: d.open(Text, 0)}
	for data, err := range events {
		if err != nil && d.stop != "" {
			break // only the usage was still to come
		} else if err != nil {
			return err
		}
		d.events++
		if bytes.HasPrefix(data, []byte("[DONE]")) {
			if d.size > 0 {
				d.stop = cmp.Or(d.stop, Finished) // some servers give no reason
			}
			break
		}
		if err := r.add(data); err != nil {
			return err
		}
	}
	if r.refused && d.stop != "" {
		d.stop = Refused
	}
	if r.textField != nil {
		*r.textField = string(r.reasoning.content)
	}
	r.kept.ThinkingBlocks, r.kept.Details = joinPieces(r.kept.ThinkingBlocks), joinPieces(r.kept.Details)
	r.reasoning.keep(openAIName, r.kept)
	return nil
}

func (r *chatReader) add(data []byte) error {
	var chunk chatChunk
	if err := json.Unmarshal(data, &chunk); err != nil {
		return err
	} else if chunk.Error != nil || chunk.Object == "error" {
		return streamFailure(data)
	}
	if u := chunk.Usage; u != nil && u.Input > 0 {
		// Gemini counts its reasoning only in the total.
		uncounted := max(u.Total-u.Input-u.Output, 0)
		r.usage = Usage{
			Input: u.Input, Output: u.Output + uncounted, Reasoning: max(u.OutputDetails.Reasoning, uncounted),
			CacheRead: max(u.InputDetails.CacheRead, u.CacheHit), CacheWrite: max(u.InputDetails.CacheWrite, u.CacheWrite),
		}
	}
	if len(chunk.Choices) == 0 {
		return nil
	}
	delta := chunk.Choices[0].Delta
	r.refused = r.refused || delta.Refusal != ""
	if err := cmp.Or(r.addReasoning(delta.chatReasoning), r.write(r.text, string(delta.Content+delta.Refusal))); err != nil {
		return err
	}
	for _, piece := range delta.Calls {
		if err := r.addCall(piece); err != nil {
			return err
		}
	}
	// Many servers give the wrong reason for a reply with calls, so the reason does not decide whether there are calls.
	switch reason := chunk.Choices[0].FinishReason; reason {
	case "":
	case "error", "abort", "insufficient_system_resource":
		return &failure{message: "its reply ended with " + reason, passing: true}
	default:
		r.stop = cmp.Or(chatStops[reason], r.stop, Finished)
	}
	return nil
}

var chatStops = map[string]Stop{"length": Truncated, "max_tokens": Truncated, "model_length": Overflowed, "content_filter": Refused}

func (r *chatReader) addReasoning(delta chatReasoning) error {
	// A server that fills both fields puts the same text in each.
	if delta.ReasoningContent != "" {
		r.textField = &r.kept.ReasoningContent
	} else if delta.Reasoning != "" {
		r.textField = &r.kept.Reasoning
	}
	r.kept.ThinkingBlocks, r.kept.Details = append(r.kept.ThinkingBlocks, delta.ThinkingBlocks...), append(r.kept.Details, delta.Details...)
	r.kept.Items, r.kept.ExtraContent = append(r.kept.Items, delta.Items...), objectOr(delta.ExtraContent, r.kept.ExtraContent)
	n := len(delta.ExtraContent)
	for _, piece := range slices.Concat(delta.ThinkingBlocks, delta.Details, delta.Items) {
		n++ // an empty piece takes memory too
		for _, value := range piece {
			n += len(value)
		}
	}
	return cmp.Or(r.grow(n), r.write(r.reasoning, cmp.Or(delta.ReasoningContent, delta.Reasoning)))
}

func (r *chatReader) addCall(piece chatCallPiece) error {
	id, name, arguments := string(piece.ID), string(piece.Function.Name), string(piece.Function.Arguments)
	call, extra := r.continued(piece), filledObject(piece.or(callExtra{}))
	if id+name+arguments == "" && (call == nil || extra == nil) {
		return nil
	} else if call == nil {
		call = r.open(Call, *cmp.Or(piece.Index, new(0)))
	}
	before := len(call.id) + len(call.name)
	if extra != nil {
		call.extra = extra
	}
	call.id = cmp.Or(call.id, id)
	if name != call.name { // some servers repeat the name in every piece, and some split it
		call.name += name
	}
	return cmp.Or(r.grow(len(call.id)+len(call.name)-before+len(extra)), r.write(call, arguments))
}

// continued returns the call that piece belongs to, or nil if piece begins a new call. A server may leave out indexes
// or ids, or give every call the same index or id.
func (r *chatReader) continued(piece chatCallPiece) *block {
	id, name := string(piece.ID), string(piece.Function.Name)
	var call *block
	for _, b := range slices.Backward(r.blocks) {
		if b.kind != Call || piece.Index != nil && b.index != *piece.Index {
			continue
		}
		if call = cmp.Or(call, b); id == "" || id == b.id {
			call = b
			break
		}
	}
	switch {
	case call == nil || name == "" || call.name == "":
		return call
	case id != "" && call.id != "" && id != call.id:
		return nil
	case piece.Index != nil && name == call.name && piece.Function.Arguments == "":
		return call
	case isObject(call.content):
		return nil
	}
	return call
}
