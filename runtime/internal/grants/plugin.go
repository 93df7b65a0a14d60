package grants

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/outbound"
)

// A Plugin is an installed package with its grants.
type Plugin struct {
	config.Plugin
	Name    string
	Locked  plugins.Locked
	Package *plugins.Package
	Network *outbound.Grants
	// Values holds the plugin's settings and the placeholders of its secrets, by name.
	Values map[string]string
	// Limits are those of halter.yaml, filled in from the package's manifest.
	Limits plugins.Limits
	// LoginOf is set for a server that is being listed, and names the plugin whose login it uses.
	LoginOf string

	readOnly map[string]bool
	packages *registry.Store
	checked  atomic.Bool
}

// loaded is a plugin, or the reason why it cannot be served.
type loaded struct {
	plugin *Plugin
	err    error
	// unsynced is set if the store lacks the plugin's metadata.
	unsynced bool
}

// load checks one plugin of s. It does not change s.
func (l *Loader) load(s *Set, name string) loaded {
	p := &Plugin{Plugin: s.Config.Plugins[name], Name: name, Locked: s.Lock.Plugins[name], packages: l.Packages}
	if p.Locked.Source != p.Source {
		return loaded{err: hint.With(fmt.Errorf("%s is not installed", p.Source), "halter update %s", name)}
	}
	// A missing package is noted even if it is not trusted, because its signatures will arrive with it.
	metadata, missing := l.Packages.Blob(p.Locked.Metadata)
	refused := cmp.Or(trust.Admit(l.Home, s.Config, s.Managed, name, p.Locked, nil), s.Managed.CheckGrants(p.Grants))
	if missing != nil {
		return loaded{err: cmp.Or(refused, needsSync(missing)), unsynced: true}
	} else if refused != nil {
		return loaded{err: refused}
	}
	return loaded{plugin: p, err: p.configure(metadata)}
}

// configure fills in what follows from the plugin's package and its entry in the config.
func (p *Plugin) configure(metadata []byte) error {
	var err error
	if p.Package, err = plugins.ParsePackage(metadata); err != nil {
		return err
	}
	settings, err := p.Package.Manifest.Configure(p.Settings)
	if err != nil {
		return err
	}
	p.readOnly = make(map[string]bool, len(p.Package.Manifest.ReadOnly))
	for _, tool := range p.Package.Manifest.ReadOnly {
		p.readOnly[tool] = true
	}
	p.Network = outbound.NewGrants(p.Name, p.Name, p.Grants)
	p.Network.Strict = p.Package.Server != nil // No server ran on a release that sent a misplaced placeholder as it was.
	p.Values, p.Limits = WithPlaceholders(settings, p.Grants.Secrets), p.Plugin.Limits.Or(p.Package.Manifest.Limits)
	return nil
}

// Artifact reads the whole package from the store, and checks that the metadata in the lock is its own.
func (p *Plugin) Artifact() (*registry.Artifact, error) {
	artifact, err := p.packages.Artifact(p.Locked.Digest)
	if err != nil {
		return nil, needsSync(err)
	}
	if artifact.Metadata == nil && len(p.Package.Manifest.Tools) > 0 || artifact.Metadata != nil && registry.Digest(artifact.Metadata) != p.Locked.Metadata {
		return nil, hint.With(errors.New("the lock names metadata that is not the package's"), "remove the plugin, and add it again")
	}
	return artifact, nil
}

// ModuleDigest returns the digest of the package's module, or "" if only [Plugin.Artifact] can tell.
func (p *Plugin) ModuleDigest() string { return p.packages.ModuleDigest(p.Locked.Digest) }

// Check makes the checks of [Plugin.Artifact] for a caller that needs no content. It remembers only a
// success, since `halter sync` may mend a failure.
func (p *Plugin) Check() error {
	if p.checked.Load() {
		return nil
	}
	_, err := p.Artifact()
	p.checked.Store(err == nil)
	return err
}

func needsSync(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("its package is not in this machine's store")
	} else if next := hint.Of(err); next != "" && !strings.Contains(next, "halter sync") {
		return err // It has a better cure, as when a newer halter wrote the store.
	}
	return hint.With(err, "halter sync")
}

// RunsLike reports whether code that is running for old can go on running for p. Hosts may differ,
// because they are checked for each request. Files may not, because running code may hold them open.
// The stream from a remote server outlasts its request, so such a plugin's hosts and secrets may not differ either.
func (p *Plugin) RunsLike(old *Plugin) bool {
	if server := p.Package.Server; old != nil && server != nil && server.Remote != nil && !p.Network.Covers(old.Network) {
		return false
	}
	return old != nil && p.Limits == old.Limits && maps.Equal(p.Values, old.Values) && maps.Equal(p.Network.Revealed(), old.Network.Revealed()) &&
		reflect.DeepEqual(p.Locked, old.Locked) && slices.Equal(p.Grants.Files, old.Grants.Files)
}

// May reports whether the plugin was granted one of the capabilities under "allow".
func (p *Plugin) May(allow string) bool { return slices.Contains(p.Grants.Allow, allow) }

// Need returns a denial unless the plugin was granted that capability. The denial reads
// "NAME may not", followed by doing.
func (p *Plugin) Need(allow, doing string) error {
	if p.May(allow) {
		return nil
	}
	return callerr.Deny("halter grant "+p.Name+" --allow "+allow, "%s may not %s", p.Name, doing)
}

// ReadOnly reports whether the manifest declares a tool read-only.
func (p *Plugin) ReadOnly(tool string) bool { return p.readOnly[tool] }

// HasEffects reports whether the grants let a call of a tool change anything outside the plugin.
func (p *Plugin) HasEffects(tool string) bool {
	writes := slices.ContainsFunc(p.Grants.Files, func(f plugins.Files) bool { return f.Access == plugins.Write })
	if p.ReadOnly(tool) { // A guest that keeps its state could write to a file that another call left open.
		return writes && p.Package.Manifest.State == plugins.StateSession
	}
	return writes || len(p.Grants.Hosts) > 0 || p.May(plugins.AllowShell) || p.May(plugins.AllowTools)
}

// ToolPrefix returns what clients see before the names of the plugin's tools and prompts.
func (p *Plugin) ToolPrefix() string { return *cmp.Or(p.Prefix, &p.Name) }

// StateKey names what a session keeps for the plugin. It includes the digest, so that another package
// never inherits that state.
func (p *Plugin) StateKey() string { return p.Name + "@" + p.Locked.Digest }

// OverLimit adds to err the hint for one of the plugin's limits.
func (p *Plugin) OverLimit(key string, err error) error {
	return hint.With(err, "ask for less at a time, or raise plugins.%s.limits.%s in halter.yaml", p.Name, key)
}
