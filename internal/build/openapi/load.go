package openapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/halter/halter/internal/format/jsonc"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

const (
	// MaxSize bounds a document together with the files that it refers to.
	MaxSize  = 128 << 20
	maxFiles = 5000

	notAPage = "name an OpenAPI document, and not a page about one"
)

// Load reads the document at a location, which is a URL or an absolute path. It calls read for that location, and for
// each other one that the document refers to. If read refuses one of those, the operations that need it are lost.
func Load(ctx context.Context, location *url.URL, read func(*url.URL) ([]byte, error)) (*Document, error) {
	l := &loader{ctx: ctx, location: location, read: read, files: map[string]file{}}
	data, err := l.text(nil, location)
	if err != nil {
		return nil, err
	} else if !gjson.ValidBytes(data) {
		if data, err = asJSON(data); err != nil {
			return nil, hint.With(fmt.Errorf("it is neither JSON nor YAML: %s", printable.Line(clip(err.Error(), 400))), "correct that line, or "+notAPage)
		}
	}
	versions := gjson.GetManyBytes(data, "openapi", "swagger")
	switch v3, v2 := versions[0].String(), versions[1].String(); {
	case v3+v2 == "":
		return nil, hint.With(errors.New("it is not an OpenAPI document, since it has neither the key openapi nor swagger"), notAPage)
	case !strings.HasPrefix(v3, "3") && !strings.HasPrefix(v2, "2"):
		return nil, hint.With(fmt.Errorf("it has the version %.20q, and halter reads OpenAPI 2.0, 3.0 and 3.1", v3+v2), "convert the document")
	default:
		l.swagger = v3 == ""
	}
	d := &Document{}
	if location.Host != "" {
		d.location = location
	}
	if d.spec, err = l.decode(data); err == nil {
		d.operations = operationsOf(d.spec)
	} else if d.spec, d.operations, err = l.salvage(data); err != nil {
		return nil, hint.With(fmt.Errorf("it is not valid OpenAPI: %s", printable.Line(clip(err.Error(), 600))), "correct a copy of the document, and add that")
	}
	giveNames(d.operations)
	return d, ctx.Err()
}

// A loader reads one document, and each file that it refers to once.
type loader struct {
	ctx      context.Context
	location *url.URL
	// swagger is set for version 2.0.
	swagger bool
	read    func(*url.URL) ([]byte, error)
	files   map[string]file
	size    int
	// unread is why the last decoding could not read a file. The library's own words for that are hard to follow.
	unread error
}

type file struct {
	text []byte
	err  error
}

// decode reads JSON, and resolves its references.
func (l *loader) decode(data []byte) (spec *openapi3.T, err error) {
	defer func() {
		if p := recover(); p != nil { // The library assumes a well-formed document in some places.
			err = fmt.Errorf("%v", p)
		}
		if err != nil && l.unread != nil {
			err = l.unread
		}
	}()
	l.unread = nil
	references := &openapi3.Loader{Context: l.ctx, ReadFromURIFunc: l.text}
	if l.swagger {
		return fromSwagger(data, references, l.location)
	}
	spec = &openapi3.T{}
	if err := spec.UnmarshalJSON(data); err != nil {
		return nil, err
	}
	return spec, references.ResolveRefsIn(spec, l.location)
}

func (l *loader) text(_ *openapi3.Loader, location *url.URL) ([]byte, error) {
	at := *location
	at.Fragment, at.RawFragment = "", ""
	f, known := l.files[at.String()]
	if !known && len(l.files) == maxFiles {
		f.err = fmt.Errorf("the document refers to more than %d files", maxFiles)
	} else if !known {
		if f.text, f.err = l.read(&at); l.size+len(f.text) > MaxSize {
			f = file{err: fmt.Errorf("the document is larger than the limit of %d MiB", MaxSize>>20)}
		}
		f.text, l.size = []byte(textfile.DecodeLossy(f.text)), l.size+len(f.text)
		l.files[at.String()] = f
	}
	if f.err != nil {
		l.unread = f.err
	}
	return f.text, f.err
}

// asJSON converts JSON with comments, or YAML. People leave out YAML's quotes around versions, dates and status codes,
// which must all stay text.
func asJSON(data []byte) ([]byte, error) {
	if commented, err := jsonc.Parse(string(data)); err == nil {
		commented.Minimize()
		return commented.Pack(), nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return nil, err
	}
	keepText(&root)
	var value any
	if err := root.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func keepText(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != "!!merge"
		isName := node.Kind == yaml.MappingNode && i%2 == 1 && slices.Contains([]string{"openapi", "swagger", "version", "operationId"}, node.Content[i-1].Value)
		if child.Kind == yaml.ScalarNode && (isKey || isName || child.Tag == "!!timestamp") {
			child.Tag = "!!str"
		} else if child.Tag == "!!float" && strings.ContainsAny(child.Value, "nN") { // JSON has neither .inf nor .nan.
			child.Tag, child.Value = "!!null", "null"
		}
		keepText(child)
	}
}
