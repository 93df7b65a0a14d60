package connect

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
)

const recordFormat = 1

// An Entry is one server in a client's file. Path holds the keys that lead to it.
type Entry struct {
	File string
	Path []string
}

// A record is the way back from [Replace]. It holds the keys that the client's files held, so only the user may read it.
type record struct {
	Format  int      `json:"format"`
	Changes []change `json:"changes"` // oldest first
}

type change struct {
	File string `json:"file"`
	// Before is the whole file as it was, and is nil if there was none. After is the SHA-256 of what halter left.
	Before  []byte     `json:"before"`
	After   []byte     `json:"after,omitempty"`
	Removed [][]string `json:"removed,omitempty"`
}

// openRecord returns the client and the file that options name, and the path and the content of their record.
func openRecord(o Options) (c client, t target, path string, r record, err error) {
	if c, err = clientNamed(o.Client); err != nil {
		return c, t, "", r, err
	} else if t, err = locate(c, o); err != nil {
		return c, t, "", r, err
	}
	home, err := config.Locate("", "")
	if err != nil {
		return c, t, "", r, err
	}
	path = filepath.Join(home.Own, "imports", fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(resolve(t.file)))))
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, t, path, r, nil
	} else if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if newer := yamlfile.CheckFormat(path, r.Format, recordFormat); newer != nil {
		return c, t, path, r, newer
	} else if err != nil {
		err = hint.With(fmt.Errorf("cannot read %s: %w", path, err), "delete it, which gives up the way back from earlier imports")
	}
	return c, t, path, r, err
}

func (r record) save(path string) error {
	if len(r.Changes) == 0 {
		return os.RemoveAll(path)
	}
	r.Format = recordFormat
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.WritePrivate(path, data)
}

func digestOf(file string) []byte {
	data, _ := readFile(resolve(file)) // A file that cannot be read equals none that halter wrote.
	sum := sha256.Sum256(data)
	return sum[:]
}

// Replace connects a client to halter, and then removes some of its servers. It first records what [Undo] needs.
func Replace(o Options, entries []Entry) (Result, error) {
	c, t, path, r, err := openRecord(o)
	if err != nil {
		return Result{}, err
	}
	removed := map[string][][]string{t.file: nil}
	for _, entry := range entries {
		removed[entry.File] = append(removed[entry.File], entry.Path)
	}
	earlier := len(r.Changes)
	for _, file := range slices.Sorted(maps.Keys(removed)) {
		before, err := readFile(resolve(file))
		if err != nil {
			return Result{}, fmt.Errorf("%s was left as it is: %w", file, err)
		}
		r.Changes = append(r.Changes, change{File: file, Before: before, Removed: removed[file]})
	}
	if err := r.save(path); err != nil {
		return Result{}, fmt.Errorf("the client's file was left as it is, since no copy of it could be kept: %w", err)
	}
	result, err := Run(o)
	kept := slices.Clone(r.Changes[:earlier])
	for _, ch := range r.Changes[earlier:] {
		if err == nil {
			_, err = target{file: ch.File}.update(func(text string) (string, error) { return c.withoutEntries(text, ch.Removed) })
		}
		before := sha256.Sum256(ch.Before)
		if ch.After = digestOf(ch.File); !bytes.Equal(ch.After, before[:]) {
			kept = append(kept, ch)
		}
	}
	return result, errors.Join(err, record{Changes: kept}.save(path))
}

// tableAt returns the table that some keys lead to, or nil.
func tableAt(table map[string]any, path []string) map[string]any {
	for _, key := range path {
		table, _ = table[key].(map[string]any)
	}
	return table
}

func (c client) withoutEntries(text string, paths [][]string) (string, error) {
	document, err := c.syntax.decode(text)
	if err != nil {
		return "", err
	}
	for _, path := range paths {
		delete(tableAt(document, path[:len(path)-1]), path[len(path)-1])
		if text, err = c.syntax.remove(text, path); err != nil {
			return "", err
		}
	}
	return text, c.verify(text, document)
}

// Undo reverses every [Replace] for a client's file, and returns the files that it changed. A file that has not changed
// since is restored byte for byte. Any other keeps its later changes, and gets its servers back.
func Undo(o Options) (files []string, err error) {
	c, t, path, r, err := openRecord(o)
	if err != nil {
		return nil, err
	} else if len(r.Changes) == 0 {
		return nil, fmt.Errorf("no import has changed %s, so there is nothing to undo", t.file)
	}
	for i, ch := range slices.Backward(r.Changes) {
		switch untouched := bytes.Equal(digestOf(ch.File), ch.After); {
		case untouched && ch.Before == nil:
			err = os.Remove(resolve(ch.File))
		case untouched:
			err = atomicfile.Write(resolve(ch.File), ch.Before, 0o600)
		default:
			_, err = target{file: ch.File, mode: 0o600}.update(func(text string) (string, error) { return c.restored(text, ch, ch.File == t.file) })
		}
		if err != nil {
			return files, hint.With(err, "mend the file and try again; %s has the old one, in base64", path)
		} else if err := (record{Changes: r.Changes[:i]}).save(path); err != nil {
			return files, err
		}
		files = union(files, []string{ch.File})
	}
	return files, nil
}

// restored returns text with the servers that a change removed, unless it has new ones of those names. If the change
// connected halter, that entry goes.
func (c client) restored(text string, ch change, connected bool) (string, error) {
	oldText, _, err := textfile.Decode(ch.Before)
	if err != nil {
		return "", err
	}
	old, errOld := c.syntax.decode(oldText)
	document, err := c.syntax.decode(text)
	if err = errors.Join(errOld, err); err != nil {
		return "", err
	}
	for _, path := range ch.Removed {
		if tableAt(document, path) != nil {
			continue
		}
		wanted := asFields(tableAt(old, path))
		for _, key := range slices.Backward(path) {
			wanted = fields{{key, wanted}}
		}
		if text, err = c.merge(text, document, nil, wanted); err != nil {
			return "", err
		}
	}
	if err := c.verify(text, document); err != nil || !connected || c.entryIn(old) != nil {
		return text, err
	}
	return c.without(text)
}

// asFields turns a decoded table into what a syntax can write.
func asFields(table map[string]any) (all fields) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		value := table[key]
		if inner, isTable := value.(map[string]any); isTable {
			value = asFields(inner)
		} else if texts, isList := textsIn(value); value == nil {
			continue
		} else if isList {
			value = texts
		}
		all = append(all, field{key, value})
	}
	return all
}
