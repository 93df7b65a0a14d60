package approval

import (
	"context"
	"encoding/json"
	"fmt"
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

// mayAllow denies an approval that the decider can see but is not entitled to allow.
func (d Decider) mayAllow(a Approval) error {
	switch {
	case a.Kind == string(config.Review) && (!d.Approver || d.Credential == a.Credential):
		return callerr.Deny("an approver can allow it with a token of their own, in HALTER_TOKEN: halter token create NAME --role approver --tenant "+a.Tenant,
			"a review needs the approver role, and another credential than the one that made the call")
	case a.State == store.Refused && !d.Approver && a.DecidedBy != d.Name:
		return callerr.Deny("ask an approver", "%s has denied it", a.DecidedBy)
	}
	return nil
}

func fromRow(row store.Approval) (a Approval, err error) {
	err = json.Unmarshal([]byte(row.Request), &a)
	a.ID, a.State, a.DecidedBy, a.Expires = row.ID, row.State, row.DecidedBy, row.Expires
	return a, err
}

// List returns the approvals that the decider can see.
func (s *Service) List(ctx context.Context, d Decider) (all []Approval, err error) {
	rows, err := s.DB.Approvals(ctx, d.Tenant)
	for _, row := range rows {
		if d.sees(row) {
			a, err := fromRow(row)
			if err != nil {
				return nil, err
			}
			all = append(all, a)
		}
	}
	return all, err
}

// Decide allows or denies an approval, and records that in the audit trail.
func (s *Service) Decide(ctx context.Context, d Decider, id string, allow bool) (*Approval, error) {
	gone := callerr.NotFound(hint.With(fmt.Errorf("there is no approval %.40q; it may have been used, or have expired", id), "see those that wait: halter approvals list"))
	if allow && bytool.In(ctx) {
		return nil, callerr.Deny("a person can allow it in the console, or with: halter approvals allow ID", "a tool cannot allow an approval, whatever token it was given")
	} else if config.CheckIdentity(id) != nil {
		return nil, gone
	}
	row, err := s.DB.Approval(ctx, id)
	if err != nil {
		return nil, err
	} else if row == nil || !d.sees(*row) {
		return nil, gone
	}
	a, err := fromRow(*row)
	if err == nil && allow {
		err = d.mayAllow(a)
	}
	if err != nil {
		return nil, err
	}
	if a.State, a.DecidedBy, a.Expires = store.Refused, d.Name, time.Now().Add(lifetime); d.Tenant == "" {
		a.DecidedBy = "the operator"
	}
	if allow {
		a.State = store.Allowed
	}
	if err := s.store(ctx, a, row.State, d.Credential); err != nil {
		return nil, err
	}
	return &a, nil
}

// store writes a decision and its audit record in one transaction, if the approval still has its old state.
func (s *Service) store(ctx context.Context, a Approval, oldState, credential string) error {
	record := store.Event("approval "+a.State, "for "+a.User)
	record.Tenant, record.User, record.Session = a.Tenant, a.DecidedBy, credential
	record.Tool, record.Approval, record.Rule = a.Tool, a.ID, a.Rule
	if a.Host != "" {
		record.Hosts = []string{a.Host}
	}
	// The record of the call that asked may still be queued, and it belongs before the decision.
	if err := s.Audit.Flush(ctx); err != nil {
		return fmt.Errorf("nothing was decided, since it could not be recorded: %w", err)
	}
	return s.DB.Act(ctx, func(ctx context.Context) (store.Record, error) {
		changed, err := s.DB.DecideApproval(ctx, oldState, store.Approval{ID: a.ID, State: a.State, DecidedBy: a.DecidedBy, Expires: a.Expires})
		if err == nil && !changed {
			err = callerr.NotFound(hint.With(fmt.Errorf("the approval %s has just changed", a.ID), "look again: halter approvals list"))
		}
		return record, err
	})
}
