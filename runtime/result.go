package runtime

import (
	"encoding/json"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/source"
)

// A Result is what a tool answered. Its JSON is MCP's.
type Result struct {
	// Meta is the _meta that the tool gave for its client, without the keys that MCP reserves.
	Meta       json.RawMessage `json:"_meta,omitempty"`
	Content    []Content       `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	// IsError is set for a denial, a timeout, a trap and wrong arguments too.
	IsError bool `json:"isError,omitempty"`
	// Err is set if the result is halter's wording of an error, and did not come from the tool.
	Err error `json:"-"`
	// Approval is the id of the approval that the call is waiting for, or that a request of the call is.
	Approval string `json:"-"`
}

// Content is one part of a result. Its JSON is MCP's.
type Content struct {
	// Type is text, image, audio, resource or resource_link.
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Data     []byte `json:"data,omitempty"`
	MIMEType string `json:"mimeType,omitempty"`
	// Resource is the content of an embedded resource.
	Resource json.RawMessage `json:"resource,omitempty"`
	// URI, Name, Title, Description and Size describe a link.
	URI         string          `json:"uri,omitempty"`
	Name        string          `json:"name,omitempty"`
	Title       string          `json:"title,omitempty"`
	Description string          `json:"description,omitempty"`
	Size        int64           `json:"size,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
}

// MarshalJSON writes the text of a text part even when it is empty, because clients require the field.
func (c Content) MarshalJSON() ([]byte, error) {
	type plain Content
	if c.Type == "text" && c.Text == "" {
		return []byte(`{"type":"text","text":""}`), nil
	}
	return json.Marshal(plain(c))
}

// Text returns the text parts of r, each on lines of its own.
func (r *Result) Text() string {
	var texts []string
	for _, part := range r.Content {
		if part.Type == "text" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func failure(err error) *Result {
	return &Result{Content: []Content{{Type: "text", Text: hint.Text(err)}}, IsError: true, Err: err}
}

// publicResult turns what a source or a built-in tool returned into a [Result].
func (c *call) publicResult(r *source.Result, err error) (*Result, error) {
	if err != nil {
		return nil, err
	}
	c.timedOut = r.TimedOut
	result := &Result{Meta: r.Meta, Content: make([]Content, len(r.Content)), Structured: r.Structured, IsError: r.IsError}
	for i, part := range r.Content {
		result.Content[i] = Content(part)
	}
	return result, nil
}

func (r *Result) failure() (string, bool) {
	if !r.IsError {
		return "", false
	}
	return r.Text(), true
}

func (r *Result) size() int {
	n := len(r.Meta) + len(r.Structured)
	for _, part := range r.Content {
		n += len(part.Text) + len(part.Data) + len(part.Resource)
	}
	return n
}

func (r *Result) redact(scrubber *egress.Scrubber) {
	r.Meta, r.Structured = rawjson.Redact(scrubber, r.Meta), rawjson.Redact(scrubber, r.Structured)
	for i := range r.Content {
		part := &r.Content[i]
		for _, text := range []*string{&part.Text, &part.MIMEType, &part.URI, &part.Name, &part.Title, &part.Description} {
			*text = scrubber.String(*text)
		}
		part.Data = scrubber.Bytes(part.Data)
		part.Resource, part.Annotations = rawjson.Redact(scrubber, part.Resource), rawjson.Redact(scrubber, part.Annotations)
	}
}
