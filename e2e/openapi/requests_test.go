package openapi_test

import (
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

func TestEachStyleIsWrittenAsTheSpecificationShows(t *testing.T) {
	t.Parallel()
	values := []string{`"a b"`, `["x","y,z"]`, `{"R":1,"G":2}`}
	styles := map[string][3]string{
		"in: path, style: simple":                    {"a%20b", "x,y%2Cz", "R,1,G,2"},
		"in: path, style: simple, explode: true":     {"a%20b", "x,y%2Cz", "R=1,G=2"},
		"in: path, style: label":                     {".a%20b", ".x,y%2Cz", ".R,1,G,2"},
		"in: path, style: label, explode: true":      {".a%20b", ".x.y%2Cz", ".R=1.G=2"},
		"in: path, style: matrix":                    {";v=a%20b", ";v=x,y%2Cz", ";v=R,1,G,2"},
		"in: path, style: matrix, explode: true":     {";v=a%20b", ";v=x;v=y%2Cz", ";R=1;G=2"},
		"in: query":                                  {"?v=a%20b", "?v=x&v=y%2Cz", "?R=1&G=2"},
		"in: query, explode: false":                  {"?v=a%20b", "?v=x,y%2Cz", "?v=R,1,G,2"},
		"in: query, style: spaceDelimited":           {"?v=a%20b", "?v=x%20y%2Cz", "?v=R%201%20G%202"},
		"in: query, style: pipeDelimited":            {"?v=a%20b", "?v=x%7Cy%2Cz", "?v=R%7C1%7CG%7C2"},
		"in: query, style: deepObject":               {"?v=a%20b", "?v%5B0%5D=x&v%5B1%5D=y%2Cz", "?v%5BR%5D=1&v%5BG%5D=2"},
		"in: query, content: {application/json: {}}": {"?v=%22a%20b%22", "?v=%5B%22x%22%2C%22y%2Cz%22%5D", "?v=%7B%22R%22%3A1%2C%22G%22%3A2%7D"},
		"in: header":                                 {"a b", "x,y,z", "R,1,G,2"},
		"in: header, explode: true":                  {"a b", "x,y,z", "R=1,G=2"},
		"in: cookie, explode: false":                 {"v=a%20b", "v=x,y%2Cz", "v=R,1,G,2"},
	}
	document, numbers := "openapi: 3.1.0\ninfo: {title: styles}\nservers: [{url: 'https://api.example'}]\npaths:\n", map[string]int{}
	for style := range styles {
		numbers[style] = len(numbers)
		document += fmt.Sprintf("  /%d/%s: {get: {operationId: s%[1]d, parameters: [{name: v, %[3]s}]}}\n",
			numbers[style], map[bool]string{true: "{v}"}[strings.Contains(style, "path")], style)
	}
	h := newHome(t)
	h.add(write(t, t.TempDir(), "styles.yaml", document), install.Choices{})
	for style, want := range styles {
		for i, value := range values {
			sent := h.sends(fmt.Sprint("styles-s", numbers[style]), `{"v":`+value+`}`)
			if got := strings.TrimPrefix(sent.RequestURI, fmt.Sprintf("/%d/", numbers[style])) + sent.Header.Get("V") + sent.Header.Get("Cookie"); got != want[i] {
				t.Errorf("%s with %s gives %s, want %s", style, value, got, want[i])
			}
		}
	}
}

func TestAnArgumentCannotChangeThePathTheHostOrAnotherParameter(t *testing.T) {
	h := shop(t)
	for name, want := range map[string]string{
		`a/b`: "a%2Fb", `x?admin=1#`: "x%3Fadmin%3D1%23", `//evil.example`: "%2F%2Fevil.example", `@evil.example`: "%40evil.example", `a..b`: "a..b", `{name}`: "%7Bname%7D", `é%`: "%C3%A9%25",
	} {
		sent := h.sends("shop-deleteItem", fmt.Sprintf(`{"name":%q}`, name))
		is(t, sent.Method+" "+sent.Host+sent.RequestURI, "DELETE eu.shop.example/v2/items/"+want)
	}
	for _, name := range []string{`""`, `"."`, `".."`, `"../admin"`, `"a/../../admin"`, `"..\\admin"`, `"%2e%2e"`, `"..;"`, `null`, `[]`, `[".."]`} {
		h.refuses("shop-deleteItem", `{"name":`+name+`}`, "would change the path")
	}
	h.refuses("shop-deleteItem", `{}`, "name")
	h.refuses("shop-items_list", `{"Host":"evil.example"}`, "invalid arguments")
	h.refuses("shop-items_list", `{"X-Trace":"a\r\nHost: evil.example"}`, "line break")
	h.refuses("shop-items_list", `{"extra":{"owner":"root"}}`, "another parameter")
	for _, key := range []string{"Owner", " owner", "owner[]", "_METHOD", ".method"} {
		h.refuses("shop-items_list", fmt.Sprintf(`{"extra":{%q:"x"}}`, key), "another parameter")
		h.refuses("shop-items_list", fmt.Sprintf(`{"_more":"%s=x"}`, url.QueryEscape(key)), "_more may not set")
	}
	h.refuses("shop-order", `{"loose":{"To":"root"}}`, "another parameter")
	h.refuses("shop-items_list", `{"_more":"%6fwner=root"}`, "_more may not set owner")
	h.refuses("shop-items_list", `{"_more":"https://evil.example/?a=b"}`, "_more must be")
	h.refuses("shop-account", `{"_more":"key=mine"}`, "_more may not set key")
	sent := h.sends("shop-items_list", `{"owner":"a&page=9","filter_name":"x","theme":"dark; admin=1","page":12345678901234567891}`)
	is(t, sent.URL.RawQuery+" "+sent.Header.Get("Cookie"), "page=12345678901234567891&owner=a%26page%3D9&filter%5Bname%5D=x theme=dark%3B%20admin%3D1")
	is(t, h.sends("shop-get_items_name", `{"name":"a","name_query":"b"}`).RequestURI, "/v2/items/a?name=b")
}

func TestBodies(t *testing.T) {
	h := shop(t)
	sent := h.sends("shop-createItem", `{"name":"é\"","note":null,"stock":9007199254740993,"parts":[{"name":"p","parts":[{"any":1}]}]}`)
	is(t, sent.Header.Get("Content-Type")+" "+sent.body, `application/json {"name":"é\"","note":null,"parts":[{"name":"p","parts":[{"any":1}]}],"stock":9007199254740993}`)
	h.refuses("shop-createItem", `{"name":"a","id":1}`, "id")
	h.refuses("shop-createItem", `{"name":"a","stock":0}`, "stock")
	// The path and the body both have a name, so the body is one argument.
	sent = h.sends("shop-renameItem", `{"name":"old","body":{"name":"new"}}`)
	is(t, sent.RequestURI+" "+sent.body, `/v2/items/old {"name":"new"}`)
	sent = h.sends("shop-renameItem", `{"name":"old"}`)
	is(t, sent.Header.Get("Content-Type")+sent.body, "")
	is(t, h.sends("shop-order", `{"to":"A & B","skus":["1","2"],"meta":{"a":{"b":[1]}},"gift":{"x":1}}`).body,
		"gift=%7B%22x%22%3A1%7D&meta%5Ba%5D%5Bb%5D%5B0%5D=1&skus=1&skus=2&to=A%20%26%20B")
}

func TestUploads(t *testing.T) {
	h := shop(t)
	write(t, h.workspace, `a"b.png`, "\x89PNG\x00\xff")
	arguments := `{"caption":"x\ny","place":{"lat":1},"photos":["/workspace/a\"b.png","data:image/gif;base64,AAH/","plain text"]}`
	h.refuses("shop-addPhotos", arguments, "halter grant shop --files")
	_, _, err := h.installer.Grant(t.Context(), install.Grantee{Plugin: "shop"}, plugins.Capabilities{Files: []plugins.Files{{Path: "/workspace", Access: plugins.Read}}})
	testenv.Must(t, err)
	sent := h.sends("shop-addPhotos", arguments)
	_, parameters, err := mime.ParseMediaType(sent.Header.Get("Content-Type"))
	testenv.Must(t, err)
	var parts []string
	for form := multipart.NewReader(strings.NewReader(sent.body), parameters["boundary"]); ; {
		part, err := form.NextPart()
		if err != nil {
			break
		}
		data, _ := io.ReadAll(part)
		parts = append(parts, strings.Join([]string{part.FormName(), part.FileName(), part.Header.Get("Content-Type"), string(data)}, "|"))
	}
	is(t, strings.Join(parts, "\n"), "caption|||x\ny\nphotos|a%22b.png|image/png|\x89PNG\x00\xff\nphotos|photos|image/gif|\x00\x01\xff\n"+
		"photos|photos|application/octet-stream|plain text\nplace||application/json|{\"lat\":1}")

	testenv.Must(t, h.installer.SetSecret(t.Context(), "token", []byte("the-token"), []string{"eu.shop.example", "uploads.shop.example"}))
	sent = h.sends("shop-putPhoto", `{"body":"/workspace/a\"b.png"}`)
	is(t, sent.Host+sent.RequestURI+" "+sent.Header.Get("Content-Type")+" "+sent.body, "uploads.shop.example/photos image/png \x89PNG\x00\xff")
	write(t, h.workspace, "docs/b.pdf", "%PDF")
	is(t, h.sends("shop-putPhoto", `{"body":"docs/b.pdf"}`).body, "%PDF")
	h.refuses("shop-putPhoto", `{"body":"./missing"}`, "cannot upload ./missing")
}

func TestTheDefaultsOfVersion2(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.add(write(t, t.TempDir(), "old.yaml", `swagger: "2.0"
host: api.example
consumes: [application/json]
paths:
  /a?kind=x&q={text}:
    post:
      operationId: form
      parameters:
        - {name: text, in: path, type: string}
        - {name: ids, in: query, type: array, items: {type: integer}}
        - {name: tabs, in: query, type: array, items: {type: integer}, collectionFormat: tsv}
        - {name: csv, in: formData, type: array, items: {type: integer}}
        - {name: multi, in: formData, type: array, items: {type: integer}, collectionFormat: multi}
    put: {operationId: file, parameters: [{name: f, in: formData, type: file}]}
`), install.Choices{})
	sent := h.sends("old-form", `{"q":"t","ids":[1,2],"tabs":[1,2],"csv":[1,2],"multi":[1,2]}`)
	is(t, sent.RequestURI+" "+sent.Header.Get("Content-Type")+" "+sent.body, "/a?kind=x&q=t&ids=1,2&tabs=1%092 application/x-www-form-urlencoded csv=1,2&multi=1&multi=2")
	has(t, h.sends("old-file", `{"f":"some text"}`).body, `name="f"; filename="f"`, "some text")
}

func TestEachSecuritySchemeIsASecretAndTheFirstThatIsSetIsSent(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	plan := h.add("testdata/shop.yaml", install.Choices{})
	is(t, plan.Package.Manifest.Version+"\n"+strings.Join(plan.Asked.Lines(), "\n"), `2.10
host eu.shop.example
host uploads.shop.example
secret api_key for eu.shop.example in the query key key
secret crumb for eu.shop.example in the header Cookie
secret login for eu.shop.example
secret token for eu.shop.example, uploads.shop.example`)
	h.refuses("shop-account", `{}`, "halter secret set")
	h.answers(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.RawQuery, r.Header) })
	for _, step := range [][3]string{{"api_key", "key-value-1", ""}, {"crumb", "crumb-value", "key=key-value-1session=crumb-value"}, {"login", "ada:password", "Basic YWRhOnBhc3N3b3Jk"}, {"token", "token-value", "Bearer token-value"}} {
		testenv.Must(t, h.installer.SetSecret(t.Context(), step[0], []byte(step[1]), []string{"eu.shop.example"}))
		if step[2] == "" {
			continue
		}
		result, sent := h.call("shop-account", `{}`), h.received()
		if result.IsError || len(sent) != 1 || strings.Contains(result.Text(), step[1]) || strings.Contains(result.Text(), "hint") {
			t.Fatalf("with %s, it made %d requests and gave: %s", step[0], len(sent), result.Text())
		}
		is(t, sent[0].URL.RawQuery+sent[0].Header.Get("Cookie")+sent[0].Header.Get("Authorization"), step[2])
	}
	is(t, h.sends("shop-items_list", `{}`).Header.Get("Authorization"), "")
}

func TestAGrantedSecretIsSentAlthoughTheDocumentNamesNone(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	document := write(t, t.TempDir(), "a.json", `{"swagger": "2.0", "host": "api.example", "schemes": ["http", "https"], "paths": {"/me": {"get": {"operationId": "me"}}}}`)
	testenv.Must(t, h.installer.SetSecret(t.Context(), "KEY", []byte("the-key-value"), []string{"api.example"}))
	h.add(document, install.Choices{Grants: plugins.Capabilities{Secrets: []plugins.Secret{{Name: "KEY"}}}})
	is(t, h.sends("a-me", `{}`).Header.Get("Authorization"), "Bearer the-key-value")
	h.add(document, install.Choices{Settings: map[string]string{"key_header": "X-Key"}, Grants: plugins.Capabilities{Secrets: []plugins.Secret{{Name: "KEY", Header: "X-Key"}}}})
	is(t, h.sends("a-me", `{}`).Header.Get("X-Key"), "the-key-value")
}
