// Package gitcopy lets a sandbox use a repository of the host without being able to write the repository's git folder.
//
// Git replaces HEAD and the index by renaming, so it needs a writable git folder. But a command that can write there can
// also add a file, such as commondir or a rebase's list of steps, that makes the host's git run a program. No mount can
// forbid a name that does not exist yet. A sandbox therefore gets a [Copy] of the git folder, in which nothing of the
// host's is writable, and only the files that this package lists and checks are carried back.
package gitcopy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/runtime/internal/files"
)

// A Worktree is a checkout. Its paths are those of the host, and hold no symbolic links.
type Worktree struct {
	Top string // the folder that holds .git
	Dir string // the git folder with its HEAD and index
}

// A Repository is the git repository that a workspace belongs to.
type Repository struct {
	Worktree
	// Common is the git folder with the objects and refs. It differs from Dir in a linked worktree.
	Common string
	// Sub is the workspace's path below Top, with slashes. It is "" if the workspace is Top.
	Sub string
}

// Find returns the repository of a workspace, given by its real path. What a workspace holds is no reason to show
// another folder, so a git folder outside the workspace counts only if it names the workspace in turn.
func Find(workspace string) (r Repository, ok bool) {
	if r.Top = files.GitTop(workspace); r.Top == "" {
		return r, false
	}
	r.Dir, r.Common = files.GitFolders(r.Top)
	if !isReal(r.Dir) || !isReal(filepath.Join(r.Common, "objects")) || !isReal(filepath.Join(r.Common, "refs")) {
		return r, false
	}
	if plain := r.Dir == filepath.Join(r.Top, ".git") && r.Dir == r.Common; !plain && (config.Inside(r.Common, workspace) || !r.namesItsTop()) {
		return r, false
	}
	if r.Top == workspace {
		return r, true
	}
	sub, _ := filepath.Rel(r.Top, workspace)
	r.Sub = filepath.ToSlash(sub)
	return r, !config.HoldsUserHome(r.Top) && r.tracksSub()
}

// namesItsTop reports whether the git folder is that of a linked worktree or a submodule which is checked out at Top.
func (r Repository) namesItsTop() bool {
	if r.Dir != r.Common {
		return filepath.Dir(r.Dir) == filepath.Join(r.Common, "worktrees") && topOf(r.Dir) == r.Top
	}
	return files.GitPath(r.Dir, r.setting("core", "worktree")) == r.Top
}

func (r Repository) tracksSub() bool {
	entries, _ := parseIndex([]byte(files.ReadGitFile(filepath.Join(r.Dir, "index"), maxFile)), r.hashSize())
	return slices.ContainsFunc(entries, func(e entry) bool { return e.in(r.Sub) })
}

// Linked returns the repository's linked worktrees that exist on the host.
func (r Repository) Linked() (all []Worktree) {
	parent := filepath.Join(r.Common, "worktrees")
	entries, _ := os.ReadDir(parent) // Most repositories have none.
	for _, entry := range entries {
		dir := filepath.Join(parent, entry.Name())
		if top := topOf(dir); entry.IsDir() && top != "" {
			if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
				all = append(all, Worktree{top, dir})
			}
		}
	}
	return all
}

// topOf returns where a linked worktree's git folder says that the worktree is, or "".
func topOf(dir string) string {
	named := strings.TrimSpace(files.ReadGitFile(filepath.Join(dir, "gitdir"), maxLine))
	if named == "" {
		return ""
	}
	return filepath.Dir(files.GitPath(dir, named))
}

func (r Repository) setting(section, key string) (value string) {
	for s := range files.GitSettings(files.ReadGitFile(filepath.Join(r.Common, "config"), files.MaxGitConfig)) {
		if s.Section == section && s.Key == key {
			value = s.Value
		}
	}
	return value
}

func (r Repository) hashSize() int {
	if r.setting("extensions", "objectformat") == "sha256" {
		return 32
	}
	return 20
}

// isReal reports whether a path exists and leads through no symbolic link.
func isReal(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	return err == nil && resolved == path
}
