package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"html/template"
	"net/http"
	"strings"
	"sync"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/admin/personal"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/mcp/internal/api"
	"github.com/halter/halter/mcp/internal/auth"
	"github.com/halter/halter/runtime"
)

// templates are parsed at first use, so that a server without a browser never pays for them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formats).ParseFS(files, "pages/*.html"))
})

// A view is what the template of a page gets.
type view struct {
	Title   string
	Problem *problem
	Notice  string
	Data    any

	// These fields are set only for a person who is signed in.
	Caller  *auth.Caller
	Stamp   stamp
	Section string
	Pending int
}

func render(c echo.Context, status int, page string, v view) error {
	if ticketOf(c) != "" {
		v.Caller, v.Stamp = new(auth.CallerOf(c)), stampFor(c)
		v.Section, _, _ = strings.Cut(strings.TrimPrefix(c.Request().URL.Path+"/", prefix+"/"), "/")
	}
	text, err := fragment(page, v)
	if err != nil {
		return err
	}
	if status == http.StatusUnauthorized {
		// A 401 must name a scheme. Browsers show no password dialog for Bearer.
		c.Response().Header().Set(echo.HeaderWWWAuthenticate, `Bearer realm="halter"`)
	}
	return c.HTML(status, text)
}

// fragment executes a template. If the template fails half way, its output is dropped.
func fragment(name string, data any) (string, error) {
	var out bytes.Buffer
	if err := templates().ExecuteTemplate(&out, name, data); err != nil {
		return "", err
	}
	return out.String(), nil
}

// show sends a page, with the outcome of the form that led to it. A failure is shown on that same page.
func (r request) show(ctx context.Context, page, title string, data any, failure error) error {
	v, status := view{Title: title, Data: data, Problem: r.sent.Problem, Notice: r.sent.Notice}, cmp.Or(r.sent.Status, http.StatusOK)
	if failure != nil && v.Problem == nil {
		if status, v.Problem = problemOf(failure); status >= http.StatusInternalServerError {
			return failure
		}
	}
	approvals, _ := r.session.Approvals(ctx) // the page is still useful without the count of approvals
	v.Pending = countPending(approvals)
	return render(r, status, page, v)
}

func countPending(all []runtime.Approval) (n int) {
	for _, a := range all {
		if a.State == store.Pending {
			n++
		}
	}
	return n
}

// forward sends a page that leads on to another by itself. Unlike a redirect, that starts a new navigation. So it
// carries the sign-in's cookie even if the person came from another site, and it may follow a form to another site.
func forward(c echo.Context, status int, to string) error {
	c.Response().Header().Set("Refresh", "0; url="+to)
	return render(c, status, "forward", view{Data: to})
}

// A problem is an error as a page shows it.
type problem struct {
	Message string `json:"message"`
	Hint    advice `json:"hint"`
}

func problemOf(err error) (status int, _ *problem) {
	if errors.Is(err, echo.ErrNotFound) || errors.Is(err, echo.ErrMethodNotAllowed) {
		return http.StatusNotFound, &problem{"there is no such page", advice{Text: "check the address"}}
	} else if errors.As(err, new(personal.Refusal)) {
		return http.StatusBadRequest, &problem{err.Error(), adviceFor(hint.Of(err))}
	}
	refusal := api.WithStatus(err)
	message, next := api.Explain(refusal)
	return refusal.Code, &problem{message, adviceFor(next)}
}

// showErrors adds the security headers to every response, and turns an error into a page.
func (k *console) showErrors(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		setSecurityHeaders(c.Response().Header())
		err := next(c)
		if err == nil {
			return nil
		} else if refusal, ok := errors.AsType[auth.Refusal](err); ok {
			return k.showSignIn(c, http.StatusUnauthorized, refusal)
		}
		if status, p := problemOf(err); !c.Response().Committed {
			err = errors.Join(err, render(c, status, "failure", view{Title: http.StatusText(status), Problem: p}))
		}
		return api.WithStatus(err) // for the server's log
	}
}
