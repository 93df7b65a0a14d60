package runtime

import (
	"cmp"
	"context"
	"slices"

	"github.com/halter/halter/runtime/internal/checkup"
)

// A Status says how a check went.
type Status string

// The results of a check.
const (
	StatusOK      Status = "ok"
	StatusWarning Status = "warning" // it works, but less well or less safely than it could
	StatusError   Status = "error"   // calls fail because of it
)

// A Finding is the result of one check.
type Finding struct {
	Subject string `json:"subject"`
	Status  Status `json:"status"`
	Text    string `json:"text"`
	// Hint is the next step.
	Hint string `json:"hint,omitempty"`
}

// Check looks at the config, the database, each plugin, secret and sandbox profile. It runs no
// guest and pulls no image. It does start a sandbox for each profile on this machine, and runs the
// commands that secrets come from.
func (h *Harness) Check(ctx context.Context) []Finding {
	var found []checkup.Finding
	if c, err := h.current(); err != nil {
		found = append(found, checkup.Result("harness", "", err))
	} else {
		defer c.release()
		down := h.db.Check(ctx)
		found = append(found, checkup.Result("config", h.home.Config, c.stale), checkup.Result("database", h.db.String(), cmp.Or(down, h.databaseMoved(c))))
		checker := checkup.Checker{Services: &h.services, Set: c.Set, DatabaseDown: down != nil}
		found = slices.Concat(found, checker.Plugins(ctx), c.listing.notes, checkup.Misspelt(c.Set), checker.Policy(), checker.Profiles(ctx))
	}
	all := make([]Finding, len(found))
	for i, f := range found {
		all[i] = Finding{f.Subject, Status(f.Status), f.Text, f.Hint}
	}
	return all
}
