package protocol

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// A trip is a call of a client from 2026-07-28 on. There a question ends the request, and the answer
// comes with a new one. The guest stays parked in between, so nothing that it did is done twice.
type trip struct {
	conn   *Conn
	cancel context.CancelFunc
	asked  chan []*question
	ended  chan outcome

	// These belong to the one request that waits for the trip, or else to the lot.
	origin [sha256.Size]byte
	open   []*question
	state  string

	mu      sync.Mutex
	current *request // nil while parked
	ahead   map[string]json.RawMessage
	count   int
	lacked  map[string]any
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

func (r *request) roundTrip(ctx context.Context, enter entry) (json.RawMessage, error) {
	for _, answer := range r.Params.InputResponses {
		if !isObject(answer) {
			return nil, invalid("each of the inputResponses is an object")
		}
	}
	if r.Params.RequestState != "" {
		return r.resume(ctx)
	}
	t := &trip{conn: r.conn, current: r, ahead: r.Params.InputResponses}
	if can := r.client.capabilities; can.Elicitation == nil && can.Sampling == nil && can.Roots == nil {
		return t.run(ctx, r, enter)
	}
	life, leave, refusal := r.conn.enter(context.WithoutCancel(ctx), "")
	if refusal != nil {
		return nil, refusal
	}
	life, t.cancel = context.WithCancel(life)
	t.asked, t.ended = make(chan []*question), make(chan outcome, 1)
	go func() {
		result, err := r.safely(life, func(ctx context.Context, r *request) (json.RawMessage, error) { return t.run(ctx, r, enter) })
		r.conn.lot.remove(t)
		leave()
		t.ended <- outcome{result, err}
	}()
	return t.wait(ctx, r)
}

// run makes the call. If it fails after a question that the client could not be asked, the client
// learns which capability it lacks.
func (t *trip) run(ctx context.Context, r *request, enter entry) (json.RawMessage, error) {
	result, failed, err := enter(ctx, r, t)
	t.mu.Lock()
	defer t.mu.Unlock()
	if failed && t.lacked != nil {
		return nil, &failure{
			Code: mcp.MISSING_REQUIRED_CLIENT_CAPABILITY, Data: map[string]any{"requiredCapabilities": t.lacked},
			Message: r.target() + " needs a client with the capability " + string(encode(t.lacked)),
		}
	}
	return result, err
}

func (r *request) resume(ctx context.Context) (json.RawMessage, error) {
	t := r.conn.lot.take(r.Params.RequestState, r.conn, r.fingerprint())
	if t == nil {
		return nil, invalid("the requestState is not of this call, was used before or has expired; make the call anew")
	}
	// The guest goes on with its last answer, and must find this request attached.
	if !slices.ContainsFunc(t.open, func(q *question) bool { return r.Params.InputResponses[q.key] == nil }) {
		t.attach(r)
	}
	t.open = slices.DeleteFunc(t.open, func(q *question) bool {
		answer := r.Params.InputResponses[q.key]
		if answer != nil {
			q.answered <- answer
		}
		return answer != nil
	})
	if len(t.open) > 0 {
		return t.park(), nil
	}
	return t.wait(ctx, r)
}

// fingerprint is the same for a retry, also if the client encodes the arguments in another way.
func (r *request) fingerprint() [sha256.Size]byte {
	var arguments map[string]any
	decoder := json.NewDecoder(bytes.NewReader(r.Params.Arguments))
	decoder.UseNumber()
	if decoder.Decode(&arguments) != nil || len(arguments) == 0 {
		arguments = nil
	}
	return sha256.Sum256(encode([]any{r.Method, r.target(), arguments}))
}

func (t *trip) attach(r *request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current = r
}

// wait serves a request until the guest ends or asks.
func (t *trip) wait(ctx context.Context, r *request) (json.RawMessage, error) {
	select {
	case end := <-t.ended:
		return end.result, end.err
	case t.open = <-t.asked:
		t.attach(nil)
		t.origin = r.fingerprint()
		return t.park(), nil
	case <-ctx.Done():
		t.cancel()
		end := <-t.ended
		return end.result, end.err
	}
}

func (t *trip) park() json.RawMessage {
	t.state = rand.Text()
	open := map[string]*question{}
	for _, q := range t.open {
		open[q.key] = q
	}
	result := encode(map[string]any{
		"_meta": map[string]any{mcp.MetaKeyServerInfo: serverInfo}, "resultType": mcp.ResultTypeInputRequired,
		"requestState": t.state, "inputRequests": open,
	})
	t.conn.lot.add(t)
	return result
}

func (t *trip) Notify(_ context.Context, method string, params json.RawMessage) {
	t.mu.Lock()
	r := t.current
	t.mu.Unlock()
	if r == nil || !r.client.wants(method, params) {
		return
	}
	if method == "notifications/progress" {
		// The guest knows only the token of the trip's first request.
		var meta map[string]json.RawMessage
		if json.Unmarshal(r.Params.Meta, &meta) != nil || meta["progressToken"] == nil {
			return
		}
		params = withFields(params, map[string]any{"progressToken": meta["progressToken"]})
	}
	_ = r.stream.Send(notification(method, params)) // the transport ends a call whose client is gone
}

func (t *trip) Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	answers, err := t.AskAll(ctx, []string{method}, []json.RawMessage{params})
	if err != nil {
		return nil, err
	} else if answers[0] == nil {
		return nil, errors.ErrUnsupported
	}
	return answers[0], nil
}

// AskAll puts questions in one round. Those that the client cannot be asked get no answer.
func (t *trip) AskAll(ctx context.Context, methods []string, params []json.RawMessage) ([]json.RawMessage, error) {
	answers := make([]json.RawMessage, len(methods))
	var round []*question
	var places []int
	for i, method := range methods {
		q := &question{Method: method, Params: params[i], answered: make(chan json.RawMessage, 1)}
		var err error
		if answers[i], err = t.prepare(q, round); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return nil, err
		} else if err == nil && answers[i] == nil {
			round, places = append(round, q), append(places, i)
		}
	}
	for asked, expired := t.asked, time.After(patience); len(round) > 0; {
		select {
		case asked <- slices.Clone(round):
			asked = nil
		case answers[places[0]] = <-round[0].answered:
			round, places = round[1:], places[1:]
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-t.conn.attention.Done():
			return nil, errGone
		case <-expired:
			return nil, errUnanswered
		}
	}
	return answers, nil
}

var formTitle = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_ -]{0,63}$`)

// prepare gives a question its key: the title of its form, or else its number. A client that knows
// a form's title may answer it ahead, with the first request; no other question can be.
func (t *trip) prepare(q *question, round []*question) (ahead json.RawMessage, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == nil {
		return nil, errors.New("the client has yet to answer another question")
	}
	if lacked := t.current.client.lacks(q.Method, q.Params); lacked != nil {
		if q.Method != string(mcp.MethodListRoots) { // the harness has roots to offer in their place
			t.lacked = lacked
		}
		return nil, errors.ErrUnsupported
	}
	var form struct{ RequestedSchema struct{ Title string } }
	_ = json.Unmarshal(q.Params, &form) // then it has no title
	title := formTitle.FindString(form.RequestedSchema.Title)
	if slices.ContainsFunc(round, func(other *question) bool { return other.key == title }) {
		title = ""
	} else if title != "" {
		ahead = t.ahead[title]
		delete(t.ahead, title)
	}
	t.count++
	q.key = cmp.Or(title, strconv.Itoa(t.count))
	return ahead, nil
}
