package auth

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"

	"github.com/halter/halter/internal/message/hint"
)

const (
	// keyLifetime is the age at which keys are fetched again, so that a withdrawn key stops working.
	keyLifetime = 5 * time.Minute
	// fetchPause is the least time between two fetches, so that forged tokens cannot flood the issuer with
	// requests.
	fetchPause   = time.Second
	fetchTimeout = 10 * time.Second
	maxDocument  = 1 << 20
)

// An issuer holds the signing keys of an OIDC issuer. go-oidc's own key set is not used: it never forgets a key,
// fetches for every bad signature, reads without a limit, and reports an outage as it does a forgery.
type issuer struct {
	url     string
	roots   *x509.CertPool
	client  *http.Client
	log     *slog.Logger
	fetches singleflight.Group

	mu             sync.Mutex
	keys           oidc.StaticKeySet
	provider       oidc.ProviderConfig
	fetched, tried time.Time
}

// A signatureCheck is the [oidc.KeySet] for one token.
type signatureCheck struct {
	*issuer
	// undecided is the error that prevented the signature from being checked, if there was one.
	undecided error
}

func (s *signatureCheck) VerifySignature(ctx context.Context, jwt string) ([]byte, error) {
	if payload, err := s.known().VerifySignature(ctx, jwt); err == nil {
		return payload, nil
	}
	select {
	case fetch := <-s.refresh():
		s.undecided = fetch.Err
	case <-ctx.Done():
		s.undecided = ctx.Err()
	}
	payload, err := s.known().VerifySignature(ctx, jwt)
	if err != nil {
		return nil, errors.New("none of the issuer's keys made it")
	}
	s.undecided = nil
	return payload, nil
}

// known returns the keys of the last successful fetch. If they are old, it starts a fetch but does not wait for
// it.
func (i *issuer) known() *oidc.StaticKeySet {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.fetched.IsZero() && time.Since(i.fetched) > keyLifetime && time.Since(i.tried) > fetchTimeout {
		i.refresh()
	}
	keys := i.keys
	return &keys
}

// refresh starts to fetch the keys, or joins the fetch that is under way. The channel gets its error.
func (i *issuer) refresh() <-chan singleflight.Result {
	return i.fetches.DoChan("", func() (any, error) {
		time.Sleep(time.Until(i.tried.Add(fetchPause))) // only fetches write tried, and they never overlap
		provider, keys, err := i.discover()
		i.mu.Lock()
		defer i.mu.Unlock()
		defer i.fetches.Forget("") // whoever sees the result below must not join this fetch any more
		if i.tried = time.Now(); err == nil {
			i.provider, i.keys, i.fetched = provider, keys, i.tried
			return nil, nil
		}
		err = hint.With(fmt.Errorf("cannot get the keys of the issuer %s: %w", i.url, err), "check that it is up, and oidc.issuer and ca_files in halter.yaml")
		if !i.fetched.IsZero() {
			i.log.Warn("keeping the issuer's last keys", "error", hint.Text(err))
		}
		return nil, err
	})
}

// endpoints returns the issuer's metadata. It waits only if there has been no successful fetch yet.
func (i *issuer) endpoints(ctx context.Context) (oidc.ProviderConfig, error) {
	if len(i.known().PublicKeys) == 0 {
		select {
		case fetch := <-i.refresh():
			if fetch.Err != nil {
				return oidc.ProviderConfig{}, fetch.Err
			}
		case <-ctx.Done():
			return oidc.ProviderConfig{}, ctx.Err()
		}
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.provider, nil
}

func (i *issuer) discover() (provider oidc.ProviderConfig, keys oidc.StaticKeySet, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	if err := i.get(ctx, strings.TrimSuffix(i.url, "/")+"/.well-known/openid-configuration", "", &provider); err != nil {
		return provider, keys, err
	} else if provider.IssuerURL != i.url {
		return provider, keys, fmt.Errorf("it calls itself %.200q", provider.IssuerURL)
	}
	var set struct{ Keys []json.RawMessage }
	if err := i.get(ctx, provider.JWKSURL, "", &set); err != nil {
		return provider, keys, err
	}
	for _, listed := range set.Keys {
		// A key of an unknown kind is skipped, and the other keys still work.
		if key := (jose.JSONWebKey{}); json.Unmarshal(listed, &key) == nil && key.IsPublic() && key.Use != "enc" {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	return provider, keys, nil
}

// get reads a JSON document. bearer may be empty.
func (i *issuer) get(ctx context.Context, url, bearer string, document any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	} else if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := i.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%.200q answers with status %d", url, response.StatusCode)
	} else if err := json.NewDecoder(io.LimitReader(response.Body, maxDocument)).Decode(document); err != nil {
		return fmt.Errorf("%.200q is not JSON of at most %d MiB: %w", url, maxDocument>>20, err)
	}
	return nil
}
