package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// responses is OpenAI's Responses API, for a client that has nothing stored.
type responses struct{ openAI }

type responsesRequest struct {
	Model, Instructions string
	MaxTokens           int `json:"max_output_tokens"`
	Stream              bool
	Store               *bool
	Include             []string
	Reasoning           struct{ Effort, Summary string }
	Tools               []struct {
		Type, Name, Description string
		Parameters              json.RawMessage
		Strict                  *bool
	}
	ToolChoice string `json:"tool_choice"`
	Input      []responsesItem
}

type responsesItem struct {
	Type, ID, Role, Phase string
	Status                json.RawMessage
	Content, Output       content[responsesContent]
	CallID                string `json:"call_id"`
	Name, Arguments       string
	Summary               []struct{ Type, Text string }
	Encrypted             string `json:"encrypted_content"`
}

type responsesContent struct {
	Type, Text, Detail string
	Annotations        []any
	Image              string `json:"image_url"`
}

func (responses) read(header http.Header, body []byte) (Conversation, error) {
	c := Conversation{Provider: "responses", Key: bearer(header)}
	var r responsesRequest
	switch err := decode(body, &r); {
	case err != nil:
		return c, err
	case r.Model == "" || !r.Stream:
		return c, errors.New("model or stream is missing")
	case r.MaxTokens < 16:
		return c, errors.New("max_output_tokens is below 16")
	case len(r.Tools) == 0 && r.ToolChoice != "":
		return c, errors.New("there is a tool_choice without tools")
	}
	c.Model, c.Effort, c.MaxTokens = r.Model, r.Reasoning.Effort, r.MaxTokens
	c.System, c.NoCalls, c.Stored = r.Instructions, r.ToolChoice == "none", r.Store == nil || *r.Store
	for _, tool := range r.Tools {
		if err := checkSchema(tool.Name, tool.Parameters); err != nil {
			return c, err
		}
		c.Tools = append(c.Tools, tool.Name)
	}
	for i, item := range r.Input {
		if err := cmp.Or(checkPairing(r.Input, i), item.addTo(&c)); err != nil {
			return c, err
		}
	}
	return c, nil
}

// replyOf returns the part of an item's id that all items of one reply share. It begins with r if the reply had reasoning.
func replyOf(id string) string {
	fields := strings.Split(id+"_", "_")
	return fields[1]
}

// checkPairing requires reasoning and the items that it led to to come together.
func checkPairing(items []responsesItem, i int) error {
	item, reply := items[i], replyOf(items[i].ID)
	switch {
	case item.Type == "reasoning" && (i+1 == len(items) || replyOf(items[i+1].ID) != reply):
		return fmt.Errorf("item '%s' of type 'reasoning' was provided without its required following item", item.ID)
	case item.Type != "reasoning" && strings.HasPrefix(reply, "r") && (i == 0 || replyOf(items[i-1].ID) != reply):
		return fmt.Errorf("item '%s' of type '%s' was provided without its required 'reasoning' item", item.ID, item.Type)
	}
	return nil
}

func (item responsesItem) addTo(c *Conversation) error {
	if string(item.Status) == "null" {
		return errors.New("unknown parameter: 'input[].status'")
	}
	switch item.Type {
	case "reasoning":
		reasoning, valid := unseal(item.Encrypted, c.Model)
		switch {
		case item.Summary == nil:
			return errors.New("missing required parameter: 'input[].summary'")
		case item.Encrypted == "":
			return fmt.Errorf("item with id '%s' not found. Items are not persisted when `store` is set to false", item.ID)
		case !valid:
			return fmt.Errorf("the encrypted content for item %s could not be verified", item.ID)
		}
		c.messageOf("assistant").Reasoning += reasoning
	case "function_call":
		if item.CallID == "" || len(item.CallID) > 64 || item.ID != "" && !strings.HasPrefix(item.ID, "fc") {
			return fmt.Errorf("%q or %q is not a valid id", item.CallID, item.ID)
		}
		m := c.messageOf("assistant")
		m.Calls = append(m.Calls, Call{item.CallID, item.Name, item.Arguments})
	case "function_call_output":
		var inner Message
		if err := addContent(&inner, item.Output, "input_text"); err != nil {
			return err
		}
		m := c.messageOf("user")
		text, failed := strings.CutPrefix(inner.Text, "Error: ")
		m.Results = append(m.Results, Result{item.CallID, text, failed, inner.Images})
	case "message", "":
		if item.Role == "assistant" {
			return addContent(c.messageOf(item.Role), item.Content, "output_text")
		}
		return addContent(c.messageOf(item.Role), item.Content, "input_text")
	default:
		return fmt.Errorf("%q is not a type of item", item.Type)
	}
	return nil
}

