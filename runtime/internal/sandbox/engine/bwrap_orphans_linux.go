package engine

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// EndOrphanedBwrap kills what is left of a sandbox whose harness is dead. Bubblewrap usually dies with its harness. But
// early in a start its child does not, and then waits for ever. That child has mounts from a folder named by the sandbox's id.
func EndOrphanedBwrap(id string) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The handle is taken first, so the signal cannot reach another process that is given the same id meanwhile.
		process, _ := os.FindProcess(pid) // It never fails on Linux.
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		args := strings.Split(string(line), "\x00")
		if slices.Contains(args, "--die-with-parent") && slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "/running/"+id+"/") }) {
			_ = process.Kill()
		}
		_ = process.Release()
	}
}
