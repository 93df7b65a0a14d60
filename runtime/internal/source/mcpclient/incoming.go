package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/relay"
)

// This file serves what a server sends on its own: notifications and questions.

// A flood counts what a server sends besides answers.
type flood struct {
	mu    sync.Mutex
	since time.Time
	bytes int64
}

const (
	floodPeriod = 10 * time.Second
	// messageCost is added to the size of each message, so that very many short ones count as a flood too.
	messageCost = 64
	// leastFlood keeps a small limit on results from making ordinary logs a flood.
	leastFlood = 4 << 20
)

// tolerates counts a message that is not an answer, and ends the connection if there are too many.
func (c *connection) tolerates(size int) bool {
	f, limit := &c.flood, max(c.limits.Output, leastFlood)
	f.mu.Lock()
	defer f.mu.Unlock()
	if now := time.Now(); now.Sub(f.since) > floodPeriod {
		f.since, f.bytes = now, 0
	}
	if f.bytes += int64(size) + messageCost; f.bytes > int64(limit) {
		c.end(fmt.Errorf("%w: its server sent more than %v in %v, besides its answers", callerr.ErrOutput, limit, floodPeriod))
	}
	return c.alive.Err() == nil
}

// heard passes on a notification of the server.
func (c *connection) heard(notification mcp.JSONRPCNotification) {
	data := rawjson.Of(notification.Params.AdditionalFields)
	params, _ := rawjson.Parse(data) // It was just encoded from an object.
	if !c.tolerates(len(notification.Method) + len(data)) {
		return
	}
	// Only progress says which call it belongs to. The rest goes to the newest call, which is the same user's.
	match := func(*exchange) bool { return true }
	switch notification.Method {
	case relay.ResourceUpdated:
		c.slot.subscriptions.announce(params)
		return
	case acknowledged:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.confirmListening()
		return
	case relay.Progress:
		match = func(x *exchange) bool { return x.token == params.Text("progressToken") }
	case relay.ToolListChanged, relay.PromptListChanged:
		c.pin.changed(notification.Method)
	}
	if x := c.find(match); x != nil {
		x.tell(notification.Method, params, len(data))
	}
}

func (x *exchange) tell(method string, params rawjson.Object, size int) {
	x.telling.Lock()
	defer x.telling.Unlock()
	if method == relay.Message {
		if x.logged += size; plugins.Size(x.logged) > x.limits.Log {
			return
		}
	}
	if x.ctx.Err() == nil {
		x.Client.Notify(x.ctx, method, params)
	}
}

// respond answers a request of a legacy server. ctx carries the call on whose stream the request came, if there is one.
// The request counts as open until deliver returns, so a server that takes no answers cannot pile them up.
func (c *connection) respond(ctx context.Context, request transport.JSONRPCRequest, deliver func(response []byte) error) {
	defer c.questions.Add(-1)
	params := rawjson.Of(request.Params)
	if c.questions.Add(1) > maxQuestions {
		c.end(broke(fmt.Errorf("the server has sent more than %d requests without taking their answers", maxQuestions)))
	}
	if !c.tolerates(len(params)) {
		return
	}
	if err := deliver(rawjson.Of(c.responseTo(ctx, request, params))); err != nil && c.alive.Err() == nil {
		c.latestCall().Client.Log(ctx, slog.LevelWarn, "the answer to a request of the server could not be sent: "+err.Error())
	}
}

func (c *connection) responseTo(ctx context.Context, request transport.JSONRPCRequest, params json.RawMessage) *transport.JSONRPCResponse {
	if request.Method == string(mcp.MethodPing) {
		return transport.NewJSONRPCResultResponse(request.ID, json.RawMessage("{}"))
	}
	if request.Method == relay.ListRoots {
		c.usesRoots.Store(true)
	}
	x := exchangeIn(ctx)
	if x == nil {
		x = c.find(func(x *exchange) bool { return x.Client.Client != nil })
	}
	answer, err := json.RawMessage(nil), errors.ErrUnsupported
	if x != nil {
		answer, err = x.forward(relay.Question{Method: request.Method, Params: params})
	}
	if request.Method == relay.ListRoots && err != nil && (x == nil || x.Client.Client == nil || x.ctx.Err() != nil) {
		c.rootsOwed.Store(true)
	}
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return transport.NewJSONRPCErrorResponse(request.ID, mcp.METHOD_NOT_FOUND, fmt.Sprintf("the client does not support %.100s", request.Method), nil)
	case err != nil:
		return transport.NewJSONRPCErrorResponse(request.ID, mcp.INTERNAL_ERROR, err.Error(), nil)
	}
	return transport.NewJSONRPCResultResponse(request.ID, answer)
}

// forward puts a question to the call's client.
func (x *exchange) forward(q relay.Question) (json.RawMessage, error) {
	params, err := rawjson.Parse(q.Params)
	if err != nil || !slices.Contains([]string{relay.Elicit, relay.Sample, relay.ListRoots}, q.Method) {
		return nil, errors.ErrUnsupported
	}
	// These two refer to requests and tasks between the server and halter.
	delete(params, "_meta")
	delete(params, "task")
	x.asking.Lock()
	defer x.asking.Unlock()
	if x.ctx.Err() != nil {
		return nil, errOver
	} else if x.asked++; x.asked > maxQuestions {
		return nil, fmt.Errorf("a call may ask up to %d questions", maxQuestions)
	}
	if q.Method == relay.ListRoots && len(x.askedForRoots) == 0 {
		x.askedForRoots <- struct{}{}
	}
	defer x.clock.pause()()
	answer, err := x.Client.Forward(x.ctx, relay.Question{Method: q.Method, Params: params.JSON()})
	if errors.Is(err, callerr.ErrDenied) {
		x.denial = err
		x.Access.NoteDenial(err)
	}
	return answer, err
}

// answerAll answers the questions that a modern server returned in place of a result.
func (x *exchange) answerAll(questions map[string]relay.Question) (rawjson.Object, error) {
	if len(questions) == 0 { // The server is busy, and wants to be asked again.
		select {
		case <-time.After(200 * time.Millisecond):
		case <-x.ctx.Done():
		}
	}
	answers := rawjson.Object{}
	for _, key := range slices.Sorted(maps.Keys(questions)) {
		answer, err := x.forward(questions[key])
		if errors.Is(err, errors.ErrUnsupported) {
			return nil, hint.With(fmt.Errorf("the server needs an answer to %.100q, which this client does not support", questions[key].Method), "use a client that does")
		} else if err != nil {
			return nil, err
		}
		answers[key] = answer
	}
	return answers, nil
}