func addContent(m *Message, parts []responsesContent, textType string) (err error) {
	if len(parts) == 0 {
		return errors.New("a message is empty")
	}
	for _, part := range parts {
		switch part.Type {
		case textType, "text": // a plain string is decoded as the type text
			err = addText(&m.Text, part.Text)
		case "input_image":
			m.Images++
			mimeType, data, _ := strings.Cut(strings.TrimPrefix(part.Image, "data:"), ";base64,")
			err = checkImage(mimeType, data, 20<<20)
		default:
			err = fmt.Errorf("%q is not a type of this role's content", part.Type)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (responses) tooLong(int) object {
	return object{"error": object{"type": "invalid_request_error", "param": "input", "code": "context_length_exceeded",
		"message": "Your input exceeds the context window of this model."}}
}

func outputItems(c Conversation, a Answer) []object {
	items, reply := []object{}, "p"+a.id
	if a.Reasoning != "" {
		reply = "r" + a.id
		items = append(items, object{"type": "reasoning", "id": "rs_" + reply, "summary": []any{}, "encrypted_content": seal(a.Reasoning, c.Model)})
	}
	if a.Text != "" {
		phase := "final_answer"
		if len(a.Calls) > 0 {
			phase = "commentary"
		}
		items = append(items, object{"type": "message", "id": "msg_" + reply, "role": "assistant", "status": "completed", "phase": phase,
			"content": []object{{"type": "output_text", "text": a.Text, "annotations": []any{}}}})
	}
	for i, call := range a.Calls {
		items = append(items, object{"type": "function_call", "id": fmt.Sprint("fc_", reply, "_", i), "status": "completed",
			"call_id": call.ID, "name": call.Name, "arguments": call.Arguments})
	}
	return items
}

func response(c Conversation, a Answer, status string, output []object) object {
	return object{"id": "resp_" + a.id, "object": "response", "created_at": 1, "model": c.Model, "status": status, "output": output,
		"error": nil, "incomplete_details": nil, "instructions": c.System, "parallel_tool_calls": true, "tool_choice": "auto", "tools": []any{}}
}

func (responses) begin(s stream, c Conversation, a Answer) {
	s.send("response.created", object{"response": response(c, a, "in_progress", []object{})})
	for i, item := range outputItems(c, a) {
		begun, event, text := object{"type": item["type"], "id": item["id"]}, "", ""
		switch item["type"] {
		case "reasoning":
			begun["summary"], begun["encrypted_content"] = []any{}, "incomplete"
		case "message":
			begun["role"], begun["content"], event, text = "assistant", []any{}, "response.output_text.delta", a.Text
		default:
			begun["call_id"], begun["name"], begun["arguments"] = item["call_id"], item["name"], ""
			event, text = "response.function_call_arguments.delta", fmt.Sprint(item["arguments"])
		}
		s.send("response.output_item.added", object{"output_index": i, "item": begun})
		for _, piece := range pieces(text) {
			s.send(event, object{"output_index": i, "content_index": 0, "item_id": item["id"], "delta": piece})
		}
		s.send("response.output_item.done", object{"output_index": i, "item": item})
	}
}

func (responses) end(s stream, c Conversation, a Answer) {
	last := response(c, a, "completed", outputItems(c, a))
	if reason := map[string]string{"length": "max_output_tokens", "overflow": "max_output_tokens", "refusal": "content_filter"}[a.Stop]; reason != "" {
		last["status"], last["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	last["usage"] = object{"input_tokens": a.Input, "output_tokens": a.output(), "total_tokens": a.Input + a.output(),
		"input_tokens_details": object{"cached_tokens": a.Cached}, "output_tokens_details": object{"reasoning_tokens": a.thought()}}
	s.send(fmt.Sprint("response.", last["status"]), object{"response": last})
}
