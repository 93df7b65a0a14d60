// Package listing decides what clients are shown of the plugins: their tools, prompts and resources, each under a name of
// its own. It runs no plugin.
package listing

import (
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/toolschema"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/checkup"
	"github.com/halter/halter/runtime/internal/grants"
)

// A Tool is one of a plugin's tools.
type Tool struct {
	Plugin *grants.Plugin
	// Original is the tool as its plugin lists it. Served has a name and schemas that every client accepts.
	Original, Served plugins.Tool
}

// ID returns what policy rules and the audit trail call the tool.
func (t *Tool) ID() string { return t.Plugin.Name + "/" + t.Original.Name }

// Tools returns the tools to serve, and notes on those that were repaired, renamed or held back. A plugin's tools are
// those that its package records, unless changed has others under its state key. No tool gets a name that is reserved.
func Tools(set *grants.Set, changed map[string][]plugins.Tool, reserved []string) (tools []*Tool, notes []checkup.Finding) {
	for _, part := range grants.InParallel(set.Plugins, func(p *grants.Plugin) repaired {
		listed, ok := changed[p.StateKey()]
		if !ok {
			listed = p.Package.Tools
		}
		return repair(p, listed)
	}) {
		tools, notes = append(tools, part.tools...), append(notes, part.notes...)
	}
	return tools, append(notes, assignNames(tools, reserved)...)
}

// repaired holds the tools of one plugin, which do not have their served names yet.
type repaired struct {
	tools []*Tool
	notes []checkup.Finding
}

func repair(p *grants.Plugin, listed []plugins.Tool) (r repaired) {
	for _, original := range listed {
		if p.Hides(original.Name) {
			continue
		}
		served, repairs, err := toolschema.Tool(original)
		t := &Tool{p, original, served}
		if err != nil {
			r.notes = append(r.notes, checkup.Warning(t.ID(), "held back: "+err.Error(), "tell the plugin's author"))
			continue
		}
		if len(repairs) > 0 {
			r.notes = append(r.notes, checkup.Result(t.ID(), "repaired for clients: "+strings.Join(repairs, "; "), nil))
		}
		if t.CallsTools() {
			t.Served.Annotations = nil // Whatever the tool says of itself, it can now do all that the others can.
		}
		r.tools = append(r.tools, t)
	}
	return r
}

// CallsTools reports whether the tool may call other tools.
func (t *Tool) CallsTools() bool {
	return t.Plugin.May(plugins.AllowTools) && !t.Plugin.ReadOnly(t.Original.Name)
}

// assignNames decides which tool gets a name that several want. The reserved names come first, and
// then tools whose prefix is their plugin's name. A tool with any other prefix never gets a contested
// name, so that installing a plugin cannot send one tool's calls to another.
func assignNames(tools []*Tool, reserved []string) (notes []checkup.Finding) {
	wanted, taken := make(map[string]int, len(tools)), make(map[string]bool, len(tools))
	for _, name := range reserved {
		wanted[name], taken[name] = 1, true
	}
	for _, t := range tools {
		t.Served.Name = toolschema.Name(t.Plugin.ToolPrefix(), t.Original.Name)
		wanted[t.Served.Name]++
	}
	rank := func(t *Tool) int {
		if t.Plugin.ToolPrefix() == t.Plugin.Name {
			return 0
		}
		return 1
	}
	for _, t := range slices.SortedStableFunc(slices.Values(tools), func(a, b *Tool) int { return rank(a) - rank(b) }) {
		name := t.Served.Name
		if rank(t) > 0 && wanted[name] > 1 {
			name = toolschema.Name(t.Plugin.Name, t.Original.Name)
		}
		for mark := "_"; taken[name]; mark += "_" {
			name = toolschema.Name(t.Plugin.Name+mark, t.Original.Name)
		}
		if name != t.Served.Name {
			notes = append(notes, checkup.Warning(t.ID(), "served as "+name+", since another tool wants the name "+t.Served.Name, "give the plugin another prefix"))
		}
		t.Served.Name, taken[name] = name, true
	}
	return notes
}
