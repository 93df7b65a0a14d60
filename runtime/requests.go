package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/source"
)

// A jsonAnswer is the answer to anything but a tool call, as MCP's JSON.
type jsonAnswer struct{ json json.RawMessage }

func (r *jsonAnswer) redact(scrubber *egress.Scrubber) { r.json = rawjson.Redact(scrubber, r.json) }
func (r *jsonAnswer) size() int                        { return len(r.json) }
func (*jsonAnswer) failure() (string, bool)            { return "", false }

// gateJSON is [gate] for a request whose answer is JSON.
func gateJSON(ctx context.Context, v *view, e *endpoint, request Request, run func(context.Context, *call) (json.RawMessage, error)) (json.RawMessage, error) {
	out, err := gate(ctx, v, e, request, func(ctx context.Context, c *call) (*jsonAnswer, error) {
		data, err := run(ctx, c)
		return &jsonAnswer{data}, err
	})
	if err != nil {
		return nil, err
	}
	return out.json, nil
}

// askForListing takes halter's own request for one of a plugin's listings through the gate.
func askForListing[T any](ctx context.Context, v *view, p *grants.Plugin, action string, list func(context.Context, source.Source, *source.Call) (T, error)) (listed T, err error) {
	e := pluginEndpoint(p, action)
	e.housekeeping, e.effects = true, false
	_, err = gateJSON(ctx, v, &e, Request{}, func(ctx context.Context, c *call) (_ json.RawMessage, err error) {
		listed, err = inSource(ctx, c, func(s source.Source, in *source.Call) (T, error) { return list(ctx, s, in) })
		return nil, err
	})
	return listed, err
}

// request takes a request through the gate to the source of the endpoint's plugin. The params are
// encoded only then, after the arguments have been validated.
func (v *view) request(ctx context.Context, e *endpoint, request Request, method source.Method, params map[string]any) (json.RawMessage, error) {
	return gateJSON(ctx, v, e, request, func(ctx context.Context, c *call) (json.RawMessage, error) {
		var encoded json.RawMessage
		if params != nil {
			encoded = rawjson.Of(params)
		}
		return inSource(ctx, c, func(s source.Source, in *source.Call) (json.RawMessage, error) {
			return s.Request(ctx, in, method, encoded)
		})
	})
}

// Prompt renders a prompt, and returns the result of MCP's prompts/get. The error may be
// [ErrNotFound] or [ErrInvalid].
func (s *Session) Prompt(ctx context.Context, request Request) (json.RawMessage, error) {
	v, err := s.viewFor(ctx, request)
	if err != nil {
		return nil, err
	}
	defer v.release()
	it, err := v.items(ctx).Find(source.Prompts, request.Name)
	if err != nil {
		return nil, err
	}
	e, given := pluginEndpoint(it.Plugin, it.Name), map[string]string{}
	e.validate = func(arguments json.RawMessage) error { return it.ReadArguments(arguments, given) }
	return v.request(ctx, &e, request, source.GetPrompt, map[string]any{"name": it.Own, "arguments": given})
}

// Read reads the resource whose URI is the request's Name, and returns the result of MCP's
// resources/read. The error may be [ErrNotFound].
func (s *Session) Read(ctx context.Context, request Request) (json.RawMessage, error) {
	v, err := s.viewFor(ctx, request)
	if err != nil {
		return nil, err
	}
	defer v.release()
	if answer, err := v.readSkill(ctx, request); answer != nil || err != nil {
		return answer, err
	}
	it, err := v.items(ctx).FindResource(request.Name)
	if err != nil {
		return nil, err
	}
	return v.request(ctx, new(pluginEndpoint(it.Plugin, it.Name)), request, source.ReadResource, map[string]any{"uri": request.Name})
}

// Complete suggests values for an argument of a prompt or a resource template. The request's
// Arguments are the parameters of MCP's completion/complete, whose result it returns. The error
// may be [ErrNotFound] or [ErrInvalid].
func (s *Session) Complete(ctx context.Context, request Request) (json.RawMessage, error) {
	v, err := s.view()
	if err != nil {
		return nil, err
	}
	defer v.release()
	it, input, err := v.items(ctx).FindCompleted(request.Arguments)
	if err != nil {
		return nil, err
	}
	e := pluginEndpoint(it.Plugin, it.Name)
	e.unattended = true
	answer, err := v.request(ctx, &e, request, source.Complete, input)
	if errors.Is(err, source.ErrNoMethod) || errors.Is(err, ErrDenied) {
		return json.RawMessage(`{"completion":{"values":[]}}`), nil
	}
	return answer, err
}

// RootsChanged tells the plugins that have run in this session that the client's roots changed.
func (s *Session) RootsChanged(ctx context.Context, client Client) {
	v, err := s.view()
	if err != nil {
		return
	}
	defer v.release()
	for _, p := range v.Plugins {
		if s.state.HasRun(p) {
			e := pluginEndpoint(p, "on_roots_list_changed")
			e.housekeeping = true
			if _, err := v.request(ctx, &e, Request{Client: client}, source.RootsChanged, nil); err != nil {
				s.harness.logPluginFailure(ctx, p, "a plugin failed on a change of roots", err)
			}
		}
	}
}

// Subscribe asks the plugin that has a resource to report changes to it. The request's Name is the resource's URI,
// and [Session.Watch] delivers the reports. It is not an error if the session has no such resource or may not read it.
func (s *Session) Subscribe(ctx context.Context, request Request) (err error) {
	return s.subscriptions.Add(request.Name, func() error { return s.sendSubscription(ctx, request, source.Subscribe) })
}

// Unsubscribe undoes one [Session.Subscribe] that succeeded. The plugin is told when no subscriber is left.
func (s *Session) Unsubscribe(ctx context.Context, request Request) error {
	err := s.subscriptions.Remove(request.Name, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return s.sendSubscription(ctx, request, source.Unsubscribe)
	})
	return cmp.Or(err, ctx.Err())
}

func (s *Session) sendSubscription(ctx context.Context, request Request, method source.Method) error {
	v, err := s.view()
	if err != nil {
		return err
	}
	defer v.release()
	it, err := v.items(ctx).FindResource(request.Name)
	if err == nil {
		e := pluginEndpoint(it.Plugin, it.Name)
		e.unattended = true
		_, err = v.request(ctx, &e, request, method, map[string]any{"uri": request.Name})
	}
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrDenied) {
		return nil
	}
	return err
}
