package memory

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/halter/halter/internal/budget"
)

// A restore copies the snapshot over written pages but keeps them private, which saves the next call a page fault for
// each. They are dropped after this many restores, so that a page that was written once is not copied forever.
const restoresPerDrop = 512

const (
	// A memory reserves this many times its size in address space, and moves when it outgrows that.
	headroom = 8
	// Address space is made writable in steps of this size. Only writable space counts against
	// `ulimit -d`, and against the kernel's own limit if it does not overcommit.
	writableStep = 1 << 20
)

// mapped is one reservation of address space, whose start is a private mapping of the snapshot.
type mapped struct {
	area     []byte
	capacity int
	writable int // the rest of the area cannot be touched
	size     int
	base     *Snapshot
	pagemap  int
	entries  []uint64
	restores int
}

func newMapped(capacity int) store {
	if pagemap := openPagemap(); pagemap >= 0 {
		return &mapped{capacity: capacity, pagemap: pagemap}
	}
	return nil
}

func (m *mapped) resize(size int) ([]byte, error) {
	if m.area == nil || size > len(m.area) {
		if err := m.move(size); err != nil {
			return nil, err
		}
	}
	if err := m.makeWritable(size); err != nil {
		return nil, err
	}
	m.size = size
	return m.area[:size:size], nil
}

func (m *mapped) makeWritable(size int) error {
	if size <= m.writable {
		return nil
	}
	end := min((size+writableStep-1)&^(writableStep-1), len(m.area))
	if err := unix.Mprotect(m.area[m.writable:end], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return err
	}
	m.setWritable(end)
	return nil
}

func (m *mapped) setWritable(size int) {
	budget.NoteOutside(int64(size - m.writable))
	m.writable = size
}

// move puts the memory in a new reservation, of which size bytes are writable. The next restore maps the
// snapshot again. Nothing may fail once the old reservation is given up, since a guest that is refused
// memory goes on using its old address.
func (m *mapped) move(size int) error {
	reserved := max(min(headroom*size, m.capacity), size, os.Getpagesize())
	area, err := unix.Mmap(-1, 0, reserved, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return err
	}
	// With huge pages, one written byte would make 2 MiB private. The call fails harmlessly on a kernel without them.
	_ = unix.Madvise(area, unix.MADV_NOHUGEPAGE)
	moved := mapped{area: area, capacity: m.capacity, size: m.size, pagemap: m.pagemap}
	if err := moved.makeWritable(size); err != nil {
		moved.release()
		return err
	}
	// Each piece is dropped as soon as it is copied, so that the memory is never resident twice.
	for at := 0; at < m.size; at += writableStep {
		piece := m.area[at:min(at+writableStep, m.size)]
		copyParts(area[at:], nonZero(piece))
		_ = unix.Madvise(piece, unix.MADV_DONTNEED)
	}
	m.release()
	*m = moved
	return nil
}

func (m *mapped) release() {
	m.setWritable(0)
	_ = unix.Munmap(m.area) // fails only if nothing is mapped
	m.area = nil
}

// shrink gives back the pages past size, and the right to write to them.
func (m *mapped) shrink(size int) error {
	if size >= m.writable {
		return nil
	}
	rest := m.area[size:m.writable]
	m.setWritable(size)
	return errors.Join(unix.Madvise(rest, unix.MADV_DONTNEED), unix.Mprotect(rest, unix.PROT_NONE))
}

func (m *mapped) snapshot() (*Snapshot, error) {
	if m.base != nil && len(m.base.data) == m.size {
		if written, err := m.writtenPages(m.size); err == nil && len(written) == 0 {
			return &Snapshot{data: m.base.data, file: m.base.file, release: func() {}}, nil
		}
	}
	return m.blank(m.size, nonZero(m.area[:m.size]))
}

func (*mapped) blank(size int, parts iter.Seq2[int, []byte]) (*Snapshot, error) {
	if size == 0 {
		return &Snapshot{}, nil
	}
	descriptor, err := unix.MemfdCreate("halter-snapshot", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating a snapshot: %w", err)
	}
	file := os.NewFile(uintptr(descriptor), "snapshot")
	data, err := fill(file, size, parts)
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("creating a snapshot: %w", err)
	}
	return &Snapshot{data: data, file: descriptor, release: func() {
		_ = unix.Munmap(data)
		_ = file.Close()
	}}, nil
}

