// Package logins keeps each user's OAuth logins, sealed in the database, for remote servers and for Wasm plugins.
//
// An [Account] is one user's login for one plugin. [Account.Begin] and [Account.Finish] log in, and may run in
// different processes. [Account.Send] uses the token, and renews it once for all processes that share the database.
package logins

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/internal/network/oauth"
)

// Local is the person at halter's machine.
var Local = secrets.Owner{Tenant: "default", User: "local"}

// A Store holds the logins of one home. It is safe for concurrent use.
type Store struct {
	db    *store.DB
	vault *secrets.Vault
	// nonces holds the last DPoP nonce that each login was given, by its key.
	nonces sync.Map

	renewing sync.RWMutex // read-locked during each renewal; guards closed
	closed   bool
}

// Open returns the logins that a database holds.
func Open(db *store.DB, vault *secrets.Vault) *Store { return &Store{db: db, vault: vault} }

// Close waits until the renewals that are under way have stored their tokens. Call it before closing the database.
func (s *Store) Close() {
	s.renewing.Lock()
	defer s.renewing.Unlock()
	s.closed = true
}

// A Holder is a user of a plugin, with the way to the plugin's authorization servers.
type Holder struct {
	secrets.Owner
	// Plugin is the plugin's name, or a [Provisional] one.
	Plugin string
	// Transport sends one request under the address rules, and follows no redirect.
	Transport http.RoundTripper
	// Secrets are those that halter.yaml declares.
	Secrets map[string]config.Secret
}

const provisionalPrefix = "+"

// Provisional returns a name for a plugin that is not installed yet. See [Account.KeepAs].
func Provisional() string { return provisionalPrefix + rand.Text() }

// An Account is the place of one login, whether or not the user is logged in.
type Account struct {
	// HasKey says that the server is also sent a key. A 401 then asks for a login only if it names OAuth's metadata.
	HasKey bool

	store  *Store
	holder Holder
	key    store.LoginKey
	// address is empty for a guest's login.
	address string
}

// These begin the target of a key.
const (
	serverTarget = "s"
	guestTarget  = "g"
	clientTarget = "c"
)

func target(kind, what string) string {
	sum := sha256.Sum256([]byte(what))
	return kind + hex.EncodeToString(sum[:16])
}

// Server returns the account for a remote server. It belongs to the address, so a plugin that is pointed at another
// address has no token to send there.
func (s *Store) Server(h Holder, address string) *Account {
	a := s.account(h, target(serverTarget, address))
	a.address = address
	return a
}

// Accounts returns the accounts of a holder that have anything stored, except that for the address, which may be empty.
func (s *Store) Accounts(ctx context.Context, h Holder, except string) (all []*Account, err error) {
	rows, err := s.db.LoginsOf(ctx, h.Plugin, h.Tenant, h.User)
	for _, row := range rows {
		if row.Target != target(serverTarget, except) {
			all = append(all, s.account(h, row.Target))
		}
	}
	return all, err
}

func (s *Store) account(h Holder, target string) *Account {
	return &Account{store: s, holder: h, key: store.LoginKey{Plugin: h.Plugin, Tenant: h.Tenant, User: h.User, Target: target}}
}

func (a *Account) isGuest() bool { return strings.HasPrefix(a.key.Target, guestTarget) }

func (a *Account) isProvisional() bool { return strings.HasPrefix(a.key.Plugin, provisionalPrefix) }

func (a *Account) agent() oauth.Agent {
	return oauth.Agent{Transport: a.holder.Transport, Secret: a.secret}
}

// secret lets a secret go only to the hosts that it is bound to. A server chooses its own authorization server, and
// could otherwise name one that collects clients' secrets.
func (a *Account) secret(ctx context.Context, name, endpoint string) (string, error) {
	host, err := hosts.ForURL(endpoint)
	if err != nil {
		return "", err
	}
	secret, err := a.store.vault.FindFor(ctx, a.holder.Secrets, a.holder.Owner, name)
	if err != nil {
		return "", err
	} else if secret == nil {
		return "", hint.With(fmt.Errorf("the secret %s is not set for %s", name, a.holder.Who()), "%s", a.holder.SetCommand(name, host.String()))
	}
	if !slices.ContainsFunc(secret.Hosts, func(bound string) bool {
		p, _ := hosts.Parse(bound)
		return p.Covers(host)
	}) {
		return "", hint.With(fmt.Errorf("the secret %s is not bound to %s", secret.Title(), host), "if it belongs there: %s", secret.BindHint(host.String()))
	}
	return secret.Value(ctx)
}

// event returns the audit record of a login or a logout.
func (a *Account) event(event, issuer string) store.Record {
	if a.isProvisional() {
		return store.Record{}
	}
	r := store.Event(event, strings.TrimSuffix(fmt.Sprintf("%s for %s at %s", a.key.Plugin, a.holder.Who(), issuer), " at "))
	r.Tenant = a.key.Tenant
	return r
}
