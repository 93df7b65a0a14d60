package runtime

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"sync"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/notify"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry"
	"github.com/halter/halter/runtime/internal/access"
	"github.com/halter/halter/runtime/internal/approval"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/exposure"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/outbound"
	"github.com/halter/halter/runtime/internal/shells"
	"github.com/halter/halter/runtime/internal/slots"
)

// Options configure a [Harness]. The zero value opens the user's own home, without a shell.
type Options struct {
	// Home is the folder that holds everything. The default is $HALTER_HOME, and else the platform's
	// config, data and cache folders.
	Home string
	// Config names another halter.yaml, with its lock beside it.
	Config string
	// Cache names another folder for compiled code. Anyone who can write to it can run code as the harness.
	Cache string
	// Shim returns the program runtime/halter-shim, built for Linux on an architecture. Without it,
	// every command fails.
	Shim func(goarch string) ([]byte, error)
	// Tools are served beside the built-in ones.
	Tools []NativeTool
	// Log receives what guests log, and what goes wrong outside a call. By default nothing is logged.
	Log *slog.Logger

	// Resolve, Dial and RootCAs replace the machine's network for guests and sandboxes. Grants and
	// address rules still apply: Dial sees only addresses that passed them.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	RootCAs *x509.CertPool
}

// A Harness serves the tools of one home to any number of sessions. It is safe for concurrent use.
type Harness struct {
	options     Options
	home        config.Home
	log         *slog.Logger
	db          *store.DB
	database    config.DatabaseURL // the setting as it was at the start
	ownTools    []*tool            // the built-in and native tools
	loader      grants.Loader
	sources     sources
	services    access.Services
	audit       *audit.Queue
	credentials *audit.Credentials
	approvals   *approval.Service
	slots       slots.Slots
	watchers    watchers
	// stopGauges ends the reporting of the harness's state to the metrics.
	stopGauges func()

	mu      sync.Mutex
	stamp   config.Stamp // of the files that the catalog was made from
	catalog *catalog     // nil once the harness is closed
}

// Open reads a home's config and the listings of its plugins. It writes nothing.
func Open(options Options) (*Harness, error) {
	home, err := config.Locate(options.Home, options.Config)
	if err != nil {
		return nil, err
	}
	if home.Cache, err = filepath.Abs(cmp.Or(options.Cache, home.Cache)); err != nil {
		return nil, err
	}
	h := &Harness{options: options, home: home, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), stamp: home.Stamp()}
	if h.ownTools, err = builtinAndNativeTools(options.Tools); err != nil {
		return nil, err
	}
	state, err := home.Load()
	if err != nil {
		return nil, err
	}
	managed, err := home.LoadManaged()
	if err != nil {
		return nil, err
	}
	h.loader = grants.Loader{
		Home: home, Packages: registry.OpenStore(home.Store()),
		Network: egress.Options{Resolve: options.Resolve, Dial: options.Dial, RootCAs: options.RootCAs},
	}
	for _, t := range h.ownTools {
		h.loader.OwnTools = append(h.loader.OwnTools, t.id)
	}
	set, err := h.loader.Load(state, managed, nil)
	if err != nil {
		return nil, err
	}
	h.db, h.database = store.Share(home, state.Config), state.Config.Database
	h.audit = audit.NewQueue(h.db, h.log, func() time.Duration { return time.Duration(h.services.Shells.Newest().Config.Audit.Keep) })
	vault := secrets.Open(home, h.db, state.Config.Secrets)
	h.approvals = &approval.Service{DB: h.db, Audit: h.audit, Notify: notify.New(notify.Options{
		Home: home, DB: h.db, Vault: vault, Log: h.log, Config: func() *config.Config { return h.services.Shells.Newest().Config },
	})}
	issuer := &outbound.Issuer{Vault: vault, Exposure: exposure.NewGuard(h.approvals, h.log)}
	h.credentials = &audit.Credentials{Vault: issuer.Vault, Logins: logins.Open(h.db, issuer.Vault)}
	h.services = access.Services{Home: home, Issuer: issuer, Logins: h.credentials.Logins, Credentials: h.credentials, Shells: shells.New(shells.Options{
		Home: home, Shim: options.Shim, Log: h.log, Issuer: issuer, Audit: h.audit, Credentials: h.credentials,
		Refresh: func() error { _, err := h.peek(); return err },
	}, set)}
	h.sources = newSources(home)
	h.catalog = h.newCatalog(set, nil)
	h.stopGauges = h.watchGauges()
	return h, nil
}

// Options returns the options that h was opened with.
func (h *Harness) Options() Options { return h.options }

// LoginTransport returns the way to the authorization servers of a user's logins for a plugin, under the address rules.
// hosts are those that a remote server is about to be granted.
func (h *Harness) LoginTransport(tenant, user, plugin string, hosts ...string) (http.RoundTripper, error) {
	c, err := h.peek()
	if err != nil {
		return nil, err
	}
	return h.services.LoginTransport(c.Set, identity.User{Tenant: tenant, Name: user}, plugin, hosts), nil
}

// Close waits for the calls that are running, ends every sandbox and writes the rest of the audit trail.
func (h *Harness) Close() error {
	h.mu.Lock()
	last := h.catalog
	h.catalog = nil
	h.mu.Unlock()
	if last == nil {
		return nil
	}
	defer h.stopGauges()
	last.retire(nil)
	h.services.Shells.Close()
	h.sources.close()
	h.services.Logins.Close()
	h.approvals.Notify.Close()
	return errors.Join(h.audit.Close(), h.db.Close())
}

// current returns the catalog for the files as they are now. The caller must release it.
func (h *Harness) current() (*catalog, error) {
	stamp := h.home.Stamp()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.catalog == nil {
		return nil, errClosed
	}
	if !stamp.Equal(h.stamp) || h.loader.WasSynced(h.catalog.Set) {
		h.reload()
	}
	h.catalog.users.Add(1)
	return h.catalog, nil
}

// peek is [Harness.current] for a caller that only reads the catalog, and calls none of its sources.
func (h *Harness) peek() (*catalog, error) {
	c, err := h.current()
	if err == nil {
		c.release()
	}
	return c, err
}

// reload replaces the catalog. If a file cannot be read, the last good version of that file alone is
// kept. So a user who breaks halter.yaml cannot hold off a change to managed.yaml.
func (h *Harness) reload() {
	h.stamp = h.home.Stamp()
	old := h.catalog
	state, stateErr := h.home.Load()
	managed, managedErr := h.home.LoadManaged()
	managed = cmp.Or(managed, old.Managed)
	if stateErr != nil {
		state = old.State
	}
	set, err := h.loader.Load(state, managed, old.Set)
	if err != nil {
		// Only making a network can fail, and the old state keeps the network that it has.
		set, _ = h.loader.Load(old.State, managed, old.Set)
	}
	next := h.newCatalog(set, old)
	if err := h.databaseMoved(next); err != nil && next.Config.Database != old.Config.Database {
		h.log.Warn("keeping the database", "error", hint.Text(err))
	}
	if next.stale = cmp.Or(stateErr, managedErr, err); next.stale != nil {
		h.log.Warn("keeping the last good config", "error", hint.Text(next.stale))
	}
	h.catalog = next
	h.services.Shells.Update(set)
	go old.retire(next)
}

// databaseMoved reports a change of the setting "database". It is the only setting that needs a restart.
func (h *Harness) databaseMoved(c *catalog) error {
	if c.Config.Database == h.database {
		return nil
	}
	return hint.With(fmt.Errorf("a change of database in %s needs a restart, and %s is still in use", h.home.Config, h.db), "restart this halter")
}
