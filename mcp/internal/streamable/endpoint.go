// Package streamable is MCP's streamable HTTP transport, with the sessions behind it.
package streamable

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/mcp/internal/auth"
	"github.com/halter/halter/mcp/internal/protocol"
)

// An Endpoint serves MCP to callers that passed [auth.Require].
type Endpoint struct {
	Sessions *Sessions
	// MaxBody bounds a request's body, in bytes.
	MaxBody int64
}

var validName = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._-]{0,63})?$`)

func addressOf(c echo.Context, workspace, name string) (address, error) {
	caller := auth.CallerOf(c)
	at := address{user: caller.User, credential: caller.Credential, roles: strings.Join(caller.Roles, " "), workspace: workspace, name: name}
	if !validName.MatchString(at.workspace) || !validName.MatchString(at.name) {
		return at, echo.NewHTTPError(http.StatusBadRequest, "the name of a workspace or a session is up to 64 letters, digits, dots, dashes and underscores")
	}
	return at, nil
}

// Serve handles a request to a route, which may have the parameter "workspace".
func (e *Endpoint) Serve(c echo.Context) error {
	r := c.Request()
	at, err := addressOf(c, c.Param("workspace"), c.QueryParam("session"))
	if err != nil {
		return err
	}
	version := r.Header.Get(mcp.HeaderProtocolVersion)
	if !mcp.IsModernProtocol(version) {
		if version != "" && !mcp.IsValidProtocolVersion(version) {
			return echo.NewHTTPError(http.StatusBadRequest, fmt.Sprintf("the server speaks MCP %s, and not %.40q", strings.Join(mcp.ValidProtocolVersions, ", "), version))
		}
		at.id = r.Header.Get(mcp.HeaderSessionID)
	}
	switch {
	case r.Method == http.MethodPost:
		return e.post(c, at)
	case r.Method == http.MethodGet && at.id != "":
		return e.get(c, at)
	case r.Method == http.MethodDelete && at.id != "":
		if err := e.Sessions.end(at); err != nil {
			return err
		}
		return c.NoContent(http.StatusOK)
	}
	c.Response().Header().Set(echo.HeaderAllow, http.MethodPost)
	return echo.NewHTTPError(http.StatusMethodNotAllowed, "send messages with POST; GET and DELETE need an MCP session")
}

func (e *Endpoint) post(c echo.Context, at address) error {
	body, err := ReadBody(c, e.MaxBody)
	if err != nil {
		return err
	}
	m, refusal := protocol.Parse(body)
	if refusal != nil {
		return c.JSONBlob(http.StatusBadRequest, refusal.JSON)
	}
	r := c.Request()
	modern := mcp.IsModernProtocol(m.Version) || mcp.IsModernProtocol(r.Header.Get(mcp.HeaderProtocolVersion))
	starting := !modern && m.IsRequest() && m.Method == mcp.MethodInitialize
	if modern {
		at.id = ""
	}
	s, err := e.Sessions.use(r.Context(), at, starting)
	if err != nil {
		return err
	}
	defer e.Sessions.release(s)

	ctx := r.Context()
	if s.id != "" {
		// In an MCP session a client cancels by saying so, and a lost connection leaves no call half done.
		ctx = context.WithoutCancel(ctx)
	}
	ctx, out := newStream(ctx, c)
	defer out.close()
	reply := s.conn.Accept(ctx, m, r.Header, out)()
	if starting && reply.Code == 0 {
		c.Response().Header().Set(mcp.HeaderSessionID, s.id)
	} else if starting {
		_ = e.Sessions.end(s.address) // unless a shutdown just did
	}
	switch {
	case reply != nil:
		out.finish(status(reply.Code, modern), reply.JSON)
	case m.IsRequest():
		_ = out.open() // it was cancelled, so its stream ends with no reply
	default:
		out.finish(http.StatusAccepted, nil)
	}
	return nil
}

// ReadBody returns the body of a request that says it is JSON, and has at most limit bytes.
func ReadBody(c echo.Context, limit int64) ([]byte, error) {
	r := c.Request()
	if kind, _, _ := mime.ParseMediaType(r.Header.Get(echo.HeaderContentType)); kind != echo.MIMEApplicationJSON {
		return nil, echo.NewHTTPError(http.StatusUnsupportedMediaType, "the request's Content-Type must be application/json")
	}
	if r.ContentLength <= limit {
		body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, r.Body, limit))
		if err == nil {
			return body, nil
		} else if !errors.As(err, new(*http.MaxBytesError)) {
			return nil, echo.NewHTTPError(http.StatusBadRequest, "the request's body was cut off")
		}
	}
	return nil, echo.NewHTTPError(http.StatusRequestEntityTooLarge,
		fmt.Sprintf("the request is larger than the limit of %d bytes\nhint: send less, or start the server with a higher --max-body", limit))
}

// status is that of a reply. Clients before 2026-07-28 read no error from a body unless it is 200.
func status(code int, modern bool) int {
	switch {
	case !modern || code == 0 || code == mcp.INTERNAL_ERROR:
		return http.StatusOK
	case code == mcp.METHOD_NOT_FOUND:
		return http.StatusNotFound
	case code == protocol.CodeBusy:
		return http.StatusTooManyRequests
	}
	return http.StatusBadRequest
}

// get streams what belongs to no request.
func (e *Endpoint) get(c echo.Context, at address) error {
	s, err := e.Sessions.use(c.Request().Context(), at, false)
	if err != nil {
		return err
	}
	defer e.Sessions.release(s)
	ctx, out := newStream(c.Request().Context(), c)
	defer out.close()
	if err := out.open(); errors.Is(err, errNoEvents) {
		return echo.NewHTTPError(http.StatusNotAcceptable, err.Error())
	}
	// The stream before may be dead without the server knowing, and would swallow messages.
	if before := s.announcing.Swap(out); before != nil {
		before.cancel()
	}
	s.conn.Announce(ctx, out)
	return nil
}
