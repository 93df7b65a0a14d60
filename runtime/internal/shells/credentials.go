package shells

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// ofInstallation lists the files in which one installation of Node, Python or conda can keep tokens. The last holds a
// conda environment's saved variables.
var ofInstallation = []string{"etc/npmrc", "pip.conf", ".condarc", "condarc", "condarc.d", ".mambarc", "conda-meta/state"}

// installations match the folders in which a version manager keeps one installation each.
var installations = []string{"versions/*", "versions/node/*", "versions/*/envs/*", "envs/*"}

// ofAnyFolder lists the other files in which package managers keep tokens. Conda's list of downloads is among them,
// since a channel's address can hold one.
var ofAnyFolder = []string{
	".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".netrc", ".git-credentials", "pkgs/urls.txt",
	".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials",
}

// ofNamedFolder lists the files that hold tokens only in a folder of that name.
var ofNamedFolder = map[string][]string{
	".cargo":  {"credentials", "credentials.toml", "config", "config.toml"},
	".m2":     {"settings.xml", "settings-security.xml"},
	".gradle": {"gradle.properties"},
	".gem":    {"credentials"},
}

// credentialsIn returns the paths in a granted folder that commands must not read. They need not exist.
func credentialsIn(folder string) (paths []string) {
	name := filepath.Base(folder)
	if folder == filepath.Clean(os.Getenv("CARGO_HOME")) {
		name = ".cargo"
	}
	add := func(root string, files []string) {
		for _, file := range files {
			paths = append(paths, filepath.Join(folder, root, file))
		}
	}
	add(".", slices.Concat(ofInstallation, ofAnyFolder, ofNamedFolder[name]))
	for _, pattern := range installations {
		roots, _ := fs.Glob(os.DirFS(folder), pattern) // The patterns are well formed.
		for _, root := range roots {
			add(root, ofInstallation)
		}
	}
	return paths
}
