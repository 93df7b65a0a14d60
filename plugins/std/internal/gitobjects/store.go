// Package gitobjects reads the objects of a git repository: loose ones, packs and the commit-graph. It takes the place of
// go-git's storage, which loads each pack's whole index, makes several system calls for each object and hashes each
// one again. In Wasm, that is too slow for a long history.
package gitobjects

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxObject is the size of the largest object that is ever held in memory, such as the base of a delta.
const maxObject = 256 << 20

var errDamaged = errors.New("the file is damaged; git fsck says more")

// An Object is a commit, tree, blob or tag.
type Object struct {
	Type plumbing.ObjectType
	Size int64
	// Data must not be changed. It is nil for a blob that is larger than the store's limit.
	Data []byte
}

// A Store reads objects and keeps the recent ones. It is not safe for concurrent use.
type Store struct {
	folders  []string
	maxBlob  int64
	pager    pager
	packs    []*pack // the one that had the last object comes first
	skipped  error   // why the first pack that could not be opened was left out
	recent   cache
	inflater inflater
	chain    []packEntry // reused
}

// Open returns the store of some objects folders: a repository's own, and then its alternates. It reads the content of
// blobs up to the size maxBlob. Like git, it goes on without a pack that it cannot open.
func Open(folders []string, maxBlob int64) (*Store, error) {
	s := &Store{folders: folders, maxBlob: maxBlob}
	for _, folder := range folders {
		entries, err := os.ReadDir(folder + "/pack")
		if err != nil && !isAbsent(err) {
			s.Close()
			return nil, err
		}
		for _, entry := range entries {
			if name, ok := strings.CutSuffix(entry.Name(), ".idx"); ok && !strings.HasPrefix(name, ".") {
				if err := s.addPack(folder + "/pack/" + name); !isAbsent(err) { // a part is absent while git adds or removes the pack
					s.skipped = cmp.Or(s.skipped, err)
				}
				s.pager.err = nil // it concerns no other pack
			}
		}
	}
	return s, nil
}

// Close closes the store's files.
func (s *Store) Close() { s.pager.close() }

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Read returns an object, or [plumbing.ErrObjectNotFound]. If a pack was left out, a missing object may be in it, so the
// error is then that pack's.
func (s *Store) Read(id plumbing.Hash) (Object, error) {
	for i, p := range s.packs {
		if position, found := p.index.search(&id); found {
			s.packs[0], s.packs[i] = p, s.packs[0]
			o, err := s.unpack(p, p.offset(position))
			if s.pager.err != nil {
				return Object{}, s.pager.err
			}
			return o, err
		}
	}
	if s.pager.err != nil {
		return Object{}, s.pager.err
	}
	name := id.String()
	for _, folder := range s.folders {
		if o, err := s.readLoose(folder + "/" + name[:2] + "/" + name[2:]); !isAbsent(err) {
			return o, err
		}
	}
	return Object{}, cmp.Or(s.skipped, plumbing.ErrObjectNotFound)
}

func (s *Store) omits(o Object) bool { return o.Type == plumbing.BlobObject && o.Size > s.maxBlob }

func (s *Store) readLoose(name string) (o Object, err error) {
	f, err := os.Open(name)
	if err != nil {
		return o, err
	}
	defer f.Close()
	damaged := &os.PathError{Op: "read", Path: name, Err: errDamaged}
	inflated, err := zlib.NewReader(f)
	if err != nil {
		return o, damaged
	}
	content := bufio.NewReader(inflated)
	header, _ := content.ReadSlice(0) // a header that is cut short fails below
	kind, size, _ := strings.Cut(strings.TrimSuffix(string(header), "\x00"), " ")
	o.Type, _ = plumbing.ParseObjectType(kind)
	if o.Size, err = strconv.ParseInt(size, 10, 64); err != nil || o.Size < 0 || !o.Type.Valid() || o.Type.IsDelta() {
		return o, damaged
	} else if s.omits(o) {
		return o, nil
	} else if o.Size > maxObject {
		return o, tooLarge(name, o.Size)
	}
	o.Data = make([]byte, o.Size)
	if _, err := io.ReadFull(content, o.Data); err != nil {
		return o, damaged
	}
	if _, err := content.ReadByte(); err != io.EOF { // the checksum comes last
		return o, damaged
	}
	return o, nil
}

func tooLarge(file string, size int64) error {
	return fmt.Errorf("%s has an object of %d bytes, and the limit is %d MiB; use git in a shell", file, size, maxObject>>20)
}

// WithPrefix returns the ids that start with 2 to 40 hexadecimal digits in lower case.
func (s *Store) WithPrefix(prefix string) (ids []plumbing.Hash, err error) {
	lowest := plumbing.NewHash(prefix + strings.Repeat("0", 2*idSize-len(prefix)))
	for _, p := range s.packs {
		for at, _ := p.index.search(&lowest); at < p.index.count && strings.HasPrefix(p.index.id(at).String(), prefix); at++ {
			ids = append(ids, p.index.id(at))
		}
	}
	for _, folder := range s.folders {
		entries, err := os.ReadDir(folder + "/" + prefix[:2])
		if err != nil && !isAbsent(err) {
			return nil, err
		}
		for _, entry := range entries {
			if name := prefix[:2] + entry.Name(); strings.HasPrefix(name, prefix) && plumbing.IsHash(name) {
				ids = append(ids, plumbing.NewHash(name))
			}
		}
	}
	plumbing.HashesSort(ids)
	return slices.Compact(ids), s.pager.err
}
