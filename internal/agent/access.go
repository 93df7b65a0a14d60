package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// A Caller is whoever looks at runs. A caller without a Credential is the home's operator, and sees all of a tenant's
// runs. Without a Tenant, the operator lists the runs of every tenant. Any other caller has only the runs that were
// started through a server, by them or for them. With the right see_runs, they can also read the tenant's other served runs.
type Caller struct {
	Tenant, User string
	Roles        []string
	Credential   string
}

// Access is what one caller can do with runs. Its errors may be [runtime.ErrNotFound],
// [runtime.ErrDenied], [runtime.ErrInvalid], [ErrConflict] or [ErrNoModel].
type Access struct {
	worker *Worker
	Caller
	// trigger is set if the caller is that trigger.
	trigger string
}

// As returns a caller's access.
func (w *Worker) As(caller Caller) Access {
	if len(caller.Roles) == 0 {
		caller.Roles = []string{config.Member}
	}
	return Access{worker: w, Caller: caller}
}

// ErrConflict is the error for an action that the run's state does not allow.
var ErrConflict = runtime.ErrConflict

// A refusal is an error that has a message of its own, and that [errors.Is] matches with its kind.
type refusal struct {
	error
	kind error
}

func (r refusal) Is(target error) bool { return target == r.kind }

func refuse(kind error, next, format string, args ...any) error {
	return hint.With(refusal{fmt.Errorf(format, args...), kind}, "%s", next)
}

func (a Access) operator() bool { return a.Credential == "" }

func (a Access) rights() config.Role { return a.worker.settings().Rights(a.Roles) }

func (a Access) has(row store.Run) bool {
	return a.operator() || row.Served && (row.User == a.User || row.Starter == a.User && len(a.rights().Delegate) > 0)
}

func (a Access) sees(row store.Run) bool { return a.has(row) || row.Served && a.rights().SeeRuns }

// Controls reports whether the caller may change a run that they can see.
func (a Access) Controls(r Run) bool {
	return a.has(store.Run{Served: true, User: r.User, Starter: r.Starter})
}

func (a Access) find(ctx context.Context, id string) (store.Run, Run, error) {
	err := a.worker.endLocalLeases(ctx)
	row, failure := a.worker.db.Run(ctx, a.Tenant+"/"+id)
	if err = cmp.Or(err, failure); err != nil {
		return store.Run{}, Run{}, err
	} else if row == nil || !a.sees(*row) {
		return store.Run{}, Run{}, refuse(runtime.ErrNotFound, "halter runs list", "there is no run %.70q", id)
	}
	r, err := runOf(*row)
	return *row, r, err
}

// Get returns a run.
func (a Access) Get(ctx context.Context, id string) (Run, error) {
	_, r, err := a.find(ctx, id)
	return r, err
}

// MaxList is the most runs that [Access.List] returns.
const MaxList = 1000

// List returns the last n runs that were created before a time, newest first. The zero time means now.
func (a Access) List(ctx context.Context, before time.Time, n int) ([]Run, error) {
	filter := store.RunFilter{Tenant: a.Tenant, User: a.User, Served: !a.operator()}
	if a.operator() || a.rights().SeeRuns {
		filter.User = ""
	}
	if before.IsZero() {
		before = time.Now().Add(time.Hour) // a replica's clock may be ahead
	}
	err := a.worker.endLocalLeases(ctx)
	rows, failure := a.worker.db.Runs(ctx, filter, before, min(n, MaxList))
	all := []Run{}
	for _, row := range slices.DeleteFunc(rows, func(row store.Run) bool { return !a.sees(row) }) {
		r, unread := runOf(row)
		all, err = append(all, r), cmp.Or(err, unread)
	}
	return all, cmp.Or(failure, err)
}
