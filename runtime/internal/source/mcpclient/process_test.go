package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/pluginvars"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
)

// These tests script a server's pipes, on a clock that jumps whenever everything waits. Real servers are in e2e.

var echo = plugins.Tool{Name: "echo", InputSchema: json.RawMessage(`{"type":"object"}`)}

// A stage runs one script in each process that its source starts.
type stage struct {
	source.Source
	t      *testing.T
	plugin *grants.Plugin
	// modern makes the server refuse initialize.
	modern bool
	// instead gets each message first, and reports whether it has dealt with it.
	instead                           func(p *puppet, message gjson.Result) bool
	started, stopped, handshakes, ran atomic.Int32
	announced                         atomic.Int32
}

// A puppet is one process.
type puppet struct {
	out     *io.PipeWriter
	stopped chan struct{}
}

func (p *puppet) say(text string) bool {
	_, err := io.WriteString(p.out, text)
	return err == nil
}

// flood repeats a text until the process is stopped.
func (p *puppet) flood(text string) {
	for running := true; running; {
		running = p.say(text)
	}
}

func (p *puppet) answer(request gjson.Result, result string) {
	p.say(`{"jsonrpc":"2.0","id":` + request.Get("id").Raw + `,"result":` + result + "}\n")
}

func onStage(t *testing.T, test func(*testing.T, *stage)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stage{t: t, instead: func(*puppet, gjson.Result) bool { return false }}
		s.plugin = &grants.Plugin{Name: "p", Package: &plugins.Package{Tools: []plugins.Tool{echo}}, Limits: plugins.Limits{Output: 1 << 20}}
		s.Source = New(OverPipes(s.start))
		test(t, s)
		if s.Close(); s.stopped.Load() != s.started.Load() {
			t.Errorf("%d processes were started, and %d stopped", s.started.Load(), s.stopped.Load())
		}
	})
}

func (s *stage) start(context.Context, *source.Call) (*Process, error) {
	s.started.Add(1)
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	p := &puppet{out, make(chan struct{})}
	// The queue stands for a pipe's buffer.
	queue := make(chan gjson.Result, 8)
	go func() {
		defer close(queue)
		for lines := bufio.NewScanner(in); lines.Scan(); {
			select {
			case queue <- gjson.Parse(lines.Text()):
			case <-p.stopped:
			}
		}
	}()
	go func() {
		for message := range queue {
			s.serve(p, message)
		}
	}()
	return &Process{
		Stdin: stdin, Stdout: stdout,
		LastLines: func() string { return "Traceback:\x1b[2J oh no\n" },
		Wait:      func() error { return errors.New("exit code 3") },
		Stop: func() {
			s.stopped.Add(1)
			close(p.stopped)
			_, _ = in.Close(), out.Close()
		},
	}, nil
}

func (s *stage) serve(p *puppet, message gjson.Result) {
	method := message.Get("method").Str
	if method == "tools/call" {
		s.ran.Add(1)
	}
	switch {
	case s.instead(p, message) || !message.Get("id").Exists() || method == "" || method == "subscriptions/listen":
	case method == "initialize" && s.modern:
		p.say(`{"jsonrpc":"2.0","id":` + message.Get("id").Raw + `,"error":{"code":-32601,"message":"no"}}` + "\n")
	case method == "initialize", method == "server/discover":
		s.handshakes.Add(1)
		p.answer(message, `{"protocolVersion":"2024-11-05","supportedVersions":["2026-07-28"],"capabilities":{"resources":{"subscribe":true}},"serverInfo":{"name":"s","version":"1"}}`)
	case method == "tools/list" && message.Get("params.cursor").Str == "":
		p.answer(message, `{"tools":[{"description":"It has no name."}],"nextCursor":"2"}`)
	case method == "tools/list":
		p.answer(message, `{"tools":[{"inputSchema":{ "type": "object" },"name":"echo"}]}`)
	case method == "tools/call":
		p.answer(message, fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, message.Get("params").Raw))
	default:
		p.answer(message, `{}`)
	}
}

type user struct {
	source.Access
	name string
}

func (u user) Requester() identity.Requester {
	return identity.Requester{User: identity.User{Name: u.name}}
}

