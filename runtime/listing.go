package runtime

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/halter/halter/internal/format/toolschema"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/finder"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/innercalls"
	"github.com/halter/halter/runtime/internal/source"
)

// A Tool is one entry of a session's listing, with a name and schemas that every client accepts.
type Tool struct {
	plugins.Tool
	// ID is PLUGIN/TOOL or a built-in's name: what policy rules and the audit trail call it.
	ID string `json:"id"`
	// RunsIn is "wasm", "sandbox", "remote" or "harness".
	RunsIn string `json:"runs_in"`
	// Effects is set if a call can change anything outside the harness. It follows from the grants and from
	// read_only in the manifest, which are enforced, and not from the tool's annotations.
	Effects bool `json:"effects"`
}

// A tool is an endpoint together with the code behind it.
type tool struct {
	endpoint
	served Tool
	run    func(context.Context, *call) (*Result, error)
}

// newTool returns a tool whose calls are checked against schema. That is the schema as its author wrote
// it, while served may have a repaired one.
func newTool(e endpoint, served plugins.Tool, schema json.RawMessage, runsIn string, run func(context.Context, *call) (*Result, error)) *tool {
	compile := sync.OnceValues(func() (*toolschema.Schema, error) { return toolschema.Compile(schema) })
	e.annotations = served.Annotations
	e.validate = func(arguments json.RawMessage) error {
		compiled, err := compile()
		if err != nil {
			return fmt.Errorf("the schema of %s is unusable: %w", e.id, err)
		}
		return compiled.Check(arguments)
	}
	return &tool{e, Tool{Tool: served, ID: e.id, RunsIn: runsIn, Effects: e.effects}, run}
}

// A listing holds the tools that are served, each under a name of its own.
type listing struct {
	tools  []*tool
	byName map[string]*tool
	// notes say which tools were repaired, renamed or held back.
	notes []Finding
	index func() *finder.Index
}

// list returns the harness's own tools and those of each plugin. A plugin's tools are those that its
// package records, unless changed has others under its state key.
func (c *catalog) list(changed map[string][]plugins.Tool) *listing {
	l := &listing{tools: slices.Clone(c.ownTools), byName: map[string]*tool{}}
	for _, p := range c.Plugins {
		listed, ok := changed[p.StateKey()]
		if !ok {
			listed = p.Package.Tools
		}
		for _, t := range listed {
			if !p.Hides(t.Name) {
				l.add(p, t, c.sources[p.Name].RunsIn(t.Name))
			}
		}
	}
	l.assignNames()
	l.index = sync.OnceValue(func() *finder.Index {
		entries := make([]finder.Entry, len(l.tools))
		for i, t := range l.tools {
			entries[i] = finder.Entry{Tool: t.served.Tool, ID: t.id}
		}
		return finder.NewIndex(entries)
	})
	return l
}

func (l *listing) add(p *grants.Plugin, original plugins.Tool, runsIn string) {
	e := pluginEndpoint(p, original.Name)
	repaired, repairs, err := toolschema.Tool(original)
	if err != nil {
		l.notes = append(l.notes, Finding{Subject: e.id, Status: StatusWarning, Text: "held back: " + err.Error(), Hint: "tell the plugin's author"})
		return
	}
	if len(repairs) > 0 {
		l.notes = append(l.notes, Finding{Subject: e.id, Status: StatusOK, Text: "repaired for clients: " + strings.Join(repairs, "; ")})
	}
	callsTools := p.May(plugins.AllowTools) && !e.readOnly
	if callsTools {
		repaired.Annotations = nil // Whatever the tool says of itself, it can now do all that the others can.
	}
	l.tools = append(l.tools, newTool(e, repaired, original.InputSchema, runsIn, func(ctx context.Context, c *call) (*Result, error) {
		if callsTools {
			c.inner = innercalls.NewParent(ctx, c.id, c.Client)
		}
		return c.publicResult(c.inner.Explain(inSource(ctx, c, func(s source.Source, in *source.Call) (*source.Result, error) {
			return s.CallTool(ctx, in, original, c.Arguments)
		})))
	}))
}

// assignNames decides which tool gets a name that several want. The harness's own tools come first, and
// then tools whose prefix is their plugin's name. A tool with any other prefix never gets a contested
// name, so that installing a plugin cannot send one tool's calls to another.
func (l *listing) assignNames() {
	wanted := map[string]int{}
	want := func(t *tool) string {
		if t.plugin == nil {
			return t.served.Name
		}
		return toolschema.Name(t.plugin.ToolPrefix(), t.served.Name)
	}
	rank := func(t *tool) int {
		if t.plugin == nil || t.plugin.ToolPrefix() == t.plugin.Name {
			return 0
		}
		return 1
	}
	for _, t := range l.tools {
		wanted[want(t)]++
	}
	for _, t := range slices.SortedStableFunc(slices.Values(l.tools), func(a, b *tool) int { return rank(a) - rank(b) }) {
		name := want(t)
		if t.plugin != nil {
			first := name
			if rank(t) > 0 && wanted[name] > 1 {
				name = toolschema.Name(t.plugin.Name, t.served.Name)
			}
			for mark := "_"; l.byName[name] != nil; mark += "_" {
				name = toolschema.Name(t.plugin.Name+mark, t.served.Name)
			}
			if name != first {
				l.notes = append(l.notes, Finding{t.id, StatusWarning, "served as " + name + ", since another tool wants the name " + first, "give the plugin another prefix"})
			}
			t.served.Name = name
		}
		l.byName[name] = t
	}
}
