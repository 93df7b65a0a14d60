package startup

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"unsafe"

	"github.com/halter/halter/internal/test/testenv"
)

func TestOnlyUnchangedReadOnlyPagesOfTheFileAreReleased(t *testing.T) {
	folder, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	size := os.Getpagesize()
	mapFile := func(name string, protection int) []byte {
		testenv.Must(t, os.WriteFile(filepath.Join(folder, name), make([]byte, size), 0o600))
		file, err := os.Open(filepath.Join(folder, name))
		testenv.Must(t, err)
		defer file.Close()
		page, err := syscall.Mmap(int(file.Fd()), 0, size, protection, syscall.MAP_PRIVATE)
		testenv.Must(t, err)
		t.Cleanup(func() { _ = syscall.Munmap(page) })
		return page
	}
	const program = "a program"
	unchanged := mapFile(program, syscall.PROT_READ)
	mapFile("another program", syscall.PROT_READ)
	mapFile(program, syscall.PROT_READ|syscall.PROT_WRITE)
	relocated := mapFile(program, syscall.PROT_READ|syscall.PROT_WRITE)
	relocated[0] = 1
	testenv.Must(t, syscall.Mprotect(relocated, syscall.PROT_READ))

	smaps, err := os.ReadFile("/proc/self/smaps")
	testenv.Must(t, err)
	start := uintptr(unsafe.Pointer(&unchanged[0]))
	if got, want := unchangedRanges(string(smaps), filepath.Join(folder, program)), []addressRange{{start, start + uintptr(size)}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
