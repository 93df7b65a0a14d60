package runtime

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/halter/halter/runtime/internal/egress"
)

// jsonObject is a JSON object without its nulls, which guests write for what is absent.
type jsonObject map[string]json.RawMessage

func parseObject(data []byte) (jsonObject, error) {
	o := jsonObject{}
	if len(data) == 0 || string(data) == "null" {
		return o, nil
	}
	if err := json.Unmarshal(data, &o); err != nil {
		return nil, err
	}
	for key, value := range o {
		if string(value) == "null" {
			delete(o, key)
		}
	}
	return o, nil
}

func (o jsonObject) text(key string) (text string) {
	_ = json.Unmarshal(o[key], &text) // anything else counts as no text
	return text
}

func (o jsonObject) set(key string, value any) { o[key], _ = json.Marshal(value) }

func (o jsonObject) json() json.RawMessage {
	data, _ := json.Marshal(o)
	return objectOrNil(data)
}

func (o jsonObject) only(keys ...string) json.RawMessage {
	kept := jsonObject{}
	for _, key := range keys {
		if o[key] != nil {
			kept[key] = o[key]
		}
	}
	return kept.json()
}

// objectOrNil returns value as valid UTF-8 if it is a JSON object, and else nil.
func objectOrNil(value json.RawMessage) json.RawMessage {
	if len(value) == 0 || value[0] != '{' {
		return nil
	}
	if !utf8.Valid(value) {
		return bytes.ToValidUTF8(value, []byte("\uFFFD"))
	}
	return value
}

// redactJSON gives up the whole value if a secret was part of its syntax, such as a number.
func redactJSON(scrubber *egress.Scrubber, value json.RawMessage) json.RawMessage {
	scrubbed := scrubber.Bytes(value)
	if !bytes.Equal(scrubbed, value) && !json.Valid(scrubbed) {
		return json.RawMessage("{}")
	}
	return scrubbed
}

// sortedJSON spells a value one way, so that a retry with its keys in another order is the same call.
func sortedJSON(data []byte) (json.RawMessage, error) {
	value, err := decodeExact(data)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// withoutNulls drops the null fields that Rust guests write and strict clients reject. It leaves
// what is not JSON as it is.
func withoutNulls(data []byte) json.RawMessage {
	value, err := decodeExact(data)
	if err != nil || !json.Valid(data) {
		return data
	}
	var strip func(any)
	strip = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, field := range value {
				if strip(field); field == nil {
					delete(value, key)
				}
			}
		case []any:
			for _, item := range value {
				strip(item)
			}
		}
	}
	strip(value)
	data, _ = json.Marshal(value)
	return data
}

// decodeExact keeps numbers as they are spelled, since a float64 would round a large id.
func decodeExact(data []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}
