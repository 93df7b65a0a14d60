package gitobjects

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

var (
	errBadCommit = errors.New("a commit is damaged; git fsck says more")
	errBadTree   = errors.New("a tree is damaged; git fsck says more")
)

// ParseCommit reads the start of a commit's data. As in git, a date that cannot be read counts as 0.
func ParseCommit(data []byte) (c Commit, err error) {
	var ok bool
	if c.Tree, data, ok = cutID(data, "tree "); !ok {
		return c, errBadCommit
	}
	for bytes.HasPrefix(data, []byte("parent ")) {
		var parent plumbing.Hash
		if parent, data, ok = cutID(data, "parent "); !ok {
			return c, errBadCommit
		}
		c.Parents = append(c.Parents, parent)
	}
	data = data[bytes.IndexByte(data, '\n')+1:] // the author
	if end := bytes.IndexByte(data, '\n'); end >= 0 && bytes.HasPrefix(data, []byte("committer")) {
		date := bytes.TrimLeft(data[bytes.LastIndexByte(data[:end], '>')+1:end], " ")
		if space := bytes.IndexByte(date, ' '); space >= 0 {
			date = date[:space]
		}
		c.Date, _ = strconv.ParseInt(string(date), 10, 64)
	}
	return c, nil
}

func cutID(data []byte, label string) (id plumbing.Hash, rest []byte, ok bool) {
	end := len(label) + 2*idSize
	if len(data) <= end || string(data[:len(label)]) != label || data[end] != '\n' {
		return id, nil, false
	}
	_, err := hex.Decode(id[:], data[len(label):end])
	return id, data[end+1:], err == nil
}

// A TreeEntry is a name in a folder.
type TreeEntry struct {
	Name string
	Mode filemode.FileMode
	Hash plumbing.Hash
}

// ParseTree reads a tree's data.
func ParseTree(data []byte) (entries []TreeEntry, err error) {
	text := string(data)
	for at := 0; at < len(data); {
		name, end := entryAt(data, at)
		mode := parseMode(data[at:max(at, name-1)])
		if mode == 0 {
			return nil, errBadTree
		}
		entries, at = append(entries, TreeEntry{text[name:end], mode, plumbing.Hash(data[end+1:])}), end+1+idSize
	}
	return entries, nil
}

// FindInTree returns the entry with a name in a tree's data, or the zero entry.
func FindInTree(data []byte, wanted string) (TreeEntry, error) {
	for at := 0; at < len(data); {
		name, end := entryAt(data, at)
		if name == 0 {
			return TreeEntry{}, errBadTree
		} else if string(data[name:end]) == wanted {
			if mode := parseMode(data[at : name-1]); mode != 0 {
				return TreeEntry{wanted, mode, plumbing.Hash(data[end+1:])}, nil
			}
			return TreeEntry{}, errBadTree
		}
		at = end + 1 + idSize
	}
	return TreeEntry{}, nil
}

// entryAt returns where the name of a tree's entry starts and ends, or zeros if the entry is damaged. An entry is a mode,
// a space, a name, a NUL and an id.
func entryAt(data []byte, at int) (name, end int) {
	length := bytes.IndexByte(data[at:], 0)
	if end = at + length; length < 0 || end+idSize >= len(data) {
		return 0, 0
	}
	// A mode has at least five digits.
	for name = at + 6; name < end; name++ {
		if data[name-1] == ' ' {
			return name, end
		}
	}
	return 0, 0
}

// parseMode returns the mode that git takes octal digits for, since old trees have modes such as 100664. It returns 0 if
// they are not digits.
func parseMode(digits []byte) (mode filemode.FileMode) {
	for _, digit := range digits {
		if digit < '0' || digit > '7' {
			return 0
		}
		mode = mode<<3 | filemode.FileMode(digit-'0')
	}
	switch kind := mode & 0o170000; {
	case mode == 0, kind == filemode.Dir, kind == filemode.Symlink:
		return kind
	case kind != 0o100000:
		return filemode.Submodule
	case mode&0o100 != 0:
		return filemode.Executable
	}
	return filemode.Regular
}
