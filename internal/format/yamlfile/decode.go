package yamlfile

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
)

// A decoder fills a struct from the syntax tree. The YAML library's own decoder is not used: it is
// over thirty times slower on a large config, reads `version: 1.10` as "1.1" and 1.5 as the whole
// number 1, and does not say where each value stood.
type decoder struct {
	name      string
	anchors   map[string]ast.Node
	positions map[string]*token.Position
	values    int
}

type entry struct {
	key   string
	at    ast.Node
	value ast.Node
}

var (
	rawJSON = reflect.TypeFor[json.RawMessage]()
	// genericTypes says what an `any` holds for a node that is not a single value.
	genericTypes = map[ast.NodeType]reflect.Type{ast.MappingType: reflect.TypeFor[map[string]any](), ast.SequenceType: reflect.TypeFor[[]any]()}
)

func (d *decoder) fail(n ast.Node, path string, err error) error {
	if path != "" {
		err = &fieldError{path, err}
	}
	return located(d.name, n.GetToken().Position, err)
}

func (d *decoder) checkFormat(root ast.Node, newest int) error {
	if m, ok := root.(*ast.MappingNode); ok {
		for _, pair := range m.Values {
			if key, _ := scalar(pair.Key); key == "format" {
				text, _ := scalar(pair.Value)
				format, _ := strconv.Atoi(text)
				return CheckFormat(d.name, format, newest)
			}
		}
	}
	return nil
}

// resolve follows anchors, aliases and tags to a value. It returns nil for null.
func (d *decoder) resolve(n ast.Node, depth int) (ast.Node, error) {
	for n != nil {
		if d.values++; d.values > maxValues || depth > maxDepth {
			return nil, d.fail(n, "", fmt.Errorf("more than %d values, or more than %d levels, with aliases expanded", maxValues, maxDepth))
		}
		switch node := n.(type) {
		case *ast.AnchorNode:
			d.anchors[node.Name.GetToken().Value] = node.Value
			n = node.Value
		case *ast.AliasNode:
			name := node.Value.GetToken().Value
			if n = d.anchors[name]; n == nil {
				return nil, hint.With(d.fail(node, "", fmt.Errorf("YAML reads *%s as an alias, and there is no such anchor", name)), `quote it: "*%s"`, name)
			}
		case *ast.TagNode:
			n = node.Value
		case *ast.NullNode:
			return nil, nil
		default:
			return n, nil
		}
	}
	return nil, nil
}

func scalar(n ast.Node) (string, bool) {
	switch node := n.(type) {
	case *ast.StringNode:
		return node.Value, true
	case *ast.LiteralNode:
		return node.Value.Value, true
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode, *ast.NullNode:
		return n.GetToken().Value, true
	}
	return "", false
}

// entries lists a mapping's own entries, and then the other entries that `<<` merges in.
func (d *decoder) entries(n ast.Node, path string, depth int) ([]entry, error) {
	m, ok := n.(*ast.MappingNode)
	if !ok {
		return nil, d.fail(n, path, errors.New("expected keys with values here, as in `key: value`"))
	}
	var own, merged []entry
	for _, pair := range m.Values {
		if !pair.Key.IsMergeKey() {
			key, ok := scalar(pair.Key)
			if !ok {
				return nil, d.fail(pair.Key, path, errors.New("a key must be plain text"))
			}
			own = append(own, entry{key, pair.Key, pair.Value})
			continue
		}
		sources := []ast.Node{pair.Value}
		if list, ok := pair.Value.(*ast.SequenceNode); ok {
			sources = list.Values
		}
		for _, source := range sources {
			source, err := d.resolve(source, depth+1)
			if err != nil {
				return nil, err
			} else if source == nil {
				continue
			}
			more, err := d.entries(source, path, depth+1)
			if err != nil {
				return nil, err
			}
			d.values += len(more)
			merged = append(merged, more...)
		}
	}
	if len(merged) == 0 {
		return own, nil
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(own, merged...), func(e entry) bool {
		repeated := seen[e.key]
		seen[e.key] = true
		return repeated
	}), nil
}

