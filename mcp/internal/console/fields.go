package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/halter/halter/mcp/internal/api"
)

// A field is one property of a tool's arguments. Its Value is JSON, unless it is Text.
type field struct {
	Index                   int
	Name, Type, Description string
	Required, Text          bool
	// Default and Choices are JSON.
	Default string
	Choices []string
	Value   string
}

// fieldsShown keeps the button of a long form in sight.
const fieldsShown = 4

// Folded reports whether the field is out of sight until the person asks for more.
func (f field) Folded() bool { return f.Index >= fieldsShown && !f.Required && f.Value == "" }

// fieldsOf returns a schema's properties, the required ones first. One that it cannot make out takes JSON.
func fieldsOf(schema json.RawMessage) (fields []field) {
	var object struct {
		Properties map[string]json.RawMessage
		Required   []string
	}
	_ = json.Unmarshal(schema, &object) // raw JSON works without any
	for _, name := range slices.Concat(object.Required, propertyOrder(schema)) {
		described, ok := object.Properties[name]
		if !ok {
			continue
		}
		delete(object.Properties, name)
		var property struct {
			Type, Description string
			Default           json.RawMessage
			Enum              []json.RawMessage
		}
		_ = json.Unmarshal(described, &property) // it skips a part that does not fit, such as a list of types
		f := field{
			Index: len(fields), Name: name, Type: cmp.Or(property.Type, "any"), Description: property.Description, Default: string(property.Default),
			Required: slices.Contains(object.Required, name), Text: property.Type == "string" && len(property.Enum) == 0,
		}
		for _, choice := range property.Enum {
			f.Choices = append(f.Choices, string(choice))
		}
		if f.Type == "boolean" && f.Choices == nil {
			f.Choices = []string{"true", "false"}
		}
		fields = append(fields, f)
	}
	return fields
}

// propertyOrder returns the properties' names as the author wrote them, who puts first what matters most.
func propertyOrder(schema json.RawMessage) (names []string) {
	var object struct{ Properties json.RawMessage }
	_ = json.Unmarshal(schema, &object) // it has none, then
	decoder := json.NewDecoder(bytes.NewReader(object.Properties))
	for _, err := decoder.Token(); err == nil && decoder.More(); err = decoder.Decode(new(json.RawMessage)) {
		key, _ := decoder.Token()
		name, _ := key.(string)
		names = append(names, name)
	}
	return names
}

// argumentsOf leaves out an empty field, unless that is a required text. The gate judges the rest.
func argumentsOf(fields []field) (string, error) {
	arguments := map[string]any{}
	for _, f := range fields {
		switch {
		case f.Text && (f.Value != "" || f.Required):
			arguments[f.Name] = f.Value
		case strings.TrimSpace(f.Value) == "":
		case !json.Valid([]byte(f.Value)):
			return "{}", api.Invalid(`write it as JSON, such as 12, "a text", ["a", "list"] or {"a": "map"}`, "%.60s cannot be %.60q", f.Name, f.Value)
		default:
			arguments[f.Name] = json.RawMessage(f.Value)
		}
	}
	data, err := json.Marshal(arguments)
	return indented(data), err
}

func checkObject(text string) error {
	if text = strings.TrimSpace(text); !json.Valid([]byte(text)) || text[0] != '{' {
		return api.Invalid(`write them as in {"file_path": "notes.md"}`, "the arguments are not a JSON object")
	}
	return nil
}
