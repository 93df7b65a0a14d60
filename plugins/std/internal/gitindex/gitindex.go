// Package gitindex reads git's index, in the format of gitformat-index(5). Unlike go-git's reader it allocates nothing
// for an entry and, like git, does not check the file's hash. In Wasm, those two take seconds for a large index.
package gitindex

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

const (
	idSize     = len(plumbing.Hash{})
	headerSize = 12
	fixedSize  = 62 // of an entry, before its name
	maxName    = 4096
)

var (
	// ErrUnsupported is the error for an index that needs an extension, as a split or sparse one does.
	ErrUnsupported = errors.New("the index is split or sparse")
	errDamaged     = errors.New("the index is damaged")
)

// An Index lists the tracked files.
type Index struct {
	Entries Entries
	Root    Folder
}

// An Entry is a staged file, with the size and time that its working file had.
type Entry struct {
	Name     string
	Modified int64 // in nanoseconds since 1970
	Hash     plumbing.Hash
	Mode     filemode.FileMode
	Size     uint32
	Stage    uint8 // 0, or in a conflict 1 for the ancestor's version, 2 for ours and 3 for theirs
	// Unwatched is set if git is told not to look at the working file, by skip-worktree or assume-unchanged.
	Unwatched   bool
	IntentToAdd bool
}

// A Folder holds what git remembers of the trees that the entries would make.
type Folder struct {
	Tree    plumbing.Hash // zero if it is not known
	name    string
	folders []Folder // sorted by the length of the name, and then by the name
}

// Folder returns what is known of a folder in f.
func (f *Folder) Folder(name string) Folder {
	if i, found := slices.BinarySearchFunc(f.folders, name, func(inner Folder, name string) int {
		return cmp.Or(len(inner.name)-len(name), strings.Compare(inner.name, name))
	}); found {
		return f.folders[i]
	}
	return Folder{}
}

// Parse reads an index of version 2, 3 or 4. Its names are sorted, and none leads out of the working tree.
func Parse(data []byte) (index Index, err error) {
	if len(data) < headerSize+idSize || string(data[:4]) != "DIRC" {
		return index, errDamaged
	}
	data = data[:len(data)-idSize]
	p := parser{data: data, text: string(data), at: headerSize, version: binary.BigEndian.Uint32(data[4:])}
	count := binary.BigEndian.Uint32(data[8:])
	if p.version < 2 || p.version > 4 {
		return index, fmt.Errorf("the index has the unknown version %d", p.version)
	} else if int64(count) > int64(len(data)/fixedSize) {
		return index, errDamaged
	}
	index.Entries = make(Entries, count)
	previous := ""
	for i := range index.Entries {
		if !p.entry(&index.Entries[i], previous) {
			return Index{}, errDamaged
		}
		previous = index.Entries[i].Name
	}
	for p.at < len(data) {
		if p.at+8 > len(data) || int64(binary.BigEndian.Uint32(data[p.at+4:])) > int64(len(data)-p.at-8) {
			return Index{}, errDamaged
		}
		name, content := p.text[p.at:p.at+4], p.text[p.at+8:][:binary.BigEndian.Uint32(data[p.at+4:])]
		if name[0] < 'A' || name[0] > 'Z' {
			return Index{}, ErrUnsupported
		} else if name == "TREE" {
			if _, ok := index.Root.parse(content, 0); !ok {
				index.Root = Folder{} // it only saves work
			}
		}
		p.at += 8 + len(content)
	}
	// The names are checked last, since those of a split or sparse index break the rules.
	if err := index.Entries.check(); err != nil {
		return Index{}, err
	}
	return index, nil
}

type parser struct {
	data    []byte
	text    string // a copy of data, of which the names are parts
	at      int
	version uint32
}