// fill gives a file its size and content, and maps it. Writing through the mapping would cost a page fault for each page.
func fill(file *os.File, size int, parts iter.Seq2[int, []byte]) ([]byte, error) {
	if err := file.Truncate(int64(size)); err != nil {
		return nil, err
	}
	for at, part := range parts {
		if _, err := file.WriteAt(part, int64(at)); err != nil {
			return nil, err
		}
	}
	return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
}

func (m *mapped) restore(s *Snapshot) error {
	used := min(m.size, len(s.data)+keptBytes)
	if _, err := m.resize(len(s.data)); err != nil {
		return err
	} else if err := m.shrink(len(s.data) + keptBytes); err != nil {
		return err
	}
	if m.base != s {
		return m.attach(s)
	}
	written, err := m.writtenPages(used)
	if err != nil {
		return err
	}
	page := os.Getpagesize()
	if m.restores++; m.restores%restoresPerDrop == 0 || len(written)*page > keptBytes {
		return unix.Madvise(m.area, unix.MADV_DONTNEED)
	}
	for len(written) > 0 {
		run := 1
		for run < len(written) && written[run] == written[0]+uint64(run) {
			run++
		}
		from := int(written[0]) * page
		pages := m.area[from : from+run*page]
		clear(pages[copy(pages, s.data[min(from, len(s.data)):]):])
		written = written[run:]
	}
	return nil
}

// attach maps a snapshot over the start of the area, and empties the rest.
func (m *mapped) attach(s *Snapshot) error {
	switch {
	case m.base != nil && len(m.base.data) > len(s.data):
		return fmt.Errorf("a memory cannot change to a smaller snapshot: %w", unix.EINVAL)
	case len(s.data) == 0:
	case s.release == nil:
		return fmt.Errorf("the snapshot is not in a file: %w", unix.EINVAL)
	default:
		_, err := unix.MmapPtr(s.file, 0, unsafe.Pointer(&m.area[0]), uintptr(len(s.data)),
			unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED|unix.MAP_NORESERVE)
		if err != nil {
			return fmt.Errorf("mapping a snapshot: %w", err)
		}
		_ = unix.Madvise(m.area, unix.MADV_NOHUGEPAGE)
	}
	m.base = s
	return unix.Madvise(m.area, unix.MADV_DONTNEED)
}

// writtenPages returns the numbers of the pages, within the first size bytes, that are no longer shared with the snapshot.
func (m *mapped) writtenPages(size int) ([]uint64, error) {
	const present, swapped, fileBacked = 1 << 63, 1 << 62, 1 << 61
	page := os.Getpagesize()
	if size == 0 {
		return nil, nil
	}
	m.entries = slices.Grow(m.entries[:0], size/page)[:size/page]
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&m.entries[0])), 8*len(m.entries))
	first := uintptr(unsafe.Pointer(&m.area[0])) / uintptr(page)
	if n, err := unix.Pread(m.pagemap, raw, 8*int64(first)); err != nil {
		return nil, fmt.Errorf("reading the page map: %w", err)
	} else if n != len(raw) {
		return nil, fmt.Errorf("reading the page map: got %d of %d bytes", n, len(raw))
	}
	written := m.entries[:0]
	for i, entry := range m.entries {
		if entry&swapped != 0 || entry&(present|fileBacked) == present {
			written = append(written, uint64(i))
		}
	}
	return written, nil
}

// openPagemap returns a descriptor of the process's page map, or -1 if it cannot be trusted.
var openPagemap = sync.OnceValue(func() int {
	pagemap, err := unix.Open("/proc/self/pagemap", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	if !restoresWork(pagemap) {
		_ = unix.Close(pagemap)
		return -1
	}
	return pagemap
})

// restoresWork tests each step of a restore, because emulated kernels return zeros for some of the steps.
func restoresWork(pagemap int) bool {
	page := os.Getpagesize()
	m := &mapped{capacity: 4 * page, pagemap: pagemap}
	defer m.release()
	if _, err := m.resize(4 * page); err != nil {
		return false
	}
	data := m.area
	m.size, data[page] = 2*page, 1
	s, err := m.snapshot()
	if err != nil {
		return false
	}
	defer s.Close()
	for _, restores := range []int{0, 0, restoresPerDrop - 1} { // attach, copy, drop
		m.size, data[page], data[3*page] = 4*page, 2, 2
		m.restores = restores
		if m.restore(s) != nil || data[page] != 1 || data[3*page] != 0 {
			return false
		}
	}
	return true
}
