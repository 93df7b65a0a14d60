package approval

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/bytool"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/identity"
)

// A Decider is someone who looks at approvals and decides on them.
type Decider struct {
	identity.User
	Credential string
	// Approver is set if a role lets the user decide on the calls of the whole tenant.
	Approver bool
}

// Operator is the operator of the home, who has no tenant and sees the approvals of all tenants.
var Operator = Decider{Approver: true}

func (d Decider) sees(a store.Approval) bool {
	return d.Tenant == "" || d.Tenant == a.Tenant && (d.Approver || d.Name == a.User)
}

// made reports whether the decider has the credential that made a call. An issuer may give one person another subject
// in each application, so all that it issues to one user counts as one credential.
func (d Decider) made(a Approval) bool {
	const issued = "oidc-"
	return d.Credential == a.Credential || d.Name == a.User && strings.HasPrefix(d.Credential, issued) && strings.HasPrefix(a.Credential, issued)
}

// mayAllow denies an approval that the decider can see but is not entitled to allow.
func (d Decider) mayAllow(a Approval) error {
	if a.Kind == string(config.Review) && (!d.Approver || d.made(a)) {
		return callerr.Deny("an approver can allow it with a token of their own, in HALTER_TOKEN: halter token create NAME --role approver --tenant "+a.Tenant,
			"a review needs the approver role, and another credential than the one that made the call")
	}
	return d.mayUndo(a)
}

// isBoundBy reports whether the approval is someone else's denial, which only an approver can lift.
func (d Decider) isBoundBy(a Approval) bool {
	return a.State == store.Refused && !d.Approver && a.DecidedBy != d.Name
}

func (d Decider) mayUndo(a Approval) error {
	if d.isBoundBy(a) {
		return callerr.Deny("ask an approver", "%s has denied it", a.DecidedBy)
	}
	return nil
}

func (d Decider) read(row store.Approval) (a Approval, err error) {
	err = json.Unmarshal([]byte(row.Request), &a)
	a.ID, a.State, a.Tenant, a.User, a.DecidedBy, a.Expires = row.ID, row.State, row.Tenant, row.User, row.DecidedBy, row.Expires
	a.Run, a.Task = strings.TrimPrefix(row.Run, row.Tenant+"/"), row.Task
	if denial := d.mayAllow(a); denial != nil {
		a.CannotAllow = denial.Error()
	}
	return a, err
}

// List returns the approvals that the decider can see.
func (s *Service) List(ctx context.Context, d Decider) (all []Approval, err error) {
	rows, err := s.DB.Approvals(ctx, d.Tenant)
	for _, row := range rows {
		if d.sees(row) {
			a, err := d.read(row)
			if err != nil {
				return nil, err
			}
			all = append(all, a)
		}
	}
	return all, err
}

// Get returns an approval that the decider can see. It may be closed.
func (s *Service) Get(ctx context.Context, d Decider, id string) (*Approval, error) {
	if config.CheckIdentity(id) != nil {
		return nil, gone(id)
	}
	row, err := s.DB.Approval(ctx, id)
	if err != nil {
		return nil, err
	} else if row == nil || !d.sees(*row) {
		return nil, gone(id)
	}
	a, err := d.read(*row)
	return &a, err
}

func gone(id string) error {
	return callerr.NotFound(hint.With(fmt.Errorf("there is no approval %.40q; it may have been used, or have expired", id), "see those that wait: halter approvals list"))
}

func conflict(format string, args ...any) error {
	return callerr.Mark(callerr.ErrConflict, hint.With(fmt.Errorf(format, args...), "look again: halter approvals list"))
}

var errByTool = callerr.Deny("a person can allow it, in the console or on the command line", "a tool cannot allow an approval, whatever token it was given")

var openStates = []string{store.Pending, store.Allowed, store.Refused}

