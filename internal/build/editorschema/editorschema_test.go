package editorschema

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

func compile(t *testing.T) map[string]*jsonschema.Schema {
	all := map[string]*jsonschema.Schema{}
	for name, text := range Files() {
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		testenv.Must(t, err)
		compiler := jsonschema.NewCompiler()
		testenv.Must(t, compiler.AddResource(name, document))
		all[strings.TrimSuffix(name, ".schema.json")], err = compiler.Compile(name)
		testenv.Must(t, err)
	}
	return all
}

func valueOf(text string) (value any) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || json.Unmarshal(data, &value) != nil {
		return "not YAML"
	}
	return value
}

func TestEveryKeyIsDescribed(t *testing.T) {
	var visit func(at string, s *jsonschema.Schema)
	visit = func(at string, s *jsonschema.Schema) {
		for key, property := range s.Properties {
			if property.Description == "" {
				t.Errorf("%s.%s needs a line in keys.go", at, key)
			}
			visit(at+"."+key, property)
		}
		for _, inner := range []any{s.Items, s.AdditionalProperties} {
			if inner, ok := inner.(*jsonschema.Schema); ok {
				visit(at, inner)
			}
		}
	}
	for name, s := range compile(t) {
		visit(name, s)
	}
}

// kindOf guesses which file a block of the manual is, by a key that it has.
func kindOf(schemas map[string]*jsonschema.Schema, keys object) string {
	if _, grant := keys["secrets"].([]any); grant || keys["cases"] != nil { // a part of an entry, or plugin_test.yaml
		return ""
	}
	if _, declared := keys["tools"].([]any); declared { // In halter.yaml, tools is a word.
		return "plugin"
	}
	for _, kind := range []string{"managed", "plugin", "halter"} {
		for key := range keys {
			if schemas[kind].Properties[key] != nil && (kind == "halter" || schemas["halter"].Properties[key] == nil) {
				return kind
			}
		}
	}
	return ""
}

func TestTheManualAndTheExamplesValidate(t *testing.T) {
	schemas, checked := compile(t), map[string]int{}
	check := func(where, kind string, value any) {
		checked[kind]++
		if err := schemas[kind].Validate(value); err != nil {
			t.Errorf("%s, as %s.yaml: %v", where, kind, err)
		}
	}
	block, checkout := regexp.MustCompile("(?s)```yaml\n(.*?)```"), os.DirFS(testenv.Root())
	for _, dir := range []string{"README.md", "docs", "examples", "plugins/std"} {
		testenv.Must(t, fs.WalkDir(checkout, dir, func(name string, _ fs.DirEntry, err error) error {
			if kind := strings.TrimSuffix(path.Base(name), ".yaml"); path.Ext(name) == ".yaml" && schemas[kind] != nil {
				text, _ := fs.ReadFile(checkout, name)
				check(name, kind, valueOf(string(text)))
			} else if path.Ext(name) == ".md" {
				text, _ := fs.ReadFile(checkout, name)
				for _, match := range block.FindAllSubmatch(text, -1) {
					keys, _ := valueOf(strings.ReplaceAll(string(match[1]), "sha256:...", "sha256:"+strings.Repeat("0", 64))).(object)
					if kind = kindOf(schemas, keys); kind == "plugin" && keys["name"] == nil {
						keys["name"] = "excerpt"
					}
					if kind != "" {
						check(name, kind, keys)
					}
				}
			}
			return err
		}))
	}
	if checked["halter"] < 5 || checked["plugin"] < 10 || checked["managed"] < 1 {
		t.Errorf("found only %v", checked)
	}
}

func TestSchemasAgreeWithHalter(t *testing.T) {
	schemas, dir := compile(t), t.TempDir()
	for text, valid := range map[string]bool{
		"":         true,
		"plugins:": true,
		"plugins: {a: {source: std/jq, settings: {depth: 3}, limits: {timeout: 2 min, memory: 1 gb}}}": true,
		"sandboxes: {a: {engine: kube, cpus: 0.5, remove_after: 1h30m}, b: }":                          true,
		"plugin: {}":                    false,
		"format: 2":                     false,
		"plugins: {a: {}}":              false,
		"plugins: {-a: {source: x}}":    false,
		"exposure: maybe":               false,
		"revoked: [abc]":                false,
		"ca_files: ca.pem":              false,
		"database: mysql://x":           false,
		"policy: [{tool: a}]":           false,
		"audit: {keep: 90}":             false,
		"sandboxes: {a: {engine: lxc}}": false,
		"sandboxes: {a: {memory: lot}}": false,
		"sandboxes: {a: {cpus: -1}}":    false,

		"name: a\nversion: 1.0":                  true,
		"name: a b":                              false,
		"name: a\nstate: forever":                false,
		"name: a\ncapabilities: {allow: [root]}": false,
		"name: a\ntools: [{export: b}]":          false,
		"name: a\nsettings: {b: {type: date}}":   false,
	} {
		kind := "plugin"
		_, own := plugins.ParseManifest("plugin.yaml", []byte(text))
		if !strings.HasPrefix(text, "name:") {
			kind = "halter"
			home := config.Home{Config: filepath.Join(dir, "halter.yaml")}
			testenv.Must(t, os.WriteFile(home.Config, []byte(text), 0o600))
			_, own = home.Load()
		}
		if err := schemas[kind].Validate(valueOf(text)); (err == nil) != valid || (own == nil) != valid {
			t.Errorf("%q: want valid to be %v; the schema says %v, and halter %v", text, valid, err, own)
		}
	}
}
