package mcp

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/halter/halter/internal/signals"
	"github.com/halter/halter/mcp/internal/api"
)

// traceAPI gives a request to the REST API a span. It has the route, and never the path or the query.
// It comes after the check of the token, so that a stranger cannot fill the collector.
func traceAPI(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if !signals.Tracing() || !strings.HasPrefix(c.Path(), api.Prefix) {
			return next(c)
		}
		r := c.Request()
		ctx := r.Context()
		if parent := signals.Remote(r.Header.Get("Traceparent")); parent.IsValid() {
			ctx = trace.ContextWithRemoteSpanContext(ctx, parent)
		}
		name, method := signals.Method(r.Method)
		ctx, span := signals.Start(ctx, name+" "+c.Path(), trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(method, attribute.String("http.route", c.Path())))
		defer span.End()
		c.SetRequest(r.WithContext(ctx))

		err := next(c)
		status := c.Response().Status
		if refusal, ok := errors.AsType[*echo.HTTPError](err); ok && !c.Response().Committed {
			status = refusal.Code
		} else if err != nil && !c.Response().Committed {
			status = http.StatusInternalServerError
		}
		if span.Set(attribute.Int("http.response.status_code", status)); status >= http.StatusInternalServerError {
			span.Fail(strconv.Itoa(status))
		}
		return err
	}
}
