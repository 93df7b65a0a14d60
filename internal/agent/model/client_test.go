package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/scripted"
)

const testKey = "sk-test-0123456789"

var (
	providers = scripted.Formats
	readTool  = []Tool{{Name: "Read", Description: "Reads a file.", Schema: []byte(`{"type":"object","properties":{}}`)}}
	hello     = Request{Tools: readTool, Messages: []Message{user(text("hello"))}}
)

func user(parts ...Part) Message      { return Message{Role: User, Parts: parts} }
func assistant(parts ...Part) Message { return Message{Role: Assistant, Parts: parts} }

func call(id, name, arguments string) Part {
	return Part{Type: Call, ID: id, Name: name, Arguments: arguments}
}

func result(id string, parts ...Part) Part { return Part{Type: Result, ID: id, Parts: parts} }

func each(t *testing.T, test func(t *testing.T, provider string)) {
	for _, provider := range providers {
		t.Run(provider, func(t *testing.T) { test(t, provider) })
	}
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(hint.Text(err), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func optionsFor(format, url string) Options {
	if format == responsesName {
		return Options{Provider: openAIName, API: format, Name: "small", BaseURL: url, HTTP: &http.Client{}}
	}
	return Options{Provider: format, Name: "small", BaseURL: url, HTTP: &http.Client{}}
}

// plain returns parts without what a provider added to them.
func plain(parts []Part) (kept []Part) {
	for _, p := range parts {
		p.Extra = nil
		kept = append(kept, p)
	}
	return kept
}

// connect returns a client that hardly pauses between attempts.
func connect(t testing.TB, provider, url string) *client {
	t.Helper()
	o := optionsFor(provider, url)
	o.Key = func(context.Context) (string, error) { return testKey, nil }
	m, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	c := m.(*client)
	c.patience.backoff, c.patience.maxBackoff = time.Millisecond, time.Millisecond
	return c
}

func ask(t testing.TB, c *client, r Request) *Reply {
	t.Helper()
	reply, err := c.Reply(t.Context(), r, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// A record is what a server received.
type record[T any] struct {
	mu    sync.Mutex
	items []T
}

// add returns the item's position.
func (r *record[T]) add(item T) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = append(r.items, item)
	return len(r.items) - 1
}

func (r *record[T]) all() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.items
}

func (r *record[T]) last() T { return r.all()[len(r.all())-1] }

// script connects to a scripted model that gives the answers in turn, and then repeats the last.
func script(t testing.TB, provider string, answers ...scripted.Answer) (*client, *record[scripted.Conversation]) {
	seen := &record[scripted.Conversation]{}
	server := scripted.NewModel(func(c scripted.Conversation) scripted.Answer { return answers[min(seen.add(c), len(answers)-1)] })
	t.Cleanup(func() {
		server.Close()
		if rejected := server.Rejected(); len(rejected) > 0 {
			t.Errorf("the server rejected %q", rejected)
		}
	})
	return connect(t, provider, server.URL(provider)), seen
}

// serve is script for what the scripted model does not do. It records the requests' bodies.
func serve(t *testing.T, provider string, handlers ...http.HandlerFunc) (*client, *record[string]) {
	seen := &record[string]{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handlers[min(seen.add(string(body)), len(handlers)-1)](w, r)
	}))
	t.Cleanup(server.Close)
	return connect(t, provider, server.URL), seen
}

func events(data ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range data {
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
		w.(http.Flusher).Flush()
	}
}

func refuse(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
}

// saying returns the events of a reply, of which the first has its text.
func saying(provider, text string) []string {
	switch provider {
	case responsesName:
		return []string{`{"type":"response.output_text.delta","delta":"` + text + `"}`, `{"type":"response.completed","response":{}}`}
	case openAIName:
		return []string{`{"choices":[{"delta":{"content":"` + text + `"}}]}`, `{"choices":[{"finish_reason":"stop"}]}`, "[DONE]"}
	}
	return []string{
		`{"type":"content_block_start","content_block":{"type":"text","text":"` + text + `"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`,
	}
}

