package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
)

// connectSSE opens the one stream on which a server of the older transport sends everything.
func connectSSE(x *exchange, c *connection, address string, client *http.Client) (link, error) {
	var t *transport.SSE
	events := *client
	events.Transport = withRequests{roundTripper{c}, func(request transport.JSONRPCRequest) {
		if endpoint := t.GetEndpoint(); endpoint != nil {
			c.respond(c.alive, request, c.post(client, endpoint.String(), ""))
		}
	}}
	const never = 1000 * time.Hour // The call's own clock bounds each wait.
	t, err := transport.NewSSE(address, transport.WithHTTPClient(&events), transport.WithSSELogger(silent),
		transport.WithMaxMessageBytes(int64(c.limits.Output)), transport.WithResponseTimeout(never), transport.WithEndpointTimeout(never))
	if err != nil {
		return link{}, err
	}
	t.SetNotificationHandler(c.heard)
	t.SetConnectionLostHandler(func(err error) {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the server closed its stream")
		} else if errors.Is(err, transport.ErrMessageTooLarge) {
			err = c.tooLarge()
		}
		c.end(broke(err))
	})
	defer context.AfterFunc(x.ctx, func() { c.end(context.Cause(x.ctx)) })()
	if err := t.Start(c.alive); err != nil {
		return link{}, c.whyFailed(x.ctx, err)
	}
	return link{transport: t, close: func() { _ = t.Close() }}, nil
}

// withRequests watches the stream for the server's own requests, which mcp-go's SSE transport would drop.
type withRequests struct {
	roundTripper
	respond func(transport.JSONRPCRequest)
}

func (w withRequests) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.roundTripper.RoundTrip(request)
	if err == nil && request.Method == http.MethodGet {
		response.Body = &eventStream{Closer: response.Body, lines: lines{connection: w.connection, from: bufio.NewReaderSize(response.Body, 32<<10)}, respond: w.respond}
	}
	return response, err
}

// An eventStream passes a stream of server-sent events on unchanged, and responds to each event that is a request.
type eventStream struct {
	io.Closer
	lines
	respond func(transport.JSONRPCRequest)
	// data is that of the event being read. mcp-go ends the stream if it grows past the limit.
	data, unread []byte
}

func (s *eventStream) Read(p []byte) (n int, err error) {
	if len(s.unread) == 0 {
		if s.unread, err = s.next(); err != nil {
			return 0, err
		}
		if data, ok := bytes.CutPrefix(s.unread, []byte("data:")); ok {
			s.data = append(s.data, data...)
		} else if len(bytes.TrimRight(s.unread, "\r\n")) == 0 {
			var request transport.JSONRPCRequest
			if bytes.Contains(s.data, []byte(`"method"`)) && json.Unmarshal(s.data, &request) == nil && request.Method != "" && !request.ID.IsNil() {
				go s.respond(request)
			}
			s.data = nil
		}
	}
	n = copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}
