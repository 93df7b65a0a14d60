package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

const (
	// maxParallel is the most calls that run at once.
	maxParallel = 8
	// maxResult is the most bytes of text in a result, and maxImages the most bytes of images.
	maxResult = 100 << 10
	maxImages = 8 << 20
)

// callTools makes the turn's next call. Neighbouring calls that have no side effects run together. All other calls
// run one at a time, in the model's order.
func (x *execution) callTools(ctx context.Context) error {
	harmless := func(call openCall) bool {
		tool, found := x.session.ToolOf(runtime.Request{Name: call.Name, Arguments: []byte(call.Arguments)})
		return found && !tool.Effects
	}
	open := slices.DeleteFunc(slices.Clone(x.calls), func(c openCall) bool { return c.result != nil })
	n := 1
	for n < min(len(open), maxParallel) && harmless(open[n-1]) && harmless(open[n]) {
		n++
	}
	events := make([]Event, n)
	var all errgroup.Group
	for i, call := range open[:n] {
		all.Go(func() (err error) {
			defer func() {
				if p := recover(); p != nil {
					err = x.fault(p)
				}
			}()
			events[i], err = x.callTool(ctx, call)
			return err
		})
	}
	cut := all.Wait()
	if err := x.confirm(); err != nil {
		return err
	} else if err := cmp.Or(cut, x.persist(x.session.Save)); err != nil {
		return err
	}
	for _, e := range events {
		if e.Type == EventResult {
			if err := x.record(e); err != nil {
				return err
			}
		}
	}
	// A run waits for one approval at a time. Any other call that needs approval asks again afterwards.
	if i := slices.IndexFunc(events, func(e Event) bool { return e.Type == EventWaiting }); i >= 0 {
		return x.record(events[i])
	}
	return nil
}

// callTool returns the event that says what became of a call, or a zero event if the call must be made again.
func (x *execution) callTool(ctx context.Context, call openCall) (Event, error) {
	e := Event{Type: EventResult, Call: call.ID}
	switch {
	case call.held != nil:
		part, err := x.afterApproval(ctx, call)
		e.Parts = []model.Part{part}
		return e, err
	case call.begun:
		e.Parts = []model.Part{*failure(call.ID, outcomeUnknown)}
		return e, nil
	}
	var begun bool
	var unrecorded error
	result, err := x.session.Call(ctx, runtime.Request{Name: call.Name, Arguments: []byte(strings.TrimSpace(call.Arguments)), Before: func(context.Context) error {
		unrecorded = x.record(Event{Type: EventCall, Call: call.ID})
		begun = unrecorded == nil
		return unrecorded
	}})
	if err == nil && result.Approval != "" {
		err = x.tie(result.Approval)
	}
	switch {
	case errors.Is(err, runtime.ErrNotFound):
		e.Parts = []model.Part{*failure(call.ID, hint.Text(err))}
		return e, nil
	case err != nil || unrecorded != nil:
		return e, cmp.Or(err, unrecorded)
	case result.IsError && ctx.Err() != nil: // it was cut off
		return e, ctx.Err()
	case result.Err != nil && !begun && x.outage():
		return Event{}, x.awaitDatabase()
	case result.Approval != "":
		if e.Type, e.Approval = EventWaiting, result.Approval; !begun {
			return e, nil
		}
	}
	e.Parts = []model.Part{x.partOf(call.ID, result)}
	return e, nil
}

// afterApproval returns the result of a call that stopped partway to ask for approval, with the decision added. The
// model decides whether to repeat the call.
func (x *execution) afterApproval(ctx context.Context, call openCall) (model.Part, error) {
	var all []runtime.Approval
	err := x.persist(func(context.Context) (err error) {
		all, err = x.session.Approvals(context.WithoutCancel(ctx))
		return err
	})
	news := "That approval is no longer open."
	if i := slices.IndexFunc(all, func(a runtime.Approval) bool { return a.ID == call.approval }); i >= 0 {
		news = fmt.Sprintf("That approval has since been %s by %s.", all[i].State, all[i].DecidedBy)
	}
	part := *call.held
	part.Parts = append(slices.Clip(part.Parts), model.Part{Type: model.Text, Text: "\n" + news})
	return part, err
}

// partOf converts a tool's result into the text and images that a model can read.
func (x *execution) partOf(id string, result *runtime.Result) model.Part {
	var texts []string
	var images []model.Part
	size := 0
	for _, c := range result.Content {
		var embedded struct {
			URI, Text, MIMEType string
			Blob                []byte
		}
		_ = json.Unmarshal(c.Resource, &embedded) // most content embeds no resource
		kind, data := cmp.Or(c.MIMEType, embedded.MIMEType, "data"), slices.Concat(c.Data, embedded.Blob)
		switch {
		case len(data) == 0:
			texts = append(texts, strings.TrimLeft(cmp.Or(embedded.URI, c.URI)+"\n"+cmp.Or(c.Text, embedded.Text, c.Description), "\n"))
		case strings.HasPrefix(kind, "image/") && size+len(data) <= maxImages:
			images, size = append(images, model.Part{Type: model.Image, MIMEType: kind, Data: data}), size+len(data)
		default:
			texts = append(texts, fmt.Sprintf("[%.100s of %d bytes, which cannot be shown]", kind, len(data)))
		}
	}
	// A result may take about a quarter of a small context.
	text := clip(strings.Join(texts, "\n"), min(maxResult, x.worker.settings().Model.WithDefaults().Context))
	if text == "" && len(images) == 0 {
		text = "(no output)"
	}
	if text != "" {
		images = slices.Insert(images, 0, model.Part{Type: model.Text, Text: strings.ToValidUTF8(text, "\uFFFD")})
	}
	return model.Part{Type: model.Result, ID: id, IsError: result.IsError, Parts: images}
}
