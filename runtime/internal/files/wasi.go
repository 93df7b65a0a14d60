package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tetratelabs/wazero/experimental/sys"
	wasi "github.com/tetratelabs/wazero/sys"
)

// maxOpenFiles keeps one guest from using up the descriptors of the harness.
const maxOpenFiles = 256

var climbsBack = regexp.MustCompile(`(?s)(^|/)([^/]*[^/.][^/]*|\.{3,})/(.*/)?\.\.(/|$)`)

// An Access is one use of a path by a guest, whether or not the path exists. Opening a file for both reading and
// writing counts as two accesses, since only a read reveals the content.
type Access struct {
	Path  string
	Write bool
	// Denied is nil or a *Denial.
	Denied error
}

// WASI returns the tree below mountPath as a guest's file system. mountPath may be a mount, even of a single file or of
// a path that does not exist yet, or a folder above mounts, such as "/". observe, if not nil, is told of each access
// before the guest learns its outcome.
func (t *Tree) WASI(mountPath string, observe func(Access)) sys.FS {
	if observe == nil {
		observe = func(Access) {}
	}
	return &guestFS{ctx: context.Background(), tree: t, top: path.Join("/", mountPath), observe: observe}
}

type guestFS struct {
	ctx     context.Context // wazero passes none to a file system
	tree    *Tree
	top     string
	observe func(Access)
	open    atomic.Int32
}

const (
	follow   = true
	noFollow = false
)

// use handles every call: it resolves the name, calls do, and reports the access.
func (g *guestFS) use(name string, followLast, write bool, do func(resolved) error) sys.Errno {
	if len(name) > maxPath {
		return sys.ENAMETOOLONG
	}
	// A name that ends in a slash means the folder that a link there leads to.
	wantsFolder := strings.HasSuffix(name, "/")
	if name = strings.Trim(name, "/"); fs.ValidPath(name) { // as it nearly always is, and cleaning costs more
		name = join(g.top, name)
	} else {
		name = path.Join(g.top, path.Join("/", name))
	}
	p, err := g.tree.resolve(g.ctx, name, followLast || wantsFolder && !write)
	if err == nil && wantsFolder {
		if info, missing := p.Lstat(g.ctx); missing == nil && !info.IsDir() {
			err = syscall.ENOTDIR
		}
	}
	if err == nil {
		name, err = p.path, do(p)
	}
	if denial, ok := errors.AsType[*Denial](err); ok {
		g.observe(Access{denial.Path, write, &Denial{denial.Path, write, denial.Reason}})
	} else if p.mount != nil && !p.mount.Private {
		g.observe(Access{Path: name, Write: write})
	}
	return errno(err)
}

// usePair is use for a call that gives a file another name.
func (g *guestFS) usePair(from, to string, do func(from, to Location) error) (result sys.Errno) {
	if first := g.use(from, noFollow, true, func(from resolved) error {
		if err := from.checkMovable(); err != nil {
			return err
		}
		result = g.use(to, noFollow, true, func(to resolved) error {
			if err := to.checkMovable(); err != nil {
				return err
			}
			if from.mount != to.mount {
				return errors.ErrUnsupported
			}
			return to.fail("move", do(from.Location, to.Location))
		})
		return nil
	}); first != 0 {
		return first
	}
	return result
}

func (g *guestFS) OpenFile(name string, oflag sys.Oflag, perm fs.FileMode) (file sys.File, result sys.Errno) {
	// This is wazero opening the mount for itself, since a guest's calls come with a mode. wazero panics if this fails,
	// and a guest accepts only folders as mounts.
	if name == "." && oflag == sys.O_RDONLY && perm == 0 {
		return &guestFolder{fs: g, name: name, info: impliedFolder(name)}, 0
	}
	flag := openFlag(oflag)
	result = g.use(name, oflag&(sys.O_NOFOLLOW|sys.O_EXCL) == 0, writes(flag), func(p resolved) error {
		info, err := p.Lstat(g.ctx)
		exists := err == nil
		isFolder := exists && info.IsDir()
		switch {
		case !isFolder && (oflag&sys.O_DIRECTORY != 0 || strings.HasSuffix(name, "/")):
			return cmp.Or(err, error(syscall.ENOTDIR))
		case isFolder && writes(flag):
			return syscall.EISDIR
		case g.open.Load() >= maxOpenFiles:
			return syscall.EMFILE
		case isFolder:
			file = &guestFolder{fs: g, name: name, info: info, counted: true}
		default:
			f, err := p.Open(g.ctx, flag)
			if err != nil {
				return err
			}
			if exists && flag&(os.O_RDWR|os.O_TRUNC) == os.O_RDWR && !p.mount.Private {
				g.observe(Access{Path: p.path})
			}
			file = &guestFile{fs: g, file: f, name: name, appends: flag&os.O_APPEND != 0}
		}
		g.open.Add(1)
		return nil
	})
	return file, result
}

