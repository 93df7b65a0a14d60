package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/securehttp"
)

const (
	attemptTime = 10 * time.Second
	// lease is how long an event stays claimed by a process that died during an attempt.
	lease = 2 * attemptTime
	// The delay between attempts doubles from a second to longestDelay. A receiver may ask for up to longestAsked.
	longestDelay = time.Minute
	longestAsked = time.Hour
)

// deliverDue sends a webhook its events until none is due, or one fails.
func (s *Sender) deliverDue(c *config.Config, w config.Webhook) {
	// An attempt's outcome is stored even if the process is ending, or the event would be sent twice.
	lasting := context.WithoutCancel(s.living)
	for s.living.Err() == nil {
		// The calls that need the database report its failures.
		n, _ := s.DB.ClaimNotification(s.living, hash(w.URL), lease)
		if n == nil {
			return
		}
		asked, err := s.attempt(c, w, n)
		if err == nil {
			if err := s.DB.Delivered(lasting, n); err != nil {
				s.Log.Warn("a notification was delivered, and may be sent again", "error", hint.Text(err))
			}
			continue
		}
		n.Problem = err.Error()
		if n.Attempts&(n.Attempts-1) == 0 { // the first, second, fourth and so on
			s.Log.Warn("a notification was not delivered; it is kept and tried again", "host", w.Host(), "error", hint.Text(err))
		}
		// If this fails, the event is due again when its lease ends.
		_ = s.DB.Postpone(lasting, n, max(asked, min(time.Second<<min(n.Attempts-1, 10), longestDelay)))
		return
	}
}

// attempt sends one event. After a failure, asked is the delay that the receiver asked for.
func (s *Sender) attempt(c *config.Config, w config.Webhook, n *store.Notification) (asked time.Duration, err error) {
	ctx, cancel := context.WithTimeout(s.living, attemptTime)
	defer cancel()
	request, err := s.request(ctx, c, w, n)
	if err != nil {
		return 0, err
	}
	client, err := s.httpClient(c)
	if err != nil {
		return 0, err
	}
	reply, err := client.Do(request)
	if err != nil && ctx.Err() != nil {
		return 0, errors.New("the receiver did not answer in time")
	} else if err != nil {
		return 0, withoutURL(err)
	}
	if _ = reply.Body.Close(); reply.StatusCode/100 == 2 {
		return 0, nil
	}
	seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 32)
	return min(time.Duration(seconds)*time.Second, longestAsked), fmt.Errorf("the receiver answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
}

// withoutURL drops the URL from an error of net/http, since it may hold a credential.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

func (s *Sender) request(ctx context.Context, c *config.Config, w config.Webhook, n *store.Notification) (*http.Request, error) {
	m, body, err := render(n.Event, c.PublicURL)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"halter"}, "X-Halter-Event": {m.Type}, "X-Halter-Delivery": {m.Delivery}}
	if w.Secret == "" {
		return request, nil
	}
	key, err := Key(ctx, s.Vault, c, w)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(body)
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	return request, err
}

// Key returns the key that signs the messages of a webhook which names a secret.
func Key(ctx context.Context, vault *secrets.Vault, c *config.Config, w config.Webhook) (string, error) {
	secret, err := vault.Find(ctx, c.Secrets, w.Secret)
	if err != nil {
		return "", err
	} else if secret == nil {
		return "", hint.With(fmt.Errorf("the secret %s is not set, and nothing is sent unsigned", w.Secret), "%s", secrets.Owner{}.SetCommand(w.Secret))
	}
	return secret.Value(ctx)
}

func (s *Sender) httpClient(c *config.Config) (*http.Client, error) {
	s.mu.Lock()
	client, current := s.client, slices.Equal(s.caFiles, c.CAFiles)
	s.mu.Unlock()
	if client != nil && current {
		return client, nil
	}
	roots, err := s.Home.Authorities(c) // This is slow, and a call that stores an event needs the lock.
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client, s.caFiles = securehttp.Client(roots), c.CAFiles
	return s.client, nil
}
