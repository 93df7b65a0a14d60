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
	return t.resolve(ctx, t.unalias(path.Clean(filepath.ToSlash(name))), true)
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
			return Location{t, &t.mounts[i], name, path.Join(m.Sub, rest)}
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

// resolve replaces the links in a clean absolute path with their targets. A link in the last part is replaced only if
// followLast is set.
func (t *Tree) resolve(ctx context.Context, name string, followLast bool) (Location, error) {
	p := t.at(name)
	if p.mount == nil {
		if len(t.mountedIn(name)) == 0 {
			return Location{}, t.notGranted(name)
		}
		return p, nil
	}
	for range maxLinks {
		link, err := p.firstLink(ctx, followLast)
		if link.mount == nil {
			return p, err
		}
		target, err := link.readlink(ctx)
		if err != nil {
			return Location{}, err
		}
		rest, _ := below(p.path, link.path)
		next, ok := link.leadsTo(target)
		if !ok {
			return Location{}, &Denial{Path: name, Reason: Escapes}
		}
		p = t.at(path.Join(next, rest))
	}
	return Location{}, &fs.PathError{Op: "open", Path: name, Err: syscall.ELOOP}
}

// firstLink returns the first symbolic link on the way to p, or the zero Location. Its only errors are denials. Other
// errors are left for the operation that follows to report.
func (p Location) firstLink(ctx context.Context, includeLast bool) (Location, error) {
	for at := p; ; at = at.Parent() {
		info, err := at.Lstat(ctx)
		isLink := err == nil && info.Mode()&fs.ModeSymlink != 0
		switch {
		case errors.As(err, new(*Denial)):
			return Location{}, err
		case !isLink && !errors.Is(err, ErrLink):
			return Location{}, nil
		case at.path == p.mount.Path:
			return Location{}, &Denial{Path: p.path, Reason: Escapes}
		case isLink && at == p && !includeLast:
			return Location{}, nil
		case isLink:
			return at, nil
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

// join is path.Join for a clean folder and one more part.
func join(folder, base string) string {
	switch folder {
	case ".":
		return base
	case "/":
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
	return strings.CutPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}
