// Package slots limits how many calls each user has running, so that one user cannot occupy every
// guest and sandbox.
package slots

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/halter/halter/runtime/internal/identity"
)

// Slots counts the running calls of each user. The zero value is ready for use.
type Slots struct {
	mu    sync.Mutex
	users map[identity.User]*queue
}

type queue struct {
	running int
	waiting []chan struct{}
}

// Take waits until the user has fewer than limit calls running, and returns the function that gives
// the slot back. Calls get their slots in the order in which they came. A limit of 0 means no limit.
func (s *Slots) Take(ctx context.Context, user identity.User, limit int) (release func(), err error) {
	if limit == 0 {
		return func() {}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == nil {
		s.users = map[identity.User]*queue{}
	}
	q := cmp.Or(s.users[user], &queue{})
	if s.users[user] = q; q.running < limit {
		q.running++
	} else {
		freed := make(chan struct{})
		q.waiting = append(q.waiting, freed)
		s.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
		s.mu.Lock()
		if i := slices.Index(q.waiting, freed); i >= 0 {
			q.waiting = slices.Delete(q.waiting, i, i+1)
			return nil, ctx.Err()
		}
	}
	return func() { s.release(user, q) }, nil
}

// TakeFree is [Slots.Take] for a caller that must not wait. It returns nil if the user has no free slot.
func (s *Slots) TakeFree(user identity.User, limit int) (release func()) {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	release, _ = s.Take(now, user, limit)
	return release
}

func (s *Slots) release(user identity.User, q *queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(q.waiting) > 0 {
		close(q.waiting[0]) // The slot passes to the call that has waited longest.
		q.waiting = q.waiting[1:]
	} else if q.running--; q.running == 0 {
		delete(s.users, user)
	}
}
