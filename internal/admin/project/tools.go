package project

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/config"
)

// userTools runs the user's own programs so that no file of the project has a say. A project can otherwise choose the
// code that they run: with an activated virtualenv, a toolchain file, or a module in the current folder.
type userTools struct {
	untrusted []string // see [untrustedFolders]
	home      string
	path      []string // the folders of PATH outside those
}

func toolsOutside(untrusted []string) userTools {
	t := userTools{untrusted: untrusted}
	t.home, _ = os.UserHomeDir() // Without one, programs run in the root folder.
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if dir = filepath.Clean(dir); filepath.IsAbs(dir) && !t.distrusts(dir) && !slices.Contains(t.path, dir) {
			t.path = append(t.path, dir)
		}
	}
	return t
}

func (t userTools) distrusts(path string) bool { return leadsInto(path, t.untrusted...) }

// leadsInto reports whether a path lies in one of the folders, or leads there.
func leadsInto(path string, folders ...string) bool {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if at := realPath(dir); slices.ContainsFunc(folders, func(folder string) bool { return config.Inside(at, folder) }) {
			return true
		}
	}
	return false
}

func (t userTools) pathVariable() string { return strings.Join(t.path, string(filepath.ListSeparator)) }

// find returns the path of a program, or "".
func (t userTools) find(program string) string {
	for _, dir := range t.path {
		if found, err := exec.LookPath(filepath.Join(dir, program)); err == nil && !t.distrusts(found) {
			return found
		}
	}
	return ""
}

// output runs a program in the user's home folder, and returns what it prints.
func (t userTools) output(ctx context.Context, program string, args ...string) (string, error) {
	return t.outputWith(ctx, nil, program, args...)
}

func (t userTools) outputWith(ctx context.Context, env []string, program string, args ...string) (string, error) {
	found := t.find(program)
	if found == "" {
		return "", fmt.Errorf("%s is not on your PATH, outside the projects and the folders that tools can write", program)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, found, args...)
	if cmd.Dir, cmd.WaitDelay = t.home, time.Second; t.home == "" {
		cmd.Dir = string(filepath.Separator)
	}
	cmd.Env = slices.Concat(cmd.Environ(), env, []string{
		"PATH=" + t.pathVariable(),
		"GOTOOLCHAIN=local", "RUSTUP_AUTO_INSTALL=0", "COREPACK_ENABLE_NETWORK=0", // Asking must download nothing.
	})
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s failed: %w", program, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// folder returns the folder that a variable names, or else a default in the user's home folder.
func (t userTools) folder(variable, inHome string) string {
	if named := os.Getenv(variable); filepath.IsAbs(named) && !t.distrusts(named) {
		return filepath.Clean(named)
	}
	return filepath.Join(t.home, inHome)
}

// realPath follows the links in a path, if it exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
