package gitobjects

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
)

const (
	pageBits = 15
	pageSize = 1 << pageBits
	maxPages = 2048
	// maxOpen leaves most of a guest's 256 descriptors to submodules and to the rest of the plugin.
	maxOpen = 32
)

// A pager keeps the parts of files that were read lately. It does the job of mmap, which WASI lacks.
type pager struct {
	pages [maxPages]*page
	open  []*file
	files int64
	// err is the first failure to read. Reads then give zeros, so a caller needs to check only once, at its end.
	err error
}

type page struct {
	file   *file
	number int64
	data   []byte
}

// A file is read through a pager. It is opened when it is needed.
type file struct {
	pager  *pager
	name   string
	size   int64
	slot   int64 // of its first page
	handle *os.File
}

func (p *pager) file(name string) (*file, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	p.files++
	const spread = 797 // so that the first pages of different files do not displace each other
	return &file{pager: p, name: name, size: info.Size(), slot: p.files * spread}, nil
}

func (p *pager) close() {
	for _, f := range p.open {
		f.handle.Close()
		f.handle = nil
	}
	p.open = nil
}

// from returns the bytes from an offset to the end of its page. They are valid until the pager's next read. There are
// none if the offset is outside the file.
func (f *file) from(at int64) []byte {
	if at < 0 || at >= f.size {
		return nil
	}
	number := at >> pageBits
	p := f.pager.pages[(f.slot+number)&(maxPages-1)]
	if p == nil || p.file != f || p.number != number {
		p = f.load(number)
	}
	return p.data[at&(pageSize-1):]
}

func (f *file) load(number int64) *page {
	slot := &f.pager.pages[(f.slot+number)&(maxPages-1)]
	if *slot == nil {
		*slot = &page{data: make([]byte, pageSize)}
	}
	p := *slot
	p.file, p.number, p.data = f, number, p.data[:min(pageSize, f.size-number*pageSize)]
	if err := f.readAt(p.data, number*pageSize); err != nil {
		clear(p.data)
		f.pager.err = cmp.Or(f.pager.err, err)
	}
	return p
}

func (f *file) readAt(data []byte, at int64) (err error) {
	if f.handle == nil {
		if len(f.pager.open) == maxOpen {
			f.pager.close()
		}
		if f.handle, err = os.Open(f.name); err != nil {
			return err
		}
		f.pager.open = append(f.pager.open, f)
	}
	if _, err = f.handle.ReadAt(data, at); errors.Is(err, io.EOF) {
		return f.damaged()
	}
	return err
}

// bytes returns n bytes, which are valid until the pager's next read. Those outside the file are zero.
func (f *file) bytes(at int64, n int) []byte {
	if data := f.from(at); len(data) >= n {
		return data[:n]
	}
	joined := make([]byte, n)
	for filled := 0; filled < n; {
		data := f.from(at + int64(filled))
		if len(data) == 0 {
			break
		}
		filled += copy(joined[filled:], data)
	}
	return joined
}

func (f *file) uint32(at int64) int64 { return int64(binary.BigEndian.Uint32(f.bytes(at, 4))) }

func (f *file) damaged() error { return &os.PathError{Op: "read", Path: f.name, Err: errDamaged} }