func TestParallelCallsAndTheirResults(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		calls := []scripted.Call{{ID: "a", Name: "Read", Arguments: `{"path":"<é>"}`}, {ID: "b", Name: "Read", Arguments: "{}"}}
		c, seen := script(t, provider, scripted.Answer{Text: "Let me look.", Calls: calls})
		request := Request{System: "Be brief.", Tools: readTool, Messages: hello.Messages}
		var pieces []string
		reply, err := c.Reply(t.Context(), request, func(d Delta) { pieces = append(pieces, d.Text) })
		if err != nil {
			t.Fatal(err)
		}
		equal(t, pieces, []string{"Let me", " look."})
		equal(t, &Reply{Parts: plain(reply.Parts), Stop: reply.Stop, Usage: reply.Usage}, &Reply{
			Parts: []Part{text("Let me look."), call("a", "Read", `{"path":"<é>"}`), call("b", "Read", "{}")},
			Stop:  Finished, Usage: Usage{Input: int64(seen.last().Bytes / 4), Output: 10},
		})

		request.Messages = []Message{
			user(text("hello")), assistant(reply.Parts...), user(result("a", text("one"))),
			user(Part{Type: Result, ID: "b", IsError: true, Parts: []Part{text("no path")}}), user(text("go on")),
		}
		request.NoCalls = true
		equal(t, plain(ask(t, c, request).Parts), []Part{text("Let me look.")})
		got := seen.last()
		got.Context, got.Header, got.Bytes = nil, nil, 0
		equal(t, got, scripted.Conversation{Provider: provider, Model: "small", MaxTokens: modestTokens, Key: testKey, System: "Be brief.", Tools: []string{"Read"}, NoCalls: true, Messages: []scripted.Message{
			{Role: User, Text: "hello"},
			{Role: Assistant, Text: "Let me look.", Calls: calls},
			{Role: User, Text: "go on", Results: []scripted.Result{{ID: "a", Text: "one"}, {ID: "b", Text: "no path", IsError: true}}},
		}})
	})
}

func TestStopReasons(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		stops := map[string]Stop{"": Finished, "length": Truncated, "refusal": Refused, "pause": Paused, "overflow": Overflowed}
		if provider != anthropicName {
			stops["pause"], stops["overflow"] = Finished, Truncated
		}
		for stop, want := range stops {
			c, _ := script(t, provider, scripted.Answer{Text: "so far ", Stop: stop})
			reply := ask(t, c, hello)
			equal(t, reply.Stop, want)
			ask(t, c, Request{Messages: []Message{user(text("hello")), assistant(reply.Parts...)}})
		}
	})
}

func TestCallsComeBackAsWrittenAndCanBeSentAgain(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		for _, written := range []scripted.Call{
			{Name: "Read", Arguments: `{"path": "a`},
			{Name: "Read", Arguments: `[1]`},
			{Name: "Read", Arguments: `{"a":1}{"a":2}`},
			{Name: "Read", Arguments: `{ "half": "\ud83d" }`},
			{Name: "Read"},
			{Name: "multi_tool_use.parallel <|call|>", Arguments: "{}"},
			{Arguments: "{}"},
		} {
			written.ID = "a"
			c, _ := script(t, provider, scripted.Answer{Calls: []scripted.Call{written}, Stop: "length"})
			reply := ask(t, c, hello)
			equal(t, plain(reply.Parts), []Part{call("a", written.Name, written.Arguments)})
			ask(t, c, Request{Tools: readTool, Messages: []Message{user(text("hello")), assistant(reply.Parts...), user(result("a"))}})
		}
	})
}

func TestEveryCallHasItsOwnIDAndArguments(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, _ := script(t, provider, scripted.Answer{Calls: []scripted.Call{{ID: "a", Name: "Read"}, {ID: "a", Name: "Read"}}})
		parts := ask(t, c, hello).Parts
		if len(parts) != 2 || parts[0].ID == parts[1].ID || parts[1].ID == "" || parts[1].Arguments != "{}" {
			t.Errorf("got %+v", parts)
		}
	})
}

func TestNothingComesFromTheEnvironment(t *testing.T) {
	for _, prefix := range []string{"ANTHROPIC_", "OPENAI_"} {
		for _, name := range []string{"API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "PROFILE", "BASE_URL"} {
			t.Setenv(prefix+name, "ambient")
		}
		t.Setenv(prefix+"CUSTOM_HEADERS", "X-Extra: ambient")
	}
	each(t, func(t *testing.T, provider string) {
		c, _ := serve(t, provider, func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(fmt.Sprint(r.Header), "ambient") || r.Header["Authorization"] != nil || r.Header["X-Api-Key"] != nil {
				t.Errorf("the server got %v", r.Header)
			}
			events(saying(provider, "hi")...)(w, r)
		})
		c.key = nil
		ask(t, c, hello)
	})
}

func TestTheKeyIsAskedForAtEachAttempt(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, seen := script(t, provider, scripted.Answer{Status: 500})
		keys, gone := []string{"old", "new\n"}, errors.New("no such secret")
		c.key = func(context.Context) (key string, err error) {
			if len(keys) == 0 {
				return "", gone
			}
			key, keys = keys[0], keys[1:]
			return key, nil
		}
		if _, err := c.Reply(t.Context(), hello, nil); !errors.Is(err, gone) {
			t.Errorf("got %v", err)
		}
		equal(t, []string{seen.all()[0].Key, seen.last().Key}, []string{"old", "new"})
	})
}

