package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
)

// grace is how long halter waits for what a server should do at once, such as to answer a ping.
const grace = 2 * time.Second

// request sends one request, and waits for its result. A JSON-RPC error is a [callerr.ServerError]. If ctx ends first,
// the server is told to stop.
func (c *connection) request(ctx context.Context, method string, params rawjson.Object, header http.Header) (json.RawMessage, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	encoded := json.RawMessage("{}")
	if params != nil {
		encoded = params.JSON()
	}
	request := transport.JSONRPCRequest{JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(c.ids.Add(1)), Method: method, Params: encoded}
	if c.modern && c.streamable {
		request.Header = http.Header{}
		maps.Copy(request.Header, header)
		for name, value := range mcp.StandardHeaders(c.hello.ProtocolVersion, mcp.MCPMethod(method), encoded) {
			request.Header.Set(name, value)
		}
	}
	response, err := until(ctx, func() (*transport.JSONRPCResponse, error) { return c.transport.SendRequest(ctx, request) })
	switch {
	case err != nil:
		if ctx.Err() != nil && (!c.modern || !c.streamable) { // For a modern server on HTTP, the end of the stream says it.
			c.withdraw(ctx, request.ID)
		}
		return nil, c.whyFailed(ctx, err)
	case response.ID.String() != request.ID.String() && !response.ID.IsNil():
		return nil, broke(errors.New("the server answered another request than the one that it was sent"))
	case response.Error != nil:
		refusal := &callerr.ServerError{Code: response.Error.Code, Message: printable.Text(fmt.Sprintf("%.16000s", response.Error.Message))}
		if response.Error.Data != nil { // The gate redacts only an error's text.
			refusal.Data = rawjson.Redact(c.latestCall().Client.Scrubber, rawjson.Of(response.Error.Data))
		}
		return nil, refusal
	case rawjson.ObjectOrNil(response.Result) == nil:
		return nil, broke(fmt.Errorf("the server answered %s with neither a result nor an error", method))
	}
	return response.Result, nil
}

// until runs send, but returns as soon as ctx ends. mcp-go cannot give up a write to a process that does not read.
func until[T any](ctx context.Context, send func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := send()
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

func (c *connection) notify(ctx context.Context, method string, params map[string]any) error {
	notification := mcp.JSONRPCNotification{
		JSONRPC: mcp.JSONRPC_VERSION, Notification: mcp.Notification{Method: method, Params: mcp.NotificationParams{AdditionalFields: params}},
	}
	if _, err := until(ctx, func() (any, error) { return nil, c.transport.SendNotification(ctx, notification) }); err != nil {
		return c.whyFailed(ctx, err)
	}
	return nil
}

// withdraw tells the server that a request is no longer wanted. The server need not listen, so errors are ignored.
func (c *connection) withdraw(ended context.Context, id mcp.RequestId) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ended), grace)
	defer cancel()
	if c.alive.Err() == nil {
		_ = c.notify(ctx, string(mcp.MethodNotificationCancelled), map[string]any{"requestId": id, "reason": "the caller no longer waits"})
	}
}

// replaceIfHung ends the connection unless the server still answers. A server that is only slow at one call keeps its
// state, and its other calls.
func (c *connection) replaceIfHung() {
	if c.alive.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.alive, grace)
	defer cancel()
	method, params := mcp.MethodPing, rawjson.Object{}
	if c.modern {
		method, params["_meta"] = mcp.MethodServerDiscover, c.ownMeta().JSON()
	}
	if _, err := c.request(ctx, string(method), params, nil); err != nil && !refused(err) {
		c.end(broke(errors.New("the server has stopped answering")))
	}
}

// ownMeta returns what a modern server must be told in every request.
func (c *connection) ownMeta() rawjson.Object {
	return rawjson.Object{
		mcp.MetaKeyProtocolVersion:    rawjson.Of(c.hello.ProtocolVersion),
		mcp.MetaKeyClientInfo:         rawjson.Of(clientInfo),
		mcp.MetaKeyClientCapabilities: json.RawMessage(c.slot.capabilities),
	}
}

func lacksMethod(err error) bool {
	refusal, ok := errors.AsType[*callerr.ServerError](err)
	return ok && refusal.Code == mcp.METHOD_NOT_FOUND
}

// refused reports whether err is the server's own answer, which shows that the connection works.
func refused(err error) bool {
	_, ok := errors.AsType[*callerr.ServerError](err)
	return ok
}
