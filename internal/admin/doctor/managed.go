package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// managedFile says that managed.yaml is in force, and what it restricts.
func (c *checkup) managedFile() {
	m := c.managed
	if !m.InForce() {
		return
	}
	parts := []string{c.home.Managed + " is in force"}
	note := func(set bool, format string, args ...any) {
		if set {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	note(m.Vets(), "only vetted packages run")
	note(m.Grants != nil || m.Reveal != nil || m.Ports != nil || m.SSH != nil || m.Git != "", "grants are limited")
	note(len(m.Policy) > 0, "policy rules: %d", len(m.Policy))
	note(m.Offline, "offline")
	note(m.Sandbox.Engine != "", "engine %s", m.Sandbox.Engine)
	note(m.Sandbox.Image != "", "image %s", m.Sandbox.Image)
	note(m.Sandbox.Runtime != "", "runtime %s", m.Sandbox.Runtime)
	note(m.Audit.Record == config.RecordArguments, "arguments are recorded")
	note(len(m.Revoked) > 0, "revocations: %d", len(m.Revoked))
	note(m.LastBundle() > 0, "last bundle: %d", m.LastBundle())
	c.add("managed", strings.Join(parts, ", "), nil, runtime.StatusError)
}

// machineTrail checks the database to which managed.yaml sends the audit trail.
func (c *checkup) machineTrail(ctx context.Context, db *store.DB) {
	if trail, err := db.Trail(); err == nil && trail != db {
		c.add("audit trail", trail.String(), hint.With(trail.Examine(ctx), "ask this machine's administrator"), runtime.StatusError)
	}
}