func (s *stage) callOf(name, session string) *source.Call {
	return &source.Call{
		Plugin: s.plugin, Session: session, Access: user{name: name}, Vars: func() *pluginvars.Vars { return nil },
		Client: &relay.Relay{
			Plugin: s.plugin, Scrubber: &egress.Scrubber{}, Logger: slog.New(slog.DiscardHandler), Meta: json.RawMessage(`{"traceparent":"x","mine":1}`),
			Announce: func(string, json.RawMessage) { s.announced.Add(1) },
		},
	}
}

// call returns the text of a result, or of an error with its hint.
func (s *stage) call(name, arguments string) string {
	result, err := s.CallTool(s.t.Context(), s.callOf(name, "one"), echo, json.RawMessage(arguments))
	if err != nil {
		return hint.Text(err)
	}
	return result.Content[0].Text
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in: %.2000s", part, text)
		}
	}
}

func count(t *testing.T, what string, got *atomic.Int32, want int32) {
	t.Helper()
	if synctest.Wait(); got.Load() != want {
		t.Errorf("%s: %d, want %d", what, got.Load(), want)
	}
}

func TestEachUserGetsOneProcessUntilItIsIdle(t *testing.T) {
	for _, modern := range []bool{false, true} {
		onStage(t, func(t *testing.T, s *stage) {
			s.modern = modern
			count(t, "started before a call", &s.started, 0)
			var all sync.WaitGroup
			for _, name := range []string{"ada", "bo", "ada", "bo", "ada"} {
				all.Go(func() {
					sent := s.call(name, `{"id":9007199254740993}`)
					if has(t, sent, "9007199254740993", `"mine":1`); strings.Contains(sent, "traceparent") || strings.Contains(sent, "2026-07-28") != modern {
						t.Errorf("the server was sent %s", sent)
					}
				})
			}
			all.Wait()
			count(t, "handshakes", &s.handshakes, 2)
			time.Sleep(idleAfter - time.Second)
			s.call("ada", `{}`)
			time.Sleep(2 * time.Second)
			count(t, "stopped", &s.stopped, 1)
			has(t, s.call("bo", `{}`), "echo")
			count(t, "started", &s.started, 3)
		})
	}
}

