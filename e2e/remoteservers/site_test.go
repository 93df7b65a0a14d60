package remoteservers_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tidwall/gjson"
)

// A site is a server on mcp-go, behind a front that a test can make misbehave.
type site struct {
	*server.MCPServer
	url string
	// instead, if set, gets each message first, and reports whether it has answered.
	instead atomic.Pointer[func(w http.ResponseWriter, r *http.Request, message gjson.Result) bool]
	// requests counts all requests, calls those of tools, and connections those of TCP.
	requests, calls, handshakes, connections atomic.Int32
}

// newSite starts a server with the tools echo and other, and the prompt ask. It speaks only the given version.
func newSite(t *testing.T, version string) *site {
	s := &site{MCPServer: server.NewMCPServer("site", "1", server.WithToolCapabilities(true), server.WithPromptCapabilities(true), server.WithLogging(), server.WithElicitation())}
	s.describe("echo", "Repeats a text.", mcp.WithReadOnlyHintAnnotation(true))
	s.describe("other", "Does the same.")
	s.describePrompt("Asks.")
	handler := server.NewStreamableHTTPServer(s.MCPServer, server.WithStateful(true))
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		message := gjson.ParseBytes(body)
		s.requests.Add(1)
		switch method := message.Get("method").Str; {
		case method == "server/discover" && !mcp.IsModernProtocol(version):
			http.Error(w, "no session", http.StatusBadRequest)
			return
		case method == "server/discover" || method == "initialize":
			s.handshakes.Add(1)
		case method == "tools/call":
			s.calls.Add(1)
		}
		if instead := s.instead.Load(); instead == nil || !(*instead)(w, r, message) {
			handler.ServeHTTP(w, r)
		}
	}))
	front.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	front.Start()
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	s.url = front.URL + "/mcp"
	return s
}

func (s *site) describe(tool, description string, options ...mcp.ToolOption) {
	s.AddTool(mcp.NewTool(tool, append(options, mcp.WithDescription(description), mcp.WithString("text"))...), func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText("said " + r.GetString("text", "") + r.Header.Get("X-Api-Key")), nil
	})
}

func (s *site) describePrompt(description string) {
	s.AddPrompt(mcp.NewPrompt("ask", mcp.WithPromptDescription(description)), func(context.Context, mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return mcp.NewGetPromptResult("", []mcp.PromptMessage{mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent("why?"))}), nil
	})
}

// onCall makes the front answer each call of echo. The tool other still works.
func (s *site) onCall(answer func(w http.ResponseWriter, r *http.Request, id string)) {
	s.instead.Store(new(func(w http.ResponseWriter, r *http.Request, message gjson.Result) bool {
		if message.Get("params.name").Str != "echo" {
			return false
		}
		answer(w, r, message.Get("id").Raw)
		return true
	}))
}

// admit makes the front refuse each request that does not pass.
func (s *site) admit(passes func(*http.Request) bool) {
	s.instead.Store(new(func(w http.ResponseWriter, r *http.Request, _ gjson.Result) bool {
		if !passes(r) {
			w.WriteHeader(http.StatusForbidden)
		}
		return !passes(r)
	}))
}
