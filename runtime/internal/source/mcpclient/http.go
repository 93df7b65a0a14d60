package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/version"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/source"
)

// send makes one request to a remote server, with the package's headers, under the grants of a call.
func send(ctx context.Context, call *source.Call, request *http.Request) (*http.Response, error) {
	request = request.Clone(ctx)
	request.Header.Set("User-Agent", "halter/"+version.Number)
	for name, value := range call.Plugin.Package.Server.Remote.Headers {
		request.Header.Set(name, plugins.Expand(value, call.Plugin.Values))
	}
	return call.Access.HTTP(ctx, request)
}

// A roundTripper sends all the requests of one connection.
type roundTripper struct{ connection *connection }

// linger is how long a reply may go on after its request is over. A server ends its stream just after its answer, and
// only a stream that was read to its end leaves the TCP connection for the next request.
const linger = 200 * time.Millisecond

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	c, asked := r.connection, request.Context()
	x, call := exchangeIn(asked), c.latestCall()
	if x != nil {
		call = x.Call
	}
	if err := checkSecrets(call); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(asked))
	if request.Method == http.MethodDelete { // It is a courtesy, and must not hold up halter's exit.
		time.AfterFunc(grace, cancel)
	}
	stop := context.AfterFunc(asked, cancel)
	response, err := send(ctx, call, request)
	if stop(); err == nil {
		err = c.checkStatus(call, request, response)
	} else if wasCutOff(err) {
		err = broke(callerr.Mark(errUnavailable, fmt.Errorf("the connection ended before the server answered: %w", err)))
	}
	if errors.Is(err, logins.ErrNeeded) && x != nil {
		c.needsLogin.CompareAndSwap(nil, new(err))
	}
	if err != nil {
		cancel()
		return nil, err
	}
	body := &replyBody{from: response.Body, cancel: cancel}
	body.stop = context.AfterFunc(asked, body.drain)
	if response.Body = body; x != nil {
		body.meter = budget.NewMeter(asked, readCopies)
		x.accepted.CompareAndSwap(false, response.StatusCode < http.StatusMultipleChoices)
	}
	return response, nil
}

// wasCutOff reports whether a request failed after its connection was made. HTTP/2's errors have no public types.
func wasCutOff(err error) bool {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Op == "read" || failed.Op == "write"
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || strings.HasPrefix(err.Error(), "http2: ") || strings.HasPrefix(err.Error(), "stream error: ")
}

// checkSecrets refuses to send a request without a secret that the package's address or headers name.
func checkSecrets(call *source.Call) error {
	p := call.Plugin
	for _, name := range p.Package.Server.Secrets {
		if p.Values[name] == "" {
			return callerr.Deny("halter grant "+p.Name+" --secret "+name, "%s may not use the secret %s, which its server needs", p.Name, name)
		}
	}
	for _, grant := range p.Grants.Secrets {
		if grant.Reveal {
			return callerr.Deny("take reveal out of that grant in halter.yaml", "%s is a remote server, so its secret %s cannot be revealed", p.Name, grant.Name)
		}
	}
	return nil
}

// A replyBody counts a reply's memory, and reads it to its end once nobody else wants it.
type replyBody struct {
	// mu is held during each read, since mcp-go may still be reading when it closes the body.
	mu     sync.Mutex
	from   io.ReadCloser
	meter  *budget.Meter
	cancel context.CancelFunc
	// stop reports whether draining is still to be started.
	stop func() bool
}

func (b *replyBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n, err := b.from.Read(p)
	if b.meter != nil && n > 0 {
		if err := b.meter.Add(int64(n)); err != nil {
			return 0, err
		}
	}
	return n, err
}

func (b *replyBody) Close() error {
	if b.stop() {
		go b.drain()
	}
	return nil
}

func (b *replyBody) drain() {
	defer b.cancel()
	defer time.AfterFunc(linger, b.cancel).Stop()
	b.mu.Lock()
	defer b.mu.Unlock()
	_, _ = io.CopyN(io.Discard, b.from, 4<<10)
	b.from.Close()
}
