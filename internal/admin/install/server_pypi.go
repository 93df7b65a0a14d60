package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/build/interpreter"
	"github.com/halter/halter/internal/build/pypi"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

const pypiPrefix = "pypi:"

func (i *Installer) pypiClient() (*pypi.Client, error) {
	authorities, err := i.home.Authorities(i.state.Config)
	if err != nil {
		return nil, err
	}
	return pypi.NewClient(authorities)
}

// fromPyPI builds the server that a source such as pypi:NAME@VERSION names.
func (i *Installer) fromPyPI(ctx context.Context, source string, r *recipe) (*Candidate, error) {
	spec, err := pypi.ParseSpec(strings.TrimPrefix(source, pypiPrefix))
	switch {
	case err != nil:
		return nil, err
	case r.RunIn == config.InWasm:
		return nil, hint.With(errors.New("a Python server cannot run in Wasm"), "use --run-in sandbox, which is its default")
	case i.offline():
		return nil, hint.With(fmt.Errorf("cannot download %s: halter is set to be offline", source), "add it on a machine that has a network, and bring it here in a bundle")
	}
	client, err := i.pypiClient()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	index, err := client.Index(ctx, spec.Name)
	if err != nil {
		return nil, err
	}
	build := sandboxBuild{Installer: i, source: source, recipe: r, interpreter: interpreter.Python}
	build.fill = func(ctx context.Context, at site) (*installation, error) {
		if version := cmp.Or(at.version, r.locked.Version); version != "" {
			spec.Versions = "==" + version
		}
		tree, err := client.Install(ctx, at.run, at.dir, pypi.Request{Spec: spec, Before: at.before, Locked: lockedPython(r.locked)})
		if err != nil {
			return nil, err
		}
		command, err := tree.Command(r.Bin)
		if err != nil {
			return nil, err
		}
		process, err := tree.Process(at.dir, at.platform, command, r.Args)
		return &installation{
			manifest: serverManifest(serverName(spec.Name, ""), tree.Root.Version, tree.Summary),
			server:   &plugins.Server{Command: append([]string{command}, r.Args...), Process: process, Tree: tree.Packages},
			sources:  tree.Sources,
			claims:   tree.Origin,
			origin:   fmt.Sprintf("%s %s, from the Python package index at %s", spec.Name, tree.Root.Version, index),
			released: func() time.Time { return tree.Released },
		}, err
	}
	return build.build(ctx)
}

// lockedPythonTree returns the Python packages that the lock needs to build a server again.
func (c *Candidate) lockedPythonTree() map[string]string {
	if kindOf(c.Source) != pypiSource || c.Package.Server == nil {
		return nil
	}
	tree := map[string]string{}
	for _, d := range c.Package.Server.Tree {
		tree[d.Name] = d.Version + " " + d.Integrity
	}
	return tree
}

// lockedPython is the reverse of lockedPythonTree.
func lockedPython(locked plugins.Locked) (packages []plugins.Dependency) {
	for _, name := range slices.Sorted(maps.Keys(locked.PyPI)) {
		version, integrity, _ := strings.Cut(locked.PyPI[name], " ")
		packages = append(packages, plugins.Dependency{Name: name, Version: version, Integrity: integrity})
	}
	return packages
}
