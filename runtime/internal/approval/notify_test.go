package approval_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/notify"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/approval"
	"github.com/halter/halter/runtime/internal/testhome"
)

func TestAReopenedApprovalIsAnnouncedAgain(t *testing.T) {
	testenv.Databases(t, func(t *testing.T, database string) {
		type message struct{ ID, State, User, Tool, Delivery string }
		arrived := make(chan message, 10)
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			var m message
			if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
				t.Error(err)
			}
			arrived <- m
		}))
		defer receiver.Close()
		h, settings := testhome.New(t, database), &config.Config{Notify: []config.Webhook{{URL: receiver.URL}}}
		sender := notify.New(notify.Options{Home: h.Home, DB: h.DB, Log: h.Log, Config: func() *config.Config { return settings }})
		s := &approval.Service{DB: h.DB, Audit: h.Audit, Notify: sender}

		id, state := request(t, s, call(config.Ask, `{}`)), store.Pending
		for _, to := range []string{store.Pending, store.Refused, store.Pending, store.Allowed, store.Pending} {
			_, err := s.Change(t.Context(), approval.Decider{User: alice}, id, state, to)
			testenv.Must(t, err)
			state = to
		}
		deliveries := map[string]bool{}
		for range 3 { // The request is announced, and so is each of the two undone decisions.
			select {
			case m := <-arrived:
				if deliveries[m.Delivery] || m != (message{id, store.Pending, "alice", "github/merge", m.Delivery}) {
					t.Errorf("got %+v after the deliveries %v", m, deliveries)
				}
				deliveries[m.Delivery] = true
			case <-time.After(30 * time.Second):
				t.Errorf("only %d webhooks arrived", len(deliveries))
			}
		}
		if sender.Close(); len(arrived) > 0 {
			t.Errorf("%+v came too", <-arrived)
		}
	})
}
