package openapi

import (
	"cmp"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// The ways to write a body, with the one that suits a model best first.
const (
	asJSONBody  = "json"
	asForm      = "form"
	asMultipart = "multipart"
	asText      = "text"
	asFile      = "file"
)

const fileDescription = "A file: its path in /workspace, a data: URL, or else the text that it holds."

type body struct {
	Type      string            `json:"type"`
	Kind      string            `json:"kind"`
	Required  bool              `json:"required,omitempty"`
	Argument  string            `json:"argument,omitempty"`
	Arguments map[string]string `json:"arguments,omitempty"`
	Fields    map[string]field  `json:"fields,omitempty"`
}

// A field is a property of a form.
type field struct {
	Type string `json:"type,omitempty"`
	File bool   `json:"file,omitempty"`
	serialization
}

func essence(mediaType string) string {
	kind, _, _ := mime.ParseMediaType(mediaType)
	return kind
}

func isJSON(mediaType string) bool {
	kind := essence(mediaType)
	return strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json")
}

func kindOf(mediaType string, media *openapi3.MediaType) string {
	schema := valueOf(cmp.Or(media, &openapi3.MediaType{}).Schema)
	switch kind := essence(mediaType); {
	case schema.Format == "binary":
		return asFile
	case isJSON(kind), strings.Contains(kind, "*") && (!schema.Type.IsEmpty() || len(schema.Properties)+len(schema.AllOf) > 0):
		return asJSONBody
	case kind == "application/x-www-form-urlencoded":
		return asForm
	case strings.HasPrefix(kind, "multipart/"):
		return asMultipart
	case strings.HasPrefix(kind, "text/"), strings.HasSuffix(kind, "xml"), strings.HasSuffix(kind, "yaml"), strings.HasSuffix(kind, "ndjson"):
		return asText
	}
	return asFile
}

func isFile(s *openapi3.Schema) bool {
	return s.Format == "binary" || s.Type.Is("file") || s.ContentMediaType != "" && s.ContentEncoding == "" && !isJSON(s.ContentMediaType)
}

func hasFiles(s *openapi3.Schema) bool { return isFile(s) || isFile(valueOf(s.Items)) }

// bestType chooses among the media types that an operation accepts. A form with a file needs multipart.
func bestType(content openapi3.Content) string {
	rank := func(mediaType string) int {
		kind := kindOf(mediaType, content[mediaType])
		properties, _, _ := propertiesOf(cmp.Or(content[mediaType], &openapi3.MediaType{}).Schema)
		if kind == asMultipart && slices.ContainsFunc(slices.Collect(maps.Values(properties)), func(p *openapi3.SchemaRef) bool { return hasFiles(valueOf(p)) }) {
			return -2
		} else if kind == asJSONBody && mediaType == "application/json" {
			return -1
		}
		return slices.Index([]string{asJSONBody, asForm, asMultipart, asText, asFile}, kind)
	}
	return slices.MinFunc(slices.Sorted(maps.Keys(content)), func(a, b string) int { return rank(a) - rank(b) })
}

// addBody gives each property of the body an argument if the body is a plain object, and otherwise gives it the argument
// "body". It returns nil if the operation has no body.
func (a *arguments) addBody(o *operation) *body {
	if o.RequestBody == nil || o.RequestBody.Value == nil || len(o.RequestBody.Value.Content) == 0 || o.method == http.MethodHead {
		return nil
	}
	declared := o.RequestBody.Value
	b := &body{Type: bestType(declared.Content), Required: declared.Required}
	media := cmp.Or(declared.Content[b.Type], &openapi3.MediaType{})
	if b.Kind = kindOf(b.Type, media); b.Kind == asJSONBody && strings.Contains(b.Type, "*") {
		b.Type = "application/json"
	}
	properties, required, plain := propertiesOf(media.Schema)
	switch b.Kind {
	case asFile:
		b.Argument = a.add("body", "body", fileSchema(declared.Description), b.Required)
		return b
	case asText:
		text := strings.TrimSpace(declared.Description + "\nThe body, as " + b.Type + ".")
		b.Argument = a.add("body", "body", schemaObject{"type": "string"}.describedAs(text), b.Required)
		return b
	case asForm, asMultipart:
		b.Fields = fieldsOf(properties, media.Encoding, b.Kind)
	}
	if !plain || slices.ContainsFunc(slices.Collect(maps.Keys(properties)), func(name string) bool { return a.taken[argumentName(name)] }) {
		schema := a.schemas.convert(media.Schema).describedAs(declared.Description)
		if b.Kind != asJSONBody {
			schema["type"] = "object"
		}
		inner, _ := schema["properties"].(map[string]schemaObject)
		for name := range inner {
			inner[name] = propertySchema(b, name, properties[name], inner[name])
		}
		b.Argument = a.add("body", "body", schema, b.Required)
		return b
	}
	b.Arguments, a.schemas.above = map[string]string{}, []*openapi3.Schema{valueOf(media.Schema)}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		schema := propertySchema(b, name, properties[name], a.schemas.convert(properties[name]))
		b.Arguments[a.add(name, "body", schema, b.Required && slices.Contains(required, name))] = name
	}
	return b
}

