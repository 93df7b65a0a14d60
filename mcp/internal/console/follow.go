package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/mcp/internal/httpio"
)

// statusEvery is how often a stream looks for changes that no event tells of, such as the death of the run's server. It
// is also the sign of life that the page's script expects.
const statusEvery = 3 * time.Second

// A follower streams a run as rendered HTML, so that the page's script never turns a run's text into markup.
type follower struct {
	request
	out *httpio.Stream
	timeline

	mu     sync.Mutex
	status statusUpdate // the last that was sent
}

// A statusUpdate is the Status of scripts/timeline.ts.
type statusUpdate struct {
	Bar      string `json:"bar"`
	Approval string `json:"approval"`
	Card     string `json:"card"`
	Pending  int    `json:"pending"`
}

func followRun(ctx context.Context, r request) error {
	if last := r.Request().Header.Get("Last-Event-ID"); last != "" {
		r.QueryParams().Set("after", last)
	}
	after, err := r.number("after")
	if err != nil {
		return err
	}
	// The page's own events tell the timeline of the calls that later events will change.
	shown, err := r.RunsOf(r).EventsUntil(ctx, r.Param("id"), after, eventsShown)
	if err != nil {
		return err
	}
	f := &follower{request: r, out: httpio.NewStream(r)}
	defer f.out.Close()
	if f.addAll(shown); errors.Is(f.out.Open(), httpio.ErrNoEvents) {
		return r.Redirect(http.StatusSeeOther, prefix+"/runs/"+r.Param("id"))
	}
	var ticking sync.WaitGroup
	defer ticking.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ticking.Go(func() {
		defer stop()
		for f.sendStatus(ctx) == nil {
			pause(ctx, statusEvery)
		}
	})
	if err := r.FollowRun(ctx, r, f.out, r.Param("id"), after, func(e agent.Event) error { return f.relay(ctx, e) }); err != nil {
		return err
	} else if err := f.sendStatus(ctx); err != nil {
		return err
	}
	return f.send("", "end", nil)
}

func (f *follower) send(id, kind string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return f.out.SendEvent(id, kind, data)
}

func (f *follower) relay(ctx context.Context, e agent.Event) error {
	if e.Type == agent.EventText {
		return f.send("", "draft", map[string]any{"text": readable(e.Text), "first": e.Offset == 0})
	}
	entries := []map[string]string{}
	for _, changed := range f.add(e) {
		html, err := fragment("entry", changed)
		if err != nil {
			return err
		}
		entries = append(entries, map[string]string{"id": changed.ID, "html": html})
	}
	// A user's message may arrive while the model is writing, and does not end the model's reply.
	if err := f.send(strconv.FormatInt(e.Seq, 10), "entries", map[string]any{"entries": entries, "settles": e.Type != agent.EventMessage}); err != nil {
		return err
	}
	return f.sendStatus(ctx)
}

func (f *follower) sendStatus(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	now, err := f.runStatus(ctx)
	if err != nil {
		return err
	}
	update := statusUpdate{Pending: now.Pending}
	if update.Bar, err = fragment("status", now); err == nil && now.Awaited != nil {
		update.Approval = now.Awaited.ID
		update.Card, err = fragment("card", now.Awaited)
	}
	if err != nil {
		return err
	} else if update == f.status {
		return f.send("", "alive", nil)
	}
	f.status = update
	return f.send("", "status", update)
}
