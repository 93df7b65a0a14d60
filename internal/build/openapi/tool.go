package openapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/plugins"
)

// A row is one operation in the table. The interface Operation in js/openapi/table.ts describes its fields.
type row struct {
	Method     string         `json:"method"`
	Server     string         `json:"server,omitempty"`
	Path       string         `json:"path"`
	Query      string         `json:"query,omitempty"`
	Accept     string         `json:"accept,omitempty"`
	Parameters []parameter    `json:"parameters,omitempty"`
	Body       *body          `json:"body,omitempty"`
	Saves      bool           `json:"saves,omitempty"`
	Security   [][]credential `json:"security,omitempty"`
}

func (r *row) isSafe() bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// isReadOnly is false for a download, which may have to write a file.
func (r *row) isReadOnly() bool { return r.isSafe() && !r.Saves }

// These are the arguments that halter adds.
const (
	moreArgument = "_more"
	saveArgument = "_save_to"
)

// arguments collects the input schema of a tool.
type arguments struct {
	taken      names
	properties map[string]schemaObject
	required   []string
	schemas    *converter
}

// add returns the argument's name. That is the wanted one, unless it is taken or some provider would refuse it.
func (a *arguments) add(wanted, place string, schema schemaObject, required bool) string {
	name := argumentName(wanted)
	if a.taken[name] {
		name += "_" + place
	}
	name = a.taken.add(name)
	if a.properties[name] = schema; required {
		a.required = append(a.required, name)
	}
	return name
}

func argumentName(wanted string) string {
	if name := replaceAllBut(wanted, "_.-"); name != wanted || name == "" {
		return cmp.Or(strings.Trim(name, "_"), "value")
	}
	return wanted
}

func (b *builder) convert(o *operation) (plugins.Tool, *row, error) {
	if o.failure != nil {
		return plugins.Tool{}, nil, o.failure
	}
	r := &row{Method: o.method}
	server, host, err := b.serverOf(o)
	if err != nil {
		return plugins.Tool{}, nil, err
	}
	r.Server, r.Security = server, b.securityOf(o, host)
	r.Path, r.Query = splitPath(o.path)
	r.Accept, r.Saves = replyTypes(o)
	var args *arguments
	// Some documents link every schema to every other. Their deeper levels are left open, until the rest is small enough.
	for depth := maxDepth; args == nil || args.schemas.parts > maxParts && depth > 0; depth = depth * 2 / 3 {
		args = &arguments{taken: names{moreArgument: true, saveArgument: true}, properties: map[string]schemaObject{}, schemas: &converter{depth: depth}}
		if r.Parameters, err = args.addParameters(o, r); err != nil {
			return plugins.Tool{}, nil, err
		}
		r.Body = args.addBody(o)
	}
	if r.Method == http.MethodGet {
		args.properties[moreArgument] = schemaObject{"type": "string", "description": "Only to continue an earlier result, as it says."}
	}
	if r.Saves {
		args.properties[saveArgument] = schemaObject{"type": "string", "description": "A new file in /workspace, to save the reply in."}
	}
	input := schemaObject{"type": "object", "properties": args.properties, "additionalProperties": false}
	if len(args.required) > 0 {
		input["required"] = args.required
	}
	idempotent := r.isSafe() || r.Method == http.MethodPut || r.Method == http.MethodDelete
	return plugins.Tool{
		Name: o.name, Title: clip(firstLine(o.Summary), 120), Description: o.describe(), InputSchema: json.RawMessage(plainjson.Of(input)),
		Annotations: fmt.Appendf(nil, `{"readOnlyHint":%t,"destructiveHint":%t,"idempotentHint":%t}`, r.isReadOnly(), !r.isSafe(), idempotent),
	}, r, nil
}

func (o *operation) describe() string {
	if o.description != "" {
		return o.description
	}
	const most = 1500
	summary, details := strings.TrimSpace(cmp.Or(o.Summary, o.item.Summary)), strings.TrimSpace(cmp.Or(o.Description, o.item.Description))
	if strings.HasPrefix(details, summary) {
		summary = ""
	}
	request := clip(o.method+" "+o.path, 300)
	if o.Deprecated {
		request += " (deprecated)"
	}
	return strings.TrimSpace(clip(summary+"\n"+details, most) + "\n" + request)
}

// replyTypes returns the Accept header for an operation, and whether its reply can be a file.
func replyTypes(o *operation) (accept string, file bool) {
	var types []string
	for status, response := range o.Responses.Map() {
		if response == nil || response.Value == nil || !strings.HasPrefix(status, "2") && status != "default" {
			continue
		}
		for mediaType, media := range response.Value.Content {
			if _, _, err := mime.ParseMediaType(mediaType); err == nil {
				types, file = append(types, mediaType), file || kindOf(mediaType, media) == asFile
			}
		}
	}
	// A redirect without a body, such as GitHub's to an archive, usually leads to a download.
	file = file || len(types) == 0 && o.method == http.MethodGet && o.Responses.Value("302") != nil
	slices.Sort(types)
	if i := slices.IndexFunc(types, isJSON); i >= 0 && !file {
		return types[i], false
	}
	return strings.Join(slices.Compact(types), ", "), file
}
