package runtime

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/shells"
	"github.com/halter/halter/runtime/internal/workspace"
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

func finding(subject, text string, err error) Finding {
	if err != nil {
		return Finding{subject, StatusError, err.Error(), hint.Of(err)}
	}
	return Finding{Subject: subject, Status: StatusOK, Text: text}
}

// Check looks at the config, the database, each plugin, secret and sandbox profile. It runs no
// guest and pulls no image. It does start a sandbox for each profile on this machine, and runs the
// commands that secrets come from.
func (h *Harness) Check(ctx context.Context) []Finding {
	c, err := h.current()
	if err != nil {
		return []Finding{finding("harness", "", err)}
	}
	defer c.release()
	down := h.db.Check(ctx)
	all := []Finding{finding("config", h.home.Config, c.stale), finding("database", h.db.String(), cmp.Or(down, h.databaseMoved(c)))}
	checkSecrets := func(subject string, granted []plugins.Secret) {
		if down == nil && len(granted) > 0 { // Each secret would only repeat the database's error, after waiting for it.
			all = append(all, h.checkSecrets(ctx, c, subject, granted)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Config.Plugins)) {
		p, subject := c.Plugin(name), "plugin "+name
		if p == nil {
			all = append(all, finding(subject, "", c.Broken[name]))
			continue
		}
		all = append(all, finding(subject, fmt.Sprintf("%s, tools: %d", p.Source, len(p.Package.Tools)), p.Check()))
		for _, warning := range h.home.HomeWarnings(p.Grants) {
			all = append(all, Finding{subject, StatusWarning, warning, "name a smaller folder under plugins." + name + ".grants.files in halter.yaml"})
		}
		checkSecrets(subject, p.Grants.Secrets)
	}
	all = slices.Concat(all, c.listing.notes, c.misspelt())
	for _, err := range c.Rules.Check() {
		all = append(all, finding("policy", "", hint.With(err, "correct its `when`; docs/policy.md has examples")))
	}
	for _, name := range c.Profiles() {
		all = append(all, h.checkProfile(ctx, c, name)...)
		checkSecrets("sandbox "+name, c.Config.Sandboxes[name].Secrets)
	}
	return all
}

// checkSecrets reports the granted secrets that nobody has, and those whose value cannot be read.
func (h *Harness) checkSecrets(ctx context.Context, c *catalog, subject string, granted []plugins.Secret) (all []Finding) {
	known, err := h.services.Issuer.Vault.List(ctx, c.Config.Secrets)
	if err != nil {
		return []Finding{finding(subject, "", err)}
	}
	for _, grant := range granted {
		name, set := grant.Stored(), false
		hosts := grant.Hosts
		if len(hosts) == 0 {
			hosts = []string{"HOST"}
		}
		for _, secret := range known {
			if secret.Name == name {
				set = true
				read := secret.Token
				if grant.Reveal {
					read = secret.Value
				}
				if _, err := read(ctx); err != nil {
					all = append(all, finding(subject, "", err))
				} else if len(secret.Hosts) == 0 && !grant.Reveal {
					all = append(all, Finding{subject, StatusWarning, "the secret " + secret.Title() + " is bound to no host, so it is never sent", secret.BindHint(hosts...)})
				}
			}
		}
		if !set {
			all = append(all, Finding{subject, StatusError, "the secret " + name + " is not set", h.services.Issuer.Vault.SetCommand(ctx, c.Config, name, hosts)})
		}
	}
	return all
}

func (h *Harness) checkProfile(ctx context.Context, c *catalog, name string) []Finding {
	subject := "sandbox " + name
	spec, err := shells.SpecOf(h.home, c.Set, shells.Key{Workspace: workspace.Workspace{Profile: name}})
	if err != nil {
		return []Finding{finding(subject, "", err)}
	}
	report, err := h.services.Shells.Pool.Try(ctx, spec)
	if err != nil {
		return []Finding{finding(subject, "", err)}
	}
	details := []string{fmt.Sprintf("%s %s at %s", report.Engine, report.Version, report.Address), report.Image, report.Runtime}
	details = append(details, c.Config.Sandboxes[name].NetworkLines()...)
	text := strings.Join(slices.DeleteFunc(details, func(detail string) bool { return detail == "" }), ", ")
	all := []Finding{finding(subject, text, nil)}
	if report.Pull {
		all = append(all, Finding{subject, StatusWarning, "the first command will wait for the image to be pulled", report.Engine + " pull " + report.Image})
	}
	for _, warning := range report.Warnings {
		all = append(all, Finding{Subject: subject, Status: StatusWarning, Text: warning})
	}
	return all
}
