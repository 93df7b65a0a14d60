package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/securehttp"
	"github.com/halter/halter/plugins"
)

// The events that a webhook can be sent for.
const (
	NotifyApproval = "approval" // an approval waits
	NotifyRun      = "run"      // a run has ended
)

const maxWebhooks = 32

// A Webhook is an address that is told of events.
type Webhook struct {
	// URL may hold a credential in its path or query, so messages name only its host.
	URL string `json:"url"`
	// Events and Tenants choose what is sent. The default is all.
	Events  []string `json:"events,omitzero"`
	Tenants []string `json:"tenants,omitzero"`
	// Secret names the secret with which each message is signed.
	Secret string `json:"secret,omitempty"`
}

// Wants reports whether the webhook is for an event of a tenant.
func (w Webhook) Wants(event, tenant string) bool {
	return (w.Events == nil || slices.Contains(w.Events, event)) && (w.Tenants == nil || slices.Contains(w.Tenants, tenant))
}

// Host returns the part of the URL that is safe to show.
func (w Webhook) Host() string {
	address, _, _ := strings.Cut(w.URL, "?")
	if u, _ := securehttp.ParseURL(address); u != nil {
		return u.Host
	}
	return ""
}

func (w Webhook) check() error {
	if w.Secret != "" && plugins.CheckSecretName(w.Secret) != nil { // The error must not repeat a pasted value.
		return yamlfile.At(hint.With(errors.New("it is not the name of a secret"), "store the key as a secret, and give its name here, such as HOOK_KEY"), "secret")
	}
	address, _, _ := strings.Cut(w.URL, "?")
	_, err := securehttp.ParseURL(address)
	return cmp.Or(yamlfile.At(err, "url"), yamlfile.CheckList("tenants", w.Tenants, CheckIdentity), yamlfile.CheckList("events", w.Events, func(event string) error {
		if event != NotifyApproval && event != NotifyRun {
			return fmt.Errorf("%.40q is neither %s nor %s", event, NotifyApproval, NotifyRun)
		}
		return nil
	}))
}

func (c *Config) checkNotify() error {
	if len(c.Notify) > maxWebhooks {
		return yamlfile.At(fmt.Errorf("%d webhooks are over the limit of %d", len(c.Notify), maxWebhooks), "notify")
	}
	for i, w := range c.Notify {
		if slices.ContainsFunc(c.Notify[:i], func(other Webhook) bool { return other.URL == w.URL }) {
			return yamlfile.At(hint.With(errors.New("an earlier entry has the same URL"), "list all of its events in one entry"), "notify[%d].url", i)
		}
	}
	var public error
	if c.PublicURL != "" {
		// halter never connects to this address, so it may be plain HTTP.
		_, public = securehttp.ParseURL(strings.Replace(c.PublicURL, "http://", "https://", 1))
	}
	return cmp.Or(yamlfile.CheckList("notify", c.Notify, Webhook.check), yamlfile.At(public, "public_url"))
}