func (d *decoder) decode(n ast.Node, v reflect.Value, path string, depth int) error {
	n, err := d.resolve(n, depth)
	if n == nil {
		return err
	}
	if _, known := d.positions[path]; !known {
		d.positions[path] = n.GetToken().Position
	}
	if v.Kind() == reflect.Interface {
		item := reflect.New(cmp.Or(genericTypes[n.Type()], reflect.TypeFor[string]())).Elem()
		err := d.decode(n, item, "", depth) // with a path, a long key would be copied for every value below it
		v.Set(item)
		return err
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	_, isText := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch {
	case v.Type() == rawJSON:
		data, err := d.appendJSON(nil, n, path, depth)
		v.SetBytes(data)
		return err
	case v.Kind() == reflect.Struct && !isText, v.Kind() == reflect.Map:
		return d.mapping(n, v, path, depth)
	case v.Kind() == reflect.Slice:
		list, ok := n.(*ast.SequenceNode)
		if !ok {
			return d.fail(n, path, errors.New("expected a list here, as in `[one, two]`"))
		}
		v.Set(reflect.MakeSlice(v.Type(), len(list.Values), len(list.Values)))
		for i, item := range list.Values {
			at := path + "[" + strconv.Itoa(i) + "]"
			if _, null := item.(*ast.NullNode); null && v.Type().Elem().Kind() == reflect.String {
				return hint.With(d.fail(item, at, errors.New("the item has no value")), `remove it, or quote a text such as "~" or "null"`)
			}
			if err := d.decode(item, v.Index(i), at, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	text, ok := scalar(n)
	if !ok {
		return hint.With(d.fail(n, path, errors.New("expected a single value here")), `quote a value that starts with { or [, as in "{name}"`)
	}
	if err := setScalar(v, text); err != nil {
		return d.fail(n, path, err)
	}
	return nil
}

func (d *decoder) mapping(n ast.Node, v reflect.Value, path string, depth int) error {
	entries, err := d.entries(n, path, depth)
	if err != nil {
		return err
	}
	var keys []string
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMapWithSize(v.Type(), len(entries)))
	} else {
		for field := range v.Type().Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys = append(keys, key)
		}
	}
	for _, e := range entries {
		inner := strings.TrimPrefix(path+"."+e.key, ".")
		d.positions[inner] = e.at.GetToken().Position
		if v.Kind() == reflect.Map {
			item := reflect.New(v.Type().Elem()).Elem()
			if err := d.decode(e.value, item, inner, depth+1); err != nil {
				return err
			}
			v.SetMapIndex(reflect.ValueOf(e.key), item)
			continue
		}
		i := slices.Index(keys, e.key)
		if i < 0 || e.key == "" {
			err := d.fail(e.at, path, fmt.Errorf("unknown key %q", e.key))
			if meant := suggest.Closest(e.key, keys); meant != "" {
				return hint.With(err, "did you mean %q?", meant)
			}
			return hint.With(err, "the keys here are %s", strings.Join(keys, ", "))
		}
		if err := d.decode(e.value, v.Field(i), inner, depth+1); err != nil {
			return err
		}
		if problem := v.Type().Field(i).Tag.Get("zero"); problem != "" && v.Field(i).IsZero() {
			return hint.With(d.fail(e.at, inner, errors.New(problem)), "give it a value, or remove the key for the default")
		}
	}
	return nil
}

func setScalar(v reflect.Value, text string) error {
	if u, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return u.UnmarshalText([]byte(text))
	}
	switch v.Kind() {
	case reflect.Bool:
		b, err := ParseBool(text)
		v.SetBool(b)
		return err
	case reflect.Int, reflect.Int64:
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		if err != nil {
			return hint.With(fmt.Errorf("%q is not a whole number", text), "write all its digits, as in 128000 or 128_000")
		}
		v.SetInt(n)
	case reflect.Float64:
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || f-f != 0 {
			return fmt.Errorf("%q is not a number", text)
		}
		v.SetFloat(f)
	default:
		v.SetString(text)
	}
	return nil
}

// ParseBool reads true and false as people spell them.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// appendJSON writes a value of any structure as JSON, with its keys in the file's order.
func (d *decoder) appendJSON(out []byte, n ast.Node, path string, depth int) ([]byte, error) {
	n, err := d.resolve(n, depth)
	if n == nil {
		return append(out, "null"...), err
	}
	var value any
	switch node := n.(type) {
	case *ast.SequenceNode:
		out = append(out, '[')
		for i, item := range node.Values {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = d.appendJSON(out, item, path, depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case *ast.MappingNode:
		entries, err := d.entries(n, path, depth)
		if err != nil {
			return nil, err
		}
		out = append(out, '{')
		for i, e := range entries {
			if i > 0 {
				out = append(out, ',')
			}
			key, _ := json.Marshal(e.key)
			if out, err = d.appendJSON(append(append(out, key...), ':'), e.value, path, depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		value = node.(ast.ScalarNode).GetValue()
	default:
		value, _ = scalar(n)
	}
	data, err := json.Marshal(value)
	if err == nil && len(out)+len(data) > MaxSize {
		err = fmt.Errorf("larger than %d MiB with aliases expanded", MaxSize>>20)
	}
	if err != nil {
		return nil, d.fail(n, path, err)
	}
	return append(out, data...), nil
}
