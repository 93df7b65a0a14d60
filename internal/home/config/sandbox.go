package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
	"github.com/halter/halter/plugins"
)

// DefaultSandbox is the profile that Bash uses unless a session names another.
const DefaultSandbox = "default"

// An Engine says what a sandbox engine can do. Ask it, and do not compare engines' names.
type Engine struct {
	Name string
	// KeepsImages is set if the engine stores container images on this machine, so that halter can
	// pull, save and load them. Bubblewrap needs no image, and the nodes of a cluster pull their own.
	KeepsImages bool
	// UsesVolumes is set if workspaces are volumes of a Kubernetes cluster, and not folders of the host.
	UsesVolumes bool
}

// engines are those that a profile may name, the default first. Each has a driver in runtime/internal/sandbox.
var engines = []Engine{
	{Name: "auto", KeepsImages: true},
	{Name: "docker", KeepsImages: true},
	{Name: "podman", KeepsImages: true},
	{Name: "bwrap"},
	{Name: "kube", UsesVolumes: true},
}

// EngineNamed returns the engine that a profile names. An unknown name gives the zero Engine.
func EngineNamed(name string) Engine {
	for _, e := range engines {
		if e.Name == name || name == "" {
			return e
		}
	}
	return Engine{}
}

// EngineNames returns the names that a profile may give as its engine.
func EngineNames() (names []string) {
	for _, e := range engines {
		names = append(names, e.Name)
	}
	return names
}

// What a profile's commands may do with the workspace's repository.
const (
	GitRead   = "read"
	GitCommit = "commit" // change refs, objects and the index, but nothing that makes the host's git run a program
	GitWrite  = "write"
)

var gitLevels = []string{GitRead, GitCommit, GitWrite}

// GitIncludes reports whether a level allows all that another does. The lowest level is "", which is the default.
func GitIncludes(level, other string) bool {
	return slices.Index(gitLevels, level) >= slices.Index(gitLevels, other)
}

