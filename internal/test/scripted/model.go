// Package scripted is a language model for tests. It speaks the APIs of real providers, and gives the
// replies that a test has written for it.
package scripted

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// A Conversation is what a client sent, in a form that is the same for all wire formats.
type Conversation struct {
	// Provider is one of [Formats].
	Provider, Key, System string
	// Model is the model's name. A name that begins with gemini-3 or gpt-6 adds the rules of that family.
	Model string
	// Effort is the level of reasoning that was asked for, if any.
	Effort    string
	MaxTokens int
	// Stored is set if the client let the Responses API keep the conversation.
	Stored bool
	Header http.Header
	Tools  []string
	// Messages alternate between the roles. Neighbours of one role are joined, with a blank line between their texts.
	Messages []Message
	NoCalls  bool
	// Bytes is the size of the request's body.
	Bytes int
	// Context is the request's context, which ends when the client disconnects.
	Context context.Context
}

// A Message is what the "user" or the "assistant" said.
type Message struct {
	Role, Text string
	// Reasoning is that of the [Answer], if the client sent it back as it came.
	Reasoning string
	// Images counts the message's images. For "openai" that includes the images of results, which cannot hold their own.
	Images  int
	Calls   []Call
	Results []Result
}

// A Call is a model's call of a tool. In an [Answer], an empty ID is replaced by a fresh id.
type Call struct{ ID, Name, Arguments string }

// A Result is the outcome of a call. Chat Completions has no flag for a failure, so there a text that begins with
// "Error: " sets IsError, and Text is the rest.
type Result struct {
	ID, Text string
	IsError  bool
	Images   int
}

// An Answer is what the model says, or how its server fails.
type Answer struct {
	Text  string
	Calls []Call
	// Reasoning comes first, signed or encrypted as the format has it.
	Reasoning string
	// Input, if set, replaces the count of the request's tokens. Cached says how many of them came from the cache.
	Input, Cached int
	// Stop is "", "length", "refusal", "pause" or "overflow". OpenAI's formats lack the last two,
	// and send them as "" and "length".
	Stop string
	// Status, if set, makes the answer an HTTP error. RetryAfter is then the value of its Retry-After header.
	Status     int
	RetryAfter string
	// TooLong says that the conversation does not fit. Cut drops the connection in mid-stream.
	TooLong, Cut bool

	id string
}

func (a Answer) thought() int { return (len(a.Reasoning) + 3) / 4 }

func (a Answer) output() int {
	size := len(a.Text)
	for _, call := range a.Calls {
		size += len(call.Name) + len(call.Arguments)
	}
	return (size+3)/4 + a.thought()
}

// Formats names the wire formats: Anthropic's Messages, OpenAI's Chat Completions, and OpenAI's Responses.
var Formats = []string{"anthropic", "openai", "responses"}

// A Model is a server on loopback for all [Formats]. It rejects the requests
// that the real APIs reject, and counts a token for every four bytes.
type Model struct {
	script func(Conversation) Answer
	server *httptest.Server

	mu       sync.Mutex
	rejected []string
}

// A format is one provider's wire format.
type format interface {
	// read decodes a request, and checks the rules that only this format has.
	read(header http.Header, body []byte) (Conversation, error)
	// failure is the body of an error.
	failure(status int, message string) object
	tooLong(tokens int) object
	// begin sends a reply up to the end of its content, and end sends the rest.
	begin(s stream, c Conversation, a Answer)
	end(s stream, c Conversation, a Answer)
}

type object = map[string]any

// NewModel starts a model that calls script for each answer. script may be called concurrently.
func NewModel(script func(Conversation) Answer) *Model {
	m := &Model{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", func(w http.ResponseWriter, r *http.Request) { m.serve(anthropic{}, w, r) })
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) { m.serve(openAI{}, w, r) })
	mux.HandleFunc("POST /v1/responses", func(w http.ResponseWriter, r *http.Request) { m.serve(responses{}, w, r) })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		m.reject("there is no " + r.Method + " " + r.URL.Path)
		http.NotFound(w, r)
	})
	m.server = httptest.NewServer(mux)
	return m
}

