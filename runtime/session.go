package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/halter/halter/internal/config"
	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/yamlfile"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files/tools"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/wasm"
)

// SessionOptions say who calls, and where.
type SessionOptions struct {
	// Tenant and User are who the caller is. The defaults are "default" and "local".
	Tenant, User string
	// Roles are those of halter.yaml that the caller has. The default is "member".
	Roles []string
	// Credential names what the caller showed, and is no secret. It is empty for the home's operator,
	// whose calls have no limit on their number.
	Credential string
	// Folder is the host folder that shows as /workspace. Without one it is the user's private
	// folder in the home that Workspace names, by default "default".
	Folder, Workspace string
	// Name is what the audit trail calls the session. The default is random.
	Name string
	// Keep saves the session when it closes, and takes up the one of the same user, workspace and
	// name: the files that it has read, its shell's folder and its plugins' variables.
	Keep bool
	// Sandbox is the profile that Bash uses. The default is "default". A role that names one wins.
	Sandbox string
}

// A Session is one user in one workspace, with what it has read and its plugins' state. It is safe
// for concurrent use.
type Session struct {
	harness *Harness
	options SessionOptions
	id      string // names the session's guest instances
	place
	exposureKey  string
	cachedRights atomic.Pointer[cachedRights]
	// skillsListed names the skills as a client last heard of them.
	skillsListed atomic.Pointer[string]

	mu    sync.Mutex
	state sessionState
	saved [sha256.Size]byte // of the state as this session last stored it
	// changed holds the listings of plugins that changed their tools, and relisted is made from them.
	changed     map[string][]plugins.Tool
	relisted    *listing
	relistedFor *catalog
}

const sessionFormat = 1

// sessionState is the part of a session that can outlive its process.
type sessionState struct {
	Format int                   `json:"format"`
	Seen   tools.Seen            `json:"seen"`
	Shell  sandbox.Shell         `json:"shell"`
	Vars   map[string]*wasm.Vars `json:"vars"`
}

// Session starts a session. The caller has made sure of who the user is.
func (h *Harness) Session(ctx context.Context, options SessionOptions) (*Session, error) {
	c, err := h.current()
	if err != nil {
		return nil, err
	}
	defer c.release()
	s := &Session{harness: h, id: rand.Text(), changed: map[string][]plugins.Tool{}}
	s.state.Vars = map[string]*wasm.Vars{}
	options.Tenant, options.User = cmp.Or(options.Tenant, "default"), cmp.Or(options.User, "local")
	if options.Roles = slices.Clone(options.Roles); len(options.Roles) == 0 {
		options.Roles = []string{config.Member}
	}
	options.Name, options.Sandbox = cmp.Or(options.Name, s.id), cmp.Or(options.Sandbox, config.DefaultSandbox)
	s.options = options
	if s.place, err = h.placeFor(c, options); err != nil {
		return nil, err
	}
	s.exposureKey = sender{user: s.user(), workspace: s.workspace}.key()
	if options.Keep {
		err = s.restore(ctx)
	}
	s.state.Format = sessionFormat
	return s, err
}

func (s *Session) storedName() string {
	return fmt.Sprintf("%q", []string{s.options.Tenant, s.options.User, s.workspace, s.options.Name})
}

// archiveSuffix ends the name under which a session's older reads are stored.
const archiveSuffix = " archive"

func (s *Session) restore(ctx context.Context) error {
	saved, err := s.harness.db.Session(ctx, s.storedName())
	if saved == nil {
		return err
	}
	archived, err := s.harness.db.Session(ctx, s.storedName()+archiveSuffix)
	if err != nil {
		return err
	} else if err = json.Unmarshal(saved, &s.state); err == nil && archived != nil {
		err = s.state.Seen.Unarchive(archived)
	}
	if err = cmp.Or(yamlfile.CheckFormat("it", s.state.Format, sessionFormat), err); err != nil {
		return hint.With(fmt.Errorf("cannot take up the session %s: %w", s.options.Name, err), "use another session's name, or upgrade halter")
	}
	return nil
}

// Close ends the session's guest instances, and saves it if it is to be kept. No call may be in flight.
func (s *Session) Close() error {
	s.Discard()
	return s.Save(context.Background())
}

// Discard is [Session.Close] without saving, for a session that another process may have taken up.
func (s *Session) Discard() {
	if c, err := s.harness.current(); err == nil {
		defer c.release()
		for _, p := range c.plugins {
			p.guest.EndSession(s.id)
		}
	}
}

// Save stores a session that is to be kept, so that it also outlives a crash. No call may be in flight.
func (s *Session) Save(ctx context.Context) error {
	c, err := s.harness.current()
	if err != nil {
		return err
	}
	defer c.release()
	return s.save(ctx, c)
}

func (s *Session) save(ctx context.Context, c *catalog) error {
	if !s.options.Keep {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.state.Vars, func(key string, _ *wasm.Vars) bool {
		return !slices.ContainsFunc(c.plugins, func(p *plugin) bool { return p.stateKey() == key })
	})
	if err := s.state.Seen.Archive(func(all []byte) error { return s.harness.db.SaveSession(ctx, s.storedName()+archiveSuffix, all) }); err != nil {
		return err
	}
	state, err := json.Marshal(&s.state)
	if sum := sha256.Sum256(state); err == nil && sum != s.saved {
		if err = s.harness.db.SaveSession(ctx, s.storedName(), state); err == nil {
			s.saved = sum
		}
	}
	return err
}

// Tools lists what the session may call: the built-in tools, and then each plugin's.
func (s *Session) Tools() []Tool {
	c, err := s.harness.current()
	if err != nil {
		return nil
	}
	defer c.release()
	return s.tools(c)
}

func (s *Session) tools(c *catalog) []Tool {
	listing := s.listing(c)
	served := make([]Tool, 0, len(listing.tools))
	for _, t := range listing.tools {
		if s.sees(c, t.id) {
			served = append(served, t.served)
		}
	}
	return served
}

// Call calls a tool. Whatever goes wrong in the call is a result with IsError, worded so that a
// model can correct itself. The error is for a tool that is [ErrNotFound], or a closed harness.
func (s *Session) Call(ctx context.Context, request Request) (*Result, error) {
	c, err := s.harness.current()
	if err != nil {
		return nil, err
	}
	defer c.release()
	t, err := s.find(c, request.Name)
	if err != nil {
		return nil, err
	}
	var denials []error
	result, err := gate(ctx, s, c, &t.endpoint, request, func(ctx context.Context, c *call) (*Result, error) {
		defer func() { denials = c.used.denials() }()
		return t.run(ctx, c)
	})
	if errors.Is(err, context.Canceled) {
		err = errors.New("the call was cancelled")
	}
	if err != nil {
		result = errorResult(err)
	}
	result.Approval = awaited(append(denials, err)...)
	return result, nil
}

func (s *Session) listing(c *catalog) *listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.changed) == 0 {
		return c.listing
	}
	if s.relistedFor != c {
		maps.DeleteFunc(s.changed, func(key string, _ []plugins.Tool) bool {
			return !slices.ContainsFunc(c.plugins, func(p *plugin) bool { return p.stateKey() == key && p.may(plugins.AllowDynamicTools) })
		})
		s.relisted, s.relistedFor = c.list(s.changed), c
	}
	return s.relisted
}

func (s *Session) vars(p *plugin) *wasm.Vars {
	key := p.stateKey()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.Vars[key] == nil {
		s.state.Vars[key] = &wasm.Vars{}
	}
	return s.state.Vars[key]
}
