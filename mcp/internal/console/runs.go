package console

import (
	"context"
	"strings"
	"time"

	"github.com/halter/halter/internal/agent"
)

const runsShown = 50

func showRuns(ctx context.Context, r request) error { return r.showRuns(ctx, nil) }

func (r request) showRuns(ctx context.Context, failure error) error {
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
	return r.show(ctx, "runs", "Runs", page, failure)
}

func startRun(ctx context.Context, r request) error {
	run, err := r.RunsOf(r).Start(ctx, agent.Start{Task: r.text("task"), Workspace: strings.TrimSpace(r.text("workspace"))})
	if err != nil {
		return r.showRuns(ctx, err)
	}
	return r.goTo("/runs/" + run.ID)
}

func sendToRun(ctx context.Context, r request) error {
	_, err := r.RunsOf(r).Send(ctx, r.Param("id"), r.text("text"), false)
	return r.backToRun(ctx, err)
}

func resumeRun(ctx context.Context, r request) error {
	_, err := r.RunsOf(r).Resume(ctx, r.Param("id"), false)
	return r.backToRun(ctx, err)
}

func cancelRun(ctx context.Context, r request) error {
	_, err := r.RunsOf(r).Cancel(ctx, r.Param("id"))
	return r.backToRun(ctx, err)
}

func (r request) backToRun(ctx context.Context, failure error) error {
	if failure != nil {
		return r.showRun(ctx, failure)
	}
	return r.goTo("/runs/" + r.Param("id") + "#now")
}
