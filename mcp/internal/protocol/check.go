package protocol

import (
	"bytes"
	"context"
	"net/http"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/halter/halter/internal/version"
)

// checker has no capabilities, so each request that passes mcp-go's checks ends in its hook for
// errors, with what the checks learnt, and before any parameters are decoded.
var checker = sync.OnceValue(func() *server.MCPServer {
	hooks := &server.Hooks{}
	hooks.AddOnError(func(ctx context.Context, _ any, _ mcp.MCPMethod, _ any, _ error) {
		if passed, ok := ctx.Value(passedKey{}).(**server.RequestProtocolInfo); ok {
			*passed = server.RequestProtocolInfoFromContext(ctx)
		}
	})
	return server.NewMCPServer(serverName, version.Number, server.WithHooks(hooks))
})

type passedKey struct{}

// check refuses a request whose envelope, member names, version or headers are wrong.
func check(ctx context.Context, m *Message, header http.Header) (*server.RequestProtocolInfo, *Reply) {
	if refusal := checkHeaders(m, header); refusal != nil {
		return nil, refusal
	}
	var passed *server.RequestProtocolInfo
	response := checker().HandleMessage(context.WithValue(context.WithoutCancel(ctx), passedKey{}, &passed), m.raw)
	switch {
	case passed == nil:
		return nil, replyOf(m, response)
	case m.Params.wrong != nil:
		return nil, Refusal(m.ID, mcp.INVALID_PARAMS, m.Params.wrong.Error())
	}
	return passed, nil
}

// checkHeaders makes sure that a proxy which routes by the headers saw the request that will run.
func checkHeaders(m *Message, header http.Header) *Reply {
	if header == nil {
		return nil
	}
	named, sent := m.Version, header.Get(mcp.HeaderProtocolVersion)
	switch {
	case !mcp.IsModernProtocol(named) && !mcp.IsModernProtocol(sent):
		return nil
	case named == "":
		return Refusal(m.ID, mcp.INVALID_PARAMS, "the request's _meta lacks "+mcp.MetaKeyProtocolVersion)
	case named != sent:
		return Refusal(m.ID, mcp.HEADER_MISMATCH, "the header "+mcp.HeaderProtocolVersion+" must repeat the version in the request's _meta")
	}
	name := func() (string, bool) { return m.target(), true }
	if err := mcp.ValidateStandardHeadersFunc(header.Get, named, m.Method, name); err != nil && mcp.IsValidProtocolVersion(named) {
		return Refusal(m.ID, mcp.HEADER_MISMATCH, err.Error())
	}
	return nil
}

// checkParamHeaders does the same for the arguments that a tool's schema marks with x-mcp-header.
func (r *request) checkParamHeaders() error {
	if r.header == nil || !r.client.modern() {
		return nil
	}
	for _, tool := range r.conn.session.Tools() {
		if tool.Name != r.Params.Name || !bytes.Contains(tool.InputSchema, []byte(`"x-mcp-header"`)) {
			continue
		}
		lookup := func(name string) (string, bool) { return r.header.Get(name), len(r.header.Values(name)) > 0 }
		params := encode(map[string]any{"arguments": r.Params.Arguments})
		if err := mcp.ValidateParamHeadersLookup(lookup, &mcp.Tool{RawInputSchema: tool.InputSchema}, params); err != nil {
			return &failure{Code: mcp.HEADER_MISMATCH, Message: err.Error()}
		}
	}
	return nil
}
