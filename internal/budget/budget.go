// Package budget shares the memory of the whole process between its users.
//
// Code that is about to use much memory for a caller first takes that amount from a [Hold]. If the
// caller's user already holds a fair share, it waits for other calls to end, or is refused. The
// memory is only counted here, and is not allocated. docs/memory.md describes the rules.
package budget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/halter/halter/internal/message/hint"
)

const (
	// small is how much any hold can take without asking, so that a cancellation or an answer to a
	// question always gets through.
	small = 64 << 10
	// patience is how long a caller waits for memory before it is refused.
	patience = 20 * time.Second

	// A user may hold this many times the memory that is still free afterwards. So some memory is
	// always left for the next user, however many users there are. New requests get the lower share,
	// which leaves room for the same user's running calls to finish.
	runningShare = 3
	requestShare = 1
)

// ErrExhausted is the error for memory that was refused.
var ErrExhausted = errors.New("halter is short of memory")

// An Owner is the user whose share a hold counts against.
type Owner struct{ Tenant, User string }

// A ledger counts what each owner holds. The process has one, and tests make their own.
type ledger struct {
	mu      sync.Mutex
	limit   int64
	total   usage
	owners  map[Owner]*usage
	waiters []*waiter
	gc      collector
}

var process = &ledger{owners: map[Owner]*usage{}}

// usage is an amount of memory. kept is the part of it that outlives calls.
type usage struct{ held, kept int64 }

type waiter struct {
	hold     *Hold
	n, share int64
	granted  chan struct{}
}

// pool is the part of the limit that holds can take. The rest is for compiled code, idle guests, the
// database and the garbage collector.
func (l *ledger) pool() int64 {
	if l.limit == 0 {
		l.limit = defaultLimit()
	}
	return l.limit / 4 * 3
}

func (l *ledger) of(owner Owner) usage {
	if u := l.owners[owner]; u != nil {
		return *u
	}
	return usage{}
}

// add changes the size of a hold by n, which may be negative.
func (l *ledger) add(h *Hold, n int64) {
	u := l.owners[h.owner]
	if u == nil {
		u = &usage{}
		l.owners[h.owner] = u
	}
	h.size, u.held, l.total.held = h.size+n, u.held+n, l.total.held+n
	if h.kept {
		u.kept, l.total.kept = u.kept+n, l.total.kept+n
	}
	if u.held == 0 {
		delete(l.owners, h.owner)
	}
	l.gc.note(l)
}

// allows reports whether a user who holds own bytes may take n more, while all users together hold total.
func (l *ledger) allows(own, total, n, share int64) bool {
	return own+n <= share*(l.pool()-total-n)
}

func (l *ledger) tryGrant(h *Hold, n, share int64) bool {
	if h.closed { // A reader may outlast its call, and nothing would give these bytes back.
		return true
	}
	ok := h.size+n <= small || l.allows(l.of(h.owner).held, l.total.held, n, share)
	if ok {
		l.add(h, n)
	}
	return ok
}

// sum adds up some holds and their requests, counting each once. own is the part that belongs to an owner.
func sum(owner Owner, holds ...*Hold) (own, total int64) {
	counted := map[*Hold]bool{}
	for _, h := range holds {
		for ; h != nil && !counted[h]; h = h.request {
			if counted[h], total = true, total+h.size; h.owner == owner {
				own += h.size
			}
		}
	}
	return own, total
}

// worthWaiting reports whether a hold could get n more bytes once the running calls have ended. Memory
// that is kept will not come back by then. Nor will the memory of other calls that are waiting for more,
// and counting that breaks a deadlock: the last of them to ask is refused, and frees what it has.
func (l *ledger) worthWaiting(h *Hold, n, share int64) bool {
	stuck := []*Hold{h}
	if _, size := sum(h.owner, h); size > small { // Refusing a call that holds nothing would help nobody.
		for _, w := range l.waiters {
			stuck = append(stuck, w.hold)
		}
	}
	own, total := sum(h.owner, stuck...)
	return l.allows(own+l.of(h.owner).kept, total+l.total.kept, n, share)
}

// wake gives memory to the waiters that fit now, oldest first.
func (l *ledger) wake() {
	l.waiters = slices.DeleteFunc(l.waiters, func(w *waiter) bool {
		granted := l.tryGrant(w.hold, w.n, w.share)
		if granted {
			close(w.granted)
		}
		return granted
	})
}

func (l *ledger) take(ctx context.Context, h *Hold, n, share int64, mayWait bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tryGrant(h, n, share) {
		return nil
	} else if !mayWait || !l.worthWaiting(h, n, share) {
		return l.refusal(h, n, share)
	}
	w := &waiter{h, n, share, make(chan struct{})}
	l.waiters = append(l.waiters, w)
	l.mu.Unlock()
	select {
	case <-w.granted:
	case <-ctx.Done():
	case <-time.After(patience):
	}
	l.mu.Lock()
	if i := slices.Index(l.waiters, w); i >= 0 {
		l.waiters = slices.Delete(l.waiters, i, i+1)
		return cmp.Or(ctx.Err(), l.refusal(h, n, share))
	}
	return nil
}

func (l *ledger) refusal(h *Hold, n, share int64) error {
	mib := func(n int64) int64 { return (n + 1<<20 - 1) >> 20 }
	if own, total := sum(h.owner, h); !l.allows(own, total, n, share) { // It would not fit even if it were alone.
		return hint.With(fmt.Errorf("%w: this call needs at least %d MiB, which is more than its share of the %d MiB that halter may use", ErrExhausted, mib(total+n), mib(l.limit)),
			"ask for less at a time, or raise memory in halter.yaml")
	}
	return hint.With(fmt.Errorf("%w: this call needs %d MiB more, and this user already holds %d of the %d MiB that halter may use for all users", ErrExhausted, mib(n), mib(l.of(h.owner).held), mib(l.limit)),
		"try again when other calls have ended, or raise memory in halter.yaml")
}
