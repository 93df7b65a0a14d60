// Package doctor finds what is wrong with a home. It runs the harness's own checks, and also checks the binary,
// the folders, the lock file, signatures, the model and the MCP clients.
package doctor

import (
	"cmp"
	"context"
	"maps"
	goruntime "runtime"
	"slices"

	"github.com/halter/halter/internal/admin/connect"
	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

type checkup struct {
	home     config.Home
	state    *config.State
	managed  *config.Managed
	offline  bool
	findings []runtime.Finding
}

// Check looks at the home that options name. It contacts no registry, and sends the model one request unless offline is set.
func Check(ctx context.Context, options runtime.Options, offline bool) []runtime.Finding {
	c := &checkup{offline: offline}
	err := c.examine(ctx, options)
	c.fail("config", hint.Default(err, "mend the file, and run this again for the checks that need it"))
	for _, client := range connect.Survey(".") {
		c.add("client "+client.Client, client.File, client.Problem, runtime.StatusWarning)
	}
	return c.findings
}

// add records the result of a check: err if it failed, and otherwise text. A check with no text is reported only
// if it failed.
func (c *checkup) add(subject, text string, err error, failure runtime.Status) {
	if err != nil {
		c.findings = append(c.findings, runtime.Finding{Subject: subject, Status: failure, Text: err.Error(), Hint: hint.Of(err)})
	} else if text != "" {
		c.findings = append(c.findings, runtime.Finding{Subject: subject, Status: runtime.StatusOK, Text: text})
	}
}

func (c *checkup) fail(subject string, err error) { c.add(subject, "", err, runtime.StatusError) }
func (c *checkup) warn(subject string, err error) { c.add(subject, "", err, runtime.StatusWarning) }

// binary reports the parts that a halter from `go install` has yet to build.
func (c *checkup) binary() {
	if unbuilt := builtin.Unbuilt(c.home.Cache, goruntime.GOARCH); len(unbuilt) > 0 {
		text := "halter builds these at first use, and may download Go modules and npm packages for that: " + builtin.Names(unbuilt)
		c.add("binary", text, builtin.CheckCompiler(unbuilt...), runtime.StatusWarning)
	}
}

func (c *checkup) examine(ctx context.Context, options runtime.Options) (err error) {
	if c.home, err = config.Locate(options.Home, options.Config); err != nil {
		return err
	}
	c.binary()
	c.folders()
	if c.state, err = c.home.Load(); err != nil {
		return err
	}
	if c.managed, err = c.home.LoadManaged(); err != nil {
		return err
	}
	c.managedFile()
	options.Log = nil // everything that the harness would log is also reported as a finding
	harness, err := runtime.Open(options)
	if err != nil {
		return err
	}
	c.findings = append(c.findings, harness.Check(ctx)...)
	closed := harness.Close()
	c.lock()
	c.signers()
	c.signatures()
	c.grantedFolders()
	// Examine the database only if the harness reached it. Otherwise this would wait for a dead server again, and
	// repeat the error.
	if at := slices.IndexFunc(c.findings, func(f runtime.Finding) bool { return f.Subject == "database" }); at >= 0 && c.findings[at].Status == runtime.StatusOK {
		db := store.Open(c.home, c.state.Config)
		defer db.Close()
		if err := cmp.Or(db.Examine(ctx), closed); err != nil {
			c.findings = slices.Delete(c.findings, at, at+1)
			c.fail("database", err)
		} else {
			c.machineTrail(ctx, db)
			vault := secrets.Open(c.home, db, c.state.Config.Secrets)
			c.secrets(ctx, vault)
			c.webhooks(ctx, db, vault)
			c.triggers(ctx, vault)
			c.fail("logins", c.logins(ctx, options))
		}
	}
	return nil
}

// secrets checks the model with its key, and the secrets that are granted to nothing. The harness checks the granted secrets.
func (c *checkup) secrets(ctx context.Context, vault *secrets.Vault) {
	settings := c.state.Config
	all, err := vault.List(ctx, settings.Secrets)
	if c.fail("secrets", err); err != nil {
		return
	}
	if settings.Model.Name != "" {
		c.model(ctx, vault, all)
	}
	var granted []plugins.Secret
	for _, plugin := range settings.Plugins {
		granted = append(granted, plugin.Grants.Secrets...)
	}
	for _, profile := range settings.Sandboxes {
		granted = append(granted, profile.Secrets...)
	}
	for _, secret := range all {
		if !slices.Contains(settings.Model.Secrets(), secret.Name) && !slices.ContainsFunc(granted, func(g plugins.Secret) bool { return g.Stored() == secret.Name }) {
			_, err := secret.Value(ctx)
			c.warn("secret "+secret.Name, err)
		}
	}
}

func sortedKeys[T any](entries map[string]T) []string { return slices.Sorted(maps.Keys(entries)) }
