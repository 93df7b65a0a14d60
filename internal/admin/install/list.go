package install

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
	"github.com/halter/halter/plugins"
)

// Installed describes one plugin of a home.
type Installed struct {
	Name string `json:"name"`
	config.Plugin
	Version string   `json:"version,omitempty"`
	Digest  string   `json:"digest,omitempty"`
	Signers []string `json:"signers,omitempty"`
	// RunsIn is wasm, or sandbox if all of the package's tools are commands. It is empty if the package is not in the store.
	RunsIn string `json:"runs_in,omitempty"`
	// Ungranted describes what the package asks for beyond its grants, one capability an entry.
	Ungranted []string `json:"ungranted,omitempty"`
	// Problem says why the plugin is not served. It is empty if the plugin is served.
	Problem string `json:"problem,omitempty"`
	// Logins is left for the caller to fill in from [Installer.Logins], since that needs the database.
	Logins []logins.Status `json:"logins,omitempty"`
}

// List returns the home's plugins, sorted by name.
func (i *Installer) List() []Installed {
	all := []Installed{}
	for _, name := range i.Names() {
		locked, err := i.locked(name)
		p := Installed{Name: name, Plugin: i.state.Config.Plugins[name], Version: locked.Version, Digest: locked.Digest, Signers: locked.Signers}
		if err == nil {
			err = i.admit(name, locked, nil)
		}
		if err == nil {
			err = i.managed.CheckGrants(p.Grants)
		}
		if err == nil {
			if _, lost := i.packages.Blob(locked.Metadata); lost != nil {
				err = errors.New("its package is not in this machine's store; run halter sync")
			}
		}
		if err != nil {
			p.Problem = err.Error()
		}
		pkg := i.packageOrEmpty(locked)
		p.RunsIn, p.Ungranted = runsIn(pkg), ungranted(&pkg.Manifest, p.Plugin)
		all = append(all, p)
	}
	return all
}

func runsIn(pkg *plugins.Package) string {
	inWasm := func(t plugins.Tool) bool { return pkg.Declared(t.Name) == nil || len(pkg.Declared(t.Name).Shell) == 0 }
	switch {
	case pkg.Format == 0:
		return ""
	case isRemote(pkg):
		return config.InRemote
	case pkg.Server != nil && pkg.Server.Process != nil, len(pkg.Tools) > 0 && !slices.ContainsFunc(pkg.Tools, inWasm):
		return config.InSandbox
	}
	return config.InWasm
}

func ungranted(m *plugins.Manifest, entry config.Plugin) []string {
	settings, _ := m.Configure(entry.Settings) // if the settings are invalid, their hosts count as pending
	granted := entry.Grants
	granted.Secrets = slices.Clone(granted.Secrets)
	for j := range granted.Secrets {
		granted.Secrets[j].Use = "" // whichever stored secret the person chose, it meets the request
	}
	return RequestLines(m.Request(settings).Beyond(granted), m.Pending(settings))
}

// locked returns the lock file's entry for a configured plugin.
func (i *Installer) locked(name string) (plugins.Locked, error) {
	source, locked := i.state.Config.Plugins[name].Source, i.state.Lock.Plugins[name]
	if locked.Source != source {
		return plugins.Locked{}, hint.With(fmt.Errorf("the lock does not pin %s", source), "halter update %s", name)
	}
	return locked, nil
}

// Names returns the plugins that the config has, sorted.
func (i *Installer) Names() []string { return slices.Sorted(maps.Keys(i.state.Config.Plugins)) }

func (i *Installer) entry(state *config.State, name string) (config.Plugin, error) {
	entry, ok := state.Config.Plugins[name]
	if ok {
		return entry, nil
	}
	next := suggest.Or(name, i.Names(), "see which are with: halter list")
	if strings.EqualFold(name, "Bash") {
		next = "Bash is built in, and has the grants of its sandbox: use --sandbox default in place of its name"
	}
	return entry, hint.With(fmt.Errorf("no plugin named %.60q is installed", name), "%s", next)
}

// sameNameIgnoringCase returns the installed plugin that has this name, in any letter case.
func (i *Installer) sameNameIgnoringCase(name string) (string, bool) {
	for other := range i.state.Config.Plugins {
		if strings.EqualFold(other, name) {
			return other, true
		}
	}
	return "", false
}
