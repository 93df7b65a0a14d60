package runtime

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/halter/halter/internal/format/toolschema"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/checkup"
	"github.com/halter/halter/runtime/internal/finder"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/innercalls"
	"github.com/halter/halter/runtime/internal/listing"
	"github.com/halter/halter/runtime/internal/memories"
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

// A toolList holds the tools that are served, each under a name of its own.
type toolList struct {
	tools  []*tool
	byName map[string]*tool
	// notes say which tools were repaired, renamed or held back.
	notes []checkup.Finding
	index func() *finder.Index
}

// list returns the harness's own tools and those of each plugin. A plugin's tools are those that its
// package records, unless changed has others under its state key.
func (c *catalog) list(changed map[string][]plugins.Tool) *toolList {
	var reserved []string
	for _, t := range c.ownTools {
		reserved = append(reserved, t.served.Name)
	}
	listed, notes := listing.Tools(c.Set, changed, reserved)
	l := &toolList{tools: slices.Clone(c.ownTools), byName: make(map[string]*tool, len(reserved)+len(listed)), notes: notes}
	for _, t := range listed {
		l.tools = append(l.tools, pluginTool(t, c.sources[t.Plugin.Name].RunsIn(t.Original.Name)))
	}
	for _, t := range l.tools {
		l.byName[t.served.Name] = t
	}
	l.index = sync.OnceValue(func() *finder.Index {
		entries := make([]finder.Entry, len(l.tools))
		for i, t := range l.tools {
			entries[i] = finder.Entry{Tool: t.served.Tool, ID: t.id}
		}
		return finder.NewIndex(entries)
	})
	return l
}

func pluginTool(t *listing.Tool, runsIn string) *tool {
	return newTool(pluginEndpoint(t.Plugin, t.Original.Name), t.Served, t.Original.InputSchema, runsIn, func(ctx context.Context, c *call) (*Result, error) {
		if t.CallsTools() {
			c.inner = innercalls.NewParent(ctx, c.id, c.Client)
		}
		return c.publicResult(c.inner.Explain(inSource(ctx, c, func(s source.Source, in *source.Call) (*source.Result, error) {
			return s.CallTool(ctx, in, t.Original, c.Arguments)
		})))
	})
}

// items returns the prompts and resources that the session can see. A plugin's listings are those that its package
// records. Only a plugin that may change its listings is asked.
func (v *view) items(ctx context.Context) listing.Items {
	return listing.Items{Rights: v.Rights, Entries: func(p *grants.Plugin, kind source.Kind) []json.RawMessage {
		if p.May(plugins.AllowDynamicTools) {
			live, err := askForListing(ctx, v, p, kind.Action(), func(ctx context.Context, s source.Source, c *source.Call) ([]json.RawMessage, error) {
				return s.List(ctx, c, kind)
			})
			if err == nil {
				return live
			}
			v.harness.logPluginFailure(ctx, p, "a plugin could not list its "+kind.Field(), err)
		}
		return *kind.In(p.Package)
	}}
}

func (s *Session) listItems(ctx context.Context, kind source.Kind) []json.RawMessage {
	entries := []json.RawMessage{}
	v, err := s.view()
	if err != nil {
		return entries
	}
	defer v.release()
	if kind == source.Resources {
		skills := v.library.Descriptions(ctx)
		s.skillsListed.Store(new(identity.Hash(fmt.Sprint(skills))))
		entries = append(entries, memories.SkillResources(skills)...)
	}
	for _, it := range v.items(ctx).All(kind) {
		entries = append(entries, it.Entry.JSON())
	}
	return entries
}

// Prompts lists the plugins' prompts, each as MCP's JSON.
func (s *Session) Prompts(ctx context.Context) []json.RawMessage {
	return s.listItems(ctx, source.Prompts)
}

// Resources lists each skill's SKILL.md and then the plugins' resources, each as MCP's JSON.
func (s *Session) Resources(ctx context.Context) []json.RawMessage {
	return s.listItems(ctx, source.Resources)
}

// ResourceTemplates lists the plugins' resource templates, each as MCP's JSON.
func (s *Session) ResourceTemplates(ctx context.Context) []json.RawMessage {
	return s.listItems(ctx, source.Templates)
}
