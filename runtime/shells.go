package runtime

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/trust"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/mirror"
	"github.com/halter/halter/runtime/internal/sandbox"
)

// A shellID says whose sandbox it is: one user's in one workspace, for Bash or for one plugin.
type shellID struct {
	place
	user
	// roles decide what a sandbox's copy of the skills holds, and who may store its changes.
	roles, plugin string
}

// A shell is a sandbox with the calls that are using it.
type shell struct {
	*sandbox.Sandbox
	id     shellID
	shape  shape
	mirror *mirror.Mirror // nil if it sees no memories or skills

	mu    sync.Mutex
	calls []*call
	// credential and used are those of the last call.
	credential string
	used       time.Time
	closed     bool
}

// Close lets the calls in flight finish.
func (sh *shell) Close() {
	sh.Sandbox.Close()
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.closed = true
	sh.closeMirrorIfDone()
}

func (sh *shell) closeMirrorIfDone() {
	if sh.closed && len(sh.calls) == 0 && sh.mirror != nil {
		sh.mirror.Close()
	}
}

// close is for a harness that has no call in flight.
func (s *shells) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sh := range s.all {
		sh.Close()
	}
}

func (sh *shell) sender() sender {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	return sender{sh.id.user, sh.credential, sh.id.workspace, cmp.Or(sh.id.plugin, bashName), sh.sawAFile}
}

// A shape is what a sandbox has to be replaced for. Hosts are not in it: they are looked up for
// each connection, so a grant takes effect without ending background jobs.
type shape struct {
	spec sandbox.Spec
	// mirrored holds the folders of memories and skills, and whether each may be written.
	mirrored map[string]bool
	// authority is set if the sandbox has to trust more than its image does.
	authority *network
}

// shells holds a harness's sandboxes. They follow the newest catalog, whichever one a call began with.
type shells struct {
	mu     sync.Mutex
	latest *catalog
	all    map[shellID]*shell
	routes map[*route]struct{}
}

func (h *Harness) newPool() *sandbox.Pool {
	return sandbox.NewPool(sandbox.Options{
		Shim: h.options.Shim, Dir: filepath.Join(h.home.Data, "sandboxes"), Cache: filepath.Join(h.home.Cache, "shim"), Log: h.log,
		Namespaces: func() []sandbox.Namespace { return h.namespaces(h.shells.newest()) },
		Offline:    func() bool { c := h.shells.newest(); return c.Config.Offline || c.managed.Offline },
		Scrub:      func(r io.Reader) io.Reader { return h.shells.newest().network.gateway.Scrubber().Reader(r) },
	})
}

func (s *shells) newest() *catalog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// updateShells closes the sandboxes and the connections that next does not grant as they are.
func (h *Harness) updateShells(next *catalog) {
	s := &h.shells
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = next
	maps.DeleteFunc(s.all, func(id shellID, sh *shell) bool {
		shape, err := h.shapeOf(next, id)
		stale := err != nil || shape.authority != sh.shape.authority || !maps.Equal(shape.mirrored, sh.shape.mirrored) || !reflect.DeepEqual(shape.spec, sh.shape.spec)
		if stale {
			sh.Close()
		}
		return stale
	})
	for r := range s.routes {
		if !r.holdsIn(next) {
			r.cancel()
		}
	}
}

func (c *call) shellID() shellID {
	id := shellID{place: c.place(), user: c.session.user(), roles: strings.Join(c.session.options.Roles, ",")}
	if c.endpoint.plugin != nil {
		id.plugin = c.endpoint.plugin.name
	}
	return id
}

// enterShell returns the sandbox for Bash, or for the call's plugin, and starts nothing. Until the
// call leaves, what the sandbox reaches counts as its doing.
func (c *call) enterShell() (*shell, error) {
	h, id := c.session.harness, c.shellID()
	h.shells.mu.Lock()
	defer h.shells.mu.Unlock()
	sh := h.shells.all[id]
	if sh == nil {
		shape, err := h.shapeOf(h.shells.latest, id)
		if err != nil {
			return nil, err
		} else if err := h.shells.makeRoom(id.user, c.session.rights(c.catalog).Sandboxes); err != nil {
			return nil, err
		}
		sh = &shell{id: id, shape: shape}
		shape.spec.Proxy = h.proxyFor(sh)
		h.attachMirror(sh, &shape.spec)
		if shape.spec.CACert, err = h.certificates(shape.authority); err != nil {
			return nil, err
		}
		sh.Sandbox, h.shells.all[id] = h.pool.Sandbox(shape.spec), sh
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.calls, sh.credential, sh.used = append(sh.calls, c), c.session.options.Credential, time.Now()
	return sh, nil
}

// certificates returns the gateway's authority, and those of ca_files, since a command itself checks
// a host that has no secret. Such a file may also hold a key, which stays out.
func (h *Harness) certificates(n *network) ([]byte, error) {
	const largest = 4 << 20
	if n == nil {
		return nil, nil
	}
	all := slices.Clone(n.gateway.CACert())
	for _, name := range n.caFiles {
		text, err := h.home.ReadText(name, largest)
		if err != nil {
			return nil, hint.With(err, "mend ca_files in %s", h.home.Config)
		}
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				all = append(all, pem.EncodeToMemory(block)...)
			}
		}
	}
	return all, nil
}

func (sh *shell) leave(c *call) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.calls = slices.DeleteFunc(sh.calls, func(other *call) bool { return other == c })
	sh.closeMirrorIfDone()
}

