package console

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/mcp/internal/auth"
)

const (
	// outcomesKept is how many outcomes one user has in the database, and maxTyped the most bytes of typed text in each.
	outcomesKept = 20
	maxTyped     = 2 << 20
	// maxUnsent limits a form that arrives without a sign-in, and unsentKept is how many such forms are kept in all.
	maxUnsent  = 256 << 10
	unsentKept = 200
)

// A formStore keeps the outcomes of forms in the database, where every replica finds them. Each is sealed under a
// ticket that only the person's browser holds, because it may have a tool's arguments and result.
type formStore struct {
	db *store.DB
	// unsent limits how fast visitors who are not signed in can make the server write.
	unsent *rate.Limiter
}

func newFormStore(db *store.DB) formStore { return formStore{db, rate.NewLimiter(1, 20)} }

func ownerOf(c echo.Context) string {
	user := auth.CallerOf(c).User
	return user.Tenant + "/" + user.Name
}

// claim reports whether a form is new. A form works only during its sign-in, so it is remembered for no longer than that.
func (s formStore) claim(ctx context.Context, name, owner string) (bool, error) {
	return s.db.ClaimForm(ctx, name, owner, config.MaxSignIn)
}

func (s formStore) finish(ctx context.Context, ticket auth.Ticket, name, owner string, o *outcome) error {
	sealed, err := ticket.Seal(o)
	if err != nil {
		return err
	} else if owner == "" {
		return s.db.FinishForm(ctx, name, owner, sealed, unsentKept)
	}
	return s.db.FinishForm(ctx, name, owner, sealed, outcomesKept)
}

// keep stores an outcome that no form has claimed.
func (s formStore) keep(ctx context.Context, ticket auth.Ticket, name, owner string, o *outcome) error {
	if _, err := s.claim(ctx, name, owner); err != nil {
		return err
	}
	return s.finish(ctx, ticket, name, owner, o)
}

// read returns the record of a form, and its outcome if that is kept and is this browser's. Both may be nil.
func (s formStore) read(c echo.Context, name string) (*store.Form, *outcome, error) {
	ctx := c.Request().Context()
	form, err := s.db.Form(ctx, name)
	if form == nil || form.Size == 0 {
		return form, nil, err
	} else if err := budget.NewMeter(ctx, budget.ResultCopies).Add(form.Size); err != nil {
		return form, nil, err
	}
	sealed, err := s.db.FormOutcome(ctx, name)
	if o, browser := new(outcome), browserOf(c); ticketOf(c).Open(sealed, o) || browser != "" && browser.Open(sealed, o) {
		return form, o, nil
	}
	return form, nil, err
}

// doubleClick is how long after a form the same request from the next page counts as a second click. A quick call's
// result is there before that click, with the same button in the same place.
const doubleClick = 3 * time.Second

// hasJustDone reports whether a form has just done what content asks for.
func (s formStore) hasJustDone(c echo.Context, name, content string) (bool, error) {
	if name == "" {
		return false, nil
	}
	form, o, err := s.read(c, name)
	return o != nil && form.Idle < doubleClick && o.Content == content, err
}

// behind returns the outcome that a page's address names, or an empty one.
func (s formStore) behind(c echo.Context) (*outcome, error) {
	if c.QueryParam("sent") == "" {
		return &outcome{}, nil
	}
	_, o, err := s.read(c, c.QueryParam("sent"))
	if o == nil {
		return &outcome{Notice: "The outcome of your form is no longer kept. Loading this page has repeated nothing."}, err
	} else if path, _, _ := strings.Cut(o.Page, "?"); prefix+path != c.Request().URL.Path {
		return &outcome{}, nil
	} else if c.QueryParam("again") != "" && o.Notice == "" {
		o.Notice = "The form was sent more than once, and has acted only once."
	}
	return o, nil
}

// setAside keeps the text of a form that cannot be acted on, because its sign-in has ended. It returns the address of
// the form's page, which shows that text again to the same browser. It also reports whether there is such a text.
func (s formStore) setAside(c echo.Context) (address string, kept bool) {
	o := &outcome{Page: pageOf(c), Typed: typedIn(c), Notice: "Your sign-in had ended, so nothing was done. What you typed is filled in again."}
	name := rand.Text()
	if len(o.Typed) > 0 && s.unsent.Allow() && s.keep(c.Request().Context(), markBrowser(c, isSecure(c)), name, "", o) == nil {
		return o.address(name, false), true
	}
	return prefix + o.Page, false
}

// typedIn returns the fields that a person fills in. It never returns a token or a secret's value.
func typedIn(c echo.Context) url.Values {
	typed, size := url.Values{}, 0
	for name, values := range c.Request().PostForm {
		if (name == "task" || name == "text" || name == "workspace" || name == "json" || strings.HasPrefix(name, fieldPrefix)) && values[0] != "" {
			typed[name], size = values[:1], size+len(name)+len(values[0])
		}
	}
	if size > maxTyped {
		return nil
	}
	return typed
}
