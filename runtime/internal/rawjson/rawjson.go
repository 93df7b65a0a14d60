// Package rawjson works on MCP messages without decoding their values, so that what a plugin or a
// client wrote passes through unchanged.
package rawjson

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/runtime/internal/egress"
)

// An Object is a JSON object whose values are not decoded.
type Object map[string]json.RawMessage

// Parse reads an object, and leaves out its null fields, which plugins write for absent values.
// Empty data and null are both an empty object.
func Parse(data []byte) (Object, error) {
	o := Object{}
	if len(data) == 0 || string(data) == "null" {
		return o, nil
	}
	if err := json.Unmarshal(data, &o); err != nil {
		return nil, err
	}
	maps.DeleteFunc(o, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return o, nil
}

// Text returns a field's value if it is a string, and else "".
func (o Object) Text(key string) (text string) {
	_ = json.Unmarshal(o[key], &text)
	return text
}

// Set stores the JSON of a value under a key.
func (o Object) Set(key string, value any) { o[key], _ = json.Marshal(value) }

// JSON encodes the object.
func (o Object) JSON() json.RawMessage { return ObjectOrNil(Of(o)) }

// Only encodes those of the given fields that the object has.
func (o Object) Only(keys ...string) json.RawMessage {
	kept := maps.Clone(o)
	maps.DeleteFunc(kept, func(key string, _ json.RawMessage) bool { return !slices.Contains(keys, key) })
	return kept.JSON()
}

// Of encodes a value that is known to have a JSON form, such as a map of strings.
func Of(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

// ObjectOrNil returns value as valid UTF-8 if it is a JSON object, and else nil.
func ObjectOrNil(value json.RawMessage) json.RawMessage {
	if len(value) == 0 || value[0] != '{' {
		return nil
	}
	if !utf8.Valid(value) {
		return bytes.ToValidUTF8(value, []byte("\uFFFD"))
	}
	return value
}

// Redact removes the values of secrets from JSON. If that breaks the syntax, as it does when a secret
// was written as a number, the whole value is replaced by an empty object.
func Redact(scrubber *egress.Scrubber, value json.RawMessage) json.RawMessage {
	scrubbed := scrubber.Bytes(value)
	if !bytes.Equal(scrubbed, value) && !json.Valid(scrubbed) {
		return json.RawMessage("{}")
	}
	return scrubbed
}

// WithoutNulls drops null fields at every depth. Plugins in Rust write them, and strict clients
// reject them. Data that is not JSON is returned as it is.
func WithoutNulls(data []byte) json.RawMessage {
	var value any
	if !json.Valid(data) || plainjson.Decode(data, &value) != nil {
		return data
	}
	dropNulls(value)
	return Of(value)
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if dropNulls(field); field == nil {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
