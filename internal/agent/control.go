package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime"
)

// MaxMessage is the most bytes in a task or a later message.
const MaxMessage = 1 << 20

// A Start says what a new run is to do. Only Task is needed.
type Start struct {
	Task string `json:"task"`
	// ID is unique in the tenant. Starting a run again with the same id, task and user returns the existing run.
	ID string `json:"id,omitempty"`
	// Workspace names a private workspace. Without a Workspace or a Folder, the run gets a fresh workspace.
	Workspace string `json:"workspace,omitempty"`
	Folder    string `json:"-"`
	// User, if set, is another user to run for. Roles must be roles that the caller may delegate, and default to the first.
	User  string   `json:"user,omitempty"`
	Roles []string `json:"roles,omitempty"`
	// Only the operator and triggers may ask for a larger Budget than halter.yaml allows.
	Budget config.Budget `json:"budget,omitzero"`
	// Idle stores the run without working on it, so that another process can.
	Idle bool `json:"-"`
}

var plainName = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// CheckName returns an error unless name is valid for a run or a workspace.
func CheckName(name string) error {
	if !plainName.MatchString(name) {
		return refuse(runtime.ErrInvalid, "use up to 64 letters, digits and . _ -", "%.70q cannot name a run or a workspace", name)
	}
	return nil
}

func checkMessage(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return refuse(runtime.ErrInvalid, "say what is to be done", "the message is empty")
	case len(text) > MaxMessage:
		return refuse(runtime.ErrInvalid, "put the rest in a file of the workspace", "the message is over the limit of 1 MiB")
	case !utf8.ValidString(text):
		return refuse(runtime.ErrInvalid, "save it as UTF-8", "the message is not text")
	}
	return nil
}

// Start starts a run.
func (a Access) Start(ctx context.Context, s Start) (Run, error) {
	now, random := time.Now(), strings.ToLower(rand.Text()[:12])
	r := Run{ID: cmp.Or(s.ID, random), Tenant: a.Tenant, User: cmp.Or(s.User, a.User), Summary: Summary{
		Task: beginning(s.Task), Fresh: s.Workspace+s.Folder == "", Folder: s.Folder, Sandbox: a.worker.options.Sandbox, Roles: s.Roles, Trigger: a.trigger,
	}}
	if s.Folder == "" {
		r.Workspace = cmp.Or(s.Workspace, "run-"+random)
	}
	if err := cmp.Or(checkMessage(s.Task), CheckName(r.ID), CheckName(cmp.Or(s.Workspace, random)), a.setBudget(&r, s.Budget), a.setIdentity(&r)); err != nil {
		return Run{}, err
	}
	if s.ID != "" {
		if known, ok := a.started(ctx, r, s.Task); ok {
			return known, nil
		}
	}
	options := sessionOf(r)
	options.Keep = false
	if trial, err := a.worker.harness.Session(ctx, options); err != nil {
		return Run{}, err
	} else if err := trial.Close(); err != nil {
		return Run{}, err
	}
	row := store.Run{Name: r.Tenant + "/" + r.ID, Tenant: r.Tenant, User: r.User, Starter: a.User, Created: now, Served: a.worker.options.Serve}
	r.State = Running
	err := a.startLeg(ctx, store.Run{}, row, r, s.Idle, "run start", Event{Type: EventMessage, Text: s.Task, User: a.User})
	if err == nil {
		return a.Get(ctx, r.ID)
	} else if known, ok := a.started(ctx, r, s.Task); ok { // the same request was sent twice, and the other copy was quicker
		return known, nil
	} else if errors.Is(err, store.ErrOvertaken) {
		err = refuse(ErrConflict, "choose another id, or add to that run: halter runs send "+r.ID+" TEXT", "there is a run %s already, with another task or user", r.ID)
	}
	return Run{}, err
}

// started returns the stored run with r's id, and reports whether it also has r's user and this task.
func (a Access) started(ctx context.Context, r Run, task string) (Run, bool) {
	row, known, err := a.find(ctx, r.ID)
	if err != nil { // if the database is down, storing the new run reports that
		return known, false
	}
	first, err := eventsOf(ctx, a.worker.db, row.Name, 0, 1)
	return known, err == nil && a.has(row) && known.User == r.User && len(first) > 0 && first[0].Text == task
}

