package protocol

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/plainjson"
)

// A resumable is a modern client's call. For such a client, a question ends the request, and the answer arrives in
// a new request. The guest stays parked in between, so none of its work is repeated.
type resumable struct {
	conn   *Conn
	cancel context.CancelFunc
	asked  chan []*question
	ended  chan outcome

	// Only the request that is waiting for the call may use these fields, or ParkedCalls while no request is.
	origin [sha256.Size]byte
	open   []*question
	state  string
	expiry *time.Timer

	mu           sync.Mutex
	current      *request // nil while parked
	client       client   // that of the latest request
	earlyAnswers map[string]json.RawMessage
	count        int
	missing      map[string]any
}

type question struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`

	key      string
	answered chan json.RawMessage
}

type outcome struct {
	result json.RawMessage
	err    error
}

func (r *request) serveResumable(ctx context.Context, serve guestMethod) (json.RawMessage, error) {
	for _, answer := range r.Params.InputResponses {
		if !isObject(answer) {
			return nil, invalid("each of the inputResponses is an object")
		}
	}
	if r.Params.RequestState != "" {
		return r.resume(ctx)
	}
	call := &resumable{conn: r.conn, current: r, client: r.client, earlyAnswers: r.Params.InputResponses}
	if can := r.client.capabilities; can.Elicitation == nil && can.Sampling == nil && can.Roots == nil {
		return call.run(ctx, r, serve)
	}
	calling, leave, refusal := r.conn.enter(context.WithoutCancel(ctx), "")
	if refusal != nil {
		return nil, refusal
	}
	calling, call.cancel = context.WithCancel(calling)
	call.asked, call.ended = make(chan []*question), make(chan outcome, 1)
	go func() {
		result, err := r.serveOrRecover(calling, func(ctx context.Context, r *request) (json.RawMessage, error) { return call.run(ctx, r, serve) })
		// A server may end a call without waiting for an answer. That call stays parked, so that the retry gets its result.
		if calling.Err() != nil {
			r.conn.parked.remove(call)
		}
		leave()
		call.ended <- outcome{result, err}
	}()
	return call.wait(ctx, r)
}

// run makes the call. If the call fails after a question that the client could not be asked, the error names the
// capability that the client lacks.
func (call *resumable) run(ctx context.Context, r *request, serve guestMethod) (json.RawMessage, error) {
	result, failed, err := serve(ctx, r, call)
	call.mu.Lock()
	defer call.mu.Unlock()
	if failed && call.missing != nil {
		return nil, &failure{
			Code: mcp.MISSING_REQUIRED_CLIENT_CAPABILITY, Data: map[string]any{"requiredCapabilities": call.missing},
			Message: r.target() + " needs a client with the capability " + string(encode(call.missing)),
		}
	}
	return result, err
}

func (r *request) resume(ctx context.Context) (json.RawMessage, error) {
	origin, err := r.fingerprint(ctx)
	if err != nil {
		return nil, err
	}
	call := r.conn.parked.take(r.Params.RequestState, r.conn, origin)
	if call == nil {
		return nil, invalid("the requestState is not of this call, was used before or has expired; make the call anew")
	}
	// The guest continues as soon as it has its last answer, so this request must be attached first.
	if !slices.ContainsFunc(call.open, func(q *question) bool { return r.Params.InputResponses[q.key] == nil }) {
		call.attach(r)
	}
	call.open = slices.DeleteFunc(call.open, func(q *question) bool {
		answer := r.Params.InputResponses[q.key]
		if answer != nil {
			q.answered <- answer
		}
		return answer != nil
	})
	if len(call.open) > 0 {
		return call.park(), nil
	}
	return call.wait(ctx, r)
}

// fingerprint identifies a call. A retry has the same fingerprint, even if it encodes the arguments differently.
func (r *request) fingerprint(ctx context.Context) (sum [sha256.Size]byte, err error) {
	err = r.whileDecoded(ctx, func() error {
		var arguments map[string]any
		if plainjson.Decode(r.Params.Arguments, &arguments) != nil || len(arguments) == 0 {
			arguments = nil
		}
		sum = sha256.Sum256(encode([]any{r.Method, r.target(), arguments}))
		return nil
	})
	return sum, err
}

func (call *resumable) attach(r *request) {
	call.mu.Lock()
	defer call.mu.Unlock()
	if call.current = r; r != nil {
		call.client = r.client
	}
}

// wait returns when the guest finishes or asks a question.
func (call *resumable) wait(ctx context.Context, r *request) (json.RawMessage, error) {
	select {
	case end := <-call.ended:
		return end.result, end.err
	case call.open = <-call.asked:
		call.attach(nil)
		var err error
		if call.origin, err = r.fingerprint(ctx); err != nil {
			call.cancel()
			<-call.ended
			return nil, err
		}
		return call.park(), nil
	case <-ctx.Done():
		call.cancel()
		end := <-call.ended
		return end.result, end.err
	}
}

func (call *resumable) park() json.RawMessage {
	call.state = rand.Text()
	open := map[string]*question{}
	for _, q := range call.open {
		open[q.key] = q
	}
	result := encode(map[string]any{
		"_meta": map[string]any{mcp.MetaKeyServerInfo: serverInfo}, "resultType": mcp.ResultTypeInputRequired,
		"requestState": call.state, "inputRequests": open,
	})
	call.conn.parked.add(call)
	return result
}

func (call *resumable) Notify(_ context.Context, method string, params json.RawMessage) {
	call.mu.Lock()
	r := call.current
	call.mu.Unlock()
	if r == nil || !r.client.wants(method, params) {
		return
	}
	if method == "notifications/progress" {
		// The guest knows only the token of the call's first request.
		if r.meta["progressToken"] == nil {
			return
		}
		params = withFields(params, map[string]any{"progressToken": r.meta["progressToken"]})
	}
	notify(r.stream, method, params)
}

func (call *resumable) Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	answers, err := call.AskAll(ctx, []string{method}, []json.RawMessage{params})
	if err != nil {
		return nil, err
	} else if answers[0] == nil {
		return nil, errors.ErrUnsupported
	}
	return answers[0], nil
}

// AskAll asks several questions in one round. The answer is nil for a question that the client cannot be asked.
// While the call is parked, the round waits for the client's next request.
func (call *resumable) AskAll(ctx context.Context, methods []string, params []json.RawMessage) ([]json.RawMessage, error) {
	answers := make([]json.RawMessage, len(methods))
	var round []*question
	var indexes []int
	for i, method := range methods {
		q := &question{Method: method, Params: params[i], answered: make(chan json.RawMessage, 1)}
		var err error
		if answers[i], err = call.prepare(q, round); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return nil, err
		} else if err == nil && answers[i] == nil {
			round, indexes = append(round, q), append(indexes, i)
		}
	}
	for asked, expired := call.asked, time.After(answerTimeout); len(round) > 0; {
		select {
		case asked <- slices.Clone(round):
			asked = nil
		case answers[indexes[0]] = <-round[0].answered:
			round, indexes = round[1:], indexes[1:]
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-call.conn.untilDrain.Done():
			return nil, errGone
		case <-expired:
			return nil, errUnanswered
		}
	}
	return answers, nil
}

var formTitle = lazyregexp.New(`^[A-Za-z][A-Za-z0-9_ -]{0,63}$`)

// prepare gives a question its key: the title of its form, or else its number. A client that knows a form's title
// may send the answer with its first request, and prepare then returns that answer. No other kind of question can
// be answered early.
func (call *resumable) prepare(q *question, round []*question) (early json.RawMessage, err error) {
	call.mu.Lock()
	defer call.mu.Unlock()
	if missing := call.client.lacks(q.Method, q.Params); missing != nil {
		if q.Method != string(mcp.MethodListRoots) { // the harness supplies its own roots instead
			call.missing = missing
		}
		return nil, errors.ErrUnsupported
	}
	title := formTitle.FindString(gjson.GetBytes(q.Params, "requestedSchema.title").Str)
	if slices.ContainsFunc(round, func(other *question) bool { return other.key == title }) {
		title = ""
	} else if title != "" {
		early = call.earlyAnswers[title]
		delete(call.earlyAnswers, title)
	}
	call.count++
	q.key = cmp.Or(title, strconv.Itoa(call.count))
	return early, nil
}
