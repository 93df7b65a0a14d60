// Package startup lowers what a start of halter costs, in time and in memory.
//
// It must import only the basics of the standard library. Go then initializes it before the packages that allocate most.
package startup

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// init puts off the first garbage collection until the heap has 16 MiB instead of 4. Most of what packages allocate
// as they are initialized stays in use, so collecting it only takes time.
func init() {
	runtime.AddCleanup(new(*byte), func(restore func()) { restore() }, RelaxCollector())
}

var relaxed struct {
	sync.Mutex
	holders int
	usual   int // the collector's percentage before the first holder
}

// RelaxCollector lets the heap grow to five times its live data instead of twice, until each caller has called restore
// once. It is for short work that builds up live data. It does nothing if GOGC is set, and a memory limit still applies.
func RelaxCollector() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	relaxed.Lock()
	defer relaxed.Unlock()
	if relaxed.holders++; relaxed.holders == 1 {
		relaxed.usual = debug.SetGCPercent(400)
	}
	return func() {
		relaxed.Lock()
		defer relaxed.Unlock()
		if relaxed.holders--; relaxed.holders == 0 {
			debug.SetGCPercent(relaxed.usual)
		}
	}
}
