// Package memory holds the linear memory of guests, and puts it back to a snapshot.
//
// On Linux a memory is a private mapping of its snapshot, and a restore copies back only the pages that were written.
// On other systems, or if the kernel cannot report those pages, a restore has to look at the whole memory.
package memory

import (
	"bytes"
	"errors"
	"iter"

	"github.com/tetratelabs/wazero/api"
)

// A store holds the bytes of a memory.
type store interface {
	// resize returns the first size bytes. Those past the previous size are zero. After an error nothing has changed.
	resize(size int) ([]byte, error)
	// blank returns a snapshot for this kind of store, whose bytes are zero apart from some parts.
	blank(size int, parts iter.Seq2[int, []byte]) (*Snapshot, error)
	// snapshot saves the current bytes.
	snapshot() (*Snapshot, error)
	// restore makes the size and bytes those of a snapshot from the same kind of store.
	restore(*Snapshot) error
	release()
}

var zeroPage [4096]byte

// nonZero yields the runs of pages in data that are not all zeros, with their offsets. The other pages need no room in a copy.
func nonZero(data []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for from, to := 0, 0; from < len(data); from = to + len(zeroPage) {
			for to = from; to < len(data) && !bytes.Equal(data[to:to+len(zeroPage)], zeroPage[:]); {
				to += len(zeroPage)
			}
			if to > from && !yield(from, data[from:to]) {
				return
			}
		}
	}
}

func copyParts(to []byte, parts iter.Seq2[int, []byte]) {
	for at, part := range parts {
		copy(to[at:], part)
	}
}

// Snapshot is a saved memory. Any number of memories may be restored to it at once.
type Snapshot struct {
	data    []byte
	file    int // a descriptor of the same bytes, for mapped stores
	release func()
	pages   [][]byte // data in pieces, with zeroPage for those that equal it, for heap stores
	initial bool     // it is only restored to memories that are all zeros, for heap stores
}

// NewSnapshot returns a snapshot of size bytes, which are zero apart from some parts at their offsets. heapOnly is as for [New].
// It may be restored only to a memory of that size that nothing has written to.
func NewSnapshot(size int, heapOnly bool, parts iter.Seq2[int, []byte]) (*Snapshot, error) {
	return newStore(0, heapOnly).blank(size, parts)
}

// Close frees the snapshot. No memory may be restored to it afterwards.
func (s *Snapshot) Close() {
	if s.release != nil {
		s.release()
	}
}

// Memory is one guest's linear memory. It implements wazero's experimental.LinearMemory.
type Memory struct {
	store    store
	size     int
	capacity int64
	mayGrow  func(size int64) bool
	restored bool // the next Reallocate only tells wazero about a restore
	// Refusal is why the operating system last refused to let the memory grow, or nil.
	Refusal error
}

// New returns an empty memory that can grow to capacity bytes, as long as mayGrow agrees. With heapOnly, the memory is
// a plain Go slice even on Linux.
func New(capacity int64, heapOnly bool, mayGrow func(size int64) bool) *Memory {
	return &Memory{store: newStore(int(capacity), heapOnly), capacity: capacity, mayGrow: mayGrow}
}

func newStore(capacity int, heapOnly bool) store {
	if !heapOnly {
		if mapped := newMapped(capacity); mapped != nil {
			return mapped
		}
	}
	return &heap{capacity: capacity}
}

// Size returns the current size in bytes.
func (m *Memory) Size() int64 { return int64(m.size) }

// Reallocate grows the memory, or returns nil if it may not.
func (m *Memory) Reallocate(size uint64) []byte {
	if m.restored {
		size = uint64(m.size)
	} else if !m.mayGrow(int64(size)) || int64(size) > m.capacity {
		return nil
	}
	data, err := m.store.resize(int(size))
	if m.Refusal = err; err == nil {
		m.size = int(size)
	}
	return data
}

// Free does nothing, because wazero calls it in the middle of a call when a guest exits. The owner calls Close later.
func (*Memory) Free() {}

// Close frees the memory. No guest may be running on it.
func (m *Memory) Close() { m.store.release() }

// Snapshot saves the current content. It may share that with the snapshot that the memory was last restored to, which must
// then outlive it.
func (m *Memory) Snapshot() (*Snapshot, error) { return m.store.snapshot() }

// Restore puts back the size and content of a snapshot, which is no smaller than any before it. View is wazero's view of this memory. After an error, only
// Close may be called.
func (m *Memory) Restore(s *Snapshot, view api.Memory) error {
	if int64(len(s.data)) > m.capacity {
		return errors.New("the snapshot is larger than the memory can be")
	}
	if err := m.store.restore(s); err != nil {
		return err
	}
	if m.size == len(s.data) {
		return nil
	}
	// wazero cannot shrink a memory, but it takes whatever Reallocate returns as the new one.
	m.size, m.restored = len(s.data), true
	_, ok := view.Grow(1)
	m.restored = false
	if !ok || int(view.Size()) != m.size {
		return errors.New("the memory's size could not be put back")
	}
	return nil
}
