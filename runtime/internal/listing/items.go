package listing

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"github.com/halter/halter/internal/format/toolschema"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/source"
)

// An Item is one prompt, resource or resource template of a plugin.
type Item struct {
	Plugin *grants.Plugin
	// Name follows the plugin's name in the item's id, as in prompt:review.
	Name string
	// Own is the name or URI by which the plugin knows the item, and served the one by which clients do.
	Own, served string
	// Entry is the item as clients get it.
	Entry rawjson.Object
}

// Items are the prompts, resources and resource templates that one caller can see.
type Items struct {
	Rights *grants.Rights
	// Entries returns one of a plugin's listings.
	Entries func(*grants.Plugin, source.Kind) []json.RawMessage
}

// All returns the items of a kind. If two plugins have an item with the same URI, only the first plugin's is served.
func (s Items) All(kind source.Kind) (all []*Item) {
	taken := map[string]bool{}
	for _, p := range s.Rights.Plugins {
		for _, raw := range s.Entries(p, kind) {
			entry, err := rawjson.Parse(raw)
			if err != nil {
				continue
			}
			own := entry.Text(kind.Key())
			it := &Item{p, kind.Noun() + ":" + own, own, own, entry}
			if kind == source.Prompts {
				if it.served = toolschema.Name(p.ToolPrefix(), own); taken[it.served] {
					it.served = toolschema.Name(p.Name, own)
				}
				entry.Set("name", it.served)
			}
			if !taken[it.served] && !p.Hides(own) && s.Rights.Sees(p.Name+"/"+it.Name) {
				all, taken[it.served] = append(all, it), true
			}
		}
	}
	return all
}

// Find returns the item that clients know by a name or URI.
func (s Items) Find(kind source.Kind, key string) (*Item, error) {
	all := s.All(kind)
	if i := slices.IndexFunc(all, func(it *Item) bool { return it.served == key }); i >= 0 {
		return all[i], nil
	}
	return nil, callerr.NotFound(fmt.Errorf("there is no %s %.200q", kind.Noun(), key))
}

// queryEscaper escapes the characters that a template would escape, but that clients may send as they
// are, as in ?zone=Europe/Berlin.
var queryEscaper = strings.NewReplacer("/", "%2F", ":", "%3A", "@", "%40", "+", "%2B")

// FindResource returns the listed resource with a URI, or else the first template that matches the URI.
func (s Items) FindResource(uri string) (*Item, error) {
	const longest = 8 << 10
	listed, err := s.Find(source.Resources, uri)
	if err == nil || len(uri) > longest {
		return listed, err
	}
	escaped := uri
	if path, query, ok := strings.Cut(uri, "?"); ok {
		escaped = path + "?" + queryEscaper.Replace(query)
	}
	for _, it := range s.All(source.Templates) {
		template, err := uritemplate.New(it.Own)
		if err != nil || it.Plugin.Hides(uri) || it.Plugin.Hides(escaped) {
			continue
		}
		if pattern := template.Regexp(); pattern.MatchString(uri) || pattern.MatchString(escaped) {
			// Policy judges the resource itself, whether a listing or a template led to it.
			it.Name = "resource:" + uri
			return it, nil
		}
	}
	return nil, err
}

// FindCompleted returns the prompt or template that the parameters of MCP's completion/complete refer to. It also
// returns those parameters as the item's plugin should get them.
func (s Items) FindCompleted(params json.RawMessage) (*Item, map[string]any, error) {
	var asked struct {
		Ref      struct{ Type, Name, URI string }
		Argument struct{ Name, Value string }
		Context  struct{ Arguments map[string]string }
	}
	kind, field, key := source.Templates, "uri", &asked.Ref.URI
	if err := json.Unmarshal(params, &asked); err != nil || asked.Ref.Type != "ref/prompt" && asked.Ref.Type != "ref/resource" {
		return nil, nil, callerr.Invalid(errors.New("a completion needs a ref of type ref/prompt or ref/resource, and an argument"))
	} else if asked.Ref.Type == "ref/prompt" {
		kind, field, key = source.Prompts, "name", &asked.Ref.Name
	}
	it, err := s.Find(kind, *key)
	if err != nil {
		return nil, nil, err
	}
	input := map[string]any{
		"ref":      map[string]string{"type": asked.Ref.Type, field: it.Own},
		"argument": map[string]string{"name": asked.Argument.Name, "value": asked.Argument.Value},
	}
	if len(asked.Context.Arguments) > 0 {
		input["context"] = map[string]any{"arguments": asked.Context.Arguments}
	}
	return it, input, nil
}

// ReadArguments decodes the arguments for a prompt into given, and checks that none of the required ones is missing.
func (it *Item) ReadArguments(arguments json.RawMessage, given map[string]string) error {
	if json.Unmarshal(arguments, &given) != nil {
		return errors.New("a prompt's arguments are an object of texts")
	}
	var declared []struct {
		Name     string
		Required bool
	}
	_ = json.Unmarshal(it.Entry["arguments"], &declared) // If they cannot be read, none is required.
	for _, argument := range declared {
		if _, ok := given[argument.Name]; argument.Required && !ok {
			return fmt.Errorf("%s is missing", argument.Name)
		}
	}
	return nil
}

// Differ reports whether the items of any of the kinds may differ between two versions of the config.
func Differ(before, after *grants.Set, kinds ...source.Kind) bool {
	return slices.ContainsFunc(kinds, func(kind source.Kind) bool { return fingerprint(before, kind) != fingerprint(after, kind) })
}

// fingerprint spells out everything that decides the listing of a kind.
func fingerprint(set *grants.Set, kind source.Kind) string {
	var description []byte
	for _, p := range set.Plugins {
		if dynamic := p.May(plugins.AllowDynamicTools); dynamic || len(*kind.In(p.Package)) > 0 {
			description = fmt.Appendln(description, p.StateKey(), p.ToolPrefix(), p.Hide, dynamic, set.Config.Policy, set.Managed.Policy, set.Config.Roles)
		}
	}
	return string(description)
}
