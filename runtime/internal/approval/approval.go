// Package approval gets a person's consent for a call. It asks through the caller's client where it
// can. Otherwise it stores a request, which someone decides on later, and the call is made again.
package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/format/toolschema"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/notify"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/bytool"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/policy"
	"github.com/halter/halter/runtime/internal/rawjson"
)

const (
	// lifetime is how long a request waits for a person, and then how long their decision stands.
	lifetime = time.Hour
	// A person has to be able to read the arguments that they approve. maxArguments is the limit for
	// any approval, and maxInDialog the limit for asking in the client.
	maxArguments = 1 << 20
	maxInDialog  = 8 << 10
	giveUp       = "do not try it again; ask the user what to do"
)

// An Approval is a stored request, and its JSON is what the database holds. runtime.Approval has the
// same fields and describes them.
type Approval struct {
	ID          string          `json:"id"`
	State       string          `json:"state"`
	Kind        string          `json:"kind"`
	Tenant      string          `json:"tenant"`
	User        string          `json:"user"`
	Credential  string          `json:"credential,omitempty"`
	Workspace   string          `json:"workspace,omitempty"`
	Tool        string          `json:"tool"`
	Arguments   json.RawMessage `json:"arguments,omitempty"`
	Host        string          `json:"host,omitempty"`
	Rule        string          `json:"rule"`
	DecidedBy   string          `json:"decided_by,omitempty"`
	Expires     time.Time       `json:"expires"`
	Run         string          `json:"run,omitempty"`
	Task        string          `json:"task,omitempty"`
	CannotAllow string          `json:"cannot_allow,omitempty"`
}

func newApproval(from identity.Requester, action config.Action, rule string) Approval {
	return Approval{Kind: string(action), Tenant: from.Tenant, User: from.Name, Credential: from.Credential, Workspace: from.Workspace, Tool: from.Tool, Rule: rule}
}

// A Service keeps the approvals of one database.
type Service struct {
	DB    *store.DB
	Audit *audit.Queue
	// Notify, if set, is told of each request that is stored or reopened.
	Notify *notify.Sender
}

// A Call is a call for which the policy wants an approval.
type Call struct {
	identity.Requester
	Decision policy.Decision
	// An approval holds only for the same sandbox profile, package and arguments.
	Profile, Digest string
	Arguments       json.RawMessage
	// Client is where the user can be asked. It may be nil.
	Client Asker
}

// An Asker sends a question to the caller's client. It returns [errors.ErrUnsupported] if the client cannot be asked.
type Asker interface {
	Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)
}

// ForCall returns no error if the call may run. Otherwise the error is a denial, which may wait for a
// person. In both cases the text names the approval for the audit trail.
func (s *Service) ForCall(ctx context.Context, c Call) (string, error) {
	if len(c.Arguments) > maxArguments {
		return "", callerr.Deny("do it in smaller steps", "the rule %s wants an approval, and the arguments are over the limit of %d KiB for that", c.Decision.Rule, maxArguments>>10)
	} else if !json.Valid(c.Arguments) {
		return "", errors.New("the arguments are not JSON")
	}
	a := newApproval(c.Requester, c.Decision.Action, c.Decision.Rule)
	decoding := budget.NewMeter(ctx, 1)
	if err := decoding.Add(toolschema.DecodedSize(c.Arguments)); err != nil {
		return "", err
	}
	// A retry that has its keys in another order is the same call.
	a.Arguments = json.RawMessage(plainjson.Sorted(c.Arguments))
	decoding.Close()
	if c.Decision.Action != config.Ask || len(a.Arguments) > maxInDialog || bytool.In(ctx) { // A tool would answer the dialog itself.
		c.Client = nil
	}
	subject := identity.Hash(a.Tenant, a.User, a.Workspace, c.Profile, a.Tool, c.Digest, a.Kind, string(a.Arguments))
	return s.obtain(ctx, subject, a, "this call of "+a.Tool, c.Client)
}

// ForHost is [Service.ForCall] for reaching a host after private data was read. key names the user in
// the workspace, and what describes the request in an error.
func (s *Service) ForHost(ctx context.Context, from identity.Requester, action config.Action, key, host, what string) error {
	a := newApproval(from, action, "exposure")
	a.Host = host
	_, err := s.obtain(ctx, identity.Hash(key, a.Kind, host), a, what, nil)
	return err
}

// obtain uses up the stored approval for a subject. If nothing is decided, it asks the client, which may be
// nil. If nobody answers there, it stores a request.
func (s *Service) obtain(ctx context.Context, subject string, a Approval, what string, client Asker) (string, error) {
	known, err := s.DB.UseApproval(ctx, subject)
	var answered, accepted bool
	if err == nil && client != nil && (known == nil || known.State == store.Pending) {
		accepted, err = confirm(ctx, client, a)
		if answered = err == nil; !answered && !errors.Is(err, errors.ErrUnsupported) {
			return "", fmt.Errorf("%s needs the user's consent: %w", what, err)
		}
		// Someone may have decided on the stored request while the dialog was open.
		if known, err = s.DB.UseApproval(ctx, subject); err == nil && answered && known != nil && known.State == store.Pending {
			err = s.DB.WithdrawApproval(ctx, known.ID)
		}
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("%s needs approval, which cannot be looked up: %w", what, err)
	case known != nil && known.State == store.Refused:
		return known.ID, callerr.Deny(giveUp, "%s denied %s", known.DecidedBy, what)
	case answered && !accepted:
		return "declined in the client", callerr.Deny(giveUp, "the user declined %s", what)
	case known != nil && known.State == store.Allowed:
		return known.ID, nil
	case accepted:
		return "confirmed in the client", nil
	}
	id, err := s.request(ctx, subject, a)
	if err != nil {
		return "", fmt.Errorf("%s needs approval: %w", what, err)
	}
	who := "the user"
	if a.Kind == string(config.Review) {
		who = "an approver"
	}
	return id, callerr.Waiting(hint.With(fmt.Errorf("%s needs approval (%s), and waits for it under the id %s", what, a.Rule, id),
		"once %s has run `halter approvals allow %s`, make the same call again", who, id), id)
}

// waiting returns the event which announces that the approval waits.
func (a Approval) waiting() *notify.Event {
	return &notify.Event{Type: config.NotifyApproval, ID: a.ID, State: store.Pending, Tenant: a.Tenant, User: a.User, Kind: a.Kind, Tool: a.Tool, Host: a.Host}
}

// request stores a pending approval together with its notification, and returns its id.
func (s *Service) request(ctx context.Context, subject string, a Approval) (string, error) {
	event := a.waiting()
	err := s.Notify.With(ctx, event, func(ctx context.Context) (err error) {
		event.ID, err = s.DB.RequestApproval(ctx, subject, store.Approval{Tenant: a.Tenant, User: a.User, Request: string(rawjson.Of(a)), Expires: time.Now().Add(lifetime)})
		return err
	})
	return event.ID, err
}
