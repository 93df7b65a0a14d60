package runtime

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/listing"
	"github.com/halter/halter/runtime/internal/memories"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
)

// pollEvery is how soon a watcher hears of a changed config. Calls do not depend on it, because each
// call checks the files itself. Polling works on every file system, and when an editor saves by renaming.
const pollEvery = 200 * time.Millisecond

// skillTicks is the number of polls between two looks at the skills in the database.
const skillTicks = 5

type watcher struct {
	session *Session
	notify  func(method string, params json.RawMessage)
}

type watchers struct {
	mu      sync.Mutex
	all     []*watcher
	polling bool
}

// Watch calls notify with the MCP notifications that belong to no call, until stop is called: the
// three list_changed, notifications/resources/updated, and a notifications/message for a broken
// config. notify may be called concurrently, and must not block.
func (s *Session) Watch(notify func(method string, params json.RawMessage)) (stop func()) {
	h, w := s.harness, &watcher{s, notify}
	h.watchers.mu.Lock()
	defer h.watchers.mu.Unlock()
	h.watchers.all = append(slices.Clip(h.watchers.all), w)
	if !h.watchers.polling {
		if c, err := h.peek(); err == nil {
			h.watchers.polling = true
			go h.poll(c)
			h.approvals.Notify.Start() // A process with a client lives long enough to deliver what others left.
		}
	}
	return func() {
		h.watchers.mu.Lock()
		defer h.watchers.mu.Unlock()
		h.watchers.all = slices.DeleteFunc(slices.Clone(h.watchers.all), func(other *watcher) bool { return other == w })
	}
}

// announce sends a notification to the watchers of the session.
func (s *Session) announce(method string, params json.RawMessage) {
	s.harness.watchers.mu.Lock()
	all := s.harness.watchers.all
	s.harness.watchers.mu.Unlock()
	for _, w := range all {
		if w.session == s {
			w.notify(method, params)
		}
	}
}

// poll runs for as long as there are watchers.
func (h *Harness) poll(last *catalog) {
	clocks := map[string]store.Clock{}
	for tick := 1; ; tick++ {
		time.Sleep(pollEvery)
		c, err := h.peek()
		h.watchers.mu.Lock()
		all := h.watchers.all
		h.watchers.polling = err == nil && len(all) > 0
		h.watchers.mu.Unlock()
		if err != nil || len(all) == 0 {
			return
		}
		if tick%skillTicks == 0 || c != last {
			clocks = pollSkills(c, all, clocks, c != last)
		}
		if c == last {
			continue
		}
		for _, w := range all {
			w.compare(last, c)
		}
		last = c
	}
}

// pollSkills notifies each session whose skills have changed since it listed them. A tenant's clock moves
// whenever its memories change. pollSkills is given the clocks of the last poll, and returns the new ones.
func pollSkills(c *catalog, all []*watcher, before map[string]store.Clock, reloaded bool) map[string]store.Clock {
	ctx, cancel := context.WithTimeout(context.Background(), memories.SkillTimeout)
	defer cancel()
	now := map[string]store.Clock{}
	for _, w := range all {
		s, tenant := w.session, w.session.caller.Tenant
		listed := s.skillsListed.Load()
		if listed == nil {
			continue
		}
		if _, asked := now[tenant]; !asked {
			clock, err := s.harness.db.Memories(tenant, "").Clock(ctx)
			if err != nil {
				return before
			}
			now[tenant] = clock
		}
		if then, known := before[tenant]; (reloaded || !known || then != now[tenant]) && identity.Hash(fmt.Sprint(s.viewOf(c).library.Descriptions(ctx))) != *listed {
			w.notify(relay.ResourceListChanged, nil)
		}
	}
	return now
}

// compare notifies the watcher of what a new catalog changes for its session.
func (w *watcher) compare(before, after *catalog) {
	if after.stale != nil {
		w.warn("keeping the last good config: " + hint.Text(after.stale))
	}
	if before.Config.Database != after.Config.Database && w.session.harness.databaseMoved(after) != nil {
		w.warn("the change of database in halter.yaml needs a restart")
	}
	if !reflect.DeepEqual(w.session.viewOf(before).toolsForModel(0), w.session.viewOf(after).toolsForModel(0)) {
		w.notify(relay.ToolListChanged, nil)
	}
	if listing.Differ(before.Set, after.Set, source.Prompts) {
		w.notify(relay.PromptListChanged, nil)
	}
	if listing.Differ(before.Set, after.Set, source.Resources, source.Templates) {
		w.notify(relay.ResourceListChanged, nil)
	}
}

func (w *watcher) warn(text string) {
	w.notify(relay.Message, rawjson.Of(map[string]string{"level": "warning", "logger": "halter", "data": text}))
}
