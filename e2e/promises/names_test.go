// Package promises_test fails when something that a release has promised stops working.
package promises_test

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/admin/plugintest"
	"github.com/halter/halter/internal/admin/search"
	"github.com/halter/halter/internal/admin/upkeep"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/notify"
	"github.com/halter/halter/internal/test/testenv"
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
	now.keys("plugin_test.yaml ", reflect.TypeFor[plugintest.Suite]())
	now.literals(t, "variable", `"(HALTER_[A-Z_]+)"`, "cmd", "internal", "mcp", "runtime")
	delete(now, "variable HALTER_POD_ID") // between halter and its shim
	now.literals(t, "metric", `(?:counter|gauge|Histogram)\("(halter\.[a-z._]+)"`, "internal/telemetry")
	now.literals(t, "attribute", `attribute\.\w+\("(halter\.[a-z._]+)"`, "internal", "mcp", "runtime")
	now.literals(t, "import", `go:wasmimport (.*)`, "sdk")
	now.routes(t)
	now.tools(h)
	now.searchTools(h)
	now.typeScriptNames(t)
	now.listings(t, "stored-1.zip", "list", "tools", "inspect sample", "version", "trust list", "secret list", "token list", "audit", "runs list",
		"runs show sample", "memory list", "memory history /memories/team/notes.md")
	now.listings(t, "servers-1.zip", "list", "inspect noted", "inspect private", "audit", "triggers", "cost --since 2000-01-01")
	now.keys("halter outdated --json ", reflect.TypeFor[install.Update]())
	now.keys("halter search --json ", reflect.TypeFor[search.Result]())
	now.keys("halter bundle inspect --json ", reflect.TypeFor[install.BundleListing]())
	now.keys("notification ", reflect.TypeFor[notify.Event]())
	now.keys("halter prune --json ", reflect.TypeFor[upkeep.Unneeded]())
	migrations, _ := filepath.Glob("../../internal/home/store/migrations/*")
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

func (s surface) commands(h home, path []string) {
	name := strings.Join(append([]string{"halter"}, path...), " ")
	s.add("command %s", name)
	for section := range strings.SplitSeq(h.run(append(slices.Clone(path), "--help")...), "\n\n") {
		heading, lines, _ := strings.Cut(section, ":\n")
		for line := range strings.Lines(lines) {
			switch words := strings.Fields(line); heading {
			case "Usage", "Examples", "Aliases", "Global Flags":
			case "Flags":
				for _, flag := range regexp.MustCompile(`^ +(?:(-\w), )?(--[\w-]+)`).FindStringSubmatch(line)[1:] {
					if flag != "" && flag != "-h" && flag != "--help" {
						s.add("command %s %s", name, flag)
					}
				}
			default:
				if strings.HasPrefix(line, "  ") && words[0] != "help" {
					s.commands(h, append(slices.Clone(path), words[0]))
				}
			}
		}
	}
}

// literals adds what a pattern finds in the source, but for tests and their services.
func (s surface) literals(t *testing.T, kind, pattern string, folders ...string) {
	find := regexp.MustCompile(pattern)
	for _, folder := range folders {
		testenv.Must(t, filepath.WalkDir(filepath.Join(testenv.Root(), folder), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && filepath.Base(filepath.Dir(path)) != "testenv" {
				for _, found := range find.FindAllStringSubmatch(read(t, path), -1) {
					s.add("%s %s", kind, found[1])
				}
			}
			return err
		}))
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

func (s surface) tools(h home) {
	for _, name := range []string{"fetch", "git", "jq", "js", "time"} {
		h.run("add", "std/"+name, "--yes")
	}
	s.listedTools(h.t, h.run("tools", "--json"))
	for name := range strings.FieldsSeq(h.run("call", "js-run", `code=Object.keys(tools).join(" ")`)) {
		s.add("script tools.%s", name)
	}
}

// searchTools adds the tools that only a client in search mode sees.
func (s surface) searchTools(h home) {
	server := h.command("serve", "--tools", "search")
	server.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/list"}
`)
	s.listedTools(h.t, gjson.Get(testenv.Output(h.t, server), "..#(id==2).result.tools").Raw)
}

func (s surface) listedTools(t *testing.T, listing string) {
	var tools []struct {
		Name        string
		InputSchema schema
	}
	testenv.Must(t, json.Unmarshal([]byte(listing), &tools))
	for _, tool := range tools {
		s.add("tool %s requires %s", tool.Name, slices.Sorted(slices.Values(tool.InputSchema.Required)))
		for name, parameter := range tool.InputSchema.Properties {
			s.add("tool %s %s %v", tool.Name, name, parameter.Type)
		}
	}
}

// listings adds the fields that commands print as JSON, on the home of a sample.
func (s surface) listings(t *testing.T, file string, commands ...string) {
	h := unpack(t, "testdata/"+file).home(t)
	for _, command := range commands {
		for values := json.NewDecoder(strings.NewReader(h.run(append(strings.Fields(command), "--json")...))); values.More(); {
			var value any
			testenv.Must(t, values.Decode(&value))
			s.printed("prints halter "+command+": ", value)
		}
	}
}

func (s surface) printed(prefix string, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.printed(prefix, item)
		}
	case map[string]any:
		for key, inner := range value {
			if s.add("%s%s", prefix, key); !strings.HasSuffix(key, "Schema") && key != "arguments" {
				s.printed(prefix+key+".", inner)
			}
		}
	}
}
