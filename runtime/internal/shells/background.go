package shells

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/identity"
)

// recordAfter is how long a connection's use waits for more before it is recorded. A server may keep a connection
// open for hours, so the record cannot wait until that is closed.
const recordAfter = time.Second

// A background records what one connection does while no call is running.
type background struct {
	trail    *audit.Queue
	from     identity.Requester
	scrubber *egress.Scrubber

	mu    sync.Mutex
	used  *audit.Usage // nil if all is recorded
	began time.Time
	timer *time.Timer
}

func (b *background) add(report func(*audit.Usage)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used == nil {
		b.used, b.began, b.timer = new(audit.Usage), time.Now(), time.AfterFunc(recordAfter, b.record)
	}
	report(b.used)
}

// record queues a record of what has not been recorded yet.
func (b *background) record() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used == nil {
		return
	}
	record := store.Record{
		Time: b.began, Call: rand.Text(), Tenant: b.from.Tenant, User: b.from.Name, Session: "background",
		Tool: b.from.Tool, Outcome: store.OK, Duration: time.Since(b.began),
	}
	if b.used.AddTo(&record, b.scrubber); len(record.Denials) > 0 {
		record.Outcome = store.Denied
	}
	b.timer.Stop()
	b.used = nil
	b.trail.Add(record)
}
