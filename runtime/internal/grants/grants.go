// Package grants holds what one version of halter.yaml, its lock and managed.yaml allows: which
// plugins may be served, what each of them was granted, and what a caller may do.
package grants

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/outbound"
	"github.com/halter/halter/runtime/internal/policy"
)

// A Set is one version of the config, checked and ready for use. It never changes.
type Set struct {
	*config.State
	Managed *config.Managed
	Rules   *policy.Rules
	Network *outbound.Network
	// Hidden lists halter's own files, which no tool may see.
	Hidden []string
	// Plugins are those that can be served, sorted by name. Broken says why each of the others cannot.
	Plugins []*Plugin
	Broken  map[string]error
	// NearMisses are the misspelt patterns of rules, roles and hide lists.
	NearMisses []NearMiss

	// unsynced holds the digests of the metadata that the store lacked for broken plugins.
	unsynced []string
}

// A Loader makes the sets of one home.
type Loader struct {
	Home     config.Home
	Packages *registry.Store
	// Network may replace the machine's resolver, dialer and roots.
	Network egress.Options
	// OwnTools names the tools that belong to no plugin.
	OwnTools []string
}

// Load checks each plugin of a config. It keeps the network of old, which may be nil, if its settings are the same.
func (l *Loader) Load(state *config.State, managed *config.Managed, old *Set) (*Set, error) {
	network, err := outbound.NewNetwork(l.Home, state.Config, l.Network, cmp.Or(old, &Set{}).Network)
	if err != nil {
		return nil, err
	}
	s := &Set{
		State: managed.Impose(state), Managed: managed, Rules: policy.New(managed.Policy, state.Config.Policy),
		Network: network, Hidden: l.Home.Private(state.Config), Broken: map[string]error{},
	}
	if file := managed.Audit.File(); file != "" {
		s.Hidden = append(s.Hidden, file, file+"-wal", file+"-shm")
	}
	if managed.InForce() {
		s.Hidden = append(s.Hidden, l.Home.LedgerFolder())
	}
	names := slices.Sorted(maps.Keys(state.Config.Plugins))
	for i, result := range InParallel(names, func(name string) loaded { return l.load(s, name) }) {
		if result.unsynced {
			s.unsynced = append(s.unsynced, s.Lock.Plugins[names[i]].Metadata)
		}
		if result.err != nil {
			s.Broken[names[i]] = result.err
		} else {
			s.Plugins = append(s.Plugins, result.plugin)
		}
	}
	s.enforceNearMisses(l.OwnTools)
	return s, nil
}

// WasSynced reports whether a package that s lacked has arrived in the store since. `halter sync`
// changes neither the config nor the lock, so watching those files would miss it.
func (l *Loader) WasSynced(s *Set) bool {
	return slices.ContainsFunc(s.unsynced, func(digest string) bool {
		_, err := l.Packages.Blob(digest)
		return err == nil
	})
}

// Plugin returns the served plugin of that name, or nil.
func (s *Set) Plugin(name string) *Plugin {
	if i, found := slices.BinarySearchFunc(s.Plugins, name, func(p *Plugin, name string) int { return strings.Compare(p.Name, name) }); found {
		return s.Plugins[i]
	}
	return nil
}

// Profiles returns the names of the sandbox profiles, sorted. The default one is always among them.
func (s *Set) Profiles() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(s.Config.Sandboxes)), config.DefaultSandbox))))
}

// Scrubber returns what removes the values of secrets from text.
func (s *Set) Scrubber() *egress.Scrubber { return s.Network.Scrubber() }

// WithPlaceholders returns a copy of values that also has each secret's placeholder under the secret's name.
func WithPlaceholders(values map[string]string, granted []plugins.Secret) map[string]string {
	all := make(map[string]string, len(values)+len(granted))
	maps.Copy(all, values)
	for _, secret := range granted {
		all[secret.Name] = secrets.Placeholder(secret.Name)
	}
	return all
}
