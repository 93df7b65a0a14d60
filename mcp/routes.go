package mcp

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/labstack/echo/v4"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/admin/personal"
	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/bytool"
	"github.com/halter/halter/mcp/internal/api"
	"github.com/halter/halter/mcp/internal/auth"
	"github.com/halter/halter/mcp/internal/console"
	"github.com/halter/halter/mcp/internal/httpio"
	"github.com/halter/halter/mcp/internal/protocol"
	"github.com/halter/halter/mcp/internal/streamable"
)

// routes returns the router, with each path behind the checks that it needs.
func routes(keeper *personal.Keeper, server api.Server, options HTTPOptions, log *slog.Logger) (http.Handler, error) {
	db := keeper.DB
	site, err := auth.Site(options.Hosts, options.Origins)
	if err != nil {
		return nil, err
	}
	oidc, err := auth.NewOIDC(keeper.Home, keeper.Vault, log)
	if err != nil {
		return nil, err
	}
	router := echo.New()
	router.Logger.SetOutput(slog.NewLogLogger(log.Handler(), slog.LevelWarn).Writer())
	router.HTTPErrorHandler = func(err error, c echo.Context) { refuse(c, err, log) }

	probes := []string{http.MethodGet, http.MethodHead}
	router.Match(probes, "/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	router.Match(probes, "/readyz", func(c echo.Context) error {
		if _, err := db.Token(c.Request().Context(), ""); err != nil || server.Serving.Err() != nil {
			return echo.NewHTTPError(http.StatusServiceUnavailable, "the server is not ready; its log says why").SetInternal(err)
		}
		return c.String(http.StatusOK, "ok\n")
	})

	router.GET(auth.MetadataPath, oidc.Metadata, site)
	router.GET(auth.MetadataPath+"/*", oidc.Metadata, site)

	identify, rate := oidc.Or(auth.Tokens(db)), auth.Limit(options.Rate)
	memory := httpio.HoldMemory(server.MaxBody, func(c echo.Context) budget.Owner {
		user := auth.CallerOf(c).User
		return budget.Owner{Tenant: user.Tenant, User: user.Name}
	})
	limit := func(next echo.HandlerFunc) echo.HandlerFunc { return rate(memory(next)) }
	console.Mount(router, server, keeper, console.Guards{Site: site, Limit: limit, SignIns: auth.SignIns{DB: db, Identify: identify, OIDC: oidc}})
	api.MountHooks(router, server, site)
	// The group also handles unknown paths, so a caller without a token cannot tell which paths exist.
	guarded := router.Group("", site, console.RedirectRoot, auth.Require(identify, oidc.MetadataURL), limit)
	endpoint := &streamable.Endpoint{Sessions: server.Sessions, MaxBody: server.MaxBody}
	for _, path := range []string{"/mcp", "/mcp/", "/mcp/:workspace"} {
		guarded.Any(path, endpoint.Serve)
	}
	api.Mount(guarded, server)
	return bytool.Notice(router), nil
}

// refuse sends an error. The REST API has its own format. Other paths get a JSON-RPC error, which MCP clients can
// show.
func refuse(c echo.Context, err error, log *slog.Logger) {
	refusal, ok := errors.AsType[*echo.HTTPError](err)
	if !ok {
		refusal = echo.NewHTTPError(http.StatusInternalServerError).SetInternal(err)
	}
	if refusal.Internal != nil && c.Request().Context().Err() == nil {
		log.ErrorContext(c.Request().Context(), "cannot serve a request", "error", hint.Text(refusal.Internal))
	}
	if api.Owns(c) && !c.Response().Committed {
		_ = api.Refuse(c, refusal) // a failure means that the client is gone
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
		_ = c.JSONBlob(refusal.Code, protocol.Refusal(nil, code, message).JSON) // a failure means that the client is gone
	}
}
