package mcpclient

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/plugins"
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
	stream, listening := newStandaloneStream(c), *client
	listening.Transport = stream
	options := []transport.StreamableHTTPCOption{
		transport.WithHTTPBasicClient(&listening), transport.WithHTTPLogger(silent), transport.WithHTTPMaxMessageBytes(int64(c.limits.Output)),
	}
	probe, err := transport.NewStreamableHTTP(address, options...)
	if err != nil {
		return link{}, err
	}
	//nolint:staticcheck // A legacy server sends its notifications on that stream.
	t, err := transport.NewStreamableHTTP(address, append(options, transport.WithContinuousListening(), transport.WithContinuousListeningBackoff(time.Second, time.Minute))...)
	if err != nil {
		return link{}, err
	}
	t.SetNotificationHandler(c.heard)
	t.SetRequestHandler(func(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
		// mcp-go would drop an answer that takes over 30 seconds, which is too little for a person. So it is sent here.
		c.respond(ctx, request, c.post(client, address, t.GetSessionId()))
		return nil, nil
	})
	return link{transport: bothEras{t, probe}, streamable: true, openStream: stream.open, close: func() { _, _ = t.Close(), probe.Close() }}, t.Start(c.alive)
}

// bothEras lets a transport that would listen to a legacy server speak to a modern one. It then does not listen.
type bothEras struct {
	*transport.StreamableHTTP
	// probe sends server/discover. mcp-go decides whether to listen only once, at the first result of that request or of
	// initialize. Some legacy servers give a result for any method, and it would then decide before their era is known.
	probe *transport.StreamableHTTP
}

func (bothEras) RequiresLegacyProtocol() bool { return false }

func (b bothEras) SetProtocolVersion(version string) {
	b.StreamableHTTP.SetProtocolVersion(version)
	b.probe.SetProtocolVersion(version)
}

func (b bothEras) SendRequest(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	if request.Method == string(mcp.MethodServerDiscover) {
		return b.probe.SendRequest(ctx, request)
	}
	return b.StreamableHTTP.SendRequest(ctx, request)
}

// post returns the function that delivers an answer to a request of the server.
func (c *connection) post(client *http.Client, address, session string) func(response []byte) error {
	return func(response []byte) error {
		ctx, cancel := context.WithTimeout(c.alive, time.Duration(c.limits.Timeout))
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(response))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		if session != "" {
			request.Header.Set(transport.HeaderKeySessionID, session)
		}
		if version := c.version.Load(); version != nil {
			request.Header.Set(transport.HeaderKeyProtocolVersion, *version)
		}
		reply, err := client.Do(request)
		if err != nil {
			return err
		}
		return reply.Body.Close()
	}
}
