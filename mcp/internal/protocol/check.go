package protocol

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/runtime"
)

// These are the names that MCP defines for the members of a request, and of its params.
var (
	envelopeNames  = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	parameterNames = []string{
		"_meta", "argument", "arguments", "capabilities", "clientInfo", "context", "cursor", "inputResponses",
		"level", "message", "name", "notifications", "progress", "progressToken", "protocolVersion", "reason",
		"ref", "requestId", "requestState", "task", "taskId", "total", "uri",
	}
)

// check refuses a request whose headers, envelope or version are wrong. Otherwise it returns the sender.
func (c *Conn) check(m *Message, header http.Header) (client, *failure) {
	if refusal := cmp.Or(checkHeaders(m, header), checkEnvelope(m)); refusal != nil {
		return client{}, refusal
	} else if !mcp.IsModernProtocol(m.Version) {
		return c.peer.client(), nil
	}
	sender := client{version: m.Version}
	m.readMeta(mcp.MetaKeyLogLevel, &sender.level)
	if !m.readMeta(mcp.MetaKeyClientCapabilities, &sender.capabilities) {
		return client{}, &failure{Code: mcp.INVALID_PARAMS, Message: "the request's _meta lacks a valid " + mcp.MetaKeyClientCapabilities}
	} else if !mcp.IsValidProtocolVersion(m.Version) {
		unsupported := mcp.UnsupportedProtocolVersionError{Version: m.Version, Supported: mcp.ValidProtocolVersions}
		return client{}, new(failure(unsupported.JSONRPCError().Error))
	}
	c.declare(sender.capabilities)
	return sender, nil
}

func checkEnvelope(m *Message) *failure {
	whole := gjson.ParseBytes(m.raw)
	if _, isText := m.JSONRPC.(string); !isText && m.JSONRPC != nil {
		return &failure{Code: mcp.PARSE_ERROR, Message: `the member jsonrpc must be the string "2.0"`}
	} else if refusal := cmp.Or(checkNames(whole, envelopeNames), checkNames(whole.Get("params"), parameterNames)); refusal != nil {
		return refusal
	} else if m.JSONRPC != mcp.JSONRPC_VERSION {
		return &failure{Code: mcp.INVALID_REQUEST, Message: `the member jsonrpc must be "2.0"`}
	} else if m.Result != nil && string(m.Result) != "null" {
		return &failure{Code: mcp.INVALID_REQUEST, Message: "a request cannot have a result"}
	}
	return nil
}

// checkNames refuses an object in which a defined name is repeated, or is written in another letter case.
// Parsers disagree on such an object, so a proxy could see a different request from the one that runs.
func checkNames(object gjson.Result, defined []string) *failure {
	seen := make([]bool, len(defined))
	for key := range object.ForEach {
		i := slices.IndexFunc(defined, func(name string) bool { return strings.EqualFold(name, key.Str) })
		switch {
		case i < 0:
		case key.Str != defined[i]:
			return &failure{Code: mcp.INVALID_REQUEST, Message: fmt.Sprintf("the member %q must be spelled %q", key.Str, defined[i])}
		case seen[i]:
			return &failure{Code: mcp.INVALID_REQUEST, Message: fmt.Sprintf("the member %q is repeated", key.Str)}
		default:
			seen[i] = true
		}
	}
	return nil
}

// checkHeaders makes sure that a proxy which routes by the headers saw the request that will run.
func checkHeaders(m *Message, header http.Header) *failure {
	if header == nil {
		return nil
	}
	named, sent := m.Version, header.Get(mcp.HeaderProtocolVersion)
	switch {
	case !mcp.IsModernProtocol(named) && !mcp.IsModernProtocol(sent):
		return nil
	case named == "":
		return &failure{Code: mcp.INVALID_PARAMS, Message: "the request's _meta lacks " + mcp.MetaKeyProtocolVersion}
	case named != sent:
		return &failure{Code: mcp.HEADER_MISMATCH, Message: "the header " + mcp.HeaderProtocolVersion + " must repeat the version in the request's _meta"}
	}
	name := func() (string, bool) { return m.target(), true }
	if err := mcp.ValidateStandardHeadersFunc(header.Get, named, m.Method, name); err != nil && mcp.IsValidProtocolVersion(named) {
		return &failure{Code: mcp.HEADER_MISMATCH, Message: err.Error()}
	}
	return nil
}

// checkParamHeaders does what checkHeaders does, for the arguments that a tool's schema marks with x-mcp-header.
func (r *request) checkParamHeaders(ctx context.Context) error {
	if r.header == nil || !r.client.modern() {
		return nil
	}
	tool, found := r.conn.session.ToolOf(runtime.Request{Name: r.Params.Name})
	if !found || !bytes.Contains(tool.InputSchema, []byte(`"x-mcp-header"`)) || tool.Name != r.Params.Name {
		return nil
	}
	lookup := func(name string) (string, bool) { return r.header.Get(name), len(r.header.Values(name)) > 0 }
	return r.whileDecoded(ctx, func() error {
		params := encode(map[string]any{"arguments": r.Params.Arguments})
		if err := mcp.ValidateParamHeadersLookup(lookup, &mcp.Tool{RawInputSchema: tool.InputSchema}, params); err != nil {
			return &failure{Code: mcp.HEADER_MISMATCH, Message: err.Error()}
		}
		return nil
	})
}
