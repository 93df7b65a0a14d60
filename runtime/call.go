package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/format/toolschema"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/telemetry"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/access"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/innercalls"
	"github.com/halter/halter/runtime/internal/pluginvars"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
)

// A Request is one call of a tool, or one request for a prompt or a resource.
type Request struct {
	// Name is the tool's or prompt's name as it is listed, or the resource's URI.
	Name string
	// Arguments is a JSON object. Empty means {}.
	Arguments json.RawMessage
	// Meta is MCP's _meta, which a guest can read. With a progressToken in it, progress is reported.
	Meta json.RawMessage
	// Client, if set, gets the notifications and questions of the plugin while it runs.
	Client Client
	// Before, if set, is called just before a call with side effects runs. An error keeps the call from running.
	Before func(context.Context) error
}

// A Client is the caller's end of a running call. The methods and parameters are those of MCP.
//
// A guest's questions come one at a time, unless the client also has the following method. It returns
// an answer for each question, and nil for a question that it cannot ask:
//
//	AskAll(ctx context.Context, methods []string, params []json.RawMessage) ([]json.RawMessage, error)
type Client interface {
	// Notify passes on notifications/progress, notifications/message or
	// notifications/elicitation/complete.
	Notify(ctx context.Context, method string, params json.RawMessage)
	// Ask sends elicitation/create, sampling/createMessage or roots/list, and waits for the result.
	// The guest's deadline is paused meanwhile, so Ask must bound its own time. A client without
	// the capability returns errors.ErrUnsupported.
	Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)
}

// A call is a request on its way through the gate.
type call struct {
	Request
	view     *view
	endpoint *endpoint
	id       string
	began    time.Time
	// parent is nil unless a script made the call. inner is nil unless the call may make calls itself.
	parent, inner *innercalls.Parent
	// access is what the call can reach, and relay is its way back to the client.
	access access.Access
	relay  relay.Relay

	hold        *budget.Hold // the memory of the call
	releaseSlot func()
	timedOut    bool
	span        telemetry.Span
}

func newCall(v *view, e *endpoint, request Request, parent *innercalls.Parent) *call {
	if len(request.Arguments) == 0 || string(request.Arguments) == "null" {
		request.Arguments = json.RawMessage("{}")
	}
	return &call{
		Request: request, view: v, endpoint: e, id: rand.Text(), began: time.Now(), parent: parent,
		access: access.Access{
			Services: &v.harness.services, Library: &v.library, Workspace: v.workspace, Session: v.session.state, Tool: e.id, Plugin: e.plugin,
			ReadOnly: e.readOnly, Used: audit.Usage{Detailed: v.Config.Audit.Record == config.RecordArguments},
		},
		relay: relay.Relay{
			Client: request.Client, Meta: request.Meta, Capabilities: v.session.clientCapabilities(), Plugin: e.plugin, Folder: v.workspace.Folder,
			Scrubber: v.Scrubber(), Logger: v.harness.log, Announce: v.session.announce, LocalUser: v.Caller.IsLocal() && !v.workspace.Private,
		},
	}
}

// holdMemory gives the call its own part of the process's memory, which all that serves the call takes from.
func (c *call) holdMemory(ctx context.Context) context.Context {
	ctx, c.hold = budget.Begin(ctx, budget.Owner{Tenant: c.view.Caller.Tenant, User: c.view.Caller.Name})
	c.access.Hold = c.hold
	return ctx
}

// whileDecoded takes memory for the arguments, and runs the checks that decode them. The decoded values
// take far more memory than their text, and that part is given back before the call waits for anything.
func (c *call) whileDecoded(ctx context.Context, check func() error) error {
	size, decoded := int64(0), int64(0)
	if len(c.Arguments) <= maxArguments { // Larger arguments are refused without being decoded.
		size, decoded = int64(len(c.Arguments)), toolschema.DecodedSize(c.Arguments)
	}
	if err := c.hold.Take(ctx, size+decoded); err != nil {
		return err
	}
	defer c.hold.Give(decoded)
	return check()
}

