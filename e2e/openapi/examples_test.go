package openapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/build/openapi"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

// examples returns the folder of npm's @readme/oas-examples, and the documents in it that have an extension.
func examples(t *testing.T, extension string) (dir string, documents []string) {
	t.Helper()
	dir = filepath.Join(testenv.Root(), ".cache/clients/openapi/node_modules/@readme/oas-examples")
	if _, err := os.Stat(dir); err != nil {
		testenv.Missing(t, "the packages of scripts/clients")
	}
	testenv.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.Contains(name, "/"+extension+"/") && strings.HasSuffix(name, "."+extension) {
			documents = append(documents, name)
		}
		return err
	}))
	if len(documents) < 50 {
		t.Fatalf("found only the documents %q", documents)
	}
	return dir, documents
}

// withoutOperations are the examples that halter must refuse, because they describe no request that a client can make.
var withoutOperations = []string{"3.0/json/openapi-workshop/title.json", "3.1/json/webhooks.json"}

// exceptions holds, for some patterns of "DOCUMENT METHOD PATH: PROBLEM", why the problem stays.
var exceptions = map[string]string{
	`: Request body (property \S+ )?must match exactly one schema in oneOf$`:                              "the value fits several branches, which halter allows on purpose",
	`circular-request-bodies.json .* must have required property`:                                         "halter does not check a value where its schema repeats",
	`schema-types.json \w+ /anything/quirks/polymorphism: no request was made`:                            "no value fits the schema",
	`security-multiple.json POST /anything/and: Invalid security scheme`:                                  "it needs two different credentials in the Authorization header",
	`(parameters-style|circular-paths).json .*: the validator failed`:                                     "Prism throws on absent headers, and on arrays and objects in these styles",
	`circular-paths.json PUT /anything: Request header parameter content.0 must be object`:                "the specification has no form for objects in an array in a header",
	`(parameters-style|file-uploads).json \w+ /anything/(form-data|multipart-formdata): .* must be array`: "Prism keeps only one of the parts that share a name",
	`parameters-style.json POST /anything/form-data/form: Reserved characters`:                            "Prism wants a multipart field to be escaped like a URL",
}

type recorded struct {
	Operation string            `json:"operation"`
	Method    string            `json:"method"`
	Target    string            `json:"target"`
	Headers   map[string]string `json:"headers"`
	Body      string            `json:"body"`
}

// inNode runs a script of testdata without a network, and gives it and takes from it JSON.
func inNode(t *testing.T, script, modules string, input, output any) {
	t.Helper()
	data, err := json.Marshal(input)
	testenv.Must(t, err)
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "unshare"), "--map-root-user", "--net", testenv.Program(t, "node"), "testdata/"+script, modules)
	cmd.Stdin = bytes.NewReader(data)
	testenv.Must(t, json.Unmarshal([]byte(testenv.Output(t, cmd)), output))
}

