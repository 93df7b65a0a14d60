package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// anthropic is the Messages API.
type anthropic struct{}

type anthropicRequest struct {
	Model     string
	MaxTokens int `json:"max_tokens"`
	Stream    bool
	Thinking  struct{ Type, Display string }
	Output    struct{ Effort string } `json:"output_config"`
	System    content[anthropicBlock]
	Tools     []struct {
		Type, Name, Description string
		Schema                  json.RawMessage `json:"input_schema"`
		Cache                   object          `json:"cache_control"`
	}
	ToolChoice *struct{ Type string } `json:"tool_choice"`
	Messages   []struct {
		Role    string
		Content content[anthropicBlock]
	}
}

type anthropicBlock struct {
	Type, Text, ID, Name      string
	Thinking, Signature, Data string
	Input                     json.RawMessage
	Source                    struct {
		Type, Data string
		MediaType  string `json:"media_type"`
	}
	CallID  string `json:"tool_use_id"`
	IsError bool   `json:"is_error"`
	Content content[anthropicBlock]
	Cache   object `json:"cache_control"`
}

func (anthropic) read(header http.Header, body []byte) (Conversation, error) {
	c := Conversation{Provider: "anthropic", Key: cmp.Or(header.Get("X-Api-Key"), bearer(header))}
	var r anthropicRequest
	switch err := decode(body, &r); {
	case err != nil:
		return c, err
	case header.Get("Anthropic-Version") == "":
		return c, errors.New("the header anthropic-version is missing")
	case r.Model == "" || !r.Stream:
		return c, errors.New("model or stream is missing")
	case r.MaxTokens < 1:
		return c, errors.New("max_tokens is missing")
	case r.ToolChoice != nil && len(r.Tools) == 0:
		return c, errors.New("there is a tool_choice without tools")
	case r.Output.Effort == "none" || r.Output.Effort == "minimal":
		return c, fmt.Errorf("%q is not an effort", r.Output.Effort)
	case r.Thinking.Type != "" && r.Thinking.Type != "adaptive" && r.Thinking.Type != "disabled":
		return c, fmt.Errorf("thinking.type.%s is not supported for this model", r.Thinking.Type)
	case r.breakpoints() > 4:
		return c, errors.New("there are more than 4 cache breakpoints")
	}
	if c.Model, c.MaxTokens, c.Effort = r.Model, r.MaxTokens, r.Output.Effort; r.Thinking.Type == "disabled" {
		c.Effort = "none"
	}
	c.NoCalls = r.ToolChoice != nil && r.ToolChoice.Type == "none"
	for _, block := range r.System {
		if err := addText(&c.System, block.Text); err != nil {
			return c, err
		}
	}
	for _, tool := range r.Tools {
		if err := checkSchema(tool.Name, tool.Schema); err != nil {
			return c, err
		}
		c.Tools = append(c.Tools, tool.Name)
	}
	for _, m := range r.Messages {
		if len(m.Content) == 0 {
			return c, errors.New("a message is empty")
		}
		message := c.messageOf(m.Role)
		for _, block := range m.Content {
			if err := block.addTo(message); err != nil {
				return c, err
			} else if block.Type == "thinking" && block.Signature != c.thinkingSignature(block.Thinking) {
				return c, errors.New("invalid `signature` in `thinking` block. The block is bound to a different conversation")
			}
			message.Reasoning += block.Thinking
		}
		if len(message.Calls) > 0 && len(c.Tools) == 0 {
			return c, errors.New("there are tool blocks without tools")
		}
	}
	if n := len(c.Messages); n > 0 && c.Messages[n-1].Role == "assistant" {
		if text := c.Messages[n-1].Text; text != strings.TrimRight(text, " \t\r\n") {
			return c, errors.New("the assistant's final text ends in white space")
		}
	}
	return c, nil
}

// thinkingSignature binds thinking to the model, the system prompt and the tools.
func (c Conversation) thinkingSignature(thinking string) string {
	return seal(thinking, c.Model, c.System, c.Tools)
}

