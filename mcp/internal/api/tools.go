package api

import (
	"context"
	"encoding/json"

	"github.com/halter/halter/runtime"
)

func listTools(_ context.Context, r request) (any, error) {
	return map[string]any{"tools": append([]runtime.Tool{}, r.session.Tools()...)}, nil
}

func callTool(ctx context.Context, r request) (any, error) {
	arguments := []byte("{}")
	if r.Request().ContentLength != 0 {
		var err error
		if arguments, err = r.body(); err != nil {
			return nil, err
		}
	}
	if !json.Valid(arguments) || arguments[0] != '{' {
		return nil, Invalid(`send the tool's arguments, such as {"file_path": "notes.md"}`, "the body is not a JSON object")
	}
	result, err := r.session.Call(ctx, runtime.Request{Name: r.param("name"), Arguments: arguments})
	if err != nil {
		return nil, err
	}
	return struct {
		*runtime.Result
		Approval string `json:"approval,omitempty"`
	}{result, result.Approval}, nil
}
