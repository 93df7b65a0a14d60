package openapi

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/halter/halter/internal/format/toolschema"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

func build(t testing.TB, document string, only ...string) (*API, error) {
	t.Helper()
	loaded, err := Load(t.Context(), &url.URL{Path: "/api.yaml"}, func(at *url.URL) ([]byte, error) {
		if at.Path != "/api.yaml" {
			return nil, fmt.Errorf("%s: %w", at, fs.ErrNotExist)
		}
		return []byte(document), nil
	})
	if err != nil {
		return nil, err
	}
	return Build(loaded, plugins.OpenAPI{Only: only})
}

func toolsOf(t testing.TB, api *API) []plugins.Tool {
	t.Helper()
	var listing struct{ Tools []plugins.Tool }
	if err := json.Unmarshal(api.Files["tools.json"], &listing); err != nil {
		t.Fatal(err)
	}
	return listing.Tools
}

const pets = `openapi: 3.0.0 # a comment
info: {title: Pets, version: 2024-01-02}
servers: [{url: "https://pets.example/v1/"}]
paths:
  /pets:
    get: {operationId: "pets/list all", tags: [pets], responses: {200: {description: é}}}
    post: {operationId: "pets/list all", tags: [pets]}
  /pets/{id}/photo: {get: {tags: [photos]}, delete: {operationId: get_pets_id_photo}}
`

