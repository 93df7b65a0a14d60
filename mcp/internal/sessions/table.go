// Package sessions keeps the sessions of HTTP callers, for MCP, the REST API and the console alike.
// It binds each session to its caller, limits how many a user has, and ends those that go unused.
package sessions

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/mcp/internal/auth"
	"github.com/halter/halter/runtime"
)

const (
	// maxSessions limits one user's sessions. At the limit, a new session replaces the longest unused.
	maxSessions = 256
	// maxIdle is how long a session lasts with no request and no stream.
	maxIdle = time.Hour
)

var (
	errUnknownSession = echo.NewHTTPError(http.StatusNotFound, "the session has ended, or is not this caller's; initialize a new one")
	errShuttingDown   = echo.NewHTTPError(http.StatusServiceUnavailable, "the server is shutting down")
	errAllInUse       = echo.NewHTTPError(http.StatusTooManyRequests, fmt.Sprintf("a user may have %d sessions, and all are in use; end one", maxSessions))
)

// An Attachment is state that a protocol keeps with a session between requests.
type Attachment interface {
	// Drain ends whatever is only waiting for the client. It must not block.
	Drain()
	// Close cancels the attachment's calls, and waits for them to return.
	Close()
}

// A Session is a session of the harness, together with the key that reaches it.
type Session struct {
	Key
	Runtime *runtime.Session
	// Attachment is set once, by the first [Table.Acquire] that is given a way to make it.
	Attachment Attachment

	lifetime context.Context // is cancelled when the session leaves the table
	cancel   context.CancelFunc
	released sync.WaitGroup

	// The table's mutex guards these fields.
	requests int
	lastUsed time.Time
	expiry   *time.Timer
}

// A Table holds the sessions of one server. It is safe for concurrent use.
type Table struct {
	harness  *runtime.Harness
	defaults runtime.SessionOptions

	mu       sync.Mutex
	byUser   map[auth.User]map[Key]*Session
	draining bool
	closing  sync.WaitGroup
}

// NewTable returns an empty table. Every session uses defaults.Sandbox and defaults.Tools, but only the
// local user's unnamed workspace is defaults.Folder.
func NewTable(harness *runtime.Harness, defaults runtime.SessionOptions) *Table {
	return &Table{harness: harness, defaults: defaults, byUser: map[auth.User]map[Key]*Session{}}
}

// Acquire returns the session of a key, which the caller must release. A key without an ID gets its
// session at first use. If fresh is set, Acquire starts a session under a new random ID instead.
// If the session has no attachment yet and attach is not nil, attach makes it.
func (t *Table) Acquire(ctx context.Context, key Key, fresh bool, attach func(*Session) Attachment) (s *Session, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.draining {
		return nil, errShuttingDown
	} else if fresh {
		key.ID = rand.Text()
	}
	if s = t.byUser[key.User][key]; s == nil {
		if key.ID != "" && !fresh {
			return nil, errUnknownSession
		} else if s, err = t.start(ctx, key); err != nil {
			return nil, err
		}
	}
	if s.Attachment == nil && attach != nil {
		s.Attachment = attach(s)
	}
	s.requests++
	s.released.Add(1)
	return s, nil
}

func (t *Table) start(ctx context.Context, key Key) (*Session, error) {
	if t.byUser[key.User] == nil {
		t.byUser[key.User] = map[Key]*Session{}
	} else if len(t.byUser[key.User]) >= maxSessions && !t.remove(t.longestUnused(key.User)) {
		return nil, errAllInUse
	}
	options := runtime.SessionOptions{
		Tenant: key.User.Tenant, User: key.User.Name, Roles: strings.Fields(key.roles), Credential: key.credential,
		Workspace: key.workspace, Name: key.name, Sandbox: t.defaults.Sandbox, Tools: t.defaults.Tools,
	}
	if key.User == auth.Local && key.workspace == "" {
		options.Folder = t.defaults.Folder
	}
	if key.ID == "" {
		options.Name = cmp.Or(key.name, key.credential)
	}
	started, err := t.harness.Session(ctx, options)
	if err != nil {
		return nil, echo.NewHTTPError(http.StatusServiceUnavailable, hint.Text(err)).SetInternal(err)
	}
	s := &Session{Key: key, Runtime: started}
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	s.expiry = time.AfterFunc(maxIdle, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if s.requests == 0 && time.Since(s.lastUsed) >= maxIdle {
			t.remove(s)
		}
	})
	t.byUser[key.User][key] = s
	return s, nil
}

