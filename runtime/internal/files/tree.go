package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/halter/halter/internal/message/hint"
)

const (
	// Workspace is where a relative path starts.
	Workspace = "/workspace"

	maxPath  = 4096
	maxLinks = 40
)

// A Mount makes a back end, or a part of it, visible at a path.
type Mount struct {
	Path string
	// Alias is a host path that callers may write for Path. Where both could apply, Path wins.
	Alias string
	FS    FS
	// Sub is the folder or file of FS that is visible; "" means all of FS. Symbolic links may not lead out of Sub, and
	// Sub itself may not lie behind a link.
	Sub      string
	Writable bool
	// Private marks a part of a plugin's own folder. Its use needs no grant, and is not reported as an [Access].
	Private bool
}

// A Tree is a set of mounts. Where they nest, the innermost decides. It is safe for concurrent use.
type Tree struct {
	mounts []Mount // innermost first
}

// NewTree returns the tree of the mounts. If two mounts have the same path, a writable one wins.
func NewTree(mounts ...Mount) *Tree {
	t := new(Tree)
	for _, m := range mounts {
		m.Path, m.Sub = path.Join("/", m.Path), path.Join(".", m.Sub)
		if m.Alias != "" {
			m.Alias = path.Clean(filepath.ToSlash(m.Alias))
		}
		if m.Writable {
			t.mounts = slices.Insert(t.mounts, 0, m)
		} else {
			t.mounts = append(t.mounts, m)
		}
	}
	slices.SortStableFunc(t.mounts, func(a, b Mount) int { return cmp.Compare(len(b.Path), len(a.Path)) })
	return t
}

// Locate returns the location that a caller means by name: an absolute path, a path under a mount's alias, or a path
// relative to /workspace. It follows symbolic links. The location need not exist.
func (t *Tree) Locate(ctx context.Context, name string) (Location, error) {
	switch {
	case len(name) > maxPath:
		return Location{}, fmt.Errorf("a path has at most %d bytes", maxPath)
	case strings.Contains(name, "\x00"):
		return Location{}, errors.New("a path cannot contain a NUL character")
	case name == "~" || strings.HasPrefix(name, "~/"):
		return Location{}, t.notGranted(name)
	case !path.IsAbs(filepath.ToSlash(name)) && !filepath.IsAbs(name):
		name = Workspace + "/" + name
	}
	p, err := t.resolve(ctx, t.unalias(path.Clean(filepath.ToSlash(name))), true)
	return p.Location, err
}

func (t *Tree) unalias(name string) string {
	if t.at(name).mount != nil {
		return name
	}
	meant, longest := name, 0
	for _, m := range t.mounts {
		alias := m.Alias
		if start := name[:min(len(name), len(alias))]; runtime.GOOS == "windows" && strings.EqualFold(start, alias) {
			alias = start // Windows ignores case, and clients differ in how they write the drive.
		}
		if rest, ok := below(name, alias); ok && len(m.Alias) > longest {
			meant, longest = path.Join(m.Path, rest), len(m.Alias)
		}
	}
	return meant
}

// at routes a clean absolute path without looking at any file.
func (t *Tree) at(name string) Location {
	for i, m := range t.mounts {
		if rest, ok := below(name, m.Path); ok {
			return Location{t, &t.mounts[i], name, join(m.Sub, rest)}
		}
	}
	return Location{tree: t, path: name}
}

// mountedIn returns the names in a folder that are, or lead to, mounts.
func (t *Tree) mountedIn(folder string) (names []string) {
	for _, m := range t.mounts {
		if rest, ok := below(m.Path, folder); ok && rest != "." {
			first, _, _ := strings.Cut(rest, "/")
			names = append(names, first)
		}
	}
	return names
}

