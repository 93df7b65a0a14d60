// Package checkout asks git which commit a plugin's folder is at. It runs no program that the repository's own
// settings name, because the folder may be a stranger's.
package checkout

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/halter/halter/internal/format/sbom"
)

// Dirty follows the hash of a commit if the folder has changes that are not in it.
const Dirty = "-dirty"

// Origin returns the commit of dir and the address of its remote "origin". Both are empty if git tracks no file in dir,
// or is not installed.
func Origin(ctx context.Context, dir string) (origin sbom.Origin) {
	settings := []string{"core.fsmonitor"} // Each of these is set to nothing.
	git := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
		cmd.Env = append(cmd.Environ(), "GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=none", fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)))
		for n, key := range settings {
			cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", n))
		}
		out, err := cmd.Output()
		return strings.TrimSpace(string(out)), err
	}
	if tracked, err := git("ls-tree", "--name-only", "HEAD", "."); err != nil || tracked == "" {
		return origin
	}
	origin.Commit, _ = git("rev-parse", "HEAD")
	remote, _ := git("config", "--get", "remote.origin.url")
	origin.Repository = sbom.Address(remote)
	filters, _ := git("config", "--null", "--name-only", "--get-regexp", `^filter\.`)
	settings = append(settings, strings.FieldsFunc(filters, func(r rune) bool { return r == 0 })...)
	// What a build or an install writes into the folder is not a change to the source.
	changes, err := git("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty", "--", ".",
		":!dist", ":!.halter", ":!target", ":!node_modules", ":!halter.yaml", ":!halter.lock")
	if err != nil || changes != "" {
		origin.Commit += Dirty
	}
	return origin
}
