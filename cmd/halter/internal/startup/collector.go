// Package startup lowers what the initialization of halter's many packages costs each process, in time and in memory.
//
// It must import only the basics of the standard library. Go then initializes it before the packages that allocate most.
package startup

import (
	"os"
	"runtime"
	"runtime/debug"
)

// init puts off the first garbage collection until the heap has 16 MiB instead of 4. Most of what is allocated before
// then stays in use, so collecting it only takes time. Later collections come as usual.
func init() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(400)
		runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}
