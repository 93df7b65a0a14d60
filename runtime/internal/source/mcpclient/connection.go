package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/version"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/source"
)

// A link is what a [Connector] gives a connection.
type link struct {
	transport transport.Interface
	// streamable is set for streamable HTTP, where each request has a stream of its own.
	streamable bool
	// openStream is set for streamable HTTP. It opens the stream on which a legacy server sends what belongs to no request.
	openStream func(context.Context)
	close      func()
	// lastWords and during are set for a process.
	lastWords func() string
	during    func(context.Context, *source.Call) (end func() error, ok bool)
}

// A connection is one session with a server.
type connection struct {
	link
	slot   *slot
	limits plugins.Limits
	// alive ends with the connection, and its cause says why. closed is closed once the link is.
	alive  context.Context
	end    context.CancelCauseFunc
	closed chan struct{}
	// hold counts the memory of messages that are being read, and are not known to belong to a call.
	hold *budget.Hold
	ids  atomic.Int64
	// hello is what the server said of itself. It is set by the handshake, like modern.
	hello  *mcp.InitializeResult
	modern bool
	// version is the one in hello, for goroutines that may run during the handshake.
	version atomic.Pointer[string]

	pin   pin
	flood flood
	// questions counts the server's requests that have not been answered.
	questions atomic.Int32
	// usesRoots is set once the server has asked for roots, and rootsOwed if there was then no client to ask.
	usesRoots, rootsOwed atomic.Bool
	// needsLogin is the first error with which the server asked for a login.
	needsLogin atomic.Pointer[error]
	// keptOut is the server's first 401 or 403.
	keptOut atomic.Pointer[error]

	mu      sync.Mutex
	running []*exchange
	// latest is the most recent call. Its grants serve the requests that belong to no call.
	latest *source.Call
	// retired is set if the connection takes no more calls, and ends with the last that is running.
	retired  bool
	logLevel string
	// stopListening ends the request on which a modern server sends its notifications, and confirmListening ends the
	// wait for the server to take that request.
	stopListening, confirmListening func()
}

// firstID is above the ids that mcp-go's client uses in the handshake.
const firstID = 100

var clientInfo = mcp.Implementation{Name: "halter", Version: version.Number}

// open connects for x, and does the handshake. closed is called when the connection has been closed, also after a failure.
func open(x *exchange, connector Connector, held *slot, closed func()) (*connection, error) {
	c := &connection{slot: held, limits: x.limits, closed: make(chan struct{}), stopListening: func() {}, confirmListening: func() {}}
	c.alive, c.end = context.WithCancelCause(context.Background())
	_, c.hold = budget.Begin(c.alive, budget.Owner{Tenant: held.Tenant, User: held.Name})
	c.ids.Store(firstID)
	c.admit(x)
	x.clock.start(max(time.Duration(x.limits.Timeout), leastStart))

	var err error
	c.link, err = connector.connect(x, c)
	context.AfterFunc(c.alive, func() {
		if c.close != nil {
			c.close()
		}
		c.hold.Release()
		close(c.closed)
		closed()
	})
	if err == nil {
		x.begin() // If the process has ended already, the handshake says why.
		err = c.handshake(x)
	}
	if err != nil {
		c.end(err)
		return c, err
	}
	if c.streamable && !c.modern {
		c.openStream(x.ctx)
	}
	x.restoreSubscriptions()
	return c, nil
}

// handshake tries both eras of MCP. On HTTP it starts with the modern one, which needs no session. Elsewhere it starts
// with initialize, since some older servers crash or stay silent at a request that they do not know.
func (c *connection) handshake(x *exchange) (err error) {
	request := mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: clientInfo}}
	if err := json.Unmarshal([]byte(c.slot.capabilities), &request.Params.Capabilities); err != nil {
		return err
	}
	versions := []string{mcp.LATEST_LEGACY_PROTOCOL_VERSION, mcp.LATEST_PROTOCOL_VERSION}
	if c.streamable {
		slices.Reverse(versions)
	}
	// A write to a process that does not read ends only with the process.
	defer context.AfterFunc(x.ctx, func() { c.end(context.Cause(x.ctx)) })()
	for _, preferred := range versions {
		c.hello, err = client.NewClient(c.transport, client.WithProtocolVersion(preferred)).Initialize(x.ctx, request)
		if err == nil {
			c.modern = mcp.IsModernProtocol(c.hello.ProtocolVersion)
			c.version.Store(&c.hello.ProtocolVersion)
			return nil
		} else if needed := c.needsLogin.Load(); needed != nil {
			return *needed // mcp-go takes that for a sign of the other era, whose failure then says nothing.
		} else if keptOut := c.keptOut.Load(); keptOut != nil && errors.Is(err, ErrNotStreamable) {
			return callerr.Mark(ErrNotStreamable, *keptOut) // This is the cause, unless the server turns out to speak SSE.
		} else if _, unanswered := errors.AsType[*transport.Error](err); unanswered {
			return c.whyFailed(x.ctx, err)
		}
	}
	return broke(fmt.Errorf("the server refused to begin a session: %w", quoted{err}))
}

// admit adds x to the running calls, unless the connection takes no more.
func (c *connection) admit(x *exchange) bool {
	c.mu.Lock()
	usable := !c.retired && c.alive.Err() == nil
	if usable {
		x.connection, c.running, c.latest = c, append(c.running, x), x.Call
	}
	c.mu.Unlock()
	if !usable || x.begin() {
		return usable
	}
	if x.ctx.Err() == nil {
		c.retire()
	}
	c.release(x)
	x.connection = nil
	return false
}

func (c *connection) release(x *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running = slices.DeleteFunc(c.running, func(other *exchange) bool { return other == x }); c.retired && len(c.running) == 0 {
		c.end(errClosed)
	}
}

// retire makes the next call connect afresh, and lets those that are running go on.
func (c *connection) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
}

// find returns the newest running call that matches, or nil.
func (c *connection) find(match func(*exchange) bool) *exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, x := range slices.Backward(c.running) {
		if match(x) {
			return x
		}
	}
	return nil
}

func (c *connection) latestCall() *source.Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

// passedOn returns those of a client's capabilities that halter can pass on. If the client's are not known, that is all of them.
func passedOn(declared json.RawMessage) json.RawMessage {
	fields, err := rawjson.Parse(declared)
	if declared == nil || err != nil {
		return source.AllCapabilities
	}
	return fields.Only("elicitation", "roots", "sampling")
}
