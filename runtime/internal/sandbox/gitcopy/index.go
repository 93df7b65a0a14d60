package gitcopy

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

// The index is read here because go-git's decoder drops the flag that `git update-index --assume-unchanged` sets.

// An entry is one file in git's index. gitformat-index(5) describes the fields.
type entry struct {
	name        string
	fixed       []byte // the file's status, and then its object id
	flags, more uint16 // flags has neither the name's length nor hasMore
}

const (
	statusSize, modeAt = 40, 24
	nameMask           = 0x0fff
	stageMask          = 0x3000
	hasMore            = 0x4000
	skipWorktree       = 0x4000 // in more
	maxName            = 4096
)

var (
	errDamaged = errors.New("the index is damaged")
	errPartial = errors.New("the index is split or sparse")
)

func (e entry) isSubmodule() bool {
	return binary.BigEndian.Uint32(e.fixed[modeAt:])&0o170000 == 0o160000
}

// in reports whether the entry lies below a folder. Every entry lies below "".
func (e entry) in(folder string) bool {
	return folder == "" || len(e.name) > len(folder) && e.name[len(folder)] == '/' && strings.HasPrefix(e.name, folder)
}

// sameContent ignores the status of the file on disk, which any git command may refresh.
func sameContent(a, b entry) bool {
	return a.name == b.name && a.flags&stageMask == b.flags&stageMask &&
		bytes.Equal(a.fixed[modeAt:modeAt+4], b.fixed[modeAt:modeAt+4]) && bytes.Equal(a.fixed[statusSize:], b.fixed[statusSize:])
}

// newBlobs returns the ids of the files' contents that only the first list has.
func newBlobs(entries, old []entry) (ids []string) {
	known := make(map[string]bool, len(old))
	for _, e := range old {
		known[string(e.fixed[statusSize:])] = !e.isSubmodule()
	}
	for _, e := range entries {
		if id := e.fixed[statusSize:]; !known[string(id)] && !e.isSubmodule() {
			ids = append(ids, hex.EncodeToString(id))
		}
	}
	return ids
}

// parseIndex returns the entries of an index of version 2, 3 or 4. No data is an empty index. With errPartial, it
// returns the entries that this file has.
func parseIndex(data []byte, hashSize int) (entries []entry, err error) {
	if len(data) == 0 {
		return nil, nil
	} else if len(data) < 12+hashSize || string(data[:4]) != "DIRC" {
		return nil, errDamaged
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return nil, errDamaged
	}
	rest, previous, names := data[12:len(data)-hashSize], "", 0
	for range count {
		var e entry
		if e, rest, err = parseEntry(rest, version, hashSize, previous); err != nil {
			return nil, err
		}
		if names += len(e.name); names > maxFile { // Version 4 can repeat a long name in a few bytes.
			return nil, errDamaged
		}
		entries, previous = append(entries, e), e.name
	}
	// An extension whose name begins with a capital letter is optional. Any other changes what the entries mean.
	for len(rest) > 0 {
		if len(rest) < 8 || uint64(binary.BigEndian.Uint32(rest[4:])) > uint64(len(rest)-8) {
			return nil, errDamaged
		} else if rest[0] < 'A' || rest[0] > 'Z' {
			return entries, errPartial
		}
		rest = rest[8+binary.BigEndian.Uint32(rest[4:]):]
	}
	return entries, nil
}

func parseEntry(data []byte, version uint32, hashSize int, previous string) (e entry, rest []byte, err error) {
	at := statusSize + hashSize
	if len(data) < at+4 {
		return e, nil, errDamaged
	}
	flags := binary.BigEndian.Uint16(data[at:])
	e.fixed, e.flags = data[:at], flags&^(nameMask|hasMore)
	if at += 2; flags&hasMore != 0 {
		e.more, at = binary.BigEndian.Uint16(data[at:]), at+2
	}
	if version == 4 { // The name begins with a number, which says how much to cut off the previous name.
		cut := -1
		for more := true; more; at++ {
			if at == len(data) {
				return e, nil, errDamaged
			}
			if cut, more = (cut+1)<<7|int(data[at]&0x7f), data[at]&0x80 != 0; cut > len(previous) {
				return e, nil, errDamaged
			}
		}
		e.name = previous[:len(previous)-cut]
	}
	length := bytes.IndexByte(data[at:], 0)
	end := at + length + 1
	if version < 4 {
		end = (end + 7) &^ 7
	}
	if length < 0 || end > len(data) || len(e.name)+length > maxName {
		return e, nil, errDamaged
	}
	e.name += string(data[at : at+length])
	return e, data[end:], nil
}

// formatIndex writes no extensions. They are caches, and a forged one could show git other entries than were checked.
func formatIndex(entries []entry, hashSize int) []byte {
	version := uint32(2)
	if slices.ContainsFunc(entries, func(e entry) bool { return e.more != 0 }) {
		version = 3
	}
	data := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte("DIRC"), version), uint32(len(entries)))
	for _, e := range entries {
		start, flags := len(data), e.flags|uint16(min(len(e.name), nameMask))
		if data = append(data, e.fixed...); e.more == 0 {
			data = binary.BigEndian.AppendUint16(data, flags)
		} else {
			data = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(data, flags|hasMore), e.more)
		}
		data = append(data, e.name...)
		data = append(data, make([]byte, 8-(len(data)-start)%8)...)
	}
	hash := sha1.New()
	if hashSize == sha256.Size {
		hash = sha256.New()
	}
	hash.Write(data)
	return hash.Sum(data)
}
