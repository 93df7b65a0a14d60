package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
)

// SandboxNetwork holds the grants of the network that only a sandbox profile can have. The fields are those of
// [config.Sandbox].
type SandboxNetwork struct {
	Ports  []int
	SSH    []string
	SSHKey string
}

// IsZero reports whether n names no grant.
func (n SandboxNetwork) IsZero() bool { return len(n.Ports)+len(n.SSH)+len(n.SSHKey) == 0 }

// GrantNetwork adds ports and SSH hosts to a sandbox profile, and replaces its SSH key if more names one.
func (i *Installer) GrantNetwork(ctx context.Context, name string, more SandboxNetwork) error {
	return i.changeNetwork(ctx, name, more, func(profile *config.Sandbox, more config.Sandbox) error {
		profile.Ports = slices.Compact(slices.Sorted(slices.Values(slices.Concat(profile.Ports, more.Ports))))
		profile.SSH = slices.Concat(profile.SSH, remaining(more.SSH, profile.SSH, sameSSHHost))
		profile.SSHKey = cmp.Or(more.SSHKey, profile.SSHKey)
		return cmp.Or(profile.CheckNetwork(), i.managed.CheckProfile(*profile))
	})
}

// RevokeNetwork takes ports, SSH hosts and the SSH key away from a sandbox profile.
func (i *Installer) RevokeNetwork(ctx context.Context, name string, less SandboxNetwork) error {
	return i.changeNetwork(ctx, name, less, func(profile *config.Sandbox, less config.Sandbox) error {
		absent := config.Sandbox{Ports: remaining(less.Ports, profile.Ports, equal), SSH: remaining(less.SSH, profile.SSH, sameSSHHost)}
		if key, _ := i.home.Resolve(profile.SSHKey); less.SSHKey != profile.SSHKey && less.SSHKey != key {
			absent.SSHKey = less.SSHKey
		}
		if lines := absent.NetworkLines(); len(lines) > 0 {
			return hint.With(fmt.Errorf("there is no grant of %s", strings.Join(lines, ", ")), "it has: %s", cmp.Or(strings.Join(profile.NetworkLines(), ", "), "no port or SSH host"))
		}
		profile.Ports, profile.SSH = remaining(profile.Ports, less.Ports, equal), remaining(profile.SSH, less.SSH, sameSSHHost)
		if less.SSHKey != "" {
			profile.SSHKey = ""
		}
		return nil
	})
}

// ProfileGrants describes the hosts, folders, secrets, ports and SSH hosts of a sandbox profile, one grant to a line.
func (i *Installer) ProfileGrants(name string) []string {
	profile := i.state.Config.Sandboxes[name]
	return append(profile.Grants().Lines(), profile.NetworkLines()...)
}

func sameSSHHost(a, b string) bool {
	return slices.Equal(config.SSHAddresses([]string{a}), config.SSHAddresses([]string{b}))
}

func (i *Installer) changeNetwork(ctx context.Context, name string, n SandboxNetwork, edit func(profile *config.Sandbox, named config.Sandbox) error) error {
	named := config.Sandbox{Ports: n.Ports, SSHKey: n.SSHKey}
	for _, entry := range n.SSH {
		host, err := config.SSHHost(entry)
		if err != nil {
			return err
		} else if !slices.Contains(named.SSH, host) {
			named.SSH = append(named.SSH, host)
		}
	}
	return i.changeProfile(ctx, name, func(profile *config.Sandbox) error { return edit(profile, named) })
}
