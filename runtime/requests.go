package runtime

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/halter/halter/runtime/internal/callerr"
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
	it, err := v.findItem(ctx, source.Prompts, request.Name)
	if err != nil {
		return nil, err
	}
	given := map[string]string{}
	it.validate = func(arguments json.RawMessage) error {
		if json.Unmarshal(arguments, &given) != nil {
			return errors.New("a prompt's arguments are an object of texts")
		}
		var declared []struct {
			Name     string
			Required bool
		}
		_ = json.Unmarshal(it.entry["arguments"], &declared) // If they cannot be read, none is required.
		for _, argument := range declared {
			if _, ok := given[argument.Name]; argument.Required && !ok {
				return fmt.Errorf("%s is missing", argument.Name)
			}
		}
		return nil
	}
	return v.request(ctx, &it.endpoint, request, source.GetPrompt, map[string]any{"name": it.own, "arguments": given})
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
	it, err := v.findResource(ctx, request.Name)
	if err != nil {
		return nil, err
	}
	return v.request(ctx, &it.endpoint, request, source.ReadResource, map[string]any{"uri": request.Name})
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
	var asked struct {
		Ref      struct{ Type, Name, URI string }
		Argument struct{ Name, Value string }
		Context  struct{ Arguments map[string]string }
	}
	kind, field, key := source.Templates, "uri", &asked.Ref.URI
	if err := json.Unmarshal(request.Arguments, &asked); err != nil || asked.Ref.Type != "ref/prompt" && asked.Ref.Type != "ref/resource" {
		return nil, callerr.Invalid(errors.New("a completion needs a ref of type ref/prompt or ref/resource, and an argument"))
	} else if asked.Ref.Type == "ref/prompt" {
		kind, field, key = source.Prompts, "name", &asked.Ref.Name
	}
	it, err := v.findItem(ctx, kind, *key)
	if err != nil {
		return nil, err
	}
	input := map[string]any{
		"ref":      map[string]string{"type": asked.Ref.Type, field: it.own},
		"argument": map[string]string{"name": asked.Argument.Name, "value": asked.Argument.Value},
	}
	if len(asked.Context.Arguments) > 0 {
		input["context"] = map[string]any{"arguments": asked.Context.Arguments}
	}
	it.unattended = true
	answer, err := v.request(ctx, &it.endpoint, request, source.Complete, input)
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

// subscriptions counts the subscribers of each resource, because several clients can share a session.
type subscriptions struct {
	mu sync.Mutex // held while a plugin is told, so that it hears of changes in their order
	// byURI is keyed by hash, so that a session's memory does not grow with the length of its URIs.
	byURI map[[sha256.Size]byte]int
}

func (s *subscriptions) add(uri string, n int) (total int) {
	if s.byURI == nil {
		s.byURI = map[[sha256.Size]byte]int{}
	}
	key := sha256.Sum256([]byte(uri))
	if s.byURI[key] += n; s.byURI[key] == 0 {
		delete(s.byURI, key)
	}
	return s.byURI[key]
}

// Subscribe asks the plugin that has a resource to report changes to it. The request's Name is the resource's URI,
// and [Session.Watch] delivers the reports. It is not an error if the session has no such resource or may not read it.
func (s *Session) Subscribe(ctx context.Context, request Request) (err error) {
	s.subscriptions.mu.Lock()
	defer s.subscriptions.mu.Unlock()
	if s.subscriptions.add(request.Name, 1) == 1 {
		if err = s.sendSubscription(ctx, request, source.Subscribe); err != nil {
			s.subscriptions.add(request.Name, -1)
		}
	}
	return err
}

// Unsubscribe undoes one [Session.Subscribe] that succeeded. The plugin is told when no subscriber is left.
func (s *Session) Unsubscribe(ctx context.Context, request Request) error {
	s.subscriptions.mu.Lock()
	defer s.subscriptions.mu.Unlock()
	if s.subscriptions.add(request.Name, -1) != 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	return s.sendSubscription(ctx, request, source.Unsubscribe)
}

func (s *Session) sendSubscription(ctx context.Context, request Request, method source.Method) error {
	v, err := s.view()
	if err != nil {
		return err
	}
	defer v.release()
	it, err := v.findResource(ctx, request.Name)
	if err == nil {
		it.unattended = true
		_, err = v.request(ctx, &it.endpoint, request, method, map[string]any{"uri": request.Name})
	}
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrDenied) {
		return nil
	}
	return err
}
