package files

import (
	"errors"
	"io"
	"io/fs"

	"github.com/tetratelabs/wazero/experimental/sys"
	wasi "github.com/tetratelabs/wazero/sys"
)

// errno returns the error number that a guest gets for err.
func errno(err error) sys.Errno {
	if err == nil {
		return 0
	}
	if denial, ok := errors.AsType[*Denial](err); ok {
		switch denial.Reason {
		case NotGranted:
			return sys.ENOENT
		case ReadOnly:
			return sys.EROFS
		}
		return sys.EACCES
	}
	if known := sys.UnwrapOSError(cause(err)); known != sys.EIO {
		return known
	}
	switch {
	case errors.Is(err, ErrFull):
		return sys.ERANGE // wazero has no ENOSPC
	case errors.Is(err, ErrLink):
		return sys.ELOOP
	case errors.Is(err, ErrSpecial), errors.Is(err, errors.ErrUnsupported):
		return sys.ENOTSUP
	case errors.Is(err, fs.ErrNotExist):
		return sys.ENOENT
	case errors.Is(err, fs.ErrExist):
		return sys.EEXIST
	}
	return sys.EIO
}

type guestFile struct {
	sys.UnimplementedFile

	fs      *guestFS
	file    File
	name    string
	appends bool
	closed  bool
}

// position tells go vet that wazero's Seek is not a misspelt io.Seeker.
type position = int64

func counted(n int, err error) (int, sys.Errno) { return n, errno(err) }

func (f *guestFile) Read(p []byte) (int, sys.Errno)            { return counted(f.file.Read(p)) }
func (f *guestFile) Pread(p []byte, at int64) (int, sys.Errno) { return counted(f.file.ReadAt(p, at)) }
func (f *guestFile) Write(p []byte) (int, sys.Errno)           { return counted(f.file.Write(p)) }
func (f *guestFile) Pwrite(p []byte, at int64) (int, sys.Errno) {
	return counted(f.file.WriteAt(p, at))
}
func (f *guestFile) Truncate(size int64) sys.Errno { return errno(f.file.Truncate(size)) }
func (f *guestFile) Sync() sys.Errno               { return errno(f.file.Sync()) }
func (f *guestFile) Datasync() sys.Errno           { return f.Sync() }
func (f *guestFile) IsAppend() bool                { return f.appends }

// SetAppend is called whenever a guest sets any flag. A real change would need the file reopened.
func (f *guestFile) SetAppend(appends bool) sys.Errno {
	if appends != f.appends {
		return sys.ENOTSUP
	}
	return 0
}

func (f *guestFile) Seek(offset position, whence int) (int64, sys.Errno) {
	offset, err := f.file.Seek(offset, whence)
	return offset, errno(err)
}

func (f *guestFile) Stat() (wasi.Stat_t, sys.Errno) {
	stat, err := statOf(f.file.Stat())
	return stat, errno(err)
}

// Utimens uses the file's name, so that write access is checked even if the file is open only for reading.
func (f *guestFile) Utimens(accessed, modified int64) sys.Errno {
	return f.fs.Utimens(f.name, accessed, modified)
}

func (f *guestFile) Close() sys.Errno {
	if f.closed {
		return 0
	}
	f.closed = true
	f.fs.open.Add(-1)
	return errno(f.file.Close())
}

// A guestFolder holds no descriptor: wazero reaches what is in a folder by path.
type guestFolder struct {
	sys.DirFile

	fs      *guestFS
	name    string
	info    fs.FileInfo
	counted bool
	listed  bool
	unread  []Entry
}

func (f *guestFolder) Stat() (wasi.Stat_t, sys.Errno) { return wasi.NewStat_t(f.info), 0 }
func (f *guestFolder) Dev() (uint64, sys.Errno)       { return wasi.NewStat_t(f.info).Dev, 0 }
func (f *guestFolder) Ino() (wasi.Inode, sys.Errno)   { return wasi.NewStat_t(f.info).Ino, 0 }
func (f *guestFolder) Sync() sys.Errno                { return 0 }
func (f *guestFolder) Datasync() sys.Errno            { return 0 }

func (f *guestFolder) Utimens(accessed, modified int64) sys.Errno {
	return f.fs.Utimens(f.name, accessed, modified)
}

func (f *guestFolder) Seek(offset position, whence int) (int64, sys.Errno) {
	if offset != 0 || whence != io.SeekStart {
		return 0, sys.EINVAL
	}
	f.listed, f.unread = false, nil
	return 0, 0
}

func (f *guestFolder) Readdir(n int) ([]sys.Dirent, sys.Errno) {
	if !f.listed {
		if failed := f.fs.use(f.name, follow, false, func(p resolved) (err error) {
			f.unread, err = p.ReadDir(f.fs.ctx)
			return err
		}); failed != 0 {
			return nil, failed
		}
		f.listed = true
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	dirents := make([]sys.Dirent, n)
	for i, entry := range f.unread[:n] {
		dirents[i] = sys.Dirent{Name: entry.Name, Type: entry.Type}
	}
	f.unread = f.unread[n:]
	return dirents, 0
}

func (f *guestFolder) Close() sys.Errno {
	if f.counted {
		f.counted = false
		f.fs.open.Add(-1)
	}
	return 0
}
