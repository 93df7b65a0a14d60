package console

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/mcp/internal/api"
	"github.com/halter/halter/runtime"
)

const (
	recordsShown = 50
	// recordsPlotted is the most records that a session returns at once.
	recordsPlotted = 1000
)

type period struct {
	Name, Label string
	length      time.Duration
}

var (
	periods = []period{
		{"", "Any time", 0}, {"hour", "Last hour", time.Hour}, {"day", "Last 24 hours", 24 * time.Hour},
		{"week", "Last 7 days", 7 * 24 * time.Hour}, {"month", "Last 30 days", 30 * 24 * time.Hour},
	}
	outcomes = []string{store.AnyFailure, "ok", "error", "invalid", "denied", "timeout", "waiting", "cancelled", "started"}
)

func showAudit(ctx context.Context, r request) error {
	before, err := r.number("before")
	if err != nil {
		return err
	}
	filter := runtime.AuditFilter{
		User: strings.TrimSpace(r.QueryParam("user")), Tool: strings.TrimSpace(r.QueryParam("tool")), Outcome: r.QueryParam("outcome"),
		Before: before, Limit: recordsPlotted,
	}
	i := slices.IndexFunc(periods, func(p period) bool { return p.Name == r.QueryParam("period") })
	if i < 0 {
		return api.Invalid("choose one from the list", "there is no period %.40q", r.QueryParam("period"))
	} else if periods[i].length > 0 {
		filter.Since = time.Now().Add(-periods[i].length)
	}
	day := r.QueryParam("day")
	if day != "" {
		if filter.Since, err = time.Parse(time.DateOnly, day); err != nil {
			return api.Invalid("write a date such as 2030-01-31", "%.40q is not a day", day)
		}
		filter.Until, i = filter.Since.AddDate(0, 0, 1), 0 // A day replaces the period.
	}
	records, err := r.session.Audit(ctx, filter)
	page := struct {
		Filter   runtime.AuditFilter
		Period   string
		Day      string
		Periods  []period
		Outcomes []string
		Plot     *plot
		// Partial is set if older records may match too, and are missing from the plot.
		Partial bool
		Records []runtime.AuditRecord
		Older   string
	}{filter, periods[i].Name, day, periods, outcomes, plotOf(records), len(records) == recordsPlotted, records, ""}
	if len(records) > recordsShown {
		page.Records = records[:recordsShown]
		page.Older = prefix + "/audit?" + url.Values{
			"period": {page.Period}, "day": {day}, "user": {filter.User}, "tool": {filter.Tool}, "outcome": {filter.Outcome},
			"before": {strconv.FormatInt(records[recordsShown-1].Seq, 10)},
		}.Encode()
	}
	return r.show(ctx, "audit", "Audit trail", page, err)
}

// ran lists what a call ran and sent, if that was recorded.
func ran(r runtime.AuditRecord) string {
	return strings.Join(store.Record(r).Activity(), "\n")
}
