package console

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/mcp/internal/api"
)

// A stamp holds the hidden fields of every form. CSRF binds the form to a sign-in, and ID is new on each page.
// After names the outcome that the page shows, if there is one.
type stamp struct{ CSRF, ID, After string }

func stampFor(c echo.Context) stamp {
	return stamp{ticketOf(c).CSRFToken(), rand.Text(), c.QueryParam("sent")}
}

// An outcome is what a form leaves for the page that follows it.
type outcome struct {
	// Page is the path of that page below the prefix, with its query. Anchor is the part to scroll to after a success.
	Page   string `json:"page"`
	Anchor string `json:"anchor,omitempty"`
	// Content is a hash of what the form asked for, whichever page it came from.
	Content string `json:"content,omitempty"`
	// Typed are the fields to fill in again.
	Typed url.Values `json:"typed,omitempty"`
	// Status is that of the Problem.
	Status  int      `json:"status,omitempty"`
	Problem *problem `json:"problem,omitempty"`
	Notice  string   `json:"notice,omitempty"`

	Call  *callResult   `json:"call,omitempty"`
	Login *loginAttempt `json:"login,omitempty"`
	// Decided is the id of the approval that the form was about.
	Decided string `json:"decided,omitempty"`
}

// An action does what a form asks. The outcome starts with the form's own page and what was typed in it.
type action func(context.Context, request, *outcome) error

// once makes a form act once, on whichever replica it arrives and however often. The first copy claims the form in the
// database, acts, and stores the outcome. Every copy is then redirected to a page that only reads that outcome, so
// a reload or Back repeats nothing. A form with other content counts as another form, even if it is from the same page.
func once(act action) func(context.Context, request) error {
	return func(ctx context.Context, r request) error {
		ticket := ticketOf(r)
		content := contentOf(r)
		name := ticket.NameFor(r.Request().PostForm.Get("form") + " " + content)
		after := r.Request().PostForm.Get("after")
		if done, err := r.forms.hasJustDone(r, after, content); err != nil {
			return err
		} else if done {
			return r.Redirect(http.StatusSeeOther, prefix+"/sent/"+after)
		}
		if first, err := r.forms.claim(ctx, name, ownerOf(r)); err != nil {
			return err
		} else if !first {
			return r.Redirect(http.StatusSeeOther, prefix+"/sent/"+name)
		}
		o := &outcome{Page: pageOf(r), Content: content, Typed: typedIn(r)}
		failure := r.whileActing(ctx, name, func() error { return act(ctx, r, o) })
		if failure != nil {
			o.Status, o.Problem = problemOf(failure)
		}
		if err := r.forms.finish(context.WithoutCancel(ctx), ticket, name, ownerOf(r), o); err != nil {
			return echo.NewHTTPError(http.StatusServiceUnavailable, unknownOutcome).SetInternal(errors.Join(failure, err))
		}
		err := r.Redirect(http.StatusSeeOther, o.address(name, false))
		if o.Status == http.StatusServiceUnavailable {
			return api.WithStatus(failure) // for the server's log
		}
		return err
	}
}

func contentOf(c echo.Context) string {
	fields := maps.Clone(c.Request().PostForm)
	delete(fields, "form")
	delete(fields, "after")
	return ticketOf(c).NameFor(c.Request().URL.RequestURI() + " " + fields.Encode())
}

const (
	// heartbeat is how often a replica shows that it still acts on a form. After lostAfter, it counts as dead.
	heartbeat = 5 * time.Second
	lostAfter = 4 * heartbeat
	// patience is how long a second copy of a form waits for the first, before it shows a page that loads itself again.
	patience = 10 * time.Second

	unknownOutcome = "the form arrived, but what became of it is not known\nhint: look in the audit trail before you send it again"
)

func (r request) whileActing(ctx context.Context, name string, act func() error) error {
	var beating sync.WaitGroup
	defer beating.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	beating.Go(func() {
		for pause(ctx, heartbeat) {
			_ = r.forms.db.TouchForm(ctx, name) // the next beat tries again
		}
	})
	return act()
}

// pause waits, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// awaitOutcome leads a second copy of a form to the outcome of the first.
func awaitOutcome(ctx context.Context, r request) error {
	name := r.Param("name")
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); pause(ctx, 100*time.Millisecond) {
		form, o, err := r.forms.read(r, name)
		switch {
		case err != nil:
			return err
		case form == nil:
			return echo.ErrNotFound
		case o != nil:
			return r.Redirect(http.StatusSeeOther, o.address(name, true))
		case form.Done:
			return echo.NewHTTPError(http.StatusGone, "this form was sent before, so nothing was done now; its outcome is no longer kept")
		case form.Idle > lostAfter:
			return echo.NewHTTPError(http.StatusGone, unknownOutcome)
		}
	}
	r.Response().Header().Set("Refresh", "1")
	return r.show(ctx, "working", "Still working", nil, nil)
}

// address returns where the outcome is shown. again is set for a second copy of its form.
func (o *outcome) address(name string, again bool) string {
	path, raw, _ := strings.Cut(o.Page, "?")
	query, _ := url.ParseQuery(raw) // the console wrote it
	if again || len(o.Typed) > 0 || o.Problem != nil || o.Notice+o.Decided != "" || o.Call != nil || o.Login != nil {
		query.Set("sent", name)
	}
	if again {
		query.Set("again", "1")
	}
	to := url.URL{Path: prefix + path, RawQuery: query.Encode()}
	if o.Problem == nil {
		to.Fragment = o.Anchor
	}
	return to.String()
}

var plainName = lazyregexp.New(`^[\w-][\w.-]{0,127}$`)

// pageOf returns the page that a form belongs to.
func pageOf(c echo.Context) string {
	section, rest, _ := strings.Cut(strings.TrimPrefix(c.Request().URL.Path, prefix+"/"), "/")
	id, _, _ := strings.Cut(rest, "/")
	switch run := c.Request().PostForm.Get("run"); {
	case section == "approvals" && plainName.MatchString(run):
		return "/runs/" + run
	case section == "approvals" && plainName.MatchString(id):
		return "/approvals?id=" + url.QueryEscape(id)
	case (section == "tools" || section == "runs") && plainName.MatchString(id):
		return "/" + section + "/" + id
	case section == "runs" || section == "accounts":
		return "/" + section
	}
	return ""
}
