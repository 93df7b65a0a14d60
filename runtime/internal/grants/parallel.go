package grants

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// InParallel returns the result of work for each plugin, in their order. It uses every processor, because a home may
// have a thousand plugins, and a client waits for all of them.
func InParallel[P, R any](plugins []P, work func(P) R) []R {
	results := make([]R, len(plugins))
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(plugins)) {
		workers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(plugins); i = int(taken.Add(1)) - 1 {
				results[i] = work(plugins[i])
			}
		})
	}
	workers.Wait()
	return results
}
