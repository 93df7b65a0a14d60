package gitcopy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/config"
)

const gitTimeout = 10 * time.Minute

// Program returns the path of the host's git. It passes over any that lies in the workspace, since a folder such as
// .venv/bin may be on the PATH, and commands can write there.
func Program(workspace string) (string, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		program, err := exec.LookPath(filepath.Join(dir, "git"))
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		realDir, _ := filepath.EvalSymlinks(dir)
		realProgram, _ := filepath.EvalSymlinks(program)
		if !config.Inside(dir, workspace) && !config.Inside(realDir, workspace) && !config.Inside(realProgram, workspace) {
			return program, nil
		}
	}
	return "", errors.New("halter finds no git on its PATH, with which to check the commits")
}

// A hostGit checks what a command made, as git checks what it fetches. It reads only the host's git folder, and it
// runs no hook and contacts no remote.
type hostGit struct {
	Program string
	Common  string
	// Partial is set for a partial clone, which lacks some objects on purpose.
	Partial bool
}

// run returns a [refusal] with git's own words if git rejects its input.
func (g hostGit) run(input []string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, g.Program, slices.Concat([]string{"--git-dir=.", "-c", "core.fsmonitor=false", "-c", "pack.writeReverseIndex=false"}, args)...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") }),
		"GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1", "GIT_REF_PARANOIA=0", "LC_ALL=C")
	if cmd.Dir = g.Common; input != nil {
		cmd.Stdin = strings.NewReader(strings.Join(input, "\n") + "\n")
	}
	out, err := cmd.Output()
	const fatal = 128
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == fatal {
		said := strings.TrimSpace(string(exit.Stderr))
		return "", refusal(fmt.Sprintf("the host's git says %.200q", said[strings.LastIndexByte(said, '\n')+1:]))
	} else if err != nil {
		return "", fmt.Errorf("the host's git failed: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// checkComplete refuses objects unless the host has them, and all that they refer to. Otherwise the host's git could
// no longer fetch or clean up once a ref or the index named one.
func (g hostGit) checkComplete(objects ...string) error {
	if len(objects) == 0 {
		return nil
	}
	args := []string{"rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"}
	if g.Partial {
		args = append(args, "--exclude-promisor-objects")
	}
	_, err := g.run(objects, args...)
	return err
}

// checkLog refuses a reflog that names a new commit which is not complete, since `git gc` would fail on it.
func (f *folder) checkLog(ours, theirs version) error {
	var added []string
	known := map[string]bool{strings.Repeat("0", 2*f.hashSize): true}
	for i, v := range []version{theirs, ours} {
		for line := range strings.Lines(string(v.data)) {
			fields := strings.SplitN(strings.ToLower(line), " ", 3)
			for _, id := range fields[:len(fields)-1] {
				if i > 0 && !known[id] && !f.checked[id] && commitID.MatchString(id) {
					added = append(added, id)
				}
				known[id] = true
			}
		}
	}
	return f.git.checkComplete(added...)
}

// checkShallow refuses a list of the commits at which history ends, if it leaves out one whose parents the host lacks.
func (f *folder) checkShallow(ours, theirs version) error {
	ends := map[string]bool{}
	for line := range strings.Lines(string(ours.data)) {
		id := strings.TrimSuffix(line, "\n")
		if ends[id] = true; len(id) != 2*f.hashSize || !commitID.MatchString(id) {
			return refusal("it is not a list of commits")
		}
	}
	deepened := slices.DeleteFunc(strings.Fields(string(theirs.data)), func(id string) bool { return ends[id] })
	if len(deepened) == 0 {
		return nil
	}
	name := "shallow_" + rand.Text()
	err := f.host.root.WriteFile(name, ours.data, 0o600)
	if err == nil {
		_, err = f.git.run(deepened, "--shallow-file", name, "rev-list", "--quiet", "--ignore-missing", "--stdin")
	}
	return cmp.Or(err, f.host.root.Remove(name))
}
