package mcpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
)

// maxQuestions bounds the questions of one call, and the rounds in which a modern server asks them.
const maxQuestions = 100

// An exchange is one call on a connection, with all the messages that it takes.
type exchange struct {
	*source.Call
	connection *connection
	limits     plugins.Limits
	// ctx carries the exchange, and ends with it or at its time limit.
	ctx    context.Context
	cancel context.CancelCauseFunc
	clock  clock
	// meta is the _meta of the client's request, and token the one under which the server reports progress.
	meta  rawjson.Object
	token string
	// ended is from [Process.During].
	ended func() error

	// accepted is set once a remote server has taken a request of the call itself, and not only those that prepare it.
	accepted atomic.Bool
	// mayRepeat is set if the call failed before the server began it, and a new connection may do better.
	mayRepeat bool
	// calledTool is set once the server may have got the call of a tool.
	calledTool bool

	// asking is held while the client is asked, and telling while it is notified. The call ends only when both are free.
	asking, telling sync.Mutex
	asked           int
	denial          error // of a question
	logged          int
	askedForRoots   chan struct{}
}

type exchangeKey struct{}

var (
	tokens  atomic.Int64
	errOver = errors.New("the call is over")
)

func newExchange(ctx context.Context, call *source.Call) *exchange {
	x := &exchange{Call: call, limits: call.Plugin.Limits.Or(defaultLimits), token: strconv.FormatInt(tokens.Add(1), 10)}
	x.ctx, x.cancel = context.WithCancelCause(context.WithValue(ctx, exchangeKey{}, x))
	x.askedForRoots = make(chan struct{}, 1)
	x.meta, _ = rawjson.Parse(call.Client.Meta) // If it cannot be read, nothing of it is passed on.
	x.clock.expire = func(limit time.Duration) {
		x.cancel(fmt.Errorf("%w: its server did not answer in %v", callerr.ErrTimeout, limit))
	}
	call.Vars() // A plugin with variables counts as having run, so the session tells it when its roots change.
	return x
}