// Decide allows or denies an approval, whatever was decided before.
func (s *Service) Decide(ctx context.Context, d Decider, id string, allow bool) (*Approval, error) {
	if allow && bytool.In(ctx) {
		return nil, errByTool
	}
	a, err := s.Get(ctx, d, id)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(openStates, a.State):
		return nil, gone(id)
	case allow:
		return s.move(ctx, d, *a, store.Allowed)
	}
	return s.move(ctx, d, *a, store.Refused)
}

// Change gives an approval the state to, if it still has the state from.
func (s *Service) Change(ctx context.Context, d Decider, id, from, to string) (*Approval, error) {
	if to != store.Refused && bytool.In(ctx) {
		return nil, errByTool
	}
	for _, state := range []string{from, to} {
		if !slices.Contains(openStates, state) {
			return nil, callerr.Mark(callerr.ErrInvalid, hint.With(fmt.Errorf("%.40q is not the state of an open approval", state), "use one of %s", strings.Join(openStates, ", ")))
		}
	}
	a, err := s.Get(ctx, d, id)
	if err == nil && a.State == from {
		if a, err = s.move(ctx, d, *a, to); !errors.Is(err, callerr.ErrConflict) {
			return a, err
		}
		a, err = s.Get(ctx, d, id) // Someone else was quicker, and the error should say who.
	}
	if err != nil {
		return nil, err
	}
	return nil, conflict("nothing was changed, since %s", a.news())
}

// news says how an approval came to its state.
func (a Approval) news() string {
	switch a.State {
	case store.Pending:
		return "the call waits for a decision"
	case store.Used:
		return a.DecidedBy + " has already allowed the call, and it was made"
	case store.Withdrawn:
		return "the request was withdrawn"
	}
	return a.DecidedBy + " has already " + a.State + " the call"
}

// move changes an approval's state if the decider may do so, and records that in the audit trail.
func (s *Service) move(ctx context.Context, d Decider, a Approval, to string) (_ *Approval, err error) {
	switch to {
	case store.Allowed:
		err = d.mayAllow(a)
	case store.Pending:
		err = d.mayUndo(a)
	case store.Refused:
		if d.isBoundBy(a) {
			return &a, nil // The denial must stay its author's, or this decider could then lift it.
		}
	}
	if err != nil {
		return nil, err
	}
	from := a.State
	if a.State, a.DecidedBy, a.Expires = to, d.Name, time.Now().Add(lifetime); d.Tenant == "" {
		a.DecidedBy = "the operator"
	}
	if err := s.store(ctx, a, from, d.Credential); err != nil {
		return nil, err
	} else if to == store.Pending {
		a.DecidedBy = ""
	}
	return &a, nil
}

// store writes a decision and its audit record in one transaction, if the approval still has its old state.
// If that reopens the approval, the transaction also holds its notification.
func (s *Service) store(ctx context.Context, a Approval, oldState, credential string) error {
	record := store.Event("approval "+a.State, "for "+a.User)
	decided := store.Approval{ID: a.ID, State: a.State, DecidedBy: a.DecidedBy, Expires: a.Expires}
	if a.State == store.Pending {
		record.Event, decided.DecidedBy = "approval reopened", ""
	}
	record.Tenant, record.User, record.Session = a.Tenant, a.DecidedBy, credential
	record.Tool, record.Approval, record.Rule = a.Tool, a.ID, a.Rule
	if a.Host != "" {
		record.Hosts = []string{a.Host}
	}
	// The record of the call that asked may still be queued, and it belongs before the decision.
	if err := s.Audit.Flush(ctx); err != nil {
		return fmt.Errorf("nothing was decided, since it could not be recorded: %w", err)
	}
	write := func(ctx context.Context) error {
		return s.DB.Act(ctx, func(ctx context.Context) (store.Record, error) {
			changed, err := s.DB.DecideApproval(ctx, oldState, decided)
			if err == nil && !changed {
				err = conflict("the approval %s has just changed", a.ID)
			}
			return record, err
		})
	}
	if a.State != store.Pending || oldState == store.Pending {
		return write(ctx)
	}
	event := a.waiting()
	event.Occasion = rand.Text() // Otherwise the event would be dropped as a repeat of the first announcement.
	return s.Notify.With(ctx, event, write)
}
