package protocol

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime"
)

type discard struct{}

func (discard) Send([]byte) error     { return nil }
func (discard) Lost() <-chan struct{} { return nil }

func FuzzAccept(f *testing.F) {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"roots":{}}}`
	for _, method := range slices.Concat(slices.Collect(maps.Keys(sessionMethods)), slices.Collect(maps.Keys(connectionMethods))) {
		f.Add(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":{"name":"Glob","uri":"a:b","arguments":{"pattern":"*"},%s}}`, method, meta))
		f.Add(fmt.Appendf(nil, "[{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"method\":%q},\n{\"id\":1,\"result\":{}}]", method))
	}
	f.Add([]byte(`{"jsonrpc":"2.0","id":-0,"method":"initialize","params":{"protocolVersion":"x"}}`))
	f.Add([]byte("{\"jsonrpc\":\"2.0\",\"id\":\"\xff\",\"method\":\"ping\"}"))
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/list","result":{}}`))
	f.Add([]byte(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":[]}}`))
	session := newSession(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		c := NewConn(session)
		defer c.Close()
		c.Drain()
		m, reply := Parse(data)
		if reply == nil {
			if reply = c.Accept(t.Context(), m, nil, discard{})(); reply == nil && m.IsRequest() {
				t.Fatal("a request got no reply")
			} else if reply == nil {
				return
			}
		}
		if !json.Valid(reply.JSON) || !utf8.Valid(reply.JSON) || bytes.ContainsAny(reply.JSON, "\r\n") || bytes.Contains(reply.JSON, []byte("halter failed")) {
			t.Fatalf("the reply is %q", reply.JSON)
		}
	})
}

// askRoots stands in for a guest that asks once, and returns the answer.
func askRoots(ctx context.Context, _ *request, caller runtime.Client) (json.RawMessage, bool, error) {
	answer, err := caller.Ask(ctx, "roots/list", []byte("{}"))
	return answer, err != nil, err
}

// round makes one request of a resumable call, and returns the result with its requestState.
func round(ctx context.Context, c *Conn, version, state string) (result []byte, next string, err error) {
	return roundOf(ctx, askRoots, c, version, state)
}

func roundOf(ctx context.Context, guest guestMethod, c *Conn, version, state string) (result []byte, next string, err error) {
	r := &request{Message: &Message{}, conn: c, stream: discard{}, client: client{version: version}}
	_ = json.Unmarshal([]byte(`{"roots":{}}`), &r.client.capabilities)
	r.Params.RequestState, r.Params.InputResponses = state, map[string]json.RawMessage{"1": []byte(`{"roots":[]}`), "2": []byte(`{"roots":[2]}`)}
	result, err = withQuestions(guest)(ctx, r)
	var parked struct{ RequestState string }
	_ = json.Unmarshal(result, &parked)
	return result, parked.RequestState, err
}

func TestAnUnansweredQuestionEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewSharedConn(nil, &ParkedCalls{})
		defer c.Close()
		if _, _, err := round(t.Context(), c, mcp.ProtocolVersion20251125, ""); !errors.Is(err, errUnanswered) {
			t.Errorf("a request of the server's ended with %v", err)
		}
		for wait, alive := range map[time.Duration]bool{answerTimeout - time.Second: true, answerTimeout + time.Second: false} {
			_, state, err := round(t.Context(), c, mcp.ProtocolVersion20260728, "")
			testenv.Must(t, err)
			time.Sleep(wait)
			if _, _, err := round(t.Context(), c, mcp.ProtocolVersion20260728, state); (err == nil) != alive {
				t.Errorf("after %s, the retry ended with %v", wait, err)
			}
		}
		if synctest.Wait(); c.count != 0 || len(c.parked.calls) != 0 {
			t.Errorf("%d calls are in flight, and %d parked", c.count, len(c.parked.calls))
		}
	})
}

// askAside stands in for a server that asks a question on its own account, and goes on with the call meanwhile.
func askAside(goOn guestMethod) guestMethod {
	return func(ctx context.Context, r *request, caller runtime.Client) (json.RawMessage, bool, error) {
		go func() { _, _, _ = askRoots(ctx, r, caller) }()
		time.Sleep(time.Second)
		return goOn(ctx, r, caller)
	}
}

func TestACallThatEndsWhileItIsParkedKeepsItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewSharedConn(nil, &ParkedCalls{})
		defer c.Close()
		guest := askAside(func(context.Context, *request, runtime.Client) (json.RawMessage, bool, error) {
			return []byte(`{"done":true}`), false, nil
		})
		for wait, want := range map[time.Duration]string{time.Minute: `{"done":true}`, answerTimeout + time.Second: ""} {
			_, state, err := roundOf(t.Context(), guest, c, mcp.ProtocolVersion20260728, "")
			testenv.Must(t, err)
			time.Sleep(wait)
			if result, _, err := roundOf(t.Context(), guest, c, mcp.ProtocolVersion20260728, state); string(result) != want || len(c.parked.calls) != 0 {
				t.Errorf("after %s, the retry gave %s and %v, and left %d parked", wait, result, err, len(c.parked.calls))
			}
		}
	})
}

func TestASecondQuestionWaitsForTheAnswerToTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewSharedConn(nil, &ParkedCalls{})
		defer c.Close()
		var result []byte
		var state string
		for range 3 {
			var err error
			result, state, err = roundOf(t.Context(), askAside(askRoots), c, mcp.ProtocolVersion20260728, state)
			testenv.Must(t, err)
			time.Sleep(time.Minute)
		}
		if string(result) != `{"roots":[2]}` {
			t.Errorf("the call gave %s", result)
		}
	})
}

func TestOnlyOneRetryResumesAGuest(t *testing.T) {
	c := NewSharedConn(nil, &ParkedCalls{})
	defer c.Close()
	for range 200 {
		_, state, err := round(t.Context(), c, mcp.ProtocolVersion20260728, "")
		testenv.Must(t, err)
		results := make(chan string, 4)
		var retries sync.WaitGroup
		for range cap(results) {
			retries.Go(func() {
				if result, _, err := round(t.Context(), c, mcp.ProtocolVersion20260728, state); err == nil {
					results <- string(result)
				}
			})
		}
		if retries.Wait(); len(results) != 1 || <-results != `{"roots":[]}` {
			t.Fatal("not exactly one retry got the guest's result")
		}
	}
}
