package mcpclient

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
)

// subscriptions says which of a user's sessions want to hear of which resources. The zero value is empty.
type subscriptions struct {
	mu sync.Mutex
	// byURI holds the function that notifies each session, by the session's id.
	byURI map[string]map[string]func(method string, params json.RawMessage)
}

func (s *subscriptions) add(call *source.Call, uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byURI == nil {
		s.byURI = map[string]map[string]func(string, json.RawMessage){}
	}
	if s.byURI[uri] == nil {
		s.byURI[uri] = map[string]func(string, json.RawMessage){}
	}
	s.byURI[uri][call.Session] = call.Client.Announce
}

// remove reports whether another session still wants the resource.
func (s *subscriptions) remove(session, uri string) (wanted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.byURI[uri], session); len(s.byURI[uri]) == 0 {
		delete(s.byURI, uri)
	}
	return s.byURI[uri] != nil
}

func (s *subscriptions) removeAll(session string) {
	for _, uri := range s.all() {
		s.remove(session, uri)
	}
}

func (s *subscriptions) all() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.byURI))
}

// announce tells a resource's subscribers that it was updated.
func (s *subscriptions) announce(update rawjson.Object) {
	s.mu.Lock()
	subscribers := slices.Collect(maps.Values(s.byURI[update.Text("uri")]))
	s.mu.Unlock()
	for _, notify := range subscribers {
		notify(relay.ResourceUpdated, update.Only("uri"))
	}
}

func (x *exchange) subscribe(uri string) error {
	held := &x.connection.slot.subscriptions
	held.add(x.Call, uri)
	err := x.sendSubscription(source.Subscribe, uri)
	if err != nil {
		held.remove(x.Session, uri)
	}
	return err
}

func (x *exchange) unsubscribe(uri string) error { return x.sendSubscription(source.Unsubscribe, uri) }

func (x *exchange) sendSubscription(method source.Method, uri string) error {
	c := x.connection
	if resources := c.hello.Capabilities.Resources; resources == nil || !resources.Subscribe {
		return nil
	} else if c.modern {
		x.listen()
		return nil
	}
	if _, err := x.ask(string(method), rawjson.Object{"uri": rawjson.Of(uri)}, nil); !lacksMethod(err) {
		return err
	}
	return nil
}

// restoreSubscriptions tells a new connection what the user's sessions want to hear of.
func (x *exchange) restoreSubscriptions() {
	c := x.connection
	if offered := c.hello.Capabilities; c.modern {
		if offered.Tools != nil && offered.Tools.ListChanged || offered.Prompts != nil && offered.Prompts.ListChanged || len(c.slot.subscriptions.all()) > 0 {
			x.listen()
		}
		return
	}
	for _, uri := range c.slot.subscriptions.all() {
		if err := x.sendSubscription(source.Subscribe, uri); err != nil {
			x.Client.Log(x.ctx, slog.LevelWarn, "the server refused to renew a subscription: "+err.Error())
		}
	}
}

// acknowledged is the notification with which a modern server confirms that it has been asked for notifications.
const acknowledged = "notifications/subscriptions/acknowledged"

// listen replaces the request on which a modern server sends updates and the changes of its listings. If there are
// subscriptions, it waits for the server to confirm them, so that no update is missed.
func (x *exchange) listen() {
	c := x.connection
	ctx, cancel := context.WithCancel(c.alive)
	confirmed, confirm := context.WithCancel(ctx)
	defer confirm()
	c.mu.Lock()
	stopOld := c.stopListening
	c.stopListening, c.confirmListening = cancel, confirm
	uris := c.slot.subscriptions.all()
	c.mu.Unlock()
	defer stopOld()

	wanted := mcp.SubscriptionFilter{ToolsListChanged: true, PromptsListChanged: true, ResourcesListChanged: true, ResourceSubscriptions: uris}
	params := rawjson.Object{"notifications": rawjson.Of(wanted), "_meta": c.ownMeta().JSON()}
	go func() {
		defer cancel()
		// Proxies cut a stream that has been quiet for long, so it is opened again unless the server refuses it.
		for delay := time.Second; ctx.Err() == nil; delay = min(2*delay, time.Minute) {
			if _, err := c.request(ctx, string(mcp.MethodSubscriptionsListen), params, nil); refused(err) {
				return
			}
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
		}
	}()
	if len(uris) > 0 {
		select {
		case <-confirmed.Done():
		case <-x.ctx.Done():
		case <-time.After(grace):
		}
	}
}
