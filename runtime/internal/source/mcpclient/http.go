package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/message/hint"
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
		err = checkStatus(call, request, response)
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

// checkSecrets refuses to send a request without a secret that the package's address or headers name.
func checkSecrets(call *source.Call) error {
	p := call.Plugin
	for _, name := range p.Package.Server.Secrets {
		if p.Values[name] == "" {
			return callerr.Deny("halter grant "+p.Name+" --secret "+name, "%s may not use the secret %s, which its server needs", p.Name, name)
		}
	}
	return nil
}

var errSessionExpired = errors.New("the server no longer knows the session")

func sessionExpired(err error) bool {
	return errors.Is(err, errSessionExpired) || errors.Is(err, transport.ErrSessionTerminated)
}

// A Refusal is a server's answer of 401 or 403: it does not know the caller, or does not let the caller in.
type Refusal struct {
	Status int
	// Header holds the server's WWW-Authenticate.
	Header http.Header
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("the server answered %d %s", r.Status, http.StatusText(r.Status))
}

// checkStatus returns the error for a status that mcp-go would misread, and then closes the reply.
func checkStatus(call *source.Call, request *http.Request, response *http.Response) error {
	status := response.StatusCode
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		response.Body.Close()
		next := "if it takes a key, add the plugin again with --header 'NAME: {SECRET}'"
		if secrets := call.Plugin.Package.Server.Secrets; len(secrets) > 0 {
			next = "check the value of " + strings.Join(secrets, " and ") + ", and replace it with: halter secret set " + secrets[0]
		}
		return hint.With(&Refusal{status, response.Header}, "%s", next)
	}
	if status < http.StatusBadRequest || request.Method != http.MethodPost {
		return nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status says enough if the rest is lost.
	response.Body = io.NopCloser(bytes.NewReader(text))
	inSession := request.Header.Get(transport.HeaderKeySessionID) != "" || call.Plugin.Package.Server.Remote.Transport == plugins.SSE
	switch {
	// The specification says 404, but servers that follow the TypeScript SDK's examples say 400.
	case inSession && (status == http.StatusNotFound || status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(text), []byte("session"))):
		return errSessionExpired
	case status == http.StatusTooManyRequests:
		return hint.With(errors.New("the server answered 429 Too Many Requests"), "wait a while, and try again")
	case status == http.StatusNotFound && request.Header.Get(mcp.HeaderMethod) != "":
		response.StatusCode = http.StatusBadRequest // This is how a modern server lacks a method. mcp-go would look for a session.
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
