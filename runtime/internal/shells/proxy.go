package shells

import (
	"cmp"
	"context"
	"net"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/outbound"
	"github.com/halter/halter/runtime/internal/sandbox"
)

// A connection leads out of a sandbox. It is the [outbound.Observer] of its requests.
type connection struct {
	shell   *shell
	set     *grants.Set
	granted *outbound.Grants
	cancel  context.CancelFunc
	// overSSH is set if halter itself speaks SSH on the connection.
	overSSH    bool
	background *background
}

// A network is the [sandbox.Network] of one sandbox.
type network struct {
	shells *Shells
	shell  *shell
}

func (n network) serveProxy(ctx context.Context, conn net.Conn) {
	r := new(connection)
	n.serve(ctx, r, func(ctx context.Context, grant *egress.Grant) {
		if n.shell.key.server == "" { // A server passes the proxy's reply on as its error.
			grant.Refused = func(err error) { n.shell.Note(r.set.Scrubber().String(hint.Text(err))) }
		}
		r.set.Network.ServeProxy(ctx, grant, conn)
	})
}

func (n network) ServeTCP(ctx context.Context, host string, port int, conn net.Conn, accept func()) {
	r := new(connection)
	n.serve(ctx, r, func(ctx context.Context, grant *egress.Grant) {
		// TCP has no way to tell the program why, so the reason goes into the command's result.
		if err := r.set.Network.ServeTCP(ctx, grant, host, port, conn, accept); err != nil {
			n.shell.Note(r.set.Scrubber().String(hint.Text(err)))
		}
	})
}

func (n network) LookUp(ctx context.Context, host string) (ports []int) {
	n.serve(ctx, new(connection), func(_ context.Context, grant *egress.Grant) { ports = grant.LookUp(host) })
	return ports
}

// portsOf returns the ports that cross the boundary of a sandbox. Only that of Bash shows its servers.
func portsOf(set *grants.Set, key Key) (ports sandbox.Ports) {
	if granted, err := networkGrants(set, key); err == nil {
		if ports.Host = granted.LocalPorts(); key.Plugin == "" {
			ports.Shown = set.Config.Sandboxes[key.Workspace.Profile].Ports
		}
	}
	return ports
}

// serve lets use serve one connection of the sandbox, with the grants that hold when it opens.
func (n network) serve(ctx context.Context, r *connection, use func(context.Context, *egress.Grant)) {
	s, sh := n.shells, n.shell
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.shell, r.cancel = sh, cancel
	if err := s.open(r); err != nil {
		sh.Note(hint.Text(err))
		return
	}
	defer s.forget(r)
	if err := s.checkValues(ctx, r); err != nil {
		sh.Note(hint.Text(err))
		return
	}
	sh.mu.Lock()
	from := identity.Requester{User: sh.key.User, Credential: sh.credential, Workspace: sh.key.Workspace.Name, Tool: cmp.Or(sh.key.Plugin, "Bash")}
	sh.mu.Unlock()
	grant, err := s.options.Issuer.Grant(ctx, r.set.Config, outbound.Sender{Requester: from, Grants: r.granted, Observer: r, SeesFiles: sh.seesFiles})
	if err != nil {
		sh.Note(hint.Text(err))
		return
	}
	grant.Cause, grant.CloseAfterPlain = r.parentSpan, sh.key.server != ""
	r.background = &background{trail: s.options.Audit, credentials: s.options.Credentials, from: from, set: r.set}
	defer r.background.record()
	use(ctx, grant)
}

// open gives a connection the newest grants, and registers it so that [Shells.Update] can cut it off.
func (s *Shells) open(r *connection) (err error) {
	if err := s.options.Refresh(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.granted, err = networkGrants(s.newest, r.shell.key); err == nil {
		r.set, s.connections[r] = s.newest, struct{}{}
	}
	return err
}

func (s *Shells) forget(r *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, r)
}

// allowedBy reports whether a set still grants all that the connection was opened with.
func (r *connection) allowedBy(set *grants.Set) bool {
	now, err := networkGrants(set, r.shell.key)
	return err == nil && set.Network == r.set.Network && now.Covers(r.granted) && (!r.overSSH || sshStillGranted(r.set, set, r.shell.key))
}

// parentSpan returns the context for the span of a request. A connection does not say which command
// opened it, so the command that began last is taken as the parent.
func (r *connection) parentSpan(ctx context.Context) context.Context {
	r.shell.mu.Lock()
	defer r.shell.mu.Unlock()
	if len(r.shell.calls) == 0 {
		return ctx
	}
	return r.shell.calls[len(r.shell.calls)-1].span.Into(ctx)
}

// forEachUsage reports to every call that is running in the sandbox, since any of them may be the cause.
func (r *connection) forEachUsage(report func(*audit.Usage)) {
	r.shell.mu.Lock()
	defer r.shell.mu.Unlock()
	if len(r.shell.calls) == 0 {
		r.background.add(report)
	}
	for _, c := range r.shell.calls {
		report(c.Used)
	}
}

func (r *connection) AddUse(use egress.Use) {
	r.forEachUsage(func(u *audit.Usage) { u.AddUse(use) })
}

func (r *connection) AddDenial(denial error) {
	r.forEachUsage(func(u *audit.Usage) { u.AddDenial(denial) })
	r.shell.Note(hint.Text(denial))
}
