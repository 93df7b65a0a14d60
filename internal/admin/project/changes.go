package project

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/plugins"
)

// A Change is one thing that a proposal adds to the profile, or takes from it.
type Change struct {
	Kind, Value string
	// Reason says where an added value comes from. It may be empty.
	Reason  string
	Removed bool
}

// Changes compares the two profiles themselves, so that nothing can be granted without being shown.
func (p *Proposal) Changes() (changes []Change) {
	before, after := describe(p.before), describe(p.profile)
	for _, line := range after {
		if !slices.Contains(before, line) {
			line.Reason = p.reasons[line]
			changes = append(changes, line)
		}
	}
	for _, line := range before {
		replaced := slices.Contains([]string{"engine", "image", "path"}, line.Kind) && slices.ContainsFunc(after, func(now Change) bool { return now.Kind == line.Kind })
		if !replaced && !slices.Contains(after, line) {
			line.Removed = true
			changes = append(changes, line)
		}
	}
	return changes
}

// explain says where a value comes from, unless that has been said. Its kind is one that [describe] uses.
func (p *Proposal) explain(kind, value, reason string) {
	if line := (Change{Kind: kind, Value: value}); p.reasons[line] == "" {
		p.reasons[line] = reason
	}
}

// describe lists each key of a profile that a proposal can change.
func describe(s config.Sandbox) (lines []Change) {
	add := func(kind string, values ...string) {
		for _, value := range values {
			if value != "" {
				lines = append(lines, Change{Kind: kind, Value: value})
			}
		}
	}
	add("project", s.Projects...)
	add("engine", s.Engine)
	add("image", s.Image)
	for _, grant := range s.Files {
		add("folder", folderLine(grant))
	}
	add("path", strings.Join(s.Path, ":"))
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		add("variable", name+"="+s.Env[name])
	}
	add("host", s.Hosts...)
	for _, name := range slices.Sorted(maps.Keys(s.Dotfiles)) {
		settings := strings.TrimSpace(strings.TrimPrefix(s.Dotfiles[name], dotfileHeading))
		add("setting", "~/"+name+": "+strings.ReplaceAll(settings, "\n", "; "))
	}
	add("trusts", s.CAFiles...)
	add("git", s.Git)
	for _, secret := range s.Secrets {
		add("secret", secretLine(secret))
	}
	add("ssh", s.SSH...)
	add("ssh key", s.SSHKey)
	for _, port := range s.Ports {
		add("port", strconv.Itoa(port))
	}
	return lines
}

func folderLine(grant plugins.Files) string {
	if grant.From != grant.Path {
		return grant.From + "=" + grant.Path + ":" + string(grant.Access)
	}
	return grant.From + ":" + string(grant.Access)
}

func secretLine(secret plugins.Secret) string {
	return strings.TrimPrefix(plugins.Capabilities{Secrets: []plugins.Secret{secret}}.Lines()[0], "secret ")
}
