package remoteservers_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/testenv"
)

func reply(w http.ResponseWriter, contentType, body string) {
	w.Header().Set("Content-Type", contentType)
	_, _ = io.WriteString(w, body)
	w.(http.Flusher).Flush()
}

func TestABadAnswerFailsOneCallWhichIsNotRepeated(t *testing.T) {
	t.Parallel()
	const stream, plain = "text/event-stream", "application/json"
	faults := map[string]func(w http.ResponseWriter, r *http.Request, id string){
		"ended before the server answered: EOF\\nhint: the server may have acted": func(http.ResponseWriter, *http.Request, string) { panic(http.ErrAbortHandler) },
		"ended without a response": func(w http.ResponseWriter, _ *http.Request, _ string) { reply(w, stream, ": hello\n\n") },
		"unexpected content type":  func(w http.ResponseWriter, _ *http.Request, _ string) { reply(w, "text/html", "<p>") },
		"failed to decode":         func(w http.ResponseWriter, _ *http.Request, _ string) { reply(w, plain, "{no") },
		"502 Bad Gateway: No upstream\\nhint: the server may have acted": func(w http.ResponseWriter, _ *http.Request, _ string) {
			http.Error(w, "<html><head><title>No upstream</title></head><body>Sorry</body></html>", http.StatusBadGateway)
		},
		"403 Forbidden: read-only seat\\nhint: the server does not allow this": func(w http.ResponseWriter, _ *http.Request, _ string) {
			http.Error(w, `{"message": "read-only seat"}`, http.StatusForbidden)
		},
		"400 Bad Request: the session was booked, but has no room": func(w http.ResponseWriter, _ *http.Request, _ string) {
			http.Error(w, "the session was booked, but has no room", http.StatusBadRequest)
		},
		"MCP error -32000: Invalid session ID": func(w http.ResponseWriter, _ *http.Request, id string) {
			http.Error(w, `{"jsonrpc":"2.0","id":`+id+`,"error":{"code":-32000,"message":"Invalid session ID"}}`, http.StatusBadRequest)
		},
		"MCP error -32000: no such order": func(w http.ResponseWriter, _ *http.Request, id string) {
			http.Error(w, `{"jsonrpc":"2.0","id":`+id+`,"error":{"code":-32000,"message":"no such order"}}`, http.StatusNotFound)
		},
		"answered 502": func(w http.ResponseWriter, _ *http.Request, _ string) {
			http.Error(w, "\x1b[2J"+strings.Repeat("long ", 9000), http.StatusBadGateway)
		},
		"429": func(w http.ResponseWriter, _ *http.Request, _ string) { w.WriteHeader(http.StatusTooManyRequests) },
		"another request": func(w http.ResponseWriter, _ *http.Request, _ string) {
			reply(w, plain, `{"jsonrpc":"2.0","id":"x","result":{"content":[]}}`)
		},
		"not a tool result": func(w http.ResponseWriter, _ *http.Request, id string) {
			reply(w, plain, `{"jsonrpc":"2.0","id":`+id+`,"result":{"content":7}}`)
		},
		"MCP error -32000: no luck": func(w http.ResponseWriter, _ *http.Request, id string) {
			reply(w, plain, `{"jsonrpc":"2.0","id":`+id+`,"error":{"code":-32000,"message":"no luck"}}`)
		},
		"limits.output": func(w http.ResponseWriter, _ *http.Request, id string) {
			reply(w, plain, `{"jsonrpc":"2.0","id":`+id+`,"result":{"content":[{"type":"text","text":"`+strings.Repeat("a", 2<<20)+`"}]}}`)
		},
		"besides its answers": func(w http.ResponseWriter, r *http.Request, _ string) {
			for r.Context().Err() == nil {
				reply(w, stream, `data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"`+strings.Repeat("a", 500_000)+"\"}}\n\n")
			}
		},
	}
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			far, h := newSite(t, version), newHome(t)
			h.add(far.url)
			h.edit("  s:\n", "  s:\n    limits: {output: 1MiB}\n")
			s := h.serve(versions[0])
			for want, fault := range faults {
				has(t, s.call("other", `{"text":"a"}`), "said a")
				far.onCall(fault)
				far.calls.Store(0)
				answer := s.call("echo", `{}`)
				has(t, answer, want, `"isError":true`)
				if lacks(t, answer, `\u001b`); far.calls.Load() != 1 || len(answer) > 2000 {
					t.Errorf("%s: the server was called %d times, and the answer has %d bytes", want, far.calls.Load(), len(answer))
				}
			}
		})
	}
}

