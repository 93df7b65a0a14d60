package wasm

import (
	"fmt"
	"io/fs"

	"github.com/tetratelabs/wazero/experimental/sys"
	wasisys "github.com/tetratelabs/wazero/sys"
)

const maxOpenFiles = 256

// mount is a preopened path. It holds no files itself: each use goes to the current call's host.
type mount struct {
	in   *instance
	path string
}

func (m *mount) files() sys.FS {
	c := m.in.call
	if c.needCaller(); c.Host != nil {
		if files := c.Host.Mount(m.path); files != nil {
			return files
		}
	}
	return sys.UnimplementedFS{} // Every operation fails.
}

// change returns the files for an operation that changes them.
func (m *mount) change() sys.FS {
	m.in.call.checkChange()
	return m.files()
}

func (m *mount) OpenFile(path string, flag sys.Oflag, perm fs.FileMode) (sys.File, sys.Errno) {
	// wazero opens the preopened folder itself with mode 0. When it opens a file for a guest, the mode is never 0.
	if path == "." && perm == 0 {
		return &root{mount: m}, 0
	}
	return m.open(path, flag, perm)
}

func (m *mount) open(path string, flag sys.Oflag, perm fs.FileMode) (sys.File, sys.Errno) {
	if m.in.openFiles == maxOpenFiles {
		m.in.call.abort(fmt.Errorf("the plugin has more than %d files open", maxOpenFiles))
	}
	if flag&(sys.O_CREAT|sys.O_TRUNC) != 0 {
		m.in.call.checkChange()
	}
	f, errno := m.files().OpenFile(path, flag, perm)
	if errno != 0 {
		return nil, errno
	}
	m.in.openFiles++
	return &file{f, m.in}, 0
}

func (m *mount) Lstat(path string) (wasisys.Stat_t, sys.Errno) { return m.files().Lstat(path) }
func (m *mount) Stat(path string) (wasisys.Stat_t, sys.Errno)  { return m.files().Stat(path) }
func (m *mount) Mkdir(path string, perm fs.FileMode) sys.Errno { return m.change().Mkdir(path, perm) }
func (m *mount) Chmod(path string, perm fs.FileMode) sys.Errno { return m.change().Chmod(path, perm) }
func (m *mount) Rename(from, to string) sys.Errno              { return m.change().Rename(from, to) }
func (m *mount) Rmdir(path string) sys.Errno                   { return m.change().Rmdir(path) }
func (m *mount) Unlink(path string) sys.Errno                  { return m.change().Unlink(path) }
func (m *mount) Link(from, to string) sys.Errno                { return m.change().Link(from, to) }
func (m *mount) Symlink(target, link string) sys.Errno         { return m.change().Symlink(target, link) }
func (m *mount) Readlink(path string) (string, sys.Errno)      { return m.files().Readlink(path) }

func (m *mount) Utimens(path string, accessed, modified int64) sys.Errno {
	return m.change().Utimens(path, accessed, modified)
}

// A file counts towards maxOpenFiles while it is open, and checks the deadline at each read and write.
type file struct {
	sys.File
	in *instance
}

func (f *file) live() sys.File {
	f.in.call.check()
	return f.File
}

func (f *file) change() sys.File {
	f.in.call.checkChange()
	return f.File
}

func (f *file) Read(p []byte) (int, sys.Errno)             { return f.live().Read(p) }
func (f *file) Write(p []byte) (int, sys.Errno)            { return f.change().Write(p) }
func (f *file) Pread(p []byte, at int64) (int, sys.Errno)  { return f.live().Pread(p, at) }
func (f *file) Pwrite(p []byte, at int64) (int, sys.Errno) { return f.change().Pwrite(p, at) }
func (f *file) Truncate(size int64) sys.Errno              { return f.change().Truncate(size) }

func (f *file) Utimens(accessed, modified int64) sys.Errno {
	return f.change().Utimens(accessed, modified)
}

func (f *file) Close() sys.Errno {
	if f.in == nil {
		return 0
	}
	f.in.openFiles--
	f.in = nil
	return f.File.Close()
}

// root is the descriptor of a preopened folder, which lasts as long as the instance.
type root struct {
	sys.DirFile
	mount  *mount
	listed sys.File
}

// Stat returns fixed values. Language runtimes call it while they start, when there may be no caller yet.
func (*root) Stat() (wasisys.Stat_t, sys.Errno) {
	return wasisys.Stat_t{Mode: fs.ModeDir | 0o755, Nlink: 1}, 0
}

func (*root) Dev() (uint64, sys.Errno)        { return 0, 0 }
func (*root) Ino() (wasisys.Inode, sys.Errno) { return 0, 0 }
func (*root) Sync() sys.Errno                 { return 0 }
func (*root) Datasync() sys.Errno             { return 0 }

func (r *root) Utimens(accessed, modified int64) sys.Errno {
	return r.mount.Utimens(".", accessed, modified)
}

// position is an alias that stops go vet from expecting Seek to have the signature of io.Seeker.
type position = int64

// Seek is called only to list the folder again.
func (r *root) Seek(position, int) (int64, sys.Errno) { return 0, r.Close() }

func (r *root) Readdir(n int) ([]sys.Dirent, sys.Errno) {
	if r.listed == nil {
		listed, errno := r.mount.files().OpenFile(".", sys.O_RDONLY|sys.O_DIRECTORY, 0)
		if errno != 0 {
			return nil, errno
		}
		r.listed = listed
	}
	return r.listed.Readdir(n)
}

func (r *root) Close() sys.Errno {
	listed := r.listed
	if r.listed = nil; listed == nil {
		return 0
	}
	return listed.Close()
}
