package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/yamlfile"
)

// ProjectImages begins the name of each image that was made from a project's file. No registry has such an image.
const ProjectImages = "localhost/halter-project:"

// ProjectProfile returns the sandbox profile whose projects hold a folder, and that project's folder. The innermost
// project wins. Both are "" if there is none. Paths are compared as text, because a command could replace one with a link.
func (h Home) ProjectProfile(c *Config, realPath string) (name, project string) {
	for _, candidate := range slices.Sorted(maps.Keys(c.Sandboxes)) {
		for _, named := range c.Sandboxes[candidate].Projects {
			if dir, err := h.Resolve(named); err == nil && len(dir) > len(project) && Inside(realPath, dir) {
				name, project = candidate, dir
			}
		}
	}
	return name, project
}

// checkProjects refuses a folder that two profiles name.
func (c *Config) checkProjects() error {
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Sandboxes)) {
		for i, dir := range c.Sandboxes[name].Projects {
			if other := owners[filepath.Clean(dir)]; other != "" && other != name {
				return yamlfile.At(fmt.Errorf("%.200q is also a project of the profile %s", dir, other), "sandboxes.%s.projects[%d]", name, i)
			}
			owners[filepath.Clean(dir)] = name
		}
	}
	return nil
}

// checkProject checks the keys with which a profile fits a project and its tools.
func (s Sandbox) checkProject() error {
	notEmpty := func(path string) error {
		if path == "" {
			return errors.New("the path is empty")
		}
		return nil
	}
	return cmp.Or(
		yamlfile.CheckList("projects", s.Projects, notEmpty),
		yamlfile.CheckList("ca_files", s.CAFiles, notEmpty),
		yamlfile.CheckList("path", s.Path, func(dir string) error {
			if !strings.HasPrefix(dir, "/") || strings.ContainsAny(dir, ":\x00") {
				return fmt.Errorf("%.200q is not an absolute path without a colon", dir)
			}
			return nil
		}),
		yamlfile.CheckMap("dotfiles", s.Dotfiles, func(_, name string) error {
			if !fs.ValidPath(name) || name == "." || strings.ContainsRune(name, 0) {
				return fmt.Errorf("%.200q is not a path in the home folder, such as .npmrc", name)
			}
			return nil
		}),
	)
}
