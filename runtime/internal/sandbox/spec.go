package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
)

// DefaultImage has git, curl, gcc, make, Python and Node.js.
const DefaultImage = "docker.io/library/node:24-bookworm"

// Folders of a sandbox.
const (
	workspacePath = "/workspace"
	homePath      = "/home/user"
	outputsPath   = "/outputs"
)

// A Spec says what a sandbox runs on and what it may reach. Zero values take the defaults.
type Spec struct {
	// Owner and WorkspaceID together name the home folder and the saved output, which outlive the sandbox.
	Owner Owner
	// WorkspaceID identifies the workspace that the sandbox belongs to, even if the sandbox sees none
	// of it. It is a host folder's path or a volume's name. The default is Workspace.
	WorkspaceID string
	// Engine is the name of an engine. If Image or Runtime is set, auto never chooses bubblewrap.
	Engine, Image, Runtime string
	// ImageID is what LoadImage returned for Image. It is used if the engine has it.
	ImageID string

	// Volume is set on Kubernetes. The folders below are then paths in the volume, and WorkspaceID is its name.
	Volume *Volume
	// Workspace is the host folder shown at /workspace, or "" for none.
	Workspace string
	ReadOnly  bool // applies to Workspace
	// RealPath is Workspace without symbolic links. If it is set, the workspace also shows at its path on the host where
	// that is possible, and so does a git folder outside the workspace.
	RealPath string
	// GitCommit lets commands commit to the workspace's repository, although its git folder is protected.
	GitCommit bool
	// GitGranted is set if the profile says what git may do. Without it, the repository of a subfolder is not shown, and
	// any other git folder outside the workspace is shown without its credentials.
	GitGranted bool
	// GitConfig, if set, returns settings for git. It is called each time that the sandbox starts.
	GitConfig func(context.Context) string
	Mounts    []Mount
	// Copies are folders that the harness made. They are given to the sandbox's user, and have no protected paths.
	Copies    []Mount
	Protected files.Protected
	// Package is a folder of the host that is shown at /package. On Kubernetes it is copied to the volume once, so other
	// content needs another folder. It is read-only unless Installing is set.
	Package    string
	Installing bool
	// Empty lists paths at which commands find an empty folder in memory. A path that the sandbox needs is left as it is.
	Empty []string

	Env map[string]string
	// Path lists folders to put at the start of PATH.
	Path []string
	// Dotfiles holds the text of files to write in the home folder at each start, by their paths there.
	Dotfiles map[string]string

	Memory    int64   // 2 GiB
	CPUs      float64 // 2
	Processes int     // 1024, counting threads

	SuspendAfter time.Duration // 30 seconds
	RemoveAfter  time.Duration // an hour

	// Proxy serves one connection from the sandbox as an HTTP proxy. If it is nil, the sandbox has no network.
	Proxy func(ctx context.Context, conn net.Conn)
	// Network, if set beside Proxy, serves the programs that ignore the proxy. With GitSSH it also serves git's SSH remotes.
	Network Network
	GitSSH  bool
	// CACert holds certificates, as PEM, that programs trust beside those of the image.
	CACert []byte
}

// A Mount shows a host folder at Path.
type Mount struct {
	Host, Path string
	Writable   bool
	// Sub, if set, is a path within Host, with slashes, to show instead of Host. A tool may have created that path, so
	// links in it are refused. The protected paths of Host still apply.
	Sub string
	// KeepGit protects the repositories in Host, whatever [files.Protected.GitWrite] says.
	KeepGit bool
}

func (s Spec) withDefaults() Spec {
	s.Engine = cmp.Or(s.Engine, engine.Auto)
	if s.WorkspaceID = cmp.Or(s.WorkspaceID, s.Workspace); s.Volume != nil {
		s.WorkspaceID = s.Volume.Name
	}
	s.Memory = cmp.Or(s.Memory, 2<<30)
	s.CPUs = cmp.Or(s.CPUs, 2)
	s.Processes = cmp.Or(s.Processes, 1024)
	s.SuspendAfter = cmp.Or(s.SuspendAfter, 30*time.Second)
	s.RemoveAfter = cmp.Or(s.RemoveAfter, time.Hour)
	return s
}

func (s Spec) image() string { return cmp.Or(s.Image, DefaultImage) }

func (s Spec) needsContainer() bool { return s.Image != "" || s.ImageID != "" || s.Runtime != "" }

// key names the folders that outlive the sandbox. [Pool.Clear] finds a workspace's folders by the first half.
func (s Spec) key() string { return shortHash(s.WorkspaceID) + "-" + shortHash(s.label()) }

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// folders returns the workspace and the mounts, parents first.
func (s Spec) folders() []Mount {
	all := slices.Clone(s.Mounts)
	if s.Workspace != "" {
		all = append(all, Mount{Host: s.Workspace, Path: workspacePath, Writable: !s.ReadOnly})
	}
	slices.SortStableFunc(all, byPath)
	return all
}

