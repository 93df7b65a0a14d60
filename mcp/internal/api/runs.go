package api

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/mcp/internal/auth"
	"github.com/halter/halter/mcp/internal/streamable"
)

// RunsOf returns what the caller of a request can do with runs.
func (s Server) RunsOf(c echo.Context) agent.Access {
	caller := auth.CallerOf(c)
	return s.Runs.As(agent.Caller{Tenant: caller.Tenant, User: caller.Name, Roles: caller.Roles, Credential: caller.Credential})
}

func (r request) runs() agent.Access { return r.RunsOf(r) }

func startRun(ctx context.Context, r request) (any, error) {
	var start agent.Start
	if err := r.decode(&start, `{"task": "Fix the tests."}`); err != nil {
		return nil, err
	}
	return r.runs().Start(ctx, start)
}

func listRuns(ctx context.Context, r request) (any, error) {
	var before time.Time
	var limit int
	if err := cmp.Or(r.moment("before", &before), r.limit(&limit)); err != nil {
		return nil, err
	}
	all, err := r.runs().List(ctx, before, limit)
	return map[string]any{"runs": all}, err
}

func showRun(ctx context.Context, r request) (any, error) { return r.runs().Get(ctx, r.param("id")) }

func resumeRun(ctx context.Context, r request) (any, error) {
	return r.runs().Resume(ctx, r.param("id"), false)
}

func cancelRun(ctx context.Context, r request) (any, error) {
	return r.runs().Cancel(ctx, r.param("id"))
}

func sendToRun(ctx context.Context, r request) (any, error) {
	var message struct{ Text string }
	if err := r.decode(&message, `{"text": "Now update the docs."}`); err != nil {
		return nil, err
	}
	return r.runs().Send(ctx, r.param("id"), message.Text, false)
}

func listRunEvents(ctx context.Context, r request) (any, error) {
	last := cmp.Or(r.Request().Header.Get("Last-Event-ID"), r.QueryParam("after"), "0")
	after, err := strconv.ParseInt(last, 10, 64)
	if err != nil || after < 0 || after > 1<<53 {
		return nil, Invalid("give the seq of the last event that you have", "%.40q is not an event's id", last)
	}
	runs, id := r.runs(), r.param("id")
	if _, err := runs.Get(ctx, id); err != nil {
		return nil, err
	}
	streamed, err := streamable.Events(ctx, r.Serving, r.Context, func(ctx context.Context, send streamable.SendEvent) error {
		_, err := runs.Follow(ctx, id, after, false, func(e agent.Event) error {
			data, _ := json.Marshal(e)
			if e.Seq == 0 {
				return send("", e.Type, data)
			}
			return send(strconv.FormatInt(e.Seq, 10), e.Type, data)
		})
		return err
	})
	if streamed {
		return nil, err
	}
	events, err := runs.Events(ctx, id, after)
	return map[string]any{"events": events}, err
}
