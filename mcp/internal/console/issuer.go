package console

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/mcp/internal/auth"
)

const (
	signInCallback = "/sign-in/callback"
	// browserCookie holds a ticket that marks a browser, and signs nobody in. It seals what has to outlast a sign-in.
	browserCookie = "halter-browser"
)

// browserOf returns the browser's mark, or "".
func browserOf(c echo.Context) auth.Ticket {
	cookie, err := c.Cookie(browserCookie)
	if err != nil {
		return ""
	}
	return auth.Ticket(cookie.Value)
}

// markBrowser returns the browser's mark, and gives it one if it has none. The cookie is Lax, so that it comes back
// with the issuer's redirect.
func markBrowser(c echo.Context, secure bool) auth.Ticket {
	mark := browserOf(c)
	if mark == "" {
		mark = auth.NewTicket()
		c.SetCookie(&http.Cookie{Name: browserCookie, Value: string(mark), Path: prefix, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: secure})
	}
	return mark
}

// leaveForIssuer is reached by a link, because the content policy lets no form lead to another site.
func (k *console) leaveForIssuer(c echo.Context) error {
	origin := k.SignIns.OIDC.Origin(c)
	browser := markBrowser(c, strings.HasPrefix(origin, "https:"))
	page, err := k.SignIns.OIDC.BeginSignIn(c.Request().Context(), browser, origin+prefix+signInCallback, destination(c))
	if err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, page)
}

func (k *console) returnFromIssuer(c echo.Context) error {
	answer := c.QueryParams()
	attempt, err := auth.AttemptIn(answer, browserOf(c))
	answer.Set("next", attempt.Next) // After a refusal, the next try leads to the same page.
	if err != nil {
		return err
	}
	proof, err := k.SignIns.OIDC.FinishSignIn(c.Request().Context(), attempt, answer)
	if err == nil {
		err = k.begin(c, proof, strings.HasPrefix(attempt.Redirect, "https:"))
	}
	if err != nil {
		return err
	}
	return forward(c, http.StatusOK, attempt.Next)
}