func TestNamesAndChoices(t *testing.T) {
	for only, want := range map[string]string{
		"*": "pets_list_all pets_list_all_2 get_pets_id_photo get_pets_id_photo_2", "PHOTOS": "get_pets_id_photo_2", "post": "pets_list_all_2",
		"pets/*": "pets_list_all pets_list_all_2", "/pets/{id}/*": "get_pets_id_photo get_pets_id_photo_2",
	} {
		api, err := build(t, pets, only)
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, tool := range toolsOf(t, api) {
			names = append(names, tool.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s chooses %s, want %s", only, got, want)
		}
	}
}

func TestASavedFileReadsLikeACleanOne(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(pets)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	clean, _ := build(t, pets)
	plain, err := asJSON([]byte(pets))
	testenv.Must(t, err)
	commented := "// Exported by hand: see the wiki.\n" + strings.TrimSuffix(string(plain), "}") + ", /* the end */}"
	for _, saved := range []string{commented, "\ufeff" + pets, strings.ReplaceAll(pets, "\n", "\r\n"), string(wide), "---\n" + strings.Replace(pets, "3.0.0", "3.0", 1)} {
		if api, err := build(t, saved); err != nil || fmt.Sprint(api) != fmt.Sprint(clean) || api.Manifest.Version != "2024-01-02" {
			t.Errorf("%.40q gives %v, %v", saved, api, err)
		}
	}
}

func TestABadDocumentIsRefusedWithItsReason(t *testing.T) {
	bomb := []byte("openapi: 3.0.0\na0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := range 12 {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	refers := func(ref string) string {
		return `{"openapi": "3.0.0", "paths": {"/": {"get": {"parameters": [{"$ref": "` + ref + `"}]}}}}`
	}
	for document, want := range map[string]string{
		"":                                       "not an OpenAPI document",
		"<html><title>Swagger UI</title></html>": "not a page about one",
		"openapi: [":                             "neither JSON nor YAML",
		"swagger: '1.2'":                         "halter reads OpenAPI 2.0, 3.0 and 3.1",
		"openapi: 3.1.0\nwebhooks: {}":           "no operations",
		"openapi: 3.1.0\npaths: 5":               "not valid OpenAPI",
		string(bomb):                             "alias",
		strings.Repeat("[", 1<<20):               "neither JSON nor YAML",
		refers("#/nowhere"):                      "nowhere",
		refers("other.yaml#/id"):                 "other.yaml",
		`{"openapi": "3.0.0", "paths": {"/": {"get": {"parameters": [{"name": "a", "in": "body"}]}}}}`: `its parameter "a" is in "body"`,
	} {
		if _, err := build(t, document); err == nil || !strings.Contains(hint.Text(err), want) {
			t.Errorf("%.80q gives %v, want %q", document, err, want)
		}
	}
}

func TestABrokenOperationIsLostAloneAndNamed(t *testing.T) {
	for _, version := range []string{"openapi: 3.0.0\ncomponents:\n  schemas:", "swagger: '2.0'\ndefinitions:"} {
		at := map[bool]string{true: "#/components/schemas/", false: "#/definitions/"}[version[0] == 'o']
		document := strings.NewReplacer("AT", at, "BODY", map[bool]string{true: "content: {application/json: {schema: ", false: "x: {y: {z: 1}}, schema: "}[version[0] == 'o'],
			"END", map[bool]string{true: "}}"}[version[0] == 'o']).Replace(version + `
    Good: {maximum: .inf, properties: {next: {$ref: "ATGood"}, bad: {type: string}}}
    Bad: {properties: {a: {required: true}}}
    Unused: {type: 5}
paths:
  /a:
    get: {operationId: 12, responses: {200: {description: a, BODY{$ref: "ATGood"}END}}}
    put: {operationId: dangling, tags: [t], parameters: [{$ref: "#/nowhere"}]}
    post: {operationId: malformed, responses: {200: {description: a, BODY{$ref: "ATBad"}END}}}
  /b: {$ref: other.yaml}
  /c: {get: {operationId: last, tags: [t]}}
`)
		api, err := build(t, document)
		if err != nil {
			t.Fatal(err)
		}
		tools, warnings := toolsOf(t, api), strings.Join(api.Warnings, "\n")
		if len(tools) != 2 || tools[0].Name != "12" || tools[1].Name != "last" {
			t.Errorf("%s gives %s", version, api.Files["tools.json"])
		}
		for _, want := range []string{"malformed (POST /a) is left out: ", "required", "dangling (PUT /a) is left out: ", "nowhere"} {
			if !strings.Contains(warnings, want) {
				t.Errorf("%s: want %q in %s", version, want, warnings)
			}
		}
		if api, err = build(t, document, "t"); err != nil || len(api.Warnings) != 1 {
			t.Errorf("with --only it gives %v, %v", api, err)
		}
	}
}

func TestAnEnumAcceptsItsOwnValues(t *testing.T) {
	api, err := build(t, "openapi: 3.0.0\npaths: {/: {get: {parameters: [{name: a, in: query, schema: {type: string, enum: [1, true]}}, {name: b, in: query, schema: {enum: [9007199254740993]}}]}}}")
	if err != nil {
		t.Fatal(err)
	}
	compiled, _ := toolschema.Compile(toolsOf(t, api)[0].InputSchema)
	if err := compiled.Check([]byte(`{"a": "1", "b": 9007199254740993}`)); err != nil {
		t.Error(err)
	}
}

func TestSchemasThatAllReferToEachOtherGiveASmallTool(t *testing.T) {
	document := []byte("openapi: 3.0.0\npaths: {/: {post: {requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/s0'}}}}}}}\ncomponents:\n  schemas:\n")
	for i := range 12 {
		document = fmt.Appendf(document, "    s%d:\n      properties:\n", i)
		for j := range 12 {
			document = fmt.Appendf(document, "        p%d: {$ref: '#/components/schemas/s%[1]d'}\n", j)
		}
	}
	api, err := build(t, string(document))
	if err != nil {
		t.Fatal(err)
	}
	schema := toolsOf(t, api)[0].InputSchema
	compiled, err := toolschema.Compile(schema)
	if err != nil || len(schema) > 32<<10 || compiled.Check([]byte(`{"p11":{"p1":{"p2":{"p3":{"p4":{}}}}}}`)) != nil {
		t.Errorf("the schema has %d bytes: %v", len(schema), err)
	}
}

func FuzzWhatBuildsIsAValidPackage(f *testing.F) {
	f.Add(pets)
	f.Add(`{"swagger":"2.0","host":"a.example","securityDefinitions":{"9 k":{"type":"apiKey","in":"query","name":"k"}},"security":[{"9 k":[]}],"paths":{"a b?x=1#y":{"put":{"parameters":[{"name":"f","in":"formData","type":"file"}]}}}}`)
	f.Fuzz(func(t *testing.T, document string) {
		api, err := build(t, document)
		if err != nil {
			return
		}
		api.Manifest.Name = "api"
		if _, err := (plugins.Package{Manifest: api.Manifest, Tools: toolsOf(t, api)}).Marshal(); err != nil {
			t.Error(err)
		}
	})
}
