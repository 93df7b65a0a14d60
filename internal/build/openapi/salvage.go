package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halter/halter/internal/format/plainjson"
)

// maxSalvage bounds the bytes that are decoded in the search for a document's broken operations.
const maxSalvage = 512 << 20

var methods = []string{"delete", "get", "head", "options", "patch", "post", "put", "query", "trace"}

type object = map[string]any

// A piece is one operation of a document. Without a method it is a whole path, such as one that is kept in another file.
type piece struct{ path, method string }

// A salvager finds the operations of a broken document that can be read. The library reads a document whole or not at
// all, so it is given smaller and smaller documents, each with some operations and just what those refer to.
type salvager struct {
	*loader
	document   object
	decoded    int
	operations []*operation
}

// salvage returns the parts of the document that all operations share, and every operation. A broken one has only its
// names and the reason.
func (l *loader) salvage(data []byte) (*openapi3.T, []*operation, error) {
	s := &salvager{loader: l}
	if err := plainjson.Decode(data, &s.document); err != nil {
		return nil, nil, err
	}
	paths, ok := s.document["paths"].(object)
	if !ok {
		return nil, nil, errors.New("its key paths does not hold the paths of operations")
	}
	shared, err := s.decodeOnly(nil)
	if err != nil {
		return nil, nil, err
	}
	var pieces []piece
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		item, _ := paths[path].(object)
		if item["$ref"] != nil {
			pieces = append(pieces, piece{path: path})
			continue
		}
		for _, method := range methods {
			if item[method] != nil {
				pieces = append(pieces, piece{path, method})
			}
		}
	}
	return shared, s.operations, s.search(pieces)
}

func (s *salvager) search(pieces []piece) error {
	spec, err := s.decodeOnly(pieces)
	switch {
	case err == nil:
		for _, o := range operationsOf(spec) { // It may also have operations that the pieces refer to.
			if slices.Contains(pieces, piece{o.path, strings.ToLower(o.method)}) || slices.Contains(pieces, piece{path: o.path}) {
				s.operations = append(s.operations, o)
			}
		}
		return nil
	case s.decoded > maxSalvage || s.ctx.Err() != nil || len(pieces) == 0:
		return err
	case len(pieces) > 1:
		if err := s.search(pieces[:len(pieces)/2]); err != nil {
			return err
		}
		return s.search(pieces[len(pieces)/2:])
	}
	p := pieces[0]
	declared, _ := at(s.document, "paths", p.path, p.method).(object)
	broken := &operation{Operation: &openapi3.Operation{}, item: &openapi3.PathItem{}, method: strings.ToUpper(p.method), path: p.path, failure: err}
	broken.OperationID, _ = declared["operationId"].(string)
	tags, _ := declared["tags"].([]any)
	for _, tag := range tags {
		if name, ok := tag.(string); ok {
			broken.Tags = append(broken.Tags, name)
		}
	}
	s.operations = append(s.operations, broken)
	return nil
}

// decodeOnly decodes a document that has some pieces, what all operations share, and nothing that they do not need.
func (s *salvager) decodeOnly(pieces []piece) (*openapi3.T, error) {
	part := object{"paths": object{}}
	for key := range strings.FieldsSeq("openapi swagger servers host basePath schemes consumes produces security securityDefinitions") {
		s.copy(part, key)
	}
	for _, key := range []string{"title", "description", "version"} {
		if _, isText := at(s.document, "info", key).(string); isText {
			s.copy(part, "info", key)
		}
	}
	s.copy(part, "components", "securitySchemes")
	for _, p := range pieces {
		for _, key := range []string{cmp.Or(p.method, "$ref"), "parameters", "servers", "summary", "description"} {
			s.copy(part, "paths", p.path, key)
		}
	}
	data, err := json.Marshal(part)
	if err != nil {
		return nil, err
	}
	s.decoded += len(data)
	return s.decode(data)
}

// at returns the value that some keys lead to, or nil.
func at(value any, keys ...string) any {
	for _, key := range keys {
		parent, _ := value.(object)
		value = parent[key]
	}
	return value
}

// copy puts a value of the document at the same place in part, and then all that it refers to.
func (s *salvager) copy(part object, keys ...string) {
	value, parent := at(s.document, keys...), part
	if value == nil || at(part, keys...) != nil {
		return
	}
	for _, key := range keys[:len(keys)-1] {
		if parent[key] == nil {
			parent[key] = object{}
		}
		parent = parent[key].(object)
	}
	parent[keys[len(keys)-1]] = value
	s.follow(part, value)
}

func (s *salvager) follow(part object, value any) {
	switch value := value.(type) {
	case object:
		for _, member := range value {
			s.follow(part, member)
		}
	case []any:
		for _, item := range value {
			s.follow(part, item)
		}
	case string:
		if pointer, err := url.PathUnescape(value); err == nil && strings.HasPrefix(pointer, "#/") {
			// A reference into a component or an operation brings all of it.
			keys, depth := slices.Collect(jsontext.Pointer(pointer[1:]).Tokens()), 2
			if keys[0] == "components" || keys[0] == "paths" {
				depth = 3
			}
			s.copy(part, keys[:min(len(keys), depth)]...)
		}
	}
}