// longestUnused returns nil if all of the user's sessions are in use.
func (t *Table) longestUnused(user auth.User) (oldest *Session) {
	for _, s := range t.byUser[user] {
		if s.requests == 0 && (oldest == nil || s.lastUsed.Before(oldest.lastUsed)) {
			oldest = s
		}
	}
	return oldest
}

// Release says that a request no longer uses the session that it acquired.
func (t *Table) Release(s *Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.released.Done()
	if s.requests--; s.requests == 0 && s.lifetime.Err() == nil {
		s.lastUsed = time.Now()
		s.expiry.Reset(maxIdle)
	}
}

// End cancels the calls of a key's session, and closes the session in the background.
func (t *Table) End(key Key) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.remove(t.byUser[key.User][key]) {
		return errUnknownSession
	}
	return nil
}

// remove ends a session as End does. It reports false if s is nil or has already ended.
func (t *Table) remove(s *Session) bool {
	if s == nil || s.lifetime.Err() != nil {
		return false
	}
	delete(t.byUser[s.User], s.Key)
	s.expiry.Stop()
	s.cancel()
	t.closing.Go(func() {
		if s.Attachment != nil {
			s.Attachment.Close()
		}
		s.released.Wait()
		_ = s.Runtime.Close() // the session saves nothing, so this fails only if the harness is closed
	})
	return true
}

// stopEach refuses new requests from now on, and calls stop for each session.
func (t *Table) stopEach(stop func(*Session)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.draining = true
	for _, all := range t.byUser {
		for _, s := range all {
			stop(s)
		}
	}
}

// Drain refuses new requests, and ends the streams and guests that are only waiting for a client.
func (t *Table) Drain() {
	t.stopEach(func(s *Session) {
		if s.Attachment != nil {
			s.Attachment.Drain()
		}
	})
}

// Close cancels the calls in flight, and waits for every session to end.
func (t *Table) Close() {
	t.stopEach(func(s *Session) { t.remove(s) })
	t.closing.Wait()
}

// A Key is everything that a request must match to reach a session. The ID is only one part of the
// key, so a session's ID is of no use to another caller.
type Key struct {
	User auth.User
	// ID names an MCP session. Requests without an ID share one session if the rest of their keys match.
	ID string

	credential      string
	roles           string // separated by spaces
	workspace, name string
}

var validName = lazyregexp.New(`^([A-Za-z0-9][A-Za-z0-9._-]{0,63})?$`)

// KeyOf returns the key of a caller's session in a workspace. The workspace and the name may be empty.
func KeyOf(caller auth.Caller, workspace, name string) (Key, error) {
	if !validName.MatchString(workspace) || !validName.MatchString(name) {
		return Key{}, echo.NewHTTPError(http.StatusBadRequest, "the name of a workspace or a session is up to 64 letters, digits, dots, dashes and underscores")
	}
	return Key{User: caller.User, credential: caller.Credential, roles: strings.Join(caller.Roles, " "), workspace: workspace, name: name}, nil
}

// Use runs serve in the session that [KeyOf] names. The context that serve gets ends with ctx, when
// the session ends, or when the caller's credential is revoked.
func (t *Table) Use(ctx context.Context, caller auth.Caller, workspace, name string, serve func(context.Context, *runtime.Session) error) error {
	key, err := KeyOf(caller, workspace, name)
	if err != nil {
		return err
	}
	s, err := t.Acquire(ctx, key, false, nil)
	if err != nil {
		return err
	}
	defer t.Release(s)
	ctx, cancel := caller.UntilRevoked(ctx)
	defer cancel()
	defer context.AfterFunc(s.lifetime, cancel)()
	return serve(ctx, s.Runtime)
}