func (r *anthropicRequest) breakpoints() int {
	n := breakpoints(r.System)
	for _, tool := range r.Tools {
		if tool.Cache != nil {
			n++
		}
	}
	for _, m := range r.Messages {
		n += breakpoints(m.Content)
	}
	return n
}

func breakpoints(blocks []anthropicBlock) (n int) {
	for _, block := range blocks {
		if block.Cache != nil {
			n++
		}
		n += breakpoints(block.Content)
	}
	return n
}

func (b anthropicBlock) addTo(m *Message) error {
	switch b.Type {
	case "text":
		return addText(&m.Text, b.Text)
	case "image":
		m.Images++
		return checkImage(b.Source.MediaType, b.Source.Data, 5<<20)
	case "thinking", "redacted_thinking":
		if m.Role != "assistant" || b.Signature+b.Data == "" || b.Cache != nil {
			return errors.New("thinking must be the assistant's, signed, and no cache breakpoint")
		}
	case "tool_use":
		if !identifier(b.ID, 256) {
			return fmt.Errorf("%q is not a valid id", b.ID)
		}
		m.Calls = append(m.Calls, Call{b.ID, b.Name, string(b.Input)})
	case "tool_result":
		if m.Text != "" || m.Images > 0 {
			return fmt.Errorf("the result %q comes after other content", b.CallID)
		} else if b.IsError && len(b.Content) == 0 {
			return fmt.Errorf("the failed result %q is empty", b.CallID)
		}
		var inner Message
		for _, block := range b.Content {
			if block.Type != "text" && block.Type != "image" {
				return fmt.Errorf("a result cannot hold a %q block", block.Type)
			} else if err := block.addTo(&inner); err != nil {
				return err
			}
		}
		m.Results = append(m.Results, Result{b.CallID, inner.Text, b.IsError, inner.Images})
	default:
		return fmt.Errorf("%q is not a type of block", b.Type)
	}
	return nil
}

func (anthropic) failure(status int, message string) object {
	kinds := map[int]string{400: "invalid_request_error", 401: "authentication_error", 403: "permission_error",
		404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error"}
	return object{"type": "error", "error": object{"type": cmp.Or(kinds[status], "api_error"), "message": message}}
}

func (f anthropic) tooLong(tokens int) object {
	return f.failure(http.StatusBadRequest, fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, tokens-1))
}

func (anthropic) begin(s stream, c Conversation, a Answer) {
	s.send("message_start", object{"message": object{"id": "msg_scripted", "type": "message", "role": "assistant",
		"model": "scripted", "content": []any{}, "usage": object{"input_tokens": a.Input - a.Cached, "cache_read_input_tokens": a.Cached, "output_tokens": 1}}})
	s.send("ping", object{})
	index := 0
	block := func(start object, kind, field, text string) {
		s.send("content_block_start", object{"index": index, "content_block": start})
		for _, piece := range pieces(text) {
			s.send("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}})
		}
		if kind == "thinking_delta" {
			s.send("content_block_delta", object{"index": index, "delta": object{"type": "signature_delta", "signature": c.thinkingSignature(text)}})
		}
		s.send("content_block_stop", object{"index": index})
		index++
	}
	if a.Reasoning != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", a.Reasoning)
	}
	if a.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", a.Text)
	}
	for _, call := range a.Calls {
		block(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", call.Arguments)
	}
}

func (anthropic) end(s stream, _ Conversation, a Answer) {
	reason := map[string]string{"": "end_turn", "length": "max_tokens", "refusal": "refusal",
		"pause": "pause_turn", "overflow": "model_context_window_exceeded"}[a.Stop]
	if a.Stop == "" && len(a.Calls) > 0 {
		reason = "tool_use"
	}
	s.send("message_delta", object{"delta": object{"stop_reason": reason},
		"usage": object{"output_tokens": a.output(), "output_tokens_details": object{"thinking_tokens": a.thought()}}})
	s.send("message_stop", object{})
}
