package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/halter/halter/internal/format/plainjson"
)

// These bound the input schema of one tool, which a model has to read.
const (
	maxDepth       = 12
	maxParts       = 600
	maxDescription = 600
)

// A schemaObject is a JSON Schema without references.
type schemaObject map[string]any

func (s schemaObject) describedAs(text string) schemaObject {
	if text = clip(text, maxDescription); text != "" {
		s["description"] = text
	}
	return s
}

// set adds a keyword, unless its value is the zero of its type.
func set[T comparable](s schemaObject, keyword string, value T) {
	if value != *new(T) {
		s[keyword] = value
	}
}

func valueOf(ref *openapi3.SchemaRef) *openapi3.Schema {
	if ref == nil || ref.Value == nil {
		return &openapi3.Schema{}
	}
	return ref.Value
}

// A converter turns the schemas of one operation into JSON Schema for its requests. The result may allow more than the
// document does, and never less: the API has the last word.
type converter struct {
	depth int
	parts int
	// above holds the schemas on the way to the current one.
	above []*openapi3.Schema
}

func (c *converter) convert(ref *openapi3.SchemaRef) schemaObject {
	s := valueOf(ref)
	out := scalarKeywords(s)
	// Below a schema that contains itself, or that lies too deep, anything is allowed. Many clients cannot follow a
	// reference, and writing the schema out again and again would fill a model's context.
	recursive := slices.Contains(c.above, s)
	if c.parts++; recursive || len(c.above) >= c.depth || c.parts > maxParts {
		if recursive && len(s.Properties) > 0 {
			out.describedAs("It has the same form as the value around it that has " + clip(strings.Join(slices.Sorted(maps.Keys(s.Properties)), ", "), 100) + ".")
		}
		if s.Type.Is(openapi3.TypeArray) {
			out["items"] = schemaObject{} // Some providers refuse an array without it.
		}
		return out
	}
	c.above = append(c.above, s)
	defer func() { c.above = c.above[:len(c.above)-1] }()
	if len(s.PrefixItems) > 0 {
		out["items"] = schemaObject{}
		out["prefixItems"] = c.each(s.PrefixItems)
	} else if s.Items != nil || s.Type.Includes(openapi3.TypeArray) {
		out["items"] = c.convert(s.Items)
	}
	c.addProperties(s, out)
	all := c.each(s.AllOf)
	// The branches of real documents overlap, and the API tells them apart by a discriminator. So oneOf becomes anyOf.
	for _, alternatives := range []openapi3.SchemaRefs{s.OneOf, s.AnyOf} {
		branches := c.each(alternatives)
		for i, branch := range branches {
			discriminate(branch, alternatives[i], s.Discriminator)
		}
		if len(branches) > 0 && out["anyOf"] == nil {
			out["anyOf"] = withNull(branches, s.Nullable)
		} else if len(branches) > 0 {
			all = append(all, schemaObject{"anyOf": withNull(branches, s.Nullable)})
		}
	}
	if len(all) > 0 && s.Nullable && out["anyOf"] == nil {
		out["anyOf"] = withNull([]schemaObject{{"allOf": all}}, true)
	} else if len(all) > 0 {
		out["allOf"] = all
	}
	return out
}

// discriminate tells a model which value of the discriminator chooses a branch. The schemas themselves seldom say.
func discriminate(branch schemaObject, ref *openapi3.SchemaRef, d *openapi3.Discriminator) {
	if d == nil || ref == nil || ref.Ref == "" {
		return
	}
	var values []string
	for value, target := range d.Mapping {
		if path.Base(target.Ref) == path.Base(ref.Ref) {
			values = append(values, value)
		}
	}
	if slices.Sort(values); len(values) == 0 {
		values = []string{path.Base(ref.Ref)}
	}
	own, _ := branch["description"].(string)
	branch.describedAs(fmt.Sprintf("For %s %s. %s", d.PropertyName, strings.Join(values, " or "), own))
}

func withNull(branches []schemaObject, nullable bool) []schemaObject {
	if nullable {
		return append(branches, schemaObject{"type": openapi3.TypeNull})
	}
	return branches
}

func (c *converter) each(refs openapi3.SchemaRefs) (all []schemaObject) {
	for _, ref := range refs {
		all = append(all, c.convert(ref))
	}
	return all
}

