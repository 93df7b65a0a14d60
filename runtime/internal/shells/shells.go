// Package shells decides which sandbox belongs to whom, and what each sandbox is granted.
//
// Each user has one sandbox for Bash in each workspace, and one more for each plugin that runs
// commands or is a server. Package sandbox starts and stops them. This package replaces a sandbox when its settings
// change, serves its network connections, and keeps its copy of memories up to date.
package shells

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/outbound"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/workspace"
)

// Options configure [Shells].
type Options struct {
	Home config.Home
	// Shim returns the program that is PID 1 in a sandbox, built for an architecture.
	Shim   func(goarch string) ([]byte, error)
	Log    *slog.Logger
	Issuer *outbound.Issuer
	// Audit gets the records of what background jobs reach, and Credentials completes them.
	Audit       *audit.Queue
	Credentials *audit.Credentials
	// Refresh reads the config again if its files have changed, and then calls [Shells.Update].
	Refresh func() error
}

// Shells holds the sandboxes of one harness. They follow the newest grants, even while a call that
// began under older ones is still running.
type Shells struct {
	Pool    *sandbox.Pool
	options Options

	mu          sync.Mutex
	newest      *grants.Set
	all         map[Key]*shell
	connections map[*connection]struct{}
	// endedJobs holds a note for the next sandbox of each key whose background jobs were ended.
	endedJobs map[Key]string
}

// A Key says whose sandbox it is, and what it is for.
type Key struct {
	User      identity.User
	Workspace workspace.Workspace
	// Roles decide which skills the sandbox sees, and whether it may change shared memories.
	Roles string
	// Plugin is empty for the sandbox of Bash.
	Plugin string
	// server tells apart the sandboxes of a plugin's servers, since each has its own. It is empty for any other sandbox.
	server string
}

// KeyOf returns the key of a caller's sandbox for a plugin, or for Bash if the plugin is nil.
func KeyOf(caller identity.Caller, w workspace.Workspace, p *grants.Plugin) Key {
	key := Key{User: caller.User, Workspace: w, Roles: strings.Join(caller.Roles, ",")}
	if p != nil {
		key.Plugin = p.Name
	}
	return key
}

// New returns shells that have no sandbox yet.
func New(options Options, set *grants.Set) *Shells {
	s := &Shells{options: options, newest: set, all: map[Key]*shell{}, connections: map[*connection]struct{}{}, endedJobs: map[Key]string{}}
	s.Pool = sandbox.NewPool(sandbox.Options{
		Shim: options.Shim, Dir: filepath.Join(options.Home.Data, "sandboxes"), Cache: filepath.Join(options.Home.Cache, "shim"), Log: options.Log,
		Namespaces: func() []sandbox.Namespace { return namespaces(options.Home, s.Newest()) },
		Offline:    func() bool { set := s.Newest(); return set.Config.Offline || set.Managed.Offline },
		Scrub:      func(r io.Reader) io.Reader { return s.Newest().Scrubber().Reader(r) },
	})
	return s
}

// Newest returns the grants that the sandboxes follow.
func (s *Shells) Newest() *grants.Set {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest
}

// Update switches to new grants. It closes each sandbox whose setup they change, and each connection
// that they no longer allow.
func (s *Shells) Update(next *grants.Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.newest = next
	s.closeWhere(func(sh *shell) bool {
		now, err := newSetup(s.options.Home, next, sh.key)
		if err == nil && now.equal(sh.setup) {
			sh.SetPorts(portsOf(next, sh.key))
			return false
		}
		s.noteEndedJobs(sh, "its profile or its grants changed")
		return true
	})
	for r := range s.connections {
		if !r.allowedBy(next) {
			r.cancel()
		}
	}
}

// noteEndedJobs makes the next result say why the background jobs of a sandbox that is about to be closed are gone. The
// caller holds the lock.
func (s *Shells) noteEndedJobs(sh *shell, why string) {
	if sh.Jobs() > 0 {
		s.endedJobs[sh.key] = "This is a new sandbox, because " + why + ". Its background jobs were ended and /tmp is gone; other files are kept."
	}
}

