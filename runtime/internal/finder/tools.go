package finder

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	strictjson "github.com/go-json-experiment/json"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/format/toolschema"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
)

// Find and Call stand for all other tools in search mode. They never change, so that a provider can cache the prompt.
var (
	Find = plugins.Tool{
		Name: "FindTools",
		Description: "Search for more tools. The user has installed tools that are not listed here, such as for web services and data. " +
			"Search before you decide that a task cannot be done, or do it by hand. Use what you find with CallTool.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{` +
			`"query":{"type":"string","maxLength":2000,"description":"Words for what the tool does, or its exact name. Leave it out to see which plugins there are."},` +
			`"limit":{"type":"integer","minimum":1,"maximum":50,"default":8}}}`),
		Annotations: json.RawMessage(`{"readOnlyHint":true,"openWorldHint":false}`),
	}
	Call = plugins.Tool{
		Name:        "CallTool",
		Description: "Call a tool that FindTools has found.",
		// Some providers let a model fill in only the properties that a schema names, so the arguments may also be a string.
		InputSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},` +
			`"arguments":{"description":"The tool's arguments, as an object or as its JSON text.","anyOf":[{"type":"object","additionalProperties":true},{"type":"string"}]}},` +
			`"required":["name"],"additionalProperties":false}`),
	}
)

// defaultLimit is how many tools a search returns, unless the caller asks for another number.
const defaultLimit = 8

const (
	// schemaRoom is the number of bytes in an answer after which tools come without their schemas.
	schemaRoom = 12 << 10
	maxPlugins = 200
)

var findSchema = sync.OnceValues(func() (*toolschema.Schema, error) { return toolschema.Compile(Find.InputSchema) })

// Unwrap returns the call that the arguments of [Call] describe. It does not check that call's own arguments.
func Unwrap(arguments json.RawMessage) (name string, inner json.RawMessage, err error) {
	var call struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	}
	// Unlike encoding/json, this package refuses a repeated key, and one in another letter case.
	if strictjson.Unmarshal(arguments, &call, strictjson.RejectUnknownMembers(true)) != nil || call.Name == "" {
		return "", nil, callerr.Invalid(errors.New(`CallTool takes a tool's "name", and all of that tool's own arguments under "arguments"`))
	}
	var text string
	if len(call.Arguments) > 0 && call.Arguments[0] == '"' && json.Unmarshal(call.Arguments, &text) == nil {
		return call.Name, json.RawMessage(strings.TrimSpace(text)), nil
	}
	return call.Name, call.Arguments, nil
}

type answer struct {
	Tools   []plugins.Tool `json:"tools"`
	Plugins map[string]int `json:"plugins,omitempty"`
	Note    string         `json:"note,omitempty"`
}

// Answer returns the JSON with which [Find] answers a call.
func (ix *Index) Answer(arguments json.RawMessage, sees func(id string) bool) (string, error) {
	schema, err := findSchema()
	if err == nil {
		err = schema.Check(arguments)
	}
	if err != nil {
		return "", callerr.Invalid(err)
	}
	var asked struct {
		Query string
		Limit float64
	}
	_ = json.Unmarshal(arguments, &asked) // The arguments are either absent or valid.
	query := strings.TrimSpace(asked.Query)
	found := ix.Search(query, cmp.Or(int(asked.Limit), defaultLimit), sees)
	switch {
	case len(found) == 0:
		return plainjson.Of(ix.overview(query, sees)), nil
	case ix.entries[found[0]].isNamed(query):
		return plainjson.Of(answer{Tools: []plugins.Tool{ix.entries[found[0]].Tool}}), nil
	}
	var a answer
	used := 0
	for _, i := range found {
		t := ix.entries[i].Tool
		shown := plugins.Tool{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema}
		if used += len(t.Description) + len(t.InputSchema); used > schemaRoom && len(a.Tools) > 0 {
			firstLine, _, _ := strings.Cut(t.Description, "\n")
			shown.Description, shown.InputSchema = clip(firstLine, 200), nil
			a.Note = "To see the arguments of a tool that has no inputSchema here, search for its exact name."
		}
		a.Tools = append(a.Tools, shown)
	}
	return plainjson.Of(a), nil
}

// overview counts the tools of each plugin, for a query that has found nothing.
func (ix *Index) overview(query string, sees func(id string) bool) answer {
	a := answer{Tools: []plugins.Tool{}, Plugins: map[string]int{}, Note: "These plugins have this many tools. Search for a plugin's name, with words for what you want to do."}
	for _, entry := range ix.entries {
		if plugin, _, ok := strings.Cut(entry.ID, "/"); ok && sees(entry.ID) {
			if a.Plugins[plugin] > 0 || len(a.Plugins) < maxPlugins {
				a.Plugins[plugin]++
			}
		}
	}
	if len(a.Plugins) == maxPlugins {
		a.Note += fmt.Sprintf(" Only the first %d plugins are named.", maxPlugins)
	} else if len(a.Plugins) == 0 {
		a.Note = "There are no plugins."
	}
	if query != "" {
		a.Note = "No tool matches these words. " + a.Note
	}
	return a
}
