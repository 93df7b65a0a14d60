package jsnative

import (
	"bytes"
	"context"
)

// CallTool names the host function that calls another tool.
const CallTool = "call_tool"

func init() {
	define("tools.call", func(c *Call, _ struct{}, input []byte) (any, error) {
		size := int64(requestCost + len(input))
		if err := c.Borrow(c.Context(), size); err != nil {
			return nil, err
		}
		host, call, input := c.Host, c.Tools(), bytes.Clone(input)
		return Background(func(ctx context.Context) (any, error) {
			defer host.Return(size)
			result, err := call(ctx, input)
			return Text(result), err
		}), nil
	})
}
