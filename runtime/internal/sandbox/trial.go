package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/files"
)

// settleTime is how long a trial waits for Docker Desktop, which may drop a mount about a second after the start.
const settleTime = 2 * time.Second

// Try is Probe, but it also starts a sandbox on a small workspace of its own, checks that the mounts work, and removes
// both. It starts no sandbox if that would take pulling an image or making a volume.
func (p *Pool) Try(ctx context.Context, spec Spec) (Report, error) {
	report, err := p.Probe(ctx, spec)
	if err != nil || report.Pull || spec.Volume != nil {
		return report, err
	} else if _, err := p.shimProgram(report.arch); err != nil {
		report.Warnings = append(report.Warnings, "no sandbox was started: "+err.Error())
		return report, nil
	}
	parent := filepath.Join(p.options.Dir, "trials")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return report, err
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return report, err
	}
	defer func() { _, _ = p.Clear(context.WithoutCancel(ctx), dir), files.RemoveAll(dir) }() // At worst, a few small files stay behind.
	spec.WorkspaceID, spec.Workspace, spec.RealPath, spec.ReadOnly, spec.Mounts = dir, dir, "", false, nil
	t := trial{p.Sandbox(spec), dir}
	if err := cmp.Or(t.write(".mcp.json", "kept"), t.write("note", "old"), giveTo(userFor(nil), dir)); err != nil {
		return report, err
	}
	warning, err := t.check(ctx, report.desktop)
	if warning != "" {
		report.Warnings = append(report.Warnings, warning)
	}
	return report, err
}

// A trial is a sandbox whose workspace has a plain file and a protected one. Its scripts use only what is built into sh.
type trial struct {
	sandbox *Sandbox
	dir     string
}

func (t trial) check(ctx context.Context, desktop bool) (warning string, err error) {
	first, exit, err := t.run(ctx, `read -r text <note; echo "$text"; true >made; exit 0`)
	switch _, unmade := os.Lstat(filepath.Join(t.dir, "made")); {
	case err != nil:
		return "", err
	case exit.Code != 0: // A plugin's commands may need no shell.
		return fmt.Sprintf("it starts, but its shell ends with status %d, so Bash will fail: %.200s", exit.Code, strings.TrimSpace(first+strings.Join(exit.Notes, " "))), nil
	case first != "old" || unmade != nil:
		return "", hint.With(fmt.Errorf("commands cannot read and write a workspace in %s: %.200q", filepath.Dir(t.dir), first),
			"if the engine runs in a virtual machine, share your home folder and your projects with it, writable")
	}
	if err := t.write("note", "new"); err != nil {
		return "", err
	}
	if desktop {
		select {
		case <-ctx.Done():
		case <-time.After(settleTime):
		}
	}
	second, exit, err := t.run(ctx, `{ echo changed >.mcp.json; } 2>/dev/null; read -r text <note; echo "$text"`)
	switch kept, _ := os.ReadFile(filepath.Join(t.dir, ".mcp.json")); {
	case err != nil:
		return "", err
	case string(kept) != "kept\n":
		return "", hint.With(errors.New("a command could change a protected path"), "update the engine, or name another in the profile")
	case len(exit.Notes) > 0:
		return "", hint.With(fmt.Errorf("the sandbox did not last from one command to the next. %s", exit.Notes[0]), "update the engine, or name another in the profile")
	case second != "new":
		return "commands still see a file's old content after you change it in place; in Docker Desktop, choose another virtual machine manager", nil
	}
	return "", nil
}

func (t trial) write(name, line string) error {
	return writeOpenFile(filepath.Join(t.dir, name), line+"\n")
}

func (t trial) run(ctx context.Context, script string) (output string, exit Exit, err error) {
	var out strings.Builder
	exit, err = t.sandbox.Run(ctx, Command{Argv: []string{"sh", "-c", script}, Stdout: &out, Stderr: &out})
	return strings.TrimSpace(out.String()), exit, err
}
