package model

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/segmentio/encoding/json"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/securehttp"
	"github.com/halter/halter/plugins"
)

// Options choose a model. Nothing is taken from the variables or files that the providers' own tools read.
type Options struct {
	// Provider is "anthropic" or "openai". For "openai", API is "responses", or else Chat Completions is used.
	Provider, API string
	// BaseURL defaults to the provider's public address. With a key or another secret it must be https, or on loopback.
	Name, BaseURL string
	// Key is called for each attempt, so that a new key takes effect in a running conversation. If it is nil, no key is sent.
	Key func(context.Context) (string, error)
	// Headers are added to each request. In a value, {NAME} stands for a secret, which Secret returns at each attempt.
	Headers map[string]string
	Secret  func(ctx context.Context, name string) (string, error)
	// NoRetries makes the first temporary failure final.
	NoRetries bool
	// HTTP sends the requests, except those that carry a secret without encryption. Redirects are never followed.
	HTTP *http.Client
}

// A provider is one wire format.
type provider interface {
	dialect() dialect
	// request returns the whole body of a request, ready to be encoded as JSON. r already follows the dialect's rules.
	request(model string, r Request, q quirks) any
	// post sends the encoded body through x, and returns the response, which is a stream of server-sent events.
	post(x *exchange, body []byte) (*http.Response, error)
	// read builds a reply from the data of those events. It leaves the draft's stop empty if they end too early.
	read(events iter.Seq2[[]byte, error], d *draft) error
}

type client struct {
	provider provider
	name     string
	base     *url.URL
	key      func(context.Context) (string, error)
	headers  map[string]string
	secret   func(context.Context, string) (string, error)
	origin   string
	http     *http.Client
	patience patience
	// quirks are the ones that apply to every request to this server.
	quirks atomic.Uint32
	// maxTokens is the largest reply that this server allows, once it has refused a larger one.
	maxTokens atomic.Int64
	// reached is set once the server has answered.
	reached atomic.Bool
}

// loopbackClient keeps an unencrypted key on this machine, even if a resolver sends localhost elsewhere.
var loopbackClient = securehttp.Client(nil)

// New returns a model. It contacts nothing.
func New(o Options) (Model, error) {
	c := &client{name: o.Name, key: o.Key, headers: o.Headers, secret: o.Secret, patience: usualPatience}
	if o.NoRetries {
		c.patience.attempts = 1
	}
	switch o.Provider {
	case anthropicName:
		c.provider, o.BaseURL = anthropic{}, cmp.Or(o.BaseURL, "https://api.anthropic.com")
	case openAIName:
		c.provider, o.BaseURL = chat{}, cmp.Or(o.BaseURL, "https://"+openAIHost+"/v1")
		if o.API == responsesName {
			c.provider = responses{}
		}
	default:
		return nil, hint.With(fmt.Errorf("%q is not a model provider", o.Provider), "use anthropic, or openai for any server that is compatible with OpenAI's")
	}
	if o.Name == "" {
		return nil, hint.With(errors.New("the model has no name"), "set model.name in halter.yaml")
	}
	confidential := o.Key != nil
	for _, value := range o.Headers {
		confidential = confidential || len(plugins.VariablesIn(value)) > 0
	}
	var err error
	// ParseURL returns both a URL and an error if only encryption is missing. That is allowed unless a secret would be sent.
	if c.base, err = securehttp.ParseURL(o.BaseURL); c.base == nil || err != nil && confidential {
		return nil, fmt.Errorf("the model's base URL: %w", err)
	}
	if c.base.Hostname() == openAIHost {
		c.quirks.Store(uint32(completionTokens))
	}
	c.origin = fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, c.provider.dialect().name, " ", c.base.JoinPath("."), " ", o.Name)))

	if c.base.Scheme == "http" && confidential {
		o.HTTP = loopbackClient
	}
	c.http = new(*o.HTTP)
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

func (c *client) Origin() string { return c.origin }

func (c *client) Reply(ctx context.Context, request Request, watch func(Delta)) (*Reply, error) {
	if request.origin = c.origin; request.MaxTokens <= 0 {
		request.MaxTokens = modestTokens
	}
	if most := int(c.maxTokens.Load()); most > 0 {
		request.MaxTokens = min(request.MaxTokens, most)
	}
	if watch == nil {
		watch = func(Delta) {}
	}
	q := quirks(c.quirks.Load())
	retries := retries{patience: c.patience}
	for {
		reply, err := c.attempt(ctx, request, q, watch)
		if err == nil {
			c.quirks.Or(uint32(q & lasting))
			reply.Forgot = q&noOpaque != 0
			return reply, nil
		} else if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		f, ok := errors.AsType[*failure](err)
		if !ok {
			return nil, err
		} else if before := request.MaxTokens; q.adapt(&request, f) {
			if request.MaxTokens < before && !f.tooLong { // otherwise the limit depends on the conversation's length
				c.maxTokens.Store(int64(request.MaxTokens))
			}
			continue
		}
		if err := retries.wait(ctx, f, c.reached.Load(), watch); err != nil {
			return nil, err
		}
	}
}

func (c *client) attempt(ctx context.Context, request Request, q quirks, watch func(Delta)) (*Reply, error) {
	sent, body, err := encode(c.provider, c.name, request, q)
	if err != nil {
		return nil, fmt.Errorf("encode the conversation: %w", err)
	}
	x, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer x.end()
	d := &draft{watch: watch}
	err = c.provider.read(x.events(body), d)
	if err != nil || d.stop == "" {
		return nil, x.explain(err, d)
	}
	x.drain()
	return d.reply(request, sent), nil
}

// encode makes a request follow the provider's rules, and returns it together with its JSON.
func encode(p provider, model string, r Request, q quirks) (Request, []byte, error) {
	r.Tools, r.Messages = fitTools(r.Tools), fitMessages(r, p.dialect(), q)
	if blank(r.System) {
		r.System = ""
	}
	// Each turn encodes the whole conversation, and this encoder takes a fifth of the standard one's time.
	// It can trust raw JSON, which fitTools and fitMessages have validated.
	body, err := json.Append(make([]byte, 0, size(r)*3/2), p.request(model, r, q), json.TrustRawMessage|json.SortMapKeys)
	return r, body, err
}