func (p *parser) entry(e *Entry, previous string) bool {
	const assumeUnchanged, extended, skipWorktree, intentToAdd, longName = 0x80, 0x40, 0x40, 0x20, 0xfff
	start := p.at
	if p.at += fixedSize; p.at+2 > len(p.data) {
		return false
	}
	fixed := (*[fixedSize + 2]byte)(p.data[start:])
	e.Modified = int64(binary.BigEndian.Uint32(fixed[8:]))*1e9 + int64(binary.BigEndian.Uint32(fixed[12:]))
	e.Mode, e.Size = filemode.FileMode(binary.BigEndian.Uint32(fixed[24:])), binary.BigEndian.Uint32(fixed[36:])
	e.Hash, e.Stage, e.Unwatched = plumbing.Hash(fixed[40:]), fixed[60]>>4&3, fixed[60]&assumeUnchanged != 0
	if fixed[60]&extended != 0 {
		e.Unwatched, e.IntentToAdd = e.Unwatched || fixed[62]&skipWorktree != 0, fixed[62]&intentToAdd != 0
		p.at += 2
	}
	if p.version == 4 {
		return p.shortenedName(e, previous)
	}
	length := int(binary.BigEndian.Uint16(fixed[60:]) & longName)
	if length == longName {
		length = strings.IndexByte(p.text[p.at:], 0)
	}
	end := start + (p.at+length-start+8)&^7
	if length < 0 || end > len(p.data) || p.data[p.at+length] != 0 {
		return false
	}
	e.Name, p.at = p.text[p.at:p.at+length], end
	return true
}

// shortenedName reads a name of version 4: how many bytes to drop from the previous name, and what to add.
func (p *parser) shortenedName(e *Entry, previous string) bool {
	drop := -1
	for more := true; more; p.at++ {
		if p.at == len(p.data) {
			return false
		}
		if drop, more = (drop+1)<<7|int(p.data[p.at]&0x7f), p.data[p.at] >= 0x80; drop > len(previous) {
			return false
		}
	}
	added, _, ended := strings.Cut(p.text[p.at:], "\x00")
	e.Name, p.at = previous[:len(previous)-drop]+added, p.at+len(added)+1
	return ended && len(e.Name) <= maxName
}

func (f *Folder) parse(text string, depth int) (rest string, ok bool) {
	f.name, text, _ = strings.Cut(text, "\x00")
	entries, text, _ := strings.Cut(text, " ")
	folders, text, ok := strings.Cut(text, "\n")
	count, err := strconv.Atoi(folders)
	known := !strings.HasPrefix(entries, "-")
	if !ok || err != nil || known && len(text) < idSize || depth > maxName/2 {
		return "", false
	}
	if known {
		text = text[copy(f.Tree[:], text):]
	}
	for i := 0; i < count && ok; i++ {
		f.folders = append(f.folders, Folder{})
		text, ok = f.folders[i].parse(text, depth+1)
	}
	return text, ok
}

// Entries are sorted by name, and then by stage.
type Entries []Entry

func (entries Entries) check() error {
	previous, folder := "", ""
	for i := range entries {
		name := entries[i].Name
		// The folder of the previous name has been checked.
		rest, sameFolder := strings.CutPrefix(name, folder)
		valid := len(name) <= maxName && (sameFolder && rest >= previous[len(folder):] || !sameFolder && name > previous)
		for more := true; more && valid; {
			folder = name[:len(name)-len(rest)]
			var part string
			part, rest, more = strings.Cut(rest, "/")
			valid = part != "" && part != "." && part != ".."
		}
		if !valid {
			return fmt.Errorf("%w: it names %.200q", errDamaged, name)
		}
		previous = name
	}
	return nil
}

// From returns the entries that do not come before a name in a folder. All entries must lie in the folder.
func (entries Entries) From(folder, name string) Entries {
	return entries[sort.Search(len(entries), func(i int) bool { return entries[i].Name[len(folder):] >= name }):]
}

// Within returns the entries of the inner folder with a name. All entries must lie in the outer folder.
func (entries Entries) Within(folder, name string) Entries {
	entries = entries.From(folder, name+"/")
	return entries[:len(entries)-len(entries.From(folder, name+"0"))] // 0 comes next after the slash
}

// Named returns the entries of the file at a path. There are several in a conflict.
func (entries Entries) Named(path string) Entries {
	entries = entries.From("", path)
	return entries[:sort.Search(len(entries), func(i int) bool { return entries[i].Name != path })]
}

// Children yields the names in a folder, each with its entries. All entries must lie in the folder. The name of a
// folder ends with a slash, except that the root is "".
func (entries Entries) Children(folder string) iter.Seq2[string, Entries] {
	return func(yield func(string, Entries) bool) {
		for rest := entries; len(rest) > 0; {
			name, n := rest[0].Name[len(folder):], 1
			if slash := strings.IndexByte(name, '/'); slash >= 0 {
				name = name[:slash+1]
				n = sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].Name[len(folder):], name) })
			} else {
				for n < len(rest) && rest[n].Stage > 0 && rest[n].Name == rest[0].Name {
					n++
				}
			}
			if !yield(name, rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