// A Sandbox is a profile: what a shell runs on, and what it was granted.
type Sandbox struct {
	Engine       string            `json:"engine,omitempty"`
	Image        string            `json:"image,omitempty"`
	Runtime      string            `json:"runtime,omitempty"`
	Hosts        []string          `json:"hosts,omitempty"`
	Secrets      []plugins.Secret  `json:"secrets,omitempty"`
	Files        []plugins.Files   `json:"files,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	Workspace    plugins.Access    `json:"workspace,omitempty"`
	Git          string            `json:"git,omitempty"`
	Memory       plugins.Size      `json:"memory,omitempty"`
	CPUs         float64           `json:"cpus,omitempty"`
	Processes    int               `json:"processes,omitempty"`
	SuspendAfter plugins.Duration  `json:"suspend_after,omitempty"`
	RemoveAfter  plugins.Duration  `json:"remove_after,omitempty"`

	// Ports are those of the sandbox that show on the host's loopback.
	Ports []int `json:"ports,omitempty"`
	// SSH lists the hosts that git may reach with the user's key, or with the key in the file SSHKey.
	SSH    []string `json:"ssh,omitempty"`
	SSHKey string   `json:"ssh_key,omitempty"`

	// Projects are the folders in which the profile applies without being named.
	Projects []string `json:"projects,omitempty"`
	// Path lists folders of the sandbox to put at the start of PATH.
	Path []string `json:"path,omitempty"`
	// Dotfiles holds the text of files to write in the sandbox's home folder, by their paths there.
	Dotfiles map[string]string `json:"dotfiles,omitempty"`
	// CAFiles hold certificate authorities that commands trust, and halter itself does not.
	CAFiles []string `json:"ca_files,omitempty"`

	// These are for the engine kube.
	Kubeconfig   string       `json:"kubeconfig,omitempty"`
	Namespace    string       `json:"namespace,omitempty"`
	StorageClass string       `json:"storage_class,omitempty"`
	StorageSize  plugins.Size `json:"storage_size,omitempty"`
}

// Grants returns the hosts, host folders and secrets of the profile.
func (s Sandbox) Grants() plugins.Capabilities {
	return plugins.Capabilities{Hosts: s.Hosts, Files: s.Files, Secrets: s.Secrets}
}

// ErrRevealToShell refuses the true value of a secret for a sandbox profile.
var ErrRevealToShell = hint.With(errors.New("a sandbox profile cannot hold a secret's true value, since a model writes its commands and could read it"),
	"make the command a shell tool of a plugin, and reveal the secret to that plugin")

func (s Sandbox) check(name string) error {
	const leastMemory = plugins.Size(16 << 20)
	if plugins.CheckName(name) != nil {
		return fmt.Errorf("%q is not a name of letters, digits, - and _", name)
	}
	for variable, value := range s.Env {
		if variable == "" || strings.ContainsAny(variable, "=\x00") || strings.ContainsRune(value, 0) {
			return yamlfile.At(fmt.Errorf("%q cannot be a variable", variable), "env.%s", variable)
		}
	}
	if i := slices.IndexFunc(s.Secrets, func(secret plugins.Secret) bool { return secret.Reveal }); i >= 0 {
		return yamlfile.At(ErrRevealToShell, "secrets[%d].reveal", i)
	}
	switch {
	case s.Memory != 0 && s.Memory < leastMemory:
		return yamlfile.At(fmt.Errorf("%v is less than the least, %v", s.Memory, leastMemory), "memory")
	case s.CPUs < 0:
		return yamlfile.At(fmt.Errorf("%v is negative", s.CPUs), "cpus")
	case s.Processes < 0:
		return yamlfile.At(fmt.Errorf("%v is negative", s.Processes), "processes")
	}
	return cmp.Or(
		oneOf("engine", s.Engine, EngineNames()...),
		s.checkKube(),
		s.CheckNetwork(),
		s.checkProject(),
		oneOf("workspace", string(s.Workspace), "read", "write"),
		oneOf("git", s.Git, gitLevels...),
		yamlfile.CheckList("files", s.Files, s.checkFolder),
		s.Grants().Check(),
	)
}

func (s Sandbox) checkFolder(grant plugins.Files) error {
	switch first, _, _ := strings.Cut(strings.TrimPrefix(grant.Path, "/"), "/"); {
	case grant.From == "" || first == "workspace" || first == "memories" || first == "skills":
		return hint.With(errors.New("a sandbox is granted folders of the host, outside /workspace, /memories and /skills"),
			"name a host folder; to make the workspace read-only, set `workspace: read` in the profile")
	case EngineNamed(s.Engine).UsesVolumes:
		return hint.With(errors.New("a sandbox on Kubernetes cannot see a folder of this machine"), "put the files in the profile's image")
	}
	return nil
}

// kubeName matches the name of a Kubernetes object. A namespace's name must also have no dots.
var kubeName = lazyregexp.New(`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`)

func (s Sandbox) checkKube() error {
	const leastStorage = plugins.Size(64 << 20)
	switch {
	case !EngineNamed(s.Engine).UsesVolumes && (s.Kubeconfig+s.Namespace+s.StorageClass != "" || s.StorageSize != 0):
		return hint.With(errors.New("kubeconfig, namespace, storage_class and storage_size are for Kubernetes"), "set engine: kube, or leave them out")
	case s.Namespace != "" && (!kubeName.MatchString(s.Namespace) || strings.Contains(s.Namespace, ".") || len(s.Namespace) > 63):
		return yamlfile.At(fmt.Errorf("%.80q cannot be the name of a namespace", s.Namespace), "namespace")
	case s.StorageClass != "" && !kubeName.MatchString(s.StorageClass):
		return yamlfile.At(fmt.Errorf("%.80q cannot be the name of a storage class", s.StorageClass), "storage_class")
	case s.StorageSize != 0 && s.StorageSize < leastStorage:
		return yamlfile.At(fmt.Errorf("%v is less than the least, %v", s.StorageSize, leastStorage), "storage_size")
	}
	return nil
}

func oneOf(key, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return yamlfile.At(fmt.Errorf("%q is not one of %s", value, strings.Join(choices, ", ")), "%s", key)
}

// ProfileNames returns the default sandbox profile and those of halter.yaml, sorted.
func (c *Config) ProfileNames() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq([]string{DefaultSandbox}, maps.Keys(c.Sandboxes)))))
}

// Profile returns the sandbox profile of that name. The default one exists without an entry.
func (c *Config) Profile(name string) (Sandbox, error) {
	profile, ok := c.Sandboxes[name]
	if ok || name == DefaultSandbox {
		return profile, nil
	}
	next := suggest.Or(name, c.ProfileNames(), "add it under sandboxes in halter.yaml")
	return profile, hint.With(fmt.Errorf("there is no sandbox profile %.60q", name), "%s", next)
}
