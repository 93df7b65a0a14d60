package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/agent/trigger"
	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/mcp/internal/httpio"
)

// hooksPrefix goes before a webhook's name.
const hooksPrefix = "/hooks/"

// MountHooks adds the triggers' webhooks. They take no token, since each delivery is signed.
func MountHooks(router *echo.Echo, server Server, site echo.MiddlewareFunc) {
	// All senders share one user's part of the memory. No real user has this name.
	memory := httpio.HoldMemory(trigger.MaxDelivery, func(echo.Context) budget.Owner { return budget.Owner{User: hooksPrefix} })
	router.Any(hooksPrefix+":name", server.deliver, site, memory)
}

func (s Server) deliver(c echo.Context) error {
	if c.Request().Method != http.MethodPost {
		c.Response().Header().Set(echo.HeaderAllow, http.MethodPost)
		return echo.NewHTTPError(http.StatusMethodNotAllowed, "a webhook takes only POST\nhint: enter this address as a webhook at GitHub or GitLab")
	}
	receipt, err := s.Runs.Triggers().Deliver(c.Request().Context(), c.Param("name"), c.Request())
	if refusal, ok := errors.AsType[trigger.Refusal](err); ok {
		return echo.NewHTTPError(refusal.Status, hint.Text(err))
	} else if err != nil {
		return echo.NewHTTPError(http.StatusServiceUnavailable, "the server cannot take the delivery now; its log says why").SetInternal(err)
	} else if receipt.Outcome == trigger.Started || receipt.Outcome == trigger.Waiting {
		return send(c, http.StatusAccepted, receipt)
	}
	return send(c, http.StatusOK, receipt)
}

func listTriggers(ctx context.Context, r request) (any, error) {
	all, err := r.runs().Triggers(ctx)
	for i := range all {
		if all[i].Problem != "" { // the text may name the server's files or database
			all[i].Problem = "a run cannot start; the server's log says why"
		}
	}
	return map[string]any{"triggers": all}, err
}
