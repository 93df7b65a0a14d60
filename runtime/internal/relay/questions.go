package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/rawjson"
)

// The questions that a plugin can put to the client.
const (
	Elicit    = "elicitation/create"
	Sample    = "sampling/createMessage"
	ListRoots = "roots/list"
)

// fallbacks holds the answer to each question for a client that cannot be asked it.
var fallbacks = map[string]string{
	Elicit:    `{"action":"decline"}`,
	Sample:    `{"role":"assistant","content":{"type":"text","text":"the client does not offer sampling"},"model":"","stopReason":"error"}`,
	ListRoots: `{}`,
}

// A Question is a request of a plugin that the client answers.
type Question struct {
	Method string
	Params json.RawMessage
}

// Ask puts questions to the client, and returns an answer to each. It may wait for a person. A question that
// the client cannot be asked gets a fallback as its answer.
func (r *Relay) Ask(ctx context.Context, questions []Question) ([]json.RawMessage, error) {
	answers, err := r.askAll(ctx, questions)
	for i := 0; i < len(questions) && err == nil; i++ {
		if answers[i] == nil {
			answers[i] = json.RawMessage(fallbacks[questions[i].Method])
		}
		if questions[i].Method == ListRoots {
			roots := r.translateRoots(answers[i])
			if len(roots) == 0 {
				roots = r.grantedRoots()
			}
			answers[i] = rawjson.Of(map[string]any{"roots": r.withHostPaths(roots)})
		}
	}
	return answers, err
}

// Forward is [Relay.Ask] for an MCP server, which has fallbacks of its own. If the client cannot be asked, the
// error is [errors.ErrUnsupported].
func (r *Relay) Forward(ctx context.Context, q Question) (json.RawMessage, error) {
	answers, err := r.askAll(ctx, []Question{q})
	switch {
	case err != nil:
		return nil, err
	case answers[0] == nil:
		return nil, errors.ErrUnsupported
	case q.Method == ListRoots:
		return rawjson.Of(map[string]any{"roots": r.withHostPaths(r.translateRoots(answers[0]))}), nil
	}
	return answers[0], nil
}

// askAll checks the questions, and asks those that the client can be asked.
func (r *Relay) askAll(ctx context.Context, questions []Question) ([]json.RawMessage, error) {
	methods, all := make([]string, len(questions)), make([]json.RawMessage, len(questions))
	for i, q := range questions {
		params, err := rawjson.Parse(q.Params)
		switch {
		case err != nil || fallbacks[q.Method] == "":
			return nil, fmt.Errorf("its question %d is none that a client can be asked", i+1)
		case q.Method == Elicit:
			params.Set("message", r.Plugin.Name+": "+params.Text("message"))
		case q.Method == Sample:
			if err := r.Plugin.Need(plugins.AllowSampling, "ask the client's model"); err != nil {
				return nil, err
			}
		default:
			clear(params)
		}
		methods[i], all[i] = q.Method, rawjson.Redact(r.Scrubber, params.JSON())
	}
	return r.askClient(ctx, methods, all)
}

// askClient returns nil as the answer to each question that the client cannot be asked.
func (r *Relay) askClient(ctx context.Context, methods []string, params []json.RawMessage) ([]json.RawMessage, error) {
	if client, ok := r.Client.(interface {
		AskAll(context.Context, []string, []json.RawMessage) ([]json.RawMessage, error)
	}); ok {
		return client.AskAll(ctx, methods, params)
	}
	answers := make([]json.RawMessage, len(methods))
	for i := 0; i < len(methods) && r.Client != nil; i++ {
		answer, err := r.Client.Ask(ctx, methods[i], params[i])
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

// translateRoots returns the client's roots under the paths that the plugin sees. A root outside the
// workspace is left out, because the plugin could not open it and should not learn its name.
func (r *Relay) translateRoots(reply []byte) []root {
	var theirs struct{ Roots []root }
	_ = json.Unmarshal(reply, &theirs) // A reply that cannot be read has no roots.
	ours := []root{}
	for _, their := range theirs.Roots {
		address, err := url.Parse(their.URI)
		if err != nil {
			continue
		}
		if inside, err := filepath.Rel(r.Folder, filepath.FromSlash(address.Path)); err == nil && filepath.IsLocal(inside) {
			ours = append(ours, root{(&url.URL{Scheme: "file", Path: path.Join(files.Workspace, filepath.ToSlash(inside))}).String(), their.Name})
		}
	}
	return ours
}

// withHostPaths repeats the roots in the workspace under their paths on the host, for a server whose sandbox shows
// both. A server that keeps to its roots then accepts the paths that a client gives it.
func (r *Relay) withHostPaths(roots []root) []root {
	if server := r.Plugin.Package.Server; !r.LocalUser || server == nil || server.Process == nil || !path.IsAbs(r.Folder) {
		return roots
	}
	top := (&url.URL{Scheme: "file", Path: files.Workspace}).String()
	for _, ours := range roots {
		if rest, ok := strings.CutPrefix(ours.URI, top); ok && (rest == "" || rest[0] == '/') {
			roots = append(roots, root{(&url.URL{Scheme: "file", Path: r.Folder}).String() + rest, ours.Name})
		}
	}
	return roots
}

// grantedRoots returns the folders that the plugin was granted.
func (r *Relay) grantedRoots() []root {
	roots := []root{}
	for _, granted := range r.Plugin.Grants.Files {
		roots = append(roots, root{(&url.URL{Scheme: "file", Path: granted.Path}).String(), path.Base(granted.Path)})
	}
	return roots
}
