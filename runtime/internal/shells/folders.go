package shells

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/sandbox/gitcopy"
	"github.com/halter/halter/runtime/internal/workspace"
)

// toolchainRoots holds the variable by which a version manager finds its folder when HOME is not the user's.
var toolchainRoots = map[string]string{".nvm": "NVM_DIR", ".pyenv": "PYENV_ROOT", ".rbenv": "RBENV_ROOT", ".rustup": "RUSTUP_HOME"}

// showFolders adds the host folders that a profile was granted, and makes the programs in them work as on the host.
func showFolders(home config.Home, spec *sandbox.Spec, w workspace.Workspace, granted []plugins.Files) error {
	for _, grant := range granted {
		host, err := home.Resolve(grant.From)
		if err != nil {
			return hint.With(fmt.Errorf("the sandbox profile %s: %w", w.Profile, err), "correct sandboxes.%s.files in halter.yaml", w.Profile)
		}
		// A command could replace a folder in the workspace with a link to any other. The workspace shows it anyway.
		if config.Inside(host, w.Folder) || w.RealPath != "" && config.Inside(host, w.RealPath) {
			continue
		}
		m := sandbox.Mount{Host: host, Path: path.Clean(grant.Path), Writable: grant.Access == plugins.Write, KeepGit: true}
		if file, ok := regularFile(host); ok { // As a part of its folder, it stays hidden if it is one of the folder's secrets.
			m.Host, m.Sub = filepath.Dir(file), filepath.Base(file)
		}
		spec.Mounts = append(spec.Mounts, m)
		// One folder may hold another, or the workspace. The way to the inner one must not be replaced either.
		spec.Protected.ReadOnly = append(spec.Protected.ReadOnly, host, w.Folder)

		if variable := toolchainRoots[filepath.Base(host)]; variable != "" && spec.Env[variable] == "" {
			spec.Env[variable] = m.Path
		}
		spec.Protected.Hidden = slices.Concat(spec.Protected.Hidden, credentialsIn(m.Host))
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if i := slices.IndexFunc(spec.Mounts, func(m sandbox.Mount) bool { return m.Sub == "" && config.Inside(dir, m.Host) }); i >= 0 {
			rest, _ := filepath.Rel(spec.Mounts[i].Host, dir)
			if dir := path.Join(spec.Mounts[i].Path, filepath.ToSlash(rest)); !slices.Contains(spec.Path, dir) {
				spec.Path = append(spec.Path, dir)
			}
		}
	}
	return nil
}

// regularFile returns the real path of a file, and reports whether it is a regular one.
func regularFile(name string) (string, bool) {
	file, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", false
	}
	info, err := os.Stat(file)
	return file, err == nil && info.Mode().IsRegular()
}

// markWritableGit records each repository that commands could make or configure, so that `halter init` does not take
// its remotes for the user's own.
func markWritableGit(home config.Home, w workspace.Workspace, spec sandbox.Spec) error {
	if w.Private || w.RealPath == "" || spec.Volume != nil || spec.ReadOnly {
		return nil
	}
	// A repository of dotfiles does not show that those inside it may be a command's.
	if _, err := os.Lstat(filepath.Join(w.RealPath, ".git")); err == nil && !spec.Protected.GitWrite && !config.HoldsUserHome(w.RealPath) {
		return nil
	}
	if r, ok := gitcopy.Find(w.RealPath); ok && spec.Protected.GitWrite {
		if err := home.MarkGitWritable(r.Common); err != nil {
			return err
		}
	}
	return home.MarkGitWritable(w.RealPath)
}