func (t *Tree) notGranted(name string) error {
	denial := &Denial{Path: name, Reason: NotGranted}
	var paths []string
	for _, m := range t.mounts {
		paths = append(paths, m.Path)
	}
	if len(paths) == 0 {
		return denial
	}
	slices.Sort(paths)
	return hint.With(denial, "use a path under %s", strings.Join(slices.Compact(paths), ", "))
}

// A resolved is a location, with what was there when its links were resolved. It serves one operation, and is not kept.
type resolved struct {
	Location
	seen fs.FileInfo // nil if that is not known
}

// Lstat saves a second look at the file.
func (p resolved) Lstat(ctx context.Context) (fs.FileInfo, error) {
	if p.seen != nil {
		return p.seen, nil
	}
	return p.Location.Lstat(ctx)
}

// resolve replaces the links in a clean absolute path with their targets. A link in the last part is replaced only if
// followLast is set.
func (t *Tree) resolve(ctx context.Context, name string, followLast bool) (resolved, error) {
	p := t.at(name)
	if p.mount == nil {
		if len(t.mountedIn(name)) == 0 {
			return resolved{}, t.notGranted(name)
		}
		return resolved{Location: p}, nil
	}
	for range maxLinks {
		link, seen, err := p.firstLink(ctx, followLast)
		if link.mount == nil {
			return resolved{p, seen}, err
		}
		target, err := link.readlink(ctx)
		if err != nil {
			return resolved{}, err
		}
		rest, _ := below(p.path, link.path)
		next, ok := link.leadsTo(target)
		if !ok {
			return resolved{}, &Denial{Path: name, Reason: Escapes}
		}
		p = t.at(path.Join(next, rest))
	}
	return resolved{}, &fs.PathError{Op: "open", Path: name, Err: syscall.ELOOP}
}

// firstLink returns the first symbolic link on the way to p. If there is none, it returns the zero Location and what it
// saw at p, if anything. Its only errors are denials. Other errors are left for the operation that follows to report.
func (p Location) firstLink(ctx context.Context, includeLast bool) (link Location, seen fs.FileInfo, _ error) {
	for at := p; ; at = at.Parent() {
		info, err := at.Lstat(ctx)
		if err == nil && at == p {
			seen = info
		}
		isLink := err == nil && info.Mode()&fs.ModeSymlink != 0
		switch _, denied := errors.AsType[*Denial](err); {
		case denied:
			return Location{}, nil, err
		case !isLink && !errors.Is(err, ErrLink):
			return Location{}, seen, nil
		case at.path == p.mount.Path:
			return Location{}, nil, &Denial{Path: p.path, Reason: Escapes}
		case isLink && at == p && !includeLast:
			return Location{}, seen, nil
		case isLink:
			return at, nil, nil
		}
	}
}

// leadsTo returns the path that a link at p with this target names, and whether that is in p's mount.
func (p Location) leadsTo(target string) (string, bool) {
	if path.IsAbs(target) || filepath.IsAbs(target) {
		target = p.tree.unalias(path.Clean(target))
		_, ok := below(target, p.mount.Path)
		return target, ok
	}
	// A target is judged inside the back end, whose folders need not be named as the mount's are.
	name := path.Join(path.Dir(p.name), target)
	rest, ok := below(name, p.mount.Sub)
	return path.Join(p.mount.Path, rest), ok
}

// join is path.Join for a clean folder and a clean name inside it.
func join(folder, base string) string {
	switch {
	case base == ".":
		return folder
	case folder == ".":
		return base
	case folder == "/":
		return "/" + base
	}
	return folder + "/" + base
}

// below returns the name of a clean path inside a clean folder, or "." for the folder itself.
func below(name, folder string) (string, bool) {
	switch {
	case name == folder:
		return ".", true
	case folder == ".":
		return name, !path.IsAbs(name) && name != ".." && !strings.HasPrefix(name, "../")
	}
	if rest, ok := strings.CutPrefix(name, strings.TrimSuffix(folder, "/")); ok && strings.HasPrefix(rest, "/") {
		return rest[1:], true
	}
	return name, false
}
