package sdk_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/halter/halter/sdk"
	"github.com/halter/halter/sdk/sdktest"
)

type none struct{}

func sameJSON(t *testing.T, got, want string) {
	t.Helper()
	var a, b any
	if json.Unmarshal([]byte(got), &a) != nil || json.Unmarshal([]byte(want), &b) != nil || !reflect.DeepEqual(a, b) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func answers(t *testing.T, export, request, want string) {
	t.Helper()
	got, err := sdktest.NewHost(t).Request(export, request)
	if err != nil {
		t.Fatalf("%s %s: %v", export, request, err)
	}
	sameJSON(t, got, want)
}

func refuses(t *testing.T, export, request, want string) {
	t.Helper()
	if got, err := sdktest.NewHost(t).Request(export, request); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s %s gave %s, %v; want %q", export, request, got, err, want)
	}
}

func addTool[In, Out any](t *testing.T, tool sdk.Tool, run func(In) (Out, error)) {
	sdk.AddTool(tool, run)
	t.Cleanup(func() { sdk.RemoveTool(tool.Name) })
}

func gives[Out any](t *testing.T, value Out, want string) {
	t.Helper()
	sdk.AddTool(sdk.Tool{Name: "give"}, func(none) (Out, error) { return value, nil })
	defer sdk.RemoveTool("give")
	answers(t, "call_tool", `{"name": "give"}`, want)
}

type total struct {
	Sum float64 `json:"sum"`
}

type readable total

func (r *readable) Content() []sdk.Content {
	return []sdk.Content{sdk.Text(fmt.Sprint("It is ", r.Sum))}
}

func TestResults(t *testing.T) {
	gives(t, "a \"b\"\n", `{"content": [{"type": "text", "text": "a \"b\"\n"}]}`)
	gives(t, []int{1, 2}, `{"content": [{"type": "text", "text": "[1,2]"}]}`)
	gives(t, &total{1.5}, `{"structuredContent": {"sum": 1.5}, "content": [{"type": "text", "text": "{\"sum\":1.5}"}]}`)
	gives(t, readable{2}, `{"structuredContent": {"sum": 2}, "content": [{"type": "text", "text": "It is 2"}]}`)
	gives(t, sdk.Image{Data: []byte{0xff}, MIMEType: "image/png"}, `{"content": [{"type": "image", "data": "/w==", "mimeType": "image/png"}]}`)
	gives(t, sdk.Content(nil), `{"content": []}`)
	gives(t, []sdk.Content{
		sdk.Audio{Data: []byte("a"), MIMEType: "audio/wav"}, nil, sdk.Document{URI: "x:1", Text: "t"},
		sdk.Document{URI: "x:2", MIMEType: "a/b", Data: []byte{}}, sdk.Link{URI: "x:3", Name: "n", Size: 4},
	}, `{"content": [{"type": "audio", "data": "YQ==", "mimeType": "audio/wav"}, {"type": "resource", "resource": {"uri": "x:1", "text": "t"}},
		{"type": "resource", "resource": {"uri": "x:2", "mimeType": "a/b", "blob": ""}}, {"type": "resource_link", "uri": "x:3", "name": "n", "size": 4}]}`)
	gives(t, (*total)(nil), `{"isError": true, "content": [{"type": "text", "text": "the tool returned neither a result nor an error"}]}`)
	gives(t, total{math.Inf(1)}, `{"isError": true, "content": [{"type": "text", "text": "the tool's result cannot be sent: sum is +Inf, which JSON cannot hold"}]}`)
}

func TestAStructuredResultAndItsTextAgreeAtEverySize(t *testing.T) {
	host := sdktest.NewHost(t)
	addTool(t, sdk.Tool{Name: "echo"}, func(in map[string]string) (map[string]string, error) { return in, nil })
	for size := range 1500 {
		got := host.Call("echo", map[string]string{"a": strings.Repeat(`"`, size)})
		if want := `{"a":"` + strings.Repeat(`\"`, size) + `"}`; got.Text != want || string(got.Structured) != want {
			t.Fatalf("at %d: %+v", size, got)
		}
	}
}

