package protocol

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/runtime"
)

// readable puts content of a kind that is newer than the client into a kind that it knows.
func (c client) readable(part runtime.Content) runtime.Content {
	switch {
	case c.version == "":
	case part.Type == "resource_link" && c.version < mcp.ProtocolVersion20250618:
		return runtime.Content{Type: "text", Text: strings.TrimSpace(part.Name + ": " + part.URI + "\n" + part.Description)}
	case part.Type == "audio" && c.version < mcp.ProtocolVersion20250326:
		return runtime.Content{Type: "resource", Resource: encode(map[string]any{"uri": "halter:audio", "mimeType": part.MIMEType, "blob": part.Data})}
	}
	return part
}

var completeFields = sync.OnceValue(func() []byte {
	return encode(map[string]any{"resultType": mcp.ResultTypeComplete, "_meta": map[string]any{mcp.MetaKeyServerInfo: serverInfo}})
})

// withResultFields adds what each result carries from 2026-07-28 on. One that needs other values sets both
// fields itself, and encoding then puts _meta first.
func withResultFields(result json.RawMessage) json.RawMessage {
	if bytes.HasPrefix(result, []byte(`{"_meta":`)) {
		return result
	}
	return joined(result, completeFields())
}

// withCacheHints says that a result is the caller's own and may change at any time.
func (c client) withCacheHints(result json.RawMessage) json.RawMessage {
	if result == nil || !c.modern() {
		return result
	}
	return joined(result, []byte(`{"ttlMs":0,"cacheScope":"private"}`))
}

func cacheable(serve method) method {
	return func(ctx context.Context, r *request) (json.RawMessage, error) {
		result, err := serve(ctx, r)
		return r.client.withCacheHints(result), err
	}
}

// joined merges two encoded objects that are not empty and have no field in common.
func joined(a, b []byte) []byte { return slices.Concat(a[:len(a)-1], []byte(","), b[1:]) }