// addProperties leaves out those that only a reply has.
func (c *converter) addProperties(s *openapi3.Schema, out schemaObject) {
	properties := map[string]schemaObject{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if !valueOf(s.Properties[name]).ReadOnly {
			properties[name] = c.convert(s.Properties[name])
		}
	}
	if len(properties) > 0 {
		out["properties"] = properties
	}
	if required := slices.DeleteFunc(slices.Clone(s.Required), c.isReadOnly); len(required) > 0 {
		out["required"] = slices.Compact(slices.Sorted(slices.Values(required)))
	}
	if others := s.AdditionalProperties; len(s.PatternProperties) == 0 && others.Schema != nil {
		out["additionalProperties"] = c.convert(others.Schema)
	} else if len(s.PatternProperties) == 0 && others.Has != nil {
		out["additionalProperties"] = *others.Has
	}
}

// isReadOnly looks for a property in the current schema, and in those that allOf joins it with.
func (c *converter) isReadOnly(name string) bool {
	for i, s := range slices.Backward(c.above) {
		for _, part := range append([]*openapi3.SchemaRef{{Value: s}}, s.AllOf...) {
			if valueOf(valueOf(part).Properties[name]).ReadOnly {
				return true
			}
		}
		if i == 0 || !slices.ContainsFunc(c.above[i-1].AllOf, func(part *openapi3.SchemaRef) bool { return valueOf(part) == s }) {
			break
		}
	}
	return false
}

// scalarKeywords returns the keywords of a schema that hold no other schema.
func scalarKeywords(s *openapi3.Schema) schemaObject {
	out := schemaObject{}.describedAs(cmp.Or(s.Description, s.Title))
	known := []string{"string", "number", "integer", "boolean", "array", "object", "null"}
	types := slices.DeleteFunc(slices.Clone(s.Type.Slice()), func(t string) bool { return !slices.Contains(known, t) })
	values := s.Enum
	if s.Const != nil {
		values = []any{s.Const}
	}
	values = fitting(values, s.Type)
	if s.Nullable && len(types) > 0 && !slices.Contains(types, openapi3.TypeNull) {
		types = append(types, openapi3.TypeNull)
	}
	if s.Nullable && len(values) > 0 && !slices.Contains(values, nil) {
		values = append(slices.Clip(values), nil)
	}
	if len(types) == 1 {
		out["type"] = types[0]
	} else if len(types) > 1 {
		out["type"] = types
	}
	if len(values) > 0 {
		out["enum"] = values
	}
	if s.Default != nil {
		out["default"] = s.Default
	}
	set(out, "format", s.Format)
	set(out, "pattern", s.Pattern)
	set(out, "deprecated", s.Deprecated)
	set(out, "minLength", s.MinLength)
	set(out, "maxLength", s.MaxLength)
	set(out, "minItems", s.MinItems)
	set(out, "maxItems", s.MaxItems)
	set(out, "uniqueItems", s.UniqueItems)
	set(out, "minProperties", s.MinProps)
	set(out, "maxProperties", s.MaxProps)
	set(out, "multipleOf", s.MultipleOf)
	setBound(out, "minimum", "exclusiveMinimum", s.Min, s.ExclusiveMin)
	setBound(out, "maximum", "exclusiveMaximum", s.Max, s.ExclusiveMax)
	return out
}

// fitting returns the values of an enum as its type has them. YAML makes numbers of values that were meant as text. It
// returns nil if a number is so large that reading it has changed it.
func fitting(values []any, types *openapi3.Types) (fit []any) {
	for _, value := range values {
		number, isNumber := value.(float64)
		if _, isFlag := value.(bool); isNumber && math.Abs(number) >= 1<<53 {
			return nil
		} else if (isNumber || isFlag) && types.Is(openapi3.TypeString) {
			value = plainjson.Of(value)
		}
		fit = append(fit, value)
	}
	return fit
}

// setBound reads both forms of an exclusive bound: a flag in OpenAPI 3.0, and a number in 3.1.
func setBound(out schemaObject, inclusive, exclusive string, bound *float64, other openapi3.ExclusiveBound) {
	if other.Bool != nil && *other.Bool {
		inclusive = exclusive
	}
	set(out, inclusive, bound)
	set(out, exclusive, other.Value)
}
