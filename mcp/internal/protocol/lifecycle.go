package protocol

import (
	"context"
	"net/http"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/halter/halter/internal/version"
)

const serverName = "halter"

var serverInfo = mcp.Implementation{Name: serverName, Version: version.Number}

// lifecycle answers the handshake, discovery, ping, the log level, resource subscriptions and
// unknown methods. Its state is in each connection's peer.
var lifecycle = sync.OnceValue(func() *server.MCPServer {
	return server.NewMCPServer(serverName, version.Number,
		server.WithToolCapabilities(true), server.WithPromptCapabilities(true), server.WithResourceCapabilities(true, true),
		server.WithCompletions(), server.WithLogging())
})

// delegate has mcp-go answer a request that does not lead to the harness.
func (c *Conn) delegate(ctx context.Context, m *Message, header http.Header) *Reply {
	state := &c.peer
	if c.shared {
		state = &peer{}
	}
	if refusal := checkHeaders(m, header); refusal != nil {
		return refusal
	}
	response := lifecycle().HandleMessage(lifecycle().WithContext(ctx, state), m.raw)
	if result, ok := response.(mcp.JSONRPCResponse); ok && (m.Method == mcp.MethodInitialize || m.Method == mcp.MethodServerDiscover) {
		if text := c.session.Instructions(ctx); text != "" {
			return success(m.ID, withFields(encode(result.Result), map[string]any{"instructions": text}))
		}
	}
	return replyOf(m, response)
}

func replyOf(m *Message, response mcp.JSONRPCMessage) *Reply {
	switch response := response.(type) {
	case mcp.JSONRPCResponse:
		return success(m.ID, encode(response.Result))
	case mcp.JSONRPCError:
		return (&failure{Code: response.Error.Code, Message: response.Error.Message, Data: response.Error.Data}).reply(m.ID)
	}
	return Refusal(m.ID, mcp.INVALID_REQUEST, "a request cannot have a result")
}
