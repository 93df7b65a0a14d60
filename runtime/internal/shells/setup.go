package shells

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/memories"
	"github.com/halter/halter/runtime/internal/outbound"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/workspace"
)

// A setup holds the settings that a sandbox is created with. Changing any of them recreates the
// sandbox. Hosts are not among them: they are looked up for each connection, so granting a host does
// not end background jobs.
type setup struct {
	spec sandbox.Spec
	// mirrored holds the folders of memories and skills that the sandbox sees, and whether it may write to each.
	mirrored map[string]bool
	// packaged holds the files of the plugin's package.
	packaged map[string][]byte
	// authority is set if the sandbox must trust more certificate authorities than its image does.
	authority *outbound.Network
	caFiles   []string // of the profile
	// revealed holds the stored name of each secret whose true value takes the place of its placeholder.
	revealed map[string]string
	// digest is that of the package whose server the sandbox runs, if it runs one.
	digest string
}

func (s setup) equal(other setup) bool {
	return s.authority == other.authority && s.digest == other.digest && maps.Equal(s.mirrored, other.mirrored) && maps.EqualFunc(s.packaged, other.packaged, bytes.Equal) &&
		slices.Equal(s.caFiles, other.caFiles) && maps.Equal(s.revealed, other.revealed) && reflect.DeepEqual(s.spec, other.spec)
}

// SpecOf returns what the sandbox with a key runs on, and which folders it sees.
func SpecOf(home config.Home, set *grants.Set, key Key) (sandbox.Spec, error) {
	s, err := newSetup(home, set, key)
	return s.spec, err
}

func newSetup(home config.Home, set *grants.Set, key Key) (setup, error) {
	granted, err := networkGrants(set, key)
	if err != nil {
		return setup{}, err
	}
	w := key.Workspace
	profile, err := set.Config.Profile(w.Profile)
	if err != nil {
		return setup{}, err
	}
	s := setup{mirrored: mirrored(memories.All), spec: sandbox.Spec{
		Owner:  sandbox.Owner{Tenant: key.User.Tenant, User: key.User.Name, Profile: w.Profile},
		Engine: profile.Engine, Image: profile.Image, Runtime: profile.Runtime,
		WorkspaceID: w.Folder, Workspace: w.Folder, ReadOnly: !w.Writable(set), Protected: w.Protected(set),
		Env:    grants.WithPlaceholders(profile.Env, granted.Secrets),
		Memory: int64(profile.Memory), CPUs: profile.CPUs, Processes: profile.Processes,
		SuspendAfter: time.Duration(profile.SuspendAfter), RemoveAfter: time.Duration(profile.RemoveAfter),
	}}
	if s.spec.Volume, err = VolumeOf(home, set, w); err != nil {
		return setup{}, err
	} else if s.spec.Volume != nil {
		s.spec.WorkspaceID, s.spec.Workspace = s.spec.Volume.Name, sandbox.WorkspaceFolder
	}
	if len(granted.Secrets) > 0 || len(set.Network.CAFiles) > 0 {
		s.authority = set.Network
	}
	if key.Plugin != "" {
		p := set.Plugin(key.Plugin)
		s.revealed = granted.Revealed()
		s.mirrored, s.packaged, err = mirrored(p.Grants.Files), p.Package.Files, narrowToPlugin(home, &s.spec, p)
		if key.server != "" {
			s.fitToServer(key, p)
			s.spec.Env["NODE_USE_ENV_PROXY"] = "1" // The server then gets the reason for a denial, and nobody sees Node's warning.
		}
	} else {
		if key.User.IsLocal() { // The users of a server may not learn the names of the host's folders.
			s.spec.RealPath = w.RealPath
		}
		s.spec.GitGranted = profile.Git != ""
		s.spec.GitCommit = profile.Git == config.GitCommit && !w.Private
		s.spec.Path, s.spec.Dotfiles = slices.Clone(profile.Path), profile.Dotfiles
		if s.caFiles = profile.CAFiles; len(s.caFiles) > 0 {
			s.authority = set.Network
		}
		err = showFolders(home, &s.spec, w, profile.Files)
	}
	s.spec.ImageID = set.Lock.Images[cmp.Or(s.spec.Image, sandbox.DefaultImage)]
	return s, cmp.Or(checkPins(set, s.spec), err)
}

// checkPins refuses a sandbox that managed.yaml does not allow. A package may have chosen its image.
func checkPins(set *grants.Set, spec sandbox.Spec) error {
	if err := set.Managed.CheckPins(config.Sandbox{Engine: spec.Engine, Image: spec.Image, Runtime: spec.Runtime}); err != nil {
		return callerr.Denied(err)
	}
	return nil
}

