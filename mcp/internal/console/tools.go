package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/mcp/internal/api"
	"github.com/halter/halter/runtime"
)

// A toolForm is a tool's fields, with the last call that was made from it.
type toolForm struct {
	Tool      runtime.Tool
	Fields    []field
	Workspace string
	// JSON holds the arguments. Raw is set if the person typed them as JSON instead of filling in the fields.
	JSON string
	Raw  bool

	Result *callResult
}

// Folded counts the hidden fields.
func (t *toolForm) Folded() (n int64) {
	for _, f := range t.Fields {
		if f.Folded() {
			n++
		}
	}
	return n
}

func (r request) toolForm() (*toolForm, error) {
	tools := r.session.Tools()
	i := slices.IndexFunc(tools, func(t runtime.Tool) bool { return t.Name == r.Param("name") })
	if i < 0 {
		return nil, echo.NewHTTPError(http.StatusNotFound, fmt.Sprintf("there is no tool %.80q that you may call\nhint: choose one under Plugins", r.Param("name")))
	}
	return &toolForm{Tool: tools[i], Fields: fieldsOf(tools[i].InputSchema), JSON: "{}"}, nil
}

// fill puts what the person typed into the form, and makes the arguments from it.
func (t *toolForm) fill(r request) (err error) {
	t.Workspace, t.Raw = r.text("workspace"), r.fields().Has("json")
	if t.Raw {
		t.JSON = r.text("json")
		return checkObject(t.JSON)
	}
	for i := range t.Fields {
		t.Fields[i].Value = r.text(fieldPrefix + t.Fields[i].Name)
	}
	t.JSON, err = argumentsOf(t.Fields)
	return err
}

func showTool(ctx context.Context, r request) error {
	t, err := r.toolForm()
	if err != nil {
		return err
	}
	if t.Result = r.sent.Call; len(r.sent.Typed) > 0 {
		_ = t.fill(r) // the outcome has that error already
	}
	return r.show(ctx, "tool", t.Tool.Name, t, nil)
}

func callTool(ctx context.Context, r request, o *outcome) error {
	t, err := r.toolForm()
	if err != nil {
		return err
	} else if err := t.fill(r); err != nil {
		return err
	}
	began := time.Now()
	result, err := r.session.Call(ctx, runtime.Request{Name: t.Tool.Name, Arguments: []byte(strings.TrimSpace(t.JSON))})
	if err == nil {
		o.Call, o.Anchor = resultOf(result, time.Since(began)), "result"
	}
	return err
}

// fieldPrefix goes before a property's name in a form.
const fieldPrefix = "field."

// A field is one property of a tool's arguments. Its Value is plain text if Text is set, and otherwise JSON.
type field struct {
	Index                   int
	Name, Type, Description string
	Required, Text          bool
	// Default and Choices are JSON.
	Default string
	Choices []string
	Value   string
}

// fieldsShown is how many fields a long form shows at first, so that its button stays in sight.
const fieldsShown = 4

// Folded reports whether the field is hidden until the person asks for more fields.
func (f field) Folded() bool { return f.Index >= fieldsShown && !f.Required && f.Value == "" }

// longText matches the names of properties that tend to hold several lines, in snake_case or camelCase.
var longText = lazyregexp.New(`(?i)(content|text|body|command|script|code|source|string|message|description|prompt|sql|markdown|html|json|input|data|patch|diff|comment)s?$`)

// Tall reports whether the field takes several lines. In any other field, Enter sends the form.
func (f field) Tall() bool {
	return strings.Contains(f.Value, "\n") || f.Text && longText.MatchString(f.Name) || f.Type == "array" || f.Type == "object"
}

// example says what to type into a field that takes JSON.
func (f field) example() string {
	examples := map[string]string{
		"integer": "a whole number, such as 12", "number": "a number, such as 12 or 0.5", "boolean": "true or false",
		"array": `a list in JSON, such as ["a", "b"]`, "object": `a map in JSON, such as {"a": 1}`,
	}
	return cmp.Or(examples[f.Type], `JSON, such as 12, "a text", ["a", "list"] or {"a": "map"}`)
}

// fieldsOf returns a schema's properties, with the required ones first. The others keep the author's
// order, which tends to put the most important first. A property of an unknown type takes JSON.
func fieldsOf(schema json.RawMessage) (fields []field) {
	root := gjson.ParseBytes(schema)
	properties, names := root.Get("properties").Map(), root.Get("required").Array()
	required := len(names)
	for i, name := range append(names, root.Get("properties").Get("@keys").Array()...) {
		property, ok := properties[name.Str]
		if !ok {
			continue
		}
		delete(properties, name.Str)
		f := field{
			Index: len(fields), Name: name.Str, Required: i < required,
			Type: cmp.Or(property.Get("type").Str, "any"), Description: property.Get("description").Str, Default: property.Get("default").Raw,
		}
		for _, choice := range property.Get("enum").Array() {
			f.Choices = append(f.Choices, choice.Raw)
		}
		if f.Type == "boolean" && f.Choices == nil {
			f.Choices = []string{"true", "false"}
		}
		f.Text = f.Type == "string" && f.Choices == nil
		fields = append(fields, f)
	}
	return fields
}

// argumentsOf returns the fields as a JSON object, which the gate will validate. It leaves out empty fields,
// except required text fields.
func argumentsOf(fields []field) (string, error) {
	arguments := map[string]any{}
	for _, f := range fields {
		switch {
		case f.Text && (f.Value != "" || f.Required):
			arguments[f.Name] = f.Value
		case strings.TrimSpace(f.Value) == "":
		case !json.Valid([]byte(f.Value)):
			return "{}", api.Invalid("write "+f.example(), "%.60s cannot be %.60q", f.Name, f.Value)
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
