// Package notify sends a webhook when an approval waits or a run ends.
//
// An event is stored in the transaction that makes it happen. Any process that has the webhook in its config can then
// claim the event and deliver it, so it outlasts a restart, and replicas do not each send it.
package notify

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
)

const (
	pollEvery = time.Second
	// farewell is how long a process that ends waits for its deliveries.
	farewell = 2 * time.Second
)

// Options configure a [Sender].
type Options struct {
	Home  config.Home
	DB    *store.DB
	Vault *secrets.Vault
	Log   *slog.Logger
	// Config returns the config as it is now.
	Config func() *config.Config
}

// A Sender stores events, and delivers them in the background. It does nothing until [Sender.Start] or its first event.
type Sender struct {
	Options
	// living ends when deliveries must stop.
	living  context.Context
	die     context.CancelFunc
	wake    chan struct{}
	closing chan struct{}
	polling sync.WaitGroup
	sending sync.WaitGroup
	busy    sync.Map // the URLs that are being delivered to

	mu              sync.Mutex
	started, closed bool
	client          *http.Client
	caFiles         []string // of client
}

// New returns a sender, which must be closed before its database.
func New(options Options) *Sender {
	s := &Sender{Options: options, wake: make(chan struct{}, 1), closing: make(chan struct{})}
	s.living, s.die = context.WithCancel(context.Background())
	return s
}

func hash(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

// With runs change, and stores the event in the same transaction if a webhook wants it. change may set the event's ID,
// and must pass its context to the database. An event that is already stored is not sent again. s may be nil.
func (s *Sender) With(ctx context.Context, e *Event, change func(context.Context) error) error {
	if s == nil {
		return change(ctx)
	}
	hooks := slices.DeleteFunc(slices.Clone(s.Config().Notify), func(w config.Webhook) bool { return !w.Wants(e.Type, e.Tenant) })
	if len(hooks) == 0 {
		return change(ctx)
	}
	defer s.Start()
	return s.DB.Notifying(ctx, func(ctx context.Context) (all []store.Notification, err error) {
		err = change(ctx)
		for _, w := range hooks {
			m := message{Format: format, Event: *e, Time: time.Now().UTC(), Delivery: hash(w.URL, e.Type, e.Tenant, e.ID, e.Occasion)}
			all = append(all, store.Notification{ID: m.Delivery, Receiver: hash(w.URL), Event: plainjson.Of(m)})
		}
		return all, err
	})
}

// Start makes the sender deliver what is due, now and until it is closed. That includes the events of other processes.
func (s *Sender) Start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started && !s.closed {
		s.started = true
		s.polling.Go(s.poll)
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Sender) poll() {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.closing:
			// A delivery that is under way may have looked for more before the last event was stored.
			s.dispatch()
			s.sending.Wait()
			s.dispatch()
			s.sending.Wait()
			return
		case <-s.wake:
		case <-ticker.C:
		}
		s.dispatch()
	}
}

// dispatch gives each webhook its own goroutine, so that a slow one does not hold up the others.
func (s *Sender) dispatch() {
	c := s.Config()
	for _, w := range c.Notify {
		if _, busy := s.busy.LoadOrStore(w.URL, true); !busy {
			s.sending.Go(func() {
				defer s.busy.Delete(w.URL)
				s.deliverDue(c, w)
			})
		}
	}
}

// Close gives the events that are due a short time to go out. The others stay for another process.
func (s *Sender) Close() {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		close(s.closing)
	}
	s.mu.Unlock()
	defer s.die()
	defer time.AfterFunc(farewell, s.die).Stop()
	s.polling.Wait()
}

// Failed returns the events that a webhook has not accepted so far, oldest first.
func Failed(ctx context.Context, db *store.DB, w config.Webhook) ([]store.Notification, error) {
	return db.FailedNotifications(ctx, hash(w.URL))
}
