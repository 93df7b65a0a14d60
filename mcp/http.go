package mcp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/halter/halter/internal/admin/personal"
	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/mcp/internal/api"
	"github.com/halter/halter/mcp/internal/httpio"
	"github.com/halter/halter/mcp/internal/sessions"
	"github.com/halter/halter/runtime"
)

// HTTPOptions configure [ServeHTTP]. The zero value is ready to use.
type HTTPOptions struct {
	// Folder is the workspace at /mcp of the user "local" in the tenant "default". Every other
	// workspace is a private folder in the harness's home.
	Folder string
	// Sandbox is the profile that Bash uses. The default is "default".
	Sandbox string
	// Tools is "all" or "search", as in [runtime.SessionOptions].
	Tools string
	// Hosts are the names under which clients reach the server, besides localhost and addresses.
	Hosts []string
	// Origins are the other web pages that may call the server, such as "https://app.example.com".
	Origins []string
	// MaxBody limits the size of a request, in bytes. The default is 16 MiB.
	MaxBody int64
	// Rate limits how many requests each user may send in a second. The default is 500.
	Rate int
	// Drain is how long calls in flight may go on once the server is told to stop. The default is 30 seconds.
	Drain time.Duration
}

func (o HTTPOptions) withDefaults() (HTTPOptions, error) {
	if o.MaxBody < 0 || o.Rate < 0 || o.Drain < 0 {
		return o, hint.With(errors.New("MaxBody, Rate and Drain cannot be negative"), "leave one zero for its default, or give a large value")
	}
	o.MaxBody, o.Rate, o.Drain = cmp.Or(o.MaxBody, maxMessage), cmp.Or(o.Rate, 500), cmp.Or(o.Drain, 30*time.Second)
	return o, nil
}

// ServeHTTP serves a harness in three ways: as MCP at /mcp and /mcp/WORKSPACE, as a REST API under /api/v1, and to
// browsers at /console. Every route needs a bearer token, except /healthz, /readyz, the routes for signing in,
// and the triggers' webhooks under /hooks, which check a signature.
// The token comes from `halter token create`, or is a JWT from the issuer under oidc in halter.yaml. ServeHTTP
// adds no encryption: for TLS, pass a listener from crypto/tls.
//
// The server executes the runs that are started through it, and takes ownership of the runs of dead servers that
// shared its database. It writes its own errors to the harness's log.
//
// When ctx ends, ServeHTTP refuses new requests, lets the calls in flight finish, and returns nil. It closes the
// listener, and leaves the harness open.
func ServeHTTP(ctx context.Context, harness *runtime.Harness, listener net.Listener, options HTTPOptions) error {
	defer listener.Close()
	options, err := options.withDefaults()
	if err != nil {
		return err
	}
	log := cmp.Or(harness.Options().Log, slog.New(slog.DiscardHandler))
	home, state, err := config.Open(harness.Options().Home, harness.Options().Config)
	if err != nil {
		return err
	}
	db := store.Share(home, state.Config)
	defer db.Close()
	defaults := runtime.SessionOptions{Folder: options.Folder, Sandbox: options.Sandbox, Tools: options.Tools}
	// A trial session reports a wrong folder or profile now, rather than at each request.
	if trial, err := harness.Session(ctx, defaults); err != nil {
		return err
	} else if err := trial.Close(); err != nil {
		return err
	}
	table := sessions.NewTable(harness, defaults)
	defer table.Close()
	runs, err := agent.Open(harness, agent.Options{Serve: true, Sandbox: options.Sandbox})
	if err != nil {
		return err
	}
	closeRuns := sync.OnceFunc(func() {
		if err := runs.Close(options.Drain); err != nil {
			log.Warn("other replicas will take some seconds to take ownership of this replica's runs", "error", hint.Text(err))
		}
	})
	defer closeRuns()
	keeper := &personal.Keeper{Home: home, DB: db, Vault: secrets.Open(home, db, state.Config.Secrets), Harness: harness, Sandbox: options.Sandbox}
	router, err := routes(keeper, api.Server{Sessions: table, Runs: runs, MaxBody: options.MaxBody, Serving: ctx}, options, log)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: router, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: httpio.ReadTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	table.Drain()
	go closeRuns()
	if !shutDown(server, options.Drain) {
		log.Warn("cancelling the calls that are still in flight")
		go table.Close()
		shutDown(server, 2*time.Second) // so that clients learn that their calls were cancelled
	}
	return nil
}

func shutDown(server *http.Server, within time.Duration) (idle bool) {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	return !errors.Is(server.Shutdown(ctx), context.DeadlineExceeded)
}
