package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/admin/personal"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/mcp/internal/api"
	"github.com/halter/halter/mcp/internal/auth"
)

const (
	loginCallback = "/accounts/callback"
	// codePatience is how long one press of the button waits for a person to enter a login's code.
	codePatience = 20 * time.Second
)

// A loginAttempt is a login to a remote server that waits for the person. State is the name under which it is kept.
type loginAttempt struct {
	Plugin string `json:"plugin"`
	ID     string `json:"id"`
	State  string `json:"state"`
	// Page is where the person agrees. If Code is set, they enter it there and come back by themselves.
	Page   string `json:"page"`
	Code   string `json:"code,omitempty"`
	Ticket []byte `json:"ticket"`
}

func (r request) user() (*personal.User, error) {
	caller := auth.CallerOf(r)
	return r.keeper.For(r.session, secrets.Owner{Tenant: caller.Tenant, User: caller.Name}, caller.Roles, caller.Credential)
}

func showAccounts(ctx context.Context, r request) error {
	if a := r.sent.Login; a != nil && a.Code == "" {
		return forward(r, http.StatusOK, a.Page)
	}
	user, err := r.user()
	if err != nil {
		return err
	}
	page := struct {
		Secrets []personal.Secret
		Logins  []personal.Login
		Attempt *loginAttempt
	}{Attempt: r.sent.Login}
	if page.Secrets, err = user.Secrets(ctx); err == nil {
		page.Logins, err = user.Logins(ctx)
	}
	return r.show(ctx, "accounts", "Accounts", page, err)
}

func setSecret(ctx context.Context, r request, o *outcome) error {
	user, err := r.user()
	if err == nil {
		err = user.SetSecret(ctx, r.text("name"), r.text("value"), strings.Fields(r.text("hosts")))
	}
	if err == nil {
		o.Notice = "Your value of " + r.text("name") + " is set."
	}
	return err
}

func removeSecret(ctx context.Context, r request, o *outcome) error {
	user, err := r.user()
	if err == nil {
		err = user.RemoveSecret(ctx, r.text("name"))
	}
	if err == nil {
		o.Notice = "Your value of " + r.text("name") + " is removed."
	}
	return err
}

func (r request) login(ctx context.Context, plugin, id string) (personal.Login, error) {
	user, err := r.user()
	if err != nil {
		return personal.Login{}, err
	}
	return user.Login(ctx, plugin, id)
}

func beginLogin(ctx context.Context, r request, o *outcome) error {
	login, err := r.login(ctx, r.text("plugin"), r.text("id"))
	if err != nil {
		return err
	}
	attempt, err := login.Begin(ctx, r.SignIns.OIDC.Origin(r)+prefix+loginCallback)
	if err != nil {
		return err
	} else if attempt.Page == "" {
		o.Notice = "You are logged in to " + login.Plugin + "."
		return nil
	}
	page, err := url.Parse(attempt.Page)
	if err != nil {
		return err
	}
	a := &loginAttempt{login.Plugin, login.ID, cmp.Or(page.Query().Get("state"), rand.Text()), attempt.Page, attempt.Code, attempt.Ticket}
	if err := r.forms.keep(ctx, ticketOf(r), ticketOf(r).NameFor("login "+a.State), ownerOf(r), &outcome{Login: a}); err != nil {
		return err
	}
	o.Login = a
	return nil
}

// returnFromLogin gets the browser back from another site, and so without its cookie.
func returnFromLogin(c echo.Context) error {
	return forward(c, http.StatusOK, prefix+"/accounts/finish?"+c.QueryParams().Encode())
}

// finishLogin finds the attempt under the person's own ticket, so nobody can slip them a login of another account.
func finishLogin(ctx context.Context, r request, o *outcome) error {
	ctx = context.WithoutCancel(ctx) // It may come as a GET, and a reload must not waste the code.
	_, begun, err := r.forms.read(r, ticketOf(r).NameFor("login "+r.QueryParam("state")))
	if begun == nil || begun.Login == nil {
		return cmp.Or(err, api.Invalid("log in again", "that login was not begun during this sign-in"))
	}
	a := begun.Login
	login, err := r.login(ctx, a.Plugin, a.ID)
	if err != nil {
		return err
	}
	if a.Code != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, codePatience, errors.New("the code has not been entered yet"))
		defer cancel()
	}
	if err = login.Finish(ctx, a.Ticket, r.QueryParams()); err == nil {
		o.Notice = "You are logged in to " + a.Plugin + "."
	} else if a.Code != "" && ctx.Err() != nil {
		o.Login = a
	}
	return err
}

func logOut(ctx context.Context, r request, o *outcome) error {
	login, err := r.login(ctx, r.text("plugin"), r.text("id"))
	if err != nil {
		return err
	}
	out, err := login.Logout(ctx)
	if err != nil {
		return err
	}
	if o.Notice = "You are logged out of " + login.Plugin + "."; out.Unrevoked != nil {
		o.Notice += " Its tokens are deleted, but could not be revoked. You can end the access in the service's own settings."
	}
	return nil
}
