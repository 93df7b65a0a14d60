package gitobjects

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxChain bounds a chain of deltas, which in a damaged pack could be a circle. git makes none above 4,095.
const maxChain = 10_000

// A pack is a file of compressed objects with its index, in the formats of gitformat-pack(5).
type pack struct {
	*file
	index idTable
	// firstKey is added to an object's offset to give its key in the cache.
	firstKey int64
}

func (s *Store) addPack(name string) error {
	const signature = "\xfftOc\x00\x00\x00\x02"
	const entrySize, trailerSize = idSize + 4 + 4, 2 * idSize // an id, a checksum and an offset; two checksums
	objects, err := s.pager.file(name + ".pack")
	if err != nil {
		return err
	}
	index, err := s.pager.file(name + ".idx")
	if err != nil {
		return err
	}
	table, ok := newIDTable(index, int64(len(signature)), int64(len(signature))+fanoutSize)
	isKnown := string(index.bytes(0, len(signature))) == signature
	switch {
	case s.pager.err != nil:
		return s.pager.err
	case !isKnown:
		return fmt.Errorf("%s is damaged, or not an index of version 2; git index-pack makes a new one", index.name)
	case !ok || table.ids+table.count*entrySize+trailerSize > index.size:
		return index.damaged()
	}
	p := &pack{file: objects, index: table}
	if len(s.packs) > 0 {
		last := s.packs[len(s.packs)-1]
		p.firstKey = last.firstKey + last.size
	}
	s.packs = append(s.packs, p)
	return nil
}

// offset returns where in the pack the object is that has a position in the index.
func (p *pack) offset(position int64) int64 {
	const checksumSize, isLarge = 4, 1 << 31
	offsets := p.index.ids + p.index.count*(idSize+checksumSize)
	at := p.index.uint32(offsets + 4*position)
	if at < isLarge {
		return at
	}
	return int64(binary.BigEndian.Uint64(p.index.bytes(offsets+4*p.index.count+8*(at-isLarge), 8)))
}

// A packEntry is an object or a delta, as it is stored.
type packEntry struct {
	kind          plumbing.ObjectType
	size          int64 // of the content, once it is inflated
	at, contentAt int64
	baseAt        int64 // of a delta
}

func (p *pack) entry(at int64) (e packEntry, ok bool) {
	const maxHeader = 32
	header := p.bytes(at, maxHeader)
	e.kind, e.size, e.at = plumbing.ObjectType(header[0]>>4&7), int64(header[0]&15), at
	n := 1
	for ; header[n-1] >= 0x80 && n < 9; n++ {
		e.size |= int64(header[n]&0x7f) << (7*n - 3)
	}
	ok = header[n-1] < 0x80 && e.kind.Valid() && e.kind != 5
	switch e.kind {
	case plumbing.OFSDeltaObject:
		distance := int64(header[n] & 0x7f)
		for n++; header[n-1] >= 0x80 && distance < at; n++ {
			distance = (distance+1)<<7 | int64(header[n]&0x7f)
		}
		e.baseAt = at - distance
	case plumbing.REFDeltaObject:
		base := plumbing.Hash(header[n:])
		position, found := p.index.search(&base)
		e.baseAt, n, ok = p.offset(position), n+idSize, ok && found
	}
	e.contentAt = at + int64(n)
	return e, ok
}

// unpack returns the object at an offset. It follows the chain of deltas down to a whole object or a cached one.
func (s *Store) unpack(p *pack, at int64) (Object, error) {
	chain := s.chain[:0]
	var o Object
	for {
		if at <= 0 || at >= p.size {
			return o, p.damaged()
		} else if known := s.recent.get(p.firstKey + at); known != nil {
			o = *known
			break
		}
		e, ok := p.entry(at)
		if !ok || len(chain) == maxChain {
			return o, p.damaged()
		}
		if chain, at = append(chain, e), e.baseAt; !e.kind.IsDelta() {
			o = Object{Type: e.kind, Size: e.size}
			break
		}
	}
	s.chain = chain
	// The top delta says how large the object is. Its base need not be read if that is too large.
	var top []byte
	var err error
	if len(chain) > 0 && chain[0].kind.IsDelta() {
		if top, err = s.content(p, chain[0]); err != nil {
			return o, err
		}
		_, o.Size, _ = deltaSizes(top)
	}
	if s.omits(o) {
		return Object{Type: o.Type, Size: o.Size}, nil
	}
	for i, e := range slices.Backward(chain) {
		data := top
		if i > 0 || top == nil {
			data, err = s.content(p, e)
		}
		if err == nil && e.kind.IsDelta() {
			data, err = p.applyDelta(o.Data, data)
		}
		if err != nil {
			return o, err
		}
		o.Data, o.Size = data, int64(len(data))
		s.recent.put(p.firstKey+e.at, o)
	}
	return o, nil
}

func (s *Store) content(p *pack, e packEntry) ([]byte, error) {
	if e.size > maxObject {
		return nil, tooLarge(p.name, e.size)
	}
	data := make([]byte, e.size)
	if !s.inflater.inflate(data, p.file, e.contentAt) {
		return nil, p.damaged()
	}
	return data, nil
}

// deltaSizes reads the sizes at the start of a delta. They are negative if the delta is damaged.
func deltaSizes(delta []byte) (base, result int64, rest []byte) {
	first, n := binary.Uvarint(delta)
	if n <= 0 {
		return -1, -1, nil
	}
	second, m := binary.Uvarint(delta[n:])
	if m <= 0 {
		return -1, -1, nil
	}
	return int64(first), int64(second), delta[n+m:]
}

func (p *pack) applyDelta(base, delta []byte) ([]byte, error) {
	baseSize, size, delta := deltaSizes(delta)
	if baseSize != int64(len(base)) || size < 0 {
		return nil, p.damaged()
	} else if size > maxObject {
		return nil, tooLarge(p.name, size)
	}
	result := make([]byte, size)
	free := result
	for len(delta) > 0 {
		op := delta[0]
		delta = delta[1:]
		var piece []byte
		if op < 0x80 { // the next op bytes are new
			if op == 0 || int(op) > len(delta) {
				return nil, p.damaged()
			}
			piece, delta = delta[:op], delta[op:]
		} else { // each bit of op says whether one more byte follows: four of an offset in the base, and three of a length
			var fields int64
			for bits, shift := op&0x7f, 0; bits != 0; bits, shift = bits>>1, shift+8 {
				if bits&1 != 0 {
					if len(delta) == 0 {
						return nil, p.damaged()
					}
					fields, delta = fields|int64(delta[0])<<shift, delta[1:]
				}
			}
			from, length := fields&(1<<32-1), fields>>32
			if length == 0 {
				length = 1 << 16
			}
			if from+length > baseSize {
				return nil, p.damaged()
			}
			piece = base[from : from+length]
		}
		if len(piece) > len(free) {
			return nil, p.damaged()
		}
		free = free[copy(free, piece):]
	}
	if len(free) > 0 {
		return nil, p.damaged()
	}
	return result, nil
}
