package streamable

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/mcp/internal/auth"
)

const (
	// heartbeat is how often a lasting response shows proxies that it is alive, and its credential is checked again.
	heartbeat = 15 * time.Second
	// writeTimeout is how long a client may take to read one message.
	writeTimeout = time.Minute

	eventStream = "text/event-stream"
)

var (
	errNoEvents = errors.New("the request's Accept header lacks " + eventStream)
	errEnded    = errors.New("the response has ended")
)

// A stream is a response. It is plain JSON unless a message must go before the reply.
type stream struct {
	response *echo.Response
	accepted bool // the client takes events
	lost     <-chan struct{}
	cancel   context.CancelFunc

	mu        sync.Mutex
	heartbeat *time.Timer
	streaming bool
	ended     bool
}

// newStream's context ends when the caller's credential is revoked.
func newStream(ctx context.Context, c echo.Context) (context.Context, *stream) {
	accepted := slices.ContainsFunc(c.Request().Header.Values(echo.HeaderAccept), func(kinds string) bool { return strings.Contains(kinds, eventStream) })
	s, caller := &stream{response: c.Response(), accepted: accepted, lost: c.Request().Context().Done()}, auth.CallerOf(c)
	ctx, s.cancel = context.WithCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heartbeat = time.AfterFunc(heartbeat, func() {
		if caller.Revoked(ctx) {
			s.cancel()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if _ = s.event([]byte(":\n\n")); ctx.Err() == nil { // net/http ends the request if that failed
			s.heartbeat.Reset(heartbeat)
		}
	})
	return ctx, s
}

func (s *stream) Send(message []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.event(framed(message))
}

func (s *stream) Lost() <-chan struct{} { return s.lost }

func framed(message []byte) []byte {
	return slices.Concat([]byte("event: message\ndata: "), message, []byte("\n\n"))
}

// open starts the events without sending one.
func (s *stream) open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.event(nil)
}

func (s *stream) event(data []byte) error {
	if s.ended {
		return errEnded
	} else if !s.accepted {
		return errNoEvents
	}
	if !s.streaming {
		s.streaming = true
		s.response.Header().Set(echo.HeaderContentType, eventStream)
		s.response.Header().Set(echo.HeaderCacheControl, "no-store")
		s.response.Header().Set("X-Accel-Buffering", "no")
	}
	return s.write(data)
}

func (s *stream) write(data []byte) error {
	control := http.NewResponseController(s.response.Writer)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // every response of net/http can
	_, err := s.response.Write(data)
	err = errors.Join(err, control.Flush(), control.SetWriteDeadline(time.Time{}))
	s.ended = err != nil
	return err
}

// finish sends the reply, if there is one. The status counts only if no event went before.
func (s *stream) finish(status int, reply []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.streaming {
		if reply != nil {
			s.response.Header().Set(echo.HeaderContentType, echo.MIMEApplicationJSON)
		}
		s.response.Header().Set(echo.HeaderContentLength, strconv.Itoa(len(reply)))
		s.response.WriteHeader(status)
		_ = s.write(reply) // there is nobody to tell
	} else if reply != nil {
		_ = s.event(framed(reply))
	}
	s.ended = true
}

// close must be called before the handler returns, since echo then reuses the response.
func (s *stream) close() {
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.heartbeat.Stop()
}