func TestACallThatHangsEndsAtItsLimitAndIsWithdrawn(t *testing.T) {
	t.Parallel()
	far, h := newSite(t, versions[0]), newHome(t)
	h.add(far.url)
	h.edit("  s:\n", "  s:\n    limits: {timeout: 5s}\n")
	var hung, withdrawn atomic.Value
	far.instead.Store(new(func(_ http.ResponseWriter, r *http.Request, message gjson.Result) bool {
		if message.Get("method").Str == "notifications/cancelled" {
			withdrawn.Store(message.Get("params.requestId").Raw)
		} else if message.Get("params.name").Str == "echo" {
			hung.Store(message.Get("id").Raw)
			<-r.Context().Done()
			return true
		}
		return false
	}))
	// A person may take longer than the limit, since the clock stands still meanwhile.
	far.AddTool(mcp.NewTool("other", mcp.WithDescription("Does the same."), mcp.WithString("text")), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		answer, err := far.RequestElicitation(ctx, mcp.ElicitationRequest{Params: mcp.ElicitationParams{Message: "Sure?", RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{}}}})
		return mcp.NewToolResultText(jsonOf(answer)), err
	})
	s := h.serve(versions[0], client.WithElicitationHandler(slowPerson{}))
	has(t, s.call("echo", `{}`), "did not answer in 5s", "plugins.s.limits.timeout")
	if hung.Load() == nil || withdrawn.Load() != hung.Load() {
		t.Errorf("the request %v hung, and %v was withdrawn", hung.Load(), withdrawn.Load())
	}
	has(t, s.call("other", `{}`), "accept")
}

type slowPerson struct{}

func (slowPerson) Elicit(ctx context.Context, request mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	time.Sleep(6 * time.Second)
	return acceptForm{}.Elicit(ctx, request)
}

func TestOneSessionServesManyCallsAndIsReplacedWhenItExpires(t *testing.T) {
	t.Parallel()
	far, h := newSite(t, versions[0]), newHome(t)
	h.add(far.url)
	s := h.serve(versions[0])
	burst := func() {
		far.handshakes.Store(0)
		var all sync.WaitGroup
		for i := range 12 {
			all.Go(func() { has(t, s.call("echo", fmt.Sprintf(`{"text":"%d."}`, i)), fmt.Sprintf("said %d.", i)) })
		}
		if all.Wait(); far.handshakes.Load() != 1 {
			t.Errorf("twelve calls took %d handshakes", far.handshakes.Load())
		}
	}
	burst()
	for _, status := range []int{http.StatusNotFound, http.StatusBadRequest} {
		var expired atomic.Value
		far.instead.Store(new(func(w http.ResponseWriter, r *http.Request, _ gjson.Result) bool {
			id := r.Header.Get("Mcp-Session-Id")
			if r.Method == http.MethodPost && id != "" {
				expired.CompareAndSwap(nil, id)
			}
			if id == expired.Load() {
				http.Error(w, "No valid session ID", status)
			}
			return id == expired.Load()
		}))
		burst()
	}

	// A stream that ends a moment after its answer leaves its TCP connection for the next call.
	far.onCall(func(w http.ResponseWriter, _ *http.Request, id string) {
		reply(w, "text/event-stream", `data: {"jsonrpc":"2.0","id":`+id+`,"result":{"content":[]}}`+"\n\n")
		time.Sleep(time.Millisecond)
	})
	before := far.connections.Load()
	for range 60 {
		lacks(t, s.call("echo", `{}`), "isError")
	}
	if made := far.connections.Load() - before; made > 20 {
		t.Errorf("60 calls made %d connections", made)
	}
}

func TestAnSSESessionThatExpiresBehindAnOpenStreamIsReplaced(t *testing.T) {
	t.Parallel()
	var expired atomic.Value
	var expiring atomic.Bool
	handler := server.NewSSEServer(newSite(t, versions[0]).MCPServer)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && expiring.Swap(false) {
			expired.Store(r.URL.RawQuery)
		}
		if expired.Load() == r.URL.RawQuery {
			http.NotFound(w, r)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	h := newHome(t)
	h.add(front.URL + "/sse")
	s := h.serve(versions[1])
	has(t, s.call("echo", `{"text":"a"}`), "said a")
	expiring.Store(true)
	if has(t, s.call("echo", `{"text":"b"}`), "said b"); expired.Load() == nil {
		t.Error("no session expired")
	}
}

func TestRevokingTheHostEndsCallsAndTheOpenStream(t *testing.T) {
	t.Parallel()
	far, h := newSite(t, versions[0]), newHome(t)
	h.add(far.url)
	var streams atomic.Int32
	far.instead.Store(new(func(w http.ResponseWriter, r *http.Request, _ gjson.Result) bool {
		if r.Method == http.MethodGet {
			streams.Add(1)
			defer streams.Add(-1)
			reply(w, "text/event-stream", ": open\n\n")
			<-r.Context().Done()
		}
		return r.Method == http.MethodGet
	}))
	s := h.serve(versions[0])
	has(t, s.call("echo", `{}`), "said")
	eventually(t, "the stream opened", func() bool { return streams.Load() == 1 })
	h.run("revoke", "s", "--host", hostOf(far.url))
	has(t, s.call("echo", `{}`), "halter grant s --host "+hostOf(far.url))
	eventually(t, "the stream closed", func() bool { return streams.Load() == 0 })
	testenv.Must(t, s.Close())
	if far.calls.Load() != 1 {
		t.Errorf("the server got %d calls", far.calls.Load())
	}
}
