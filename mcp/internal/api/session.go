package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/home/store"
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

func listPlugins(_ context.Context, r request) (any, error) {
	return map[string]any{"plugins": append([]runtime.Plugin{}, r.session.Plugins()...)}, nil
}

func listSandboxes(ctx context.Context, r request) (any, error) {
	all, err := r.session.Sandboxes(ctx)
	return map[string]any{"sandboxes": all}, err
}

func listApprovals(ctx context.Context, r request) (any, error) {
	all, err := r.session.Approvals(ctx)
	return map[string]any{"approvals": all}, err
}

func showApproval(ctx context.Context, r request) (any, error) {
	all, err := r.session.Approvals(ctx)
	if err != nil {
		return nil, err
	}
	id := r.param("id")
	if i := slices.IndexFunc(all, func(a runtime.Approval) bool { return a.ID == id }); i >= 0 {
		return all[i], nil
	}
	return nil, echo.NewHTTPError(http.StatusNotFound, fmt.Sprintf("there is no approval %.40q; it may have been used, or have expired\nhint: see those that wait at %s/approvals", id, prefix))
}

func decide(to string) func(context.Context, request) (any, error) {
	return func(ctx context.Context, r request) (any, error) {
		if r.QueryParams().Has("if") {
			return r.session.DecideIf(ctx, r.param("id"), r.QueryParam("if"), to)
		}
		return r.session.Decide(ctx, r.param("id"), to == store.Allowed)
	}
}

func listAudit(ctx context.Context, r request) (any, error) {
	filter := runtime.AuditFilter{User: r.QueryParam("user"), Tool: r.QueryParam("tool"), Outcome: r.QueryParam("outcome")}
	if err := cmp.Or(r.timestamp("since", &filter.Since), r.timestamp("until", &filter.Until), r.number("before", &filter.Before), r.limit(&filter.Limit)); err != nil {
		return nil, err
	}
	records, err := r.session.Audit(ctx, filter)
	return map[string]any{"records": records}, err
}

func listMemories(ctx context.Context, r request) (any, error) {
	found, err := r.session.Memories(ctx, r.QueryParam("path"), r.QueryParam("after"))
	return map[string]any{"memories": found}, err
}

func listMemoryVersions(ctx context.Context, r request) (any, error) {
	var before int64
	if err := cmp.Or(r.require("path"), r.number("before", &before)); err != nil {
		return nil, err
	}
	found, err := r.session.MemoryHistory(ctx, r.QueryParam("path"), before)
	return map[string]any{"memories": found}, err
}

func showMemoryVersion(ctx context.Context, r request) (any, error) {
	var version int64
	if err := cmp.Or(r.require("path"), r.require("version"), r.number("version", &version)); err != nil {
		return nil, err
	}
	return r.session.MemoryVersion(ctx, r.QueryParam("path"), version)
}
