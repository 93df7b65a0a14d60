package api

import (
	"context"

	"github.com/halter/halter/runtime"
)

func listPlugins(_ context.Context, r request) (any, error) {
	return map[string]any{"plugins": append([]runtime.Plugin{}, r.session.Plugins()...)}, nil
}

func listSandboxes(ctx context.Context, r request) (any, error) {
	all, err := r.session.Sandboxes(ctx)
	return map[string]any{"sandboxes": all}, err
}
