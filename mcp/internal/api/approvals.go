package api

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/runtime"
)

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

func decide(allow bool) func(context.Context, request) (any, error) {
	return func(ctx context.Context, r request) (any, error) { return r.session.Decide(ctx, r.param("id"), allow) }
}
