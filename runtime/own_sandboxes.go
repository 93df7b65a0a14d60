package runtime

import (
	"context"
	"path"
	"path/filepath"
	"strings"

	"github.com/halter/halter/internal/trust"
)

// Sandboxes lists the user's own, and for a role with audit all of the tenant's, oldest first. A
// Workspace is a private one's name, and empty for a host folder. The PID is 0 without that role.
func (s *Session) Sandboxes(ctx context.Context) ([]Sandbox, error) {
	c, err := s.harness.current()
	if err != nil {
		return nil, err
	}
	defer c.release()
	all, err := s.harness.Sandboxes(ctx)
	if err != nil {
		return nil, err
	}
	auditor, seen := s.rights(c).Audit, []Sandbox{}
	for _, box := range all {
		// No folder's name has a slash or a comma.
		owner, purpose, _ := strings.Cut(box.Owner, ", ")
		tenant, name, _ := strings.Cut(owner, "/")
		own := name == folderName(s.options.User)
		if tenant != folderName(s.options.Tenant) || !own && !auditor {
			continue
		} else if own {
			name = s.options.User
		}
		if !auditor {
			box.PID = 0
		}
		box.Owner = s.options.Tenant + "/" + name + ", " + c.shownPurpose(purpose, box.Workspace)
		box.Workspace = s.harness.workspaceName(owner, box.Workspace)
		seen = append(seen, box)
	}
	return seen, nil
}

// shownPurpose names a plugin plainly. Its sandbox's own label is made of host paths too.
func (c *catalog) shownPurpose(purpose, place string) string {
	label, forPlugin := strings.CutPrefix(purpose, "plugin ")
	if !forPlugin {
		return purpose
	}
	for _, p := range c.plugins {
		if label == folderName(p.name+" "+trust.Repository(p.Source)+" "+place) {
			return "plugin " + p.name
		}
	}
	return "a removed plugin"
}

// workspaceName returns the name of an owner's private folder or volume, or "" for any other place.
func (h *Harness) workspaceName(owner, place string) string {
	if path.Dir(place) == owner || filepath.Dir(place) == filepath.Join(h.home.Data, "workspaces", owner) {
		return filepath.Base(place)
	}
	return ""
}
