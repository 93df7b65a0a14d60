package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/source"
)

const (
	// idleAfter is how long a connection stays open without a call or a subscription.
	idleAfter = 15 * time.Minute
	// leastStart is how long a server may take over its handshake, even if its calls have less time.
	leastStart = 15 * time.Second
)

var defaultLimits = plugins.Limits{Timeout: plugins.Duration(2 * time.Minute), Output: 16 << 20, Log: 256 << 10, Concurrency: 32}

// A Connector reaches the server of one plugin.
type Connector interface {
	runsIn() string
	// connect returns a link whose transport is started, and passes what the server sends on its own to c.
	connect(x *exchange, c *connection) (link, error)
}

type server struct {
	connector Connector
	idleAfter time.Duration
	// open counts the connections that have not finished closing.
	open sync.WaitGroup

	mu    sync.Mutex
	slots map[owner]*slot
}

// New returns the source for the server that a connector reaches. It connects to nothing yet.
func New(connector Connector) source.Source {
	return &server{connector: connector, idleAfter: idleAfter, slots: map[owner]*slot{}}
}

// An owner is whoever may share a connection. A server learns its client's capabilities once, so clients that
// differ in those cannot share one.
type owner struct {
	identity.User
	workspace, capabilities string
}

func ownerOf(call *source.Call) owner {
	from := call.Access.Requester()
	return owner{from.User, from.Workspace, string(passedOn(call.Client.Capabilities))}
}

// A slot holds one owner's connection, and what must outlive that connection.
type slot struct {
	owner
	// turns bounds the calls that run at once, and connecting lets one of them connect while the others wait.
	turns, connecting chan struct{}
	subscriptions     subscriptions

	// The server's mutex guards the rest.
	connection *connection
	calls      int
	idle       *time.Timer
}

func (s *server) RunsIn(string) string { return s.connector.runsIn() }

// enter returns the slot of a call. It stays in use until leave is called.
func (s *server) enter(call *source.Call) *slot {
	who := ownerOf(call)
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.slots[who]
	if held == nil {
		held = &slot{owner: who, turns: make(chan struct{}, call.Plugin.Limits.Or(defaultLimits).Concurrency), connecting: make(chan struct{}, 1)}
		held.idle = time.AfterFunc(s.idleAfter, func() { s.closeIfIdle(held) })
		s.slots[who] = held
	}
	held.calls++
	return held
}

func (s *server) leave(held *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held.calls--
	held.idle.Reset(s.idleAfter)
}

func (s *server) closeIfIdle(held *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.slots[held.owner] != held || held.calls > 0:
	case len(held.subscriptions.all()) > 0:
		held.idle.Reset(s.idleAfter)
	default:
		s.drop(held)
	}
}

// drop forgets a slot and closes its connection. The caller holds the mutex.
func (s *server) drop(held *slot) {
	held.idle.Stop()
	delete(s.slots, held.owner)
	if held.connection != nil {
		held.connection.end(errClosed)
	}
}

var errClosed = errors.New("halter has closed the connection to the server")

// current returns a slot's connection, which may have ended, or nil.
func (s *server) current(held *slot) *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return held.connection
}

// join makes x one of the running calls of its slot's connection. It connects first if there is no usable one.
func (s *server) join(x *exchange, held *slot) (fresh bool, err error) {
	if err := take(x.ctx, held.connecting); err != nil {
		return false, err
	}
	defer func() { <-held.connecting }()
	if old := s.current(held); old != nil && old.admit(x) {
		return false, nil
	} else if x.ctx.Err() != nil {
		return false, context.Cause(x.ctx)
	} else if old != nil && old.alive.Err() != nil {
		select { // The old process may hold something that the new one needs, such as a lock.
		case <-old.closed:
		case <-x.ctx.Done():
			return false, context.Cause(x.ctx)
		}
	}
	s.open.Add(1)
	c, err := open(x, s.connector, held, s.open.Done)
	s.mu.Lock()
	defer s.mu.Unlock()
	held.connection = c
	return true, err
}