// propertySchema returns the schema of a body's property, which is the converted one unless the property holds files.
func propertySchema(b *body, name string, declared *openapi3.SchemaRef, converted schemaObject) schemaObject {
	if !b.Fields[name].File {
		return converted
	} else if s := valueOf(declared); s.Items != nil {
		return schemaObject{"type": "array", "items": fileSchema("")}.describedAs(s.Description)
	}
	return fileSchema(valueOf(declared).Description)
}

func fileSchema(description string) schemaObject {
	return schemaObject{"type": "string", "description": strings.TrimSpace(clip(description, maxDescription) + "\n" + fileDescription)}
}

func fieldsOf(properties openapi3.Schemas, encodings openapi3.Encodings, kind string) map[string]field {
	fields := map[string]field{}
	for name, property := range properties {
		f := field{File: kind == asMultipart && hasFiles(valueOf(property)), Type: valueOf(property).ContentMediaType}
		if old, ok := collection(valueOf(property).Extensions); ok {
			f.serialization = old
		}
		if e := encodings[name]; e != nil {
			if f.Type = cmp.Or(e.ContentType, f.Type); e.Style != "" || e.Explode != nil {
				f.Style = cmp.Or(e.Style, openapi3.SerializationForm)
				f.Explode = *cmp.Or(e.Explode, new(f.Style == openapi3.SerializationForm))
			}
		}
		if strings.ContainsAny(f.Type, "\r\n") {
			f.Type = ""
		}
		if f != (field{}) {
			fields[name] = f
		}
	}
	return fields
}

// propertiesOf returns the properties that a request may have under a schema, its allOf and its alternatives. plain is
// false unless that list says all that the schema does.
func propertiesOf(ref *openapi3.SchemaRef) (properties openapi3.Schemas, required []string, plain bool) {
	properties, plain = openapi3.Schemas{}, true
	seen, listed := map[*openapi3.Schema]bool{}, map[string]bool{}
	var collect func(s *openapi3.Schema)
	collect = func(s *openapi3.Schema) {
		if seen[s] {
			return
		}
		seen[s] = true
		open := s.AdditionalProperties.Schema != nil || s.AdditionalProperties.Has != nil && *s.AdditionalProperties.Has
		plain = plain && !open && len(s.OneOf)+len(s.AnyOf)+len(s.PatternProperties) == 0 && (s.Type.IsEmpty() || s.Type.Includes(openapi3.TypeObject))
		for name, property := range s.Properties {
			listed[name] = true
			if _, repeated := properties[name]; !valueOf(property).ReadOnly {
				properties[name], plain = property, plain && !repeated
			}
		}
		required = append(required, s.Required...)
		for _, branch := range slices.Concat(s.AllOf, s.OneOf, s.AnyOf) {
			collect(valueOf(branch))
		}
	}
	collect(valueOf(ref))
	unlisted := slices.ContainsFunc(required, func(name string) bool { return !listed[name] })
	return properties, required, plain && len(properties) > 0 && !unlisted
}