// exchangeIn returns the call on whose behalf ctx was made, or nil.
func exchangeIn(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// begin tells a process that the call uses it, and reports whether the call may.
func (x *exchange) begin() (ok bool) {
	if x.connection.during == nil {
		return true
	}
	x.ended, ok = x.connection.during(x.ctx, x.Call)
	return ok
}

// finish ends the call, and words its failure, if any.
func (x *exchange) finish(err error) (notices []error, _ error) {
	x.clock.pause()
	x.cancel(errOver)
	// Whoever takes one of these locks from now on finds the context ended, and leaves the client alone.
	x.asking.Lock()
	x.telling.Lock()
	if x.denial != nil {
		notices = append(notices, x.denial)
	}
	x.telling.Unlock()
	x.asking.Unlock()
	if x.ended != nil {
		if notice := x.ended(); notice != nil {
			notices = append(notices, notice)
		}
	}
	c := x.connection
	if c == nil {
		return nil, err
	}
	defer c.release(x)
	if err == nil {
		return notices, nil
	}
	if errors.Is(err, logins.ErrNeeded) {
		c.retire() // The next login may be another account's, which needs a session of its own.
	} else if sessionExpired(err) {
		c.retire()
		x.mayRepeat = x.mayRepeat || !x.accepted.Load()
	}
	err = x.explain(err, notices)
	if errors.Is(err, callerr.ErrTimeout) {
		c.replaceIfHung()
	}
	return nil, err
}

// catchUp tells a legacy server what has changed on the client's side since the last call.
func (x *exchange) catchUp() {
	c := x.connection
	if c.modern {
		return
	}
	// Errors are left for the call itself to meet.
	if x.Client.Client != nil && c.rootsOwed.Swap(false) {
		_ = x.announceRoots()
	}
	if level := x.meta.Text(mcp.MetaKeyLogLevel); level != "" && c.hello.Capabilities.Logging != nil {
		c.mu.Lock()
		changed := c.logLevel != level
		c.logLevel = level
		c.mu.Unlock()
		if changed {
			_, _ = c.request(x.ctx, "logging/setLevel", rawjson.Object{"level": rawjson.Of(level)}, nil)
		}
	}
	x.accepted.Store(false)
}

// announceRoots tells a legacy server to ask for the roots again, and stays for that question, since only a running
// call has a client to put it to. A modern server asks in each request that needs them.
func (x *exchange) announceRoots() error {
	c := x.connection
	if c.modern || !c.usesRoots.Load() {
		return nil
	} else if err := c.notify(x.ctx, string(source.RootsChanged), nil); err != nil {
		return err
	}
	select {
	case <-x.askedForRoots:
		x.awaitQuestion()
	case <-x.ctx.Done():
	case <-time.After(grace / 4):
	}
	return nil
}

// awaitQuestion waits until the question that the client is being asked, if any, has its answer.
func (x *exchange) awaitQuestion() {
	x.asking.Lock()
	defer x.asking.Unlock()
}

// withMeta returns params with the _meta of the client's request. MCP's own keys are replaced by halter's, and the
// caller's trace context is left out.
func (x *exchange) withMeta(params rawjson.Object) rawjson.Object {
	meta := rawjson.Object{}
	for key, value := range x.meta {
		if !strings.HasPrefix(key, "io.modelcontextprotocol/") && key != "traceparent" && key != "tracestate" && key != "baggage" {
			meta[key] = value
		}
	}
	if meta["progressToken"] != nil { // Two of the user's clients may choose the same token.
		meta.Set("progressToken", x.token)
	}
	if c := x.connection; c.modern {
		maps.Copy(meta, c.ownMeta())
		if declared := x.meta[mcp.MetaKeyClientCapabilities]; declared != nil {
			meta[mcp.MetaKeyClientCapabilities] = passedOn(declared)
		}
		if level := x.meta[mcp.MetaKeyLogLevel]; level != nil {
			meta[mcp.MetaKeyLogLevel] = level
		} else {
			meta.Set(mcp.MetaKeyLogLevel, mcp.LoggingLevelInfo)
		}
	}
	all := rawjson.Object{}
	if maps.Copy(all, params); len(meta) > 0 {
		all["_meta"] = meta.JSON()
	}
	return all
}

// ask sends a request of the call. It answers the questions that a modern server returns, until there is a result.
func (x *exchange) ask(method string, params rawjson.Object, header http.Header) (json.RawMessage, error) {
	params = x.withMeta(params)
	for range maxQuestions {
		answer, err := x.connection.request(x.ctx, method, params, header)
		if err != nil || !x.connection.modern || !bytes.Contains(answer, []byte(mcp.ResultTypeInputRequired)) {
			return answer, err
		}
		var pending struct {
			ResultType    string
			InputRequests map[string]relay.Question
			RequestState  json.RawMessage
		}
		if err := json.Unmarshal(answer, &pending); err != nil {
			return nil, broke(fmt.Errorf("its answer to %s cannot be read: %w", method, err))
		} else if pending.ResultType != string(mcp.ResultTypeInputRequired) {
			return answer, nil
		}
		responses, err := x.answerAll(pending.InputRequests)
		if err != nil {
			return nil, err
		}
		params = maps.Clone(params)
		delete(params, "inputResponses")
		if delete(params, "requestState"); pending.RequestState != nil {
			params["requestState"] = pending.RequestState
		}
		if len(responses) > 0 {
			params["inputResponses"] = responses.JSON()
		}
	}
	return nil, broke(fmt.Errorf("the server still had questions after %d rounds of answers", maxQuestions))
}

// A clock is the time limit of a call. It stands still while a person is asked.
type clock struct {
	expire func(limit time.Duration)

	mu          sync.Mutex
	timer       *time.Timer
	limit, left time.Duration
	since       time.Time
	pauses      int
}

// start gives the clock a whole new limit.
func (c *clock) start(limit time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
	c.limit, c.left = limit, limit
	c.run()
}

func (c *clock) run() {
	if limit := c.limit; c.pauses == 0 {
		c.since, c.timer = time.Now(), time.AfterFunc(c.left, func() { c.expire(limit) })
	}
}

func (c *clock) pause() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.timer != nil && c.timer.Stop() {
		c.left -= time.Since(c.since)
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pauses--
		c.run()
	}
}
