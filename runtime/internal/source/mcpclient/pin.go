package mcpclient

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
)

// recheckAfter is how long a server's listing is believed. A server need not say when its listing changes.
const recheckAfter = time.Minute

// A pin knows how the server's tools and prompts stand to those that the package records. Clients are only ever
// shown the recorded ones, and what the server has changed since is not served.
type pin struct {
	tools   checked[liveTool]
	prompts checked[struct{}]
	// toolsChanged is set while a change has been announced, and no call has passed that on.
	toolsChanged atomic.Bool
}

// changed takes the notification that a listing has changed.
func (p *pin) changed(method string) {
	if method == relay.ToolListChanged {
		p.tools.fresh.Store(false)
		p.toolsChanged.Store(true)
	} else {
		p.prompts.fresh.Store(false)
	}
}

// checked is one of the server's listings, compared with the package's.
type checked[T any] struct {
	fresh atomic.Bool

	mu      sync.Mutex
	at      time.Time
	entries map[string]entry[T]
}

type entry[T any] struct {
	live   T
	pinned bool
}

// get returns the entry of a name. It first lists again if what it knows may be out of date.
func (l *checked[T]) get(x *exchange, name string, list func() (map[string]entry[T], error)) (_ entry[T], listed bool, err error) {
	l.mu.Lock()
	entries, recent := l.entries, time.Since(l.at) < recheckAfter
	l.mu.Unlock()
	if !l.fresh.Load() || !recent {
		// The old entries are dropped first, so that no other call is judged by them meanwhile.
		l.mu.Lock()
		began := time.Now()
		l.at = time.Time{}
		l.fresh.Store(true)
		l.mu.Unlock()
		if entries, err = list(); err != nil {
			// The server may have been replaced by one that speaks another version.
			if x.mayRepeat = x.ctx.Err() == nil && callerr.DenialIn(err) == nil; x.mayRepeat {
				x.connection.retire()
			}
			return entry[T]{}, false, err
		}
		x.accepted.Store(false)
		l.mu.Lock()
		if began.After(l.at) {
			l.entries, l.at = entries, began
		}
		l.mu.Unlock()
	}
	found, listed := entries[name]
	return found, listed, nil
}

// checkTool returns a tool as the server lists it now, or a denial if that is not as the package records it.
func (x *exchange) checkTool(tool plugins.Tool) (liveTool, error) {
	p := &x.connection.pin
	if p.toolsChanged.Swap(false) {
		x.tell(relay.ToolListChanged, nil, 0)
	}
	found, listed, err := p.tools.get(x, tool.Name, func() (map[string]entry[liveTool], error) {
		live, err := x.listTools()
		recorded := map[string][sha256.Size]byte{}
		for _, t := range x.Plugin.Package.Tools {
			recorded[t.Name] = fingerprint(rawjson.Of(t))
		}
		entries := map[string]entry[liveTool]{}
		var held []string
		for _, t := range live {
			pinned := recorded[t.Name] == fingerprint(rawjson.Of(t.Tool))
			if !pinned {
				held = append(held, t.Name)
			}
			if t.Tool = (plugins.Tool{Name: t.Name, InputSchema: t.InputSchema}); !t.inHeaders {
				t.InputSchema = nil // A connection keeps only what a call needs.
			}
			entries[t.Name] = entry[liveTool]{t, pinned}
		}
		if len(held) > 0 && !x.Plugin.May(plugins.AllowDynamicTools) {
			x.Client.Log(x.ctx, slog.LevelWarn, fmt.Sprintf("these tools are new or have changed, and are held back until `%s`: %.500s", x.updateCommand(), strings.Join(held, ", ")))
		}
		return entries, err
	})
	if err == nil {
		err = x.judge("tool", tool.Name, listed, found.pinned)
	}
	return found.live, err
}

// checkPrompt returns a denial unless the server lists a prompt as the package records it.
func (x *exchange) checkPrompt(name string) error {
	found, listed, err := x.connection.pin.prompts.get(x, name, func() (map[string]entry[struct{}], error) {
		live, err := x.list(source.Prompts)
		recorded, entries := map[[sha256.Size]byte]bool{}, map[string]entry[struct{}]{}
		for _, prompt := range x.Plugin.Package.Prompts {
			recorded[fingerprint(prompt)] = true
		}
		for _, prompt := range live {
			fields, _ := rawjson.Parse(prompt) // The listing has only objects.
			entries[fields.Text("name")] = entry[struct{}]{pinned: recorded[fingerprint(prompt)]}
		}
		return entries, err
	})
	if err != nil {
		return err
	}
	return x.judge("prompt", name, listed, found.pinned)
}

func (x *exchange) judge(noun, name string, listed, pinned bool) error {
	p := x.Plugin
	switch {
	case !listed && x.connection.slot.capabilities != string(source.AllCapabilities):
		return hint.With(fmt.Errorf("the server does not offer the %s %s to this client", noun, name),
			"it may need a client that supports elicitation, sampling or roots; if the server has dropped it: %s", x.updateCommand())
	case !listed:
		return hint.With(fmt.Errorf("the server no longer offers the %s %s", noun, name), "%s", x.updateCommand())
	case !pinned && !p.May(plugins.AllowDynamicTools):
		return callerr.Deny("a person can look at the change, and accept it: "+x.updateCommand(),
			"the %s %s/%s is held back, since its server has changed it after it was installed", noun, p.Name, name)
	}
	return nil
}

func (x *exchange) updateCommand() string { return "halter update " + x.Plugin.Name }

// fingerprint is the same for two texts of JSON that differ only in spacing and in the order of keys.
func fingerprint(data json.RawMessage) [sha256.Size]byte {
	return sha256.Sum256([]byte(plainjson.Sorted(data)))
}
