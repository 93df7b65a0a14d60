package main

import (
	"cmp"
	"encoding/binary"
	"io/fs"
	"syscall"
	"unsafe"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// A disk looks at the working tree. It calls WASI directly, because package os cleans each path again and allocates
// several times for each file, which was half of the time of status.
type disk struct {
	root   string
	fd     int // of the root; 0 until it is open
	stat   syscall.Stat_t
	buffer []byte
}

var kinds = [256]filemode.FileMode{
	syscall.FILETYPE_REGULAR_FILE: filemode.Regular, syscall.FILETYPE_DIRECTORY: folderMode, syscall.FILETYPE_SYMBOLIC_LINK: symlinkMode,
}

// Package syscall imports the same function, but offers it only for a whole path.
//
//go:wasmimport wasi_snapshot_preview1 path_filestat_get
//go:noescape
func pathFilestatGet(fd int32, flags uint32, path string, stat unsafe.Pointer) uint32

func (d *disk) open() error {
	fd, err := syscall.Open(d.root, syscall.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: d.root, Err: err}
	}
	d.fd, d.buffer = fd, make([]byte, 16<<10)
	return nil
}

func (d *disk) close() {
	if d.fd != 0 {
		syscall.Close(d.fd)
	}
}

func (d *disk) lstat(name string) (fileStat, error) {
	if d.fd == 0 {
		if err := d.open(); err != nil {
			return fileStat{}, err
		}
	}
	if errno := pathFilestatGet(int32(d.fd), 0, name, unsafe.Pointer(&d.stat)); errno != 0 {
		return fileStat{}, &fs.PathError{Op: "lstat", Path: d.root + "/" + name, Err: syscall.Errno(errno)}
	}
	return fileStat{kinds[d.stat.Filetype], int64(d.stat.Size), int64(d.stat.Mtime)}, nil
}

func (d *disk) list(folder string) (entries []folderEntry, err error) {
	if d.fd == 0 {
		if err := d.open(); err != nil {
			return nil, err
		}
	}
	fd, err := syscall.Openat(d.fd, cmp.Or(folder, "."), syscall.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err == nil {
		entries, err = d.readEntries(fd)
		syscall.Close(fd)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "list", Path: d.root + "/" + folder, Err: err}
	}
	return entries, nil
}

// readEntries reads WASI's dirent records. The last record in a full buffer may be cut short, and is then read again.
func (d *disk) readEntries(fd int) (entries []folderEntry, _ error) {
	const headerSize, lengthAt, typeAt, usualSize = 24, 16, 20, 32
	for cookie := uint64(0); ; {
		n, err := syscall.ReadDir(fd, d.buffer, cookie)
		if err != nil {
			return nil, err
		}
		if entries == nil {
			entries = make([]folderEntry, 0, n/usualSize)
		}
		text := string(d.buffer[:n])
		for at := 0; at+headerSize <= n; {
			header := (*[headerSize]byte)(d.buffer[at:])
			end := at + headerSize + int(binary.LittleEndian.Uint32(header[lengthAt:]))
			if end > n {
				break
			}
			if name := text[at+headerSize : end]; name != "." && name != ".." {
				entries = append(entries, folderEntry{name, kinds[header[typeAt]]})
			}
			cookie, at = binary.LittleEndian.Uint64(header[:]), end
		}
		if n < len(d.buffer) {
			return entries, nil
		}
	}
}
