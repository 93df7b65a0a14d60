package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime/internal/approval"
	"github.com/halter/halter/runtime/internal/builtin"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/innercalls"
	"github.com/halter/halter/runtime/internal/policy"
)

// An endpoint is anything that can be called through the gate: a tool, a prompt, a resource or a listing.
type endpoint struct {
	id      string         // its name in policy and in the audit trail
	plugin  *grants.Plugin // nil unless it is a plugin's
	digest  string         // of the package that it comes from, if any
	effects bool           // whether it can change anything outside the harness
	// annotations are those of a tool's listing, which a rule's condition can read.
	annotations json.RawMessage
	// readOnly is set if the plugin's manifest declares that it changes nothing, which is then enforced.
	readOnly bool
	// validate checks the arguments. It may be nil.
	validate func(arguments json.RawMessage) error
	// pathArgument names the argument of a file tool that is resolved before a rule sees it.
	pathArgument string
	// housekeeping is set for what halter itself asks of a plugin, such as its listing.
	housekeeping bool
	// unattended is set for what no person is waiting to approve, such as a completion at each key press.
	unattended bool
}

func pluginEndpoint(p *grants.Plugin, name string) endpoint {
	return endpoint{id: p.Name + "/" + name, plugin: p, digest: p.Locked.Digest, effects: p.HasEffects(name), readOnly: p.ReadOnly(name)}
}

// An answer is what comes back from an endpoint.
type answer interface {
	redact(*egress.Scrubber)
	failure() (text string, failed bool)
	size() int // in bytes, roughly
}

// gate is the one path of every call. The view says who calls, and under which config. Any step can
// stop the call, which is then still redacted and audited.
func gate[A answer](ctx context.Context, v *view, e *endpoint, request Request, run func(context.Context, *call) (A, error)) (out A, err error) {
	c := newCall(v, e, request, innercalls.Of(ctx))
	defer c.close()
	ctx = c.trace(c.holdMemory(ctx))

	err = c.whileDecoded(ctx, func() error {
		if err := c.validate(); err != nil {
			return err
		}
		return c.applyPolicy(ctx)
	})
	if err == nil {
		err = c.approve(ctx)
	}
	if err == nil {
		err = c.takeSlot(ctx)
	}
	if err == nil {
		err = c.recordStart(ctx)
	}
	if err == nil {
		out, err = run(ctx, c)
	}
	if err == nil {
		err = c.holdResult(ctx, out.size())
	}
	reply, failed := "", false
	if err == nil {
		out.redact(v.Scrubber())
		reply, failed = out.failure()
	}
	c.recordEnd(ctx, c.outcome(ctx, err, failed), err, reply)
	return out, v.Scrubber().Error(err)
}

// maxArguments is far above what a model writes, and leaves room for a file that a program passes.
const maxArguments = 32 << 20

// validate checks the size of the arguments, and that they fit the endpoint's schema.
func (c *call) validate() error {
	var err error
	if len(c.Arguments) > maxArguments {
		err = fmt.Errorf("they are larger than the limit of %d MiB", maxArguments>>20)
	} else if c.endpoint.validate != nil {
		err = c.endpoint.validate(c.Arguments)
	}
	// For a tool that the caller cannot see, the error would reveal the schema. The next step denies that call.
	if err != nil && (c.endpoint.housekeeping || c.view.Sees(c.endpoint.id)) {
		return callerr.Invalid(err)
	}
	return nil
}

// applyPolicy applies the caller's roles, and then the rules of the policy.
func (c *call) applyPolicy(ctx context.Context) error {
	e, decision := c.endpoint, &c.access.Consent.Decision
	if !e.housekeeping && !c.view.Role.Has(e.id) {
		*decision = policy.Decision{Action: config.Deny, Rule: "roles"}
		return c.view.RoleDenial("call " + e.id)
	}
	var badPath error
	*decision = c.view.DecideAnnotated(ctx, e.id, e.annotations, func() ([]byte, error) {
		if e.pathArgument != "" {
			// The arguments are replaced, so that the tool gets the very path that the rule saw.
			c.Arguments, badPath = builtin.ResolvePath(ctx, &c.access, c.Arguments, e.id, e.pathArgument)
		}
		return c.Arguments, badPath
	})
	if badPath != nil { // The path is at fault, and not the rule.
		return callerr.Denied(badPath)
	} else if decision.Action == config.Deny {
		return c.view.RuleDenial(*decision, e.id)
	}
	return nil
}

// approve gets a person's consent if the policy asked for it.
func (c *call) approve(ctx context.Context) (err error) {
	consent := &c.access.Consent
	switch {
	case consent.Decision.Action == config.Allow || c.endpoint.housekeeping:
		return nil
	case c.endpoint.unattended:
		return callerr.Deny("use it without completion", "the rule %s wants an approval for %s", consent.Decision.Rule, c.endpoint.id)
	}
	consent.Approval, err = c.view.harness.approvals.ForCall(ctx, approval.Call{
		Requester: c.access.Requester(), Decision: consent.Decision,
		Profile: c.view.workspace.Profile, Digest: c.endpoint.digest, Arguments: c.Arguments, Client: c.Client,
	})
	return err
}

// takeSlot waits while the user has too many calls running. Housekeeping takes no slot, because it can
// be part of a call that already holds one.
func (c *call) takeSlot(ctx context.Context) (err error) {
	switch slots, user, limit := &c.view.harness.slots, c.view.Caller.User, c.view.Role.Calls; {
	case c.endpoint.housekeeping:
	case c.parent != nil:
		c.releaseSlot, err = c.parent.TakeSlot(ctx, func() func() { return slots.TakeFree(user, limit) })
	default:
		c.releaseSlot, err = slots.Take(ctx, user, limit)
	}
	return err
}

// recordStart stores a record of a call with side effects before it runs, in case halter dies during the call.
func (c *call) recordStart(ctx context.Context) error {
	if !c.endpoint.effects {
		return nil
	}
	if r, complete := c.record(ctx, store.Started, nil, ""); !complete {
		return fmt.Errorf("the call was not run, since its arguments could not be recorded: %w", cmp.Or(c.view.harness.db.Check(ctx), errors.New("the database was too slow")))
	} else if err := c.view.harness.audit.Flush(ctx, r); err != nil {
		return fmt.Errorf("the call was not run, since it could not be recorded: %w", err)
	}
	if c.Before != nil {
		return c.Before(ctx)
	}
	return nil
}

// recordEnd queues the call's record for the audit trail, and reports the call to telemetry.
func (c *call) recordEnd(ctx context.Context, outcome store.Outcome, err error, reply string) {
	r, _ := c.record(ctx, outcome, err, reply)
	c.view.harness.audit.Add(r)
	c.report(ctx, &r)
}

// outcome names how the call ended. failed is set if the tool itself reported a failure.
func (c *call) outcome(ctx context.Context, err error, failed bool) store.Outcome {
	if denial := callerr.DenialIn(err); denial != nil {
		c.access.Used.AddDenial(denial)
	}
	switch {
	case err == nil && !failed:
		return store.OK
	case ctx.Err() != nil:
		return store.Cancelled
	case callerr.Awaited(err) != "":
		return store.Waiting
	case errors.Is(err, ErrInvalid):
		return store.Invalid
	case errors.Is(err, callerr.ErrTimeout) || c.timedOut:
		return store.TimedOut
	case len(c.access.Used.Denials()) > 0:
		return store.Denied
	}
	return store.Failed
}
