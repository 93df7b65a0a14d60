package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/halter/halter/internal/message/hint"
)

// The states of an open approval.
const (
	Pending = "pending"
	Allowed = "allowed"
	Refused = "denied"
)

// The states of a closed approval, which no longer affects any call. Until it would have expired, its row stays
// without the request, so that a person who looks for it learns what became of it.
const (
	Used      = "used"
	Withdrawn = "withdrawn"
)

const (
	isOpen = "state NOT IN ('used', 'withdrawn')"
	// closing frees the subject for the next request.
	closing = "UPDATE approvals SET subject = id, request = '{}', state = "
	// unawaited holds for an approval that no run waits for.
	unawaited = "id NOT IN (SELECT approval FROM runs WHERE active = 1)"
)

// maxPending is the most approvals that one user may have pending.
const maxPending = 100

// An Approval is a call that waits for a person's decision, or that a person has decided on.
type Approval struct {
	ID, State    string
	Tenant, User string
	// Request is JSON that says what is asked.
	Request   string
	DecidedBy string
	Expires   time.Time
	// Run is the name of the run that asked, if a run did, and Task is the beginning of its task.
	Run, Task string
}

const approvalColumns = "id, state, tenant, user_name, request, decided_by, expires, run, task"

func scanApproval(rows *sql.Rows) (a Approval, err error) {
	var expires int64
	err = rows.Scan(&a.ID, &a.State, &a.Tenant, &a.User, &a.Request, &a.DecidedBy, &expires, &a.Run, &a.Task)
	a.Expires = time.UnixMilli(expires)
	return a, err
}

// UseApproval returns the approval for a subject, or nil. It uses up an allowed approval, so only one of several
// concurrent callers gets it.
func (d *DB) UseApproval(ctx context.Context, subject string) (*Approval, error) {
	now := time.Now().UnixMilli()
	used, err := first(query(ctx, d, scanApproval, closing+"? WHERE subject = ? AND state = ? AND expires > ? RETURNING "+approvalColumns, Used, subject, Allowed, now))
	if used != nil {
		used.State = Allowed
	}
	if used != nil || err != nil {
		return used, err
	}
	return first(query(ctx, d, scanApproval, "SELECT "+approvalColumns+" FROM approvals WHERE subject = ? AND state <> ? AND expires > ?", subject, Allowed, now))
}

// RequestApproval stores a as pending, and returns its id. If the subject already has an approval, it returns that id instead.
func (d *DB) RequestApproval(ctx context.Context, subject string, a Approval) (string, error) {
	if _, err := d.exec(ctx, "DELETE FROM approvals WHERE expires <= ?", time.Now().UnixMilli()); err != nil {
		return "", err
	}
	waiting, err := query(ctx, d, scanValue[string], "SELECT id FROM approvals WHERE tenant = ? AND user_name = ? AND state = ?", a.Tenant, a.User, Pending)
	if err != nil {
		return "", err
	} else if len(waiting) >= maxPending {
		return "", hint.With(fmt.Errorf("%d calls of this user wait for approval already, which is the limit", maxPending), "decide on some: halter approvals list")
	}
	id, err := first(query(ctx, d, scanValue[string], "INSERT INTO approvals (subject, "+approvalColumns+`) VALUES (?, ?, ?, ?, ?, ?, '', ?, '', '')
		ON CONFLICT (subject) DO UPDATE SET subject = excluded.subject RETURNING id`,
		subject, strings.ToLower(rand.Text()[:12]), Pending, a.Tenant, a.User, a.Request, a.Expires.UnixMilli()))
	if id == nil {
		return "", errors.Join(errors.New("cannot store the request for approval"), err)
	}
	return *id, nil
}

// Approvals returns a tenant's open approvals, or every tenant's if tenant is empty. The soonest to expire is first.
func (d *DB) Approvals(ctx context.Context, tenant string) ([]Approval, error) {
	return query(ctx, d, scanApproval, "SELECT "+approvalColumns+" FROM approvals WHERE "+isOpen+" AND expires > ? AND ? IN ('', tenant) ORDER BY expires, id", time.Now().UnixMilli(), tenant)
}

// Approval returns the approval with this id, which may be closed. It returns nil if the approval has expired.
func (d *DB) Approval(ctx context.Context, id string) (*Approval, error) {
	return first(query(ctx, d, scanApproval, "SELECT "+approvalColumns+" FROM approvals WHERE id = ? AND expires > ?", asText(id), time.Now().UnixMilli()))
}

// DecideApproval changes an approval's state to a.State if its state is still from, and reports whether it was.
func (d *DB) DecideApproval(ctx context.Context, from string, a Approval) (bool, error) {
	n, err := d.exec(ctx, "UPDATE approvals SET state = ?, decided_by = ?, expires = ? WHERE id = ? AND state = ? AND expires > ?",
		a.State, a.DecidedBy, a.Expires.UnixMilli(), a.ID, from, time.Now().UnixMilli())
	return n > 0, err
}

// WithdrawApproval closes a pending approval, unless a run still waits for it.
func (d *DB) WithdrawApproval(ctx context.Context, id string) error {
	_, err := d.exec(ctx, closing+"? WHERE id = ? AND state = ? AND "+unawaited, Withdrawn, id, Pending)
	return err
}

// TieApproval notes which run has asked for an approval.
func (d *DB) TieApproval(ctx context.Context, id, run, task string) error {
	_, err := d.exec(ctx, "UPDATE approvals SET run = ?, task = ? WHERE id = ?", run, asText(task), id)
	return err
}

// WithdrawApprovalsOf closes the pending and allowed approvals that a run has asked for or has waited for, except
// those that a run still waits for. A denial stays.
func (d *DB) WithdrawApprovalsOf(ctx context.Context, r Run) error {
	_, err := d.exec(ctx, closing+"? WHERE (run = ? OR id = ?) AND state IN (?, ?) AND "+unawaited, Withdrawn, r.Name, r.Approval, Pending, Allowed)
	return err
}
