// Package innercalls lets a running plugin, such as a script, call other tools.
//
// Each inner call goes through the whole gate as the same user. This package adds what the calls of one outer call
// share: the bounds on their depth, number and time, the outer call's slot, and its way to the client.
package innercalls

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
)

const (
	maxDepth = 4
	// maxCalls and maxTime bound all the inner calls below one outer call, at any depth.
	maxCalls = 1000
	maxTime  = time.Hour
	// maxParallel is how many calls of one parent run together.
	maxParallel = 8
	// A note describes up to maxWaiting calls, each with up to maxShown bytes of arguments.
	maxWaiting, maxShown = 10, 2 << 10
)

// Meta is the _meta of an inner call. It tells the tool that its result need not fit in a model's context.
var Meta = json.RawMessage(`{"halter/reader":"program"}`)

// A tree holds what all the calls below one outer call share.
type tree struct {
	calls    atomic.Int64
	deadline time.Time
	client   relay.Client

	mu sync.Mutex
	// changed holds the tools with side effects that were called. waiting describes the call behind each approval.
	changed []string
	waiting map[string]string
}

// A Parent is a call that may make inner calls. It is safe for concurrent use.
type Parent struct {
	// ID is the call's id in the audit trail.
	ID    string
	depth int
	tree  *tree
	// slot holds a value while an inner call uses the parent's slot, and running holds one for each inner call.
	slot, running chan struct{}
}

type parentKey struct{}

// Of returns the parent of the call that ctx belongs to, or nil for an outer call.
func Of(ctx context.Context) *Parent {
	p, _ := ctx.Value(parentKey{}).(*Parent)
	return p
}

// NewParent returns the parent for the call that ctx belongs to. client may be nil.
func NewParent(ctx context.Context, id string, client relay.Client) *Parent {
	p := &Parent{ID: id, depth: 1, slot: make(chan struct{}, 1), running: make(chan struct{}, maxParallel)}
	if above := Of(ctx); above != nil {
		p.depth, p.tree = above.depth+1, above.tree
	} else if p.tree = (&tree{deadline: time.Now().Add(maxTime), waiting: map[string]string{}}); client != nil {
		p.tree.client = &oneQuestion{client, make(chan struct{}, 1)}
	}
	return p
}

// Run checks the bounds, and then lets call make one inner call, with the context and the client that it is given.
func (p *Parent) Run(ctx context.Context, call func(context.Context, relay.Client) error) error {
	switch {
	case p.depth > maxDepth:
		return hint.With(fmt.Errorf("calls of tools are nested more than %d deep", maxDepth), "call the tools from one script")
	case p.tree.calls.Add(1) > maxCalls:
		return hint.With(fmt.Errorf("a script may make up to %d calls of tools", maxCalls), "ask for larger pages, or do the rest in another script")
	case time.Now().After(p.tree.deadline):
		return hint.With(fmt.Errorf("a script may call tools for up to %d minutes", maxTime/time.Minute), "do the rest in another script")
	}
	select {
	case p.running <- struct{}{}:
		defer func() { <-p.running }()
		return call(context.WithValue(ctx, parentKey{}, p), p.tree.client)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TakeSlot gives an inner call the slot of its parent, or a free slot of the user, which takeFree returns if there is one.
// It never waits for a slot of the user, since parents could hold them all.
func (p *Parent) TakeSlot(ctx context.Context, takeFree func() (release func())) (release func(), err error) {
	giveBack := func() { <-p.slot }
	select {
	case p.slot <- struct{}{}:
		return giveBack, nil
	default:
	}
	if release := takeFree(); release != nil {
		return release, nil
	}
	select {
	case p.slot <- struct{}{}:
		return giveBack, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// NoteChange records that an inner call with side effects is about to run.
func (p *Parent) NoteChange(tool string) {
	p.tree.mu.Lock()
	defer p.tree.mu.Unlock()
	p.tree.changed = append(p.tree.changed, tool)
}

// Await records that an inner call waits for an approval, so that the parent's caller waits for it too. It returns the
// call's error, which does not advise making "the same call" again as the gate's does: that would repeat the whole script.
func (p *Parent) Await(tool string, arguments json.RawMessage, approval string, used *audit.Usage) error {
	p.tree.mu.Lock()
	defer p.tree.mu.Unlock()
	if len(arguments) > maxShown {
		arguments = json.RawMessage("the same arguments")
	}
	if p.tree.waiting[approval] == "" { // Otherwise this call is a script, and a call of its own waits.
		p.tree.waiting[approval] = fmt.Sprintf("A call of %s needs approval. Once a person has run `halter approvals allow %s`, call %[1]s with %[3]s.", tool, approval, arguments)
	}
	err := callerr.Waiting(fmt.Errorf("this call of %s waits for the approval %s", tool, approval), approval)
	used.AddDenial(err)
	return err
}

// Explain adds to the outer call's result or error how a model can go on without repeating a change. p may be nil.
func (p *Parent) Explain(result *source.Result, err error) (*source.Result, error) {
	if p == nil || p.depth > 1 {
		return result, err
	}
	switch note := p.tree.note(err != nil || result.IsError); {
	case note == "":
	case err != nil:
		err = hint.With(fmt.Errorf("%w\n%s", err, note), "%s", hint.Of(err))
	default:
		result.AddText(note)
	}
	return result, err
}

// note is empty if the outer call succeeded and nothing waits.
func (t *tree) note(failed bool) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := slices.Sorted(maps.Values(t.waiting))
	if more := len(lines) - maxWaiting; more > 0 {
		lines = append(lines[:maxWaiting], fmt.Sprintf("%d more calls wait for approvals.", more))
	}
	if len(t.changed) > 0 && (failed || len(lines) > 0) {
		var counts []string
		for tools := slices.Sorted(slices.Values(t.changed)); len(tools) > 0; {
			n, _ := slices.BinarySearch(tools, tools[0]+"\x00")
			counts, tools = append(counts, fmt.Sprintf("%d of %s", n, tools[0])), tools[n:]
		}
		lines = append(lines, "Do not run the script again from its start. It has made calls that can change things, and would repeat them: "+strings.Join(counts, ", ")+".")
	}
	return strings.Join(lines, "\n")
}

// oneQuestion asks a client one question at a time, as the client of a single call expects.
type oneQuestion struct {
	relay.Client
	asking chan struct{}
}

func (c *oneQuestion) Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	select {
	case c.asking <- struct{}{}:
		defer func() { <-c.asking }()
		return c.Client.Ask(ctx, method, params)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
