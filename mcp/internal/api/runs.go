package api

import (
	"bytes"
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

// decode refuses a key that would be ignored, such as a misspelt budget.
func (r request) decode(into any, example string) error {
	body, err := r.body()
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	if decoder.DisallowUnknownFields(); !json.Valid(body) {
		return invalid("send JSON such as "+example, "the body is not JSON")
	} else if err := decoder.Decode(into); err != nil {
		return invalid("send JSON such as "+example, "the body does not fit: %.200s", err)
	}
	return nil
}

func startRun(ctx context.Context, r request) (any, error) {
	var start agent.Start
	if err := r.decode(&start, `{"task": "Fix the tests."}`); err != nil {
		return nil, err
	}
	start.Workspace = cmp.Or(start.Workspace, r.QueryParam("workspace"))
	return r.runs().Start(ctx, start)
}

func listRuns(ctx context.Context, r request) (any, error) {
	var before time.Time
	limit := int64(100)
	if err := cmp.Or(r.moment("before", &before), r.number("limit", &limit)); err != nil {
		return nil, err
	}
	all, err := r.runs().List(ctx, before, int(min(limit, agent.MaxList)))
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

func followRun(ctx context.Context, r request) (any, error) {
	last := cmp.Or(r.Request().Header.Get("Last-Event-ID"), r.QueryParam("after"), "0")
	after, err := strconv.ParseInt(last, 10, 64)
	if err != nil || after < 0 || after > 1<<53 {
		return nil, invalid("give the seq of the last event that you have", "%.40q is not an event's id", last)
	}
	runs, id := r.runs(), r.param("id")
	if _, err := runs.Get(ctx, id); err != nil {
		return nil, err
	}
	// A client that loses the stream takes it up again, at another replica if this one is stopping.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.Serving, cancel)()
	streamed, err := streamable.Events(ctx, r.Context, func(ctx context.Context, send func(id, kind string, data []byte) error) error {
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
