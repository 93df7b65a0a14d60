package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
	"github.com/halter/halter/runtime"
)

// toolsFound is the most tools that --search lists.
const toolsFound = 20

func (a *app) tools() *cobra.Command {
	var options runtime.SessionOptions
	cmd := &cobra.Command{
		Use:   "tools [TOOL]",
		Short: "List the tools that are served, or show one's arguments",
		Example: `  halter tools
  halter tools Grep
  halter tools --search 'create an issue'
  halter tools Bash --json | jq .inputSchema`,
		Args: arguments(0, 1),
	}
	asJSON := jsonFlag(cmd)
	sessionFlags(cmd, &options)
	words := cmd.Flags().String("search", "", "list only the tools that match these `WORDS`, best first")
	cmd.RunE = a.withSession(&options, func(_ context.Context, session *runtime.Session, args []string) error {
		tools, empty := session.Tools(), "The policy denies every tool."
		switch searching := cmd.Flags().Changed("search"); {
		case searching && (len(args) == 1 || strings.TrimSpace(*words) == ""):
			return misuse("--search takes all its words in quotes, as in --search 'create an issue'")
		case searching:
			tools, empty = session.FindTools(*words, toolsFound), "No tool matches."
		case len(args) == 1:
			return showTool(tools, args[0], *asJSON)
		}
		return listing[runtime.Tool]{
			heading: "TOOL\tRUNS IN\tDESCRIPTION", empty: empty,
			row: func(t runtime.Tool) []string { return []string{t.Name, t.RunsIn, summary(t.Description)} },
		}.print(tools, *asJSON)
	})
	return cmd
}

func showTool(all []runtime.Tool, name string, asJSON bool) error {
	tool := toolNamed(all, name)
	if tool == nil {
		var names []string
		for _, t := range all {
			names = append(names, t.Name)
		}
		return hint.With(fmt.Errorf("no tool %.80q is served", name), "%s", suggest.Or(name, names, "list them with: halter tools"))
	} else if asJSON {
		return printJSON(tool)
	}
	say("%s\n", strings.TrimSpace(tool.Name+"\n"+tool.Description))
	return listing[parameter]{
		heading: "ARGUMENT\tTAKES\tDEFAULT\tDESCRIPTION", empty: "It lists no arguments.",
		row: func(p parameter) []string {
			return []string{p.name, p.takes(), p.absent(), strings.Join(strings.Fields(p.Description), " ")}
		},
	}.print(signatureOf(tool).parameters, false)
}

func toolNamed(all []runtime.Tool, name string) *runtime.Tool {
	for _, tool := range all {
		if tool.Name == name || tool.ID == name {
			return &tool
		}
	}
	return nil
}

// A signature is the top level of a tool's input schema, for a person who types a call.
type signature struct {
	parameters []parameter // in the schema's order
	// rulesOnOthers is true if the schema says whether keys that it does not name are allowed.
	rulesOnOthers bool
}

type parameter struct {
	name     string
	required bool

	Type        any
	Enum        []json.RawMessage
	Default     json.RawMessage
	Description string
}

// signatureOf skips the parts of the schema that it cannot read. Validation is the gate's job.
func signatureOf(tool *runtime.Tool) (s signature) {
	var schema struct {
		Properties, AdditionalProperties, PatternProperties json.RawMessage
		Required                                            []string
	}
	_ = json.Unmarshal(tool.InputSchema, &schema)
	s.rulesOnOthers = schema.AdditionalProperties != nil || schema.PatternProperties != nil
	properties := gjson.ParseBytes(schema.Properties)
	if !properties.IsObject() {
		return s
	}
	for name, property := range properties.ForEach {
		p := parameter{name: name.Str}
		_ = json.Unmarshal([]byte(property.Raw), &p) // a schema may also be true or false
		p.required = slices.Contains(schema.Required, p.name)
		s.parameters = append(s.parameters, p)
	}
	return s
}

// takes describes the values that the parameter accepts.
func (p parameter) takes() string {
	var kinds []string
	for _, value := range p.Enum {
		kinds = append(kinds, unquoted(value))
	}
	if types, several := p.Type.([]any); len(kinds) == 0 && p.Type != nil {
		if !several {
			types = []any{p.Type}
		}
		for _, name := range types {
			kinds = append(kinds, unquoted(name))
		}
	}
	return cmp.Or(strings.Join(kinds, "|"), "any")
}

// absent returns "required", or else the parameter's default if it has one.
func (p parameter) absent() string {
	if p.required {
		return "required"
	} else if p.Default != nil {
		return plainjson.Of(p.Default)
	}
	return ""
}

func unquoted(value any) string { return strings.Trim(plainjson.Of(value), `"`) }

// tellUnknown warns of arguments that the tool does not list. Most schemas allow them, and the tool ignores them.
func tellUnknown(tool *runtime.Tool, arguments json.RawMessage) {
	var given map[string]json.RawMessage
	s := signatureOf(tool)
	if s.rulesOnOthers || len(s.parameters) == 0 || json.Unmarshal(arguments, &given) != nil {
		return
	}
	var names []string
	for _, p := range s.parameters {
		names = append(names, p.name)
		delete(given, p.name)
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		tell("note: %s lists no argument %.60q; %s", tool.Name, key, suggest.Or(key, names, "see: halter tools "+tool.Name))
	}
}
