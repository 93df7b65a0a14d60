package access

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/memories"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/shells"
	"github.com/halter/halter/runtime/internal/workspace"
)

// Files returns the folders that the plugin was granted.
func (a *Access) Files() (*files.Tree, error) { return a.tree(a.Plugin.Grants.Files) }

// BuiltinFiles returns what the built-in file tools see: the workspace, memories, skills and the saved output of Bash.
func (a *Access) BuiltinFiles() (*files.Tree, error) {
	return a.tree(slices.Concat(memories.All, []plugins.Files{{Path: files.Workspace, Access: plugins.Write}}), a.outputsMount()...)
}

// tree returns the given mounts together with those that some grants show.
func (a *Access) tree(granted []plugins.Files, mounts ...files.Mount) (*files.Tree, error) {
	for _, grant := range granted {
		if writableAnyway(grant, granted) { // As a mount of its own, it could not be renamed or replaced.
			continue
		}
		if a.ReadOnly {
			grant.Access = plugins.Read
		}
		if memories.Covers(grant) {
			mounts = append(mounts, a.memories().Mounts(path.Clean(grant.Path), grant.Access == plugins.Write)...)
			continue
		}
		m, err := a.mount(grant)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, m)
		if w := a.Workspace; grant.From == "" && w.RealPath != "" && w.RealPath != w.Folder { // The shell shows this path.
			m.Alias = filepath.Join(w.RealPath, m.Sub)
			mounts = append(mounts, m)
		}
	}
	return files.NewTree(mounts...), nil
}

// writableAnyway reports whether a grant to write in the workspace adds nothing to the innermost other grants around it.
func writableAnyway(grant plugins.Files, all []plugins.Files) bool {
	writesWorkspace := func(f plugins.Files) bool {
		return f.From == "" && f.Access == plugins.Write && memoryfile.Within(path.Clean(f.Path), files.Workspace)
	}
	writable, longest := false, 0
	for _, other := range all {
		folder := path.Clean(other.Path)
		if other != grant && memoryfile.Within(path.Clean(grant.Path), folder) && len(folder) >= longest {
			writable, longest = writesWorkspace(other) && (writable || len(folder) > longest), len(folder)
		}
	}
	return writable && longest < len(path.Clean(grant.Path)) && writesWorkspace(grant)
}

func (a *Access) memories() *memories.FS {
	if a.memoryFS == nil {
		a.memoryFS = &memories.FS{View: a.View(a.Tool, &a.Consent), Hold: a.Hold}
		if a.Plugin != nil {
			a.memoryFS.Seen = memories.PluginVersions(&a.Session.Seen, a.Plugin.Name)
		}
		a.opened = append(a.opened, a.memoryFS)
	}
	return a.memoryFS
}

// mount opens the folder that a grant shows. It stays open until the call ends.
func (a *Access) mount(grant plugins.Files) (files.Mount, error) {
	m := files.Mount{Path: path.Clean(grant.Path), Writable: grant.Access == plugins.Write}
	folder, protected := a.Workspace.Folder, a.Workspace.Protected(a.Rights.Set)
	var err error
	if grant.From != "" {
		folder, err = a.Home.Resolve(grant.From)
		protected.GitWrite = false
		m.Alias = folder
	} else {
		m.Sub, m.Writable = workspace.Relative(m.Path), m.Writable && a.Workspace.Writable(a.Rights.Set)
		if lease, err := a.lease(); err != nil {
			return m, err
		} else if lease != nil {
			m.FS = lease.Workspace(protected)
			return m, nil
		}
		m.Alias, err = filepath.Join(folder, m.Sub), a.Workspace.Ensure()
	}
	if err != nil {
		return m, err
	}
	dir, err := files.OpenDir(folder, protected)
	if err != nil {
		return m, fmt.Errorf("cannot open %s: %w", m.Path, err)
	}
	a.opened, m.FS = append(a.opened, dir), dir
	return m, nil
}

// outputsMount returns the mount for the folder in which Bash saves long output, if Bash can run at all.
func (a *Access) outputsMount() []files.Mount {
	spec, err := shells.SpecOf(a.Home, a.Rights.Set, a.shellKey())
	if err != nil {
		return nil
	}
	if lease, _ := a.lease(); lease != nil {
		folder, path := lease.Outputs(spec)
		return []files.Mount{{Path: path, FS: folder}}
	}
	folder, path := a.Shells.Pool.Sandbox(spec).Outputs()
	m, err := a.mount(plugins.Files{Path: path, From: folder, Access: plugins.Read})
	if err != nil {
		return nil
	}
	return []files.Mount{m}
}

// lease returns the call's hold on the Kubernetes volume of its workspace, or nil if there is no volume.
func (a *Access) lease() (*sandbox.Lease, error) {
	volume, err := shells.VolumeOf(a.Home, a.Rights.Set, a.Workspace)
	if volume == nil || err != nil {
		return nil, err
	}
	if a.volume == nil {
		a.volume = a.Shells.Pool.Lease(*volume)
		a.opened = append(a.opened, a.volume)
	}
	return a.volume, nil
}

