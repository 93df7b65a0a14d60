package gitobjects

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf8"
)

// filters are the Bloom filters of a graph's layer. Each holds the paths in which a commit differs from its first parent.
type filters struct {
	version, hashes int64 // zero if there are no filters
	ends, data      int64 // offsets
	size            int64 // of the data
}

func newFilters(f *file, ends, chunk, size int64) filters {
	const headerSize, maxHashes = 12, 64
	version, hashes := f.uint32(chunk), f.uint32(chunk+4)
	if size < headerSize || version != 1 && version != 2 || hashes > maxHashes {
		return filters{}
	}
	return filters{version, hashes, ends, chunk + headerSize, size - headerSize}
}

// A PathKey is a path, hashed for [Commit.MayChange].
type PathKey struct {
	start, step uint32
	isASCII     bool
}

// KeyOf returns the key of a path from the repository's root.
func KeyOf(path string) PathKey {
	isASCII := !strings.ContainsFunc(path, func(r rune) bool { return r >= utf8.RuneSelf })
	return PathKey{murmur3(0x293ae76f, []byte(path)), murmur3(0x7e646e2c, []byte(path)), isASCII}
}

// MayChange returns false only if the commit is known to have the same at a path as its first parent has.
func (c *Commit) MayChange(path PathKey) bool {
	l := c.layer
	// In version 1, the hash of other bytes than ASCII depends on the machine that wrote the filter.
	if l == nil || l.filters.version == 0 || l.filters.version == 1 && !path.isASCII {
		return true
	}
	start, end := int64(0), l.uint32(l.filters.ends+4*c.row)
	if c.row > 0 {
		start = l.uint32(l.filters.ends + 4*c.row - 4)
	}
	if start >= end || end > l.filters.size {
		return true
	}
	for i, hash := int64(0), path.start; i < l.filters.hashes; i, hash = i+1, hash+path.step {
		bit := int64(hash) % (8 * (end - start))
		if l.bytes(l.filters.data+start+bit>>3, 1)[0]>>(bit&7)&1 == 0 {
			return l.pager.err != nil
		}
	}
	return true
}

// murmur3 is the 32-bit MurmurHash3.
func murmur3(hash uint32, data []byte) uint32 {
	scramble := func(word uint32) uint32 { return bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593 }
	length := uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		hash = bits.RotateLeft32(hash^scramble(binary.LittleEndian.Uint32(data)), 13)*5 + 0xe6546b64
	}
	var tail [4]byte
	copy(tail[:], data)
	hash ^= scramble(binary.LittleEndian.Uint32(tail[:])) ^ length
	hash = (hash ^ hash>>16) * 0x85ebca6b
	hash = (hash ^ hash>>13) * 0xc2b2ae35
	return hash ^ hash>>16
}
