package jsnative

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/tetratelabs/wazero/experimental/sys"
	wasi "github.com/tetratelabs/wazero/sys"

	"github.com/halter/halter/internal/format/jsmodule"
)

const packageFolder = "/package"

func init() {
	// Unlike the natives for files, this one never sees what the program has written over a packaged file.
	define("package.text", func(c *Call, name string, _ []byte) (any, error) {
		content, ok := c.Program.Files[name]
		if !ok {
			return nil, fileError(sys.ENOENT)
		}
		c.Reserve(2 * int64(len(content)))
		return Text(content), nil
	})
}

// A Package is what a program has under /package. All the instances of the program share it.
type Package struct{ index func() packageIndex }

// NewPackage returns the package of a program. Its files are listed when a guest first uses a file.
func NewPackage(program *jsmodule.Program) Package {
	return Package{sync.OnceValue(func() packageIndex { return indexPackage(program) })}
}

// A packageIndex holds the files and folders of a program by their absolute paths.
type packageIndex map[string]*packagedEntry

type packagedEntry struct {
	content []byte
	// children holds the type of each name in a folder. It is nil for a file.
	children map[string]fs.FileMode
}

// indexPackage lists a program's files. The folders that its code came from exist too, so that it can write to them.
func indexPackage(program *jsmodule.Program) packageIndex {
	index := packageIndex{packageFolder: {children: map[string]fs.FileMode{}}}
	add := func(name string, entry *packagedEntry) {
		for strings.HasPrefix(name, packageFolder+"/") && index[name] == nil {
			index[name] = entry
			parent := cmp.Or(index[path.Dir(name)], &packagedEntry{children: map[string]fs.FileMode{}})
			if parent.children != nil {
				parent.children[path.Base(name)] = entry.mode().Type()
			}
			name, entry = path.Dir(name), parent
		}
	}
	for name, content := range program.Files {
		add(path.Join(packageFolder, name), &packagedEntry{content: content})
	}
	for name := range program.Code {
		add(path.Dir(name), &packagedEntry{children: map[string]fs.FileMode{}})
	}
	return index
}

func (e *packagedEntry) mode() fs.FileMode {
	if e.children != nil {
		return fs.ModeDir | 0o755
	}
	return 0o644
}

func (e *packagedEntry) stat() wasi.Stat_t {
	return wasi.Stat_t{Mode: e.mode(), Nlink: 1, Size: int64(len(e.content))}
}

// withPackage lays a program's files under the host's /package, which holds what the program has written there. A
// packaged file that is changed is first copied to the host. It cannot be removed or renamed.
type withPackage struct {
	sys.FS
	index packageIndex
}

func (w withPackage) packaged(name string) *packagedEntry { return w.index[path.Clean(name)] }

func (w withPackage) Stat(name string) (wasi.Stat_t, sys.Errno)  { return w.stat(name, w.FS.Stat) }
func (w withPackage) Lstat(name string) (wasi.Stat_t, sys.Errno) { return w.stat(name, w.FS.Lstat) }

func (w withPackage) stat(name string, onHost func(string) (wasi.Stat_t, sys.Errno)) (wasi.Stat_t, sys.Errno) {
	st, errno := onHost(name)
	if entry := w.packaged(name); entry != nil && errno != 0 {
		return entry.stat(), 0
	}
	return st, errno
}

// makeParents makes on the host the packaged folders above a name. If that fails, so does the change that follows.
func (w withPackage) makeParents(name string) {
	folder := path.Dir(path.Clean(name))
	if entry := w.index[folder]; entry != nil && entry.children != nil && folder != packageFolder {
		w.makeParents(folder)
		_ = w.FS.Mkdir(folder, anyMode)
	}
}

func (w withPackage) OpenFile(name string, flag sys.Oflag, perm fs.FileMode) (sys.File, sys.Errno) {
	entry := w.packaged(name)
	if flag&(sys.O_WRONLY|sys.O_RDWR|sys.O_CREAT|sys.O_TRUNC) != 0 {
		if errno := w.prepareWrite(name, entry, flag); errno != 0 {
			return nil, errno
		}
		return w.FS.OpenFile(name, flag, perm)
	}
	if entry != nil && entry.children != nil {
		return &packagedFolder{entry: entry, host: w.FS, name: path.Clean(name)}, 0
	}
	switch file, errno := w.FS.OpenFile(name, flag, perm); {
	case entry == nil || errno == 0:
		return file, errno
	case flag&sys.O_DIRECTORY != 0:
		return nil, sys.ENOTDIR
	}
	return &packagedFile{entry: entry, content: bytes.NewReader(entry.content)}, 0
}