// VolumeFailure says why the workspace's volume could not be opened or was lost. It is nil if neither happened.
func (a *Access) VolumeFailure() error { return a.volume.Failure() }

// UseFile notes one use of a path by the plugin. If the use was denied, it returns the denial together
// with the command that would lift it.
func (a *Access) UseFile(use files.Access) error {
	d, denied := errors.AsType[*files.Denial](use.Denied)
	if !denied {
		if a.Used.AddPath(use.Path); !use.Write {
			a.NotePrivateRead(context.Background())
		}
		return nil
	}
	denial := callerr.Deny(a.cureFor(d), "%s %w", a.Plugin.Name, d)
	a.Used.AddDenial(denial)
	return denial
}

func (a *Access) cureFor(d *files.Denial) string {
	mode := plugins.Read
	if d.Write {
		mode = plugins.Write
	}
	switch inside := memoryfile.Within(d.Path, files.Workspace); {
	case d.Reason != files.NotGranted && d.Reason != files.ReadOnly:
		return "no grant lifts this"
	case d.Write && a.ReadOnly:
		return "the tool is declared read-only, so " + readOnlyCure
	case inside && d.Write && !a.Workspace.Writable(a.Rights.Set):
		return "the sandbox profile makes the workspace read-only"
	case d.Path == "/":
		return "use a path in /workspace"
	case strings.Contains(d.Path, "=/") || printable.Line(d.Path) != d.Path:
		// --files would read the first as DIR=PATH, and the second has characters that cannot be printed.
		return fmt.Sprintf("a command cannot name this path, so add it under plugins.%s.grants.files in halter.yaml", a.Plugin.Name)
	}
	if host, shown, ok := a.hostFolder(d.Path); ok {
		if !a.isLocalUser() {
			host = "DIR"
		}
		return fmt.Sprintf("a host folder is granted whole: halter grant %s --files %s=%s", a.Plugin.Name, printable.Word(host), printable.Word(shown+":"+string(mode)))
	} else if d.Write && memoryfile.Within(d.Path, files.Workspace) && a.namedAfterWritableFile(d.Path) {
		return fmt.Sprintf("if it saves through a temporary file, it needs the whole folder: halter grant %s --files %s", a.Plugin.Name, printable.Word(path.Dir(d.Path)+":write"))
	} else if memoryfile.Within(d.Path, files.Workspace) || memoryfile.Under(d.Path) != nil {
		return fmt.Sprintf("halter grant %s --files %s", a.Plugin.Name, printable.Word(d.Path+":"+string(mode)))
	}
	folder := path.Dir(d.Path)
	if folder == "/" { // No folder can be shown as the root.
		folder = d.Path
	}
	return fmt.Sprintf("use a path in /workspace, or show a host folder there: halter grant %s --files DIR=%s", a.Plugin.Name, printable.Word(folder+":"+string(mode)))
}

// namedAfterWritableFile reports whether a path looks like the temporary copy of a file that the plugin may write, such as
// notes.txt.5f3a.tmp or .notes.txt.1234. Such a name changes at each save, so a grant for it would not help.
func (a *Access) namedAfterWritableFile(name string) bool {
	return slices.ContainsFunc(a.Plugin.Grants.Files, func(grant plugins.Files) bool {
		folder, file := path.Split(path.Clean(grant.Path))
		suffix, ok := strings.CutPrefix(name, folder+file+".")
		if !ok {
			suffix, ok = strings.CutPrefix(name, folder+"."+file+".")
		}
		return ok && grant.Access == plugins.Write && !strings.Contains(suffix, "/") && strings.ContainsAny(suffix, "0123456789")
	})
}

// isLocalUser reports whether the caller may be told the names of the host's folders. The users of a server may not.
func (a *Access) isLocalUser() bool {
	return a.Rights.Caller.IsLocal()
}

// hostFolder returns the folder that holds a path, on the host and as the plugin sees it. It reports false unless the
// innermost grant around the path shows a host folder.
func (a *Access) hostFolder(name string) (host, shown string, ok bool) {
	var around plugins.Files
	for _, grant := range a.Plugin.Grants.Files {
		if grant.Path = path.Clean(grant.Path); memoryfile.Within(name, grant.Path) && len(grant.Path) > len(around.Path) {
			around = grant
		}
	}
	if shown = name; name != around.Path {
		shown = path.Dir(name)
	}
	host, err := a.Home.Resolve(around.From)
	return filepath.Join(host, strings.TrimPrefix(shown, around.Path)), shown, around.From != "" && err == nil
}

// FinishFiles stores the memories that the plugin still has open, and returns its changes to memories that failed.
func (a *Access) FinishFiles() (failures []error) {
	if a.memoryFS != nil {
		failures = a.memoryFS.Finish()
	}
	for _, failure := range failures {
		if memories.IsDenial(failure) {
			a.Used.AddDenial(failure)
		}
	}
	return failures
}
