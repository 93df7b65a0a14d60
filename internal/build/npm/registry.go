package npm

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/git-pkgs/purl"

	"github.com/halter/halter/internal/message/hint"
)

// errNotFound means that the registry answered, and does not have what was asked for.
var errNotFound = errors.New("not found")

// registry sends requests to the registry that the settings name for each package.
type registry struct {
	settings  settings
	limits    limits
	offline   bool
	transport *http.Transport
	slots     chan struct{}
}

func (c *Client) openRegistry() (*registry, error) {
	transport, err := c.settings.transport()
	return &registry{settings: c.settings, limits: c.limits, offline: c.options.Offline, transport: transport, slots: make(chan struct{}, parallel)}, err
}

func (r *registry) close() { r.transport.CloseIdleConnections() }

// PublicRegistry returns the address that npm uses by default. docs/rationale.md says why it comes from this library.
func PublicRegistry() string { return purl.DefaultRegistry("npm") + "/" }

// registryFor returns the address of a package's registry, which ends in a slash.
func (s settings) registryFor(name string) (*url.URL, error) {
	key := "registry"
	if scope, _, ok := strings.Cut(name, "/"); ok && s.value(scope+":registry") != "" {
		key = scope + ":registry"
	}
	address := s.value(key)
	if address == "" {
		address = PublicRegistry()
	}
	u, err := url.Parse(strings.TrimRight(address, "/") + "/")
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		place := cmp.Or(s[key+fileSuffix], "the variable npm_config_"+key)
		return nil, hint.With(fmt.Errorf("npm's setting %s in %s is not an http or https URL", key, place), "correct it there, and set any variable that it uses")
	}
	return u, nil
}

// temporary marks a failure that another attempt may not meet.
type temporary struct{ error }

func (t temporary) Unwrap() error { return t.error }

// get passes read the body at an address, which may be relative to the package's registry. It tries up to three times.
func (r *registry) get(ctx context.Context, name, address, accept string, limit int64, read func(io.Reader) error) error {
	if r.offline {
		return hint.With(errors.New("halter is set to be offline"), "add it on a machine that has a network, and bring it here in a bundle")
	}
	base, err := r.settings.registryFor(name)
	if err != nil {
		return err
	}
	// A mirror may pass on the public registry's addresses, or its own without the TLS that is in front of it.
	target, err := base.Parse(strings.Replace(address, PublicRegistry(), "./", 1))
	if err != nil {
		return errors.New("the registry gives an address that is not a URL")
	}
	if target.User = nil; target.Host == base.Host {
		target.Scheme = base.Scheme
	}
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for attempt := 1; ; attempt++ {
		err := r.attempt(ctx, base, target, accept, limit, read)
		if _, again := errors.AsType[temporary](err); !again || attempt == 3 {
			return hint.Default(err, "check your network, and the registry and proxy in your .npmrc")
		}
		select {
		case <-time.After(time.Duration(attempt) * 300 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *registry) attempt(ctx context.Context, base, target *url.URL, accept string, limit int64, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(r.limits.stall, func() { cancel(fmt.Errorf("%s sent nothing for %s", target.Host, r.limits.stall)) })
	defer stall.Stop()
	explain := func(err error) error {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = fmt.Errorf("cannot reach %s: %w", target.Host, failure.Err) // A redirect's address may hold a token.
		}
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return hint.With(err, "if your registry or proxy has its own certificate authority, name its file as cafile in your .npmrc")
		} else if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
			return temporary{err}
		}
		return err
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", accept)
	if accept == "*/*" {
		request.Header.Set("Accept-Encoding", "identity") // The integrity is that of the compressed tarball.
	}
	client := http.Client{Transport: credentialed{r.transport, r.settings, base}, Timeout: r.limits.request}
	response, err := client.Do(request)
	if err != nil {
		return explain(err)
	}
	defer response.Body.Close()
	if err := r.refusal(response, base); err != nil {
		return err
	}
	tooLarge := hint.With(fmt.Errorf("the download is larger than the limit of %d MiB", limit>>20), "choose another package or version")
	if response.ContentLength > limit {
		return tooLarge
	}
	err = read(watched{http.MaxBytesReader(nil, response.Body, limit), func() { stall.Reset(r.limits.stall) }})
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge
	}
	return explain(err)
}

// refusal returns the error that a response's status stands for, if any.
func (r *registry) refusal(response *http.Response, base *url.URL) error {
	status := response.StatusCode
	err := fmt.Errorf("%s answered %d %s", response.Request.URL.Host, status, http.StatusText(status))
	switch {
	case status == http.StatusOK:
		return nil
	case status == http.StatusNotFound:
		return fmt.Errorf("%w at %s", errNotFound, base.Host)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		if _, rest, unset := strings.Cut(r.settings.authorization(base), "${"); unset {
			variable, _, _ := strings.Cut(rest, "}")
			return hint.With(err, "set the variable %s, which your .npmrc uses for this registry", variable)
		}
		return hint.With(err, "if the registry needs a login, put a valid token in your .npmrc as //%s%s:_authToken=TOKEN", base.Host, base.EscapedPath())
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return temporary{hint.With(err, "try again later")}
	}
	return err
}

// watched calls moved whenever a read returns.
type watched struct {
	io.Reader
	moved func()
}

func (w watched) Read(p []byte) (int, error) {
	defer w.moved()
	return w.Reader.Read(p)
}
