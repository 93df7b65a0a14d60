package streamable

import (
	"context"
	"fmt"

	"github.com/labstack/echo/v4"
)

// A SendEvent sends one server-sent event. One without an id leaves the client's last id as it is.
type SendEvent func(id, kind string, data []byte) error

// Events answers a request that is not MCP with server-sent events, if it accepts them. They end
// when serving does. Once they have begun, an error can only end them.
func Events(ctx, serving context.Context, c echo.Context, produce func(context.Context, SendEvent) error) (accepted bool, _ error) {
	ctx, s := newStream(ctx, c)
	defer s.close()
	if !s.accepted {
		return false, nil
	} else if err := s.open(); err != nil {
		return true, err
	}
	// A client that loses the stream takes it up again, at another replica if this one is stopping.
	defer context.AfterFunc(serving, s.cancel)()
	return true, produce(ctx, func(id, kind string, data []byte) error {
		if id != "" {
			id = "id: " + id + "\n"
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.event(fmt.Appendf(nil, "%sevent: %s\ndata: %s\n\n", id, kind, data))
	})
}
