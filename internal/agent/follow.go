package agent

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"
)

// A draft is what the model has written of the reply that will follow an event.
type draft struct {
	After int64  `json:"after"`
	Text  string `json:"text"`
}

// A feed lets followers in this process hear of a run's progress at once.
type feed struct {
	feeding sync.Mutex
	after   int64
	text    strings.Builder
	shared  int // the bytes of text that the database has
	changed chan struct{}
}

func (f *feed) update(change func()) {
	f.feeding.Lock()
	defer f.feeding.Unlock()
	if change(); f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// advance notes that an event is stored, which ends the draft.
func (f *feed) advance(seq int64) {
	f.update(func() {
		f.after, f.shared = seq, 0
		f.text.Reset()
	})
}

func (f *feed) write(text string) { f.update(func() { f.text.WriteString(text) }) }

func (f *feed) look() (draft, <-chan struct{}) {
	f.feeding.Lock()
	defer f.feeding.Unlock()
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return draft{f.after, f.text.String()}, f.changed
}

func (f *feed) unshared() (d draft, changed bool) {
	f.feeding.Lock()
	defer f.feeding.Unlock()
	changed, f.shared = f.shared != f.text.Len(), f.text.Len()
	return draft{f.after, f.text.String()}, changed
}

// A follower passes on a run's events in order, and between them the text of a reply on its way.
type follower struct {
	visit func(Event) error
	// seq is that of the last event that it passed on, and settled of the last that ended a draft.
	seq, settled int64
	told         draft
}

func (f *follower) pass(e Event) error {
	if f.seq = e.Seq; e.Type != EventMessage {
		f.settled, f.told = e.Seq, draft{}
	}
	return f.visit(e)
}

func (f *follower) tell(d draft) error {
	if d.After < f.settled || d.After > f.seq || len(d.Text) <= len(f.told.Text) {
		return nil
	}
	e := Event{Type: EventText, Text: d.Text}
	if strings.HasPrefix(d.Text, f.told.Text) {
		e.Offset, e.Text = len(f.told.Text), d.Text[len(f.told.Text):]
	}
	f.told = d
	return f.visit(e)
}

// Follow visits a run's events after one until the run has ended, and returns it as it is then. With
// resume, this process carries the run on whenever no other does, and so outlasts a lost database.
func (a Access) Follow(ctx context.Context, id string, after int64, resume bool, visit func(Event) error) (Run, error) {
	f := follower{visit: visit, seq: after}
	// The database may be back before it is checked, so an error counts only if it comes again.
	var failed time.Time
	for {
		r, err := a.follow(ctx, &f, id, resume)
		if err == nil || !resume || ctx.Err() != nil {
			return r, err
		} else if a.worker.db.Check(ctx) == nil {
			if time.Since(failed) < 2*time.Second {
				return r, err
			}
			failed = time.Now()
		}
		a.worker.trouble(err)
		select {
		case <-ctx.Done():
			return r, ctx.Err()
		case <-time.After(tick):
		}
	}
}

func (a Access) follow(ctx context.Context, f *follower, id string, resume bool) (Run, error) {
	for {
		row, r, err := a.find(ctx, id)
		for err == nil && f.seq < row.Seq {
			var events []Event
			if events, err = eventsOf(ctx, a.worker.db, row.Name, f.seq); len(events) == 0 {
				break
			}
			for i := 0; i < len(events) && err == nil; i++ {
				err = f.pass(events[i])
			}
		}
		if err != nil || r.Ended() && f.seq >= row.Seq {
			return r, err
		}
		if r.State == Interrupted && resume {
			if err := a.worker.claim(ctx, row); err != nil {
				return r, err
			}
		}
		var stored draft
		_ = json.Unmarshal(row.Draft, &stored) // none, then
		if err := f.linger(ctx, a.worker.local(row.Name), stored); err != nil {
			return r, err
		}
	}
}

// gather lets the events of a quick run be read together, which leaves it the database.
const gather = 25 * time.Millisecond

// linger passes on drafts until there may be a new event.
func (f *follower) linger(ctx context.Context, x *execution, d draft) error {
	poll := time.NewTimer(tick)
	defer poll.Stop()
	for {
		var changed <-chan struct{}
		if x != nil {
			if d, changed = x.look(); d.After > f.seq || d.After < 0 {
				time.Sleep(gather)
				return nil
			}
		}
		if err := f.tell(d); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-poll.C:
			return nil
		case <-changed:
		}
	}
}
