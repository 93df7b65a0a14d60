package shells

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
)

// recordAfter is how long a connection's use waits for more before it is recorded. A server may keep a connection
// open for hours, so the record cannot wait until that is closed.
const recordAfter = time.Second

// A background records what one connection does while no call is running.
type background struct {
	trail       *audit.Queue
	from        identity.Requester
	credentials *audit.Credentials
	set         *grants.Set

	recording sync.Mutex // held until a record is queued

	mu    sync.Mutex
	used  *audit.Usage // nil if all is recorded
	began time.Time
	timer *time.Timer
}

func (b *background) add(report func(*audit.Usage)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used == nil {
		b.used, b.began, b.timer = audit.NewUsage(b.set.Config), time.Now(), time.AfterFunc(recordAfter, b.record)
	}
	report(b.used)
}

// record queues a record of what has not been recorded yet.
func (b *background) record() {
	b.recording.Lock()
	defer b.recording.Unlock()
	b.mu.Lock()
	used, began, timer := b.used, b.began, b.timer
	b.used = nil
	b.mu.Unlock()
	if used == nil {
		return
	}
	timer.Stop()
	record := store.Record{
		Time: began, Call: rand.Text(), Tenant: b.from.Tenant, User: b.from.Name, Session: "background", Workspace: b.from.Workspace,
		Tool: b.from.Tool, Outcome: store.OK, Duration: time.Since(began),
	}
	if len(used.Denials()) > 0 {
		record.Outcome = store.Denied
	}
	b.credentials.Describe(context.Background(), &record, audit.Call{Config: b.set.Config, Scrubber: b.set.Scrubber(), Used: used})
	b.trail.Add(record)
}
