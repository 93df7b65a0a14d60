package protocol

import (
	"crypto/sha256"
	"slices"
	"sync"
	"time"
)

// maxParked limits the guests that wait for one user's answers. A plugin has only a few guests for all users
// together, and a client may never come back.
const maxParked = 8

// ParkedCalls are one user's calls that wait for the client to retry with an answer. Past maxParked, the call that
// has waited longest is cancelled. A call is forgotten after answerTimeout. The zero value is ready to use.
type ParkedCalls struct {
	mu    sync.Mutex
	calls []*resumable
}

func (p *ParkedCalls) add(call *resumable) {
	p.mu.Lock()
	defer p.mu.Unlock()
	call.expiry = time.AfterFunc(answerTimeout, func() { p.remove(call) })
	if p.calls = append(p.calls, call); len(p.calls) > maxParked {
		p.calls[0].cancel()
		p.drop(0)
	}
}

// take removes and returns a parked call, but only for a retry of the same call in the same session.
func (p *ParkedCalls) take(state string, conn *Conn, origin [sha256.Size]byte) *resumable {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, call := range p.calls {
		if call.conn == conn && call.state == state && call.origin == origin {
			p.drop(i)
			return call
		}
	}
	return nil
}

func (p *ParkedCalls) remove(call *resumable) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.calls, call); i >= 0 {
		p.drop(i)
	}
}

func (p *ParkedCalls) drop(i int) {
	p.calls[i].expiry.Stop()
	p.calls = slices.Delete(p.calls, i, i+1)
}