// holdResult takes the memory that an answer of some size needs on its way to the client, less what
// the source has already taken for it. A short answer is never refused.
func (c *call) holdResult(ctx context.Context, size int) error {
	if size <= 4<<10 {
		return nil
	} else if err := c.hold.GrowTo(ctx, int64(len(c.Arguments)+budget.ResultCopies*size)); err != nil {
		return fmt.Errorf("the call ran, but its result was dropped: %w", err)
	}
	return nil
}

func (c *call) close() {
	if c.releaseSlot != nil {
		c.releaseSlot()
	}
	c.access.Close()
	c.hold.Finish()
	c.span.End()
}

// forSource returns the call as its plugin's source sees it.
func (c *call) forSource() *source.Call {
	s, p := c.view.session, c.endpoint.plugin
	return &source.Call{Plugin: p, Session: s.id, Access: &c.access, Client: &c.relay, CallTool: c.callTool, Vars: func() *pluginvars.Vars { return s.state.Vars(p) }}
}

// inSource hands the call to the source of its plugin. If the plugin says meanwhile that its tools have
// changed, they are listed again.
func inSource[T any](ctx context.Context, c *call, run func(source.Source, *source.Call) (T, error)) (T, error) {
	v, p := c.view, c.endpoint.plugin
	out, err := run(v.catalog.sources[p.Name], c.forSource())
	if listing := c.endpoint.housekeeping && c.endpoint.id == p.Name+"/"+listTools; c.relay.ToolsChanged && !listing {
		v.relist(ctx, p)
	}
	return out, err
}

// callTool makes a call on behalf of c. It takes the whole gate as the same user, and shares no approval with c.
func (c *call) callTool(ctx context.Context, name string, arguments json.RawMessage) (answer json.RawMessage, err error) {
	if c.inner == nil {
		err = cmp.Or(c.access.DenyIfReadOnly("call other tools"), c.endpoint.plugin.Need(plugins.AllowTools, "call other tools"), errors.New("only a tool can call other tools"))
		c.access.NoteDenial(err)
		return nil, err
	}
	ctx, hold := budget.Begin(ctx, budget.Owner{Tenant: c.view.Caller.Tenant, User: c.view.Caller.Name})
	defer hold.Release() // Otherwise every result would count until c ends.
	err = c.inner.Run(ctx, func(ctx context.Context, client relay.Client) error {
		result, err := c.view.session.Call(ctx, Request{Name: name, Arguments: arguments, Meta: innercalls.Meta, Client: client, Before: func(context.Context) error {
			c.inner.NoteChange(name)
			return nil
		}})
		if err == nil && result.Approval != "" {
			return c.inner.Await(name, arguments, result.Approval, &c.access.Used)
		} else if err == nil {
			answer, err = json.Marshal(result)
		}
		return err
	})
	return answer, err
}

// record returns the call's record for the audit trail, and whether that is complete. err or reply says why the call failed.
func (c *call) record(ctx context.Context, outcome store.Outcome, err error, reply string) (store.Record, bool) {
	caller, consent := c.view.Caller, c.access.Consent
	r := store.Record{
		Time: c.began, Call: c.id, Tenant: caller.Tenant, User: caller.Name, Session: c.view.session.name, Workspace: c.view.workspace.Name,
		Tool: c.endpoint.id, Outcome: outcome, Duration: time.Since(c.began),
		Digest: c.endpoint.digest, Decision: string(consent.Decision.Action), Rule: consent.Decision.Rule, Approval: consent.Approval,
	}
	if c.parent != nil {
		r.Parent = c.parent.ID
	}
	complete := c.view.harness.credentials.Describe(ctx, &r, audit.Call{
		Config: c.view.Config, Scrubber: c.view.Scrubber(), Used: &c.access.Used, Arguments: c.Arguments, Err: err, Reply: reply,
	})
	return r, complete
}