// makeRoom closes a user's least recently used sandbox, if they have as many as they may. No limit is 0.
func (s *shells) makeRoom(u user, limit int) error {
	var oldest *shell
	theirs := 0
	for id, sh := range s.all {
		if id.user == u {
			sh.mu.Lock()
			if theirs++; len(sh.calls) == 0 && (oldest == nil || sh.used.Before(oldest.used)) {
				oldest = sh
			}
			sh.mu.Unlock()
		}
	}
	if limit == 0 || theirs < limit {
		return nil
	} else if oldest == nil {
		return hint.With(fmt.Errorf("the command did not run: this user has commands running in %d sandboxes, which is the limit", theirs), "wait for one to end")
	}
	oldest.Close()
	delete(s.all, oldest.id)
	return nil
}

// grantsOf returns the hosts and secrets of a sandbox.
func (c *catalog) grantsOf(id shellID) (*networkGrants, error) {
	if id.plugin != "" {
		p := c.plugin(id.plugin)
		if p == nil {
			return nil, fmt.Errorf("the plugin %s is no longer served", id.plugin)
		}
		return p.network, p.need(plugins.AllowShell, "run commands")
	}
	profile, err := c.Config.Profile(id.profile)
	if err != nil {
		return nil, err
	}
	if err := c.managed.CheckGrants(profile.Grants()); err != nil {
		return nil, denied{fmt.Errorf("the sandbox profile %s: %w", id.profile, err)}
	}
	return newNetworkGrants("the sandbox", "--sandbox "+id.profile, profile.Grants()), nil
}

func (h *Harness) shapeOf(c *catalog, id shellID) (shape, error) {
	granted, err := c.grantsOf(id)
	if err != nil {
		return shape{}, err
	}
	profile, err := c.Config.Profile(id.profile)
	if err != nil {
		return shape{}, err
	}
	s := shape{spec: sandbox.Spec{
		Owner:  fmt.Sprintf("%s/%s, profile %s", folderName(id.tenant), folderName(id.name), id.profile),
		Engine: profile.Engine, Image: profile.Image, Runtime: profile.Runtime,
		Place: id.folder, Workspace: id.folder, ReadOnly: !id.writable(c), Protected: id.protected(c),
		Env:    withPlaceholders(profile.Env, granted.secrets),
		Memory: int64(profile.Memory), CPUs: profile.CPUs, Processes: profile.Processes,
		SuspendAfter: time.Duration(profile.SuspendAfter), RemoveAfter: time.Duration(profile.RemoveAfter),
	}}
	if s.spec.Volume, err = h.volumeOf(c, id.place); err != nil {
		return shape{}, err
	} else if s.spec.Volume != nil {
		s.spec.Place, s.spec.Workspace = s.spec.Volume.Name, sandbox.WorkspaceFolder
	}
	if len(granted.secrets) > 0 || len(c.network.caFiles) > 0 {
		s.authority = c.network
	}
	if s.mirrored = mirrored(allMemories); id.plugin != "" {
		s.mirrored = mirrored(c.plugin(id.plugin).Grants.Files)
		err = h.narrowToPlugin(&s.spec, id, c.plugin(id.plugin))
	}
	s.spec.ImageID = c.Lock.Images[cmp.Or(s.spec.Image, sandbox.DefaultImage)]
	return s, err
}

// narrowToPlugin turns a profile's sandbox into a plugin's, which keeps only its engine and its limits.
func (h *Harness) narrowToPlugin(spec *sandbox.Spec, id shellID, p *plugin) error {
	// The owner names the home folder, which neither another workspace nor another package may inherit.
	spec.Owner = fmt.Sprintf("%s/%s, plugin %s", folderName(id.tenant), folderName(id.name), folderName(p.name+" "+trust.Repository(p.Source)+" "+spec.Place))
	workspace := spec.Workspace
	spec.Image, spec.Workspace = cmp.Or(p.pkg.Manifest.Image, spec.Image), ""
	spec.Env = maps.Clone(p.key.config)
	maps.DeleteFunc(spec.Env, func(name, _ string) bool { return plugins.CheckSecretName(name) != nil })
	workspaceWritable := !spec.ReadOnly
	for _, grant := range p.Grants.Files {
		if inDatabase(grant) {
			continue
		}
		m := sandbox.Mount{Path: path.Clean(grant.Path), Writable: grant.Access == plugins.Write}
		if grant.From != "" && spec.Volume != nil {
			return hint.With(fmt.Errorf("the commands of %s run on Kubernetes, where the host folder at %s cannot be shown", p.name, m.Path),
				"take the grant with from out of plugins.%s.grants.files, or use a profile with another engine", p.name)
		}
		if grant.From != "" {
			var err error
			if m.Host, err = h.home.Resolve(grant.From); err != nil {
				return hint.With(err, "correct plugins.%s.grants.files in halter.yaml", p.name)
			}
			spec.Protected.GitWrite = false
		} else {
			m.Host, m.Sub, m.Writable = workspace, inWorkspace(m.Path), m.Writable && workspaceWritable
		}
		if m.Path == files.Workspace && grant.From == "" {
			spec.Workspace, spec.ReadOnly = m.Host, !m.Writable
		} else {
			spec.Mounts = append(spec.Mounts, m)
		}
	}
	return nil
}

// inWorkspace returns a path under /workspace without that beginning.
func inWorkspace(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, files.Workspace), "/")
}
