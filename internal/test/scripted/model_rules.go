package scripted

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// check applies the rules that all formats have.
func check(c Conversation) error {
	if !slices.Contains([]string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}, c.Effort) {
		return fmt.Errorf("%q is not an effort", c.Effort)
	}
	for i, name := range c.Tools {
		if !identifier(name, 64) {
			return fmt.Errorf("%q is not a valid tool name", name)
		} else if slices.Contains(c.Tools[:i], name) {
			return fmt.Errorf("the tool %s is repeated", name)
		}
	}
	if len(c.Messages) == 0 || c.Messages[0].Role != "user" {
		return errors.New("the first message is not the user's")
	}
	seen := map[string]bool{}
	var open []string
	for _, m := range c.Messages {
		if m.Role != "user" && m.Role != "assistant" {
			return fmt.Errorf("%q is not a role", m.Role)
		} else if m.Role == "user" && len(m.Calls) > 0 || m.Role == "assistant" && len(m.Results)+m.Images > 0 {
			return fmt.Errorf("a message of the %s has content of the other role", m.Role)
		}
		for _, result := range m.Results {
			i := slices.Index(open, result.ID)
			if i < 0 {
				return fmt.Errorf("the result %q is without its call", result.ID)
			}
			open = slices.Delete(open, i, i+1)
		}
		if len(open) > 0 {
			break
		}
		for _, call := range m.Calls {
			switch {
			case seen[call.ID]:
				return fmt.Errorf("the id %q is repeated", call.ID)
			case !identifier(call.Name, 64):
				return fmt.Errorf("%q is not a valid tool name", call.Name)
			case !isObject([]byte(call.Arguments)):
				return fmt.Errorf("the arguments of %q are no JSON object", call.ID)
			}
			seen[call.ID] = true
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the call %q is without its result", open[0])
	}
	return nil
}

func identifier(s string, limit int) bool {
	return s != "" && len(s) <= limit && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}

func isObject(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Valid(text)
}

func checkSchema(tool string, schema json.RawMessage) error {
	var s struct{ Type string }
	if json.Unmarshal(schema, &s) != nil || s.Type != "object" {
		return fmt.Errorf("the schema of %s does not have the type object", tool)
	}
	return nil
}

func checkImage(mimeType, encoded string, limit int) error {
	data, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case err != nil:
		return errors.New("an image is not base64")
	case len(encoded) > limit:
		return errors.New("an image is too large")
	case !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mimeType):
		return fmt.Errorf("%q is not a supported type of image", mimeType)
	case http.DetectContentType(data) != mimeType:
		return fmt.Errorf("an image is not the %s that it is declared as", mimeType)
	}
	return nil
}

// decode refuses unknown fields, as the APIs do.
func decode(body []byte, v any) error {
	d := json.NewDecoder(bytes.NewReader(body))
	d.DisallowUnknownFields()
	return d.Decode(v)
}

// content is a list of blocks. The APIs also accept a string instead of the list.
type content[Block any] []Block

func (c *content[Block]) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = slices.Concat([]byte(`[{"type":"text","text":`), text, []byte("}]"))
	}
	return decode(text, (*[]Block)(c))
}
