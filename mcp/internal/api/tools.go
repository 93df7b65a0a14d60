package api

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/halter/halter/mcp/internal/streamable"
	"github.com/halter/halter/runtime"
)

func listTools(_ context.Context, r request) (any, error) {
	return map[string]any{"tools": append([]runtime.Tool{}, r.session.Tools()...)}, nil
}

func callTool(ctx context.Context, r request) (any, error) {
	arguments := []byte("{}")
	if r.Request().ContentLength != 0 {
		body, err := streamable.ReadBody(r, r.maxBody)
		if err != nil {
			return nil, err
		}
		arguments = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	}
	if !json.Valid(arguments) || arguments[0] != '{' {
		return nil, invalid(`send the tool's arguments, such as {"file_path": "notes.md"}`, "the body is not a JSON object")
	}
	return r.session.Call(ctx, runtime.Request{Name: r.param("name"), Arguments: arguments})
}
