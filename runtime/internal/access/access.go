// Package access is all that a call can reach once the gate has let it through: the network, files,
// memories and a sandbox. Each use is checked against the grants and noted for the audit trail.
package access

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/exposure"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/memories"
	"github.com/halter/halter/runtime/internal/outbound"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/sessionstate"
	"github.com/halter/halter/runtime/internal/shells"
	"github.com/halter/halter/runtime/internal/workspace"
)

// Services are the parts of a harness that all calls share.
type Services struct {
	Home   config.Home
	Issuer *outbound.Issuer
	Shells *shells.Shells
	Logins *logins.Store
	// Credentials knows what the audit trail would remove from a command.
	Credentials *audit.Credentials
}

// An Access belongs to one call. It opens nothing until it is used. Its methods are called one at a time, except
// that any goroutine may call HTTP at any time.
type Access struct {
	*Services
	// Library holds the caller's rights and memories.
	*memories.Library
	Workspace workspace.Workspace
	Session   *sessionstate.State
	// Tool is the name that policy knows the call by. Plugin is nil unless that is a plugin's.
	Tool   string
	Plugin *grants.Plugin
	// ReadOnly holds the call to requests and uses of files that change nothing.
	ReadOnly bool
	// Consent is filled in by the gate.
	Consent memories.Consent
	// Hold is the memory of the call.
	Hold *budget.Hold
	// Used collects what the call reaches, and what it is denied.
	Used audit.Usage

	granting sync.Mutex // guards grant
	grant    *egress.Grant
	volume   *sandbox.Lease
	memoryFS *memories.FS
	private  *files.Private
	opened   []io.Closer

	// exposureKey is a hash, which is too slow to compute for each file that a guest looks at.
	exposureKey string
	keying      sync.Once
}

// Close releases the folders that the call opened.
func (a *Access) Close() {
	for _, opened := range a.opened {
		_ = opened.Close()
	}
}

// Requester returns who is behind the call.
func (a *Access) Requester() identity.Requester {
	return identity.Requester{User: a.Rights.Caller.User, Credential: a.Rights.Caller.Credential, Workspace: a.Workspace.Name, Tool: a.Tool}
}

// NotePrivateRead records that the call is about to read private data, which makes its user exposed.
func (a *Access) NotePrivateRead(ctx context.Context) {
	a.keying.Do(func() { a.exposureKey = exposure.Key(a.Rights.Caller.User, a.Workspace.Name) })
	a.Issuer.Exposure.Expose(ctx, a.Rights.Config.Exposure, a.exposureKey)
}

// NoteDenial records a denial that the source of the tool made itself.
func (a *Access) NoteDenial(denial error) { a.Used.AddDenial(denial) }

// Reveal returns the caller's own values of the secrets whose true values the plugin was granted, by name.
func (a *Access) Reveal(ctx context.Context) (map[string]string, error) {
	return a.Issuer.Reveal(ctx, a.Rights.Config, a.Requester(), a.Plugin.Network.Revealed(), &a.Used, a.Rights.Scrubber())
}

// HTTP sends a request of the plugin through the gateway.
func (a *Access) HTTP(ctx context.Context, request *http.Request) (*http.Response, error) {
	if err := a.checkMethod(request); err != nil {
		return nil, err
	}
	grant, err := a.networkGrant(ctx)
	if err != nil {
		return nil, err
	}
	if account, at := a.accountFor(request); account != nil {
		return a.sendWithLogin(ctx, grant, request, account, at)
	}
	return a.send(ctx, grant, request)
}

func (a *Access) send(ctx context.Context, grant *egress.Grant, request *http.Request) (*http.Response, error) {
	response, err := a.Rights.Network.Do(ctx, grant, request)
	if denial, ok := errors.AsType[*egress.Denial](err); ok {
		err = a.Plugin.Network.Explain(denial)
	}
	return response, err
}

func (a *Access) networkGrant(ctx context.Context) (_ *egress.Grant, err error) {
	a.granting.Lock()
	defer a.granting.Unlock()
	if a.grant == nil {
		from := outbound.Sender{Requester: a.Requester(), Grants: a.Plugin.Network, Observer: &a.Used}
		a.grant, err = a.Issuer.Grant(ctx, a.Rights.Config, from)
	}
	return a.grant, err
}
