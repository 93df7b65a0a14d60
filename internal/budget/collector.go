package budget

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

const (
	// After holds have fallen by more than burst, and settle has passed, free memory is returned to the system.
	burst  = 64 << 20
	settle = 2 * time.Second
)

// A collector tells Go's garbage collector about the limit. Holds count only live data, and the
// collector would otherwise let garbage grow to as much again. The ledger's lock guards it.
type collector struct {
	on bool
	// outside is the memory of guests, which Go does not know of.
	outside int64
	soft    int64 // as last given to Go
	peak    int64
	due     bool
	freed   *time.Timer
}

// GovernCollector lets the budget control Go's garbage collector, unless GOMEMLIMIT is set. It is for
// a program's main function, since a library should not change how its host collects garbage.
func GovernCollector() {
	process.mu.Lock()
	defer process.mu.Unlock()
	process.gc.on = os.Getenv("GOMEMLIMIT") == ""
}

// NoteOutside reports that n more bytes are mapped outside Go's heap. n may be negative.
func NoteOutside(n int64) {
	process.mu.Lock()
	defer process.mu.Unlock()
	process.gc.outside += n
	process.gc.tune(process.limit)
}

// tune gives Go what the guests leave of the limit, less a tenth for code. It changes the value in
// steps, because each change briefly stops all goroutines.
func (c *collector) tune(limit int64) {
	if !c.on || limit == 0 {
		return
	}
	step := limit / 32
	if soft := max(limit/10*9-c.outside, limit/4); soft < c.soft-step || soft > c.soft+step {
		c.soft = soft
		debug.SetMemoryLimit(soft)
	}
}

// note is called after each change of the ledger. An idle process collects no garbage, so after a burst
// it would keep its memory for minutes.
func (c *collector) note(l *ledger) {
	c.peak = max(c.peak, l.total.held)
	ended := func() bool { return c.peak-l.total.held > burst && l.total.held-l.total.kept < c.peak/4 }
	if !c.on || c.due || !ended() {
		return
	}
	c.due = true
	time.AfterFunc(settle, func() {
		l.mu.Lock()
		quiet := ended()
		if c.due = false; quiet {
			c.peak = l.total.held
		}
		l.mu.Unlock()
		if quiet {
			giveBack()
		}
	})
}

// NoteFreed reports that much memory outside the holds has become garbage, such as a plugin's code.
func NoteFreed() {
	process.mu.Lock()
	defer process.mu.Unlock()
	if gc := &process.gc; gc.on && gc.freed == nil {
		gc.freed = time.AfterFunc(settle, giveBack)
	} else if gc.on {
		gc.freed.Reset(settle)
	}
}

// giveBack returns free memory to the system.
func giveBack() {
	runtime.GC() // Buffers in a sync.Pool are freed only by a second collection.
	debug.FreeOSMemory()
}
