package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
)

// ErrNoModel is the error for a run on a home that names no model.
var ErrNoModel = errors.New("no model is set")

// settings holds the last valid version of halter.yaml.
type settings struct {
	mu     sync.Mutex
	stamp  config.Stamp
	config *config.Config
	// client trusts the certificate authorities in caFiles.
	client  *http.Client
	caFiles []string
}

func (w *Worker) settings() *config.Config {
	stamp, s := w.home.Stamp(), &w.current
	s.mu.Lock()
	defer s.mu.Unlock()
	if !stamp.Equal(s.stamp) {
		if state, err := w.home.Load(); err == nil { // the harness reports an invalid config
			s.config = state.Config
		}
		s.stamp = stamp
	}
	return s.config
}

func (w *Worker) httpClient(c *config.Config) (*http.Client, error) {
	s := &w.current
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil || !slices.Equal(s.caFiles, c.CAFiles) {
		client, err := newModelClient(w.home, c)
		if err != nil {
			return nil, err
		}
		s.client, s.caFiles = client, c.CAFiles
	}
	return s.client, nil
}

func newModelClient(home config.Home, c *config.Config) (*http.Client, error) {
	roots, err := home.Authorities(c)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost = &tls.Config{RootCAs: roots}, transport.MaxIdleConns
	// Without pings, each retry would go down the same dead connection.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: time.Minute}
	return &http.Client{Transport: transport}, nil
}

// configured is a model's settings and its client, together with the config that they come from.
type configured struct {
	config.Model
	client model.Model
	from   *config.Config
}

func checkModel(c *config.Config) error {
	if c.Model.Name == "" {
		return hint.With(ErrNoModel, "add one to halter.yaml, such as: model: {provider: anthropic, name: NAME, secret: MODEL_KEY}")
	}
	return nil
}

// currentModel returns the model that halter.yaml names now. The model is reused, since it learns what its server accepts.
func (x *execution) currentModel() (_ configured, err error) {
	if c := x.worker.settings(); c != x.model.from {
		x.model, err = x.worker.modelFor(c, x.run)
	}
	return x.model, err
}

// modelFor returns a model that uses the secrets of the run's user, or else the tenant's, or else those shared by all.
func (w *Worker) modelFor(c *config.Config, r Run) (configured, error) {
	client, err := w.httpClient(c)
	if err = errors.Join(checkModel(c), err); err != nil {
		return configured{}, err
	}
	made, err := model.New(modelOptions(c, w.vault, secrets.Owner{Tenant: r.Tenant, User: r.User}, client))
	if err != nil {
		return configured{}, err
	}
	return configured{c.Model.WithDefaults(), made, c}, nil
}

func modelOptions(c *config.Config, vault *secrets.Vault, user secrets.Owner, client *http.Client) model.Options {
	m := c.Model.WithDefaults()
	value := func(ctx context.Context, name string) (string, error) {
		secret, err := vault.FindFor(ctx, c.Secrets, user, name)
		if err == nil {
			err = checkBinding(m, name, secret, user)
		}
		if err != nil {
			return "", err
		}
		return secret.Token(ctx)
	}
	options := model.Options{Provider: m.Provider, API: m.API, Name: m.Name, BaseURL: m.BaseURL, Headers: m.Headers, Secret: value, HTTP: client}
	if m.Secret != "" {
		options.Key = func(ctx context.Context) (string, error) { return value(ctx, m.Secret) }
	}
	return options
}

// replaceKey gives a [model.KeyError] the command that replaces the key which the run used, and nobody else's.
func (x *execution) replaceKey(err error) error {
	if !errors.As(err, new(model.KeyError)) || x.model.Secret == "" {
		return err
	}
	key, _ := x.worker.vault.FindFor(x.thinking, x.model.from.Secrets, secrets.Owner{Tenant: x.run.Tenant, User: x.run.User}, x.model.Secret)
	if key == nil {
		return err
	}
	return hint.With(err, "check the key in the secret %s; to replace it: %s", key.Title(), key.SetCommand(key.Name))
}

// checkBinding requires the secret of that name to be bound to the model's host, or to no host at all. No tool can use an unbound secret.
// If secret is nil, the hint sets it for user.
func checkBinding(m config.Model, name string, secret *secrets.Secret, user secrets.Owner) error {
	own, err := hosts.ForURL(m.BaseURL)
	if err != nil {
		return err
	}
	if secret == nil {
		what := "key"
		if name != m.Secret {
			what = "header"
		}
		return hint.With(fmt.Errorf("the model's %s, the secret %s, is not set", what, name), "%s", user.SetCommand(name, own.String()))
	}
	address, _ := url.Parse(m.BaseURL) // ForURL has already parsed it
	port, err := strconv.Atoi(address.Port())
	if err != nil {
		port = map[string]int{"http": 80, "https": 443}[address.Scheme]
	}
	if len(secret.Hosts) == 0 || slices.ContainsFunc(secret.Hosts, func(host string) bool {
		pattern, _ := hosts.Parse(host) // an invalid pattern matches nothing
		return pattern.Match(address.Hostname(), port)
	}) {
		return nil
	}
	return hint.With(fmt.Errorf("the secret %s is not bound to the model's host, %s", secret.Title(), own), "if it belongs there: %s", secret.BindHint(own.String()))
}
