package streamable

import (
	"context"
	"fmt"

	"github.com/labstack/echo/v4"
)

// Events answers a request that is not MCP with server-sent events, if it accepts them. An event
// without an id leaves the client's last one as it is. Once they have begun, an error can only end them.
func Events(ctx context.Context, c echo.Context, produce func(ctx context.Context, send func(id, kind string, data []byte) error) error) (accepted bool, _ error) {
	ctx, s := newStream(ctx, c)
	defer s.close()
	if !s.accepted {
		return false, nil
	} else if err := s.open(); err != nil {
		return true, err
	}
	return true, produce(ctx, func(id, kind string, data []byte) error {
		if id != "" {
			id = "id: " + id + "\n"
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.event(fmt.Appendf(nil, "%sevent: %s\ndata: %s\n\n", id, kind, data))
	})
}
