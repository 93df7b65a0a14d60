package mcpclient

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
)

// A standaloneStream puts the GET for a legacy server's own stream between the handshake and the first call. mcp-go sends
// that GET in the background, as soon as the reply to initialize begins. All other requests pass through.
type standaloneStream struct {
	roundTripper
	// wanted is closed when the handshake is over, and answered when the first GET has its reply or has failed.
	wanted, answered chan struct{}
	once             sync.Once
}

func newStandaloneStream(c *connection) *standaloneStream {
	return &standaloneStream{roundTripper: roundTripper{c}, wanted: make(chan struct{}), answered: make(chan struct{})}
}

// open lets the GET go, and waits for its reply. A server may take a stream that opens during a call for that call's, and
// send the answer where mcp-go ignores it. The wait is bounded, since some servers reply only with their first event.
func (s *standaloneStream) open(ctx context.Context) {
	close(s.wanted)
	select {
	case <-s.answered:
	case <-ctx.Done():
	case <-time.After(grace):
	}
}

func (s *standaloneStream) RoundTrip(request *http.Request) (*http.Response, error) {
	// A GET with Last-Event-ID resumes the stream of a request.
	if request.Method != http.MethodGet || request.Header.Get("Last-Event-ID") != "" {
		return s.roundTripper.RoundTrip(request)
	}
	select {
	case <-s.wanted:
	case <-request.Context().Done():
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	defer s.once.Do(func() { close(s.answered) })
	// mcp-go may have made the request before the version was agreed.
	request = request.Clone(request.Context())
	request.Header.Set(transport.HeaderKeyProtocolVersion, *s.connection.version.Load())
	return s.roundTripper.RoundTrip(request)
}
