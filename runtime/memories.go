package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/rawjson"
)

// A Memory is one version of a file under /memories or /skills in the database.
type Memory struct {
	Path string `json:"path"`
	// Version counts the file's versions from 1. A version that is Removed marks the file's removal.
	Version int64     `json:"version"`
	Size    int64     `json:"size"`
	Removed bool      `json:"removed,omitempty"`
	Written time.Time `json:"written"`
	// Author is the user who wrote the version, and Tool is the tool that they used.
	Author string `json:"author"`
	Tool   string `json:"tool"`
	// Content is set by [Session.MemoryVersion] alone.
	Content []byte `json:"content,omitempty"`
}

const memoryPage = 1000

type foundMemories []Memory

func (foundMemories) failure() (string, bool) { return "", false }

func (found foundMemories) size() (n int) {
	for _, m := range found {
		n += len(m.Path) + len(m.Content)
	}
	return n
}

func (found foundMemories) redact(scrubber *egress.Scrubber) {
	for i := range found {
		found[i].Content = scrubber.Bytes(found[i].Content)
	}
}

// Memories returns the first 1000 files under a folder whose paths sort after the given path, which
// may be empty. It counts as a call of Glob. The error may be [ErrDenied].
func (s *Session) Memories(ctx context.Context, folder, after string) ([]Memory, error) {
	return s.listMemories(ctx, &endpoint{id: "Glob"}, path.Join("/", folder), after)
}

// RemovedMemories is [Session.Memories] for the files that were removed, whose earlier versions can still be read.
func (s *Session) RemovedMemories(ctx context.Context, folder, after string) ([]Memory, error) {
	folder = path.Join("/", folder)
	return s.findMemories(ctx, &endpoint{id: "Glob"}, map[string]string{"path": folder, "pattern": "**"}, folder, func(ctx context.Context, stored store.Memories) ([]store.Memory, error) {
		return stored.Removed(ctx, folder, after, memoryPage)
	})
}

// MemoryIndex is [Session.Memories] of /memories, for a model's instructions. It never waits for an approval.
func (s *Session) MemoryIndex(ctx context.Context) ([]Memory, error) {
	return s.listMemories(ctx, &endpoint{id: "Glob", unattended: true}, "/memories", "")
}

func (s *Session) listMemories(ctx context.Context, e *endpoint, folder, after string) ([]Memory, error) {
	return s.findMemories(ctx, e, map[string]string{"path": folder, "pattern": "**"}, folder, func(ctx context.Context, stored store.Memories) (page []store.Memory, err error) {
		err = stored.Walk(ctx, folder, after, 0, func(m store.Memory) error {
			if page = append(page, m); len(page) == memoryPage {
				return fs.SkipAll
			}
			return nil
		})
		if errors.Is(err, fs.SkipAll) {
			err = nil
		}
		return page, err
	})
}

// MemoryHistory returns up to 1000 versions of a file, newest first. Unless before is 0, they are older
// than that version. It counts as a call of Read. The error may be [ErrNotFound] or [ErrDenied].
func (s *Session) MemoryHistory(ctx context.Context, name string, before int64) ([]Memory, error) {
	name = path.Join("/", name)
	return s.findMemories(ctx, &endpoint{id: "Read"}, map[string]string{"file_path": name}, name, func(ctx context.Context, stored store.Memories) ([]store.Memory, error) {
		versions, err := stored.History(ctx, name, before, memoryPage)
		if err == nil && len(versions) == 0 && before == 0 {
			err = noMemory("there never was a memory %.600s", printable.Word(name))
		}
		return versions, err
	})
}

// MemoryVersion returns one version of a file, with its content. It counts as a call of Read. The
// error may be [ErrNotFound] or [ErrDenied].
func (s *Session) MemoryVersion(ctx context.Context, name string, version int64) (*Memory, error) {
	name = path.Join("/", name)
	found, err := s.findMemories(ctx, &endpoint{id: "Read"}, map[string]string{"file_path": name}, name, func(ctx context.Context, stored store.Memories) ([]store.Memory, error) {
		m, err := stored.Version(ctx, name, version)
		if m == nil {
			return nil, cmp.Or(err, noMemory("there is no version %d of %.600s", version, printable.Word(name)))
		}
		return []store.Memory{*m}, nil
	})
	if err != nil {
		return nil, err
	}
	return &found[0], nil
}

func noMemory(format string, args ...any) error {
	return callerr.NotFound(hint.With(fmt.Errorf(format, args...), "list the memories, and then the file's history"))
}

// findMemories reads the database through the gate, as a call of a built-in tool.
func (s *Session) findMemories(ctx context.Context, e *endpoint, arguments map[string]string, name string, find func(context.Context, store.Memories) ([]store.Memory, error)) ([]Memory, error) {
	v, err := s.view()
	if err != nil {
		return nil, err
	}
	defer v.release()
	return gate(ctx, v, e, Request{Arguments: rawjson.Of(arguments)}, func(ctx context.Context, c *call) (foundMemories, error) {
		c.access.Used.AddPath(name[:min(len(name), 600)])
		stored, err := find(ctx, v.library.Stored)
		if len(stored) > 0 {
			c.access.NotePrivateRead(ctx)
		}
		found := make(foundMemories, len(stored))
		for i, m := range stored {
			found[i] = Memory(m)
		}
		return found, err
	})
}
