package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/wasm"
)

// A jsonAnswer is a guest's answer to anything but a tool call, as MCP's JSON.
type jsonAnswer struct{ json json.RawMessage }

func (r *jsonAnswer) redact(scrubber *egress.Scrubber) { r.json = redactJSON(scrubber, r.json) }
func (*jsonAnswer) failed() bool                       { return false }

// askGuest takes a request that is no tool call through the gate, into a guest.
func (s *Session) askGuest(ctx context.Context, from *catalog, e *endpoint, request Request, run func(wasm.Call) (json.RawMessage, error)) (json.RawMessage, error) {
	out, err := gate(ctx, s, from, e, request, func(ctx context.Context, c *call) (*jsonAnswer, error) {
		data, err := inGuest(ctx, &guestHost{call: c, relisting: e.id == e.plugin.name+"/list_tools"}, run)
		return &jsonAnswer{data}, err
	})
	if err != nil {
		return nil, err
	}
	return out.json, nil
}

// askOffer calls an export of the offer's plugin, and has check look at the answer.
func (s *Session) askOffer(ctx context.Context, c *catalog, o *offer, request Request, export string, input any, check func([]byte) error) (json.RawMessage, error) {
	return s.askGuest(ctx, c, &o.endpoint, request, func(guest wasm.Call) (json.RawMessage, error) {
		data, err := json.Marshal(input)
		if err != nil {
			return nil, err
		}
		answer, err := o.plugin.guest.Request(ctx, guest, export, data)
		if err != nil {
			return nil, err
		}
		answer = withoutNulls(answer)
		if err := check(answer); err != nil {
			return nil, fmt.Errorf("the answer of %s is not valid: %w", export, err)
		}
		return answer, nil
	})
}

// Prompt renders a prompt, and returns the result of MCP's prompts/get. The error may be
// [ErrNotFound] or [ErrInvalid].
func (s *Session) Prompt(ctx context.Context, request Request) (json.RawMessage, error) {
	c, err := s.harness.current()
	if err != nil {
		return nil, err
	}
	defer c.release()
	o, err := s.findOffer(ctx, c, prompts, request.Name)
	if err != nil {
		return nil, err
	}
	given := map[string]string{}
	o.validate = func(arguments json.RawMessage) error {
		if json.Unmarshal(arguments, &given) != nil {
			return errors.New("a prompt's arguments are an object of texts")
		}
		var declared []struct {
			Name     string
			Required bool
		}
		_ = json.Unmarshal(o.entry["arguments"], &declared) // none, then
		for _, argument := range declared {
			if _, ok := given[argument.Name]; argument.Required && !ok {
				return fmt.Errorf("%s is missing", argument.Name)
			}
		}
		return nil
	}
	return s.askOffer(ctx, c, o, request, "get_prompt", map[string]any{"name": o.own, "arguments": given}, checkPrompt)
}

// Read reads the resource whose URI is the request's Name, and returns the result of MCP's
// resources/read. The error may be [ErrNotFound].
func (s *Session) Read(ctx context.Context, request Request) (json.RawMessage, error) {
	c, err := s.harness.current()
	if err != nil {
		return nil, err
	}
	defer c.release()
	if answer, err := s.readSkill(ctx, c, request); answer != nil || err != nil {
		return answer, err
	}
	o, err := s.findResource(ctx, c, request.Name)
	if err != nil {
		return nil, err
	}
	return s.askOffer(ctx, c, o, request, "read_resource", map[string]any{"uri": request.Name}, checkDocuments)
}

// Complete suggests values for an argument of a prompt or a resource template. The request's
// Arguments are the parameters of MCP's completion/complete, whose result it returns. The error
// may be [ErrNotFound] or [ErrInvalid].
func (s *Session) Complete(ctx context.Context, request Request) (json.RawMessage, error) {
	c, err := s.harness.current()
	if err != nil {
		return nil, err
	}
	defer c.release()
	var asked struct {
		Ref      struct{ Type, Name, URI string }
		Argument struct{ Name, Value string }
		Context  struct{ Arguments map[string]string }
	}
	kind, field, key := templates, "uri", &asked.Ref.URI
	if err := json.Unmarshal(request.Arguments, &asked); err != nil || asked.Ref.Type != "ref/prompt" && asked.Ref.Type != "ref/resource" {
		return nil, invalid{errors.New("a completion needs a ref of type ref/prompt or ref/resource, and an argument")}
	} else if asked.Ref.Type == "ref/prompt" {
		kind, field, key = prompts, "name", &asked.Ref.Name
	}
	o, err := s.findOffer(ctx, c, kind, *key)
	if err != nil {
		return nil, err
	}
	input := map[string]any{
		"ref":      map[string]string{"type": asked.Ref.Type, field: o.own},
		"argument": map[string]string{"name": asked.Argument.Name, "value": asked.Argument.Value},
	}
	if len(asked.Context.Arguments) > 0 {
		input["context"] = map[string]any{"arguments": asked.Context.Arguments}
	}
	o.unattended = true
	answer, err := s.askOffer(ctx, c, o, request, "complete", input, checkCompletion)
	if errors.Is(err, wasm.ErrNoExport) || errors.Is(err, ErrDenied) {
		return json.RawMessage(`{"completion":{"values":[]}}`), nil
	}
	return answer, err
}

// RootsChanged tells the plugins that keep state for this session that the client's roots changed.
func (s *Session) RootsChanged(ctx context.Context, client Client) {
	c, err := s.harness.current()
	if err != nil {
		return
	}
	defer c.release()
	for _, p := range c.plugins {
		s.mu.Lock()
		called := s.state.Vars[p.stateKey()] != nil
		s.mu.Unlock()
		if !called {
			continue
		}
		e := &endpoint{id: p.name + "/on_roots_list_changed", plugin: p, effects: p.hasEffects(), housekeeping: true}
		_, err := s.askGuest(ctx, c, e, Request{Client: client}, func(guest wasm.Call) (json.RawMessage, error) {
			if _, err := p.guest.Request(ctx, guest, "on_roots_list_changed", nil); !errors.Is(err, wasm.ErrNoExport) {
				return nil, err
			}
			return nil, nil
		})
		if err != nil {
			s.harness.logGuestFailure(ctx, p, "a plugin failed on a change of roots", err)
		}
	}
}
