package model

import (
	"encoding/json"
	"strings"
	"testing"
)

var thinkingEvents = []string{
	`{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":100,"cache_creation_input_tokens":20,"output_tokens":1}}}`,
	`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm."}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"c2ln"}}`,
	`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"abc"}}`,
	`{"type":"content_block_start","index":2,"content_block":{"type":"of_the_future"}}`,
	`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"a","name":"Read","input":{"whole":1}}}`,
	`{"type":"content_block_start","index":4,"content_block":{"type":"thinking","thinking":"never signed"}}`,
	`{"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"input_tokens":null,"output_tokens":9}}`,
	`{"type":"message_stop"}`,
}

func TestThinkingGoesBackAsItCame(t *testing.T) {
	c, seen := serve(t, anthropicName, events(thinkingEvents...))
	reply := ask(t, c, hello)
	equal(t, reply.Usage, Usage{Input: 125, Output: 9, CacheRead: 100, CacheWrite: 20})
	equal(t, len(reply.Parts), 3)
	ask(t, c, Request{Tools: readTool, Messages: []Message{user(text("hello")), assistant(reply.Parts...), user(result("a"))}})
	want := `[{"signature":"c2ln","thinking":"Hm.","type":"thinking"},{"data":"abc","type":"redacted_thinking"},{"type":"tool_use","id":"a","name":"Read","input":{"whole":1}}]`
	if !strings.Contains(seen.last(), want) {
		t.Errorf("got %s", seen.last())
	}
}

func TestReasoningGoesBackUnderItsName(t *testing.T) {
	for _, field := range []string{`"reasoning":"Hm."`, `"reasoning_content":"Hm."`} {
		c, seen := serve(t, openAIName, events(append([]string{`{"choices":[{"delta":{` + field + `}}]}`}, saying(openAIName, "hi")...)...))
		reply := ask(t, c, hello)
		ask(t, c, Request{Messages: []Message{user(text("hello")), assistant(reply.Parts...), user(text("why?"))}})
		if !strings.Contains(seen.last(), `{"role":"assistant","content":"hi",`+field+"}") {
			t.Errorf("got %s", seen.last())
		}
	}
}

// Each of these has the calls Read {"a":1} and Read {"b":2}.
var callPieces = map[string][]string{
	"interleaved": {
		`{"index":0,"id":"x","function":{"name":"Read"}},{"index":1,"id":"y","function":{"name":"Read","arguments":"{\"b\""}}`,
		`{"index":0,"function":{"arguments":"{\"a\":1}"}}`, `{"index":1,"id":null,"function":{"name":null,"arguments":":2}"}}`,
	},
	"no ids or indexes": {
		`{"function":{"name":"Read","arguments":"{\"a\""}}`, `{"function":{"arguments":":1}"}}`,
		`{"function":{"name":"Read"}}`, `{"function":{"arguments":"{\"b\":2}"}}`,
	},
	"ids alone": {
		`{"id":"x","function":{"name":"Read"}},{"id":"y","function":{"name":"Read"}}`,
		`{"id":"x","function":{"arguments":"{\"a\":1}"}},{"id":"y","function":{"arguments":"{\"b\":2}"}}`,
	},
	"one index, and objects": {`{"index":0,"function":{"name":"Read","arguments":{"a":1}}}`, `{"index":0,"function":{"name":"Read","arguments":{"b":2}}}`},
	"names repeated or split": {
		`{"index":0,"id":"x","function":{"name":"Read","arguments":"{\"a\""}}`, `{"index":0,"id":"x","function":{"name":"Read","arguments":":1}"}}`,
		`{"index":0,"id":"x","function":{"name":"Read","arguments":""}}`,
		`{"index":1,"id":"y","function":{"name":"Re"}}`, `{"index":1,"function":{"name":"ad","arguments":"{\"b\":2}"}}`,
	},
}

func callEvents(pieces []string) (data []string) {
	for _, piece := range pieces {
		data = append(data, `{"error":null,"choices":[{"delta":{"content":null,"tool_calls":[`+piece+`]}}]}`)
	}
	return append(data, "[DONE]")
}

func TestCallsOfCompatibleServers(t *testing.T) {
	for name, pieces := range callPieces {
		t.Run(name, func(t *testing.T) {
			c, _ := serve(t, openAIName, events(callEvents(pieces)...))
			reply := ask(t, c, hello)
			if len(reply.Parts) != 2 || reply.Usage.Input == 0 || reply.Usage.Output == 0 {
				t.Fatalf("got %+v", reply)
			}
			equal(t, reply.Parts, []Part{call(reply.Parts[0].ID, "Read", `{"a":1}`), call(reply.Parts[1].ID, "Read", `{"b":2}`)})
		})
	}
}

func TestRefusalAndCachedTokens(t *testing.T) {
	c, _ := serve(t, openAIName, events(`{"choices":[{"delta":{"refusal":"No."},"finish_reason":"stop"}]}`,
		`{"choices":[],"usage":{"prompt_tokens":90,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":64}}}`))
	equal(t, ask(t, c, hello), &Reply{Parts: []Part{text("No.")}, Stop: Refused, Usage: Usage{Input: 90, Output: 2, CacheRead: 64}})
}

// FuzzStream takes an event from each line.
func FuzzStream(f *testing.F) {
	f.Add(strings.Join(thinkingEvents, "\n"))
	f.Add(strings.Join(itemEvents, "\n"))
	for _, c := range gatewayReasoning {
		f.Add(strings.Join(deltaEvents(c.deltas), "\n"))
	}
	for _, pieces := range callPieces {
		f.Add(strings.Join(callEvents(pieces), "\n"))
	}
	f.Fuzz(func(t *testing.T, lines string) {
		for _, p := range []provider{anthropic{}, chat{}, responses{}} {
			var streamed, kept string
			d := &draft{watch: func(d Delta) { streamed += d.Text }}
			if p.read(func(yield func([]byte, error) bool) {
				for line := range strings.Lines(lines) {
					if !yield([]byte(line), nil) {
						return
					}
				}
			}, d) != nil {
				continue
			}
			reply := d.reply(hello, hello)
			ids := map[string]bool{"": true}
			for _, part := range reply.Parts {
				if part.Type == Call && ids[part.ID] || part.Type == Opaque && !json.Valid(part.Data) {
					t.Errorf("got %+v", reply.Parts)
				}
				ids[part.ID], kept = true, kept+part.Text
			}
			if p != (responses{}) { // whose finished items replace what was streamed
				equal(t, len(kept), len(streamed))
			}
			if _, body, err := encode(p, "small", Request{Tools: readTool, Messages: []Message{user(), assistant(reply.Parts...)}}, 0); err != nil || !json.Valid(body) {
				t.Errorf("got %s, %v", body, err)
			}
		}
	})
}
