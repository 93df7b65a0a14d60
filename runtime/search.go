package runtime

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/finder"
)

// findTools is a listing, and callTool stands for the call that it describes. So neither has a way through the gate.
var (
	findTools = &tool{served: Tool{Tool: finder.Find, ID: finder.Find.Name, RunsIn: "harness"}}
	callTool  = Tool{Tool: finder.Call, ID: finder.Call.Name, RunsIn: "harness", Effects: true}
)

// ToolsForModel returns the tools to give to a model. In search mode those are the tools that belong to no plugin, with
// FindTools and CallTool, which reach all others. If no mode was chosen, search mode is used when the whole listing
// has more than about room tokens. A room of 0 means no limit.
func (s *Session) ToolsForModel(room int) []Tool {
	v, err := s.view()
	if err != nil {
		return nil
	}
	defer v.release()
	return v.toolsForModel(room)
}

func (v *view) toolMode() string { return cmp.Or(v.Role.Listing, v.session.toolMode, v.Config.Tools) }

func (v *view) toolsForModel(room int) []Tool {
	var few []Tool
	for _, t := range v.catalog.ownTools {
		if v.Sees(t.id) && t.id != findTools.served.ID && t.id != callTool.ID {
			few = append(few, t.served)
		}
	}
	if few = append(few, findTools.served, callTool); v.toolMode() == config.SearchTools {
		return few
	}
	all := v.servedTools()
	if v.toolMode() == "" && room > 0 && tokensOf(all) > max(room, tokensOf(few)) {
		return few
	}
	return all
}

// tokensOf estimates how much of a model's context some tools take.
func tokensOf(tools []Tool) (n int) {
	for _, t := range tools {
		n += (len(t.Name) + len(t.Description) + len(t.InputSchema)) / 4
	}
	return n
}

// FindTools returns up to limit of [Session.Tools] that match some words, best first.
func (s *Session) FindTools(words string, limit int) (found []Tool) {
	if v, err := s.view(); err == nil {
		defer v.release()
		l := s.changed.listing(v.catalog)
		for _, i := range l.index().Search(words, limit, v.Sees) {
			found = append(found, l.tools[i].served)
		}
	}
	return found
}

func (v *view) search(arguments json.RawMessage) *Result {
	text, err := v.session.changed.listing(v.catalog).index().Answer(arguments, v.Sees)
	if err != nil {
		return failure(err)
	}
	return &Result{Content: []Content{{Type: "text", Text: text}}}
}

// ToolOf returns the tool that a request would call, also by way of CallTool. It reports false if there is none.
func (s *Session) ToolOf(request Request) (Tool, bool) {
	if v, err := s.view(); err == nil {
		defer v.release()
		if t, err := v.findCalled(&request); err == nil && (t == findTools || v.Sees(t.id)) {
			return t.served, true
		}
	}
	return Tool{}, false
}

// findCalled returns the tool that a request calls. If the request names CallTool, it is replaced by the request inside.
// FindTools and CallTool also work outside search mode, unless another tool has their name.
func (v *view) findCalled(request *Request) (t *tool, err error) {
	names := func(name string) bool {
		return request.Name == name && (v.toolMode() == config.SearchTools || v.session.changed.listing(v.catalog).byName[name] == nil)
	}
	wrapped := names(callTool.Name)
	if wrapped {
		if request.Name, request.Arguments, err = finder.Unwrap(request.Arguments); err != nil {
			return nil, err
		}
	}
	if names(findTools.served.Name) {
		return findTools, nil
	} else if t, err = v.findTool(request.Name); wrapped && errors.Is(err, ErrNotFound) {
		return nil, callerr.Invalid(err) // The tool that the client called does exist.
	}
	return t, err
}
