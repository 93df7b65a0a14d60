package workspace

import (
	"cmp"
	"path/filepath"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/sandbox/gitcopy"
)

// ProfileFor returns the profile that applies in the workspace: the one that the session named, or else that of the
// workspace's project, or else the default. A project's profile holds the grants of the person at this machine, so the
// users of a server get it only by name.
func (w Workspace) ProfileFor(home config.Home, c *config.Config, user identity.User) string {
	name := w.Profile
	for _, dir := range []string{w.RealPath, w.inMainWorktree} {
		if name == "" && dir != "" && user.IsLocal() {
			name, _ = home.ProjectProfile(c, dir)
		}
	}
	return cmp.Or(name, config.DefaultSandbox)
}

// inMainWorktree returns the folder of the main checkout that matches a folder of a linked worktree, or else "".
func inMainWorktree(realPath string) string {
	top := files.GitTop(realPath)
	if top == "" {
		return ""
	} else if dir, common := files.GitFolders(top); dir == common || filepath.Base(common) != ".git" {
		return ""
	}
	r, ok := gitcopy.Find(realPath)
	if !ok {
		return ""
	}
	return filepath.Join(filepath.Dir(r.Common), filepath.FromSlash(r.Sub))
}
