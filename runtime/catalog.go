package runtime

import (
	"maps"
	"slices"
	"sync"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/checkup"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/memories"
	"github.com/halter/halter/runtime/internal/source"
)

// A catalog holds the tools, prompts, resources and skills of one version of the config. It never
// changes. A call takes the current catalog, and keeps it to the end.
type catalog struct {
	*grants.Set
	ownTools []*tool
	// sources holds what runs each served plugin, by the plugin's name.
	sources map[string]source.Source
	listing *toolList
	skills  map[string]memories.Skill
	// stale says why the catalog does not match the files on disk, if they could not be read.
	stale error

	users   sync.WaitGroup
	earlier <-chan struct{} // closed once every older catalog is retired
	retired chan struct{}
}

// newCatalog makes the catalog for a set of grants. It takes over from old, which may be nil, the
// sources of the plugins that have not changed.
func (h *Harness) newCatalog(set *grants.Set, old *catalog) *catalog {
	c := &catalog{Set: set, ownTools: h.ownTools, sources: map[string]source.Source{}, retired: make(chan struct{})}
	budget.SetLimit(int64(set.Config.Memory))
	if old != nil {
		c.earlier = old.retired
	}
	for _, p := range set.Plugins {
		if old != nil && p.RunsLike(old.Plugin(p.Name)) {
			c.sources[p.Name] = old.sources[p.Name]
		} else {
			c.sources[p.Name] = h.sources.open(p)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(set.Broken)) {
		h.log.Warn("a plugin is not served", "plugin", name, "error", hint.Text(set.Broken[name]))
	}
	c.listing, c.skills = c.list(nil), memories.PackagedSkills(set.Plugins)
	for _, f := range checkup.Misspelt(set) {
		h.log.Warn("a pattern is misspelt", "in", f.Subject, "error", f.Text+"\nhint: "+f.Hint)
	}
	return c
}

func (c *catalog) release() { c.users.Done() }

// retire waits until nothing uses c or an older catalog. It then closes whatever next did not take
// over, which is everything if next is nil.
func (c *catalog) retire(next *catalog) {
	defer close(c.retired)
	if c.earlier != nil {
		<-c.earlier
	}
	c.users.Wait()
	for name, s := range c.sources {
		if next == nil || next.sources[name] != s {
			s.Close()
		}
	}
	if next == nil || next.Network != c.Network {
		c.Network.Close()
	}
}
