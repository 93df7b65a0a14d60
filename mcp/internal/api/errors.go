package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// Invalid returns an error with the status 400. next is its hint.
func Invalid(next, format string, args ...any) error {
	return echo.NewHTTPError(http.StatusBadRequest, fmt.Sprintf(format, args...)+"\nhint: "+next)
}

// WithStatus gives an error its HTTP status. The text of an unexpected error goes only to the log, because it may
// name the server's files or database.
func WithStatus(err error) *echo.HTTPError {
	switch refusal, ok := errors.AsType[*echo.HTTPError](err); {
	case ok:
		return refusal
	case errors.Is(err, runtime.ErrNotFound):
		return echo.NewHTTPError(http.StatusNotFound, hint.Text(err))
	case errors.Is(err, runtime.ErrDenied):
		return echo.NewHTTPError(http.StatusForbidden, hint.Text(err))
	case errors.Is(err, runtime.ErrInvalid):
		return echo.NewHTTPError(http.StatusBadRequest, hint.Text(err))
	case errors.Is(err, runtime.ErrConflict) || errors.Is(err, agent.ErrNoModel):
		return echo.NewHTTPError(http.StatusConflict, hint.Text(err))
	case errors.Is(err, budget.ErrExhausted):
		return echo.NewHTTPError(http.StatusTooManyRequests, hint.Text(err))
	case errors.Is(err, context.Canceled):
		return echo.NewHTTPError(http.StatusServiceUnavailable, "the request was cancelled")
	}
	return echo.NewHTTPError(http.StatusServiceUnavailable, "the server cannot do this now; its log says why").SetInternal(err)
}

// Owns reports whether a request is for the REST API or a webhook, whose errors are sent with [Refuse].
func Owns(c echo.Context) bool {
	path := c.Request().URL.Path + "/"
	return strings.HasPrefix(path, "/api/") || strings.HasPrefix(path, hooksPrefix)
}

// Explain splits an error's text into what failed and the hint, which may be empty.
func Explain(refusal *echo.HTTPError) (message, next string) {
	message, next, _ = strings.Cut(fmt.Sprint(refusal.Message), "\nhint: ")
	return message, next
}

// Refuse answers with an error's message and hint.
func Refuse(c echo.Context, refusal *echo.HTTPError) error {
	message, next := Explain(refusal)
	if errors.Is(refusal, echo.ErrNotFound) || errors.Is(refusal, echo.ErrMethodNotAllowed) {
		message = fmt.Sprintf("there is no route for %.20s at this path", c.Request().Method)
	}
	if refusal.Code == http.StatusTooManyRequests || refusal.Code >= http.StatusInternalServerError {
		next = cmp.Or(next, "try again later")
	}
	return send(c, refusal.Code, struct {
		Message string `json:"message"`
		Hint    string `json:"hint"`
	}{message, cmp.Or(next, "see "+prefix+"/openapi.json")})
}
