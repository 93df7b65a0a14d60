package sandbox

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/plugins"
)

// Limits on saved output. Those of a folder are kept whenever a file is added to it.
const (
	maxSaved      = 16 << 20 // of one command's start
	maxSavedEnd   = 64 << 10 // of its end, past that
	maxSavedFiles = 200
	maxSavedTotal = 256 << 20
)

// A saved is a file of one command's output. Writing to it never fails, so that a full disk does
// not stop the command.
type saved struct {
	pool    *Pool
	path    string // in the sandbox
	file    *os.File
	size    int64
	end     tail
	midLine bool
	err     error
}

func (s *Sandbox) newSaved(kind string) (*saved, error) {
	kind, extension, _ := strings.Cut(kind, ".")
	dir, inside := s.Outputs()
	s.pool.prune(dir)
	name := kind + "-" + strings.ToLower(rand.Text()[:8]) + "." + cmp.Or(extension, "txt")
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	s.pool.writing.Store(file.Name(), true)
	return &saved{pool: s.pool, path: inside + "/" + name, file: file, err: file.Chmod(0o644)}, nil
}

// Keep saves data beside the output of commands, and returns the path by which they can read it.
// The kind begins its name, and may bring an extension.
func (s *Sandbox) Keep(kind string, data []byte) (string, error) {
	f, err := s.newSaved(kind)
	if err != nil {
		return "", err
	}
	f.put(data)
	f.close("")
	return f.path, f.err
}

func (f *saved) Write(p []byte) (int, error) {
	room := int(min(max(0, maxSaved-f.size), int64(len(p))))
	f.put(p[:room])
	if room < len(p) {
		if f.size <= maxSaved {
			f.line(fmt.Sprintf("[The output passed %v. Its last %v follow when the command ends.]", plugins.Size(maxSaved), plugins.Size(maxSavedEnd)))
		}
		f.end.keep(p[room:], maxSavedEnd)
	}
	f.size += int64(len(p))
	return len(p), nil
}

func (f *saved) put(p []byte) {
	if f.err == nil && len(p) > 0 {
		_, f.err = f.file.Write(p)
		f.midLine = p[len(p)-1] != '\n'
	}
}

func (f *saved) line(text string) {
	if f.midLine {
		text = "\n" + text
	}
	f.put([]byte(text + "\n"))
}

func (f *saved) close(lastLine string) {
	if f.put(f.end.last(maxSavedEnd)); lastLine != "" {
		f.line(lastLine)
	}
	f.err = cmp.Or(f.err, f.file.Close())
	f.pool.writing.Delete(f.file.Name())
}

// prune deletes the oldest files of a folder of output until one more fits, but none that is being written.
func (p *Pool) prune(dir string) {
	entries, _ := os.ReadDir(dir)
	var all []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			all = append(all, info)
		}
	}
	slices.SortFunc(all, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	total := int64(maxSaved + maxSavedEnd)
	for i, info := range all {
		path := filepath.Join(dir, info.Name())
		total += info.Size()
		if _, open := p.writing.Load(path); !open && (i+1 >= maxSavedFiles || total > maxSavedTotal) {
			_ = os.Remove(path)
		}
	}
}