// closeWhere closes and forgets some of the sandboxes. The caller holds the lock.
func (s *Shells) closeWhere(chosen func(*shell) bool) {
	for key, sh := range s.all {
		if chosen(sh) {
			sh.close()
			delete(s.all, key)
		}
	}
}

// Close ends every sandbox. No call may be running.
func (s *Shells) Close() {
	s.Pool.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeWhere(func(*shell) bool { return true })
}

// Suspend pauses those of a user's sandboxes in a folder that have nothing running.
func (s *Shells) Suspend(user identity.User, folder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, sh := range s.all {
		if key.User == user && key.Workspace.Folder == folder {
			sh.Suspend()
		}
	}
}

// RemoveWorkspace deletes a private workspace, with its sandboxes and their files, under every profile.
func (s *Shells) RemoveWorkspace(ctx context.Context, set *grants.Set, w workspace.Workspace) error {
	s.mu.Lock()
	s.closeWhere(func(sh *shell) bool { return sh.key.Workspace.Folder == w.Folder })
	s.mu.Unlock()
	failed := s.Pool.Clear(ctx, w.Folder)
	if failed == nil {
		failed = files.RemoveAll(w.Folder)
	}
	var done []sandbox.Namespace
	for _, w.Profile = range set.Profiles() {
		volume, err := VolumeOf(s.options.Home, set, w)
		if volume != nil && !slices.Contains(done, volume.Namespace) && err == nil {
			done, err = append(done, volume.Namespace), s.Pool.RemoveVolume(ctx, *volume)
		}
		failed = errors.Join(failed, err)
	}
	return failed
}

// enter returns the sandbox for a call, without starting it. Until the call leaves, whatever the
// sandbox reaches is recorded for that call.
func (s *Shells) enter(c *Call, held trueValues) (*shell, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sh := s.all[c.Key]; sh != nil && !maps.Equal(sh.values, held.values) {
		s.closeWhere(func(other *shell) bool { return other == sh })
	}
	sh := s.all[c.Key]
	if sh == nil {
		setup, err := newSetup(s.options.Home, s.newest, c.Key)
		if err != nil {
			return nil, err
		} else if !maps.Equal(setup.revealed, held.stored) || setup.digest != c.digest { // The config has changed since the call read it.
			return nil, sandbox.ErrClosed
		} else if err := s.makeRoom(c.Key.User, c.Rights.Role.Sandboxes); err != nil {
			return nil, err
		} else if err := markWritableGit(s.options.Home, c.Key.Workspace, setup.spec); err != nil {
			return nil, err
		}
		sh = &shell{key: c.Key, setup: setup, values: held.values}
		spec := setup.spec
		spec.Package, spec.Env = c.tree, maps.Clone(spec.Env)
		maps.Copy(spec.Env, held.values)
		spec.Proxy, spec.Network, spec.GitSSH = network{s, sh}.serveProxy, network{s, sh}, c.Key.Plugin == ""
		if c.Key.Plugin == "" {
			spec.GitConfig = func(ctx context.Context) string { return s.gitConfig(ctx, sh.key, setup.spec) }
		}
		sh.attachMirror(s.options.Home, &spec)
		if setup.authority != nil {
			if spec.CACert, err = setup.authority.Certificates(s.options.Home, setup.caFiles...); err != nil {
				return nil, err
			}
		}
		sh.Sandbox, s.all[c.Key] = s.Pool.Sandbox(spec), sh
		sh.SetPorts(portsOf(s.newest, c.Key))
		if note, ok := s.endedJobs[c.Key]; ok {
			sh.Note(note)
			delete(s.endedJobs, c.Key)
		}
	}
	sh.enter(c)
	return sh, nil
}

// makeRoom closes a user's least recently used sandbox if the user has reached the limit. A limit of 0 means no limit.
func (s *Shells) makeRoom(user identity.User, limit int) error {
	var oldest *shell
	theirs := 0
	for key, sh := range s.all {
		if key.User == user {
			sh.mu.Lock()
			if theirs++; len(sh.calls) == 0 && (oldest == nil || sh.lastUse.Before(oldest.lastUse)) {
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
	s.noteEndedJobs(oldest, "the last one had to make room for another")
	s.closeWhere(func(sh *shell) bool { return sh == oldest })
	return nil
}
