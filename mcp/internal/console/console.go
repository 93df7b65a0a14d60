// Package console is the web console. Every page acts through the caller's session, their access to runs, or their
// own secrets and logins. Those check the permissions, so this package checks none.
package console

import (
	"context"
	"embed"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/admin/personal"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/mcp/internal/api"
	"github.com/halter/halter/mcp/internal/auth"
	"github.com/halter/halter/runtime"
)

// prefix goes before the path of every page.
const prefix = "/console"

//go:embed pages static scripts/*.ts
var files embed.FS

// routes are the pages and forms for a person who is signed in. Whatever changes anything must be wrapped in [once].
var routes = []struct {
	method, path string
	serve        func(context.Context, request) error
}{
	{http.MethodGet, "", showPlugins},
	{http.MethodGet, "/", showPlugins},
	{http.MethodGet, "/plugins/:name", showPlugin},
	{http.MethodGet, "/plugins/:name/sbom", downloadSBOM},
	{http.MethodGet, "/tools/:name", showTool},
	{http.MethodPost, "/tools/:name", once(callTool)},
	{http.MethodGet, "/approvals", showApprovals},
	{http.MethodPost, "/approvals/:id/allow", once(decide(store.Allowed))},
	{http.MethodPost, "/approvals/:id/deny", once(decide(store.Refused))},
	{http.MethodPost, "/approvals/:id/undo", once(decide(store.Pending))},
	{http.MethodGet, "/runs", showRuns},
	{http.MethodPost, "/runs", once(startRun)},
	{http.MethodGet, "/runs/:id", showRun},
	{http.MethodGet, "/runs/:id/events", followRun},
	{http.MethodPost, "/runs/:id/messages", once(sendToRun)},
	{http.MethodPost, "/runs/:id/resume", once(resumeRun)},
	{http.MethodPost, "/runs/:id/cancel", once(cancelRun)},
	{http.MethodPost, "/runs/:id/reload", once(reloadRun)},
	{http.MethodGet, "/audit", showAudit},
	{http.MethodGet, "/triggers", showTriggers},
	{http.MethodGet, "/cost", showCost},
	{http.MethodGet, "/sandboxes", showSandboxes},
	{http.MethodGet, "/memories", showMemories},
	{http.MethodGet, "/memories/file", showMemory},
	{http.MethodGet, "/accounts", showAccounts},
	{http.MethodPost, "/accounts/secret", once(setSecret)},
	{http.MethodPost, "/accounts/forget", once(removeSecret)},
	{http.MethodPost, "/accounts/login", once(beginLogin)},
	{http.MethodGet, "/accounts/finish", once(finishLogin)},
	{http.MethodPost, "/accounts/finish", once(finishLogin)},
	{http.MethodPost, "/accounts/logout", once(logOut)},
	{http.MethodGet, "/sent/:name", awaitOutcome},
}

// Guards are the checks that the console shares with the rest of the server.
type Guards struct {
	Site, Limit echo.MiddlewareFunc
	SignIns     auth.SignIns
}

// A console holds what all requests share.
type console struct {
	Guards
	api.Server
	keeper *personal.Keeper
	forms  formStore
}

// A request comes from a person who is signed in.
type request struct {
	echo.Context
	*console
	session *runtime.Session
	// sent is the outcome of the form that led to this page. It is empty if no form did.
	sent *outcome
}

// Mount adds the console to a router.
func Mount(router *echo.Echo, server api.Server, keeper *personal.Keeper, guards Guards) {
	k := &console{guards, server, keeper, newFormStore(keeper.DB)}
	open := router.Group(prefix, k.showErrors, guards.Site, sameOrigin, peopleOnly)
	open.GET("/sign-in", func(c echo.Context) error { return k.showSignIn(c, http.StatusOK, "") })
	open.POST("/sign-in", k.signIn)
	open.GET("/sign-in/issuer", k.leaveForIssuer)
	open.GET(signInCallback, k.returnFromIssuer)
	open.GET(loginCallback, returnFromLogin)
	static, _ := files.ReadDir("static") // reading an embedded folder cannot fail
	for _, file := range static {
		open.FileFS("/static/"+file.Name(), "static/"+file.Name(), files)
	}
	for _, name := range []string{"timeline", "fields"} {
		open.GET("/static/"+name+".js", script(name))
	}

	// The group also handles unknown paths, so a visitor who is not signed in cannot tell which pages exist.
	signedIn := open.Group("", k.require, guards.Limit, api.Trace, k.checkCSRF)
	signedIn.POST("/sign-out", k.signOut)
	for _, route := range routes {
		signedIn.Add(route.method, route.path, func(c echo.Context) error {
			ctx := c.Request().Context()
			sent, err := k.forms.behind(c)
			if err != nil {
				return err
			} else if route.method == http.MethodPost {
				// At a second click or a reload, a browser drops its first request, which is the one that acts.
				ctx = context.WithoutCancel(ctx)
			}
			// The console has a session of its own. In the token's session, a file that a person viewed
			// would count as read, and an agent could then overwrite it unseen.
			workspace := strings.TrimSpace(c.Request().PostForm.Get("workspace"))
			return server.Sessions.Use(ctx, auth.CallerOf(c), workspace, "console", func(ctx context.Context, s *runtime.Session) error {
				return route.serve(ctx, request{c, k, s, sent})
			})
		})
	}
}

// RedirectRoot sends a browser from the server's root to the console. The status is 401, as on any other path
// without a token.
func RedirectRoot(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if r.URL.Path != "/" || r.Method != http.MethodGet || !strings.Contains(r.Header.Get(echo.HeaderAccept), echo.MIMETextHTML) {
			return next(c)
		}
		setSecurityHeaders(c.Response().Header())
		return forward(c, http.StatusUnauthorized, prefix)
	}
}

// text returns a field of the form that is being acted on, or that led to this page. Browsers send every line break as CRLF, so text turns that back into LF.
func (r request) text(name string) string {
	return strings.ReplaceAll(r.fields().Get(name), "\r\n", "\n")
}

func (r request) fields() url.Values {
	if r.Request().Method == http.MethodPost {
		return r.Request().PostForm
	}
	return r.sent.Typed
}

// number returns a parameter of the query, or 0 if it is missing.
func (r request) number(name string) (int64, error) {
	text := r.QueryParam(name)
	n, err := strconv.ParseInt(text, 10, 54)
	if text != "" && (err != nil || n < 0) {
		return 0, api.Invalid("give a whole number", "%s cannot be %.40q", name, text)
	}
	return n, nil
}
