package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/net/http/httpguts"
)

// serialization says how a value is written. Besides OpenAPI's styles there is "json".
type serialization struct {
	Style   string `json:"style,omitempty"`
	Explode bool   `json:"explode,omitempty"`
}

type parameter struct {
	Argument string `json:"argument"`
	Name     string `json:"name"`
	In       string `json:"in"`
	Type     string `json:"type,omitempty"`
	Items    string `json:"items,omitempty"`
	serialization
}

// ownHeaders are never arguments, because they say who sends a request, where it goes, or how to read it.
var ownHeaders = []string{
	"accept-encoding", "authorization", "connection", "content-length", "content-type", "cookie", "forwarded", "host", "transfer-encoding",
	"x-forwarded-host", "x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url",
}

// variable matches a parameter in a path. notPlain also matches an escape, and each character that needs one.
var (
	variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{([^{}/]+)\}`) })
	notPlain = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(variable().String() + `|%[[:xdigit:]]{2}|[^\w/.~!$&'()*+,;=:@-]`)
	})
)

// splitPath escapes the fixed parts of a path. Some documents put a query or a fragment there to keep two paths apart.
func splitPath(template string) (path, query string) {
	template, _, _ = strings.Cut(template, "#")
	template, query, _ = strings.Cut(template, "?")
	fixed := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool { return strings.ContainsAny(pair, "{} ") })
	path = notPlain().ReplaceAllStringFunc(template, func(part string) string {
		if len(part) > 2 && (part[0] == '{' || part[0] == '%') {
			return part
		}
		return url.PathEscape(part)
	})
	return "/" + strings.TrimPrefix(path, "/"), strings.Join(fixed, "&")
}

// declaredParameters returns those of the path, and then those of the operation, which replace the path's own.
func (o *operation) declaredParameters() (all []*openapi3.Parameter) {
	for _, ref := range slices.Concat(o.item.Parameters, o.Parameters) {
		if ref != nil && ref.Value != nil {
			all = append(slices.DeleteFunc(all, func(p *openapi3.Parameter) bool { return isNamed(p, ref.Value.In, ref.Value.Name) }), ref.Value)
		}
	}
	return all
}

func isNamed(p *openapi3.Parameter, in, name string) bool {
	return p.In == in && (p.Name == name || in == openapi3.ParameterInHeader && strings.EqualFold(p.Name, name))
}

func (a *arguments) addParameters(o *operation, r *row) (all []parameter, err error) {
	declared := o.declaredParameters()
	_, query, _ := strings.Cut(o.path, "?")
	for i, p := range declared {
		if before, _, found := strings.Cut("&"+query, "={"+p.Name+"}"); found && p.In == openapi3.ParameterInPath {
			declared[i] = &openapi3.Parameter{In: openapi3.ParameterInQuery, Name: before[strings.LastIndex(before, "&")+1:], Description: p.Description, Schema: p.Schema, Required: true}
		}
	}
	var inPath []*openapi3.Parameter
	for _, match := range variable().FindAllStringSubmatch(r.Path, -1) {
		named := func(p *openapi3.Parameter) bool { return isNamed(p, openapi3.ParameterInPath, match[1]) }
		if i := slices.IndexFunc(declared, named); i >= 0 && !slices.ContainsFunc(inPath, named) {
			inPath = append(inPath, declared[i])
		} else if !slices.ContainsFunc(inPath, named) {
			inPath = append(inPath, openapi3.NewPathParameter(match[1]).WithSchema(openapi3.NewStringSchema()))
		}
	}
	others := slices.DeleteFunc(declared, func(p *openapi3.Parameter) bool { return p.In == openapi3.ParameterInPath || r.sets(p) })
	for _, p := range slices.Concat(inPath, others) {
		how, err := p.SerializationMethod()
		if err != nil || p.Name == "" {
			return nil, fmt.Errorf("its parameter %.60q is in %.20q, and not in the path, the query, a header or a cookie", p.Name, p.In)
		} else if p.In == openapi3.ParameterInHeader && !httpguts.ValidHeaderFieldName(p.Name) {
			return nil, fmt.Errorf("its parameter %.60q cannot be the name of a header", p.Name)
		}
		made, ref := parameter{Name: p.Name, In: p.In, serialization: serialization{how.Style, how.Explode}}, p.Schema
		for _, mediaType := range slices.Sorted(maps.Keys(p.Content)) {
			if ref = cmp.Or(p.Content[mediaType], &openapi3.MediaType{}).Schema; isJSON(mediaType) {
				made.Style = "json"
			}
		}
		schema := a.schemas.convert(ref).describedAs(p.Description)
		items, _ := schema["items"].(schemaObject)
		made.Type, _ = schema["type"].(string)
		made.Items, _ = items["type"].(string)
		if old, ok := collection(p.Extensions); ok {
			made.serialization = old
		}
		made.Argument = a.add(p.Name, p.In, schema, p.Required || p.In == openapi3.ParameterInPath)
		all = append(all, made)
	}
	return all, nil
}

// sets reports whether the request gets a parameter from halter, so that no argument may set it.
func (r *row) sets(p *openapi3.Parameter) bool {
	fixed, _ := url.ParseQuery(r.Query)
	return p.In == openapi3.ParameterInHeader && slices.Contains(ownHeaders, strings.ToLower(p.Name)) ||
		p.In == openapi3.ParameterInQuery && (fixed.Has(p.Name) || p.Name == "_method") ||
		slices.ContainsFunc(slices.Concat(r.Security...), func(c credential) bool { return isNamed(p, c.In, c.Name) })
}
