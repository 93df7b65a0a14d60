package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/plugins"
)

// A checkout is a folder that holds a .git. It is found without git, because until then no program is known to be the user's.
type checkout struct {
	top string
	// dir is its git folder, and common the one with the config. They differ in a linked worktree.
	dir, common string
}

// checkoutsAround returns the checkouts that hold a folder, innermost first. A home folder that is a repository of
// dotfiles is the user's own, and does not count.
func checkoutsAround(dir string) (all []checkout) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		c := checkout{top: dir, dir: filepath.Join(dir, ".git")}
		if _, err := os.Lstat(c.dir); err != nil || config.HoldsUserHome(dir) {
			continue
		}
		c.dir = pathIn(c.dir, dir, realPath(c.dir))
		c.common = pathIn(filepath.Join(c.dir, "commondir"), c.dir, c.dir)
		all = append(all, c)
	}
	return all
}

// pathIn returns the real path that one of git's small files names. A relative one starts at base.
func pathIn(file, base, otherwise string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return otherwise
	}
	data, err := textfile.ReadAtMost(file, 8<<10)
	named := strings.TrimPrefix(strings.TrimSpace(string(data)), "gitdir: ")
	if err != nil || named == "" {
		return otherwise
	} else if !filepath.IsAbs(named) {
		named = filepath.Join(base, named)
	}
	return realPath(named)
}

// worktreeOf returns where a linked worktree's git folder says that the worktree is.
func worktreeOf(gitDir string) string {
	return filepath.Dir(pathIn(filepath.Join(gitDir, "gitdir"), gitDir, filepath.Join(gitDir, "gitdir")))
}

// isLinked reports whether the checkout is a linked worktree that its repository names in turn.
func (c checkout) isLinked() bool {
	return filepath.Dir(c.dir) == filepath.Join(c.common, "worktrees") && worktreeOf(c.dir) == c.top
}

// main returns the folder of the main worktree, or else that of the bare repository.
func (c checkout) main() string {
	if filepath.Base(c.common) == ".git" {
		return filepath.Dir(c.common)
	}
	return c.common
}

// worktrees returns all the checkouts of the repository.
func (c checkout) worktrees() []string {
	all := []string{c.top, c.main()}
	linked, _ := os.ReadDir(filepath.Join(c.common, "worktrees")) // Most repositories have none.
	for _, entry := range linked {
		all = append(all, worktreeOf(filepath.Join(c.common, "worktrees", entry.Name())))
	}
	return all
}

// ProfileAt returns the profile that applies in a folder, as a session would choose it, and that profile's project.
// Both are "" if there is none. whole reports whether the folder is all of the project, here or in a linked worktree.
func ProfileAt(home config.Home, c *config.Config, dir string) (name, project string, whole bool) {
	name, project = home.ProjectProfile(c, dir)
	if around := checkoutsAround(dir); name == "" && len(around) > 0 && around[0].isLinked() && around[0].main() != around[0].common {
		dir = around[0].main() + strings.TrimPrefix(dir, around[0].top)
		name, project = home.ProjectProfile(c, dir)
	}
	return name, project, project == dir
}

// writableFolders returns the folders of the host that a profile or a plugin was granted to write, and halter's own
// data, which holds the private workspaces.
func writableFolders(home config.Home, c *config.Config) []string {
	var granted []plugins.Files
	for _, profile := range c.Sandboxes {
		granted = append(granted, profile.Files...)
	}
	for _, plugin := range c.Plugins {
		granted = append(granted, plugin.Grants.Files...)
	}
	folders := []string{realPath(home.Data)}
	for _, grant := range granted {
		if dir, err := home.Resolve(grant.From); err == nil && grant.From != "" && grant.Access == plugins.Write {
			folders = append(folders, realPath(dir))
		}
	}
	return folders
}

// untrustedFolders returns the folders whose files a stranger or a model may have written: each project with all the
// worktrees of the repositories around it, and whatever else tools can write.
func untrustedFolders(home config.Home, c *config.Config, project string) []string {
	projects := []string{project}
	for _, profile := range c.Sandboxes {
		for _, named := range profile.Projects {
			if dir, err := home.Resolve(named); err == nil {
				projects = append(projects, realPath(dir))
			}
		}
	}
	folders := slices.Clone(projects)
	for _, dir := range projects {
		for _, around := range checkoutsAround(dir) {
			folders = append(folders, around.worktrees()...)
		}
	}
	return append(slices.DeleteFunc(folders, config.HoldsUserHome), writableFolders(home, c)...)
}

// commandsCouldWrite reports whether a sandbox may have made a checkout's .git, or changed its config. Only the .git at
// the top of a workspace is guarded, so a command can make a repository inside another.
func (p *Proposal) commandsCouldWrite(c checkout) bool {
	writable := writableFolders(p.home, p.state.Config)
	exposed := func(dir string) bool {
		return p.home.GitWasWritable(dir) || len(checkoutsAround(filepath.Dir(dir))) > 0 ||
			slices.ContainsFunc(writable, func(folder string) bool { return config.Inside(dir, folder) })
	}
	return p.profile.Git == config.GitWrite || p.home.GitWasWritable(c.common) || exposed(c.main()) || !c.isLinked() && exposed(c.top)
}
