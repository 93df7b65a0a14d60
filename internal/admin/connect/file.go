package connect

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
)

// maxFile is generous because Claude Code keeps its history in the same file.
const maxFile = 64 << 20

// readFile returns nothing for a file that does not exist.
func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	}
	return textfile.ReadAtMost(path, maxFile)
}

// update replaces the file's text with what edit makes of it.
func (t target) update(edit func(string) (string, error)) (changed bool, err error) {
	for range 3 {
		if changed, err = t.tryUpdate(edit); !errors.Is(err, errBusy) {
			break
		}
	}
	if err == nil {
		return changed, nil
	}
	err = hint.Default(err, "mend the file and try again, or add the entry by hand; --print shows it")
	return false, fmt.Errorf("%s was left as it is: %w", t.file, err)
}

var errBusy = hint.With(errors.New("another program keeps changing it"), "close the client and try again")

func (t target) tryUpdate(edit func(string) (string, error)) (changed bool, err error) {
	path := resolve(t.file)
	before, err := readFile(path)
	if err != nil {
		return false, err
	}
	text, form, err := textfile.Decode(before)
	if err != nil {
		return false, err
	}
	edited, err := edit(text)
	if err != nil || edited == text {
		return false, err
	}
	after, err := form.Encode(edited)
	if err != nil {
		return false, err
	}
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o200 == 0 {
		return false, hint.With(errors.New("it is read-only"), "make it writable, or add the entry where the file comes from; --print shows it")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return false, err
	}
	// Clients take no lock on the file, so check as late as possible that none of them has changed it.
	if now, err := readFile(path); err != nil || !bytes.Equal(now, before) {
		return false, errBusy
	}
	return true, atomicfile.Write(path, after, t.mode)
}

// resolve follows the symbolic links of an absolute path, including links whose target does not exist yet.
func resolve(path string) string {
	const maxLinks = 40
	rest := ""
	for links := 0; links < maxLinks && path != filepath.Dir(path); {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, rest)
		}
		next, err := os.Readlink(path)
		if err != nil {
			path, rest = filepath.Dir(path), filepath.Join(filepath.Base(path), rest)
			continue
		}
		if links++; !filepath.IsAbs(next) {
			dir, _ := filepath.EvalSymlinks(filepath.Dir(path)) // it exists, as the link does
			next = filepath.Join(dir, next)
		}
		path = next
	}
	return filepath.Join(path, rest)
}

func inside(path, dir string) bool { return config.Inside(resolve(path), resolve(dir)) }
