// Package plainjson writes JSON for a person to read: on one line, and with no needless escapes, so that && is not
// shown as \u0026\u0026. It also reads JSON without rounding its numbers.
package plainjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// Of returns the JSON of a value. A value that has no JSON form is printed by fmt.
func Of(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// Sorted returns data with its keys sorted and its numbers as they were written. Data that is not JSON comes back
// unchanged.
func Sorted(data []byte) string {
	var value any
	if Decode(data, &value) != nil {
		return string(data)
	}
	return Of(value)
}

// Decode reads the first value in data. Numbers become [json.Number], because a float64 would round a large id.
func Decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}