// narrowToPlugin turns a profile's sandbox into a plugin's. The engine and the limits stay, and the
// plugin's own grants replace the rest.
func narrowToPlugin(home config.Home, spec *sandbox.Spec, p *grants.Plugin) error {
	spec.Owner.Plugin, spec.Owner.Repository = p.Name, trust.Repository(p.Source)
	folder, writable := spec.Workspace, !spec.ReadOnly
	spec.Image, spec.Workspace = cmp.Or(p.Package.Manifest.Image, spec.Image), ""
	spec.Env = onlyVariables(p.Values)
	for _, grant := range p.Grants.Files {
		m := sandbox.Mount{Path: path.Clean(grant.Path), Writable: grant.Access == plugins.Write}
		switch {
		case memories.Covers(grant):
			continue
		case grant.From == "":
			m.Host, m.Sub, m.Writable = folder, workspace.Relative(m.Path), m.Writable && writable
		case spec.Volume != nil:
			return hint.With(fmt.Errorf("the commands of %s run on Kubernetes, where the host folder at %s cannot be shown", p.Name, m.Path),
				"take the grant with from out of plugins.%s.grants.files, or use a profile with another engine", p.Name)
		default:
			var err error
			if m.Host, err = home.Resolve(grant.From); err != nil {
				return hint.With(err, "correct plugins.%s.grants.files in halter.yaml", p.Name)
			}
			spec.Protected.GitWrite = false
		}
		if m.Path == files.Workspace && grant.From == "" {
			spec.Workspace, spec.ReadOnly = m.Host, !m.Writable
		} else {
			spec.Mounts = append(spec.Mounts, m)
		}
	}
	return nil
}

// onlyVariables returns those of a plugin's values whose names can be environment variables.
func onlyVariables(values map[string]string) map[string]string {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(name, _ string) bool { return plugins.CheckSecretName(name) != nil })
	return values
}

// networkGrants returns the hosts and secrets of a sandbox.
func networkGrants(set *grants.Set, key Key) (*outbound.Grants, error) {
	if key.Plugin != "" {
		p := set.Plugin(key.Plugin)
		if p == nil || key.server != "" && processOf(p) == nil {
			return nil, fmt.Errorf("the plugin %s is no longer served", key.Plugin)
		} else if key.server != "" {
			return p.Network, nil
		}
		return p.Network, p.Need(plugins.AllowShell, "run commands")
	}
	name := key.Workspace.Profile
	profile, err := set.Config.Profile(name)
	if err != nil {
		return nil, err
	}
	if err := set.Managed.CheckProfile(profile); err != nil {
		return nil, callerr.Denied(fmt.Errorf("the sandbox profile %s: %w", name, err))
	}
	return outbound.NewGrants("the sandbox", "--sandbox "+name, profile.Grants()), nil
}

// VolumeOf returns the Kubernetes volume that holds a workspace under its profile. It returns nil if
// the workspace is a folder of this machine.
func VolumeOf(home config.Home, set *grants.Set, w workspace.Workspace) (*sandbox.Volume, error) {
	profile := set.Config.Sandboxes[w.Profile]
	if !config.EngineNamed(profile.Engine).UsesVolumes {
		return nil, nil
	}
	if w.Folder != "" && !w.Private {
		return nil, hint.With(fmt.Errorf("the sandbox profile %s is on Kubernetes, where a folder of this machine cannot be the workspace", w.Profile),
			"leave --workspace out and clone into /workspace, or use a profile with another engine")
	}
	if err := set.Managed.CheckPins(profile); err != nil {
		return nil, callerr.Denied(err)
	}
	namespace, err := namespaceOf(home, profile)
	// The name is TENANT/USER/NAME. It leaves out the home, which differs between replicas.
	name, _ := filepath.Rel(workspace.Root(home), w.Folder)
	return &sandbox.Volume{
		Namespace: namespace, Name: filepath.ToSlash(name), Class: profile.StorageClass, Size: int64(profile.StorageSize),
		Image: profile.Image, Runtime: profile.Runtime,
	}, err
}

func namespaceOf(home config.Home, profile config.Sandbox) (n sandbox.Namespace, err error) {
	if n.Name = profile.Namespace; profile.Kubeconfig != "" {
		n.Kubeconfig, err = home.Resolve(profile.Kubeconfig)
	}
	return n, hint.With(err, "correct kubeconfig in %s", home.Config)
}

// namespaces returns the Kubernetes namespaces that profiles name, each once.
func namespaces(home config.Home, set *grants.Set) (all []sandbox.Namespace) {
	for _, name := range set.Profiles() {
		if profile := set.Config.Sandboxes[name]; config.EngineNamed(profile.Engine).UsesVolumes {
			if n, err := namespaceOf(home, profile); err == nil && !slices.Contains(all, n) {
				all = append(all, n)
			}
		}
	}
	return all
}
