package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/test/testenv"
)

func newHome(t *testing.T) config.Home {
	home, err := config.Locate(t.TempDir(), "")
	testenv.Must(t, err)
	return home
}

func newSender(t *testing.T, home config.Home, c *config.Config) *Sender {
	db := store.Open(home, c)
	s := New(Options{Home: home, DB: db, Vault: secrets.Open(home, db, nil), Log: slog.New(slog.DiscardHandler), Config: func() *config.Config { return c }})
	t.Cleanup(func() {
		s.Close()
		_ = db.Close()
	})
	return s
}

func receiver(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL + "/hook?key=in-the-url"
}

func tell(t *testing.T, s *Sender, id string) {
	t.Helper()
	testenv.Must(t, s.With(t.Context(), &Event{Type: config.NotifyApproval, ID: id, Tenant: "acme"}, func(context.Context) error { return nil }))
}

func next[T any](t *testing.T, from chan T) (got T) {
	t.Helper()
	select {
	case got = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing arrived")
	}
	return got
}

func TestReplicasSendEachEventOnce(t *testing.T) {
	testenv.Databases(t, func(t *testing.T, database string) {
		const events = 20
		arrived := make(chan string, 10*events)
		url := receiver(t, func(_ http.ResponseWriter, r *http.Request) {
			var m message
			_ = json.NewDecoder(r.Body).Decode(&m)
			arrived <- m.ID
		})
		home, c := newHome(t), &config.Config{Database: config.DatabaseURL(database), Notify: []config.Webhook{
			{URL: url}, {URL: url + "1", Events: []string{config.NotifyRun}}, {URL: url + "2", Tenants: []string{"other"}},
		}}
		replicas := []*Sender{newSender(t, home, c), newSender(t, home, c), newSender(t, home, c)}
		failure := errors.New("the change failed")
		if err := replicas[0].With(t.Context(), &Event{Type: config.NotifyApproval, ID: "never"}, func(context.Context) error { return failure }); !errors.Is(err, failure) {
			t.Errorf("got %v", err)
		}
		for i := range events {
			for _, s := range replicas {
				tell(t, s, fmt.Sprint(i))
			}
		}
		seen := map[string]bool{}
		for range events {
			seen[next(t, arrived)] = true
		}
		for _, s := range replicas {
			s.Close()
		}
		if len(seen) != events || seen["never"] || len(arrived) > 0 {
			t.Errorf("got %v, and %d more", seen, len(arrived))
		}
	})
}

func TestAnEventWaitsForItsKeyAndItsReceiver(t *testing.T) {
	var attempts atomic.Int64
	signed := make(chan bool, 10)
	w := config.Webhook{Secret: "HOOK_KEY", URL: receiver(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte("the key"))
		mac.Write(body)
		if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		signed <- r.Header.Get("X-Hub-Signature-256") == fmt.Sprintf("sha256=%x", mac.Sum(nil))
	})}
	home, c := newHome(t), &config.Config{Notify: []config.Webhook{w}}
	s := newSender(t, home, c)
	tell(t, s, "a")
	for failed := []store.Notification(nil); len(failed) == 0; time.Sleep(10 * time.Millisecond) {
		if failed, _ = Failed(t.Context(), s.DB, w); len(failed) > 0 && !strings.Contains(failed[0].Problem, "HOOK_KEY is not set") {
			t.Fatalf("got %+v", failed)
		}
	}
	testenv.Must(t, s.Vault.Set(t.Context(), "HOOK_KEY", []byte("the key"), nil))
	for range 2 {
		if !next(t, signed) {
			t.Error("the signature is wrong")
		}
	}
}

func TestAReceiverThatHangsHoldsUpNothingElse(t *testing.T) {
	arrived := make(chan string, 10)
	slow := config.Webhook{URL: receiver(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived <- "slow"
		<-r.Context().Done()
	})}
	quick := config.Webhook{URL: receiver(t, func(http.ResponseWriter, *http.Request) { arrived <- "quick" })}
	s := newSender(t, newHome(t), &config.Config{Notify: []config.Webhook{slow, quick}})
	tell(t, s, "a")
	next(t, arrived)
	next(t, arrived)
	if tell(t, s, "b"); next(t, arrived) != "quick" {
		t.Error("the slow receiver got a second request before it had answered the first")
	}
	s.Close()
	if failed, err := Failed(t.Context(), s.DB, slow); err != nil || len(failed) != 1 || strings.Contains(failed[0].Problem, "in-the-url") {
		t.Errorf("got %+v and %v", failed, err)
	}
}

func TestNamesStayTextInAChat(t *testing.T) {
	const name = "` <!channel> @here <https://example.com|see> [a](http://example.com)\n#general"
	stored := plainjson.Of(message{Format: format, Event: Event{Type: config.NotifyApproval, ID: "abc", Tenant: name, User: name, Tool: name, Host: name}})
	m, _, err := render(stored, "https://halter.example.org/")
	testenv.Must(t, err)
	text, link, _ := strings.Cut(m.Text, "\n")
	if link != "https://halter.example.org/console/approvals?id=abc" || m.URL != link || m.User != name {
		t.Errorf("got %+v", m)
	}
	if live := regexp.MustCompile(`[<>]|[@#]\w|://|example\.com`).FindString(text); live != "" || strings.Count(text, "`") != 10 {
		t.Errorf("%q is live in %q", live, text)
	}
	if _, _, err := render(`{"format":2}`, ""); err == nil {
		t.Error("a newer format was read")
	}
}
