package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/config"
	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/hosts"
	"github.com/halter/halter/internal/printable"
	"github.com/halter/halter/plugins"
)

// settleGrants keeps what the person chose before, drops what the package no longer asks for, and
// adds what it asks for anew. Each kind that is named replaces all of that.
func (i *Installer) settleGrants(ctx context.Context, p *Plan, askedBefore, named plugins.Capabilities) error {
	had := p.Entry.Grants
	stillAsked := without(had, had.Beyond(p.Asked))
	kept := without(had, without(without(had, had.Beyond(askedBefore)), stillAsked))
	p.Widened = p.Asked.Beyond(askedBefore).Beyond(kept)
	if len(named.Hosts) > 0 {
		kept.Hosts, p.Widened.Hosts = nil, nil
	}
	if len(named.Files) > 0 {
		kept.Files, p.Widened.Files = nil, nil
	}
	if len(named.Secrets) > 0 {
		kept.Secrets, p.Widened.Secrets = nil, nil
	}
	if len(named.Allow) > 0 {
		kept.Allow, p.Widened.Allow = nil, nil
	}
	var secrets []plugins.Secret
	for _, asked := range p.Widened.Secrets {
		if j := slices.IndexFunc(had.Secrets, sameName(asked)); j >= 0 {
			asked.Use = had.Secrets[j].Use
		}
		stored, err := i.vault.Find(ctx, i.state.Config.Secrets, asked.Stored())
		if err != nil {
			return err
		}
		// That a package knows a secret's name gives it no claim to send it somewhere new.
		if stored != nil && !(plugins.Capabilities{Hosts: asked.Hosts}).Beyond(plugins.Capabilities{Hosts: stored.Hosts}).IsZero() {
			p.Notes = append(p.Notes, fmt.Sprintf("the secret %s is not granted: the package asks to send it to %s, and it is bound to %s. To give the plugin another one: halter grant %s --secret %[1]s=OTHER",
				asked.Name, strings.Join(asked.Hosts, ", "), cmp.Or(strings.Join(stored.Hosts, ", "), "no host"), p.Name))
			continue
		}
		secrets = append(secrets, asked)
	}
	p.Widened.Secrets = secrets
	p.Entry.Grants = with(with(kept, p.Widened), shaped(named, p.Asked))
	notes, err := i.unsetSecrets(ctx, p.Entry.Grants)
	p.Notes = append(p.Notes, notes...)
	return err
}

// unsetSecrets says how to set each granted secret that has no value yet.
func (i *Installer) unsetSecrets(ctx context.Context, grants plugins.Capabilities) (notes []string, err error) {
	for _, secret := range grants.Secrets {
		stored, err := i.vault.Find(ctx, i.state.Config.Secrets, secret.Stored())
		if err != nil {
			return nil, err
		}
		if stored == nil {
			flags := " --host HOST"
			if len(secret.Hosts) > 0 {
				flags = ""
			}
			for _, host := range secret.Hosts {
				flags += " --host " + printable.Word(host)
			}
			notes = append(notes, fmt.Sprintf("the secret %s is not set yet: halter secret set %[1]s%s", secret.Stored(), flags))
		}
	}
	return notes, nil
}

func storedAs(name string) func(plugins.Secret) bool {
	return func(s plugins.Secret) bool { return s.Stored() == name }
}

func sameName(a plugins.Secret) func(plugins.Secret) bool {
	return func(b plugins.Secret) bool { return a.Name == b.Name }
}

// shaped fills in where each named secret goes, from the first of others that has it.
func shaped(named plugins.Capabilities, others ...plugins.Capabilities) plugins.Capabilities {
	named.Secrets = slices.Clone(named.Secrets)
	for j := range named.Secrets {
		secret := &named.Secrets[j]
		for _, other := range others {
			if k := slices.IndexFunc(other.Secrets, sameName(*secret)); k >= 0 {
				if secret.Header == "" && secret.Query == "" {
					secret.Header, secret.Query = other.Secrets[k].Header, other.Secrets[k].Query
				}
				break
			}
		}
	}
	return named
}

// with returns c and more. A secret in more replaces one of its name, and files those at their path.
func with(c, more plugins.Capabilities) plugins.Capabilities {
	return plugins.Capabilities{
		Hosts:   merged(c.Hosts, more.Hosts, sameHost),
		Files:   merged(c.Files, more.Files, func(a, b plugins.Files) bool { return a.Path == b.Path }),
		Secrets: merged(c.Secrets, more.Secrets, func(a, b plugins.Secret) bool { return a.Name == b.Name }),
		Allow:   merged(c.Allow, more.Allow, equal),
	}
}

func merged[T any](items, more []T, same func(a, b T) bool) []T {
	items = slices.Clone(items)
	for _, item := range more {
		if j := slices.IndexFunc(items, func(known T) bool { return same(known, item) }); j >= 0 {
			items[j] = item
		} else {
			items = append(items, item)
		}
	}
	return items
}

