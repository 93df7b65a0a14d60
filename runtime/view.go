package runtime

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/memories"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
	"github.com/halter/halter/runtime/internal/workspace"
)

// A view is a catalog as one session sees it, with the rights that the session's roles give it there.
type view struct {
	*grants.Rights
	harness *Harness
	session *Session
	catalog *catalog
	// workspace is the session's, under the sandbox profile of its roles if they name one.
	workspace workspace.Workspace
	library   memories.Library
}

// view returns the session's view of the current catalog. The caller must release it.
func (s *Session) view() (*view, error) {
	c, err := s.harness.current()
	if err != nil {
		return nil, err
	}
	return s.viewOf(c), nil
}

func (s *Session) viewOf(c *catalog) *view {
	current := s.currentWorkspace()
	if last := s.lastView.Load(); last != nil {
		if v := last.Value(); v != nil && v.catalog == c && v.workspace.Folder == current.Folder {
			return v
		}
	}
	v := &view{Rights: c.RightsOf(s.caller), harness: s.harness, session: s, catalog: c, workspace: current}
	v.workspace.Profile = cmp.Or(v.Role.Sandbox, current.ProfileFor(s.harness.home, c.Config, s.caller.User))
	v.library = memories.Library{Stored: s.harness.db.Memories(s.caller.Tenant, s.caller.Name), Rights: v.Rights, Packaged: c.skills, Log: s.harness.log}
	s.lastView.Store(new(weak.Make(v)))
	return v
}

func (v *view) release() { v.catalog.release() }

// tools returns the tools that the session can see.
func (v *view) tools() []*tool {
	return slices.DeleteFunc(slices.Clone(v.session.changed.listing(v.catalog).tools), func(t *tool) bool { return !v.Sees(t.id) })
}

func (v *view) servedTools() []Tool {
	visible := v.tools()
	served := make([]Tool, len(visible))
	for i, t := range visible {
		served[i] = t.served
	}
	return served
}

// findTool returns the tool that is served under a name, or that has the name as its id. It also
// returns a tool that the session cannot see, so that the gate denies the call and records it.
func (v *view) findTool(name string) (*tool, error) {
	l := v.session.changed.listing(v.catalog)
	if t := l.byName[name]; t != nil {
		return t, nil
	}
	if i := slices.IndexFunc(l.tools, func(t *tool) bool { return t.id == name }); i >= 0 {
		return l.tools[i], nil
	}
	for _, plugin := range slices.Sorted(maps.Keys(v.Broken)) {
		if (strings.HasPrefix(name, plugin+"-") || strings.HasPrefix(name, plugin+"/")) && v.Sees(plugin+"/"+name[len(plugin)+1:]) {
			return nil, callerr.NotFound(fmt.Errorf("the plugin %s is not served: %w", plugin, v.Broken[plugin]))
		}
	}
	var names []string
	var firstOfPlugin string // in case the name is a plugin's
	for _, t := range v.tools() {
		if names = append(names, t.served.Name); strings.HasPrefix(t.served.Name, name+"-") {
			firstOfPlugin = cmp.Or(firstOfPlugin, t.served.Name)
		}
	}
	next := "list them with: halter tools"
	if v.toolMode() == config.SearchTools {
		next = "search with FindTools"
	}
	if likely := cmp.Or(suggest.Closest(name, names), firstOfPlugin); likely != "" {
		next = "did you mean " + likely + "?"
	}
	return nil, callerr.NotFound(hint.With(fmt.Errorf("there is no tool %.80q", name), "%s", next))
}

// listTools is what the audit trail calls a request for a plugin's tools.
const listTools = "list_tools"

// relist asks a plugin for its tools after it has said that they changed. The request goes through the
// gate, which puts the change in the audit trail.
func (v *view) relist(ctx context.Context, p *grants.Plugin) {
	ctx = context.WithoutCancel(ctx)
	listed, err := askForListing(ctx, v, p, listTools, func(ctx context.Context, s source.Source, c *source.Call) ([]plugins.Tool, error) {
		return s.ListTools(ctx, c)
	})
	if err != nil {
		v.harness.logPluginFailure(ctx, p, "a plugin could not list its changed tools", err)
		return
	}
	v.session.changed.set(p, listed)
	if v.toolMode() != config.SearchTools {
		v.session.announce(relay.ToolListChanged, nil)
	}
}

// changedTools holds the listings of the plugins that have changed their tools in one session.
type changedTools struct {
	mu       sync.Mutex
	byPlugin map[string][]plugins.Tool // by the plugin's state key
	// merged is the listing of mergedFor with those changes.
	merged    *toolList
	mergedFor *catalog
}

func (t *changedTools) set(p *grants.Plugin, listed []plugins.Tool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byPlugin == nil {
		t.byPlugin = map[string][]plugins.Tool{}
	}
	t.byPlugin[p.StateKey()], t.mergedFor = listed, nil
}

// listing returns the listing of a catalog with the session's changes.
func (t *changedTools) listing(c *catalog) *toolList {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byPlugin) == 0 {
		return c.listing
	}
	if t.mergedFor != c {
		maps.DeleteFunc(t.byPlugin, func(key string, _ []plugins.Tool) bool {
			return !slices.ContainsFunc(c.Plugins, func(p *grants.Plugin) bool { return p.StateKey() == key && p.May(plugins.AllowDynamicTools) })
		})
		t.merged, t.mergedFor = c.list(t.byPlugin), c
	}
	return t.merged
}
