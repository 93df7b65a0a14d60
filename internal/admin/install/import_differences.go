package install

import (
	"maps"
	"path"
	"slices"

	"github.com/halter/halter/internal/admin/catalog"
	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/plugins"
)

// differences names the parts, other than keys, in which an installed plugin is not what the client's entry says. The
// plugin may have more settings, hosts and folders, because a person adds those to finish a move.
func (i *Installer) differences(m *Move) (parts []string) {
	entry, locked := i.state.Config.Plugins[m.Name], i.state.Lock.Plugins[m.Name]
	pkg := i.packageOrEmpty(locked)
	note := func(part string, same bool) {
		if !same {
			parts = append(parts, part)
		}
	}
	var added []string
	if known := catalog.Find(m.Source); known != nil {
		added = known.Flags
	}
	source, _ := canonical(m.Source) // A source that is not valid differs.
	note("version", source == entry.Source || kindOf(source) == remoteSource || m.Source == catalog.Identity(m.Source)+"@"+locked.Version)
	note("command", m.Bin == entry.Bin || pkg.Server != nil && slices.Index(pkg.Server.Command, m.Bin) == 0)
	note("arguments", slices.Equal(remaining(entry.Args, added, equal), remaining(m.Args, added, equal)))
	note("settings", maps.Equal(overlaid(maps.Clone(entry.Settings), m.Settings), entry.Settings))
	note("headers", maps.Equal(withHeaders(nil, entry.Headers), withHeaders(nil, m.Headers)))
	note("hidden tools", !slices.ContainsFunc(pkg.Tools, func(t plugins.Tool) bool {
		return entry.Hides(t.Name) != (m.Hides(t.Name) || m.leavesOut(t.Name))
	}))
	wanted := plugins.Capabilities{Hosts: m.Grants.Hosts, Files: m.Grants.Files}
	note("grants", wanted.Beyond(entry.Grants).IsZero() && !slices.ContainsFunc(wanted.Files, func(f plugins.Files) bool {
		had := grantOver(entry.Grants.Files, f.Path)
		return had != nil && (had.Access != f.Access || had.Path == f.Path && had.From != f.From)
	}))
	return parts
}

// grantOver returns the innermost grant that holds a folder, or nil.
func grantOver(grants []plugins.Files, folder string) (found *plugins.Files) {
	for j, f := range grants {
		if memoryfile.Within(folder, path.Clean(f.Path)) && (found == nil || len(f.Path) > len(found.Path)) {
			found = &grants[j]
		}
	}
	return found
}
