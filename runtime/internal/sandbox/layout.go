package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	wasi "github.com/tetratelabs/wazero/sys"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
	"github.com/halter/halter/runtime/internal/sandbox/gitcopy"
)

// maxMounts bounds a sandbox's mounts, most of which cover protected paths.
const maxMounts = 1000

var errMoved = hint.With(errors.New("a protected path kept changing while it was mounted"), "try again when the workspace is quiet")

// A layout is the files that a sandbox sees.
type layout struct {
	storage
	user   engine.User
	mounts []engine.Mount
	seen   []pathState // the host paths that the mounts depend on, parents first
	// These are mounted over hidden paths.
	emptyDir, emptyFile string
	git                 *gitLayout          // nil if no repository needs mounts of its own
	submodules          *gitcopy.Submodules // nil if commands cannot make a repository that the host's git would enter
	gitWithheld         bool                // The workspace is a subfolder of a repository that no grant shows.
	note                string              // for the result of the first command
}

// A pathState is a host path as it was before the mounts were made.
type pathState struct {
	path string
	info fs.FileInfo
	// The change times of the path and of its parent. Both are zero for a path that no tool can replace.
	changed, parentChanged int64
}

func (in *instance) newLayout(facts engine.Facts) (*layout, error) {
	if in.lease != nil {
		return in.newLayoutOnVolume()
	}
	shim, err := in.pool.shim(facts.Arch)
	if err != nil {
		return nil, err
	}
	folders, own := in.spec.folders(), in.record.dir
	l := &layout{storage: onHost{}, user: userFor(folders), emptyDir: filepath.Join(own, "empty"), emptyFile: filepath.Join(own, "nothing")}
	home := filepath.Join(in.pool.options.Dir, "homes", in.spec.key())
	outputs := filepath.Join(in.pool.options.Dir, "outputs", in.spec.key())
	err = cmp.Or(os.MkdirAll(home, 0o700), giveTo(l.user, home), makeOpenDir(outputs), makeOpenDir(l.emptyDir), writeOpenFile(l.emptyFile, ""))
	if err != nil {
		return nil, err
	}
	l.mounts = []engine.Mount{{Host: shim, Path: engine.ShimPath}, {Host: home, Path: homePath, Writable: true}, {Host: outputs, Path: outputsPath}}

	inside := l.user
	if inside.UID == 0 && facts.DisguisesRoot {
		inside = engine.User{UID: engine.StandIn, GID: engine.StandIn}
	}
	etc := accounts(inside)
	etc["hosts"] = "127.0.0.1 localhost sandbox\n::1 localhost\n"
	etc["resolv.conf"] = "nameserver 127.0.0.1\n" // The shim answers there.
	for name, text := range etc {
		if err := writeOpenFile(filepath.Join(own, name), text); err != nil {
			return nil, err
		}
		l.mounts = append(l.mounts, engine.Mount{Host: filepath.Join(own, name), Path: "/etc/" + name})
	}

	if err := l.showPackage(in.spec); err != nil {
		return nil, err
	}
	for _, m := range in.spec.copies() {
		if err := giveTo(l.user, m.Host); err != nil {
			return nil, err
		}
		l.mounts = append(l.mounts, engine.Mount{Host: m.Host, Path: m.Path, Writable: m.Writable})
	}

	// The pool's folders are hidden, because they hold other owners' homes and the shim.
	protected := in.spec.Protected
	protected.Hidden = append([]string{in.pool.options.Dir, in.pool.options.Cache}, protected.Hidden...)
	if facts.ShowsHostUsr {
		l.hideInUsr(protected.Hidden)
	}
	protected.ReadOnly = slices.Clone(protected.ReadOnly)
	in.findGit(l, &protected)
	if err := l.showAll(folders, protected); err != nil {
		return l, err
	} else if err := l.showGit(); err != nil {
		return l, err
	}
	for _, at := range in.spec.hostPaths() {
		l.repeatWorkspace(at)
	}
	return l, nil
}

// accounts returns the files of /etc that give the user a name.
func accounts(user engine.User) map[string]string {
	return map[string]string{
		"passwd": fmt.Sprintf("user:x:%d:%d::%s:/bin/sh\nroot:x:0:0::%[3]s:/bin/sh\n", user.UID, user.GID, homePath),
		"group":  fmt.Sprintf("user:x:%d:\nroot:x:0:\n", user.GID),
	}
}

func (l *layout) showAll(folders []Mount, protected files.Protected) error {
	for _, folder := range folders {
		if err := l.show(folder, protected); err != nil {
			return fmt.Errorf("mount %s: %w", folder.Path, err)
		}
	}
	if len(l.mounts) > maxMounts {
		return hint.With(fmt.Errorf("guarding the protected paths takes %d mounts, over the limit of %d", len(l.mounts), maxMounts),
			"choose a workspace with fewer repositories in it")
	}
	return nil
}

func writeOpenFile(path, text string) error {
	return cmp.Or(os.WriteFile(path, []byte(text), 0o644), os.Chmod(path, 0o644))
}

