package model

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

const (
	// maxStream leaves room for 128,000 tokens, each in an event of its own.
	maxStream    = 64 << 20
	maxErrorBody = 64 << 10
)

// An exchange is one attempt at a reply. It serves as the provider's HTTP client, and limits the response's size and time.
type exchange struct {
	client *client
	key    string
	header http.Header
	// secrets holds the values of the secrets in header, by name.
	secrets map[string]string

	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	deadline *time.Timer
	response *http.Response
	received int
}

func (c *client) begin(ctx context.Context) (*exchange, error) {
	x := &exchange{client: c}
	if c.key != nil {
		key, err := c.key(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot ask the model: %w", err)
		}
		if x.key = strings.TrimSpace(key); strings.ContainsFunc(x.key, func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, hint.With(KeyError{errors.New("the model's key has characters that no key has")}, checkKey)
		}
	}
	if err := x.fillHeader(ctx); err != nil {
		return nil, fmt.Errorf("cannot ask the model: %w", err)
	}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.watchdog = time.AfterFunc(c.patience.first, func() { x.cancel(errors.New("it stopped sending")) })
	x.deadline = time.AfterFunc(c.patience.attempt, func() { x.cancel(fmt.Errorf("its reply took over %s", c.patience.attempt)) })
	return x, nil
}

func (x *exchange) fillHeader(ctx context.Context) error {
	x.header, x.secrets = http.Header{}, map[string]string{}
	for name, value := range x.client.headers {
		for _, variable := range plugins.VariablesIn(value) {
			secret, err := x.client.secret(ctx, variable)
			if err != nil {
				return err
			}
			x.secrets[variable] = strings.TrimSpace(secret)
		}
		x.header.Set(name, plugins.Expand(value, x.secrets))
	}
	return nil
}

func (x *exchange) end() {
	x.watchdog.Stop()
	x.deadline.Stop()
	x.cancel(nil)
	if x.response != nil {
		x.response.Body.Close()
	}
}

// Do sends a request. It parses an error response itself, because an SDK knows only the errors of its maker's server.
func (x *exchange) Do(r *http.Request) (*http.Response, error) {
	var err error
	maps.Copy(r.Header, x.header)
	if x.response, err = x.send(r); err != nil {
		return nil, err
	}
	x.client.reached.Store(true)
	if x.response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(x.response.Body, maxErrorBody)) // the status says enough without it
		return nil, responseFailure(x.response.StatusCode, x.response.Header, body)
	}
	bounded := *x.response
	bounded.Body = io.NopCloser(x)
	return &bounded, nil
}

// send retries at once on another connection if a pooled connection turns out to be closed. That is not worth a pause
// or a notice: llama.cpp closes its connection after every stream, without saying so.
func (x *exchange) send(r *http.Request) (*http.Response, error) {
	const moment = 2 * time.Second
	var reused atomic.Bool
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { reused.Store(c.Reused) }})
	for start, left := time.Now(), 2; ; left-- {
		response, err := x.client.http.Do(r.WithContext(ctx))
		if err == nil {
			return response, nil
		} else if !reused.Swap(false) || left == 0 || time.Since(start) > moment || ctx.Err() != nil || r.GetBody == nil {
			return nil, err
		}
		if r.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
}

func (x *exchange) Read(p []byte) (int, error) {
	if x.received > maxStream {
		return 0, errTooLarge
	}
	n, err := x.response.Body.Read(p)
	x.received += n
	x.watchdog.Reset(x.client.patience.silence)
	return n, err
}

// drain waits a moment for the end of the response, so that the connection can be reused.
func (x *exchange) drain() {
	x.watchdog.Reset(50 * time.Millisecond)
	_, _ = io.CopyN(io.Discard, x.response.Body, maxErrorBody) // the reply is complete already
}

// explain turns the reason why d is incomplete into a failure. The failure's message never contains the key or another secret.
func (x *exchange) explain(err error, d *draft) *failure {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	f, known := errors.AsType[*failure](err)
	switch {
	case known:
	case x.ctx.Err() != nil:
		f = &failure{message: context.Cause(x.ctx).Error(), passing: true}
	case errors.Is(err, errTooLarge):
		f = &failure{message: err.Error()}
	case x.response == nil:
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		network, _ := errors.AsType[*net.OpError](err)
		f = &failure{
			message: err.Error(), hint: "check model.base_url in halter.yaml, and that the server is running",
			passing: !untrusted && !errors.Is(err, http.ErrSchemeMismatch), unreachable: network != nil && network.Op == "dial",
		}
	case err == nil && d.events == 0 && !strings.Contains(x.response.Header.Get("Content-Type"), "event-stream"):
		f = &failure{message: "its answer is not a stream of events", hint: checkAddress}
	case err == nil:
		f = &failure{message: "its reply broke off", passing: true}
	default:
		f = &failure{message: "its reply broke off: " + err.Error(), passing: true}
	}
	f.host, f.begun = x.client.base.Host, d.size > 0
	if x.key != "" {
		f.message = strings.ReplaceAll(f.message, x.key, "[key]")
	}
	for name, value := range x.secrets {
		if value != "" {
			f.message = strings.ReplaceAll(f.message, value, "["+name+"]")
		}
	}
	return f
}

// events sends a request, and yields the data of each server-sent event that is not blank.
func (x *exchange) events(body []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		response, err := x.client.provider.post(x, body)
		if err != nil {
			yield(nil, err)
			return
		}
		defer response.Body.Close()
		stream := ssestream.NewDecoder(response)
		for stream.Next() {
			if data := stream.Event().Data; len(bytes.TrimSpace(data)) > 0 && !yield(data, nil) {
				return
			}
		}
		if err := stream.Err(); err != nil {
			yield(nil, err)
		}
	}
}
