package gitobjects

import (
	"encoding/binary"
	"hash/adler32"
	"math/bits"
)

// An inflater reads zlib streams (RFC 1950 and 1951) whose size is known. Most of git's objects have a few hundred bytes.
// Go's libraries spend more time on setting up for such a stream than on reading it, so the work that an inflater does
// to set up depends only on the symbols that a block uses.
type inflater struct {
	file *file
	next int64  // the offset after in
	in   []byte // not yet in bits
	bits uint64 // the next bit is the lowest
	held uint   // how many of bits count

	literals, distances, lengths  code
	fixedLiterals, fixedDistances code
}

const (
	maxCodeLength = 15
	endOfBlock    = 256
	maxLiterals   = 288
)

// A code is a Huffman code.
type code struct {
	// table is indexed by the next bits. Each entry is a symbol times 16 plus its length, or 0 if no symbol starts so.
	table []uint16
	// symbols holds the symbols of each length, in order, until the table is built.
	symbols *[maxCodeLength + 1][maxLiterals]uint16
	counts  [maxCodeLength + 1]uint16
}

func (c *code) reset() {
	if c.counts = [maxCodeLength + 1]uint16{}; c.symbols == nil {
		c.symbols = new([maxCodeLength + 1][maxLiterals]uint16)
	}
}

func (c *code) add(symbol int, length uint16) {
	c.symbols[length][c.counts[length]] = uint16(symbol)
	c.counts[length]++
}

// build makes the table, and doubles it for each further bit. It reports false if there are more symbols than codes.
func (c *code) build() bool {
	longest := maxCodeLength
	for longest > 0 && c.counts[longest] == 0 {
		longest--
	}
	if cap(c.table) < 1<<longest {
		c.table = make([]uint16, 1<<longest)
	}
	c.table = c.table[:1<<longest]
	table, size, next := c.table, 1, 0
	table[0] = 0
	for length := 1; length <= longest; length++ {
		size += copy(table[size:], table[:size])
		if next <<= 1; next+int(c.counts[length]) > size {
			return false
		}
		for _, symbol := range c.symbols[length][:c.counts[length]] {
			table[bits.Reverse16(uint16(next))>>((16-length)&15)] = symbol<<4 | uint16(length)
			next++
		}
	}
	return true
}

// inflate fills out from the stream at an offset. It reports false if the stream is damaged or has another size.
func (z *inflater) inflate(out []byte, f *file, at int64) bool {
	z.file, z.next, z.in, z.bits, z.held = f, at, nil, 0, 0
	const deflate, hasDictionary = 8, 0x20
	if header := bits.ReverseBytes16(uint16(z.take(16))); header>>8&15 != deflate || header&hasDictionary != 0 || header%31 != 0 {
		return false
	}
	n := 0
	for last := false; !last; {
		header := z.take(3)
		switch last = header&1 != 0; {
		case header>>1 == 0:
			n = z.storedBlock(out, n)
		case header>>1 == 1:
			z.buildFixedCodes()
			n = z.block(out, n, z.fixedLiterals.table, z.fixedDistances.table)
		case header>>1 == 2 && z.readCodes():
			n = z.block(out, n, z.literals.table, z.distances.table)
		default:
			return false
		}
		if n < 0 {
			return false
		}
	}
	z.take(z.held & 7)
	return n == len(out) && bits.ReverseBytes32(uint32(z.take(32))) == adler32.Checksum(out)
}

// fill makes at least 56 bits count. Those after the file's end are zero, which no stream can go on with for long.
func (z *inflater) fill() {
	if len(z.in) >= 8 {
		// The bits above those that count are the right ones too, so it does no harm to add them again later.
		z.bits |= binary.LittleEndian.Uint64(z.in) << (z.held & 63)
		z.in, z.held = z.in[(63-z.held)>>3:], z.held|56
		return
	}
	for ; z.held < 56; z.held += 8 {
		if len(z.in) == 0 {
			z.in = z.file.from(z.next)
			if z.next += int64(len(z.in)); len(z.in) >= 8 {
				z.fill()
				return
			}
		}
		if len(z.in) > 0 {
			z.bits, z.in = z.bits|uint64(z.in[0])<<z.held, z.in[1:]
		}
	}
}

func (z *inflater) take(n uint) uint64 {
	if z.held < n {
		z.fill()
	}
	value := z.bits & (1<<(n&63) - 1)
	z.bits, z.held = z.bits>>(n&63), z.held-n
	return value
}

// storedBlock is like block, for bytes that are not compressed.
func (z *inflater) storedBlock(out []byte, n int) int {
	z.take(z.held & 7)
	size := int(z.take(16))
	if int(z.take(16)) != size^0xffff || size > len(out)-n {
		return -1
	}
	for i := range size {
		out[n+i] = byte(z.take(8))
	}
	return n + size
}

