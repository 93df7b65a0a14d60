package model

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// followUp returns the conversation after a reply whose only call has the id a.
func followUp(c *client, reply *Reply) Request {
	return Request{Tools: readTool, Messages: []Message{user(text("hello")), {Role: Assistant, Parts: reply.Parts, Origin: c.Origin()}, user(result("a"))}}
}

var thoughtfulCall = scripted.Answer{Reasoning: "Look first.", Text: "Reading.", Cached: 8, Calls: []scripted.Call{{ID: "a", Name: "Read", Arguments: "{}"}}}

func named(t *testing.T, server *scripted.Model, format, name string) *client {
	o := optionsFor(format, server.URL(format))
	o.Name = name
	m, err := New(o)
	testenv.Must(t, err)
	return m.(*client)
}

func TestReasoningGoesBackToItsOwnModelOnly(t *testing.T) {
	models := [][2]string{{anthropicName, "one"}, {anthropicName, "two"}, {responsesName, "one"}, {responsesName, "two"}, {openAIName, "one"}, {openAIName, "gemini-3-a"}, {openAIName, "gemini-3-b"}}
	for _, first := range models {
		for _, second := range models {
			var seen record[scripted.Conversation]
			server := scripted.NewModel(func(c scripted.Conversation) scripted.Answer { seen.add(c); return thoughtfulCall })
			from, to := named(t, server, first[0], first[1]), named(t, server, second[0], second[1])
			reply := ask(t, from, hello)
			equal(t, []int64{reply.Usage.Output, reply.Usage.Reasoning, reply.Usage.CacheRead}, []int64{7, 3, 8})
			ask(t, to, followUp(from, reply))
			next := ask(t, to, followUp(from, reply))
			server.Close()

			want, refusals := "", 0
			if first == second {
				want = thoughtfulCall.Reasoning
			} else if strings.HasPrefix(second[1], "gemini") {
				refusals = 1 // from which the client learns to mark another model's calls
			}
			if got := seen.last(); got.Messages[1].Reasoning != want || got.Stored || next.Forgot || len(server.Rejected()) != refusals {
				t.Errorf("from %v to %v: got %+v, and the server rejected %q", first, second, got.Messages[1], server.Rejected())
			}
		}
	}
}

func TestRefusedReasoningIsForgotten(t *testing.T) {
	server := scripted.NewModel(func(scripted.Conversation) scripted.Answer { return thoughtfulCall })
	defer server.Close()
	for _, format := range []string{anthropicName, responsesName} {
		c := named(t, server, format, "one")
		request := followUp(c, ask(t, named(t, server, format, "two"), hello))
		equal(t, ask(t, c, request).Forgot, true)
	}
}

func TestTheLevelOfReasoningIsSent(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, seen := script(t, provider, scripted.Answer{})
		for _, level := range []string{"", "none", "low", "max"} {
			ask(t, c, Request{Messages: hello.Messages, Reasoning: level})
			equal(t, seen.last().Effort, level)
		}
	})
}

func TestRefusalsThatNameASetting(t *testing.T) {
	server := scripted.NewModel(func(scripted.Conversation) scripted.Answer { return scripted.Answer{} })
	defer server.Close()
	_, err := named(t, server, openAIName, "gpt-6").Reply(t.Context(), hello, nil)
	failsWith(t, err, useResponses)
	for want, handler := range map[string]http.HandlerFunc{
		"model.headers":   refuse(400, `{"error":{"message":"anthropic-workspace-id is required"}}`),
		"model.reasoning": refuse(400, `{"error":{"message":"adaptive thinking is not supported on this model"}}`),
		"model.context":   refuse(500, `{"error":{"message":"no user query found in messages"}}`),
	} {
		c, seen := serve(t, anthropicName, handler)
		_, err := c.Reply(t.Context(), hello, nil)
		failsWith(t, err, want)
		equal(t, len(seen.all()), 1)
	}
}

var itemEvents = []string{
	`{"type":"response.output_item.added","item":{"type":"reasoning","id":"rs_1","encrypted_content":"half"}}`,
	`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"whole","new":1}}`,
	`{"type":"response.output_item.done","item":{"type":"of_the_future"}}`,
	`{"type":"response.output_item.done","item":{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Hm."}]}}`,
	`{"type":"response.output_item.done","item":{"type":"function_call","id":"fc_1","call_id":"a","name":"Read","arguments":"{}","provider_specific_fields":null}}`,
	`{"type":"response.completed","response":{"output":[],"error":null,"usage":{"input_tokens":90,"output_tokens":9,"input_tokens_details":{"cached_tokens":64,"cache_write_tokens":20}}}}`,
}

func TestItemsGoBackAsTheyCame(t *testing.T) {
	c, seen := serve(t, responsesName, events(itemEvents...))
	reply := ask(t, c, hello)
	equal(t, reply.Usage, Usage{Input: 90, Output: 9, CacheRead: 64, CacheWrite: 20})
	ask(t, c, followUp(c, reply))
	for _, want := range []string{
		`"store":false`, `"strict":false`, `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"whole","new":1},{"type":"message"`,
		`"id":"msg_1","phase":"commentary"}`, `"arguments":"{}","id":"fc_1"}`,
	} {
		if !strings.Contains(seen.last(), want) {
			t.Errorf("want %s in %s", want, seen.last())
		}
	}

	c, seen = serve(t, responsesName, events(append([]string{strings.Replace(itemEvents[1], `"whole"`, "null", 1)}, itemEvents[2:]...)...))
	ask(t, c, followUp(c, ask(t, c, hello)))
	if body := seen.last(); strings.Contains(body, `"id"`) || !strings.Contains(body, "commentary") {
		t.Errorf("reasoning that was not encrypted went back as %s", body)
	}
}

