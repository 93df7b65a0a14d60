package project

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
)

// A toolchain is what a sandbox needs in order to run one of the user's programs.
type toolchain struct {
	program
	// folders and bin are empty if the program belongs to the system, or if the user does not have it. An entry of
	// folders may be a single file.
	folders []string
	bin     string // the folder to put on PATH
	env     map[string]string
	rank    int // of the program's folder in the user's PATH
}

// versionManagers are granted whole, so that a project's version file can choose among their versions. The first variable
// names a manager's folder, and the second the version that the user's shell has chosen.
var versionManagers = []struct{ root, inHome, version string }{
	{"PYENV_ROOT", ".pyenv", "PYENV_VERSION"},
	{"RBENV_ROOT", ".rbenv", "RBENV_VERSION"},
	{"NVM_DIR", ".nvm", ""},
}

// locate finds the folders that hold a program and what it loads.
func (t userTools) locate(ctx context.Context, p program) toolchain {
	c, found := toolchain{program: p, env: map[string]string{}}, t.find(p.name)
	if found == "" {
		return c
	}
	c.bin = filepath.Dir(found)
	c.rank = slices.Index(t.path, c.bin)
	for _, m := range versionManagers {
		if root := t.folder(m.root, m.inHome); config.Inside(found, root) && !config.HoldsUserHome(root) {
			if c.folders, c.env[m.root] = []string{root}, root; os.Getenv(m.version) != "" {
				c.env[m.version] = os.Getenv(m.version)
			}
			return c
		}
	}
	// rustup's programs are all one file. Cargo's folder stays out, apart from bin, because it holds tokens.
	if rustup := t.folder("RUSTUP_HOME", ".rustup"); p.name == "cargo" && exists(filepath.Join(c.bin, "rustup")) && exists(rustup) {
		if c.folders, c.env["RUSTUP_HOME"] = []string{rustup}, rustup; ofSystem(c.bin) {
			c.bin = ""
		} else if c.bin == filepath.Join(t.folder("CARGO_HOME", ".cargo"), "bin") {
			c.folders = append(c.folders, c.bin)
		} else {
			c.folders = append(c.folders, t.filesOf(p, c.bin)...)
		}
		return c
	}
	target := realPath(t.behindWrapper(ctx, p, found))
	root := t.installation(p, target)
	c.folders = []string{root}
	switch prefix := filepath.Dir(c.bin); {
	case ofSystem(root) || t.distrusts(root) || config.HoldsUserHome(root) || config.HoldsUserHome(filepath.Dir(target)):
		return toolchain{program: p}
	case config.Inside(c.bin, root):
	case realPath(filepath.Join(filepath.Dir(target), p.name)) == target:
		if c.bin = filepath.Dir(target); root == target {
			c.folders = t.filesOf(p, c.bin)
		}
	case ofSystem(c.bin) || config.HoldsUserHome(c.bin):
		c.bin = ""
	// From here on, only the link has the program's name.
	case config.Inside(root, realPath(filepath.Join(prefix, "lib", "node_modules"))) && !t.holdsAnything(prefix): // npm's own folder of links
		c.folders = []string{c.bin, root}
	default:
		c.folders = []string{found, root}
	}
	if pythons := t.folder("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"); p.name == "uv" && exists(pythons) {
		c.folders, c.env["UV_PYTHON_INSTALL_DIR"] = append(c.folders, pythons), pythons
	}
	return c
}

// behindWrapper asks a program where it is, since asdf, mise and Volta put a wrapper on PATH.
func (t userTools) behindWrapper(ctx context.Context, p program, found string) string {
	var answer string
	if p.name == "go" {
		if root, err := t.output(ctx, "go", "env", "GOROOT"); err == nil && !ofSystem(realPath(found)) {
			answer = filepath.Join(root, "bin", "go")
		}
	} else if p.locate != nil {
		answer, _ = t.output(ctx, p.name, p.locate...)
	}
	if filepath.IsAbs(answer) && exists(answer) {
		return answer
	}
	return found
}

// filesOf returns a program's own files in a folder that it shares with others.
func (t userTools) filesOf(p program, dir string) (files []string) {
	for _, name := range append([]string{p.name}, p.companions...) {
		if file := filepath.Join(dir, name); exists(file) && !t.distrusts(file) {
			files = append(files, file)
		}
	}
	return files
}

// holdsAnything reports whether a folder is one that people install into, and also keep their own files in.
func (t userTools) holdsAnything(dir string) bool {
	return realPath(dir) == realPath(filepath.Join(t.home, ".local")) || config.HoldsUserHome(dir)
}

// installation returns the folder that was installed with a program. Unless there is proof of such a folder, that is
// only the program's file, since the scripts beside it may hold tokens.
func (t userTools) installation(p program, target string) string {
	if prefix, _, ok := strings.Cut(target, "/Cellar/"); ok { // Homebrew's packages load one another.
		return prefix
	} else if config.Inside(target, "/nix/store") {
		return "/nix/store"
	}
	above := filepath.Dir(filepath.Dir(target))
	if t.holdsAnything(above) {
		return target
	}
	for _, proof := range []string{p.proof, "conda-meta"} {
		if found, _ := fs.Glob(os.DirFS(above), proof); proof != "" && len(found) > 0 {
			return above
		}
	}
	return target
}

// ofSystem reports whether a path belongs to the operating system, whose place an image takes. A folder such as
// /usr/local/go does not.
func ofSystem(path string) bool {
	if rest, ok := strings.CutPrefix(path, "/usr/local/"); ok {
		first, _, _ := strings.Cut(rest, "/")
		return slices.Contains([]string{"bin", "sbin", "lib", "share"}, first)
	}
	return slices.ContainsFunc([]string{"/usr", "/bin", "/sbin", "/etc"}, func(dir string) bool { return config.Inside(path, dir) })
}
