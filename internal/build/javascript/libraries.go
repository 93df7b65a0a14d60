package javascript

import (
	"io/fs"
	"path"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/format/sbom"
)

// Libraries returns the npm packages that [BuildKit] makes a kit of. source holds js/ as the checkout does.
func Libraries(source fs.FS) (libraries []sbom.Component) {
	lock, _ := fs.ReadFile(source, "js/package-lock.json")
	for folder, entry := range gjson.GetBytes(lock, "packages").ForEach {
		if at := strings.LastIndex(folder.Str, "node_modules/"); at >= 0 && !entry.Get("dev").Bool() {
			libraries = append(libraries, sbom.Component{Ecosystem: sbom.NPM, Name: folder.Str[at+len("node_modules/"):],
				Version: entry.Get("version").Str, License: entry.Get("license").Str, Integrity: entry.Get("integrity").Str})
		}
	}
	return libraries
}

// dependencies returns the production dependencies that are installed in dir, and any other package that the bundle has
// code of. They have no integrity, so that it does not matter whether halter or the author installed them.
func (b *bundle) dependencies(t *tree, dir string) (components []sbom.Component) {
	add := func(name, version, license string) {
		if name != "" {
			components = append(components, sbom.Component{Ecosystem: sbom.NPM, Name: name, Version: version, License: license})
		}
	}
	if installed, err := npm.ReadInstalled(dir); err == nil { // A plugin needs no package.json.
		for _, p := range installed.Packages {
			add(p.Name, p.Version, p.License)
		}
	}
	seen := map[string]bool{".": true}
	for _, u := range b.graph.all() {
		if folder := packageOf(u.file); !seen[folder] {
			seen[folder] = true
			text, _ := t.read(path.Join(folder, "package.json"))
			if m, err := npm.ParseManifest(text); err == nil {
				add(m.Name, m.Version, m.License)
			}
		}
	}
	return components
}