func (z *inflater) buildFixedCodes() {
	if z.fixedLiterals.table != nil {
		return
	}
	z.fixedLiterals.reset()
	z.fixedDistances.reset()
	symbol := 0
	for _, run := range [...]struct{ end, length uint16 }{{144, 8}, {256, 9}, {280, 7}, {maxLiterals, 8}} {
		for ; symbol < int(run.end); symbol++ {
			z.fixedLiterals.add(symbol, run.length)
		}
	}
	for symbol := range 32 {
		z.fixedDistances.add(symbol, 5)
	}
	z.fixedLiterals.build()
	z.fixedDistances.build()
}

// lengthPositions says where in a block's header each symbol of the code for lengths has its own length.
var lengthPositions = [...]uint8{3, 17, 15, 13, 11, 9, 7, 5, 4, 6, 8, 10, 12, 14, 16, 18, 0, 1, 2}

// readCodes reads the two codes of a block. The lengths of their symbols are themselves written in a code.
func (z *inflater) readCodes() bool {
	header := z.take(14)
	literals, distances, given := int(header&31)+257, int(header>>5&31)+1, uint(header>>10)+4
	lengths := z.take(12)
	lengths |= z.take(3*given-12) << 12
	z.lengths.reset()
	for symbol, position := range &lengthPositions {
		z.lengths.add(symbol, uint16(lengths>>(3*position&63)&7))
	}
	if !z.lengths.build() {
		return false
	}
	z.literals.reset()
	z.distances.reset()
	table, previous, symbol := z.lengths.table, uint16(0), 0
	for symbol < literals+distances {
		if z.held < 14 {
			z.fill()
		}
		entry := table[z.bits&uint64(len(table)-1)]
		z.bits, z.held = z.bits>>(entry&15), z.held-uint(entry&15)
		end := symbol + 1
		switch length := entry >> 4; {
		case entry == 0, length == 16 && symbol == 0:
			return false
		case length < 16:
			previous = length
		case length == 16:
			end = symbol + 3 + int(z.take(2))
		case length == 17:
			previous, end = 0, symbol+3+int(z.take(3))
		default:
			previous, end = 0, symbol+11+int(z.take(7))
		}
		for ; previous != 0 && symbol < end; symbol++ {
			if symbol < literals {
				z.literals.add(symbol, previous)
			} else {
				z.distances.add(symbol-literals, previous)
			}
		}
		symbol = end
	}
	return symbol == literals+distances && z.literals.build() && z.distances.build()
}

// block writes a block's bytes from out[n] on, and returns the new n, or -1 if the block is damaged.
func (z *inflater) block(out []byte, n int, literals, distances []uint16) int {
	const longestMatch, shortCopy = 2*maxCodeLength + 5 + 13, 8 // in bits, and in bytes
	next, held := z.bits, z.held
	for {
		if held < longestMatch {
			z.bits, z.held = next, held
			z.fill()
			next, held = z.bits, z.held
		}
		entry := uint64(literals[next&uint64(len(literals)-1)])
		for ; entry-1 < endOfBlock<<4-1 && held >= maxCodeLength && uint(n) < uint(len(out)); n++ {
			out[n] = byte(entry >> 4)
			next, held = next>>(entry&15), held-uint(entry&15)
			entry = uint64(literals[next&uint64(len(literals)-1)])
		}
		if held < longestMatch {
			continue
		}
		next, held = next>>(entry&15), held-uint(entry&15)
		symbol := entry >> 4
		if symbol == endOfBlock {
			z.bits, z.held = next, held
			return n
		} else if symbol < endOfBlock || symbol > 285 {
			return -1
		}
		length := symbol - 257
		if symbol == 285 {
			length = 255
		} else if length >= 8 {
			extra := (length>>2 - 1) & 7
			length, next, held = (4+length&3)<<extra+next&(1<<extra-1), next>>extra, held-uint(extra)
		}
		entry = uint64(distances[next&uint64(len(distances)-1)])
		next, held = next>>(entry&15), held-uint(entry&15)
		distance := entry >> 4
		if distance >= 4 {
			extra := (distance>>1 - 1) & 15
			distance, next, held = (2+distance&1)<<extra+next&(1<<extra-1), next>>extra, held-uint(extra)
		}
		from, end := n-int(distance)-1, n+int(length)+3
		if entry == 0 || entry>>4 > 29 || from < 0 || end > len(out) {
			return -1
		}
		if end-n <= shortCopy {
			for ; n < end; n, from = n+1, from+1 {
				out[n] = out[from]
			}
		}
		for n < end { // the source may overlap what is written
			n += copy(out[n:end], out[from:n])
		}
	}
}
