package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/config"
	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/store"
	"github.com/halter/halter/mcp/internal/api"
	"github.com/halter/halter/mcp/internal/auth"
	"github.com/halter/halter/mcp/internal/console"
	"github.com/halter/halter/mcp/internal/protocol"
	"github.com/halter/halter/mcp/internal/streamable"
	"github.com/halter/halter/runtime"
)

// HTTPOptions configure [ServeHTTP]. The zero value is ready to use.
type HTTPOptions struct {
	// Folder is the workspace at /mcp of the user "local" in the tenant "default". Every other
	// workspace is a private folder in the harness's home.
	Folder string
	// Sandbox is the profile that Bash uses. The default is "default".
	Sandbox string
	// Hosts are the names under which clients reach the server, besides localhost and addresses.
	Hosts []string
	// Origins are the web pages that may call the server besides its own, such as "https://app.example.com".
	Origins []string
	// MaxBody bounds a request, in bytes. The default is 16 MiB.
	MaxBody int64
	// Rate bounds each user's requests a second. The default is 500.
	Rate int
	// Drain is how long calls in flight may go on once the server is told to stop. The default is 30 seconds.
	Drain time.Duration
	// Log receives what goes wrong on the server's side. The default drops it.
	Log *slog.Logger
}

// ServeHTTP serves a harness over streamable HTTP, at /mcp and /mcp/WORKSPACE, as a REST API under
// /api/v1, and to browsers at /console. Every route but /healthz, /readyz and those for signing in needs a bearer
// token: one from `halter token create`, or a JWT of the issuer under oidc in halter.yaml. It adds no
// encryption: for TLS, pass a listener from crypto/tls.
//
// It carries on the runs that are started through it, and adopts those of dead servers on its database.
//
// When ctx ends it takes no new request, lets the calls in flight finish, and returns nil. It
// closes the listener, and leaves the harness open.
func ServeHTTP(ctx context.Context, harness *runtime.Harness, listener net.Listener, options HTTPOptions) error {
	defer listener.Close()
	options.Log, options.Drain = cmp.Or(options.Log, slog.New(slog.DiscardHandler)), cmp.Or(options.Drain, 30*time.Second)
	home, err := config.Locate(harness.Options().Home, harness.Options().Config)
	if err != nil {
		return err
	}
	state, err := home.Load()
	if err != nil {
		return err
	}
	db := store.Share(home, state.Config)
	defer db.Close()
	place := runtime.SessionOptions{Folder: options.Folder, Sandbox: options.Sandbox}
	if trial, err := harness.Session(ctx, place); err != nil {
		return err
	} else if err := trial.Close(); err != nil {
		return err
	}
	sessions := streamable.NewSessions(harness, place)
	defer sessions.Close()
	runs, err := agent.Open(harness, agent.Options{Serve: true, Sandbox: options.Sandbox, Log: options.Log})
	if err != nil {
		return err
	}
	closeRuns := sync.OnceFunc(func() {
		if err := runs.Close(options.Drain); err != nil {
			options.Log.Warn("other replicas will take some seconds to adopt this one's runs", "error", hint.Text(err))
		}
	})
	defer closeRuns()
	router, err := routes(home, db, api.Server{Sessions: sessions, Runs: runs, MaxBody: cmp.Or(options.MaxBody, maxMessage), Serving: ctx}, options)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: router, ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	sessions.Drain()
	go closeRuns()
	if !shutDown(server, options.Drain) {
		options.Log.Warn("cancelling the calls that are still in flight")
		go sessions.Close()
		shutDown(server, 2*time.Second) // for their clients to hear of it
	}
	return nil
}

func shutDown(server *http.Server, within time.Duration) (idle bool) {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	return !errors.Is(server.Shutdown(ctx), context.DeadlineExceeded)
}

func routes(home config.Home, db *store.DB, on api.Server, options HTTPOptions) (http.Handler, error) {
	site, err := auth.Site(options.Hosts, options.Origins)
	if err != nil {
		return nil, err
	}
	oidc, err := auth.NewOIDC(home, options.Log)
	if err != nil {
		return nil, err
	}
	router := echo.New()
	router.Logger.SetOutput(slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn).Writer())
	router.HTTPErrorHandler = func(err error, c echo.Context) { refuse(c, err, options.Log) }

	probes := []string{http.MethodGet, http.MethodHead}
	router.Match(probes, "/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	router.Match(probes, "/readyz", func(c echo.Context) error {
		if _, err := db.Token(c.Request().Context(), ""); err != nil || on.Serving.Err() != nil {
			return echo.NewHTTPError(http.StatusServiceUnavailable, "the server is not ready; its log says why").SetInternal(err)
		}
		return c.String(http.StatusOK, "ok\n")
	})

	router.GET(auth.MetadataPath, oidc.Metadata, site)
	router.GET(auth.MetadataPath+"/*", oidc.Metadata, site)

	identify, limit := oidc.Or(auth.Tokens(db)), auth.Limit(cmp.Or(options.Rate, 500))
	console.Mount(router, on, console.Guards{Site: site, Limit: limit, Identify: identify, SignIns: auth.SignIns{DB: db}})
	// The group also takes every path that has no route, so a stranger cannot tell which exist.
	guarded := router.Group("", site, console.RedirectRoot, auth.Require(identify, oidc.MetadataURL), limit)
	endpoint := &streamable.Endpoint{Sessions: on.Sessions, MaxBody: on.MaxBody}
	for _, path := range []string{"/mcp", "/mcp/", "/mcp/:workspace"} {
		guarded.Any(path, endpoint.Serve)
	}
	api.Mount(guarded, on)
	return router, nil
}

// refuse answers with a JSON-RPC error, which MCP clients can show, or as the REST API does.
func refuse(c echo.Context, err error, log *slog.Logger) {
	refusal, ok := errors.AsType[*echo.HTTPError](err)
	if !ok {
		refusal = echo.NewHTTPError(http.StatusInternalServerError).SetInternal(err)
	}
	if refusal.Internal != nil && c.Request().Context().Err() == nil {
		log.ErrorContext(c.Request().Context(), "cannot serve a request", "error", hint.Text(refusal.Internal))
	}
	if api.Owns(c) && !c.Response().Committed {
		_ = api.Refuse(c, refusal) // there is nobody to tell
		return
	}
	code, message := mcp.INVALID_REQUEST, fmt.Sprint(refusal.Message)
	switch {
	case errors.Is(err, echo.ErrNotFound):
		message = "there is nothing at this path; MCP is at /mcp and /mcp/WORKSPACE"
	case refusal.Code == http.StatusTooManyRequests:
		code = protocol.CodeBusy
	case refusal.Code >= http.StatusInternalServerError:
		code = mcp.INTERNAL_ERROR
	}
	if !c.Response().Committed {
		_ = c.JSONBlob(refusal.Code, protocol.Refusal(nil, code, message).JSON) // there is nobody to tell
	}
}