func TestToolListing(t *testing.T) {
	answers(t, "list_tools", `null`, `{"tools": []}`)
	addTool(t, sdk.Tool{Name: "z", Title: "Z", Description: "Sum.", ReadOnly: true, ClosedWorld: true}, func(none) (total, error) { return total{}, nil })
	addTool(t, sdk.Tool{Name: "a", InputSchema: `{"type": "object", "minProperties": 1}`}, func(map[string]any) (string, error) { return "", nil })
	answers(t, "list_tools", `null`, `{"tools": [
		{"name": "z", "title": "Z", "description": "Sum.", "inputSchema": {"type": "object", "properties": {}},
		 "outputSchema": {"type": "object", "properties": {"sum": {"type": "number"}}, "required": ["sum"]},
		 "annotations": {"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false}},
		{"name": "a", "inputSchema": {"type": "object", "minProperties": 1},
		 "annotations": {"readOnlyHint": false, "destructiveHint": true, "idempotentHint": false, "openWorldHint": true}}]}`)
}

func crash(in total) (string, error) { return []string{"fine"}[int(in.Sum)], nil }

func TestFailuresAreToolErrors(t *testing.T) {
	host := sdktest.NewHost(t)
	addTool(t, sdk.Tool{Name: "crash"}, crash)
	addTool(t, sdk.Tool{Name: "fail"}, func(none) (string, error) { return "unseen", errors.New("no luck") })
	for _, c := range [][3]string{
		{"fail", `{}`, "no luck"},
		{"crash", `{}`, "wrong arguments: sum is required"},
		{"crash", `{"sum": 3}`, "the plugin panicked: runtime error: index out of range [3] with length 1"},
		{"other", `{}`, `there is no tool "other"; this plugin has crash, fail`},
	} {
		if got := host.Call(c[0], c[1]); !got.IsError || got.Text != c[2] {
			t.Errorf("%s %s gave %+v", c[0], c[1], got)
		}
	}
	if lines := strings.Split(strings.Join(host.Log, "\n"), "\n"); len(lines) < 2 || !strings.HasPrefix(lines[0], "error: panic: ") || !strings.Contains(lines[1], ".crash (") {
		t.Errorf("the trace does not start at the panic: %q", host.Log)
	}
	if got := host.Call("crash", `{"sum": 0}`); got.Text != "fine" {
		t.Errorf("the next call gave %+v", got)
	}
}

func TestMistakesInTheSourcePanicAtOnce(t *testing.T) {
	run := func(none) (string, error) { return "", nil }
	addTool(t, sdk.Tool{Name: "taken"}, run)
	type named struct{ Name string }
	read := func(named) (sdk.Document, error) { return sdk.Document{}, nil }
	for want, add := range map[string]func(){
		"needs a URI":               func() { sdk.AddResource(sdk.Resource{Name: "notes"}, nil) },
		"needs a name":              func() { sdk.AddTool(sdk.Tool{}, run) },
		`"taken" is added twice`:    func() { sdk.AddTool(sdk.Tool{Name: "taken"}, run) },
		"is not valid JSON":         func() { sdk.AddTool(sdk.Tool{Name: "a", InputSchema: "{"}, run) },
		"must be a struct or a map": func() { sdk.AddTool(sdk.Tool{Name: "a"}, func(int) (int, error) { return 0, nil }) },
		"the output of the tool a":  func() { sdk.AddTool(sdk.Tool{Name: "a"}, func(none) (func(), error) { return nil, nil }) },
		"sum of the prompt a":       func() { sdk.AddPrompt(sdk.Prompt{Name: "a"}, func(total) ([]sdk.Message, error) { return nil, nil }) },
		"the field Name":            func() { sdk.AddResourceTemplate(sdk.ResourceTemplate{URITemplate: "x:{id}"}, read) },
		"is not closed":             func() { sdk.AddResourceTemplate(sdk.ResourceTemplate{URITemplate: "x:{Name"}, read) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %q, want %q", got, want)
				}
			}()
			add()
		}()
	}
}

