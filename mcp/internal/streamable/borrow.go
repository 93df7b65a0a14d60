package streamable

import (
	"context"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/mcp/internal/auth"
	"github.com/halter/halter/runtime"
)

// Borrow lends a request that is not MCP the session which its caller has in a workspace outside any
// MCP session: the credential's own, unless it is named. The context ends with the request, the
// session or the credential.
func (all *Sessions) Borrow(c echo.Context, workspace, name string, use func(context.Context, *runtime.Session) error) error {
	at, err := addressOf(c, workspace, name)
	if err != nil {
		return err
	}
	s, err := all.use(c.Request().Context(), at, false)
	if err != nil {
		return err
	}
	defer all.release(s)
	ctx, leave, ok := s.conn.Hold(c.Request().Context())
	if !ok {
		return errShuttingDown
	}
	defer leave()
	ctx, stop := untilRevoked(ctx, c)
	defer stop()
	return use(ctx, s.runtime)
}

func untilRevoked(ctx context.Context, c echo.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	revoked := auth.CallerOf(c).Revoked
	go func() {
		defer cancel()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(heartbeat):
				if revoked(ctx) {
					return
				}
			}
		}
	}()
	return ctx, cancel
}