// URL returns the base URL for one of [Formats].
func (m *Model) URL(provider string) string {
	if provider != "anthropic" {
		return m.server.URL + "/v1"
	}
	return m.server.URL
}

// Setting returns the keys of halter.yaml's model that choose this server in one of [Formats], as inline YAML.
func (m *Model) Setting(format string) string {
	provider := format
	if format == "responses" {
		provider = "openai, api: responses"
	}
	return fmt.Sprintf("provider: %s, base_url: %q", provider, m.URL(format))
}

// ServeHTTP lets another server put the model behind a handler of its own.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.server.Config.Handler.ServeHTTP(w, r)
}

// Close cancels the contexts of running scripts, and waits for the scripts to return.
func (m *Model) Close() {
	m.server.CloseClientConnections()
	m.server.Close()
}

// Rejected says what was wrong with each request that a real API would have refused.
func (m *Model) Rejected() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.rejected)
}

func (m *Model) reject(reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rejected = append(m.rejected, reason)
}

func (m *Model) serve(f format, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // a client that was killed while it wrote broke no rule
	}
	c, err := f.read(r.Header, body)
	if err == nil {
		err = check(c)
	}
	if err == nil && !utf8.Valid(body) {
		err = errors.New("the body is not UTF-8")
	}
	if err != nil {
		m.reject(c.Provider + ": " + err.Error())
		fail(w, http.StatusBadRequest, f.failure(http.StatusBadRequest, err.Error()))
		return
	}
	c.Bytes, c.Context, c.Header = len(body), r.Context(), r.Header

	switch a := m.script(c); {
	case a.TooLong:
		fail(w, http.StatusBadRequest, f.tooLong(c.Bytes/4))
	case a.Status != 0 && a.Status != http.StatusOK:
		if a.RetryAfter != "" {
			w.Header().Set("Retry-After", a.RetryAfter)
		}
		fail(w, a.Status, f.failure(a.Status, "the script says so"))
	default:
		reply(f, w, c, a)
	}
}

func bearer(header http.Header) string {
	return strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
}

func fail(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}

func reply(f format, w http.ResponseWriter, c Conversation, a Answer) {
	a.id, a.Input, a.Calls = rand.Text(), cmp.Or(a.Input, c.Bytes/4), slices.Clone(a.Calls)
	for i, call := range a.Calls {
		if call.ID == "" {
			a.Calls[i].ID = "call_" + rand.Text()
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	f.begin(stream{w}, c, a)
	_ = http.NewResponseController(w).Flush() // the client may have left
	if a.Cut {
		panic(http.ErrAbortHandler)
	}
	f.end(stream{w}, c, a)
}

// A stream writes server-sent events.
type stream struct{ io.Writer }

func (s stream) send(event string, data object) {
	if event != "" {
		data["type"] = event
		fmt.Fprintf(s, "event: %s\n", event)
	}
	text, _ := json.Marshal(data) // it holds only strings and numbers
	fmt.Fprintf(s, "data: %s\n\n", text)
}

// pieces cuts a text in two between characters, so that a client has to join them.
func pieces(text string) []string {
	runes := []rune(text)
	halves := []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
	return slices.DeleteFunc(halves, func(s string) bool { return s == "" })
}

// messageOf returns the message to add a role's content to: the last message if it has that role, or else a new message.
func (c *Conversation) messageOf(role string) *Message {
	if n := len(c.Messages); n == 0 || c.Messages[n-1].Role != role {
		c.Messages = append(c.Messages, Message{Role: role})
	}
	return &c.Messages[len(c.Messages)-1]
}

func addText(to *string, text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("a text is empty")
	}
	if *to != "" {
		*to += "\n\n"
	}
	*to += text
	return nil
}
