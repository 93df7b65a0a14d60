// Package wasmcache keeps the machine code that wazero compiles from modules.
package wasmcache

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/halter/halter/internal/atomicfile"
)

// A Cache is a folder with one wazero cache for each module. wazero checks only part of a cached file before running
// its code, so each file has a checksum beside it. Any step may fail or race with another process: the worst outcome is
// that the module is compiled again.
type Cache string

const (
	cacheFormat = "v1-"
	ownFolder   = "halter" // beside the folders of wazero
	sumSuffix   = ".sum"
	unusedFor   = 60 * 24 * time.Hour
)

// An Entry holds the code of one module.
type Entry struct {
	Dir    string // for wazero
	intact map[string]bool
}

func (d Cache) folder(module []byte) string {
	digest := sha256.Sum256(module)
	return filepath.Join(string(d), cacheFormat+hex.EncodeToString(digest[:]))
}

// Has reports whether there is an entry for Open to find. It may be damaged or unfinished.
func (d Cache) Has(module []byte) bool {
	_, err := os.Stat(d.folder(module))
	return d != "" && err == nil
}

// Open returns the entry for a module, or for other bytes that identify one, after deleting any damaged files in it.
func (d Cache) Open(module []byte) (Entry, bool) {
	if d == "" {
		return Entry{}, false
	}
	e := Entry{d.folder(module), map[string]bool{}}
	for _, file := range e.files() {
		want, _ := os.ReadFile(file + sumSuffix)
		if got, err := checksum(file); err == nil && got == string(want) {
			e.intact[file] = true
		} else if os.RemoveAll(file) != nil {
			return e, false
		}
	}
	// A process that is killed while it compiles leaves its scratch folder behind.
	own, _ := os.ReadDir(filepath.Join(e.Dir, ownFolder))
	for _, entry := range own {
		if info, err := entry.Info(); err == nil && entry.IsDir() && time.Since(info.ModTime()) > time.Hour {
			_ = os.RemoveAll(filepath.Join(e.Dir, ownFolder, entry.Name()))
		}
	}
	now := time.Now()
	_ = os.Chtimes(e.Dir, now, now)
	return e, true
}

// Seal records the checksums of the files that wazero added.
func (e Entry) Seal() {
	for _, file := range e.files() {
		if !e.intact[file] {
			seal(file)
		}
	}
}

func seal(file string) {
	if sum, err := checksum(file); err == nil {
		_ = os.WriteFile(file+sumSuffix, []byte(sum), 0o600)
	}
}

// Substitute leaves the code of one module in the entry under the name that wazero gives to another. compile must compile
// each with a cache in its own folder.
func (e Entry) Substitute(compile func(nameDir, codeDir string) error) error {
	if err := os.MkdirAll(filepath.Join(e.Dir, ownFolder), 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Join(e.Dir, ownFolder), "*.tmp")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	named, compiled := Entry{Dir: filepath.Join(scratch, "name")}, Entry{Dir: filepath.Join(scratch, "code")}
	if err := compile(named.Dir, compiled.Dir); err != nil {
		return err
	}
	names, code := named.files(), compiled.files()
	if len(names) != 1 || len(code) != 1 {
		return errors.New("wazero made no native code")
	}
	target := filepath.Join(e.Dir, strings.TrimPrefix(names[0], named.Dir))
	if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.Rename(code[0], target)); err != nil {
		return err
	}
	seal(target)
	return nil
}

// Write keeps a file beside the code.
func (e Entry) Write(name string, data []byte) {
	if path := filepath.Join(e.Dir, ownFolder, name); atomicfile.Write(path, data, 0o600) == nil {
		seal(path)
	}
}

// Read returns what Write kept, or nothing if that is missing or damaged.
func (e Entry) Read(name string) (data []byte) {
	if path := filepath.Join(e.Dir, ownFolder, name); e.intact[path] {
		data, _ = os.ReadFile(path)
	}
	return data
}

// Shared is the label of the JavaScript engine, which belongs to no one module.
const Shared = "shared"

// Label records the digest of the original module, or [Shared]. `halter prune` identifies the entry by it.
func (e Entry) Label(label string) {
	path := filepath.Join(e.Dir, "module")
	if old, _ := os.ReadFile(path); string(old) != label {
		_ = os.WriteFile(path, []byte(label), 0o600)
	}
}

// Discard removes the entry.
func (e Entry) Discard() { _ = os.RemoveAll(e.Dir) }

// files lists the files of compiled code. wazero keeps a folder for each of its versions. A name with a dot is a
// checksum, or a file that wazero is still writing.
func (e Entry) files() (files []string) {
	versions, _ := os.ReadDir(e.Dir)
	for _, version := range versions {
		entries, _ := os.ReadDir(filepath.Join(e.Dir, version.Name()))
		for _, entry := range entries {
			if !strings.Contains(entry.Name(), ".") {
				files = append(files, filepath.Join(e.Dir, version.Name(), entry.Name()))
			}
		}
	}
	return files
}

func checksum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, file)
	return fmt.Sprintf("%d %08x\n", size, sum.Sum32()), err
}

// Prune removes the code of modules that have long been unused.
func (d Cache) Prune() {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		ours := strings.HasPrefix(entry.Name(), cacheFormat) && len(entry.Name()) == len(cacheFormat)+2*sha256.Size
		if info, err := entry.Info(); ours && err == nil && time.Since(info.ModTime()) > unusedFor {
			_ = os.RemoveAll(filepath.Join(string(d), entry.Name()))
		}
	}
}
