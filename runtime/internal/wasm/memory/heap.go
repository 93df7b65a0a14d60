package memory

import (
	"bytes"
	"iter"
	"slices"
)

// keptBytes is how much memory beyond its snapshot a restored store holds on to for the next call.
const keptBytes = 8 << 20

// heap is the store that works on every system: a Go slice that is restored by reading all of it.
type heap struct {
	data     []byte
	capacity int
	used     int // the array is zero from here on, and may not have been touched
}

func (h *heap) resize(size int) ([]byte, error) {
	before := len(h.data)
	if h.data == nil || size > cap(h.data) {
		grown := make([]byte, size, max(size, min(2*before, h.capacity)))
		copyParts(grown, nonZero(h.data))
		h.data, h.used = grown, size
	} else {
		h.data = h.data[:size]
		clear(h.data[before:min(size, h.used)])
		h.used = max(h.used, size)
	}
	return h.data, nil
}

func (*heap) blank(size int, parts iter.Seq2[int, []byte]) (*Snapshot, error) {
	s := &Snapshot{data: make([]byte, size), initial: true}
	copyParts(s.data, parts)
	return s, nil
}

func (h *heap) snapshot() (*Snapshot, error) {
	s := &Snapshot{data: make([]byte, len(h.data))}
	for page := range slices.Chunk(h.data, len(zeroPage)) {
		saved := zeroPage[:]
		if !bytes.Equal(page, saved) {
			saved = s.data[len(s.pages)*len(page):][:len(page)]
			copy(saved, page)
		}
		s.pages = append(s.pages, saved)
	}
	return s, nil
}

// restore reallocates the bytes only if their size changes, because only then does wazero learn the new address.
func (h *heap) restore(s *Snapshot) error {
	if s.initial {
		copyParts(h.data, nonZero(s.data))
		return nil
	}
	if len(h.data) == len(s.data) { // Few pages change, and comparing the others is quicker than copying them.
		for i, saved := range s.pages {
			if page := h.data[i*len(saved):][:len(saved)]; !bytes.Equal(page, saved) {
				copy(page, saved)
			}
		}
		return nil
	}
	if cap(h.data) > 2*len(s.data)+keptBytes {
		h.data, h.used = []byte{}, 0
	}
	h.data = append(h.data[:0], s.data...)
	h.used = max(h.used, len(h.data))
	return nil
}

func (h *heap) release() { h.data = nil }