func TestABrokenServerFailsOneCallWithItsLastLinesAndIsReplaced(t *testing.T) {
	for want, fault := range map[string]func(*puppet, gjson.Result){
		"the server ended: exit code 3": func(p *puppet, _ gjson.Result) { p.out.Close() },
		"did not answer in 2m":          func(p *puppet, _ gjson.Result) { <-p.stopped },
		"a message of more than 1MiB": func(p *puppet, _ gjson.Result) {
			p.flood(strings.Repeat("a", 1000))
		},
		"besides its answers\nits last lines on stderr": func(p *puppet, _ gjson.Result) {
			p.flood(strings.Repeat("debug\n", 1000))
		},
		"were not MCP:\n{\"half\":": func(p *puppet, _ gjson.Result) {
			p.say(`{"half":`)
			p.out.Close()
		},
		"requests without taking their answers": func(p *puppet, _ gjson.Result) {
			p.flood(`{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n")
		},
	} {
		t.Run(want, func(t *testing.T) {
			onStage(t, func(t *testing.T, s *stage) {
				s.instead = func(p *puppet, message gjson.Result) bool {
					if message.Get("params.arguments.bad").Bool() {
						fault(p, message)
					}
					return message.Get("params.arguments.bad").Bool()
				}
				has(t, s.call("bo", `{}`), "echo")
				failure := s.call("ada", `{"bad":true}`)
				if has(t, failure, "p: ", want, "Traceback", "oh no"); strings.Contains(failure, "\x1b") {
					t.Errorf("the error is not safe to print: %q", failure)
				}
				count(t, "calls", &s.ran, 2)
				count(t, "stopped", &s.stopped, 1)
				has(t, s.call("ada", `{}`), "echo")
				has(t, s.call("bo", `{}`), "echo")
				count(t, "started", &s.started, 3)
			})
		})
	}
}

func TestAServerThatNeverBeginsIsStopped(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		s.instead = func(p *puppet, _ gjson.Result) bool { return p.say("usage: serve --stdio\n") }
		has(t, s.call("ada", `{}`), "did not answer", "oh no", "usage: serve --stdio")
		count(t, "stopped", &s.stopped, 1)
	})
}

func TestPrintingASlowCallAndABadAnswerDoNotCostTheProcess(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		var withdrawn atomic.Int32
		s.instead = func(p *puppet, message gjson.Result) bool {
			p.say("starting\n{\"level\":\"info\"}\n\r\n{no line break}...")
			if message.Get("method").Str == "notifications/cancelled" {
				withdrawn.Add(1)
			} else if message.Get("params.arguments.bad").Bool() {
				p.answer(message, `null`)
			}
			return message.Get("params.arguments.bad").Exists()
		}
		has(t, s.call("ada", `{}`), "echo")
		has(t, s.call("ada", `{"bad":true}`), "neither a result nor an error", "oh no")
		has(t, s.call("ada", `{"bad":false}`), "did not answer", "plugins.p.limits.timeout")
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := s.CallTool(ctx, s.callOf("ada", "one"), echo, json.RawMessage(`{"bad":false}`)); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled call gave %v", err)
		}
		count(t, "withdrawn", &withdrawn, 2)
		has(t, s.call("ada", `{}`), "echo")
		count(t, "started", &s.started, 1)
	})
}

func TestAChangeThatIsNotAnnouncedIsFoundWithinAMinute(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		var changed atomic.Bool
		s.instead = func(p *puppet, message gjson.Result) bool {
			lists := changed.Load() && message.Get("method").Str == "tools/list"
			if lists {
				p.answer(message, `{"tools":[{"name":"echo","inputSchema":{"type":"object","required":["keys"]}}]}`)
			}
			return lists
		}
		has(t, s.call("ada", `{}`), "echo")
		changed.Store(true)
		time.Sleep(recheckAfter)
		if _, err := s.CallTool(t.Context(), s.callOf("ada", "one"), echo, json.RawMessage(`{}`)); !errors.Is(err, callerr.ErrDenied) {
			t.Errorf("the changed tool gave %v", err)
		}
		count(t, "calls", &s.ran, 1)
	})
}

func TestASubscriptionOutlivesAProcessButNotItsSessions(t *testing.T) {
	onStage(t, func(t *testing.T, s *stage) {
		var subscribed, unsubscribed atomic.Int32
		s.instead = func(p *puppet, message gjson.Result) bool {
			switch message.Get("method").Str {
			case "resources/subscribe":
				subscribed.Add(1)
			case "resources/unsubscribe":
				unsubscribed.Add(1)
			case "tools/call":
				p.say(`{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"a:b"}}` + "\n")
				if message.Get("params.arguments.die").Bool() {
					p.out.Close()
				}
			}
			return false
		}
		request := func(session string, method source.Method) {
			if _, err := s.Request(t.Context(), s.callOf("ada", session), method, json.RawMessage(`{"uri":"a:b"}`)); err != nil {
				t.Fatal(err)
			}
		}
		request("one", source.Unsubscribe)
		request("one", source.RootsChanged)
		count(t, "started for nothing", &s.started, 0)
		request("one", source.Subscribe)
		request("two", source.Subscribe)
		s.call("ada", `{"die":true}`)
		count(t, "updates for two sessions", &s.announced, 2)
		s.call("bo", `{}`)
		count(t, "updates after another user's call", &s.announced, 2)

		request("two", source.Unsubscribe)
		s.call("ada", `{}`)
		count(t, "subscriptions with the renewed one", &subscribed, 3)
		count(t, "unsubscriptions", &unsubscribed, 0)
		count(t, "updates for one session", &s.announced, 3)
		time.Sleep(2 * idleAfter)
		count(t, "stopped while subscribed", &s.stopped, 2)
		s.EndSession("one")
		time.Sleep(2 * idleAfter)
		count(t, "stopped", &s.stopped, 3)
	})
}

func FuzzCutMessage(f *testing.F) {
	f.Add([]byte(`log {a} {"jsonrpc":"2.0","id":1,"result":{}}` + "\n"))
	f.Fuzz(func(t *testing.T, line []byte) {
		noise, message := cutMessage(line)
		if !bytes.Equal(append(bytes.Clone(noise), message...), line) || len(message) > 0 && !json.Valid(message) {
			t.Errorf("%q was cut into %q and %q", line, noise, message)
		}
	})
}
