package console

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime"
)

const runsShown = 50

func showRuns(ctx context.Context, r request) error {
	page := struct {
		Task, Workspace string
		Runs            []agent.Run
		// Before leads to the next page.
		Before int64
	}{Task: r.text("task"), Workspace: r.text("workspace")}
	micros, err := r.number("before")
	if err != nil {
		return err
	}
	var before time.Time
	if micros > 0 {
		before = time.UnixMicro(micros)
	}
	if page.Runs, err = r.RunsOf(r).List(ctx, before, runsShown); err != nil {
		return err
	} else if len(page.Runs) == runsShown {
		page.Before = page.Runs[runsShown-1].Created.UnixMicro()
	}
	return r.show(ctx, "runs", "Runs", page, nil)
}

func startRun(ctx context.Context, r request, o *outcome) error {
	run, err := r.RunsOf(r).Start(ctx, agent.Start{Task: r.text("task"), Workspace: strings.TrimSpace(r.text("workspace"))})
	if err == nil {
		o.Page, o.Typed = "/runs/"+run.ID, nil
	}
	return err
}

// runEnd is the anchor below a run's last event.
const runEnd = "end"

func sendToRun(ctx context.Context, r request, o *outcome) error {
	_, err := r.RunsOf(r).Send(ctx, r.Param("id"), r.text("text"), false)
	if err == nil {
		o.Anchor, o.Typed = runEnd, nil
	}
	return err
}

func resumeRun(ctx context.Context, r request, o *outcome) error {
	_, err := r.RunsOf(r).Resume(ctx, r.Param("id"), false)
	o.Anchor = runEnd
	return err
}

func cancelRun(ctx context.Context, r request, o *outcome) error {
	_, err := r.RunsOf(r).Cancel(ctx, r.Param("id"))
	o.Anchor = runEnd
	return err
}

// reloadRun changes nothing. Unlike a link to the run's page, it keeps a message that is being typed.
func reloadRun(context.Context, request, *outcome) error { return nil }

// eventsShown limits the events on one page of a timeline.
const eventsShown = 500

// A runStatus is a run's current state.
type runStatus struct {
	agent.Run
	// Controlled is set if the person may change the run.
	Controlled bool
	// Awaited is the approval that the run waits for, and Pending counts all that wait for the person.
	Awaited *card
	Pending int
}

// Resumable reports whether the run can go on without a new message.
func (s runStatus) Resumable() bool {
	return s.State == agent.Failed || s.State == agent.Stopped || s.State == agent.Interrupted
}

func (r request) runStatus(ctx context.Context) (runStatus, error) {
	runs := r.RunsOf(r)
	run, err := runs.Get(ctx, r.Param("id"))
	if err != nil {
		return runStatus{}, err
	}
	all, err := r.session.Approvals(ctx)
	s := runStatus{Run: run, Controlled: runs.Controls(run), Pending: countPending(all)}
	if i := slices.IndexFunc(all, func(a runtime.Approval) bool { return a.ID == run.Approval && a.State == store.Pending }); i >= 0 {
		s.Awaited = &card{Approval: all[i]}
	}
	return s, err
}

func showRun(ctx context.Context, r request) error {
	now, err := r.runStatus(ctx)
	if err != nil {
		return err
	}
	last, err := r.number("until")
	if err != nil {
		return err
	} else if last == 0 || last > now.LastEvent {
		last = now.LastEvent
	}
	// Events that are newer than the status are left to the stream, which also updates the status.
	events, err := r.RunsOf(r).EventsUntil(ctx, now.ID, last, eventsShown)
	if err != nil {
		return err
	}
	page := struct {
		Now     runStatus
		Entries []*entry
		Text    string
		// Offered is the one approval that this page may show with its buttons. Any later one is only linked, so that it
		// cannot move under the pointer and take a click that was meant for this one.
		Offered string
		// Earlier counts the events before this page. Latest is set if no event follows this page.
		Earlier int64
		Latest  bool
	}{Now: now, Entries: new(timeline).addAll(events), Text: r.text("text"), Offered: r.sent.Decided, Earlier: last - int64(len(events)), Latest: last == now.LastEvent}
	if now.Awaited != nil {
		page.Offered = cmp.Or(page.Offered, now.Awaited.ID)
	}
	return r.show(ctx, "run", "Run "+now.ID, page, nil)
}
