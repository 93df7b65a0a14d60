// Package workspace says where a session works. The shell, the file tools and plugins all take from
// here what they may change there, so they cannot disagree.
package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/sandbox"
)

// A Workspace is a folder that shows as /workspace, together with the sandbox profile that applies in it.
type Workspace struct {
	Folder string
	// Name is the path of a host folder, or the name of a private workspace, which is the same on every replica.
	Name string
	// RealPath is the path of a host folder without symbolic links. It is empty for a private workspace.
	RealPath string
	// Private is set if the folder is in halter's home. Such a folder is made at its first use.
	Private bool
	// Profile is empty if the session named none, until [Workspace.ProfileFor] has chosen it.
	Profile string

	inMainWorktree string
}

// Root returns the folder that holds the private workspaces, as TENANT/USER/NAME.
func Root(home config.Home) string { return filepath.Join(home.Data, "workspaces") }

// Private returns one of a user's private workspaces.
func Private(home config.Home, user identity.User, name, profile string) Workspace {
	name = sandbox.FolderName(name)
	folder := filepath.Join(Root(home), sandbox.FolderName(user.Tenant), sandbox.FolderName(user.Name), name)
	return Workspace{Folder: folder, Name: name, Private: true, Profile: profile}
}

// OnHost returns the workspace for a folder of the host. The folder must exist, and must not be one of halter's own.
func OnHost(set *grants.Set, folder, profile string) (Workspace, error) {
	folder, _, err := config.Workspace(folder)
	if err != nil {
		return Workspace{}, err
	}
	dir, err := files.OpenDir(folder, files.Protected{Hidden: set.Hidden})
	if err != nil {
		return Workspace{}, hint.With(fmt.Errorf("cannot use the workspace: %w", err), "name an existing folder, apart from halter's own")
	}
	resolved, err := filepath.EvalSymlinks(folder)
	return Workspace{Folder: folder, RealPath: resolved, Name: folder, Profile: profile, inMainWorktree: inMainWorktree(resolved)}, errors.Join(err, dir.Close())
}

// Ensure makes the folder of a private workspace if it is missing.
func (w Workspace) Ensure() error {
	if !w.Private {
		return nil
	}
	return os.MkdirAll(w.Folder, 0o700)
}

// Protected returns the paths that no tool may read or change.
func (w Workspace) Protected(set *grants.Set) files.Protected {
	git := set.Config.Sandboxes[w.Profile].Git
	// The host runs nothing from a private workspace, so the model may change the repositories in it.
	return files.Protected{Hidden: set.Hidden, GitWrite: git == config.GitWrite && set.Managed.CheckGit(git) == nil || w.Private && git != config.GitRead}
}

// Writable reports whether the profile lets anything change the workspace.
func (w Workspace) Writable(set *grants.Set) bool {
	profile, err := set.Config.Profile(w.Profile)
	return err == nil && profile.Workspace != plugins.Read
}

// Relative returns a path under /workspace without that prefix.
func Relative(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, files.Workspace), "/")
}