// without returns c without the very entries of less.
func without(c, less plugins.Capabilities) plugins.Capabilities {
	return plugins.Capabilities{
		Hosts:   remaining(c.Hosts, less.Hosts, sameHost),
		Files:   remaining(c.Files, less.Files, equal),
		Secrets: remaining(c.Secrets, less.Secrets, func(a, b plugins.Secret) bool { return a.Name == b.Name }),
		Allow:   remaining(c.Allow, less.Allow, equal),
	}
}

func remaining[T any](items, less []T, same func(a, b T) bool) (rest []T) {
	for _, item := range items {
		if !slices.ContainsFunc(less, func(gone T) bool { return same(item, gone) }) {
			rest = append(rest, item)
		}
	}
	return rest
}

func equal[T comparable](a, b T) bool { return a == b }

func sameHost(a, b string) bool {
	p, _ := hosts.Parse(a)
	q, _ := hosts.Parse(b)
	return p == q
}

// A Grantee is a plugin or a sandbox profile. One of its fields is set.
type Grantee struct{ Plugin, Sandbox string }

// Grant adds to what a plugin or a sandbox may do. It returns all its grants, and things to do next.
func (i *Installer) Grant(ctx context.Context, to Grantee, more plugins.Capabilities) (all plugins.Capabilities, notes []string, err error) {
	all, err = i.regrant(ctx, to, func(had plugins.Capabilities) (plugins.Capabilities, error) {
		var asked plugins.Capabilities
		if metadata, err := i.packages.Blob(i.state.Lock.Plugins[to.Plugin].Metadata); err == nil {
			if pkg, err := plugins.ParsePackage(metadata); err == nil {
				asked = pkg.Manifest.Capabilities
			}
		}
		// Granting to read what may already be written narrows nothing.
		more.Files = more.Beyond(had).Files
		all := with(had, shaped(more, had, asked))
		return all, cmp.Or(all.Check(), i.managed.CheckGrants(all))
	})
	if err == nil {
		notes, err = i.unsetSecrets(ctx, more)
	}
	return all, notes, err
}

// Revoke takes grants away, and returns the rest. It fails if a wider grant would still allow the thing.
func (i *Installer) Revoke(ctx context.Context, from Grantee, less plugins.Capabilities) (plugins.Capabilities, error) {
	return i.regrant(ctx, from, func(had plugins.Capabilities) (plugins.Capabilities, error) {
		// To revoke reading a path is to revoke all access to it.
		gone := less
		gone.Files = slices.DeleteFunc(slices.Clone(had.Files), func(f plugins.Files) bool {
			return !slices.ContainsFunc(less.Files, func(g plugins.Files) bool {
				return f.Path == g.Path && (g.Access == plugins.Read || f.Access == plugins.Write)
			})
		})
		rest := without(had, gone)
		absent := without(less, had)
		absent.Files = remaining(less.Files, gone.Files, func(a, b plugins.Files) bool { return a.Path == b.Path })
		granted := cmp.Or(strings.Join(had.Lines(), ", "), "nothing")
		if still := without(less, less.Beyond(rest)); !still.IsZero() {
			return rest, hint.With(fmt.Errorf("a wider grant would still allow %s", strings.Join(still.Lines(), ", ")),
				"revoke that one, and grant what should stay; it has: %s", granted)
		}
		if !absent.IsZero() {
			return rest, hint.With(fmt.Errorf("there is no grant of %s", strings.Join(absent.Lines(), ", ")), "it has: %s", granted)
		}
		return rest, nil
	})
}

func (i *Installer) regrant(ctx context.Context, of Grantee, edit func(plugins.Capabilities) (plugins.Capabilities, error)) (all plugins.Capabilities, err error) {
	err = i.change(ctx, func(state *config.State) error {
		if of.Plugin != "" {
			entry, err := i.entry(state, of.Plugin)
			if err == nil {
				all, err = edit(entry.Grants)
				entry.Grants = all
				state.Config.Plugins[of.Plugin] = entry
			}
			return err
		}
		profile, err := state.Config.Profile(of.Sandbox)
		if err != nil {
			return err
		}
		if all, err = edit(profile.Grants()); err != nil {
			return err
		} else if len(all.Files)+len(all.Allow) > 0 {
			return hint.With(fmt.Errorf("a sandbox is granted hosts and secrets only"), "set sandboxes.%s.workspace in halter.yaml to read or write", of.Sandbox)
		}
		profile.Hosts, profile.Secrets = all.Hosts, all.Secrets
		state.Config.Sandboxes = overlaid(state.Config.Sandboxes, map[string]config.Sandbox{of.Sandbox: profile})
		return nil
	})
	return all, err
}
