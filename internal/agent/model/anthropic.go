package model

import (
	"encoding/json"
	"net/http"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

const anthropicName = "anthropic"

// anthropic is the Messages API.
type anthropic struct{}

func (anthropic) dialect() dialect {
	return dialect{name: anthropicName, idMarks: nameMarks, maxImage: 5 << 20}
}

func (anthropic) post(x *exchange, body []byte) (response *http.Response, err error) {
	// NewClient would read keys, addresses and headers from the environment, and link every service.
	client := sdk.Client{Options: []option.RequestOption{
		option.WithBaseURL(x.client.base.String()), option.WithHTTPClient(x), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
	}}
	if x.key != "" {
		client.Options = append(client.Options, option.WithAPIKey(x.key))
	}
	err = client.Post(x.ctx, "v1/messages", body, &response)
	return response, err
}

type anthropicRequest struct {
	Model      string             `json:"model"`
	MaxTokens  int                `json:"max_tokens"`
	Stream     bool               `json:"stream"`
	Thinking   *typed             `json:"thinking,omitempty"`
	Output     *effort            `json:"output_config,omitempty"`
	Tools      []anthropicTool    `json:"tools,omitempty"`
	ToolChoice *typed             `json:"tool_choice,omitempty"`
	System     []any              `json:"system,omitempty"`
	Messages   []anthropicMessage `json:"messages"`
}

type typed struct {
	Type string `json:"type"`
}

type anthropicTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
	Cache       *typed          `json:"cache_control,omitempty"`
}

type anthropicMessage struct {
	Role    string `json:"role"`
	Content []any  `json:"content"`
}

type anthropicBlock struct {
	Type    string          `json:"type"`
	Text    string          `json:"text,omitempty"`
	Source  *anthropicImage `json:"source,omitempty"`
	ID      string          `json:"id,omitempty"`
	Name    string          `json:"name,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	CallID  string          `json:"tool_use_id,omitempty"`
	Content []any           `json:"content,omitempty"`
	IsError bool            `json:"is_error,omitempty"`
	Cache   *typed          `json:"cache_control,omitempty"`
}

type anthropicImage struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// A request may have four cache breakpoints. They go after the tools, which runs share, after the system prompt, at
// the end of the conversation, and at the end of the previous request. The server would not find that last position
// by itself after a turn with many calls.
var breakpoint = &typed{"ephemeral"}

func (anthropic) request(model string, r Request, _ quirks) any {
	body := anthropicRequest{Model: model, MaxTokens: r.MaxTokens, Stream: true, Messages: make([]anthropicMessage, len(r.Messages))}
	if r.Reasoning == "none" {
		body.Thinking = &typed{"disabled"}
	} else if r.Reasoning != "" {
		body.Thinking, body.Output = &typed{"adaptive"}, &effort{r.Reasoning}
	}
	for _, tool := range r.Tools {
		body.Tools = append(body.Tools, anthropicTool{Name: tool.Name, Description: tool.Description, Schema: tool.Schema})
	}
	if n := len(body.Tools); n > 0 {
		body.Tools[n-1].Cache = breakpoint
		if r.NoCalls {
			body.ToolChoice = &typed{"none"}
		}
	}
	if r.System != "" {
		body.System = []any{&anthropicBlock{Type: "text", Text: r.System, Cache: breakpoint}}
	}
	for i, m := range r.Messages {
		content := anthropicContent(m.Parts)
		// Roles alternate, so two of the last four messages are the user's.
		if last, ok := content[len(content)-1].(*anthropicBlock); ok && m.Role == User && i >= len(r.Messages)-4 {
			last.Cache = breakpoint
		}
		body.Messages[i] = anthropicMessage{m.Role, content}
	}
	return &body
}

func anthropicContent(parts []Part) []any {
	content := make([]any, len(parts))
	for i, p := range parts {
		switch p.Type {
		case Text:
			content[i] = &anthropicBlock{Type: "text", Text: p.Text}
		case Image:
			content[i] = &anthropicBlock{Type: "image", Source: &anthropicImage{"base64", p.MIMEType, p.Data}}
		case Call:
			content[i] = &anthropicBlock{Type: "tool_use", ID: p.ID, Name: p.Name, Input: json.RawMessage(p.Arguments)}
		case Result:
			content[i] = &anthropicBlock{Type: "tool_result", CallID: p.ID, IsError: p.IsError, Content: anthropicContent(p.Parts)}
		case Opaque:
			content[i] = json.RawMessage(p.Data)
		}
	}
	return content
}