func TestPrompts(t *testing.T) {
	type input struct {
		Code string `json:"code" description:"The code."`
		Tone string `json:"tone" enum:"kind,keen,blunt" default:"kind"`
	}
	sdk.AddPrompt(sdk.Prompt{Name: "review", Description: "Review."}, func(in input) ([]sdk.Message, error) {
		if in.Code == "" {
			panic("no code")
		}
		return []sdk.Message{{Content: sdk.Text(in.Tone + " " + in.Code)}, {Role: sdk.RoleAssistant}}, nil
	})
	answers(t, "list_prompts", `null`, `{"prompts": [{"name": "review", "description": "Review.", "arguments": [
		{"name": "code", "description": "The code.", "required": true}, {"name": "tone", "required": false}]}]}`)
	answers(t, "get_prompt", `{"name": "review", "arguments": {"code": "x"}}`, `{"description": "Review.", "messages": [
		{"role": "user", "content": {"type": "text", "text": "kind x"}}, {"role": "assistant", "content": {"type": "text", "text": ""}}]}`)
	answers(t, "complete", `{"ref": {"type": "prompt", "name": "review"}, "argument": {"name": "tone", "value": "k"}}`,
		`{"completion": {"values": ["kind", "keen"], "total": 2, "hasMore": false}}`)
	answers(t, "complete", `{"ref": {"type": "ref/prompt", "name": "review"}, "argument": {"name": "code", "value": ""}}`,
		`{"completion": {"values": [], "total": 0, "hasMore": false}}`)
	refuses(t, "get_prompt", `{"name": "review"}`, "code is required")
	refuses(t, "get_prompt", `{"name": "review", "arguments": {"code": ""}}`, "panicked: no code")
	sdk.RemovePrompt("review")
	refuses(t, "get_prompt", `{"name": "review"}`, "this plugin has none")
}

func TestResources(t *testing.T) {
	type note struct {
		Folder string `json:"folder" enum:"work,home"`
		Path   string `json:"path"`
	}
	const template = "notes://{folder}/{+path}"
	sdk.AddResourceTemplate(sdk.ResourceTemplate{
		URITemplate: template, Name: "note", MIMEType: "text/plain",
		Complete: func(argument, typed string, given map[string]string) ([]string, error) {
			return strings.Fields(strings.Repeat(argument+typed+given["folder"]+" ", 101)), nil
		},
	}, func(in note) (sdk.Document, error) {
		if in.Path == "lost" {
			return sdk.Document{}, errors.New("it is lost")
		}
		return sdk.Document{Text: in.Folder + ":" + in.Path}, nil
	})
	sdk.AddResource(sdk.Resource{URI: "notes://work/logo"}, func() (sdk.Document, error) { return sdk.Document{MIMEType: "image/png", Data: []byte{1}}, nil })
	defer sdk.RemoveResource("notes://work/logo")

	answers(t, "list_resources", `null`, `{"resources": [{"uri": "notes://work/logo", "name": "notes://work/logo"}]}`)
	answers(t, "list_resource_templates", `null`, `{"resourceTemplates": [{"uriTemplate": "`+template+`", "name": "note", "mimeType": "text/plain"}]}`)
	answers(t, "read_resource", `{"uri": "notes://work/logo"}`, `{"contents": [{"uri": "notes://work/logo", "mimeType": "image/png", "blob": "AQ=="}]}`)
	answers(t, "read_resource", `{"uri": "notes://home/a/b%20c"}`, `{"contents": [{"uri": "notes://home/a/b%20c", "mimeType": "text/plain", "text": "home:a/b c"}]}`)
	answers(t, "complete", `{"ref": {"type": "resource", "uri": "`+template+`"}, "argument": {"name": "path", "value": "-"}, "context": {"arguments": {"folder": "work"}}}`,
		`{"completion": {"values": [`+strings.Repeat(`"path-work",`, 99)+`"path-work"], "total": 101, "hasMore": true}}`)
	refuses(t, "read_resource", `{"uri": "notes://play/a"}`, "folder must be one of")
	refuses(t, "read_resource", `{"uri": "notes://home/lost"}`, "it is lost")
	sdk.RemoveResource(template)
	refuses(t, "read_resource", `{"uri": "notes://home/a"}`, "there is no resource")
}