// prepareWrite copies a packaged file to the host, unless it is there already.
func (w withPackage) prepareWrite(name string, entry *packagedEntry, flag sys.Oflag) sys.Errno {
	w.makeParents(name)
	switch {
	case entry == nil:
		return 0
	case entry.children != nil:
		return sys.EISDIR
	case flag&sys.O_EXCL != 0:
		return sys.EEXIST
	}
	file, errno := w.FS.OpenFile(name, sys.O_WRONLY|sys.O_CREAT|sys.O_EXCL, anyMode)
	if errno == sys.EEXIST {
		return 0
	} else if errno != 0 {
		return errno
	}
	if flag&sys.O_TRUNC == 0 {
		_, errno = file.Write(entry.content)
	}
	if errno = cmp.Or(errno, file.Close()); errno != 0 {
		_ = w.FS.Unlink(name) // Half a copy would hide the packaged file.
	}
	return errno
}

func (w withPackage) Mkdir(name string, perm fs.FileMode) sys.Errno {
	if w.packaged(name) != nil {
		return sys.EEXIST
	}
	w.makeParents(name)
	return w.FS.Mkdir(name, perm)
}

// Chmod leaves what is packaged as it is, since nothing outside the guest sees it.
func (w withPackage) Chmod(name string, perm fs.FileMode) sys.Errno {
	if w.packaged(name) != nil {
		return 0
	}
	return w.FS.Chmod(name, perm)
}

func (w withPackage) Rename(from, to string) sys.Errno {
	if target := w.packaged(to); w.packaged(from) != nil || target != nil && target.children != nil {
		return sys.EROFS
	}
	w.makeParents(to)
	return w.FS.Rename(from, to)
}

func (w withPackage) Unlink(name string) sys.Errno { return w.remove(name, w.FS.Unlink) }
func (w withPackage) Rmdir(name string) sys.Errno  { return w.remove(name, w.FS.Rmdir) }

func (w withPackage) remove(name string, onHost func(string) sys.Errno) sys.Errno {
	if w.packaged(name) != nil {
		return sys.EROFS
	}
	return onHost(name)
}

func (w withPackage) Readlink(name string) (string, sys.Errno) {
	if w.packaged(name) != nil {
		return "", sys.EINVAL
	}
	return w.FS.Readlink(name)
}

type packagedFile struct {
	sys.UnimplementedFile
	entry   *packagedEntry
	content *bytes.Reader
}

func (f *packagedFile) Stat() (wasi.Stat_t, sys.Errno) { return f.entry.stat(), 0 }
func (*packagedFile) Write([]byte) (int, sys.Errno)    { return 0, sys.EBADF }

func (f *packagedFile) Read(p []byte) (int, sys.Errno) {
	n, err := f.content.Read(p)
	return n, sys.UnwrapOSError(err)
}

func (f *packagedFile) Pread(p []byte, at int64) (int, sys.Errno) {
	n, err := f.content.ReadAt(p, at)
	return n, sys.UnwrapOSError(err)
}

type packagedFolder struct {
	sys.UnimplementedFile
	entry *packagedEntry
	host  sys.FS
	name  string
}

func (f *packagedFolder) Stat() (wasi.Stat_t, sys.Errno) { return f.entry.stat(), 0 }
func (*packagedFolder) Read([]byte) (int, sys.Errno)     { return 0, sys.EISDIR }

// Readdir always gives the whole folder, which is all that the natives ask for.
func (f *packagedFolder) Readdir(int) (entries []sys.Dirent, _ sys.Errno) {
	types := maps.Clone(f.entry.children)
	if folder, errno := f.host.OpenFile(f.name, sys.O_RDONLY|sys.O_DIRECTORY, anyMode); errno == 0 {
		defer folder.Close()
		written, errno := folder.Readdir(-1)
		if errno != 0 {
			return nil, errno
		}
		for _, each := range written {
			types[each.Name] = each.Type
		}
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		entries = append(entries, sys.Dirent{Name: name, Type: types[name]})
	}
	return entries, 0
}