func TestReasoningThatIsOnlyInTheLastEvent(t *testing.T) {
	const call = `{"type":"function_call","call_id":"a","name":"Read","arguments":"{}"}`
	c, seen := serve(t, responsesName, events(
		`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1"}}`, `{"type":"response.output_item.done","item":`+call+`}`,
		`{"type":"response.completed","response":{"output":[{"type":"reasoning","id":"rs_1","encrypted_content":"late"},`+call+`]}}`))
	ask(t, c, followUp(c, ask(t, c, hello)))
	equal(t, strings.Contains(seen.last(), `"encrypted_content":"late"`), true)
}

func TestAFailedResponse(t *testing.T) {
	failed := func(code string) http.HandlerFunc {
		return events(`{"type":"response.failed","response":{"instructions":"prompt is too long","error":{"code":"` + code + `","message":"no"}}}`)
	}
	c, _ := serve(t, responsesName, refuse(400, "Encrypted content is not supported with this model."), failed("server_error"), failed("context_length_exceeded"))
	retries := 0
	if _, err := c.Reply(t.Context(), hello, func(Delta) { retries++ }); !errors.Is(err, ErrTooLong) || retries != 1 {
		t.Errorf("got %v after %d retries", err, retries)
	}
}

var gatewayReasoning = []struct {
	deltas []string
	want   string
}{
	{[]string{
		`"thinking_blocks":[{"type":"thinking","thinking":"a","signature":""}]`, `"thinking_blocks":[{"type":"thinking","thinking":"b"}]`,
		`"thinking_blocks":[{"type":"thinking","thinking":"ab","signature":"s"},{"type":"redacted_thinking","data":"d"},{"type":"thinking","thinking":"cut"}]`,
	}, `"thinking_blocks":[{"signature":"s","thinking":"ab","type":"thinking"},{"data":"d","type":"redacted_thinking"}]`},
	{[]string{
		`"reasoning_details":[{"type":"reasoning.text","text":"a","index":0}]`, `"reasoning_details":[{"type":"reasoning.text","text":"b","index":0}]`,
		`"reasoning_details":[{"type":"reasoning.text","signature":"s","index":0}]`,
	}, `"reasoning_details":[{"index":0,"signature":"s","text":"ab","type":"reasoning.text"}]`},
	{[]string{`"extra_content":{"google":{"thought_signature":"s"}}`, `"extra_content":null`}, `"extra_content":{"google":{"thought_signature":"s"}}}`},
	{[]string{`"tool_calls":[{"extra_content":{"vertex":{"thought_signature":"s"}}}]`}, `"arguments":"{}"},"extra_content":{"vertex":{"thought_signature":"s"}}}`},
	{[]string{`"tool_calls":[{"provider_specific_fields":{"thought_signature":"s"}}]`}, `"provider_specific_fields":{"thought_signature":"s"}}`},
}

// deltaEvents returns the events of a reply with one call, which deltas follow.
func deltaEvents(deltas []string) (data []string) {
	for _, delta := range append([]string{`"tool_calls":[{"id":"a","function":{"name":"Read","arguments":"{}"}}]`}, deltas...) {
		data = append(data, `{"choices":[{"delta":{`+delta+`}}]}`)
	}
	return append(data, `{"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":42}}`, "[DONE]")
}

func TestWhatGatewaysWantBack(t *testing.T) {
	for _, gateway := range gatewayReasoning {
		c, seen := serve(t, openAIName, events(deltaEvents(gateway.deltas)...))
		reply := ask(t, c, hello)
		equal(t, reply.Usage, Usage{Input: 10, Output: 32, Reasoning: 30})
		if ask(t, c, followUp(c, reply)); !strings.Contains(seen.last(), gateway.want) {
			t.Errorf("want %s in %s", gateway.want, seen.last())
		}
	}
}

func TestALargeReplyGivesWayToTheConversation(t *testing.T) {
	c, seen := serve(t, openAIName, refuse(400, "maximum context length is 32768 tokens (2000 in the messages, 32000 in the completion)"), events(saying(openAIName, "hi")...))
	ask(t, c, Request{MaxTokens: 32_000, Messages: hello.Messages})
	equal(t, strings.Contains(seen.last(), `"max_tokens":8192`), true)
}

func TestDroppedContextIsNoticed(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		for _, c := range []struct {
			text    string
			counted int
			warns   bool
		}{
			{strings.Repeat("some words here ", 3000), 4096, true},
			{strings.Repeat("some words here ", 3000), 9000, false},
			{strings.Repeat("x"+strings.Repeat(" ", 100)+"========\n", 2000), 4096, false},
			{"hello there", 1, false},
		} {
			m, _ := script(t, provider, scripted.Answer{Input: c.counted})
			if warning := ask(t, m, Request{Messages: []Message{user(text(c.text))}}).Warning; strings.Contains(warning, "model.context") != c.warns {
				t.Errorf("%.20q in %d tokens: got %q", c.text, c.counted, warning)
			}
		}
	})
}

func TestHeadersAreSentAndTheirSecretsAreInNoError(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, _ := serve(t, provider, func(w http.ResponseWriter, r *http.Request) {
			refuse(400, r.Header.Get("X-Team")+" "+r.Header.Get("X-Gate"))(w, r)
		})
		c.headers = map[string]string{"x-team": "a", "X-Gate": "Token {GATE}"}
		c.secret = func(_ context.Context, name string) (string, error) { return "value-of-" + name, nil }
		_, err := c.Reply(t.Context(), hello, nil)
		failsWith(t, err, "400: a Token [GATE]")
	})
}
