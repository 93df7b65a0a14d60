package sandbox

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
	"github.com/halter/halter/runtime/internal/sandbox/gitcopy"
)

// A gitLayout is how a sandbox sees the repository that its workspace belongs to.
type gitLayout struct {
	gitcopy.Repository
	workspace string // its real path
	// outside is set if the git folder is not in the workspace. direct is set if commands write the real git folder.
	outside, direct bool
	atHostPath      bool
	blind           bool               // The sandbox sees an empty list of worktrees.
	worktrees       []gitcopy.Worktree // the result of relevant when the sandbox started
	copy            *gitcopy.Copy
}

// findGit prepares the workspace's repository, if there is one to show. It adds to the protected paths.
func (in *instance) findGit(l *layout, protected *files.Protected) {
	spec := in.spec
	root, err := filepath.EvalSymlinks(spec.Workspace)
	if spec.Workspace == "" || err != nil {
		return
	}
	r, found := gitcopy.Find(root)
	g := &gitLayout{Repository: r, workspace: root, outside: !config.Inside(r.Common, root), atHostPath: len(spec.hostPaths()) > 0}
	g.direct = protected.GitWrite && !g.outside
	if r.Top != "" && !g.direct && !spec.ReadOnly { // The host's git enters them whether or not the sandbox sees the repository.
		l.submodules = r.Submodules(append(g.relevant(), r.Worktree))
		protected.ReadOnly = append(protected.ReadOnly, l.submodules.Empty()...)
	}
	// A plugin's grant of the workspace does not cover a git folder outside it.
	if !found || g.outside && (!g.atHostPath || spec.Owner.Plugin != "" || !spec.canShow(r.Common)) {
		return
	}
	unasked := g.outside && !spec.GitGranted
	if unasked && r.Sub != "" {
		l.gitWithheld = true
		return
	}
	g.worktrees, l.git = g.relevant(), g
	if g.direct {
		for _, w := range g.worktrees { // `git worktree prune` deletes the git folder of a worktree that it cannot find.
			protected.ReadOnly = append(protected.ReadOnly, w.Dir)
		}
		return
	}
	if slices.ContainsFunc(protected.Hidden, func(hidden string) bool {
		hidden, err := filepath.EvalSymlinks(hidden)
		return err == nil && (config.Inside(hidden, r.Common) || config.Inside(r.Common, hidden))
	}) {
		l.git = nil
		return
	}
	commits := (spec.GitCommit || protected.GitWrite && g.outside) && !spec.ReadOnly && !unasked
	if !commits && !unasked && r.Sub == "" && !config.Inside(root, r.Common) {
		return // The real git folder will do, read-only.
	}
	options := gitcopy.Options{
		Parent: in.record.dir, Unfinished: filepath.Join(in.pool.options.Dir, "unfinished", spec.key()),
		Writable: commits, NoCredentials: unasked, At: g.inSandbox(r.Common), UID: l.user.UID, GID: l.user.GID,
	}
	if commits && g.atHostPath {
		options.Nested = g.worktrees
	}
	if g.copy, err = gitcopy.New(r, options); err != nil {
		l.git, l.note = nil, fmt.Sprintf("Git cannot commit in this sandbox, and sees no repository outside the workspace, since %v.", err)
	}
}

// inSandbox returns the path at which the sandbox has a part of the git folder.
func (g *gitLayout) inSandbox(host string) string {
	if g.outside {
		return host
	}
	name, _ := filepath.Rel(g.workspace, host)
	return path.Join(workspacePath, filepath.ToSlash(name))
}

// explainNoRepository names the grant that shows the repository of a subfolder, if a command has missed it.
func (in *instance) explainNoRepository(output string) []string {
	if !in.layout.gitWithheld || !strings.Contains(strings.ToLower(output), "not a git repository") {
		return nil
	}
	return []string{hint.Text(hint.With(errors.New("the workspace is a subfolder of a repository, whose whole history and config the sandbox sees only with a grant"),
		"halter grant --sandbox %s --git read", printable.Word(in.spec.Owner.Profile)))}
}

// relevant returns the linked worktrees that need mounts. If commands write the real git folder, they are those that
// git cannot find in the sandbox. Otherwise they are those in the workspace.
func (g *gitLayout) relevant() []gitcopy.Worktree {
	return slices.DeleteFunc(g.Linked(), func(w gitcopy.Worktree) bool {
		nested := config.Inside(w.Top, g.workspace)
		if g.direct {
			return nested && g.atHostPath
		}
		return !nested || w.Dir == g.Dir
	})
}

// gitOutdated returns why the repository needs a new sandbox, or nil.
func (l *layout) gitOutdated() error {
	switch {
	case !l.git.current():
		return errors.New("the repository has a new worktree, which needs mounts")
	case l.submodules.Added():
		return errors.New("the repository has a new submodule, which needs mounts")
	case l.gitCopy().Deleted():
		return errors.New("a command deleted the copy of the git folder")
	}
	return nil
}

// current reports whether the mounts still cover the repository's worktrees.
func (g *gitLayout) current() bool {
	if g != nil && g.blind {
		return len(g.Linked()) == 0
	}
	return g == nil || !slices.ContainsFunc(g.relevant(), func(w gitcopy.Worktree) bool { return !slices.Contains(g.worktrees, w) })
}

// showGit mounts the repository's git folder, or the copy that stands in for it.
func (l *layout) showGit() error {
	g := l.git
	if g == nil || g.copy == nil && !g.outside {
		return nil
	}
	mounts := []gitcopy.Mount{{Source: g.Common, At: g.Common}}
	if g.copy != nil {
		mounts = g.copy.Mounts
		var readOnly []string
		for _, m := range l.mounts {
			if !m.Writable && within(m.Path, workspacePath) {
				readOnly = append(readOnly, filepath.Join(g.workspace, strings.TrimPrefix(m.Path, workspacePath)))
			}
		}
		if err := g.copy.LeaveAlone(readOnly); err != nil {
			return err
		}
	}
	for _, m := range mounts {
		host := m.At
		if config.Inside(m.Source, g.Common) {
			host = m.Source
		}
		if m.Source == "" {
			m.Source, g.blind = l.emptyDir, true
		} else if _, err := l.observe(host); err != nil {
			return err
		} else if m.Source != host || host == g.Common {
			l.seen[len(l.seen)-1].changed = 0 // No tool can move it, and the host's git changes it all the time.
		}
		at := g.inSandbox(m.At)
		l.unmount(at)
		l.mounts = append(l.mounts, engine.Mount{Host: m.Source, Path: at, Writable: m.Writable})
	}
	return nil
}

// gitCopy returns nil if the sandbox has no copy of a git folder.
func (l *layout) gitCopy() *gitcopy.Copy {
	if l == nil || l.git == nil {
		return nil
	}
	return l.git.copy
}

// gitSettings returns the config that git needs in order to work in a copy. The copy lacks some reflogs, so git must not
// prune, and upkeep of the repository is left to the host.
func (l *layout) gitSettings() string {
	if l.gitCopy() == nil {
		return ""
	}
	return "[gc]\nauto = 0\npackRefs = false\npruneExpire = never\nworktreePruneExpire = never\nwriteCommitGraph = false\n" +
		"[maintenance]\nauto = false\n[repack]\nupdateServerInfo = false\n"
}

// syncGit keeps the copy of the git folder in step with the host, and notes what went wrong for the next result.
func (s *Sandbox) syncGit(in *instance) (ok bool) {
	problems, notes := in.layout.gitCopy().Sync()
	for _, sentence := range slices.Concat(problems, notes) {
		s.Note(sentence)
	}
	return len(problems) == 0
}