func TestTheKeyIsInNoError(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, _ := serve(t, provider,
			refuse(502, strings.Repeat("x", 390)+testKey),
			events(`{"type":"error","error":{"message":"`+testKey+`"}}`),
			refuse(401, `{"error":{"message":"wrong key \u0073`+testKey[1:]+`"}}`))
		var said string
		_, err := c.Reply(t.Context(), hello, func(d Delta) { said += d.Retry })
		failsWith(t, err, "answered 401: wrong key [key]")
		if said += fmt.Sprintf("%+v %#v", err, err); strings.Contains(said, "sk-test") {
			t.Errorf("the key is in %s", said)
		}
	})
}

func TestNoRedirectIsFollowed(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		first, seen := serve(t, provider, http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP)
		own, _ := New(optionsFor(provider, first.base.String()))
		for _, m := range []Model{first, own} {
			_, err := m.Reply(t.Context(), hello, nil)
			failsWith(t, err, "a redirect is not followed")
		}
		equal(t, len(seen.all()), 2)
	})
}

func TestOptions(t *testing.T) {
	key := func(context.Context) (string, error) { return testKey, nil }
	for want, o := range map[string]Options{
		"not a model provider": {Provider: "other", Name: "small"},
		"has no name":          {Provider: openAIName},
		"encryption":           {Provider: openAIName, Name: "small", BaseURL: "http://models.example/v1", Headers: map[string]string{"X-Key": "{KEY}"}},
		"not the URL":          {Provider: openAIName, Name: "small", BaseURL: "https://me:secret@models.example"},
		"without encryption":   {Provider: openAIName, Name: "small", BaseURL: "http://models.example/v1", Key: key},
	} {
		_, err := New(o)
		failsWith(t, err, want)
	}
	if _, err := New(Options{Provider: openAIName, Name: "small", BaseURL: "http://models.example/v1", HTTP: &http.Client{}}); err != nil {
		t.Errorf("plain HTTP without a key: %v", err)
	}
}

func TestAReplyIsBounded(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		c, seen := serve(t, provider, events(saying(provider, strings.Repeat("x", maxReply+1))...), func(w http.ResponseWriter, _ *http.Request) {
			for comment := []byte(": " + strings.Repeat("x", 1<<15) + "\n"); ; {
				if _, err := w.Write(comment); err != nil {
					return
				}
			}
		})
		for range 2 {
			_, err := c.Reply(t.Context(), hello, nil)
			failsWith(t, err, "too large")
		}
		equal(t, len(seen.all()), 2)
	})
}

func TestAConnectionIsUsedAgain(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		var peers record[string]
		c, _ := serve(t, provider, func(w http.ResponseWriter, r *http.Request) {
			peers.add(r.RemoteAddr)
			events(saying(provider, "hi")...)(w, r)
		})
		// On a busy machine, the end of one response may come too late.
		for range 20 {
			ask(t, c, hello)
			if all := peers.all(); len(all) > 1 && all[len(all)-2] == peers.last() {
				return
			}
		}
		t.Errorf("the requests came from %v", peers.all())
	})
}

// BenchmarkReply times a turn with 400 KB of history, against a server that does not decode it.
func BenchmarkReply(b *testing.B) {
	request := Request{System: strings.Repeat("Be brief. ", 400), Messages: []Message{user(text("hello"))}}
	for i := range 20 {
		request.Tools = append(request.Tools, Tool{Name: fmt.Sprint("tool", i), Schema: []byte(`{"type":"object","properties":{"path":{"description":"` + strings.Repeat("word ", 100) + `"}}}`)})
	}
	for i := range 200 {
		id := fmt.Sprint("call_", i)
		request.Messages = append(request.Messages,
			assistant(text("Next file."), call(id, "tool0", `{"content":"`+strings.Repeat(`a line\n`, 50)+`"}`)),
			user(result(id, text(strings.Repeat("\tif a < b { return \"é\" }\n", 60)))))
	}
	for _, provider := range providers {
		b.Run(provider, func(b *testing.B) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				events(saying(provider, "hi")...)(w, r)
			}))
			defer server.Close()
			c := connect(b, provider, server.URL)
			b.SetBytes(int64(size(request)))
			b.ReportAllocs()
			for b.Loop() {
				ask(b, c, request)
			}
		})
	}
}
