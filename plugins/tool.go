package plugins

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
)

// A Tool is one entry of a package's listing, in MCP's terms.
type Tool struct {
	Name         string          `json:"name"`
	Title        string          `json:"title,omitempty"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema,omitempty"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	Annotations  json.RawMessage `json:"annotations,omitempty"`
}

// A DeclaredTool is a tool that the manifest describes. One of Export, WASI and Shell says what runs.
type DeclaredTool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Input is the JSON Schema of the arguments. The default takes any object.
	Input json.RawMessage `json:"input,omitempty"`
	// Export is the name of an Extism export.
	Export string `json:"export,omitempty"`
	// WASI holds the arguments of a WASI command, after the program's name. It may be empty but not nil.
	WASI []string `json:"wasi,omitzero"`
	// Shell is a command that runs in a sandbox.
	Shell []string `json:"shell,omitempty"`
	// Stdin names the argument whose plain value is the tool's input. By default the input is all arguments as JSON.
	Stdin string `json:"stdin,omitempty"`
}

// Tool returns the entry that the listing has for t.
func (t DeclaredTool) Tool() Tool {
	schema := t.Input
	if len(schema) == 0 {
		schema = json.RawMessage(`{"type":"object"}`)
	}
	return Tool{Name: t.Name, Description: t.Description, InputSchema: schema}
}

// Expand returns the command line and the input of a call with the given JSON object of arguments.
//
// In an element "{name}" or "--flag={name}", {name} is replaced by that argument. The result stays a single
// element whatever the value holds. If the argument is absent, the element is left out.
func (t DeclaredTool) Expand(arguments json.RawMessage) (argv []string, input []byte, err error) {
	var args map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &args); err != nil {
		return nil, nil, err
	}
	for _, element := range t.template() {
		flag, name := splitVariable(element)
		if name == "" {
			argv = append(argv, element)
		} else if value, given := argumentText(args[name]); given {
			if strings.ContainsRune(value, 0) {
				return nil, nil, fmt.Errorf("the argument %s holds a NUL character, which a command line cannot carry", name)
			}
			argv = append(argv, flag+value)
		}
	}
	if t.Stdin == "" {
		return argv, arguments, nil
	}
	value, _ := argumentText(args[t.Stdin])
	return argv, []byte(value), nil
}

func (t DeclaredTool) template() []string {
	if t.WASI != nil {
		return t.WASI
	}
	return t.Shell
}

// splitVariable splits "{name}" or "--flag={name}". For any other element, name is "".
func splitVariable(element string) (flag, name string) {
	flag, rest, _ := strings.Cut(element, "{")
	name, closed := strings.CutSuffix(rest, "}")
	if !closed || !isWord(name, "_-") || flag != "" && (!strings.HasSuffix(flag, "=") || !isWord(flag, "-_.=")) {
		return "", ""
	}
	return flag, name
}

func argumentText(value json.RawMessage) (text string, given bool) {
	if len(value) == 0 || string(value) == "null" {
		return "", false
	}
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, true
}

func checkToolName(name string) error {
	if len(name) > 64 || !isWord(name, "_-.") {
		return yamlfile.At(fmt.Errorf("%.70q is not a tool name of up to 64 letters, digits, _ and -", name), "name")
	}
	return nil
}

func (t DeclaredTool) check() error {
	if err := checkToolName(t.Name); err != nil {
		return err
	}
	kinds := 0
	for _, set := range []bool{t.Export != "", t.WASI != nil, len(t.Shell) > 0} {
		if set {
			kinds++
		}
	}
	if kinds != 1 {
		return hint.With(fmt.Errorf("the tool %s needs exactly one of export, wasi and shell", t.Name),
			"write `export: NAME` for an Extism export, `wasi: [ARG...]` for a WASI command or `shell: [PROGRAM, ARG...]`")
	}
	var schema struct{ Properties map[string]json.RawMessage }
	if len(t.Input) > 0 && json.Unmarshal(t.Input, &schema) != nil {
		return yamlfile.At(errors.New("expected a JSON Schema, as in {type: object, properties: {text: {type: string}}}"), "input")
	}
	undeclared := func(name string) bool {
		return name != "" && schema.Properties != nil && schema.Properties[name] == nil
	}
	if undeclared(t.Stdin) {
		return yamlfile.At(fmt.Errorf("%q is not a property of the tool's input", t.Stdin), "stdin")
	}
	kind := "shell"
	if t.WASI != nil {
		kind = "wasi"
	}
	for i, element := range t.template() {
		_, name := splitVariable(element)
		if undeclared(name) {
			return yamlfile.At(fmt.Errorf("%q is not a property of the tool's input", name), "%s[%d]", kind, i)
		}
		for property := range schema.Properties {
			if name == "" && strings.Contains(strings.ReplaceAll(element, "${", ""), "{"+property+"}") {
				err := hint.With(fmt.Errorf("{%s} must be a whole element, so that no shell reads its value", property),
					`pass it on its own, as in [sh, -c, 'echo "$1"', sh, "{%s}"]`, property)
				return yamlfile.At(err, "%s[%d]", kind, i)
			}
		}
	}
	return nil
}
