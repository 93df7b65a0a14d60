package guest

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/wasm"
)

// callTool makes an inner call, and returns its result in MCP's JSON. Any goroutine may call it. The guest's clock stands
// still meanwhile, because the other tool has a time limit of its own.
func (h *host) callTool(ctx context.Context, input []byte) ([]byte, error) {
	var call struct {
		Name      string
		Arguments json.RawMessage
	}
	if json.Unmarshal(input, &call) != nil {
		return nil, errors.New("a call of a tool needs a name, and an object of arguments")
	}
	defer wasm.Pause(ctx)()
	result, err := h.CallTool(h.span.Into(ctx), call.Name, call.Arguments)
	if err != nil {
		return nil, errors.New(hint.Text(err))
	}
	return result, nil
}
