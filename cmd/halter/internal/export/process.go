package export

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/halter/halter/internal/version"
)

// goMetrics have the names that Prometheus's own client gives them, which dashboards know.
var goMetrics = []struct{ name, kind, source, help string }{
	{"go_goroutines", "gauge", "/sched/goroutines:goroutines", "Goroutines that exist."},
	{"go_threads", "gauge", "/sched/threads/total:threads", "Threads that Go owns."},
	{"go_sched_gomaxprocs_threads", "gauge", "/sched/gomaxprocs:threads", "Threads that may run Go code at once."},
	{"go_memstats_heap_alloc_bytes", "gauge", "/memory/classes/heap/objects:bytes", "Bytes of objects on the heap."},
	{"go_memstats_heap_objects", "gauge", "/gc/heap/objects:objects", "Objects on the heap."},
	{"go_memstats_next_gc_bytes", "gauge", "/gc/heap/goal:bytes", "The heap's size at the end of the next collection."},
	{"go_memstats_sys_bytes", "gauge", "/memory/classes/total:bytes", "Bytes that Go has from the system."},
	{"go_memstats_alloc_bytes_total", "counter", "/gc/heap/allocs:bytes", "Bytes ever allocated on the heap."},
	{"go_gc_cycles_total_gc_cycles_total", "counter", "/gc/cycles/total:gc-cycles", "Completed collections."},
}

// process adds what Go and the system know of this one.
func (p *page) process(started time.Time) {
	single := func(name, kind, help string, value float64, labels ...attribute.KeyValue) {
		p.family(name, kind, help)
		p.sample(name, value, labels...)
	}
	single("halter_build_info", "gauge", "The version of halter.", 1, attribute.String("version", version.Number))
	single("go_info", "gauge", "The version of Go.", 1, attribute.String("version", runtime.Version()))
	for _, m := range goMetrics {
		sample := []metrics.Sample{{Name: m.source}}
		if metrics.Read(sample); sample[0].Value.Kind() == metrics.KindUint64 {
			single(m.name, m.kind, m.help, float64(sample[0].Value.Uint64()))
		}
	}
	single("process_start_time_seconds", "gauge", "The start, in seconds since 1970.", float64(started.Unix()))

	// Guests' memory and code lie outside Go's heap, so only the system can count them. These files are Linux's.
	var size, resident int
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &size, &resident); err == nil {
		single("process_resident_memory_bytes", "gauge", "Bytes in memory, with those of guests.", float64(resident)*float64(os.Getpagesize()))
	}
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		single("process_open_fds", "gauge", "Open files and sockets.", float64(len(open)))
	}
}
