package api

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/halter/halter/runtime"
)

func listAudit(ctx context.Context, r request) (any, error) {
	filter := runtime.AuditFilter{User: r.QueryParam("user"), Tool: r.QueryParam("tool"), Outcome: r.QueryParam("outcome")}
	var limit int64
	if err := cmp.Or(r.moment("since", &filter.Since), r.moment("until", &filter.Until), r.number("before", &filter.Before), r.number("limit", &limit)); err != nil {
		return nil, err
	}
	filter.Limit = int(min(limit, 1<<20))
	records, err := r.session.Audit(ctx, filter)
	return map[string]any{"records": records}, err
}

func listMemories(ctx context.Context, r request) (any, error) {
	found, err := r.session.Memories(ctx, r.QueryParam("path"), r.QueryParam("after"))
	return map[string]any{"memories": found}, err
}

func listVersions(ctx context.Context, r request) (any, error) {
	var before int64
	if err := cmp.Or(r.need("path"), r.number("before", &before)); err != nil {
		return nil, err
	}
	found, err := r.session.MemoryHistory(ctx, r.QueryParam("path"), before)
	return map[string]any{"memories": found}, err
}

func showVersion(ctx context.Context, r request) (any, error) {
	var version int64
	if err := cmp.Or(r.need("path"), r.need("version"), r.number("version", &version)); err != nil {
		return nil, err
	}
	return r.session.MemoryVersion(ctx, r.QueryParam("path"), version)
}

func (r request) need(name string) error {
	if r.QueryParam(name) == "" {
		return invalid("add it to the query", "the parameter %s is missing", name)
	}
	return nil
}

func (r request) number(name string, into *int64) (err error) {
	if text := r.QueryParam(name); text != "" {
		if *into, err = strconv.ParseInt(text, 10, 64); err != nil || *into < 1 {
			return invalid("give a whole number from 1", "%s cannot be %.40q", name, text)
		}
	}
	return nil
}

func (r request) moment(name string, into *time.Time) (err error) {
	if text := r.QueryParam(name); text != "" {
		if *into, err = time.Parse(time.RFC3339, text); err != nil {
			return invalid("give a time such as 2030-01-31T14:00:00Z; a + is written %2B", "%s cannot be %.40q", name, text)
		}
	}
	return nil
}
