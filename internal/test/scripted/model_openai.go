package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// openAI is Chat Completions, with the rules of the strictest servers that implement it.
type openAI struct{}

type chatRequest struct {
	Model               string
	Effort              string `json:"reasoning_effort"`
	MaxTokens           int    `json:"max_tokens"`
	MaxCompletionTokens int    `json:"max_completion_tokens"`
	Stream              bool
	StreamOptions       object `json:"stream_options"`
	Tools               []struct {
		Type     string
		Function struct {
			Name, Description string
			Parameters        json.RawMessage
		}
	}
	ToolChoice string `json:"tool_choice"`
	Messages   []chatMessage
}

type chatMessage struct {
	Role    string
	Content content[struct {
		Type, Text string
		Image      struct{ URL string } `json:"image_url"`
	}]
	Reasoning string `json:"reasoning_content"`
	CallID    string `json:"tool_call_id"`
	Calls     []struct {
		ID, Type string
		Function struct{ Name, Arguments string }
		Extra    *struct {
			Google struct {
				Signature string `json:"thought_signature"`
			}
		} `json:"extra_content"`
	} `json:"tool_calls"`
}

func (openAI) read(header http.Header, body []byte) (Conversation, error) {
	c := Conversation{Provider: "openai", Key: bearer(header)}
	var r chatRequest
	switch err := decode(body, &r); {
	case err != nil:
		return c, err
	case r.Model == "" || !r.Stream:
		return c, errors.New("model or stream is missing")
	case (r.MaxTokens > 0) == (r.MaxCompletionTokens > 0):
		return c, errors.New("exactly one of max_tokens and max_completion_tokens is needed")
	case len(r.Tools) == 0 && (r.Tools != nil || r.ToolChoice != ""):
		return c, errors.New("there is an empty list of tools, or a tool_choice without tools")
	}
	c.Model, c.Effort, c.MaxTokens, c.NoCalls = r.Model, r.Effort, r.MaxTokens+r.MaxCompletionTokens, r.ToolChoice == "none"
	for _, tool := range r.Tools {
		if err := checkSchema(tool.Function.Name, tool.Function.Parameters); err != nil {
			return c, err
		}
		c.Tools = append(c.Tools, tool.Function.Name)
	}
	if c.needsResponses() {
		return c, fmt.Errorf("function tools with reasoning_effort are not supported for %s in /v1/chat/completions. "+
			"To use function tools, use /v1/responses or set reasoning_effort to 'none'", c.Model)
	}
	for i, m := range r.Messages {
		var err error
		switch {
		case m.Role == "system" && i == 0:
			var system Message
			err = m.addTo(&system)
			c.System = system.Text
		case m.Role == "tool":
			err = m.addResult(c.messageOf("user"))
		case i > 0 && r.Messages[i-1].Role == m.Role:
			err = errors.New("the roles do not alternate") // as many chat templates demand
		default:
			err = cmp.Or(m.addTo(c.messageOf(m.Role)), m.addReasoning(&c))
		}
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

func (m chatMessage) addTo(message *Message) error {
	if len(m.Calls) == 0 && (len(m.Content) == 0 || m.Calls != nil) {
		return errors.New("a message or its list of calls is empty")
	}
	for _, part := range m.Content {
		var err error
		switch {
		case part.Type == "image_url":
			message.Images++
			mimeType, data, _ := strings.Cut(strings.TrimPrefix(part.Image.URL, "data:"), ";base64,")
			err = checkImage(mimeType, data, 20<<20)
		case part.Type != "text":
			err = fmt.Errorf("%q is not a type of content", part.Type)
		case part.Text != "" || len(m.Calls) == 0:
			err = addText(&message.Text, part.Text)
		}
		if err != nil {
			return err
		}
	}
	for _, call := range m.Calls {
		if call.ID == "" || len(call.ID) > 40 {
			return fmt.Errorf("%q is not a valid id", call.ID)
		} else if call.Type != "function" {
			return fmt.Errorf("%q is not a type of call", call.Type)
		}
		message.Calls = append(message.Calls, Call{call.ID, call.Function.Name, call.Function.Arguments})
	}
	return nil
}

// addReasoning takes the reasoning from the message, or for Gemini from the signature of the message's first call.
func (m chatMessage) addReasoning(c *Conversation) error {
	reasoning := m.Reasoning
	for i, call := range m.Calls {
		switch {
		case !c.isGemini() && call.Extra != nil:
			return errors.New("extra_content is not permitted")
		case !c.isGemini() || i > 0:
		case call.Extra == nil:
			return errors.New("function call is missing a thought_signature in functionCall parts")
		case call.Extra.Google.Signature != "skip_thought_signature_validator":
			var valid bool
			if reasoning, valid = unseal(call.Extra.Google.Signature, c.Model); !valid {
				return errors.New("corrupted thought signature")
			}
		}
	}
	c.messageOf(m.Role).Reasoning += reasoning
	return nil
}

func (m chatMessage) addResult(message *Message) error {
	var inner Message
	if message.Text != "" || message.Images > 0 {
		return fmt.Errorf("the result %q comes after other content", m.CallID)
	} else if err := m.addTo(&inner); err != nil {
		return err
	} else if inner.Images > 0 {
		return errors.New("a tool message cannot hold an image")
	}
	text, failed := strings.CutPrefix(inner.Text, "Error: ")
	message.Results = append(message.Results, Result{ID: m.CallID, Text: text, IsError: failed})
	return nil
}

func (openAI) failure(status int, message string) object {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"type": kind, "message": message, "param": nil, "code": nil}}
}

func (openAI) tooLong(tokens int) object {
	return object{"error": object{"type": "invalid_request_error", "param": "messages", "code": "context_length_exceeded",
		"message": fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", tokens-1, tokens)}}
}

func chunk(choices ...object) object {
	return object{"id": "chatcmpl-scripted", "object": "chat.completion.chunk", "created": 1, "model": "scripted", "choices": append([]object{}, choices...)}
}

func (openAI) begin(s stream, c Conversation, a Answer) {
	send := func(delta object) { s.send("", chunk(object{"index": 0, "delta": delta, "finish_reason": nil})) }
	send(object{"role": "assistant", "content": ""})
	for _, piece := range pieces(a.Reasoning) {
		if !c.isGemini() {
			send(object{"reasoning_content": piece})
		}
	}
	for _, piece := range pieces(a.Text) {
		send(object{"content": piece})
	}
	for i, call := range a.Calls {
		first := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}
		if c.isGemini() && i == 0 {
			first["extra_content"] = object{"google": object{"thought_signature": seal(a.Reasoning, c.Model)}}
		}
		send(object{"tool_calls": []object{first}})
		for _, piece := range pieces(call.Arguments) {
			send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
}

func (openAI) end(s stream, _ Conversation, a Answer) {
	reason := "stop"
	switch {
	case a.Stop == "length" || a.Stop == "overflow":
		reason = "length"
	case a.Stop == "refusal":
		reason = "content_filter"
	case len(a.Calls) > 0:
		reason = "tool_calls"
	}
	s.send("", chunk(object{"index": 0, "delta": object{}, "finish_reason": reason}))
	last := chunk()
	last["usage"] = object{"prompt_tokens": a.Input, "completion_tokens": a.output(), "total_tokens": a.Input + a.output(),
		"prompt_tokens_details": object{"cached_tokens": a.Cached}, "completion_tokens_details": object{"reasoning_tokens": a.thought()}}
	s.send("", last)
	fmt.Fprint(s, "data: [DONE]\n\n")
}
