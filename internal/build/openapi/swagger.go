package openapi

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
)

// collectionKey is the extension that carries an array's collectionFormat through the conversion, which would drop it.
const collectionKey = "x-halter-collection"

// fromSwagger converts a document of version 2.0. It first spells out the defaults that the conversion does not know.
func fromSwagger(data []byte, references *openapi3.Loader, location *url.URL) (*openapi3.T, error) {
	var old openapi2.T
	if err := old.UnmarshalJSON(data); err != nil {
		return nil, err
	}
	noteCollections(slices.Collect(maps.Values(old.Parameters)))
	for _, item := range old.Paths {
		for _, o := range cmp.Or(item, &openapi2.PathItem{}).Operations() {
			parameters := slices.Concat(item.Parameters, o.Parameters)
			noteCollections(parameters)
			if len(o.Produces) == 0 {
				o.Produces = old.Produces
			}
			if form := formType(&old, o, parameters); form != "" {
				o.Consumes = []string{form}
			}
		}
	}
	return openapi2conv.ToV3WithLoader(&old, references, location)
}

func noteCollections(parameters openapi2.Parameters) {
	for _, p := range parameters {
		if p != nil && p.Type.Is(openapi3.TypeArray) {
			if p.Extensions == nil {
				p.Extensions = map[string]any{}
			}
			p.Extensions[collectionKey] = cmp.Or(p.CollectionFormat, "csv")
		}
	}
}

// formType returns the media type of an operation's form, or "" if it has no form.
func formType(old *openapi2.T, o *openapi2.Operation, parameters openapi2.Parameters) (form string) {
	const plain, multipart = "application/x-www-form-urlencoded", "multipart/form-data"
	declared := o.Consumes
	if len(declared) == 0 {
		declared = old.Consumes
	}
	for _, p := range parameters {
		if p != nil && p.Ref != "" {
			p = old.Parameters[strings.TrimPrefix(p.Ref, "#/parameters/")]
		}
		if p == nil || p.In != "formData" {
			continue
		} else if form = plain; p.Type.Is("file") || slices.Contains(declared, multipart) && !slices.Contains(declared, plain) {
			return multipart
		}
	}
	return form
}

// collection returns how an array of version 2.0 is written. It reports false for any other value.
func collection(extensions map[string]any) (serialization, bool) {
	format, _ := extensions[collectionKey].(string)
	style, ok := map[string]string{"csv": "form", "multi": "form", "ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}[format]
	return serialization{style, format == "multi"}, ok
}
