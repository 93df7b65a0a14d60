package gitcopy

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
)

var (
	objectFolder = lazyregexp.New(`^(objects/([0-9a-f]{2}|pack)|lfs/objects(/[0-9a-f]{2}){0,2})$`)
	looseObject  = lazyregexp.New(`^objects/[0-9a-f]{2}/([0-9a-f]{38}|[0-9a-f]{62})$`)
	packIndex    = lazyregexp.New(`^objects/pack/pack-([0-9a-f]{40}|[0-9a-f]{64})\.idx$`)
	largeFile    = lazyregexp.New(`^lfs/objects/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64}$`)
	objectHeader = lazyregexp.New(`^(?:blob|tree|commit|tag) (0|[1-9][0-9]*)\x00$`)
)

const errMisnamed refusal = "its content does not match its name"

// returnObjects adds the copy's new objects to the host's. It must run after a file that names objects is read, and
// before that file is written to the host. Git's objects then leave the copy, which finds them through its alternate.
// An object that fails its check is deleted.
func (f *folder) returnObjects() error {
	visit := func(name string, entry fs.DirEntry) (err error) {
		leaving := []string{name}
		switch pack := strings.TrimSuffix(name, ".idx"); {
		case !entry.Type().IsRegular():
			return nil
		case looseObject.MatchString(name):
			err = f.addObject(name, func(draft string) error { return f.checkDraft(draft, name, checkLoose) })
		case packIndex.MatchString(name) && f.copy.stat(pack+".pack") != nil:
			err, leaving = f.addPack(pack), append(leaving, pack+".promisor", pack+".pack")
		case largeFile.MatchString(name):
			if err = f.addObject(name, func(draft string) error { return f.checkDraft(draft, name, checkLarge) }); err == nil {
				return nil
			}
		default:
			return nil
		}
		if why, refused := errors.AsType[refusal](err); refused {
			f.dropped = cmp.Or(f.dropped, fmt.Sprintf("halter deleted %s from the git folder, since %s.", name, why))
		} else if err != nil {
			return err
		}
		for _, name := range leaving {
			_ = f.copy.root.Remove(name)
		}
		return nil
	}
	return cmp.Or(f.copy.walk("objects", objectFolder.MatchString, visit), f.copy.walk("lfs", objectFolder.MatchString, visit))
}

// addPack has the host's git index a pack anew, since the copy's index could give any name to any object.
func (f *folder) addPack(pack string) error {
	if f.host.stat(pack+".idx") != nil {
		return nil
	}
	index := "objects/pack/tmp_idx_" + rand.Text()
	defer func() { _ = f.host.root.Remove(index) }()
	indexAnew := func(file string) error {
		sum, err := f.git.run(nil, "index-pack", "-o", index, file)
		if err == nil && path.Base(pack) != "pack-"+sum {
			return errMisnamed
		}
		return err
	}
	err := f.addObject(pack+".pack", indexAnew)
	if err == nil && f.host.stat(index) == nil { // An earlier try got only as far as the pack.
		err = indexAnew(pack + ".pack")
	}
	if err == nil && f.git.Partial {
		err = f.addObject(pack+".promisor", func(string) error { return nil })
	}
	if err != nil {
		return err
	}
	return f.host.place(index, pack+".idx") // Git takes a pack to be complete once it has an index.
}

// addObject copies a regular file to the host, unless the host has something of that name. check is given the host's
// draft, which no command can change.
func (f *folder) addObject(name string, check func(draft string) error) error {
	if _, err := f.host.root.Lstat(name); err == nil {
		return nil
	}
	from, info, err := f.copy.openFile(name, maxObject)
	if from == nil {
		return err
	}
	defer from.Close()
	if err := f.host.mkdirs(path.Dir(name)); err != nil {
		return err
	}
	draft := path.Dir(name) + "/tmp_obj_" + rand.Text() // `git gc` deletes one that a kill leaves behind.
	to, err := f.host.create(draft, 0o444)
	if err != nil {
		return err
	}
	defer func() { _ = f.host.root.Remove(draft) }()
	if _, err = io.CopyN(to, from, info.Size()); err == nil && path.Ext(name) == ".pack" {
		err = to.Sync() // as git does for a pack, and not for a loose object
	}
	if err := cmp.Or(err, to.Close()); err != nil {
		return fmt.Errorf("%s could not be copied: %w", name, err)
	} else if err := check(draft); err != nil {
		return err
	}
	return f.host.place(draft, name)
}

// place gives a draft its name, unless another git has just made a file of that name.
func (s *side) place(draft, name string) error {
	if err := s.own(draft); err != nil {
		return err
	} else if err := s.root.Link(draft, name); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return s.root.Rename(draft, name) // Some file systems have no hard links.
}

func (f *folder) checkDraft(draft, name string, matches func(content io.Reader, name string) bool) error {
	content, err := f.host.root.Open(draft)
	if err != nil {
		return err
	}
	defer content.Close()
	if !matches(content, name) {
		return errMisnamed
	}
	return nil
}

// checkLoose reports whether the content is one compressed object of git's, with the id that its path spells.
func checkLoose(content io.Reader, name string) bool {
	id, hash := path.Base(path.Dir(name))+path.Base(name), sha1.New()
	if len(id) == 2*sha256.Size {
		hash = sha256.New()
	}
	compressed := bufio.NewReader(content)
	inflated, err := zlib.NewReader(compressed)
	if err != nil {
		return false
	}
	object := bufio.NewReader(io.TeeReader(io.LimitReader(inflated, maxObject), hash))
	header, _ := object.ReadSlice(0)
	stated := objectHeader.FindStringSubmatch(string(header))
	if stated == nil {
		return false
	}
	size, err := io.Copy(io.Discard, object)
	_, more := compressed.ReadByte()
	return err == nil && errors.Is(more, io.EOF) && strconv.FormatInt(size, 10) == stated[1] && hex.EncodeToString(hash.Sum(nil)) == id
}

// checkLarge reports whether a file of Git LFS has the hash that it is named for.
func checkLarge(content io.Reader, name string) bool {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return err == nil && hex.EncodeToString(hash.Sum(nil)) == path.Base(name)
}
