package protocol

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/runtime"
)

// maxBacklog bounds the notifications that wait for a slow client. Equal ones wait only once.
const maxBacklog = 1024

// A feed holds the notifications that belong to no request until they can be sent, so that
// neither the harness nor another session waits for a client.
type feed struct {
	stop  func()
	ended <-chan struct{}
	ready chan struct{}

	mu      sync.Mutex
	backlog []string
}

// A filter returns the message for a notification, or nil if the client does not want it.
type filter func(method string, params json.RawMessage) []byte

func (c *Conn) newFeed(message filter) *feed {
	f := &feed{ended: c.attention.Done(), ready: make(chan struct{}, 1)}
	f.stop = c.session.Watch(func(method string, params json.RawMessage) {
		if data := message(method, params); data != nil {
			f.add(string(data))
		}
	})
	return f
}

func (f *feed) add(message string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.backlog) < maxBacklog && !slices.Contains(f.backlog, message) {
		f.backlog = append(f.backlog, message)
	}
	select {
	case f.ready <- struct{}{}:
	default:
	}
}

// pour sends the feed's messages until ctx ends, the connection drains or the stream fails.
func (f *feed) pour(ctx context.Context, stream Stream) {
	for {
		f.mu.Lock()
		backlog := f.backlog
		f.backlog = nil
		f.mu.Unlock()
		for i, message := range backlog {
			if stream.Send([]byte(message)) != nil {
				for _, unsent := range backlog[i:] {
					f.add(unsent)
				}
				return
			}
		}
		select {
		case <-f.ready:
		case <-f.ended:
			return
		case <-ctx.Done():
			return
		}
	}
}

// Announce sends a client that did the handshake the notifications that belong to no request,
// until ctx ends or the connection drains. Those that arise while no stream is open wait for the next.
func (c *Conn) Announce(ctx context.Context, stream Stream) {
	c.peer.change(func() { c.peer.stream = stream })
	defer c.peer.change(func() {
		if c.peer.stream == stream {
			c.peer.stream = nil
		}
	})
	c.news.pour(ctx, stream)
}

func (p *peer) filter(method string, params json.RawMessage) []byte {
	client := p.client()
	if client.version == "" || !client.wants(method, params) || method == mcp.MethodNotificationResourceUpdated && !p.IsSubscribedToResource(uriOf(params)) {
		return nil
	}
	return notification(method, params)
}

func uriOf(params json.RawMessage) string {
	var updated struct{ URI string }
	_ = json.Unmarshal(params, &updated) // then nobody has subscribed to it
	return updated.URI
}

// listen serves subscriptions/listen, which takes the place of Announce from 2026-07-28 on.
func listen(ctx context.Context, r *request) (json.RawMessage, error) {
	wanted := r.Params.Notifications
	if !r.client.modern() {
		return nil, &failure{Code: mcp.METHOD_NOT_FOUND, Message: "subscriptions/listen needs MCP " + mcp.ProtocolVersion20260728}
	} else if len(wanted.ResourceSubscriptions) > maxSubscriptions {
		return nil, invalid(fmt.Sprintf("one request can subscribe to %d resources", maxSubscriptions))
	}
	tag := map[string]any{"_meta": map[string]any{mcp.MetaKeySubscriptionID: r.ID}}
	news := r.conn.newFeed(func(method string, params json.RawMessage) []byte {
		switch {
		case method == mcp.MethodNotificationToolsListChanged && wanted.ToolsListChanged,
			method == mcp.MethodNotificationPromptsListChanged && wanted.PromptsListChanged,
			method == mcp.MethodNotificationResourcesListChanged && wanted.ResourcesListChanged,
			method == mcp.MethodNotificationResourceUpdated && slices.Contains(wanted.ResourceSubscriptions, uriOf(params)):
			return notification(method, withFields(params, tag))
		}
		return nil
	})
	defer news.stop()
	granted := withFields(encode(map[string]any{"notifications": wanted}), tag)
	if err := r.stream.Send(notification(mcp.MethodNotificationSubscriptionsAcknowledged, granted)); err != nil {
		return nil, err
	}
	news.pour(ctx, r.stream)
	return encode(map[string]any{
		"_meta":      map[string]any{mcp.MetaKeySubscriptionID: r.ID, mcp.MetaKeyServerInfo: serverInfo},
		"resultType": mcp.ResultTypeComplete,
	}), nil
}

// rootsChanged tells the session's guests in the background, since they may ask for the new roots.
// Changes that come meanwhile are told once more, together.
func (c *Conn) rootsChanged() {
	if c.shared || c.rootChanges.Add(1) > 1 {
		return
	}
	ctx, leave, err := c.enter(c.attention, "")
	if err != nil {
		c.rootChanges.Store(0)
		return
	}
	go func() {
		defer leave()
		for pending := c.rootChanges.Load(); pending > 0; pending = c.rootChanges.Add(-pending) {
			var asked runtime.Client
			client := c.peer.client()
			c.peer.change(func() {
				if c.peer.stream != nil {
					asked = &caller{conn: c, client: client, stream: c.peer.stream}
				}
			})
			c.session.RootsChanged(ctx, asked)
		}
	}()
}
