package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/network/hosts"
)

// maxVariables bounds the variables that a person can be asked for.
const maxVariables = 100

// A Server describes the MCP server that a package was built from. Nothing in it grants anything.
type Server struct {
	// Command is the server's command as people know it, followed by its arguments. A Wasm module has them built in.
	// A remote server has none.
	Command []string `json:"command,omitempty"`
	// Process is set for a server that runs in a sandbox, and Remote for one that runs elsewhere. With neither, the
	// server is the package's Wasm module.
	Process *Process `json:"process,omitempty"`
	Remote  *Remote  `json:"remote,omitempty"`
	// Settings and Secrets name the environment variables that the server had when it was listed. Whoever adds the
	// package is asked for them.
	Settings []string `json:"settings,omitempty"`
	Secrets  []string `json:"secrets,omitempty"`
	// Mentions are the hosts that appear in the server's own code. They are only suggestions.
	Mentions []string `json:"mentions,omitempty"`
	// Tree holds the npm or Python packages that were installed for the build, sorted by path and name.
	Tree []Dependency `json:"tree,omitempty"`
}

// A Dependency is one npm or Python package in a server's tree.
type Dependency struct {
	// Path is its folder, such as node_modules/a/node_modules/b. A Python package has none.
	Path    string `json:"path,omitempty"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Integrity is the hash of its tarball or wheel. It is empty if halter did not download the package by itself.
	Integrity string `json:"integrity,omitempty"`
	License   string `json:"license,omitempty"`
}

// Variables returns the names of the server's settings and secrets.
func (s *Server) Variables() []string { return slices.Concat(s.Settings, s.Secrets) }

// External reports whether the server runs outside halter: in a sandbox, or elsewhere. Its package has no module. s may be nil.
func (s *Server) External() bool { return s != nil && (s.Process != nil || s.Remote != nil) }

func (s *Server) check() error {
	if s == nil {
		return nil
	}
	if len(s.Command) == 0 && s.Remote == nil || len(s.Variables()) > maxVariables {
		return fmt.Errorf("a server needs a command, and may have up to %d variables", maxVariables)
	} else if s.Process != nil && s.Remote != nil {
		return errors.New("a server cannot be both a process and remote")
	}
	return cmp.Or(
		yamlfile.At(s.Process.check(), "process"),
		yamlfile.At(s.Remote.check(), "remote"),
		yamlfile.CheckList("settings", s.Settings, Setting{}.check),
		yamlfile.CheckList("secrets", s.Secrets, CheckSecretName),
		yamlfile.CheckList("mentions", s.Mentions, func(host string) error {
			if !Suggestible(host) {
				return fmt.Errorf("%.100q is not one public host", host)
			}
			return nil
		}),
	)
}

// Suggestible reports whether a package may suggest a host: it must be public, and not a wildcard.
func Suggestible(host string) bool {
	pattern, err := hosts.Parse(host)
	return err == nil && pattern.Public() && !pattern.Wildcard()
}
