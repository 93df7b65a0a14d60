package files

import (
	"errors"
	"io/fs"
	"os"
	"path"

	wasi "github.com/tetratelabs/wazero/sys"
	"golang.org/x/sys/unix"
)

// lstatDirect is openDirect for Lstat. It makes no os.File, which would cost more than the system calls do.
func lstatDirect(top *os.File, name string) (fs.FileInfo, error) {
	fd, err := openBeneath(top, name, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return nil, errors.ErrUnsupported
	}
	return &fileInfo{path.Base(name), wasi.Stat_t{
		Dev: st.Dev, Ino: st.Ino, Mode: modeOf(st.Mode), Nlink: uint64(st.Nlink), Size: st.Size, //nolint:unconvert // Nlink has 32 bits on arm64
		Atim: st.Atim.Nano(), Mtim: st.Mtim.Nano(), Ctim: st.Ctim.Nano(),
	}}, nil
}

// modeOf converts a mode as package os does.
func modeOf(raw uint32) fs.FileMode {
	mode := fs.FileMode(raw) & fs.ModePerm
	switch raw & unix.S_IFMT {
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
	case unix.S_IFSOCK:
		mode |= fs.ModeSocket
	case unix.S_IFBLK:
		mode |= fs.ModeDevice
	case unix.S_IFCHR:
		mode |= fs.ModeDevice | fs.ModeCharDevice
	}
	for i, special := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if raw&(unix.S_ISVTX<<i) != 0 {
			mode |= special
		}
	}
	return mode
}

// openDirect does in one system call what descend does in four for each folder.
func openDirect(top *os.File, name string, flag int) (*os.File, error) {
	fd, err := openBeneath(top, name, flag)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func openBeneath(top *os.File, name string, flag int) (fd int, err error) {
	conn, err := top.SyscallConn()
	if err != nil {
		return 0, errors.ErrUnsupported
	}
	how := unix.OpenHow{Flags: uint64(flag | unix.O_CLOEXEC), Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS}
	if closed := conn.Control(func(top uintptr) { fd, err = unix.Openat2(int(top), name, &how) }); closed != nil {
		return 0, os.ErrClosed
	}
	if err == nil || errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	// The kernel may be too old, or seccomp may forbid the call. The caller then uses descend, which finds the real
	// cause.
	return 0, errors.ErrUnsupported
}
