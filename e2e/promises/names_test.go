// Package promises_test fails when something that a release has promised stops working.
package promises_test

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/halter/halter/internal/config"
	"github.com/halter/halter/internal/testenv"
	"github.com/halter/halter/plugins"
)

var update = flag.Bool("update", false, "add what is new to testdata/promised.txt")

// A surface is all that others may rely on, as lines that each stay true until something breaks.
type surface map[string]bool

func (s surface) add(format string, args ...any) { s[fmt.Sprintf(format, args...)] = true }

func TestWhatWasPromisedIsStillThere(t *testing.T) {
	const record = "testdata/promised.txt"
	now, h := surface{}, newHome(t)
	now.goNames(t, ".", "./runtime", "./mcp", "./plugins", "./registry")
	now.goNames(t, "sdk", ".", "./sdkhttp", "./sdktest")
	now.commands(h, nil)
	now.keys("halter.yaml ", reflect.TypeFor[config.Config]())
	now.keys("managed.yaml ", reflect.TypeFor[config.Managed]())
	now.keys("plugin.yaml ", reflect.TypeFor[plugins.Manifest]())
	now.routes(t)
	now.tools(h)
	migrations, _ := filepath.Glob("../../internal/store/migrations/*")
	for _, file := range migrations {
		now.add("migration %s %.8x", filepath.Base(file), sha256.Sum256([]byte(read(t, file))))
	}

	promised := strings.FieldsFunc(read(t, record), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !now[line] {
			t.Error("this was promised, and is gone or has changed: ", line)
		}
		delete(now, line)
	}
	added := slices.Sorted(maps.Keys(now))
	if *update {
		testenv.Must(t, os.WriteFile(record, []byte(strings.Join(slices.Sorted(slices.Values(append(promised, added...))), "\n")+"\n"), 0o644))
	} else if len(added) > 0 {
		t.Errorf("these are new; to promise them, run: go test ./e2e/promises -update\n%s", strings.Join(added, "\n"))
	}
}

func (s surface) goNames(t *testing.T, module string, packages ...string) {
	list := exec.Command("go", append([]string{"list", "-deps", "-export", "-f", "{{.ImportPath}} {{.DepOnly}} {{.Export}}"}, packages...)...)
	list.Dir = filepath.Join(testenv.Root(), module)
	exports, own := map[string]string{}, []string{}
	for line := range strings.Lines(testenv.Output(t, list)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		if exports[fields[0]] = fields[2]; fields[1] == "false" {
			own = append(own, fields[0])
		}
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range own {
		pkg, err := compiled.Import(path)
		testenv.Must(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				s.goObject(pkg.Name()+"."+name, object)
			}
		}
	}
}

func (s surface) goObject(name string, object types.Object) {
	named, isType := object.Type().(*types.Named)
	if constant, ok := object.(*types.Const); ok {
		s.add("go %s %s = %s", name, spell(object.Type()), constant.Val())
		return
	} else if _, ok := object.(*types.TypeName); !ok || !isType {
		s.add("go %s %s", name, spell(object.Type()))
		return
	}
	// An interface is one line, since a new method breaks those who implement it.
	fields, isStruct := named.Underlying().(*types.Struct)
	if !isStruct {
		s.add("go %s type %s", name, spell(named.Underlying()))
	} else {
		s.add("go %s type struct", name)
		for field := range fields.Fields() {
			if field.Exported() {
				s.add("go %s.%s %s", name, field.Name(), spell(field.Type()))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if method.Obj().Exported() {
			s.add("go %s.%s %s", name, method.Obj().Name(), spell(method.Type()))
		}
	}
}

// spell leaves out the names of a function's parameters, which nobody can rely on.
func spell(of types.Type) string {
	text := types.TypeString(of, (*types.Package).Name)
	return regexp.MustCompile(`(\(|, )(?:[a-z_]\w*) ([^ ])`).ReplaceAllString(text, "$1$2")
}

func (s surface) commands(h home, path []string) {
	name := strings.Join(append([]string{"halter"}, path...), " ")
	s.add("command %s", name)
	offered := func(typed string) (words []string) {
		for line := range strings.Lines(h.run(slices.Concat([]string{"__complete"}, path, []string{typed})...)) {
			if word, _, described := strings.Cut(line, "\t"); described && word != "help" && word != "completion" {
				words = append(words, word)
			}
		}
		return words
	}
	for _, flag := range offered("--") {
		if len(path) == 0 || !slices.Contains([]string{"--config", "--verbose", "--help"}, flag) {
			s.add("command %s %s", name, flag)
		}
	}
	for _, word := range offered("") {
		if !strings.HasPrefix(word, "-") && strings.Contains(h.run(append(slices.Clone(path), "--help")...), "\n  "+word+" ") {
			s.commands(h, append(slices.Clone(path), word))
		}
	}
}

func (s surface) keys(prefix string, of reflect.Type) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		s.keys(prefix, of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Anonymous && key == "" {
				s.keys(prefix, field.Type)
			} else if key != "" && key != "-" {
				s.add("key %s%s", prefix, key)
				s.keys(prefix+key+".", field.Type)
			}
		}
	}
}

// A schema has the parts of one in JSON that name a field.
type schema struct {
	Type       any
	Required   []string
	Properties map[string]schema
	Items      *schema
}

func (s surface) fields(prefix string, of schema) {
	for name, field := range of.Properties {
		s.add("%s%s", prefix, name)
		s.fields(prefix+name+".", field)
	}
	if of.Items != nil {
		s.fields(prefix, *of.Items)
	}
}

func (s surface) routes(t *testing.T) {
	type body struct {
		Content map[string]struct{ Schema schema }
	}
	var api struct {
		Paths      map[string]map[string]json.RawMessage
		Components struct{ Schemas map[string]schema }
	}
	data, err := yaml.YAMLToJSON([]byte(read(t, "../../mcp/internal/api/openapi.yaml")))
	testenv.Must(t, err)
	testenv.Must(t, json.Unmarshal(data, &api))
	for path, item := range api.Paths {
		delete(item, "parameters")
		for method, text := range item {
			var operation struct {
				Parameters  []struct{ Name, In string }
				RequestBody body
				Responses   map[string]body
			}
			testenv.Must(t, json.Unmarshal(text, &operation))
			route := "route " + strings.ToUpper(method) + " " + path
			s.add("%s", route)
			for _, parameter := range operation.Parameters {
				if parameter.In == "query" {
					s.add("%s ?%s", route, parameter.Name)
				}
			}
			s.fields(route+" takes ", operation.RequestBody.Content["application/json"].Schema)
			s.fields(route+" gives ", operation.Responses["200"].Content["application/json"].Schema)
		}
	}
	for name, described := range api.Components.Schemas {
		s.fields("route "+name+".", described)
	}
}

func (s surface) tools(h home) {
	for _, name := range []string{"fetch", "git", "jq", "js", "time"} {
		h.run("add", "std/"+name, "--yes")
	}
	var tools []struct {
		Name        string
		InputSchema schema
	}
	testenv.Must(h.t, json.Unmarshal([]byte(h.run("tools", "--json")), &tools))
	for _, tool := range tools {
		s.add("tool %s requires %s", tool.Name, slices.Sorted(slices.Values(tool.InputSchema.Required)))
		for name, parameter := range tool.InputSchema.Properties {
			s.add("tool %s %s %v", tool.Name, name, parameter.Type)
		}
	}
}
