package model

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// chat is Chat Completions, as OpenAI and the servers that imitate it speak it.
type chat struct{}

func (chat) dialect() dialect {
	// Some models write ids such as functions.Read:0, and get confused if those ids are changed.
	return dialect{name: openAIName, idMarks: nameMarks + ".:", maxImage: 20 << 20}
}

func (chat) post(x *exchange, body []byte) (*http.Response, error) {
	return postOpenAI(x, "chat/completions", body)
}

type chatRequest struct {
	Model               string          `json:"model"`
	MaxTokens           int             `json:"max_tokens,omitempty"`
	MaxCompletionTokens int             `json:"max_completion_tokens,omitempty"`
	Reasoning           string          `json:"reasoning_effort,omitempty"`
	Stream              bool            `json:"stream"`
	StreamOptions       map[string]bool `json:"stream_options,omitempty"`
	Tools               []chatTool      `json:"tools,omitempty"`
	ToolChoice          string          `json:"tool_choice,omitempty"`
	Messages            []chatMessage   `json:"messages"`
}

// A chatTool is a tool's definition, or a call of it.
type chatTool struct {
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
	callExtra
}

type chatFunction struct {
	Name string `json:"name"`
	// Description is sent even if it is empty, because chat templates print it without checking that it exists.
	Description *string         `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	Arguments   string          `json:"arguments,omitempty"`
}

type chatMessage struct {
	Role string `json:"role"`
	// Content is a string unless it has images, since not every server accepts a list or null.
	Content any        `json:"content"`
	Calls   []chatTool `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
	chatReasoning
}

type chatPart struct {
	Type  string            `json:"type"`
	Text  string            `json:"text,omitempty"`
	Image map[string]string `json:"image_url,omitempty"`
}

func (chat) request(model string, r Request, q quirks) any {
	body := chatRequest{Model: model, MaxTokens: r.MaxTokens, Reasoning: r.Reasoning, Stream: true, Messages: make([]chatMessage, 0, len(r.Messages)+1)}
	if q&completionTokens != 0 {
		body.MaxTokens, body.MaxCompletionTokens = 0, r.MaxTokens
	}
	if q&noStreamOptions == 0 {
		body.StreamOptions = map[string]bool{"include_usage": true}
	}
	for _, tool := range r.Tools {
		body.Tools = append(body.Tools, chatTool{Type: "function", Function: chatFunction{Name: tool.Name, Description: &tool.Description, Parameters: tool.Schema}})
	}
	if r.NoCalls && len(r.Tools) > 0 {
		body.ToolChoice = "none"
	}
	if r.System != "" {
		body.Messages = append(body.Messages, chatMessage{Role: "system", Content: r.System})
	}
	for _, m := range r.Messages {
		if m.Role == Assistant {
			body.Messages = append(body.Messages, chatAssistant(m.Parts, q))
		} else {
			body.Messages = append(body.Messages, chatUser(m.Parts)...)
		}
	}
	return &body
}

func chatAssistant(parts []Part, q quirks) chatMessage {
	m := chatMessage{Role: Assistant, Content: joinTexts(parts)}
	for _, p := range parts {
		switch p.Type {
		case Call:
			call := chatTool{ID: p.ID, Type: "function", Function: chatFunction{Name: p.Name, Arguments: p.Arguments}}
			if p.Extra != nil {
				_ = json.Unmarshal(p.Extra, &call.callExtra) // the conversation can go on without it
			} else if q&markUnsigned != 0 && len(m.Calls) == 0 { // Gemini signs only the first call of a reply
				call.ExtraContent = unsigned
			}
			m.Calls = append(m.Calls, call)
		case Opaque:
			_ = json.Unmarshal(p.Data, &m.chatReasoning) // the conversation can go on without it
		}
	}
	return m
}

// chatUser returns a tool message for each result, followed by one user message for the other parts. That message
// also gets the results' images, which a tool message cannot hold.
func chatUser(parts []Part) (messages []chatMessage) {
	var rest []Part
	for _, p := range parts {
		if p.Type != Result {
			rest = append(rest, p)
			continue
		}
		content := joinTexts(p.Parts)
		for _, inner := range p.Parts {
			if inner.Type == Image {
				rest = append(rest, text("[image from the call "+p.ID+"]"), inner)
			}
		}
		if content == "" {
			content = "(the result is an image, which follows)"
		}
		if p.IsError {
			content = failedResult + content
		}
		messages = append(messages, chatMessage{Role: "tool", CallID: p.ID, Content: content})
	}
	if len(rest) == 0 {
		return messages
	}
	return append(messages, chatMessage{Role: User, Content: chatContent(rest)})
}

func chatContent(parts []Part) any {
	if !slices.ContainsFunc(parts, func(p Part) bool { return p.Type == Image }) {
		return joinTexts(parts)
	}
	var content []chatPart
	for _, p := range parts {
		switch p.Type {
		case Text:
			content = append(content, chatPart{Type: "text", Text: p.Text})
		case Image:
			content = append(content, chatPart{Type: "image_url", Image: map[string]string{"url": dataURL(p)}})
		}
	}
	return content
}

func joinTexts(parts []Part) string {
	var texts []string
	for _, p := range parts {
		if p.Type == Text {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}
