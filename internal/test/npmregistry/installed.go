package npmregistry

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/halter/halter/internal/test/testenv"
)

// PublishInstalled publishes the packages that npm has installed in dirs, and all the installed packages that they need.
func (r *Registry) PublishInstalled(dirs ...string) {
	r.t.Helper()
	seen := map[string]bool{}
	var publish func(dir string)
	publish = func(dir string) {
		var manifest struct {
			Name, Version                  string
			Dependencies, PeerDependencies map[string]string
		}
		text, err := os.ReadFile(filepath.Join(dir, "package.json"))
		testenv.Must(r.t, err)
		testenv.Must(r.t, json.Unmarshal(text, &manifest))
		if seen[manifest.Name+"@"+manifest.Version] {
			return
		}
		seen[manifest.Name+"@"+manifest.Version] = true
		r.PublishFolder(dir)
		for _, needed := range []map[string]string{manifest.Dependencies, manifest.PeerDependencies} {
			for name := range needed {
				if found := findInstalled(dir, name); found != "" {
					publish(found)
				}
			}
		}
	}
	for _, dir := range dirs {
		publish(dir)
	}
}

// findInstalled returns the folder in which Node would find a package, or "".
func findInstalled(from, name string) string {
	for dir := from; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		folder := filepath.Join(dir, "node_modules", name)
		if _, err := os.Stat(folder); err == nil {
			return folder
		}
	}
	return ""
}
