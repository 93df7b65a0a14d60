package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/wasm"
)

// maxQuestions bounds those of one round.
const maxQuestions = 16

// A guestQuestion is a call of a host function that the client answers.
type guestQuestion struct {
	Function string
	Params   json.RawMessage
}

// askable has each such function's method, and the answer for a client that lacks it.
var askable = map[string]struct{ method, otherwise string }{
	"create_elicitation": {"elicitation/create", `{"action":"decline"}`},
	"create_message":     {"sampling/createMessage", `{"role":"assistant","content":{"type":"text","text":"the client does not offer sampling"},"model":"","stopReason":"error"}`},
	"list_roots":         {"roots/list", `{}`},
}

// askAll serves the host function "ask_all".
func (g *guestHost) askAll(ctx context.Context, input []byte) ([]byte, error) {
	var asked struct{ Questions []guestQuestion }
	if json.Unmarshal(input, &asked) != nil || len(asked.Questions) > maxQuestions {
		return nil, fmt.Errorf("it called ask_all with something other than up to %d questions", maxQuestions)
	}
	answers, err := g.ask(ctx, asked.Questions)
	if err != nil {
		return nil, err
	}
	return json.Marshal(map[string]any{"answers": answers})
}

// ask puts questions to the client, with the guest's deadline paused.
func (g *guestHost) ask(ctx context.Context, questions []guestQuestion) ([]json.RawMessage, error) {
	p := g.endpoint.plugin
	methods, all := make([]string, len(questions)), make([]json.RawMessage, len(questions))
	for i, q := range questions {
		params, err := parseObject(q.Params)
		switch methods[i] = askable[q.Function].method; {
		case err != nil || methods[i] == "":
			return nil, fmt.Errorf("its question %d is none that a client can be asked", i+1)
		case q.Function == "create_elicitation":
			params.set("message", p.name+": "+params.text("message"))
		case q.Function == "create_message":
			if err := p.need(plugins.AllowSampling, "ask the client's model"); err != nil {
				return nil, err
			}
		default:
			clear(params)
		}
		all[i] = redactJSON(g.catalog.scrubber(), params.json())
	}
	defer wasm.Pause(ctx)()
	answers, err := askClient(ctx, g.Client, methods, all)
	for i := 0; i < len(questions) && err == nil; i++ {
		if answers[i] == nil {
			answers[i] = json.RawMessage(askable[questions[i].Function].otherwise)
		}
		if questions[i].Function == "list_roots" {
			answers[i] = g.roots(answers[i])
		}
	}
	return answers, err
}

// askClient returns nil for each question that the client, which may be nil, cannot be asked.
func askClient(ctx context.Context, client Client, methods []string, params []json.RawMessage) ([]json.RawMessage, error) {
	if client, ok := client.(interface {
		AskAll(context.Context, []string, []json.RawMessage) ([]json.RawMessage, error)
	}); ok {
		return client.AskAll(ctx, methods, params)
	}
	answers := make([]json.RawMessage, len(methods))
	for i := 0; i < len(methods) && client != nil; i++ {
		answer, err := client.Ask(ctx, methods[i], params[i])
		if err == nil {
			answers[i] = answer
		} else if !errors.Is(err, errors.ErrUnsupported) {
			return nil, err
		}
	}
	return answers, nil
}

type root struct {
	URI  string `json:"uri"`
	Name string `json:"name,omitempty"`
}

// roots returns the client's roots as the guest sees them. One outside the workspace is left out:
// the guest could not open it, and has no business with its name.
func (g *guestHost) roots(reply []byte) json.RawMessage {
	var theirs struct{ Roots []root }
	_ = json.Unmarshal(reply, &theirs) // unreadable roots are none
	ours := []root{}
	for _, r := range theirs.Roots {
		address, err := url.Parse(r.URI)
		if err != nil {
			continue
		}
		if inside, err := filepath.Rel(g.session.folder, filepath.FromSlash(address.Path)); err == nil && filepath.IsLocal(inside) {
			ours = append(ours, root{(&url.URL{Scheme: "file", Path: path.Join(files.Workspace, filepath.ToSlash(inside))}).String(), r.Name})
		}
	}
	if len(ours) == 0 {
		for _, granted := range g.endpoint.plugin.Grants.Files {
			ours = append(ours, root{(&url.URL{Scheme: "file", Path: granted.Path}).String(), path.Base(granted.Path)})
		}
	}
	data, _ := json.Marshal(map[string]any{"roots": ours})
	return data
}
