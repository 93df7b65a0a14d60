package model

import (
	"encoding/json"
	"net/http"
	"slices"
)

const responsesName = "responses"

// responses is OpenAI's Responses API. Each request holds the whole conversation, and asks the server to store nothing.
type responses struct{}

func (responses) dialect() dialect {
	return dialect{name: responsesName, idMarks: nameMarks + ".:", maxImage: 20 << 20}
}

func (responses) post(x *exchange, body []byte) (*http.Response, error) {
	return postOpenAI(x, "responses", body)
}

type responsesRequest struct {
	Model        string          `json:"model"`
	MaxTokens    int             `json:"max_output_tokens"`
	Stream       bool            `json:"stream"`
	Store        bool            `json:"store"`
	Include      []string        `json:"include,omitempty"`
	Reasoning    *effort         `json:"reasoning,omitempty"`
	Tools        []responsesTool `json:"tools,omitempty"`
	ToolChoice   string          `json:"tool_choice,omitempty"`
	Instructions string          `json:"instructions,omitempty"`
	Input        []any           `json:"input"`
}

type effort struct {
	Effort string `json:"effort"`
}

type responsesTool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	// Strict is always sent as false. By default the API would make every optional argument required.
	Strict bool `json:"strict"`
}

// A responsesItem is a message, a call or a call's result.
type responsesItem struct {
	Type      string `json:"type"`
	Role      string `json:"role,omitempty"`
	Status    string `json:"status,omitempty"`
	Content   any    `json:"content,omitempty"`
	CallID    string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Output    any    `json:"output,omitempty"`
	itemExtra
}

// itemExtra is the [Part.Extra] of a text or a call. The ID ties the item to the reasoning before it.
type itemExtra struct {
	ID    string `json:"id,omitempty"`
	Phase string `json:"phase,omitempty"`
	callExtra
}

type responsesContent struct {
	Type        string          `json:"type"`
	Text        string          `json:"text,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
	Image       string          `json:"image_url,omitempty"`
	Detail      string          `json:"detail,omitempty"`
}

func (responses) request(model string, r Request, q quirks) any {
	const leastTokens = 16
	body := responsesRequest{Model: model, MaxTokens: max(r.MaxTokens, leastTokens), Stream: true, Instructions: r.System}
	if q&noEncryptedReasoning == 0 {
		body.Include = []string{"reasoning.encrypted_content"}
	}
	if r.Reasoning != "" {
		body.Reasoning = &effort{r.Reasoning}
	}
	for _, tool := range r.Tools {
		body.Tools = append(body.Tools, responsesTool{Type: "function", Name: tool.Name, Description: tool.Description, Parameters: tool.Schema})
	}
	if r.NoCalls && len(r.Tools) > 0 {
		body.ToolChoice = "none"
	}
	for _, m := range r.Messages {
		if m.Role == Assistant {
			body.Input = appendAssistantItems(body.Input, m.Parts)
		} else {
			body.Input = appendUserItems(body.Input, m.Parts)
		}
	}
	return &body
}

func appendAssistantItems(items []any, parts []Part) []any {
	for _, p := range parts {
		item := &responsesItem{}
		if p.Extra != nil {
			_ = json.Unmarshal(p.Extra, &item.itemExtra) // the conversation can go on without it
		}
		switch {
		case p.Type == Opaque:
			items = append(items, json.RawMessage(p.Data))
			continue
		case p.Type == Call:
			item.Type, item.CallID, item.Name, item.Arguments = "function_call", p.ID, p.Name, p.Arguments
		case item.ID == "": // the form of an output message requires an id
			item.Type, item.Role, item.Content = "message", Assistant, p.Text
		default:
			item.Type, item.Role, item.Status = "message", Assistant, "completed"
			item.Content = []responsesContent{{Type: "output_text", Text: p.Text, Annotations: json.RawMessage("[]")}}
		}
		items = append(items, item)
	}
	return items
}

func appendUserItems(items []any, parts []Part) []any {
	var rest []Part
	for _, p := range parts {
		if p.Type != Result {
			rest = append(rest, p)
			continue
		}
		if p.IsError && p.Parts[0].Type == Text {
			p.Parts = slices.Concat([]Part{text(failedResult + p.Parts[0].Text)}, p.Parts[1:])
		} else if p.IsError {
			p.Parts = slices.Concat([]Part{text(failedResult)}, p.Parts)
		}
		items = append(items, &responsesItem{Type: "function_call_output", CallID: p.ID, Output: inputContent(p.Parts)})
	}
	if len(rest) == 0 {
		return items
	}
	return append(items, &responsesItem{Type: "message", Role: User, Content: inputContent(rest)})
}

// inputContent returns a string unless there are images, since not every server accepts a list.
func inputContent(parts []Part) any {
	if !slices.ContainsFunc(parts, func(p Part) bool { return p.Type == Image }) {
		return joinTexts(parts)
	}
	var content []responsesContent
	for _, p := range parts {
		switch p.Type {
		case Text:
			content = append(content, responsesContent{Type: "input_text", Text: p.Text})
		case Image:
			content = append(content, responsesContent{Type: "input_image", Image: dataURL(p), Detail: "auto"})
		}
	}
	return content
}
