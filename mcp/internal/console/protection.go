package console

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/network/bytool"
	"github.com/halter/halter/mcp/internal/api"
	"github.com/halter/halter/mcp/internal/httpio"
)

// contentPolicy lets a page load only the console's own files, and images in data URLs.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func setSecurityHeaders(header http.Header) {
	header.Set(echo.HeaderContentSecurityPolicy, contentPolicy)
	header.Set(echo.HeaderXFrameOptions, "DENY")
	header.Set(echo.HeaderXContentTypeOptions, "nosniff")
	header.Set(echo.HeaderCacheControl, "no-store")
	// With no-referrer, a browser would also hide the Origin of the console's own forms.
	header.Set(echo.HeaderReferrerPolicy, "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
}

var errCrossOrigin = echo.NewHTTPError(http.StatusForbidden, "the request did not come from a page of this console\nhint: open the console, and do it there")

// sameOrigin allows other sites only to link to the console. The cookie's SameSite setting is not enough, because
// it treats all ports of a host as one site. Origins that may call the API are refused here too.
func sameOrigin(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		_, origin, _ := strings.Cut(r.Header.Get(echo.HeaderOrigin), "://")
		site := r.Header.Get("Sec-Fetch-Site")
		crossOrigin := site != "" && site != "same-origin" && site != "none"
		if r.Method == http.MethodGet {
			crossOrigin = crossOrigin && r.Header.Get("Sec-Fetch-Dest") != "document"
		} else if !strings.EqualFold(origin, r.Host) {
			crossOrigin = true
		}
		if crossOrigin {
			return errCrossOrigin
		}
		return next(c)
	}
}

// peopleOnly refuses a tool that was granted a token. Its later requests would carry a cookie, and so pass for a person's.
func peopleOnly(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if bytool.In(c.Request().Context()) {
			return echo.NewHTTPError(http.StatusForbidden, "a tool cannot sign in to the console; it can use the REST API")
		}
		return next(c)
	}
}

// checkCSRF reads a form, and refuses it unless it came from a page that was made for this sign-in.
func (k *console) checkCSRF(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if c.Request().Method == http.MethodGet {
			return next(c)
		} else if err := readForm(c, k.MaxBody); err != nil {
			return err
		} else if subtle.ConstantTimeCompare([]byte(c.Request().PostForm.Get("csrf")), []byte(ticketOf(c).CSRFToken())) == 1 {
			return next(c)
		}
		page, _ := k.forms.setAside(c)
		return render(c, http.StatusForbidden, "failure", view{Title: "Nothing was done", Problem: &problem{
			Message: "the form is from another sign-in", Hint: advice{Text: "open it again, and send it from there", Link: page},
		}})
	}
}

func readForm(c echo.Context, limit int64) error {
	r := c.Request()
	r.Body = http.MaxBytesReader(c.Response().Writer, r.Body, limit)
	if err := r.ParseForm(); errors.As(err, new(*http.MaxBytesError)) {
		return echo.NewHTTPError(http.StatusRequestEntityTooLarge, fmt.Sprintf("the form is larger than the limit of %d bytes\nhint: send less", limit))
	} else if errors.Is(err, budget.ErrExhausted) {
		return httpio.Busy(c, err, limit)
	} else if err != nil {
		return api.Invalid("load the page again", "the form cannot be read")
	}
	return nil
}
