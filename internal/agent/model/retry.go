package model

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// patience holds the limits on waiting for one reply.
type patience struct {
	// attempts is how many attempts may fail. The lower strangerAttempts applies to a server that was never reached,
	// since a wrong address is then more likely than an outage.
	attempts, strangerAttempts int
	// The pause between attempts doubles from backoff to maxBackoff.
	backoff, maxBackoff time.Duration
	// total is how long after the first failure another attempt may begin.
	total time.Duration
	// These are an attempt's timeouts: for the first byte, between two bytes, and for the whole reply.
	first, silence, attempt time.Duration
}

var usualPatience = patience{
	attempts: 10, strangerAttempts: 4,
	backoff: 500 * time.Millisecond, maxBackoff: 30 * time.Second, total: 15 * time.Minute,
	// A local server is silent while it reads a long prompt.
	first: 10 * time.Minute, silence: 5 * time.Minute, attempt: time.Hour,
}

type retries struct {
	patience
	failed int
	since  time.Time
}

// wait returns nil when it is time for another attempt, or else the error to give up with.
func (r *retries) wait(ctx context.Context, f *failure, reached bool, watch func(Delta)) error {
	if r.failed++; r.failed == 1 {
		r.since = time.Now()
	}
	pause := min(r.backoff<<(r.failed-1), r.maxBackoff)
	// Jitter keeps runs that failed together from coming back together.
	pause = max(pause, f.after) + rand.N(pause/4+1)
	switch {
	case !f.passing, r.attempts == 1:
		return f.final("")
	case f.after > r.total-time.Since(r.since) && f.after > 0:
		return f.final(fmt.Sprintf(" (it asks to wait %s, which is too long)", f.after.Round(time.Second)))
	case r.failed >= r.attempts, r.failed >= r.strangerAttempts && f.unreachable && !reached, time.Since(r.since) > r.total:
		return f.final(fmt.Sprintf(" (gave up after %d attempts)", r.failed))
	}
	watch(Delta{Retry: fmt.Sprintf("%v; trying again in %s", f, pause.Round(100*time.Millisecond))})
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retryAfter returns how long a server asks the client to wait, or 0.
func retryAfter(header http.Header, now time.Time) time.Duration {
	const limit = 365 * 24 * time.Hour
	number := func(name string, unit time.Duration) (time.Duration, bool) {
		n, err := strconv.ParseFloat(header.Get(name), 64)
		return time.Duration(min(n*float64(unit), float64(limit))), err == nil && n >= 0
	}
	if d, ok := number("Retry-After-Ms", time.Millisecond); ok {
		return d
	} else if d, ok := number("Retry-After", time.Second); ok {
		return d
	}
	date, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	// The date follows the server's clock, which may differ from this machine's.
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
		now = theirs
	}
	return min(max(date.Sub(now), 0), limit)
}
