package startup

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// ReleaseCode unmaps the pages of the program's file that the process has touched so far. It is for a server that has
// started. Initialization touches a little of nearly every package, and Linux maps the neighbours of each touched
// page too, so most of the program would stay resident although it never runs again. The pages remain in the kernel's
// cache until it needs the room, and those that are used again are mapped again.
func ReleaseCode() {
	program, _ := os.Executable()
	mappings, _ := os.ReadFile("/proc/self/smaps") // Without /proc, nothing is released.
	for _, r := range unchangedRanges(string(mappings), program) {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, r.start, r.end-r.start, syscall.MADV_DONTNEED)
	}
}

type addressRange struct{ start, end uintptr }

// unchangedRanges returns the read-only mappings of a file that still have the file's content, given the text of smaps.
// Releasing any other would lose changes, such as a loader's relocations or a debugger's breakpoints.
func unchangedRanges(smaps, file string) (all []addressRange) {
	var current addressRange // empty while the mapping at hand does not qualify
	for line := range strings.Lines(smaps) {
		switch key, rest, _ := strings.Cut(line, " "); {
		case !strings.HasSuffix(key, ":"): // A mapping begins.
			current = addressRange{}
			if from, to, _ := strings.Cut(key, "-"); strings.HasPrefix(rest, "r-") && strings.HasSuffix(rest, " "+file+"\n") {
				start, _ := strconv.ParseUint(from, 16, 64)
				end, _ := strconv.ParseUint(to, 16, 64)
				current = addressRange{uintptr(start), uintptr(end)}
			}
		case (key == "Anonymous:" || key == "Swap:") && strings.TrimSpace(rest) != "0 kB":
			current = addressRange{}
		case key == "VmFlags:" && current.start < current.end: // This is a mapping's last line.
			all = append(all, current)
		}
	}
	return all
}
