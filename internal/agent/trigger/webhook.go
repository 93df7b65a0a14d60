package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
)

const (
	// MaxDelivery is the most bytes in a delivery's body.
	MaxDelivery = 1 << 20
	// maxWaiting is how many deliveries may wait for one trigger's runs.
	maxWaiting = 100
)

// The outcomes of a delivery that was not refused.
const (
	Started  = "started"
	Waiting  = "waiting"
	Repeated = "repeated"
	Ignored  = "ignored"
)

// A Receipt tells the sender what became of a delivery.
type Receipt struct {
	Outcome string `json:"outcome"`
	Run     string `json:"run,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// A Refusal is an error that the sender may see, with its HTTP status.
type Refusal struct {
	error
	Status int
}

func (r Refusal) Unwrap() error { return r.error }

func refuse(status int, next, format string, args ...any) error {
	return hint.With(Refusal{fmt.Errorf(format, args...), status}, "%s", next)
}

// Deliver takes a request to the webhook of that name. Once it returns a receipt for a new delivery, the run will start.
func (s *Service) Deliver(ctx context.Context, name string, r *http.Request) (Receipt, error) {
	c := s.o.Config()
	t := c.Triggers[name].WithDefaults()
	if t.Secret == "" {
		return Receipt{}, refuse(http.StatusNotFound, "use the name of a trigger in halter.yaml that has a secret", "there is no webhook %.60q", name)
	}
	id, body, err := s.authenticate(ctx, c, t, r)
	if err != nil {
		return Receipt{}, err
	}
	var task string
	payload, err := parsePayload(body)
	if err == nil {
		task, err = message(t.Task, payload)
	}
	if err != nil {
		return Receipt{}, refuse(http.StatusBadRequest, "send the event as a JSON object", "%w", err)
	}
	if reason := reasonToIgnore(ctx, t, r.Header, payload); reason != "" {
		s.o.Log.Info("a webhook ignored a delivery", "trigger", name, "reason", reason)
		return Receipt{Outcome: Ignored, Reason: reason}, nil
	}
	return s.accept(ctx, t, store.Firing{Trigger: name, ID: id, Received: time.Now(), Message: task})
}

// FindSecret returns a webhook's secret, or nil if it is not set. Users can set their own secrets, so a secret of the
// trigger's user does not count.
func FindSecret(ctx context.Context, vault *secrets.Vault, c *config.Config, t config.Trigger) (*secrets.Secret, error) {
	return vault.FindFor(ctx, c.Secrets, secrets.Owner{Tenant: t.WithDefaults().Tenant}, t.Secret)
}

// authenticate returns the id and the body of a delivery whose sender has the trigger's secret.
func (s *Service) authenticate(ctx context.Context, c *config.Config, t config.Trigger, r *http.Request) (id string, body []byte, err error) {
	const next = "give the sender the value of the trigger's secret"
	if !claimsToBeSigned(r.Header) {
		return "", nil, refuse(http.StatusUnauthorized, next, "the delivery has none of the headers %s, %s and %s", githubSignature, gitlabSignature, gitlabToken)
	}
	body, err = io.ReadAll(io.LimitReader(r.Body, MaxDelivery+1))
	if r.ContentLength > MaxDelivery || len(body) > MaxDelivery {
		return "", nil, refuse(http.StatusRequestEntityTooLarge, "send a smaller event", "the delivery is larger than the limit of %d MiB", MaxDelivery>>20)
	} else if err != nil {
		return "", nil, refuse(http.StatusBadRequest, "send it again", "the delivery's body was cut off")
	}
	secret, err := FindSecret(ctx, s.o.Vault, c, t)
	if secret == nil {
		return "", nil, cmp.Or(err, fmt.Errorf("the webhook's secret %s is not set", t.Secret))
	}
	value, err := secret.Token(ctx)
	if err != nil {
		return "", nil, err
	}
	id, ok := verify(r.Header, body, value, time.Now())
	if !ok {
		return "", nil, refuse(http.StatusUnauthorized, next, "the delivery's signature is wrong or out of date")
	}
	return id, body, nil
}

// reasonToIgnore returns "" if a delivery is to start a run. A filter that fails is no fault of the sender, and most
// often means that this kind of event lacks a key.
func reasonToIgnore(ctx context.Context, t config.Trigger, h http.Header, payload map[string]any) string {
	if h.Get("X-Github-Event") == "ping" {
		return "it is a ping"
	}
	holds := false
	filter, err := t.Filter()
	if err == nil {
		holds, err = filter.Holds(ctx, map[string]any{"payload": payload, "event": cmp.Or(h.Get("X-Github-Event"), h.Get("X-Gitlab-Event"))})
	}
	if err != nil {
		return "the condition does not hold, since " + err.Error()
	} else if !holds {
		return "the condition does not hold"
	}
	return ""
}

func (s *Service) accept(ctx context.Context, t config.Trigger, f store.Firing) (Receipt, error) {
	f.Settings = settingsOf(t)
	var earlier *store.Firing
	next, err := s.advance(ctx, f.Trigger, t, func(ctx context.Context) (err error) {
		if earlier, err = s.o.DB.Firing(ctx, f.Trigger, f.ID); earlier != nil || err != nil {
			return err
		}
		if load, err := s.o.DB.TriggerLoad(ctx, f.Trigger); err != nil {
			return err
		} else if load.Waiting >= maxWaiting {
			return refuse(http.StatusTooManyRequests, "send it again when some of the trigger's runs have ended", "%d deliveries wait already, which is the limit", maxWaiting)
		}
		return s.o.DB.AddFiring(ctx, f)
	})
	switch {
	case errors.As(err, new(Refusal)):
		s.o.Log.Warn("a webhook refused a delivery", "trigger", f.Trigger, "error", err.Error())
		return Receipt{}, err
	case err != nil:
		return Receipt{}, err
	case earlier != nil:
		return Receipt{Outcome: Repeated, Run: runID(*earlier)}, nil
	case next == nil || next.ID != f.ID:
		return Receipt{Outcome: Waiting, Reason: "the trigger has as many runs as it may have at once"}, nil
	case next.Problem != "":
		return Receipt{Outcome: Waiting, Reason: "the run cannot start yet; the server's log says why"}, nil
	}
	return Receipt{Outcome: Started, Run: runID(*next)}, nil
}
