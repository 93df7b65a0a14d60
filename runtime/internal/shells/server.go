package shells

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/sandbox"
)

// The limits of a server's sandbox where its profile sets none. They leave room for a browser with several pages.
const (
	serverMemory    = 4 << 30
	serverProcesses = 4096
)

// processOf returns how a plugin's server is started, or nil if the plugin is not a server that runs in a sandbox.
func processOf(p *grants.Plugin) *plugins.Process {
	if p.Package.Server == nil {
		return nil
	}
	return p.Package.Server.Process
}

// fitToServer turns a plugin's sandbox into that of its server.
func (s *setup) fitToServer(key Key, p *grants.Plugin) {
	s.digest = p.Locked.Digest
	// The package's own limits are left out, since a package may not choose to have more than the profile allows.
	s.spec.Memory = cmp.Or(int64(p.Plugin.Limits.Memory), s.spec.Memory, serverMemory)
	s.spec.Processes = cmp.Or(s.spec.Processes, serverProcesses)
	s.spec.Env = variablesOf(processOf(p), s.spec.Env)
	if key.User.IsLocal() { // Clients give a server the paths that they know from the host.
		s.spec.RealPath = key.Workspace.RealPath
	}
}

// variablesOf returns the variables that a process sets, overridden by those that a person gave it.
func variablesOf(process *plugins.Process, given map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, process.Env)
	maps.Copy(all, given)
	return all
}

// A Server is the running MCP server of one plugin, for one user in one workspace.
type Server struct {
	*sandbox.Server
	shells *Shells
	shell  *shell
}

// StartServer starts the server of a call's plugin in a sandbox of its own. The server outlives the call.
func (s *Shells) StartServer(ctx context.Context, c *Call, p *grants.Plugin, stderr io.Writer) (*Server, error) {
	artifact, err := p.Artifact()
	if err != nil {
		return nil, err
	} else if artifact.HasTree() {
		if c.tree, err = artifact.UnpackTree(ctx, s.options.Home.Trees()); err != nil {
			return nil, err
		}
	}
	c.Key.server, c.digest = rand.Text(), p.Locked.Digest
	server, process := &Server{shells: s}, processOf(p)
	sh, finish, err := s.begin(ctx, c)
	if err == nil {
		server.shell = sh
		server.Server, err = sh.Start(ctx, sandbox.Command{Argv: process.Argv, Dir: process.Dir, Stderr: stderr})
		finish()
	}
	if err != nil {
		s.forgetKey(c.Key)
		return nil, fmt.Errorf("its server did not start: %w", notRun(err))
	}
	return server, nil
}

// Use begins a call's use of the server. Until end is called, whatever the server reaches is recorded for that call. end
// returns what the caller should be told, such as a denial, or nil.
//
// ok is false if the call needs a new server. That is so once this one has ended, and when the call would give it
// other folders, variables or limits.
func (server *Server) Use(ctx context.Context, c *Call) (end func() error, ok bool) {
	s, own := server.shells, server.shell
	c.Key.server, c.digest = own.key.server, own.setup.digest
	s.mu.Lock()
	current := s.all[c.Key] == own
	s.mu.Unlock()
	if !current {
		return nil, false
	}
	sh, finish, err := s.begin(ctx, c)
	if err != nil {
		return nil, false // Starting the new server meets the error again, and reports it.
	}
	release, err := server.Hold()
	if err != nil || sh != own {
		if finish(); err == nil {
			release()
		}
		return nil, false
	}
	return func() error {
		if notes := append(release(), finish().Sentences...); len(notes) > 0 {
			return errors.New(strings.Join(notes, "\n"))
		}
		return nil
	}, true
}

// Close stops the server and removes its sandbox. Its home folder stays.
func (server *Server) Close() error {
	defer server.shells.forgetKey(server.shell.key)
	return server.Server.Close()
}

// forgetKey closes the sandbox with a key, if there is one.
func (s *Shells) forgetKey(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeWhere(func(sh *shell) bool { return sh.key == key })
}

// TryServer starts a server in a temporary sandbox that has no network and none of the user's files, and lets use talk to it.
// tree is the folder to show at /package, or "". At each path in empty, the server finds an empty folder.
func (s *Shells) TryServer(ctx context.Context, p *grants.Plugin, tree string, empty []string, stderr io.Writer, use func(*sandbox.Server) error) error {
	process, manifest := processOf(p), p.Package.Manifest
	return s.inTemporary(ctx, s.Newest(), manifest.Name, manifest.Image, func(spec *sandbox.Spec) {
		spec.Package, spec.Empty, spec.Env = tree, empty, variablesOf(process, onlyVariables(p.Values))
		spec.Memory = cmp.Or(int64(p.Plugin.Limits.Memory), spec.Memory)
	}, func(box *sandbox.Sandbox) error {
		server, err := box.Start(ctx, sandbox.Command{Argv: process.Argv, Dir: process.Dir, Stderr: stderr})
		if err != nil {
			return err
		}
		return use(server)
	})
}
