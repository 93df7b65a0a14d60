package runtime

import (
	"context"
	"encoding/json"
	"time"

	"github.com/halter/halter/runtime/internal/approval"
)

// An Approval is a person's decision on one call. It holds once, for one user, tool and exact arguments.
// If Host is set, it is instead a decision on reaching that host after private data was read.
type Approval struct {
	ID string `json:"id"`
	// State is "pending", "allowed" or "denied". Only [Session.Approval] returns one that is "used" or "withdrawn", without its call.
	State string `json:"state"`
	// Kind is "ask", which the user may answer, or "review", which needs an approver with another credential.
	Kind       string          `json:"kind"`
	Tenant     string          `json:"tenant"`
	User       string          `json:"user"`
	Credential string          `json:"credential,omitempty"`
	Workspace  string          `json:"workspace,omitempty"`
	Tool       string          `json:"tool"`
	Arguments  json.RawMessage `json:"arguments,omitempty"`
	Host       string          `json:"host,omitempty"`
	Rule       string          `json:"rule"`
	DecidedBy  string          `json:"decided_by,omitempty"`
	Expires    time.Time       `json:"expires"`
	// Run is the id of the run that asked, if a run did, and Task is the beginning of its task.
	Run  string `json:"run,omitempty"`
	Task string `json:"task,omitempty"`
	// CannotAllow says why whoever listed the approval may not allow it. It is empty if they may.
	CannotAllow string `json:"cannot_allow,omitempty"`
}

// Approvals returns the approvals of every tenant, for the operator of the home.
func (h *Harness) Approvals(ctx context.Context) ([]Approval, error) {
	return publicApprovals(h.approvals.List(ctx, approval.Operator))
}

// Decide allows or denies a call as the operator of the home, who is an approver without a credential.
// The error may be [ErrNotFound] or [ErrDenied].
func (h *Harness) Decide(ctx context.Context, id string, allow bool) (*Approval, error) {
	a, err := h.approvals.Decide(ctx, approval.Operator, id, allow)
	return (*Approval)(a), err
}

// Approvals returns the user's own approvals. For an approver it returns all of the tenant's.
func (s *Session) Approvals(ctx context.Context) ([]Approval, error) {
	d, err := s.decider()
	if err != nil {
		return nil, err
	}
	return publicApprovals(s.harness.approvals.List(ctx, d))
}

// Decide allows or denies one of [Session.Approvals]. The error may be [ErrNotFound] or [ErrDenied].
// Never make this reachable from a tool, or a model could approve its own calls.
func (s *Session) Decide(ctx context.Context, id string, allow bool) (*Approval, error) {
	d, err := s.decider()
	if err != nil {
		return nil, err
	}
	a, err := s.harness.approvals.Decide(ctx, d, id, allow)
	return (*Approval)(a), err
}

// DecideIf is [Session.Decide] for a person who saw the approval in the state from. If that has changed, the error is
// [ErrConflict]. The new state is "allowed" or "denied", or "pending" to undo a decision.
func (s *Session) DecideIf(ctx context.Context, id, from, to string) (*Approval, error) {
	d, err := s.decider()
	if err != nil {
		return nil, err
	}
	a, err := s.harness.approvals.Change(ctx, d, id, from, to)
	return (*Approval)(a), err
}

// Approval returns one of [Session.Approvals], or what became of it if it has not expired. The error may be [ErrNotFound].
func (s *Session) Approval(ctx context.Context, id string) (*Approval, error) {
	d, err := s.decider()
	if err != nil {
		return nil, err
	}
	a, err := s.harness.approvals.Get(ctx, d, id)
	return (*Approval)(a), err
}

func (s *Session) decider() (approval.Decider, error) {
	v, err := s.view()
	if err != nil {
		return approval.Decider{}, err
	}
	defer v.release()
	return approval.Decider{User: s.caller.User, Credential: s.caller.Credential, Approver: v.Role.Approve}, nil
}

func publicApprovals(found []approval.Approval, err error) ([]Approval, error) {
	all := make([]Approval, len(found))
	for i, a := range found {
		all[i] = Approval(a)
	}
	return all, err
}