// copies returns the copies that need a mount of their own, parents first. It leaves out a copy that an outer copy
// already shows with enough access, since a command could have replaced the inner folder with a link.
func (s Spec) copies() []Mount {
	return slices.DeleteFunc(slices.SortedFunc(slices.Values(s.Copies), byPath), func(m Mount) bool {
		return slices.ContainsFunc(s.Copies, func(outer Mount) bool {
			return outer != m && within(m.Path, outer.Path) && (outer.Writable || !m.Writable)
		})
	})
}

func byPath(a, b Mount) int { return cmp.Compare(a.Path, b.Path) }

// startDir is where a command starts unless it says otherwise.
func (s Spec) startDir() string {
	if paths := s.hostPaths(); len(paths) > 0 {
		return paths[0]
	}
	if s.showsWorkspace() {
		return workspacePath
	}
	return homePath
}

// showsWorkspace reports whether there is anything at /workspace.
func (s Spec) showsWorkspace() bool {
	return s.Workspace != "" || slices.ContainsFunc(s.Mounts, func(m Mount) bool { return within(m.Path, workspacePath) })
}

// reserved lists the sandbox's own folders. A mount may neither lie in one nor contain one.
var reserved = []string{"/proc", "/sys", "/dev", "/etc", "/.halter", homePath, outputsPath}

// isReserved reports whether no folder can be mounted at a path. A folder can be mounted inside /tmp.
func isReserved(name string) bool {
	return name == "/tmp" || slices.ContainsFunc(reserved, func(own string) bool { return within(name, own) || within(own, name) })
}

func (s Spec) check() error {
	if s.Memory < 0 || s.CPUs < 0 || s.Processes < 0 || s.SuspendAfter < 0 || s.RemoveAfter < 0 {
		return hint.With(errors.New("a limit of the sandbox is negative"), "correct the profile in halter.yaml")
	}
	for name, value := range s.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return fmt.Errorf("%q cannot be a variable of a sandbox", name)
		}
	}
	folders := append(s.folders(), s.Copies...)
	slices.SortStableFunc(folders, byPath)
	for i, m := range folders {
		switch {
		case !path.IsAbs(m.Path) || path.Clean(m.Path) != m.Path || strings.ContainsRune(m.Path, 0):
			return fmt.Errorf("%q is not a clean, absolute path to mount a folder at", m.Path)
		case isReserved(m.Path):
			return hint.With(fmt.Errorf("no folder can be mounted at %q, which the sandbox needs", m.Path), "grant it at another path, such as /data")
		case i > 0 && folders[i-1].Path == m.Path:
			return fmt.Errorf("two folders are to be mounted at %q", m.Path)
		case slices.ContainsFunc(s.Mounts, func(outer Mount) bool { return within(m.Path, outer.Path) }) && slices.Contains(s.Copies, m):
			return fmt.Errorf("%q lies in a host folder, and cannot show memories too", m.Path)
		case m.Host == "" || m.Sub != "" && (!filepath.IsLocal(m.Sub) || path.Clean(m.Sub) != m.Sub):
			return fmt.Errorf("the mount at %q names no folder of the host", m.Path)
		}
	}
	return nil
}

// environment returns the variables that override the image's.
func (s Spec) environment() (entries []string) {
	env := map[string]string{
		"HOME": homePath, "USER": "user", "TERM": "dumb", "GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true",
		// Images point these at folders that are read-only here.
		"GOPATH": homePath + "/go", "CARGO_HOME": homePath + "/.cargo", "NPM_CONFIG_PREFIX": homePath + "/.local",
		// An engine in a virtual machine may show the workspace as another user's.
		"GIT_CONFIG_PARAMETERS": "'safe.directory=*'",
	}
	if s.RealPath != "" { // The git folder above a workspace is a mount of its own.
		env["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"
	}
	maps.Copy(env, s.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

// within reports whether name is dir or lies in it. Both are clean and use slashes.
func within(name, dir string) bool {
	return name == dir || dir == "/" || strings.HasPrefix(name, dir) && name[len(dir)] == '/'
}

// An Owner says whose a sandbox is and what it is for.
type Owner = engine.Owner

// label returns the owner as one line of text. Its hash names stored folders, so the text must never change.
func (s Spec) label() string {
	o, purpose := s.Owner, "profile "+s.Owner.Profile
	if o.Plugin != "" {
		purpose = "plugin " + FolderName(o.Plugin+" "+o.Repository+" "+s.WorkspaceID)
	}
	return FolderName(o.Tenant) + "/" + FolderName(o.User) + ", " + purpose
}

// FolderName turns any name into a safe name for a folder. Different names get different folders,
// even where the file system ignores case.
func FolderName(name string) string {
	const longest = 32
	safe := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return -1
	}, name)
	if safe == name && len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.*s_%x", longest, safe, sum[:16])
}
