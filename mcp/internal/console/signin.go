package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/network/bytool"
	"github.com/halter/halter/mcp/internal/auth"
)

const (
	cookiePrefix = "halter-console"
	// maxCookies limits the database look-ups that one request can cause.
	maxCookies = 8
	// maxSignIn limits the size of the sign-in form, which is the only form that a stranger can send.
	maxSignIn = 64 << 10
	ticketKey = "ticket"
)

type signInForm struct {
	Next string
	// Linked is set if the person followed a link from another site. The browser then sends no cookie, even if the
	// person is signed in.
	Linked bool
}

// cookieFor returns the cookie for a ticket. Its name includes the port, so that two servers on one host do not
// sign each other's users out.
func cookieFor(c echo.Context, ticket auth.Ticket) *http.Cookie {
	r := c.Request()
	return &http.Cookie{
		Name: strings.TrimSuffix(cookiePrefix+"-"+(&url.URL{Host: r.Host}).Port(), "-"), Value: string(ticket),
		Path: prefix, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// An https origin shows that a proxy terminates TLS.
		Secure: c.IsTLS() || strings.HasPrefix(r.Header.Get(echo.HeaderOrigin), "https://"),
	}
}

// tickets returns the tickets that the browser sent, starting with this port's. Tickets of other ports are
// included, because those ports may belong to replicas.
func tickets(c echo.Context) []auth.Ticket {
	var own, others []auth.Ticket
	name := cookieFor(c, "").Name
	for _, cookie := range c.Cookies() {
		if cookie.Name == name {
			own = append(own, auth.Ticket(cookie.Value))
		} else if strings.HasPrefix(cookie.Name, cookiePrefix) {
			others = append(others, auth.Ticket(cookie.Value))
		}
	}
	all := slices.Concat(own, others)
	return all[:min(len(all), maxCookies)]
}

// ticketOf returns the ticket of a request that passed [Guards.require], and "" for any other request.
func ticketOf(c echo.Context) auth.Ticket {
	ticket, _ := c.Get(ticketKey).(auth.Ticket)
	return ticket
}

// require checks the token behind the ticket on every request, so a sign-in ends with its token.
func (g Guards) require(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		for _, ticket := range tickets(c) {
			bearer, err := g.SignIns.Bearer(c.Request().Context(), ticket)
			if err != nil {
				return err
			} else if bearer == "" {
				continue
			} else if err := g.Identify.Admit(c, bearer); err != nil {
				return err
			}
			auth.AlsoRevoked(c, func(ctx context.Context) bool {
				bearer, err := g.SignIns.Bearer(ctx, ticket)
				return err == nil && bearer == ""
			})
			c.Set(ticketKey, ticket)
			return next(c)
		}
		return auth.Refusal("")
	}
}

// signIn relies on sameOrigin to stop forged requests. A CSRF token in a cookie would add nothing, because a
// server on any port of the host can set cookies.
func (g Guards) signIn(c echo.Context) error {
	if bytool.In(c.Request().Context()) { // Its later requests would carry a cookie, and so pass for a person's.
		return echo.NewHTTPError(http.StatusForbidden, "a tool cannot sign in to the console; it can use the REST API")
	}
	if err := readForm(c, maxSignIn); err != nil {
		return err
	}
	bearer := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(c.Request().PostForm.Get("token")), "Bearer "))
	if err := g.Identify.Admit(c, bearer); err != nil {
		return err
	}
	return g.Limit(func(c echo.Context) error {
		if err := g.endAll(c); err != nil {
			return err
		}
		ticket, err := g.SignIns.Begin(c.Request().Context(), bearer)
		if err != nil {
			return err
		}
		c.SetCookie(cookieFor(c, ticket))
		return c.Redirect(http.StatusSeeOther, destination(c))
	})(c)
}

func (g Guards) signOut(c echo.Context) error {
	if err := g.endAll(c); err != nil {
		return err
	}
	gone := cookieFor(c, "")
	gone.MaxAge = -1
	c.SetCookie(gone)
	return c.Redirect(http.StatusSeeOther, prefix+"/sign-in")
}

// endAll ends every sign-in that the browser has on this server, so that the browser cannot fall back to an older
// one.
func (g Guards) endAll(c echo.Context) (failed error) {
	for _, ticket := range tickets(c) {
		bearer, err := g.SignIns.Bearer(c.Request().Context(), ticket)
		if bearer != "" {
			err = g.SignIns.End(c.Request().Context(), ticket)
		}
		failed = errors.Join(failed, err)
	}
	return failed
}

// destination returns the page to show after signing in. It is always a page of the console.
func destination(c echo.Context) string {
	next := c.Request().PostForm.Get("next")
	if c.Request().Method == http.MethodGet {
		next = c.Request().URL.RequestURI()
	}
	if page, err := url.Parse(next); err != nil || !strings.HasPrefix(next, prefix+"/") || strings.Contains(page.Path, "/.") || strings.Contains(page.Path, `\`) {
		return prefix
	}
	return next
}