// setBudget gives a run the budget that was asked for, with halter.yaml's limits as the defaults.
func (a Access) setBudget(r *Run, asked config.Budget) error {
	most := a.worker.settings().Runs.WithDefaults().Budget
	if r.Budget = asked.Or(most); asked.Check() != nil {
		return refuse(runtime.ErrInvalid, "leave it out for the default", "%w", asked.Check())
	} else if !a.operator() && a.trigger == "" && (asked.Turns > most.Turns || asked.Tokens > most.Tokens || asked.Time > most.Time) {
		return refuse(runtime.ErrDenied, "ask for less", "a run here may have at most %d turns, %d tokens and %v", most.Turns, most.Tokens, most.Time)
	}
	return nil
}

// setIdentity gives a run the caller's credential, and roles that the caller has or may delegate.
func (a Access) setIdentity(r *Run) error {
	delegated := a.rights().Delegate
	switch r.Credential = a.Credential; {
	case config.CheckIdentity(r.User) != nil:
		return refuse(runtime.ErrInvalid, "give the name that their tokens have", "%.60q cannot name a user", r.User)
	case a.operator():
	case r.User == a.User:
		r.Roles = a.Roles
	case len(delegated) == 0:
		return refuse(runtime.ErrDenied, "use a token with the role service", "the role %s may not start a run for another user", strings.Join(a.Roles, ", "))
	case len(r.Roles) == 0:
		r.Roles = delegated[:1]
	case slices.ContainsFunc(r.Roles, func(role string) bool { return !slices.Contains(delegated, role) }):
		return refuse(runtime.ErrDenied, "ask for those only", "this token may delegate no role but %s", strings.Join(delegated, ", "))
	}
	return nil
}

// startLeg starts a new run, or a run that has ended. was is the stored row, and action names the record in the audit trail.
func (a Access) startLeg(ctx context.Context, was, row store.Run, r Run, idle bool, action string, events ...Event) error {
	w := a.worker
	if err := checkModel(w.settings()); err != nil {
		return err
	}
	if !idle {
		if err := w.enlist(ctx); err != nil {
			return err
		}
		row.Owner = w.id
	}
	row.Active, row.Fresh, row.Ownership, r.Legs = true, r.Fresh, row.Ownership+1, r.Legs+1
	w.taking.RLock()
	defer w.taking.RUnlock()
	row, err := a.save(ctx, was, row, r, action, events...)
	if err == nil && !idle {
		w.carry(row)
	}
	return err
}

// checkRoom returns an error if the user has too many unfinished runs. The count includes r, which is already stored.
func (a Access) checkRoom(ctx context.Context, r Run) error {
	if a.operator() {
		return nil
	}
	limit := a.worker.settings().Rights(r.Roles).Runs
	if limit == 0 {
		return refuse(runtime.ErrDenied, "an operator can set runs for the role in halter.yaml; a service names the user to run for", "the role %s may not have runs", strings.Join(r.Roles, ", "))
	}
	active, err := a.worker.db.CountActiveRuns(ctx, r.Tenant, r.User)
	if active > limit {
		return refuse(runtime.ErrDenied, "wait for one to end, or cancel one", "%s has %d unfinished runs, which is the limit", r.User, active-1)
	}
	return err
}

// save stores what the caller did to a run, together with its record in the audit trail.
func (a Access) save(ctx context.Context, was, row store.Run, r Run, action string, events ...Event) (store.Run, error) {
	row, stored := extended(row, r.Summary, time.Now(), events...)
	err := a.worker.db.Act(context.WithoutCancel(ctx), func(ctx context.Context) (store.Record, error) {
		record := store.Event(action, r.ID+" of "+r.User)
		record.Tenant, record.User, record.Session = a.Tenant, a.User, a.Credential
		if row.Active {
			noteModel(&record, a.worker.settings().Model)
		}
		err := a.worker.saveRun(ctx, was, row, stored...)
		if err == nil && !row.Active {
			err = a.worker.db.WithdrawApprovalsOf(ctx, was)
		}
		if err != nil || was.Active {
			return record, err
		}
		if was.Name != "" { // a new run has had its place since its firing was admitted
			if err := a.worker.checkTriggerRoom(ctx, r); err != nil {
				return record, err
			}
		}
		// Appending locks the audit trail until the commit, so two runs that start together count each other.
		if err := a.worker.db.Append(ctx, record); err != nil {
			return store.Record{}, err
		}
		return store.Record{}, a.checkRoom(ctx, r)
	})
	if err == nil {
		countEnd(ctx, events...)
	}
	return row, err
}

