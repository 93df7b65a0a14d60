package runtime

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/runtime/internal/egress"
)

// A Result is what a tool answered. Its JSON is MCP's.
type Result struct {
	Content    []Content       `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	// IsError is set for a denial, a timeout, a trap and wrong arguments too.
	IsError bool `json:"isError,omitempty"`
	// Err is set if the result only words an error, and is not the tool's own.
	Err error `json:"-"`
	// Approval is the id of the one that the call, or a request that it made, waits for.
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

// MarshalJSON keeps the text of a text part also when it is empty, as clients demand.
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

func textResult(text string) *Result { return &Result{Content: []Content{{Type: "text", Text: text}}} }

func errorResult(err error) *Result {
	r := textResult(hint.Text(err))
	r.IsError, r.Err = true, err
	return r
}

// outputResult is the result of a program that wrote bytes, which need not be text.
func outputResult(output []byte) *Result {
	if utf8.Valid(output) && bytes.IndexByte(output, 0) < 0 {
		return textResult(string(output))
	}
	return &Result{Content: []Content{binaryContent(output)}}
}

func (r *Result) addText(text string) {
	r.Content = append(r.Content, Content{Type: "text", Text: text})
}

func (r *Result) failed() bool { return r.IsError }

func (r *Result) redact(scrubber *egress.Scrubber) {
	r.Structured = redactJSON(scrubber, r.Structured)
	for i := range r.Content {
		part := &r.Content[i]
		for _, text := range []*string{&part.Text, &part.MIMEType, &part.URI, &part.Name, &part.Title, &part.Description} {
			*text = scrubber.String(*text)
		}
		part.Data = scrubber.Bytes(part.Data)
		part.Resource, part.Annotations = redactJSON(scrubber, part.Resource), redactJSON(scrubber, part.Annotations)
	}
}

// redactJSON gives up the whole value if a secret was part of its syntax, such as a number.
func redactJSON(scrubber *egress.Scrubber, value json.RawMessage) json.RawMessage {
	scrubbed := scrubber.Bytes(value)
	if !bytes.Equal(scrubbed, value) && !json.Valid(scrubbed) {
		return json.RawMessage("{}")
	}
	return scrubbed
}

// parseResult reads what a guest answered, and refuses what a client would choke on.
func parseResult(data []byte, structured bool) (*Result, error) {
	var r Result
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("its answer is not a tool result: %w", err)
	}
	if r.Structured = objectOrNil(r.Structured); r.Content == nil && r.Structured == nil {
		return nil, errors.New("its answer is not a tool result: it has no content")
	}
	for i := range r.Content {
		if err := r.Content[i].check(); err != nil {
			return nil, fmt.Errorf("part %d of its answer %w", i+1, err)
		}
	}
	if len(r.Content) == 0 && r.Structured != nil {
		r.addText(string(r.Structured))
	}
	// Clients reject a result without the structure that the tool's listing promises.
	if structured && r.Structured == nil && !r.IsError {
		if text := []byte(r.Text()); json.Valid(text) {
			r.Structured = objectOrNil(bytes.TrimSpace(text))
		}
		if r.Structured == nil {
			r.IsError = true
			r.addText("The tool ran, but gave no structured result although it declares one.")
		}
	}
	return &r, nil
}

func (c *Content) check() error {
	c.Resource, c.Annotations = objectOrNil(c.Resource), objectOrNil(c.Annotations)
	var missing string
	switch c.Type {
	case "text":
	case "image", "audio":
		if len(c.Data) == 0 || c.MIMEType == "" {
			missing = "data and a mimeType"
		}
	case "resource":
		if checkDocument(c.Resource) != nil {
			missing = "a resource with a uri, and a text or a blob"
		}
	case "resource_link":
		if c.URI == "" || c.Name == "" {
			missing = "a uri and a name"
		}
	default:
		return fmt.Errorf("has the unknown type %.40q", c.Type)
	}
	if missing != "" {
		return fmt.Errorf("is of type %s, which needs %s", c.Type, missing)
	}
	return nil
}

// objectOrNil returns value as valid UTF-8 if it is a JSON object, and else nil: guests write null for what is absent.
func objectOrNil(value json.RawMessage) json.RawMessage {
	if len(value) == 0 || value[0] != '{' {
		return nil
	}
	if !utf8.Valid(value) {
		return bytes.ToValidUTF8(value, []byte("\uFFFD"))
	}
	return value
}
