package toolschema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/message/shorten"
)

// An object is a JSON object that keeps the order of its keys, since a model fills in properties in that order.
type object []member

type member struct {
	key   string
	value any
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.key == key })
}

func (o object) has(key string) bool { return o.index(key) >= 0 }

func (o object) get(key string) any {
	if i := o.index(key); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o *object) set(key string, value any) {
	if i := o.index(key); i >= 0 {
		(*o)[i].value = value
	} else {
		*o = append(*o, member{key, value})
	}
}

// remove reports whether any of the keys was there.
func (o *object) remove(keys ...string) bool {
	before := len(*o)
	*o = slices.DeleteFunc(*o, func(m member) bool { return slices.Contains(keys, m.key) })
	return len(*o) < before
}

// encode appends the JSON of a value that was read, or of a schema without references.
func encode(b []byte, v any) []byte {
	switch v := v.(type) {
	case *schema:
		if v.never {
			return append(b, "false"...)
		}
		return encode(b, v.object)
	case named:
		return encode(b, object(v))
	case object:
		b = append(b, '{')
		for i, m := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = encode(append(encode(b, m.key), ':'), m.value)
		}
		return append(b, '}')
	case []*schema:
		return encodeList(b, v)
	case []any:
		return encodeList(b, v)
	}
	text, _ := json.Marshal(v) // the remaining types always encode
	return append(b, text...)
}

func encodeList[T any](b []byte, items []T) []byte {
	b = append(b, '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = encode(b, item)
	}
	return append(b, ']')
}

// brief shows a value in a message: short, and safe for a terminal.
func brief(v any) string {
	switch v := v.(type) {
	case string:
		return strconv.Quote(clip(v))
	case nil:
		return "null"
	case bool, json.Number:
		return clip(fmt.Sprint(v))
	case []any:
		return "an array"
	}
	return "an object"
}

func clip(s string) string { return shorten.End(s, 48) }

// list shows the first few of items.
func list[T any](items []T, show func(T) string) string {
	const most = 12
	var words []string
	for _, item := range items[:min(len(items), most)] {
		words = append(words, show(item))
	}
	if len(items) > most {
		words = append(words, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(words, ", ")
}
