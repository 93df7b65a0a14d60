// Embed serves halter's tools over MCP on stdio, with one of its own behind the same gate. Give it
// the path of runtime/halter-shim, built for Linux, and Bash works too:
//
//	CGO_ENABLED=0 GOOS=linux go build -o shim ./runtime/halter-shim
//	go run ./examples/embed ./shim
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/halter/halter/mcp"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

var orders = map[int]string{1001: "shipped", 1002: "waiting for payment"}

var orderStatus = runtime.NativeTool{
	Tool: plugins.Tool{
		Name:        "order_status",
		Description: "Look up the status of an order.",
		InputSchema: json.RawMessage(`{"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}`),
	},
	ReadOnly: true,
	Run: func(_ context.Context, call runtime.NativeCall) (*runtime.Result, error) {
		var in struct{ Number int }
		if err := json.Unmarshal(call.Arguments, &in); err != nil {
			return nil, err
		}
		status, ok := orders[in.Number]
		if !ok {
			return nil, fmt.Errorf("there is no order %d", in.Number)
		}
		return &runtime.Result{Content: []runtime.Content{{Type: "text", Text: status}}}, nil
	},
}

func main() {
	if err := serve(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context) error {
	options := runtime.Options{Tools: []runtime.NativeTool{orderStatus}}
	if len(os.Args) > 1 {
		options.Shim = func(string) ([]byte, error) { return os.ReadFile(os.Args[1]) }
	}
	harness, err := runtime.Open(options)
	if err != nil {
		return err
	}
	session, err := harness.Session(ctx, runtime.SessionOptions{})
	if err == nil {
		err = errors.Join(mcp.ServeStdio(ctx, session, os.Stdin, os.Stdout), session.Close())
	}
	return errors.Join(err, harness.Close())
}
