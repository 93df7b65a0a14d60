// Package api is the REST API. Every route acts through the caller's session or the caller's access to runs. Those
// check the permissions, so this package checks none.
package api

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"
	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/mcp/internal/auth"
	"github.com/halter/halter/mcp/internal/sessions"
	"github.com/halter/halter/runtime"
)

// prefix goes before the path of every route.
const prefix = "/api/v1"

//go:embed openapi.yaml
var source []byte

var document = sync.OnceValues(func() (json.RawMessage, error) { return yaml.YAMLToJSON(source) })

// A route is one operation of openapi.yaml. The value that serve returns is sent as JSON, unless serve has already
// written a response.
type route struct {
	method, path string
	query        []string // the query parameters that the route accepts
	serve        func(context.Context, request) (any, error)
}

// inSession adds the query parameters that choose the session. Only routes whose result depends on the session
// accept them, because on other routes they would look like filters.
func inSession(query ...string) []string { return append(query, "workspace", "session") }

var routes = []route{
	{http.MethodGet, "/openapi.json", nil, showOpenAPI},
	{http.MethodGet, "/me", nil, showCaller},
	{http.MethodGet, "/tools", inSession(), listTools},
	{http.MethodPost, "/tools/:name", inSession(), callTool},
	{http.MethodGet, "/plugins", inSession(), listPlugins},
	{http.MethodGet, "/sandboxes", nil, listSandboxes},
	{http.MethodGet, "/approvals", nil, listApprovals},
	{http.MethodGet, "/approvals/:id", nil, showApproval},
	{http.MethodPost, "/approvals/:id/allow", []string{"if"}, decide(store.Allowed)},
	{http.MethodPost, "/approvals/:id/deny", []string{"if"}, decide(store.Refused)},
	{http.MethodGet, "/audit", []string{"since", "until", "user", "tool", "outcome", "before", "limit"}, listAudit},
	{http.MethodGet, "/memories", inSession("path", "after"), listMemories},
	{http.MethodGet, "/memories/history", inSession("path", "before"), listMemoryVersions},
	{http.MethodGet, "/memories/version", inSession("path", "version"), showMemoryVersion},
	{http.MethodPost, "/runs", nil, startRun},
	{http.MethodGet, "/runs", []string{"before", "limit"}, listRuns},
	{http.MethodGet, "/runs/:id", nil, showRun},
	{http.MethodGet, "/runs/:id/events", []string{"after"}, listRunEvents},
	{http.MethodPost, "/runs/:id/messages", nil, sendToRun},
	{http.MethodPost, "/runs/:id/resume", nil, resumeRun},
	{http.MethodPost, "/runs/:id/cancel", nil, cancelRun},
	{http.MethodGet, "/triggers", nil, listTriggers},
	{http.MethodGet, "/cost", []string{"by", "since", "until", "limit"}, showCost},
}

// A Server holds what the routes and the console's pages need.
type Server struct {
	Sessions *sessions.Table
	Runs     *agent.Worker
	MaxBody  int64
	// Serving ends when the server is told to stop.
	Serving context.Context
}

// Mount adds the routes to a group that is behind [auth.Require].
func Mount(guarded *echo.Group, server Server) {
	for _, r := range routes {
		guarded.Add(r.method, prefix+r.path, func(c echo.Context) error {
			if err := r.checkQuery(c.Request().URL.RawQuery); err != nil {
				return err
			}
			return server.Sessions.Use(c.Request().Context(), auth.CallerOf(c), c.QueryParam("workspace"), c.QueryParam("session"), func(ctx context.Context, s *runtime.Session) error {
				answer, err := r.serve(ctx, request{c, server, s})
				if err != nil {
					return WithStatus(err)
				} else if c.Response().Committed {
					return nil
				}
				return send(c, http.StatusOK, answer)
			})
		}, Trace)
	}
}

// checkQuery refuses unknown and repeated parameters. If it ignored them, a misspelt filter would seem to match
// everything.
func (r route) checkQuery(raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return Invalid("encode each value as in a form", "the query cannot be read: %.100s", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(r.query, name) {
			return Invalid("it takes "+cmp.Or(strings.Join(r.query, ", "), "none"), "this route has no parameter %.60q", name)
		} else if len(query[name]) > 1 {
			return Invalid("give it once", "the parameter %s is repeated", name)
		}
	}
	return nil
}

func send(c echo.Context, status int, answer any) error {
	header := c.Response().Header()
	header.Set(echo.HeaderCacheControl, "no-store")
	header.Set(echo.HeaderXContentTypeOptions, "nosniff")
	data, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	return c.JSONBlob(status, append(data, '\n'))
}

func showOpenAPI(context.Context, request) (any, error) { return document() }

func showCaller(_ context.Context, r request) (any, error) {
	caller := auth.CallerOf(r)
	if len(caller.Roles) == 0 {
		caller.Roles = []string{config.Member}
	}
	return map[string]any{"tenant": caller.Tenant, "user": caller.Name, "roles": caller.Roles, "credential": caller.Credential}, nil
}