func take(ctx context.Context, tokens chan<- struct{}) error {
	select {
	case tokens <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// serve runs one call on its owner's connection. notices is what the caller should be told beside the result.
func serve[T any](ctx context.Context, s *server, call *source.Call, run func(*exchange) (T, error)) (out T, notices []error, err error) {
	held := s.enter(call)
	defer s.leave(held)
	if err := take(ctx, held.turns); err != nil {
		return out, nil, err
	}
	defer func() { <-held.turns }()
	for again := true; ; again = false {
		x := newExchange(ctx, call)
		fresh, err := s.join(x, held)
		if err == nil {
			x.clock.start(time.Duration(x.limits.Timeout))
			x.catchUp()
			out, err = run(x)
		}
		if notices, err = x.finish(err); !again || fresh || !x.mayRepeat {
			return out, notices, err
		}
	}
}

func (s *server) ListTools(ctx context.Context, call *source.Call) ([]plugins.Tool, error) {
	tools, _, err := serve(ctx, s, call, func(x *exchange) ([]plugins.Tool, error) {
		live, err := x.listTools()
		return toolsOf(live), err
	})
	return tools, err
}

func (s *server) List(ctx context.Context, call *source.Call, kind source.Kind) ([]json.RawMessage, error) {
	entries, _, err := serve(ctx, s, call, func(x *exchange) ([]json.RawMessage, error) { return x.list(kind) })
	return entries, err
}

func (s *server) CallTool(ctx context.Context, call *source.Call, tool plugins.Tool, arguments json.RawMessage) (*source.Result, error) {
	result, notices, err := serve(ctx, s, call, func(x *exchange) (*source.Result, error) { return x.callTool(tool, arguments) })
	if err != nil {
		return nil, err
	}
	for _, notice := range notices {
		result.AddText(hint.Text(notice))
	}
	return result, nil
}

func (s *server) Request(ctx context.Context, call *source.Call, method source.Method, params json.RawMessage) (json.RawMessage, error) {
	fields, err := rawjson.Parse(params)
	if err != nil {
		return nil, err
	}
	if method == source.RootsChanged || method == source.Unsubscribe {
		// These two start no server. A server learns the roots and the subscriptions when it starts.
		held := s.enter(call)
		defer s.leave(held)
		wanted := method == source.Unsubscribe && held.subscriptions.remove(call.Session, fields.Text("uri"))
		if c := s.current(held); wanted || c == nil || c.alive.Err() != nil {
			return nil, nil
		}
	}
	answer, _, err := serve(ctx, s, call, func(x *exchange) (json.RawMessage, error) {
		switch method {
		case source.RootsChanged:
			return nil, x.announceRoots()
		case source.Subscribe:
			return nil, x.subscribe(fields.Text("uri"))
		case source.Unsubscribe:
			return nil, x.unsubscribe(fields.Text("uri"))
		case source.GetPrompt:
			if err := x.checkPrompt(fields.Text("name")); err != nil {
				return nil, err
			}
		}
		return x.answer(method, fields)
	})
	return answer, err
}

// answer sends a request about a prompt or a resource.
func (x *exchange) answer(method source.Method, params rawjson.Object) (json.RawMessage, error) {
	answer, err := x.ask(string(method), params, nil)
	if lacksMethod(err) {
		return nil, callerr.Mark(source.ErrNoMethod, err)
	} else if err != nil {
		return nil, err
	}
	fields, err := rawjson.Parse(rawjson.WithoutNulls(answer))
	// The other fields belong to the server's version of MCP, and halter adds those of its client's.
	answer = fields.Only("description", "messages", "contents", "completion")
	if err := cmp.Or(err, source.CheckAnswer(method, answer)); err != nil {
		return nil, broke(fmt.Errorf("its answer to %s is not valid: %w", method, err))
	}
	return answer, nil
}

// EndSession drops a session's subscriptions. The connection stays for the user's other sessions.
func (s *server) EndSession(session string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, held := range s.slots {
		held.subscriptions.removeAll(session)
	}
}

func (s *server) Close() {
	s.mu.Lock()
	for _, held := range s.slots {
		s.drop(held)
	}
	s.mu.Unlock()
	s.open.Wait()
}
