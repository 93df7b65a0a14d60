package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	wasi "github.com/tetratelabs/wazero/sys"

	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/memories"
)

// copied describes a file as it was last copied into the sandbox, or last stored from it.
type copied struct {
	version files.Version
	size    int64
	stamp   stamp
}

// A stamp changes whenever a file does. The zero stamp means that the file's state is unknown.
type stamp wasi.Stat_t

func stampOf(info fs.FileInfo) stamp {
	s := stamp(wasi.NewStat_t(info))
	s.Atim = 0
	return s
}

// settled is like stampOf, but gives the zero stamp for a file so new that another write could get the same time.
func settled(info fs.FileInfo) stamp {
	if time.Since(info.ModTime()) < 2*time.Second {
		return stamp{}
	}
	return stampOf(info)
}

func (m *Mirror) refresh(ctx context.Context, view *memories.View) error {
	now, err := view.Stored.Clock(ctx)
	if err != nil {
		return err
	}
	if !m.filled {
		for _, folder := range m.folders {
			if err := view.Walk(ctx, folder, memoryfile.MaxSize, func(file store.Memory) error { return m.update(ctx, file.Path, &file) }); err != nil {
				return err
			}
		}
	} else if err := m.markOutdated(ctx, view, now); err != nil {
		return err
	}
	m.filled, m.clock, m.packaged = true, now, view.Packaged
	return m.catchUp(ctx, view)
}

// markOutdated notes what has changed in the database, and in the packages.
func (m *Mirror) markOutdated(ctx context.Context, view *memories.View, now store.Clock) (err error) {
	var changed []string
	if now != m.clock {
		changed, err = view.Stored.ChangedSince(ctx, m.clock)
	}
	if err == nil && !maps.EqualFunc(m.packaged, view.Packaged, func(a, b memories.Skill) bool { return a.Digest == b.Digest }) {
		for name := range m.copies {
			if memoryfile.Within(name, memoryfile.Skills) {
				changed = append(changed, name)
			}
		}
		err = view.Walk(ctx, memoryfile.Skills, 0, func(file store.Memory) error {
			changed = append(changed, file.Path)
			return nil
		})
	}
	for _, name := range changed {
		if m.shows(name) {
			m.outdated[name] = true
		}
	}
	return err
}

func (m *Mirror) catchUp(ctx context.Context, view *memories.View) error {
	// Removals come first, because a new file may take a removed folder's name, or the other way round.
	for _, removals := range []bool{true, false} {
		for _, name := range slices.Sorted(maps.Keys(m.outdated)) {
			file, err := view.Get(ctx, name)
			if err == nil && (file == nil) == removals {
				err = m.update(ctx, name, file)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// update writes a file to the copy, or removes it. It leaves alone a file that the shell has changed,
// and that change is found when the command ends.
func (m *Mirror) update(ctx context.Context, name string, file *store.Memory) error {
	m.outdated[name] = true
	old := m.copies[name]
	if file != nil && old != nil && files.VersionOf(file.Content) == old.version {
		delete(m.outdated, name)
		return nil
	}
	if info, err := m.disk.Lstat(ctx, name[1:]); err == nil && info.IsDir() && old == nil && file != nil && !slices.Contains(m.mounted, name) {
		_ = m.disk.Remove(ctx, name[1:]) // This succeeds only if the folder is empty.
	}
	if change, err := m.changeAt(ctx, name); change != nil || err != nil {
		return nil //nolint:nilerr // it stays outdated
	}
	delete(m.copies, name)
	if file == nil {
		for gone := name; old != nil && !slices.Contains(m.mounted, gone) && m.disk.Remove(ctx, gone[1:]) == nil; {
			gone = path.Dir(gone)
		}
	} else if err := m.write(ctx, *file); errors.Is(err, fs.ErrPermission) || errors.Is(err, files.ErrLink) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR) {
		return nil // The shell has put something else at that path.
	} else if err != nil {
		return err
	}
	delete(m.outdated, name)
	return nil
}

// write changes the existing file in place where it can, because a background job may have it open to append to.
func (m *Mirror) write(ctx context.Context, file store.Memory) error {
	const flag = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	name := file.Path[1:]
	if info, err := m.disk.Lstat(ctx, name); err == nil && info.Mode().IsRegular() && (m.renews || stampOf(info).Nlink > 1) {
		_ = m.disk.Remove(ctx, name) // The other names of a hard-linked file are other memories.
	}
	f, err := m.disk.Open(ctx, name, flag)
	if errors.Is(err, fs.ErrNotExist) {
		for i := range name {
			if name[i] == '/' {
				_ = m.disk.Mkdir(ctx, name[:i]) // Most parents exist already.
			}
		}
		f, err = m.disk.Open(ctx, name, flag)
	}
	if err != nil {
		return err
	}
	_, err = f.Write(file.Content)
	if err = cmp.Or(err, f.Close(), m.disk.Chtimes(ctx, name, time.Time{}, file.Written)); err != nil {
		_ = m.disk.Remove(ctx, name) // A partial file would look like a change by the shell.
		return err
	}
	if memoryfile.Executable(name, file.Content) {
		_ = m.disk.Permit(ctx, name, 0o755) // If this fails, an interpreter can still run the script.
	}
	m.copies[file.Path] = &copied{version: files.VersionOf(file.Content), size: file.Size}
	return nil
}

// changeAt returns how the shell has changed the file at a path, or nil if it has not.
func (m *Mirror) changeAt(ctx context.Context, name string) (*store.Change, error) {
	old := cmp.Or(m.copies[name], &copied{})
	change := &store.Change{Path: name, Old: old.version}
	info, err := m.disk.Lstat(ctx, name[1:])
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, files.ErrLink) || err == nil && info.IsDir():
		if change.Remove = true; m.copies[name] == nil {
			return nil, nil
		}
		return change, nil
	case err != nil:
		return nil, err
	case stampOf(info) == old.stamp:
		return nil, nil
	case !info.Mode().IsRegular():
		return nil, errSpecial
	case info.Size() > max(memoryfile.MaxSize, old.size): // a package's file may be larger
		return nil, memoryfile.ErrTooLarge
	}
	if info.Mode()&0o600 != 0o600 {
		_ = m.disk.Permit(ctx, name[1:], 0o600) // Otherwise no later version could be copied over it.
	}
	f, err := m.disk.Open(ctx, name[1:], os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if change.Content, err = io.ReadAll(io.LimitReader(f, max(memoryfile.MaxSize, old.size)+1)); err != nil {
		return nil, err
	} else if files.VersionOf(change.Content) != old.version {
		return change, nil
	}
	old.stamp = settled(info)
	return nil, nil
}
