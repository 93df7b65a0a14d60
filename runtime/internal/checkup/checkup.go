// Package checkup looks for what would make calls fail in one version of the config, before any call does.
package checkup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/access"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/shells"
	"github.com/halter/halter/runtime/internal/workspace"
)

// A Finding is the result of one check. Its Status is "ok", "warning" or "error", and its Hint is the next step.
type Finding struct{ Subject, Status, Text, Hint string }

// Result returns the finding for a check that ended with err. text describes a success.
func Result(subject, text string, err error) Finding {
	if err != nil {
		return Finding{subject, "error", err.Error(), hint.Of(err)}
	}
	return Finding{subject, "ok", text, ""}
}

// Warning returns the finding for something that works, but less well or less safely than it could.
func Warning(subject, text, next string) Finding { return Finding{subject, "warning", text, next} }

// Misspelt warns of each pattern in the config that matches no tool, but nearly matches one.
func Misspelt(set *grants.Set) (all []Finding) {
	for _, miss := range set.NearMisses {
		effect := "it has no effect"
		if miss.Enforced {
			effect = "halter applies it to what it nearly matches"
		}
		all = append(all, Warning(miss.Where, fmt.Sprintf("%.200q matches no tool, so %s", miss.Pattern, effect), fmt.Sprintf("did you mean %.400s?", strings.Join(miss.Meant, ", "))))
	}
	return all
}

// A Checker makes the checks of one version of the config.
type Checker struct {
	Services *access.Services
	Set      *grants.Set
	// DatabaseDown leaves out the secrets. Each would only repeat the database's error, after waiting for it.
	DatabaseDown bool
}

// Plugins checks each plugin's package, folders and secrets. It runs the commands that secrets come from, but no guest.
func (c Checker) Plugins(ctx context.Context) (all []Finding) {
	for _, name := range slices.Sorted(maps.Keys(c.Set.Config.Plugins)) {
		p, subject := c.Set.Plugin(name), "plugin "+name
		if p == nil {
			all = append(all, Result(subject, "", c.Set.Broken[name]))
			continue
		}
		all = append(all, Result(subject, fmt.Sprintf("%s, tools: %d", p.Source, len(p.Package.Tools)), p.Check()))
		for _, warning := range c.Services.Home.HomeWarnings(p.Grants) {
			all = append(all, Warning(subject, warning, "name a smaller folder under plugins."+name+".grants.files in halter.yaml"))
		}
		all = append(all, c.secrets(ctx, subject, p.Grants.Secrets)...)
	}
	return all
}

// Policy reports the rules whose conditions are not valid.
func (c Checker) Policy() (all []Finding) {
	for _, err := range c.Set.Rules.Check() {
		all = append(all, Result("policy", "", hint.With(err, "correct its `when`; docs/policy.md has examples")))
	}
	return all
}

// Profiles starts a sandbox for each profile on this machine, and checks the profile's secrets. It pulls no image.
func (c Checker) Profiles(ctx context.Context) (all []Finding) {
	for _, name := range c.Set.Profiles() {
		all = slices.Concat(all, c.profile(ctx, name), c.secrets(ctx, "sandbox "+name, c.Set.Config.Sandboxes[name].Secrets))
	}
	return all
}

// secrets reports the granted secrets that nobody has, and those whose value cannot be read.
func (c Checker) secrets(ctx context.Context, subject string, granted []plugins.Secret) (all []Finding) {
	if c.DatabaseDown || len(granted) == 0 {
		return nil
	}
	known, err := c.Services.Issuer.Vault.List(ctx, c.Set.Config.Secrets)
	if err != nil {
		return []Finding{Result(subject, "", err)}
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
					all = append(all, Result(subject, "", err))
				} else if len(secret.Hosts) == 0 && !grant.Reveal {
					all = append(all, Warning(subject, "the secret "+secret.Title()+" is bound to no host, so it is never sent", secret.BindHint(hosts...)))
				}
			}
		}
		if !set {
			all = append(all, Finding{subject, "error", "the secret " + name + " is not set", c.Services.Issuer.Vault.SetCommand(ctx, c.Set.Config, name, hosts)})
		}
	}
	return all
}

func (c Checker) profile(ctx context.Context, name string) []Finding {
	subject := "sandbox " + name
	spec, err := shells.SpecOf(c.Services.Home, c.Set, shells.Key{Workspace: workspace.Workspace{Profile: name}})
	if err != nil {
		return []Finding{Result(subject, "", err)}
	}
	report, err := c.Services.Shells.Pool.Try(ctx, spec)
	if err != nil {
		return []Finding{Result(subject, "", err)}
	}
	details := []string{fmt.Sprintf("%s %s at %s", report.Engine, report.Version, report.Address), report.Image, report.Runtime}
	details = append(details, c.Set.Config.Sandboxes[name].NetworkLines()...)
	text := strings.Join(slices.DeleteFunc(details, func(detail string) bool { return detail == "" }), ", ")
	all := []Finding{Result(subject, text, nil)}
	if report.Pull {
		all = append(all, Warning(subject, "the first command will wait for the image to be pulled", report.Engine+" pull "+report.Image))
	}
	for _, warning := range report.Warnings {
		all = append(all, Warning(subject, warning, ""))
	}
	return all
}
