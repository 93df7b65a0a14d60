package mcpclient

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/rawjson"
)

// silent takes mcp-go's log, whose failures reach the caller as errors.
var silent = slog.New(slog.DiscardHandler)

// ErrNotStreamable means that a URL refused the first request of streamable HTTP, as a server of the older SSE does.
var ErrNotStreamable = transport.ErrLegacySSEServer

// Remote is the connector for a server at the URL in its plugin's setting [plugins.BaseURL].
var Remote Connector = remote{}

type remote struct{}

func (remote) runsIn() string { return config.InRemote }

func (remote) connect(x *exchange, c *connection) (link, error) {
	address := plugins.Expand(x.Plugin.Values[plugins.BaseURL], x.Plugin.Values)
	// The gateway follows redirects, and checks each.
	client := &http.Client{Transport: roundTripper{c}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if x.Plugin.Package.Server.Remote.Transport == plugins.SSE {
		return connectSSE(x, c, address, client)
	}
	t, err := transport.NewStreamableHTTP(address,
		transport.WithHTTPBasicClient(client), transport.WithHTTPLogger(silent), transport.WithHTTPMaxMessageBytes(int64(c.limits.Output)),
		//nolint:staticcheck // A legacy server sends its notifications on that stream.
		transport.WithContinuousListening(), transport.WithContinuousListeningBackoff(time.Second, time.Minute))
	if err != nil {
		return link{}, err
	}
	t.SetNotificationHandler(c.heard)
	t.SetRequestHandler(func(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
		// mcp-go would drop an answer that takes over 30 seconds, which is too little for a person. So it is sent here.
		header := http.Header{}
		if session := t.GetSessionId(); session != "" {
			header.Set(transport.HeaderKeySessionID, session)
		}
		c.respondByPost(ctx, request, client, address, header)
		return nil, nil
	})
	return link{transport: bothEras{t}, streamable: true, close: func() { _ = t.Close() }}, t.Start(c.alive)
}

// bothEras lets a transport that would listen to a legacy server speak to a modern one. It then does not listen.
type bothEras struct{ *transport.StreamableHTTP }

func (bothEras) RequiresLegacyProtocol() bool { return false }

// respondByPost answers a request of the server with a POST of its own.
func (c *connection) respondByPost(asked context.Context, request transport.JSONRPCRequest, client *http.Client, address string, header http.Header) {
	response := c.respond(asked, request)
	if response == nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.alive, time.Duration(c.limits.Timeout))
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(rawjson.Of(response)))
	if err == nil {
		post.Header = header
		header.Set("Content-Type", "application/json")
		header.Set("Accept", "application/json, text/event-stream")
		if version := c.version.Load(); version != nil {
			header.Set(transport.HeaderKeyProtocolVersion, *version)
		}
		var reply *http.Response
		if reply, err = client.Do(post); err == nil {
			err = reply.Body.Close()
		}
	}
	if err != nil && c.alive.Err() == nil {
		c.latestCall().Client.Log(ctx, slog.LevelWarn, fmt.Sprintf("the answer to a request of the server could not be sent: %v", err))
	}
}
