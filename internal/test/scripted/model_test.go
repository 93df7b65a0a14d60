package scripted

import (
	"cmp"
	"net/http"
	"strings"
	"testing"
)

func TestModelRejects(t *testing.T) {
	const (
		hi         = `{"role":"user","content":"hi"}`
		use        = `{"type":"tool_use","id":"a","name":"Read","input":{}}`
		answer     = `{"type":"tool_result","tool_use_id":"a","content":"ok"}`
		marked     = `{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}`
		chatCall   = `{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"Read","arguments":"{}"}}]}`
		chatResult = `{"role":"tool","tool_call_id":"a","content":"ok"}`
		turn       = `{"role":"assistant","content":[` + use + `]},{"role":"user","content":[` + answer + `]}`
		tools      = `"tools":[{"name":"Read","input_schema":{"type":"object"}}],`
		chatTools  = `"tools":[{"type":"function","function":{"name":"Read","parameters":{"type":"object"}}}],`
		head       = `{"model":"m","stream":true,"max_tokens":9,`
		flatTools  = `"tools":[{"type":"function","name":"Read","parameters":{"type":"object"}}],`
		itemCall   = `{"type":"function_call","id":"fc_r1","call_id":"a","name":"Read","arguments":"{}"}`
		itemResult = `{"type":"function_call_output","call_id":"a","output":"ok"}`
	)
	thought := `{"type":"reasoning","id":"rs_r1","summary":[],"encrypted_content":"` + seal("hm", "m") + `"}`
	// A change breaks the valid request by replacing old with new.
	type change struct{ old, new, want string }
	shared := []change{
		{`"stream"`, `"steam"`, "unknown field"},
		{hi + ",", "", "first message"},
		{`"hi"`, `" "`, "text is empty"},
		{`"hi"`, `[]`, "empty"},
		{`"hi"`, "\"\xff\"", "UTF-8"},
		{`"Read"`, `"a.b"`, "valid tool name"},
		{`"type":"object"`, "", "schema"},
		{`_id":"a"`, `_id":"b"`, "without its call"},
	}
	// The Responses API has other names for these.
	older := []change{{`"max_tokens":9,`, "", "max_tokens"}, {`"id":"a"`, `"id":""`, "valid id"}}
	for _, format := range []struct {
		provider, path, valid string
		changes               []change
	}{
		{"anthropic", "/v1/messages", head + tools + `"messages":[` + hi + "," + turn + "]}", []change{
			{answer, marked, "without its result"},
			{answer, marked + "," + answer, "after other content"},
			{turn, turn + "," + turn, "repeated"},
			{`"id":"a"`, `"id":"a.b"`, "valid id"},
			{`"input":{}`, `"input":"{"`, "no JSON object"},
			{answer, answer + strings.Repeat(","+marked, 5), "breakpoints"},
			{tools, "", "without tools"},
			{use, `{"type":"thinking","thinking":"hm"},` + use, "signed"},
			{use, `{"type":"thinking","thinking":"hm","signature":"` + seal("hm", "another") + `"},` + use, "invalid `signature`"},
			{`"stream"`, `"thinking":{"type":"enabled"},"stream"`, "not supported"},
			{turn, `{"role":"assistant","content":"so "}`, "white space"},
			{`"ok"`, `[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"R0lGODlh"}}]`, "declared as"},
		}},
		{"openai", "/chat/completions", head + chatTools + `"messages":[` + hi + "," + chatCall + "," + chatResult + "]}", []change{
			{chatResult, hi, "without its result"},
			{chatResult, hi + "," + chatResult, "after other content"},
			{chatResult, chatResult + "," + chatCall + "," + chatResult, "repeated"},
			{`"{}"`, `"{"`, "no JSON object"},
			{hi, hi + "," + hi, "alternate"},
			{`"m"`, `"gpt-6"`, "use /v1/responses"},
			{`"m"`, `"gemini-3"`, "missing a thought_signature"},
			{`"id":"a"`, `"id":"a","extra_content":{}`, "not permitted"},
			{chatTools, `"tool_choice":"none",`, "without tools"},
			{`"ok"`, `[{"type":"image_url","image_url":{"url":"data:image/gif;base64,R0lGODlh"}}]`, "cannot hold an image"},
		}},
		{"responses", "/responses", `{"model":"m","stream":true,"max_output_tokens":16,"store":false,` + flatTools + `"input":[` + hi + "," + thought + "," + itemCall + "," + itemResult + "]}", []change{
			{":16", ":15", "below 16"},
			{flatTools, chatTools, "unknown field"},
			{`"m"`, `"another"`, "could not be verified"},
			{seal("hm", "m"), "", "not persisted"},
			{`"summary":[],`, "", "summary"},
			{`"summary"`, `"status":null,"summary"`, "status"},
			{thought + ",", "", "required 'reasoning' item"},
			{`"id":"fc_r1",`, "", "required following item"},
			{itemResult, hi, "without its result"},
			{`"hi"`, `[{"type":"output_text","text":"hi"}]`, "this role's content"},
		}},
	} {
		if format.provider != "responses" {
			format.changes = append(format.changes, older...)
		}
		for _, c := range append(append(format.changes, change{}), shared...) {
			t.Run(format.provider+"/"+cmp.Or(c.want, "nothing"), func(t *testing.T) {
				m := NewModel(func(Conversation) Answer { return Answer{Text: "hi"} })
				defer m.Close()
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, m.URL(format.provider)+format.path,
					strings.NewReader(strings.Replace(format.valid, c.old, c.new, 1)))
				request.Header.Set("Anthropic-Version", "2023-06-01")
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					t.Fatal(err)
				}
				defer response.Body.Close()
				rejected, status := strings.Join(m.Rejected(), "\n"), http.StatusBadRequest
				if c.want == "" {
					status = http.StatusOK
				}
				if response.StatusCode != status || !strings.Contains(rejected, c.want) {
					t.Errorf("got %d, and %q", response.StatusCode, rejected)
				}
			})
		}
	}
}
