package runtime

import (
	"context"
	"slices"
	"sync"
)

// turns keeps one user's calls from taking every instance and sandbox.
type turns struct {
	mu    sync.Mutex
	users map[user]*queue
}

type queue struct {
	running int
	waiting []chan struct{}
}

// take waits until the user has fewer than limit calls running. No limit is 0.
func (t *turns) take(ctx context.Context, u user, limit int) (done func(), err error) {
	if limit == 0 {
		return func() {}, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.users[u]
	if q == nil {
		q = &queue{}
		t.users[u] = q
	}
	leave := func() {
		if len(q.waiting) > 0 {
			close(q.waiting[0]) // it inherits the turn
			q.waiting = q.waiting[1:]
		} else if q.running--; q.running == 0 {
			delete(t.users, u)
		}
	}
	if q.running < limit {
		q.running++
	} else {
		turn := make(chan struct{})
		q.waiting = append(q.waiting, turn)
		t.mu.Unlock()
		select {
		case <-turn:
		case <-ctx.Done():
		}
		t.mu.Lock()
		if i := slices.Index(q.waiting, turn); i >= 0 {
			q.waiting = slices.Delete(q.waiting, i, i+1)
			return nil, ctx.Err()
		}
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		leave()
	}, nil
}

// takeTurn waits while the user has too many calls running. Housekeeping may be part of one of those.
func (c *call) takeTurn(ctx context.Context) (err error) {
	if !c.endpoint.housekeeping {
		c.endTurn, err = c.session.harness.turns.take(ctx, c.session.user(), c.session.rights(c.catalog).Calls)
	}
	return err
}