func TestThePublicExamplesMakeRequestsThatAnIndependentValidatorAccepts(t *testing.T) {
	t.Parallel()
	dir, documents := examples(t, "json")
	h, schemas, tools := newHome(t), map[string]any{}, map[string][]plugins.Tool{}
	for i, name := range documents {
		choices := install.Choices{Name: fmt.Sprint("api", i), Settings: map[string]string{"base_url": "https://api.example"}}
		plan, err := h.installer.PlanAdd(t.Context(), "openapi:"+filepath.Join(dir, name), choices)
		if empty := slices.Contains(withoutOperations, name); err != nil || empty {
			if !empty || !strings.Contains(fmt.Sprint(err), "no operations") {
				t.Errorf("%s gives %v", name, err)
			}
			continue
		}
		for j, secret := range plan.Entry.Grants.Secrets {
			plan.Entry.Grants.Secrets[j].Use = fmt.Sprint(secret.Name, "_", i)
			testenv.Must(t, h.installer.SetSecret(t.Context(), plan.Entry.Grants.Secrets[j].Use, []byte("user:a-password"), secret.Hosts))
		}
		testenv.Must(t, h.installer.Apply(t.Context(), plan))
		for _, warning := range plan.Warnings() {
			if strings.Contains(warning, "left out") || strings.Contains(warning, "cannot be used") {
				t.Errorf("%s: %s", name, warning)
			}
		}
		for _, tool := range plan.Package.Tools {
			var schema map[string]any
			testenv.Must(t, json.Unmarshal(tool.InputSchema, &schema))
			maps.DeleteFunc(schema["properties"].(map[string]any), func(name string, _ any) bool { return name == "_more" || name == "_save_to" })
			tool.Name = choices.Name + "/" + tool.Name
			schemas[tool.Name], tools[name] = schema, append(tools[name], tool)
		}
	}

	var invented map[string][][]json.RawMessage
	inNode(t, "invent.cjs", filepath.Join(dir, "../.."), schemas, &invented)
	var problems []problem
	requests, total := map[string][]recorded{}, 0
	for name, list := range tools {
		for _, tool := range list {
			operation := strings.TrimSuffix(tool.Description[strings.LastIndex(tool.Description, "\n")+1:], " (deprecated)")
			made, refusal := h.exercise(tool.Name, operation, invented[tool.Name])
			if len(made) == 0 {
				problems = append(problems, problem{Document: name, Operation: operation, Problem: "no request was made: " + refusal})
			} else {
				requests[filepath.Join(dir, name)], total = append(requests[filepath.Join(dir, name)], made...), total+len(made)
			}
		}
	}
	var invalid []problem
	inNode(t, "validate.cjs", filepath.Join(dir, "../.."), requests, &invalid)
	t.Logf("%d documents have %d tools, of which %d made no request. Of %d requests, the validator refused %d", len(tools), len(schemas), len(problems), total, len(invalid))

	unused := maps.Clone(exceptions)
next:
	for _, p := range append(problems, invalid...) {
		text := strings.TrimPrefix(p.Document, dir+"/") + " " + p.Operation + ": " + p.Problem
		for pattern := range exceptions {
			if regexp.MustCompile(pattern).MatchString(text) {
				delete(unused, pattern)
				continue next
			}
		}
		t.Errorf("%.260s\n%.200s %.200q", text, p.Sent.Target, p.Sent.Body)
	}
	for pattern := range unused {
		t.Errorf("nothing needs the exception %s", pattern)
	}
}

type problem struct {
	Document, Operation, Problem string
	Sent                         recorded
}

// exercise makes one request for each list of arguments, with the first in the list that halter accepts.
func (h *home) exercise(tool, operation string, lists [][]json.RawMessage) (made []recorded, refusal string) {
	for _, candidates := range lists {
		for _, arguments := range candidates {
			result, sent := h.call(tool, string(arguments)), h.received()
			if refusal = result.Text(); len(sent) == 0 && strings.HasPrefix(refusal, "invalid arguments") {
				continue
			} else if result.IsError || len(sent) != 1 {
				h.t.Errorf("%s with %.300s made %d requests, and gave: %.300s", operation, arguments, len(sent), refusal)
				break
			}
			r := recorded{Operation: operation, Method: strings.ToLower(sent[0].Method), Target: sent[0].RequestURI, Headers: map[string]string{}, Body: sent[0].body}
			for name := range sent[0].Header {
				r.Headers[strings.ToLower(name)] = sent[0].Header.Get(name)
			}
			made = append(made, r)
			break
		}
	}
	return made, refusal
}

func TestEachExampleInYAMLGivesTheToolsOfItsTwinInJSON(t *testing.T) {
	t.Parallel()
	dir, documents := examples(t, "yaml")
	tools := func(name string) string {
		document, err := openapi.Load(t.Context(), &url.URL{Path: name}, func(at *url.URL) ([]byte, error) { return os.ReadFile(filepath.Join(dir, at.Path)) })
		if err != nil {
			return err.Error()
		}
		api, err := openapi.Build(document, plugins.OpenAPI{})
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%s", api.Files)
	}
	for _, name := range documents {
		got, want := tools(name), tools(strings.ReplaceAll(name, "yaml", "json"))
		if name == "2.0/yaml/petstore-expanded.yaml" || name == "3.1/yaml/parameters-style.yaml" { // These say other things than their twins.
			has(t, got, "tools.json")
		} else if got != want {
			at := 0
			for at < min(len(got), len(want)) && got[at] == want[at] {
				at++
			}
			t.Errorf("%s has %.200q where its twin has %.200q", name, got[max(0, at-60):], want[max(0, at-60):])
		}
	}
}
