package gitobjects

import (
	"bytes"
	"encoding/binary"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	idSize     = 20
	fanoutSize = 256 * 4
)

// An idTable is a sorted list of ids, as a pack's index and a commit-graph have. Its fanout holds, for each byte, how many
// ids start with that byte or a lower one.
type idTable struct {
	*file
	fanout, ids int64 // offsets
	count       int64
}

func newIDTable(f *file, fanout, ids int64) (_ idTable, ok bool) {
	t := idTable{f, fanout, ids, f.uint32(fanout + fanoutSize - 4)}
	return t, ids+t.count*idSize <= f.size
}

func (t *idTable) id(position int64) plumbing.Hash {
	return plumbing.Hash(t.bytes(t.ids+position*idSize, idSize))
}

// search returns the position of an id, or else of the next greater one. Ids are spread evenly, so it estimates each
// position from the ids at the ends of the range, and needs about four steps. If that fails, it halves the range.
func (t *idTable) search(id *plumbing.Hash) (position int64, found bool) {
	const estimates = 6
	low, high := int64(0), min(t.count, t.uint32(t.fanout+4*int64(id[0])))
	if id[0] > 0 {
		low = t.uint32(t.fanout + 4*int64(id[0]) - 4)
	}
	key := int64(binary.BigEndian.Uint32(id[:]))
	lowKey, highKey := key&^0xffffff, key|0xffffff
	for step := 0; low < high; step++ {
		middle := (low + high) >> 1
		if step < estimates {
			middle = low + (high-low)*(key-lowKey)/(highKey-lowKey+1)
		}
		other := t.bytes(t.ids+middle*idSize, idSize)
		otherKey := int64(binary.BigEndian.Uint32(other))
		order := otherKey - key
		if order == 0 {
			order = int64(bytes.Compare(other, id[:]))
		}
		switch {
		case order == 0:
			return middle, true
		case order < 0:
			low, lowKey = middle+1, max(lowKey, otherKey)
		default:
			high, highKey = middle, min(highKey, otherKey)
		}
	}
	return low, false
}
