package hints_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// serveRemote starts an MCP server that takes the key "right". The header X-Edition is part of its tool's description.
func serveRemote(t *testing.T) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "right" {
			http.Error(w, "no such key", http.StatusForbidden)
			return
		}
		s := server.NewMCPServer("far", "1")
		s.AddTool(mcp.NewTool("hi", mcp.WithDescription("Edition "+r.Header.Get("X-Edition"))), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultText("hello"), nil
		})
		server.NewStreamableHTTPServer(s, server.WithStateLess(true)).ServeHTTP(w, r)
	}))
	t.Cleanup(site.Close)
	return site.Listener.Addr().String()
}
