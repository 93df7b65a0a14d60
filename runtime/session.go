package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/sessionstate"
	"github.com/halter/halter/runtime/internal/subscriptions"
	"github.com/halter/halter/runtime/internal/workspace"
)

// SessionOptions say who calls, and where.
type SessionOptions struct {
	// Tenant and User are who the caller is. The defaults are "default" and "local".
	Tenant, User string
	// Roles are those of halter.yaml that the caller has. The default is "member".
	Roles []string
	// Credential names the token that the caller showed, and is not secret. It is empty for the home's
	// operator, who may have any number of calls running.
	Credential string
	// Folder is the host folder that shows as /workspace. If it is empty, the session works in one of
	// the user's private folders in the home. Workspace names that folder, and its default is "default".
	Folder, Workspace string
	// FolderFromRoots replaces the folder with the first of the MCP roots of the first request's [Client], if that is
	// a project's folder on this machine. Set it only for a client that may choose any folder, such as the user's IDE.
	FolderFromRoots bool
	// Name is what the audit trail calls the session. The default is random.
	Name string
	// Keep saves the session when it closes, and resumes a saved session of the same user, workspace and
	// name. That keeps the files that it has read, its shell's folder and its plugins' variables.
	Keep bool
	// Sandbox is the profile that Bash uses. The default is the profile whose projects hold the folder, or else
	// "default". A profile that a role names wins.
	Sandbox string
	// Tools is "search" if a model should find the plugins' tools by searching, or "all" if it should be given them all.
	// The default is that of halter.yaml. A role's own choice wins. See [Session.ToolsForModel].
	Tools string
	// Instructions is text for the model, which comes first in [Session.Instructions].
	Instructions string
}

func (o SessionOptions) caller() identity.Caller {
	roles := slices.Clone(o.Roles)
	if len(roles) == 0 {
		roles = []string{config.Member}
	}
	return identity.Caller{User: identity.User{Tenant: cmp.Or(o.Tenant, "default"), Name: cmp.Or(o.User, "local")}, Roles: roles, Credential: o.Credential}
}

func (o SessionOptions) workspace(home config.Home, set *grants.Set) (workspace.Workspace, error) {
	if _, err := set.Config.Profile(cmp.Or(o.Sandbox, config.DefaultSandbox)); err != nil {
		return workspace.Workspace{}, err
	} else if o.Folder != "" {
		return workspace.OnHost(set, o.Folder, o.Sandbox)
	}
	return workspace.Private(home, o.caller().User, cmp.Or(o.Workspace, "default"), o.Sandbox), nil
}

// A Session is one user in one workspace, with what it has read and its plugins' state. It is safe
// for concurrent use.
type Session struct {
	harness   *Harness
	id        string // by which sources know the session
	name      string // by which the audit trail knows it
	caller    identity.Caller
	workspace workspace.Workspace
	wantsRoot bool
	root      atomic.Pointer[rootChoice] // once set, it replaces workspace
	state     *sessionstate.State
	changed   changedTools
	// lastView is weak, so that an idle session does not keep an old catalog in memory.
	lastView atomic.Pointer[weak.Pointer[view]]
	preamble string // of the instructions
	toolMode string
	// skillsListed is a hash of the skills that the client was last sent.
	skillsListed  atomic.Pointer[string]
	capabilities  atomic.Pointer[json.RawMessage] // of the client
	subscriptions subscriptions.Counts
}

// Session starts a session. The caller must have verified who the user is.
func (h *Harness) Session(ctx context.Context, options SessionOptions) (*Session, error) {
	c, err := h.current()
	if err != nil {
		return nil, err
	}
	defer c.release()
	s := &Session{harness: h, id: rand.Text(), caller: options.caller(), preamble: options.Instructions, state: &sessionstate.State{}}
	s.name, s.wantsRoot, s.toolMode = cmp.Or(options.Name, s.id), options.FolderFromRoots, options.Tools
	if err := config.CheckToolMode(options.Tools); err != nil {
		return nil, err
	}
	if s.workspace, err = options.workspace(h.home, c.Set); err == nil && options.Keep {
		s.state, err = sessionstate.Restore(ctx, h.db, s.caller.User, s.workspace.Name, s.name)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// SetClientCapabilities records the capabilities, in MCP's JSON, of the one client that uses the session. A plugin
// that is an MCP server is told them when it starts. By default it is told that the client has all capabilities,
// and gets an error for each question that the [Client] of a call cannot be asked.
func (s *Session) SetClientCapabilities(capabilities json.RawMessage) {
	s.capabilities.Store(&capabilities)
}

func (s *Session) clientCapabilities() json.RawMessage {
	if declared := s.capabilities.Load(); declared != nil {
		return *declared
	}
	return nil
}

// Save stores a session that has the option Keep, so that it also outlives a crash. No call may be running.
func (s *Session) Save(ctx context.Context) error {
	c, err := s.harness.current()
	if err != nil {
		return err
	}
	defer c.release()
	return s.state.Save(ctx, c.Plugins)
}

// Close frees what plugins keep in memory for the session, and then saves it. No call may be running.
func (s *Session) Close() error {
	s.Discard()
	return s.Save(context.Background())
}

// Discard is [Session.Close] without saving. Use it for a session that another process may have resumed.
func (s *Session) Discard() {
	if c, err := s.harness.current(); err == nil {
		defer c.release()
		for _, running := range c.sources {
			running.EndSession(s.id)
		}
	}
}

// Tools lists what the session may call: the built-in tools, and then each plugin's.
func (s *Session) Tools() []Tool {
	v, err := s.view()
	if err != nil {
		return nil
	}
	defer v.release()
	return v.servedTools()
}

// Call calls a tool. Whatever goes wrong in the call is a result with IsError, worded so that a
// model can correct itself. Call returns an error only if the tool is [ErrNotFound] or the harness is closed,
// or if the option FolderFromRoots is set and the client fails to answer.
func (s *Session) Call(ctx context.Context, request Request) (*Result, error) {
	v, err := s.viewFor(ctx, request)
	if err != nil {
		return nil, err
	}
	defer v.release()
	t, err := v.findCalled(&request)
	switch {
	case errors.Is(err, ErrInvalid):
		return failure(err), nil
	case err != nil:
		return nil, err
	case t == findTools:
		return v.search(request.Arguments), nil
	}
	var denials []error
	result, err := gate(ctx, v, &t.endpoint, request, func(ctx context.Context, c *call) (*Result, error) {
		defer func() { denials = c.access.Used.Denials() }()
		return t.run(ctx, c)
	})
	if errors.Is(err, context.Canceled) {
		err = errors.New("the call was cancelled")
	}
	if err != nil {
		result = failure(err)
	}
	result.Approval = callerr.Awaited(append(denials, err)...)
	s.reportRoot(result)
	return result, nil
}