// hideInUsr covers halter's own files where bubblewrap would show them along with the host's programs.
func (l *layout) hideInUsr(hidden []string) {
	var covered []string
	for _, name := range slices.Sorted(slices.Values(hidden)) {
		name, _ = filepath.EvalSymlinks(name)
		info, err := os.Stat(name)
		if err == nil && within(name, "/usr") && !slices.ContainsFunc(covered, func(dir string) bool { return within(name, dir) }) {
			covered = append(covered, name)
			l.mounts = append(l.mounts, engine.Mount{Host: l.blank(info), Path: name})
		}
	}
}

func (l *layout) blank(like fs.FileInfo) string {
	if like.IsDir() {
		return l.emptyDir
	}
	return l.emptyFile
}

// A cover is how a path in a folder is mounted.
type cover int

const (
	coverPinned   cover = iota // Mounted unchanged. A mount point cannot be renamed, so the paths below it cannot move.
	coverReopened              // As writable as the whole folder, although it lies in a read-only path.
	coverReadOnly
	coverHidden
)

// show mounts a folder, and mounts over its protected paths.
func (l *layout) show(m Mount, protected files.Protected) error {
	protected.SkipSearch, protected.GitWrite = !m.Writable, protected.GitWrite && !m.KeepGit
	root, hidden, readOnly, err := l.survey(m.Host, protected)
	if err != nil {
		return err
	}
	info, err := l.lstat(root)
	if err != nil {
		return err
	}
	l.seen = append(l.seen, pathState{path: root, info: info})
	if m.Host == m.Path { // An outer folder of the host may have covered paths in this one.
		l.unmount(m.Path)
	}

	// From here on, a name is a path within root that begins with a slash.
	top := path.Join("/", m.Sub)
	covers := map[string]cover{top: coverPinned}
	for how, names := range [...][]string{coverReadOnly: readOnly, coverHidden: hidden} {
		for _, name := range names {
			name = "/" + name
			inner := l.reopened(root, name, cover(how))
			switch {
			case inner != "" && within(top, inner):
			case within(top, name):
				covers[top] = max(covers[top], cover(how))
			case within(name, top) && (m.Writable || cover(how) == coverHidden):
				if covers[name] = cover(how); inner != "" {
					covers[inner] = max(covers[inner], coverReopened)
				}
			}
		}
	}
	for _, name := range slices.Collect(maps.Keys(covers)) {
		for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
			covers[dir] += coverPinned
		}
	}
	writable := map[string]bool{path.Dir(top): m.Writable}
	for _, name := range slices.Sorted(maps.Keys(covers)) {
		host := filepath.Join(root, filepath.FromSlash(name))
		if name != "/" {
			if info, err = l.observe(host); err != nil {
				return err
			}
		}
		if !within(name, top) {
			continue
		}
		if covers[name] == coverHidden {
			host = l.blank(info)
		}
		writable[name] = writable[path.Dir(name)] && covers[name] == coverPinned || writable[path.Dir(path.Dir(name))] && covers[name] == coverReopened
		l.mounts = append(l.mounts, engine.Mount{Host: host, Path: path.Join(m.Path, strings.TrimPrefix(name, top)), Writable: writable[name]})
	}
	return nil
}

// reopened returns the folder in a covered path that stays writable, or "" if there is none.
func (l *layout) reopened(root, name string, how cover) string {
	if inner := files.WorktreesIn(name); inner != "" && how == coverReadOnly {
		if info, err := l.lstat(filepath.Join(root, filepath.FromSlash(inner))); err == nil && info.IsDir() {
			return inner
		}
	}
	return ""
}

// changeTime returns when a file was last written, moved or linked. No program can set that time.
func (l *layout) changeTime(path string) int64 {
	info, err := l.lstat(path)
	if err != nil {
		return -1
	}
	return wasi.NewStat_t(info).Ctim
}

func (l *layout) observe(path string) (fs.FileInfo, error) {
	parentChanged, changed := l.changeTime(filepath.Dir(path)), l.changeTime(path)
	info, err := l.lstat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		return nil, fmt.Errorf("%s is a symbolic link", path)
	}
	l.seen = append(l.seen, pathState{path, info, changed, parentChanged})
	return info, nil
}

// verify checks that no mounted path moved, after the mounts are made and before any command runs. Engines follow
// links, so another sandbox on the same folder could get any host path mounted by briefly replacing a protected path
// with a link. Moving a path away and back updates the change times of both the path and its parent.
func (l *layout) verify() error {
	if !l.intact() {
		return errMoved
	}
	for _, s := range l.seen {
		if s.changed != 0 && l.changeTime(s.path) != s.changed && l.changeTime(filepath.Dir(s.path)) != s.parentChanged {
			return errMoved
		}
	}
	return nil
}

// intact reports whether all mounts still hold. A mount is lost when the host replaces its path, as editors do on saving.
func (l *layout) intact() bool {
	return !slices.ContainsFunc(l.seen, func(s pathState) bool {
		now, err := l.lstat(s.path)
		return err != nil || !l.same(now, s.info) || now.Mode().Type() != s.info.Mode().Type()
	})
}