// change calls do to change a run, and retries if the run's owner changed it first. It returns the run as it is afterwards.
func (a Access) change(ctx context.Context, id string, do func(store.Run, Run) error) (Run, error) {
	for {
		row, r, err := a.find(ctx, id)
		if err == nil && !a.has(row) {
			err = refuse(runtime.ErrDenied, "ask its user, or the operator", "the run %s belongs to %s, so you can only read it", id, r.User)
		} else if err == nil {
			err = do(row, r)
		}
		if err == nil {
			return a.Get(ctx, id)
		} else if !errors.Is(err, store.ErrOvertaken) {
			return Run{}, err
		}
	}
}

// revive starts an ended run again, with the caller's identity. If the caller is the operator, the run keeps its identity.
// A trigger's run keeps its roles, since they were chosen for a conversation that anyone may have written a part of.
func (a Access) revive(ctx context.Context, row store.Run, r Run, idle bool, action string, events ...Event) error {
	if !a.operator() {
		roles := r.Roles
		if err := a.setIdentity(&r); err != nil {
			return err
		}
		if r.Trigger != "" {
			r.Roles = roles
		}
	}
	return a.startLeg(ctx, row, row, r, idle, action, append([]Event{{Type: EventResumed}}, events...)...)
}

// Send adds a message to a run, and the model reads it at its next turn. A run that has ended starts again.
func (a Access) Send(ctx context.Context, id, text string, idle bool) (Run, error) {
	if err := checkMessage(text); err != nil {
		return Run{}, err
	}
	message := Event{Type: EventMessage, Text: text, User: a.User}
	return a.change(ctx, id, func(row store.Run, r Run) error {
		keepsRoles := !r.Ended() || r.Trigger != ""
		// Without this check, a token could steer a run that has more rights than the token does.
		if given := r; keepsRoles && !a.operator() && (a.setIdentity(&given) != nil || slices.ContainsFunc(r.Roles, func(role string) bool { return !slices.Contains(given.Roles, role) })) {
			next := "use a token that has them"
			if r.Trigger == "" {
				next += ", or cancel the run first"
			}
			return refuse(runtime.ErrDenied, next, "the run has the roles %s", strings.Join(r.Roles, ", "))
		}
		if r.Ended() {
			return a.revive(ctx, row, r, idle, "run send", message)
		}
		r.State = storedState(row)
		_, err := a.save(ctx, row, row, r, "run send", message)
		return err
	})
}

// storedState returns the state of an active run, ignoring whether its owner is alive.
func storedState(row store.Run) string {
	if row.Approval != "" {
		return Waiting
	}
	return Running
}

// Resume continues a run that was interrupted, has failed or was stopped. It does nothing to a running or finished run.
func (a Access) Resume(ctx context.Context, id string, idle bool) (Run, error) {
	return a.change(ctx, id, func(row store.Run, r Run) error {
		switch {
		case r.State == Cancelled:
			return refuse(ErrConflict, "to go on after all: halter runs send "+id+" TEXT", "the run %s was cancelled", id)
		case r.State == Finished || row.Active && (row.Alive || idle):
			return nil
		case r.State == Interrupted:
			return a.worker.takeOwnership(ctx, row)
		}
		return a.revive(ctx, row, r, idle, "run resume")
	})
}

// Cancel ends a run. No call begins after Cancel has returned, and a call in flight is cut off. The approvals
// that the run has asked for and has not used are withdrawn.
func (a Access) Cancel(ctx context.Context, id string) (Run, error) {
	return a.change(ctx, id, func(row store.Run, r Run) error {
		if r.Ended() {
			return nil
		}
		x := a.worker.local(row.Name)
		_, err := a.save(ctx, row, row, r, "run cancel", Event{Type: EventEnded, State: Cancelled, Text: "the run was cancelled by " + a.User})
		if err == nil && x != nil && x.ownership == row.Ownership {
			x.halt(errLost)
		}
		return err
	})
}
