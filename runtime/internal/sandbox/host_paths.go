package sandbox

import (
	"path"
	"slices"
	"strings"

	"github.com/halter/halter/runtime/internal/sandbox/engine"
)

var (
	// takenFolders belong to the image or to halter. A host path may neither lie in one nor contain one.
	takenFolders = []string{workspacePath, "/package", "/memories", "/skills", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/usr", "/var/run", "/var/lock"}
	// sourceFolders are the parts of /usr in which people keep projects.
	sourceFolders = []string{"/usr/src", "/usr/local/src"}
	// sharedFolders may hold a host path, but the image needs them too.
	sharedFolders = []string{"/opt", "/run", "/var/tmp", "/var/lib", "/var/cache"}
)

// canShow reports whether a folder of the host can have its own path in the sandbox. A path of Windows never can.
func (s Spec) canShow(name string) bool {
	holds := func(dir string) bool { return within(dir, name) }
	liesIn := func(dir string) bool { return within(name, dir) }
	switch {
	case !path.IsAbs(name) || isReserved(name) || slices.ContainsFunc(takenFolders, holds) || slices.ContainsFunc(sharedFolders, holds):
		return false
	case slices.ContainsFunc(takenFolders, liesIn) && !slices.ContainsFunc(sourceFolders, liesIn):
		return false
	}
	return !slices.ContainsFunc(s.Mounts, func(m Mount) bool { return m.Host != m.Path && (liesIn(m.Path) || holds(m.Path)) })
}

// hostPaths returns the paths at which the workspace shows besides /workspace. Commands start in the first.
func (s Spec) hostPaths() []string {
	if !s.showsWorkspace() || !s.canShow(s.RealPath) {
		return nil
	}
	// The name by which the user opened the workspace may lead through a link, which must not be mounted over.
	named := s.Workspace
	if within(named, s.RealPath) || within(s.RealPath, named) || !s.canShow(named) ||
		slices.ContainsFunc(s.Mounts, func(m Mount) bool { return within(named, m.Path) }) {
		return []string{s.RealPath}
	}
	return []string{s.RealPath, named}
}

// repeatWorkspace shows all that is mounted in /workspace at another path too, so that the same paths are protected there.
// A link would cost less, but programs such as find do not follow one.
func (l *layout) repeatWorkspace(at string) {
	l.unmount(at)
	for _, m := range l.mounts {
		if within(m.Path, workspacePath) {
			l.mounts = append(l.mounts, engine.Mount{Host: m.Host, Path: at + strings.TrimPrefix(m.Path, workspacePath), Writable: m.Writable})
		}
	}
}

// unmount drops the mounts in a folder, which is about to be covered.
func (l *layout) unmount(dir string) {
	l.mounts = slices.DeleteFunc(l.mounts, func(m engine.Mount) bool { return within(m.Path, dir) })
}