func openFlag(oflag sys.Oflag) (flag int) {
	for _, pair := range [...]struct {
		guest sys.Oflag
		host  int
	}{
		{sys.O_RDWR, os.O_RDWR}, {sys.O_WRONLY, os.O_WRONLY}, {sys.O_APPEND, os.O_APPEND}, {sys.O_CREAT, os.O_CREATE},
		{sys.O_EXCL, os.O_EXCL}, {sys.O_TRUNC, os.O_TRUNC}, {sys.O_SYNC | sys.O_DSYNC, os.O_SYNC},
	} {
		if oflag&pair.guest != 0 {
			flag |= pair.host
		}
	}
	return flag
}

func (g *guestFS) Lstat(name string) (wasi.Stat_t, sys.Errno) { return g.stat(name, noFollow) }
func (g *guestFS) Stat(name string) (wasi.Stat_t, sys.Errno)  { return g.stat(name, follow) }

func (g *guestFS) stat(name string, followLast bool) (st wasi.Stat_t, result sys.Errno) {
	result = g.use(name, followLast, false, func(p resolved) (err error) {
		st, err = statOf(p.Lstat(g.ctx))
		return err
	})
	return st, result
}

func (g *guestFS) Mkdir(name string, _ fs.FileMode) sys.Errno {
	return g.use(name, noFollow, true, func(p resolved) error {
		// A guest creates a path one folder at a time, so a read-only folder that exists must not stop it.
		if _, err := p.Lstat(g.ctx); err == nil {
			return fs.ErrExist
		}
		if err := p.checkMountWritable(); err != nil {
			return err
		}
		return p.fail("mkdir", p.mount.FS.Mkdir(g.ctx, p.name))
	})
}

func (g *guestFS) Rmdir(name string) sys.Errno  { return g.remove(name, true) }
func (g *guestFS) Unlink(name string) sys.Errno { return g.remove(name, false) }

func (g *guestFS) remove(name string, folder bool) sys.Errno {
	return g.use(name, noFollow, true, func(p resolved) error {
		if err := p.checkMovable(); err != nil {
			return err
		}
		switch info, err := p.Lstat(g.ctx); {
		case err != nil:
			return err
		case info.IsDir() && !folder:
			return syscall.EISDIR
		case !info.IsDir() && folder:
			return syscall.ENOTDIR
		}
		return p.fail("remove", p.mount.FS.Remove(g.ctx, p.name))
	})
}

func (g *guestFS) Rename(from, to string) sys.Errno {
	return g.usePair(from, to, func(from, to Location) error { return to.mount.FS.Rename(g.ctx, from.name, to.name) })
}

func (g *guestFS) Link(existing, name string) sys.Errno {
	return g.usePair(existing, name, func(from, to Location) error {
		links, err := to.links()
		if err != nil {
			return err
		}
		return links.Link(g.ctx, from.name, to.name)
	})
}

// Symlink refuses a target outside the mount, since programs on the host would follow it. It also refuses .. after a
// name, since that name may be a link, and the target could then be anywhere.
func (g *guestFS) Symlink(target, name string) sys.Errno {
	target = strings.Clone(target) // the string points into the guest's memory
	return g.use(name, noFollow, true, func(p resolved) error {
		if err := p.checkMovable(); err != nil {
			return err
		}
		if _, inside := p.leadsTo(target); !inside || climbsBack.MatchString(target) {
			return &Denial{p.path, true, Escapes}
		}
		links, err := p.links()
		if err != nil {
			return err
		}
		return p.fail("symlink", links.Symlink(g.ctx, target, p.name))
	})
}

func (g *guestFS) Readlink(name string) (target string, result sys.Errno) {
	result = g.use(name, noFollow, false, func(p resolved) (err error) {
		target, err = p.readlink(g.ctx)
		return err
	})
	return target, result
}

// Chmod is for JavaScript guests, since WASI has no such call. It changes nothing on a back end that is not a local folder.
func (g *guestFS) Chmod(name string, perm fs.FileMode) sys.Errno {
	return g.use(name, follow, true, func(p resolved) error {
		if err := p.checkMountWritable(); err != nil {
			return err
		}
		if local, ok := p.mount.FS.(interface {
			chmod(string, fs.FileMode) error
		}); ok {
			return p.fail("chmod", local.chmod(p.name, perm.Perm()))
		}
		_, err := p.Lstat(g.ctx)
		return err
	})
}

func (g *guestFS) Utimens(name string, accessed, modified int64) sys.Errno {
	at := func(nanos int64) time.Time {
		if nanos == sys.UTIME_OMIT {
			return time.Time{}
		}
		return time.Unix(0, nanos)
	}
	return g.use(name, follow, true, func(p resolved) error {
		if err := p.checkMountWritable(); err != nil {
			return err
		}
		links, err := p.links()
		if err != nil {
			return err
		}
		return p.fail("touch", links.Chtimes(g.ctx, p.name, at(accessed), at(modified)))
	})
}
