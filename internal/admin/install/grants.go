package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

// A Grantee is a plugin or a sandbox profile. Exactly one of its fields is set.
type Grantee struct{ Plugin, Sandbox string }

// Grant adds to what a plugin or a sandbox may do. It returns all of the grantee's grants, and notes on what the
// person should do next.
func (i *Installer) Grant(ctx context.Context, to Grantee, more plugins.Capabilities) (all plugins.Capabilities, notes []string, err error) {
	all, err = i.regrant(ctx, to, func(had plugins.Capabilities) (plugins.Capabilities, error) {
		pkg := i.packageOrEmpty(i.state.Lock.Plugins[to.Plugin])
		if isRemote(pkg) && slices.ContainsFunc(more.Secrets, isRevealed) {
			return had, errRemoteReveal
		}
		// If a remote server's address is not granted, its secrets have no known place yet.
		asked, _ := withPrivateAddress(pkg.Manifest.Capabilities, pkg, i.state.Config.Plugins[to.Plugin].Settings, slices.Concat(had.Hosts, more.Hosts))
		// Granting read access to a path that is already writable must not take the write access away.
		more.Files = more.Beyond(had).Files
		all := with(had, completed(more, had, asked))
		more.Secrets = slices.DeleteFunc(slices.Clone(all.Secrets), func(s plugins.Secret) bool { return !slices.ContainsFunc(more.Secrets, sameName(s)) })
		return all, i.checkGrants(all)
	})
	if err == nil {
		notes, err = i.unsetSecrets(ctx, more)
	}
	return all, append(notes, i.home.HomeWarnings(more)...), err
}

// checkGrants refuses grants that are malformed, or that the administrator forbids.
func (i *Installer) checkGrants(grants plugins.Capabilities) error {
	return cmp.Or(grants.Check(), i.managed.CheckGrants(grants))
}

// Revoke takes grants away, and returns those that remain. It fails if a wider grant would still allow what was
// revoked. Of a secret in less that has In or Reveal, only those are taken away.
func (i *Installer) Revoke(ctx context.Context, from Grantee, less plugins.Capabilities) (plugins.Capabilities, error) {
	details := slices.DeleteFunc(slices.Clone(less.Secrets), func(s plugins.Secret) bool { return !isDetail(s) })
	less.Secrets = slices.DeleteFunc(slices.Clone(less.Secrets), isDetail)
	return i.regrant(ctx, from, func(had plugins.Capabilities) (plugins.Capabilities, error) {
		had, err := withoutDetails(had, details)
		if err != nil {
			return had, err
		}
		// Revoking read access to a path also revokes write access.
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

// SetGit sets what the commands of a sandbox profile may do with the workspace's repository.
func (i *Installer) SetGit(ctx context.Context, name, level string) error {
	return i.changeProfile(ctx, name, func(profile *config.Sandbox) error {
		profile.Git = level
		return i.managed.CheckGit(level)
	})
}

// RevokeGit returns a profile that has at least this level of git to the default. It does not leave the level read,
// which shows more than the default does.
func (i *Installer) RevokeGit(ctx context.Context, name, level string) error {
	return i.changeProfile(ctx, name, func(profile *config.Sandbox) error {
		if !config.GitIncludes(profile.Git, level) {
			return hint.With(fmt.Errorf("there is no grant of git %s", level), "its level is: %s", cmp.Or(profile.Git, "the default"))
		}
		profile.Git = ""
		return nil
	})
}

func (i *Installer) regrant(ctx context.Context, of Grantee, edit func(plugins.Capabilities) (plugins.Capabilities, error)) (all plugins.Capabilities, err error) {
	if of.Plugin != "" {
		err = i.change(ctx, func(state *config.State) error {
			entry, err := i.entry(state, of.Plugin)
			if err == nil {
				all, err = edit(entry.Grants)
				entry.Grants = all
				state.Config.Plugins[of.Plugin] = entry
			}
			return err
		})
		return all, err
	}
	err = i.changeProfile(ctx, of.Sandbox, func(profile *config.Sandbox) (err error) {
		if all, err = edit(profile.Grants()); err != nil {
			return err
		} else if len(all.Allow) > 0 {
			return hint.With(errors.New("--allow is for plugins"), "a sandbox takes --host, --secret, --files, --git, --port and --ssh")
		} else if slices.ContainsFunc(all.Secrets, isRevealed) {
			return config.ErrRevealToShell
		}
		profile.Hosts, profile.Files, profile.Secrets = all.Hosts, all.Files, all.Secrets
		return nil
	})
	return all, err
}
