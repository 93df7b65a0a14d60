package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/mcp/internal/auth"
)

const (
	cookiePrefix = "halter-console"
	// maxCookies limits the database look-ups that one request can cause.
	maxCookies = 8
	// maxSignIn limits the size of the sign-in form.
	maxSignIn = 64 << 10
	ticketKey = "ticket"
)

type signInForm struct {
	Next string
	// Issuer is the host at whose page people can sign in, if there is one.
	Issuer string
	// Linked is set if the person followed a link from another site. The browser then sends no cookie, even if the
	// person is signed in.
	Linked bool
	// Unsent is set if a form arrived and was not acted on. Kept is set if its text was set aside.
	Unsent, Kept bool
}

// isSecure reports whether a form came over HTTPS. An https origin shows that a proxy terminates TLS.
func isSecure(c echo.Context) bool {
	return c.IsTLS() || strings.HasPrefix(c.Request().Header.Get(echo.HeaderOrigin), "https://")
}

// cookieFor returns the cookie for a ticket. Its name includes the port, so that two servers on one host do not
// sign each other's users out.
func cookieFor(c echo.Context, ticket auth.Ticket) *http.Cookie {
	return &http.Cookie{
		Name: strings.TrimSuffix(cookiePrefix+"-"+(&url.URL{Host: c.Request().Host}).Port(), "-"), Value: string(ticket),
		Path: prefix, HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: isSecure(c),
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

// ticketOf returns the ticket of a request that passed [console.require], and "" for any other request.
func ticketOf(c echo.Context) auth.Ticket {
	ticket, _ := c.Get(ticketKey).(auth.Ticket)
	return ticket
}

// require checks the proof behind the ticket on every request, so a sign-in ends with its token.
func (k *console) require(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		for _, ticket := range tickets(c) {
			proof, err := k.SignIns.Proof(c.Request().Context(), ticket)
			if err != nil {
				return err
			} else if proof == nil {
				continue
			} else if err := k.SignIns.Admit(c, *proof); err != nil {
				return err
			}
			auth.AlsoRevoked(c, func(ctx context.Context) bool {
				proof, err := k.SignIns.Proof(ctx, ticket)
				return err == nil && proof == nil
			})
			c.Set(ticketKey, ticket)
			return next(c)
		}
		return auth.Refusal("")
	}
}

// showSignIn also sets aside the text of a form that arrived after its sign-in had ended.
func (k *console) showSignIn(c echo.Context, status int, why auth.Refusal) error {
	r := c.Request()
	form := signInForm{Next: destination(c), Issuer: k.SignIns.OIDC.SignInHost()}
	if !isSignIn(r.URL.Path) {
		form.Linked = r.Header.Get("Sec-Fetch-Site") == "cross-site"
		if form.Unsent = r.Method == http.MethodPost && r.URL.Path != prefix+"/sign-out"; form.Unsent && readForm(c, maxUnsent) == nil {
			form.Next, form.Kept = k.forms.setAside(c)
		}
	}
	v := view{Title: "Sign in", Data: form}
	if why != "" {
		v.Problem = &problem{Message: string(why)}
	}
	return render(c, status, "sign-in", v)
}

func isSignIn(path string) bool { return strings.HasPrefix(path, prefix+"/sign-in") }

// signIn relies on sameOrigin to stop forged requests. A CSRF token in a cookie would add nothing, because a
// server on any port of the host can set cookies.
func (k *console) signIn(c echo.Context) error {
	if err := readForm(c, maxSignIn); err != nil {
		return err
	}
	bearer := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(c.Request().PostForm.Get("token")), "Bearer "))
	if err := k.begin(c, auth.Token(bearer), isSecure(c)); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, destination(c))
}

// begin checks a proof, and gives the browser a ticket for it.
func (k *console) begin(c echo.Context, proof auth.Proof, secure bool) error {
	if err := k.SignIns.Admit(c, proof); err != nil {
		return err
	}
	return k.Limit(func(c echo.Context) error {
		if err := k.endAll(c); err != nil {
			return err
		}
		ticket, err := k.SignIns.Begin(c.Request().Context(), proof)
		if err != nil {
			return err
		}
		cookie := cookieFor(c, ticket)
		cookie.Secure = secure
		c.SetCookie(cookie)
		return nil
	})(c)
}

// signOut also drops the browser's mark, so that the next person there cannot read a text that was set aside.
func (k *console) signOut(c echo.Context) error {
	if err := k.endAll(c); err != nil {
		return err
	}
	for _, gone := range []*http.Cookie{cookieFor(c, ""), {Name: browserCookie, Path: prefix}} {
		gone.MaxAge = -1
		c.SetCookie(gone)
	}
	return c.Redirect(http.StatusSeeOther, prefix+"/sign-in")
}

// endAll ends every sign-in that the browser has on this server, so that the browser cannot fall back to an older
// one.
func (k *console) endAll(c echo.Context) (failed error) {
	for _, ticket := range tickets(c) {
		proof, err := k.SignIns.Proof(c.Request().Context(), ticket)
		if proof != nil {
			err = k.SignIns.End(c.Request().Context(), ticket)
		}
		failed = errors.Join(failed, err)
	}
	return failed
}

// destination returns the page to show after signing in. It is always a page of the console.
func destination(c echo.Context) string {
	next := c.Request().PostForm.Get("next")
	if c.Request().Method == http.MethodGet {
		if next = c.Request().URL.RequestURI(); isSignIn(next) {
			next = c.QueryParam("next")
		}
	}
	if page, err := url.Parse(next); err != nil || !strings.HasPrefix(next, prefix+"/") || isSignIn(next) || strings.Contains(page.Path, "/.") || strings.Contains(page.Path, `\`) {
		return prefix
	}
	return next
}
