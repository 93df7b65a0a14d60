package protocol

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

const (
	maxSubscriptions = 1000
	maxURI           = 8 << 10
)

// A client is what is known of the sender of a request.
type client struct {
	version      string
	capabilities mcp.ClientCapabilities
	// level is the least severe log message that it wants; empty means none.
	level mcp.LoggingLevel
}

func (c client) modern() bool { return mcp.IsModernProtocol(c.version) }

// wants reports whether a notification passes the client's log level.
func (c client) wants(method string, params json.RawMessage) bool {
	if method != "notifications/message" {
		return true
	}
	var message struct{ Level mcp.LoggingLevel }
	return json.Unmarshal(params, &message) == nil && message.Level.ShouldSendTo(c.level)
}

func (c *Conn) clientOf(info *server.RequestProtocolInfo) client {
	if info.Modern {
		return client{info.ProtocolVersion, *info.ClientCapabilities, info.LogLevel}
	}
	return c.peer.client()
}

// A peer is what a client before 2026-07-28 has told the server about itself. mcp-go fills it in.
type peer struct {
	mu         sync.Mutex
	said       client
	subscribed []string
	stream     Stream // for what belongs to no request
}

var (
	_ server.SessionWithClientInfo               = (*peer)(nil)
	_ server.SessionWithLogging                  = (*peer)(nil)
	_ server.SessionWithResourceSubscriptionsErr = (*peer)(nil)
)

func (p *peer) client() client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return client{p.said.version, p.said.capabilities, cmp.Or(p.said.level, mcp.LoggingLevelInfo)}
}

func (p *peer) change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (*peer) SessionID() string                                   { return "" }
func (*peer) Initialize()                                         {}
func (*peer) Initialized() bool                                   { return true }
func (*peer) NotificationChannel() chan<- mcp.JSONRPCNotification { return nil }
func (*peer) GetClientInfo() mcp.Implementation                   { return mcp.Implementation{} }
func (*peer) SetClientInfo(mcp.Implementation)                    {}

func (p *peer) SetProtocolVersion(version string)             { p.change(func() { p.said.version = version }) }
func (p *peer) GetLogLevel() mcp.LoggingLevel                 { return p.client().level }
func (p *peer) SetLogLevel(level mcp.LoggingLevel)            { p.change(func() { p.said.level = level }) }
func (p *peer) GetClientCapabilities() mcp.ClientCapabilities { return p.client().capabilities }

func (p *peer) SetClientCapabilities(capabilities mcp.ClientCapabilities) {
	p.change(func() { p.said.capabilities = capabilities })
}

func (p *peer) SubscribeToResource(uri string) { _ = p.SubscribeToResourceErr(uri) }

func (p *peer) SubscribeToResourceErr(uri string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Contains(p.subscribed, uri) {
		return nil
	} else if len(p.subscribed) >= maxSubscriptions || len(uri) > maxURI {
		return fmt.Errorf("a session can subscribe to %d resources, with URIs of up to %d bytes", maxSubscriptions, maxURI)
	}
	p.subscribed = append(p.subscribed, uri)
	return nil
}

func (p *peer) UnsubscribeFromResource(uri string) {
	p.change(func() {
		p.subscribed = slices.DeleteFunc(p.subscribed, func(other string) bool { return other == uri })
	})
}

func (p *peer) SubscribedResources() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.subscribed)
}

func (p *peer) IsSubscribedToResource(uri string) bool {
	return slices.Contains(p.SubscribedResources(), uri)
}
