package gitcopy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Limits on what is read from a git folder.
const (
	maxFile = 256 << 20
	maxLine = 8 << 10
	maxLogs = 2000
	// maxObject bounds a pack or an object, and maxEntries the refs or the new objects that lie in files of their own.
	maxObject  = 16 << 30
	maxEntries = 1_000_000
)

// A side is a git folder of the host, or its copy. Commands can put anything in the copy, so no path may lead out of it.
type side struct {
	dir      string
	root     *os.Root
	uid, gid int
	// synced describes each file as it was when both sides last agreed. A missing file is nil.
	synced map[string]fs.FileInfo
	// packed is what packed-refs held when it was described as packedInfo.
	packed     refs
	packedInfo fs.FileInfo
}

func (s *side) open(dir string, options Options) (err error) {
	*s = side{dir: dir, uid: options.UID, gid: options.GID, synced: map[string]fs.FileInfo{}}
	s.root, err = os.OpenRoot(dir)
	return err
}

func (s *side) close() {
	if s.root != nil {
		_ = s.root.Close()
	}
}

// stat returns nil for anything but a regular file.
func (s *side) stat(name string) fs.FileInfo {
	if info, err := s.root.Lstat(name); err == nil && info.Mode().IsRegular() {
		return info
	}
	return nil
}

func (s *side) changed(name string) bool { return !same(s.synced[name], s.stat(name)) }

// same looks at more than the inode, since git appends to reflogs and a file system reuses inodes.
func same(was, now fs.FileInfo) bool {
	if was == nil || now == nil {
		return was == now
	}
	return os.SameFile(was, now) && was.Size() == now.Size() && was.ModTime().Equal(now.ModTime())
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// A version is a file's content with its description, which is nil if there is no such file.
type version struct {
	data []byte
	info fs.FileInfo
}

// openFile returns no file and no error for anything but a regular file.
func (s *side) openFile(name string, limit int64) (*os.File, fs.FileInfo, error) {
	if s.stat(name) == nil {
		return nil, nil, nil
	}
	f, err := s.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if isMissing(err) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		f.Close()
		return nil, nil, cmp.Or(err, fmt.Errorf("%s is not a file of at most %d bytes", name, limit))
	}
	return f, info, nil
}

func (s *side) read(name string, limit int64) (v version, err error) {
	f, info, err := s.openFile(name, limit)
	if f == nil {
		return v, err
	}
	defer f.Close()
	v.info = info
	v.data = make([]byte, v.info.Size())
	_, err = io.ReadFull(f, v.data)
	return v, err
}

// line returns the content of a short file, or "".
func (s *side) line(name string) string {
	v, _ := s.read(name, maxLine)
	return string(v.data)
}

// checkedOut returns the branch or the commit that a HEAD names.
func (s *side) checkedOut(head string) string {
	return strings.TrimSpace(strings.TrimPrefix(s.line(head), "ref: "))
}

// write replaces or removes a file under git's own lock. The file keeps the time of v, by which git judges whether
// the index can be trusted. It fails if the file has changed since it was described as was.
func (s *side) write(name string, v version, was fs.FileInfo) (err error) {
	if v.info == nil && was == nil {
		s.synced[name] = nil
		return nil
	}
	if err := s.mkdirs(filepath.Dir(name)); err != nil {
		return err
	}
	lock, mode := name+".lock", fs.FileMode(0o666)
	if was != nil {
		mode = was.Mode().Perm()
	}
	f, err := s.lock(lock, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(v.data)
	err = cmp.Or(err, f.Close(), s.own(lock))
	if !same(was, s.stat(name)) {
		err = fmt.Errorf("another git command has just changed %s", name)
	}
	var written fs.FileInfo
	if err == nil && v.info == nil {
		err = s.root.Remove(name)
	} else if err == nil {
		_ = s.root.Chtimes(lock, time.Time{}, v.info.ModTime())
		written = s.stat(lock)
		err = s.replace(lock, name)
	}
	if err != nil || v.info == nil {
		_ = s.root.Remove(lock)
		s.removeEmptyParents(name)
	}
	if err == nil {
		s.synced[name] = written
	}
	return err
}

// replace renames a file, even over the empty folder that deleted branches have left.
func (s *side) replace(from, to string) error {
	if info, err := s.root.Lstat(to); err == nil && info.IsDir() {
		_ = s.root.Remove(to)
	}
	return s.root.Rename(from, to)
}

// removeEmptyParents keeps refs/heads and the like, as git does.
func (s *side) removeEmptyParents(name string) {
	for dir := path.Dir(name); strings.Count(strings.TrimPrefix(dir, "logs/"), "/") > 1; dir = path.Dir(dir) {
		if info, err := s.root.Lstat(dir); err != nil || !info.IsDir() || s.root.Remove(dir) != nil {
			return
		}
	}
}

func (s *side) create(name string, mode fs.FileMode) (*os.File, error) {
	return s.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

// lock waits a moment for another git command, such as an editor's `git status`.
func (s *side) lock(name string, mode fs.FileMode) (f *os.File, err error) {
	for range 20 {
		if f, err = s.create(name, mode); !errors.Is(err, fs.ErrExist) {
			return f, err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, fmt.Errorf("another git command holds %s", name)
}

func (s *side) mkdirs(name string) error {
	if _, err := s.root.Lstat(name); err == nil || name == "." {
		return err
	}
	return cmp.Or(s.mkdirs(filepath.Dir(name)), s.root.Mkdir(name, 0o777), s.own(name))
}

func (s *side) own(name string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return s.root.Lchown(name, s.uid, s.gid)
}

// walk visits all but the folders below top, which need not exist. It enters the folders that enter accepts.
func (s *side) walk(top string, enter func(name string) bool, visit func(name string, entry fs.DirEntry) error) error {
	for queue, left := []string{top}, maxEntries; len(queue) > 0; queue = queue[1:] {
		if info, err := s.root.Lstat(queue[0]); isMissing(err) || err == nil && !info.IsDir() {
			continue
		}
		dir, err := s.root.OpenFile(queue[0], os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if isMissing(err) {
			continue
		} else if err != nil {
			return err
		}
		var entries []fs.DirEntry
		for err == nil && len(entries) <= left {
			var more []fs.DirEntry
			more, err = dir.ReadDir(1024)
			entries = append(entries, more...)
		}
		dir.Close()
		if left -= len(entries); left < 0 {
			return fmt.Errorf("%s holds more than %d files", top, maxEntries)
		} else if !errors.Is(err, io.EOF) && !isMissing(err) {
			return err
		}
		for _, entry := range entries {
			if name := queue[0] + "/" + entry.Name(); !entry.IsDir() {
				if err := visit(name, entry); err != nil {
					return err
				}
			} else if enter(name) {
				queue = append(queue, name)
			}
		}
	}
	return nil
}

// branchLogs returns the names of the branches' reflogs.
func (s *side) branchLogs() (names []string) {
	isLog := func(name string) bool { return isBranch(strings.TrimPrefix(name, "logs/")) }
	_ = s.walk("logs/refs/heads", isLog, func(name string, _ fs.DirEntry) error {
		if len(names) == maxLogs {
			return fs.SkipAll
		} else if isLog(name) {
			names = append(names, name)
		}
		return nil
	})
	return names
}
