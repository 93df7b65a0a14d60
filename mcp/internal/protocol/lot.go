package protocol

import (
	"crypto/sha256"
	"slices"
	"sync"
)

// maxParked bounds the guests that wait for one user. Each holds one of the few instances that
// its plugin may have for all users, and a client need never come back.
const maxParked = 8

// A Lot holds one user's parked guests. When it is full, the one that has waited longest is
// cancelled. The zero value is ready to use.
type Lot struct {
	mu     sync.Mutex
	parked []*trip
}

func (l *Lot) add(t *trip) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.parked = append(l.parked, t); len(l.parked) > maxParked {
		l.parked[0].cancel()
		l.parked = slices.Delete(l.parked, 0, 1)
	}
}

// take hands a trip out once, and only to a retry of the same call in the same session.
func (l *Lot) take(state string, conn *Conn, origin [sha256.Size]byte) *trip {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, t := range l.parked {
		if t.conn == conn && t.state == state && t.origin == origin {
			l.parked = slices.Delete(l.parked, i, i+1)
			return t
		}
	}
	return nil
}

func (l *Lot) remove(t *trip) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.parked = slices.DeleteFunc(l.parked, func(other *trip) bool { return other == t })
}
