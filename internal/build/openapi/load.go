package openapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

const (
	// MaxSize bounds a document together with the files that it refers to.
	MaxSize  = 128 << 20
	maxFiles = 5000
)

// Load reads the document at a location, which is a URL or else a path from the folder that holds the document. It calls
// read for that location, and for those on the same server or in the same folder that the document refers to.
func Load(ctx context.Context, location *url.URL, read func(*url.URL) ([]byte, error)) (_ *Document, err error) {
	defer func() {
		if p := recover(); p != nil { // The library assumes a well-formed document in some places.
			err = invalid(fmt.Errorf("%v", p))
		}
	}()
	files := &reader{root: location, read: read, texts: map[string][]byte{}}
	data, err := files.text(nil, location)
	if err != nil {
		return nil, err
	}
	loader := &openapi3.Loader{Context: ctx, ReadFromURIFunc: files.text}
	d := &Document{}
	if location.Host != "" {
		d.location = location
	}
	if d.spec, err = decode(data, loader, location); files.failure != nil {
		return nil, files.failure
	}
	return d, err
}

func decode(data []byte, loader *openapi3.Loader, location *url.URL) (*openapi3.T, error) {
	if !gjson.ValidBytes(data) {
		var err error
		if data, err = asJSON(data); err != nil {
			return nil, hint.With(fmt.Errorf("it is neither JSON nor YAML: %s", printable.Line(clip(err.Error(), 400))), "name an OpenAPI document, and not a page about one")
		}
	}
	versions := gjson.GetManyBytes(data, "openapi", "swagger")
	switch v3, v2 := versions[0].String(), versions[1].String(); {
	case strings.HasPrefix(v3, "3"):
		spec := &openapi3.T{}
		if err := spec.UnmarshalJSON(data); err != nil {
			return nil, invalid(err)
		}
		return spec, invalid(loader.ResolveRefsIn(spec, location))
	case strings.HasPrefix(v2, "2"):
		var old openapi2.T
		if err := old.UnmarshalJSON(data); err != nil {
			return nil, invalid(err)
		}
		spec, err := openapi2conv.ToV3WithLoader(&old, loader, location)
		return spec, invalid(err)
	case v3+v2 != "":
		return nil, hint.With(fmt.Errorf("it has the version %.20q, and halter reads OpenAPI 2.0, 3.0 and 3.1", v3+v2), "convert the document")
	}
	return nil, hint.With(errors.New("it is not an OpenAPI document, since it has neither the key openapi nor swagger"), "name an OpenAPI document, and not a page about one")
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return hint.With(fmt.Errorf("it is not valid OpenAPI: %s", printable.Line(clip(err.Error(), 600))), "correct a copy of the document, and add that")
}

// asJSON converts YAML. People leave out the quotes around versions, dates and status codes, which must all stay text.
func asJSON(data []byte) ([]byte, error) {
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
		isVersion := node.Kind == yaml.MappingNode && i%2 == 1 && slices.Contains([]string{"openapi", "swagger", "version"}, node.Content[i-1].Value)
		if child.Kind == yaml.ScalarNode && (isKey || isVersion || child.Tag == "!!timestamp") {
			child.Tag = "!!str"
		}
		keepText(child)
	}
}

// A reader reads a document and the files that it refers to, each once.
type reader struct {
	root  *url.URL
	read  func(*url.URL) ([]byte, error)
	texts map[string][]byte
	size  int
	// failure is kept, since the library drops the hint of an error.
	failure error
}

func (r *reader) text(_ *openapi3.Loader, location *url.URL) ([]byte, error) {
	at := *location
	at.Fragment, at.RawFragment = "", ""
	if text, ok := r.texts[at.String()]; ok {
		return text, nil
	}
	var data []byte
	switch inFolder := !path.IsAbs(at.Path) && !strings.HasPrefix(path.Clean(at.Path)+"/", "../"); {
	case at.Scheme != r.root.Scheme || at.Host != r.root.Host || at.Host == "" && !inFolder:
		r.failure = hint.With(fmt.Errorf("it refers to %.200q, and halter reads only what is in the document's folder or on its server", at.Redacted()),
			"join the files into one document, or put them in one folder with the document at its top")
	case len(r.texts) == maxFiles:
		r.failure = fmt.Errorf("it refers to more than %d files", maxFiles)
	default:
		data, r.failure = r.read(&at)
	}
	if r.size += len(data); r.size > MaxSize {
		r.failure = fmt.Errorf("it is larger than the limit of %d MiB", MaxSize>>20)
	}
	if r.failure != nil {
		return nil, r.failure
	}
	r.texts[at.String()] = []byte(textfile.DecodeLossy(data))
	return r.texts[at.String()], nil
}
