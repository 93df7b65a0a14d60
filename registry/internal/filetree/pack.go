// Package filetree turns a folder of installed files into one compressed archive, and back. Neither the folder nor
// the archive is trusted.
package filetree

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/oci"
)

// The limits of a tree. docs/formats.md states them.
const (
	MaxPacked   = 1 << 30
	maxUnpacked = 4 << 30
	maxEntries  = 500_000
	maxName     = 1024
	maxDepth    = 64
)

const tooLargeAdvice = "put a server of that size in a container image"

// ErrPackedSize means that an archive is larger than [MaxPacked].
var ErrPackedSize = hint.With(oci.TooLarge("the archive of its installed files", MaxPacked), tooLargeAdvice)

// An allowance counts entries against the limits.
type allowance struct{ entries, bytes int64 }

func (a *allowance) take(h *tar.Header) error {
	a.entries++
	switch {
	case len(h.Name) > maxName || len(h.Linkname) > maxName || strings.Count(h.Name, "/") > maxDepth:
		return fmt.Errorf("the path %.200q is over the limit of %d bytes or %d parts", h.Name, maxName, maxDepth)
	case a.entries > maxEntries:
		return hint.With(fmt.Errorf("there are more than the limit of %d files and folders", maxEntries), tooLargeAdvice)
	case h.Size > maxUnpacked-a.bytes:
		return hint.With(fmt.Errorf("the files are larger than the limit of %d GiB", maxUnpacked>>30), tooLargeAdvice)
	}
	a.bytes += h.Size
	return nil
}

// Pack returns the archive of a folder. It depends only on names, content, and which files are executable. Sockets,
// pipes, devices and links that lead outside the folder are left out.
func Pack(ctx context.Context, dir string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var packed bytes.Buffer
	compressor, err := zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	archive, room := tar.NewWriter(compressor), &allowance{}
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		h, err := headerOf(root, name, entry)
		if h == nil {
			return err
		} else if err := errors.Join(ctx.Err(), room.take(h)); err != nil {
			return err
		} else if err := archive.WriteHeader(h); err != nil || h.Typeflag != tar.TypeReg {
			return err
		}
		file, err := root.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		if _, err = io.Copy(archive, oci.Cancellable(ctx, file)); packed.Len() > MaxPacked {
			return ErrPackedSize
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	err = errors.Join(archive.Close(), compressor.Close())
	return packed.Bytes(), err
}

// headerOf returns the header of an entry, or nil if it is left out.
func headerOf(root *os.Root, name string, entry fs.DirEntry) (*tar.Header, error) {
	if !fs.ValidPath(name) {
		return nil, fmt.Errorf("the name %.200q is not UTF-8", name)
	}
	switch entry.Type() {
	case fs.ModeDir:
		return &tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}, nil
	case fs.ModeSymlink:
		target, err := root.Readlink(name)
		if target = path.Clean(filepath.ToSlash(target)); err != nil || !staysInside(name, target) {
			return nil, err
		}
		return &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}, nil
	case 0:
		info, err := root.Lstat(name)
		if err != nil {
			return nil, err
		}
		return &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: info.Size(), Mode: int64(plainMode(info.Mode()))}, nil
	}
	return nil, nil
}

// plainMode returns the mode of a file that everyone may read, and that keeps only whether it is executable.
func plainMode(mode fs.FileMode) fs.FileMode {
	if mode&0o100 != 0 {
		return 0o755
	}
	return 0o644
}

// staysInside reports whether a link, whose parents are all real folders, leads to a place within the tree. A clean
// target has ".." only at its start, so it cannot climb out by way of another link.
func staysInside(name, target string) bool {
	return target == path.Clean(target) && !path.IsAbs(target) && !strings.ContainsAny(target, `\:`) && fs.ValidPath(path.Join(path.Dir(name), target))
}
