// Package npm installs npm packages without Node, and runs none of their code outside a sandbox.
//
// An install has three steps. The resolver decides which version goes in which folder, from a lock or from the
// registry's lists of versions. The tarballs are then downloaded into a cache and checked against their integrity.
// Last, they are unpacked into node_modules.
//
// The result does not depend on the machine, because optional packages for one platform are left out unless
// [Options.Platform] names it.
package npm

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/halter/halter/internal/message/hint"
)

// limits bound one install. docs/npm.md states them.
type limits struct {
	packages, depth             int
	files                       int64
	metadata, tarball, unpacked int64 // bytes: of one package's list of versions, of one tarball, and of the whole tree
	stall, request              time.Duration
}

var defaultLimits = limits{
	packages: 3000, depth: 24, files: 200_000,
	metadata: 128 << 20, tarball: 256 << 20, unpacked: 1 << 30,
	stall: 30 * time.Second, request: 15 * time.Minute,
}

// parallel is how many requests, or how many unpackings, run at once.
const parallel = 12

// Options configure a [Client].
type Options struct {
	// Dir is the folder whose project's .npmrc counts, beside the user's and the global one. If it is empty, none does.
	Dir string
	// Cache is the folder that keeps tarballs by their integrity. It may be deleted at any time between installs.
	// If it is empty, nothing is kept.
	Cache string
	// Offline refuses every request, so that only a lock whose tarballs are cached can be installed.
	Offline bool
	// Platform, if set, is the operating system, processor and C library whose optional packages are installed, in
	// Node's words: linux, x64 and glibc, for example.
	Platform []string
	// Before leaves out the versions that were published later, unless it is zero.
	Before time.Time
	// Progress, if set, is told how many packages have been downloaded. It is called by one goroutine at a time.
	Progress func(done, total int64)
}

// Client installs packages from the registries that npm's settings name.
type Client struct {
	options  Options
	settings settings
	limits   limits
}

// Package is one installed package.
type Package struct {
	Name, Version string
	// Integrity is the SHA-512 of the package's tarball, as npm writes it. It is empty for a project itself, and for a
	// package that came inside the tarball of another.
	Integrity string
	// Path is the package's folder below the install's, with forward slashes. It is empty for a project itself.
	Path    string
	License string
}

// Tree is what an install put in place.
type Tree struct {
	// Root is the package that was asked for, or the project.
	Root Package
	// Packages holds everything in node_modules, sorted by path.
	Packages []Package
}

// NewClient reads npm's settings. It sends no request.
func NewClient(o Options) (*Client, error) {
	s, err := loadSettings(o.Dir)
	if err != nil {
		return nil, err
	}
	return &Client{options: o, settings: s, limits: defaultLimits}, nil
}

// Install puts a package and its dependencies in dir/node_modules. The spec is NAME, or NAME@ followed by a version,
// a range or a tag. After a failure, dir may hold part of the tree.
func (c *Client) Install(ctx context.Context, spec, dir string) (*Tree, error) {
	name, wanted, err := ParseSpec(spec)
	if err != nil {
		return nil, err
	}
	root := &node{manifest: &Manifest{Dependencies: map[string]string{name: wanted}}}
	tree, err := c.install(ctx, root, dir, (*resolver).resolve)
	if err != nil {
		return nil, err
	}
	tree.Root = root.children[name].describe()
	return tree, nil
}

// InstallProject puts the production dependencies of a package.json in dir/node_modules. With the text of a
// package-lock.json, it installs exactly the versions in that lock, and needs no network if they are cached.
func (c *Client) InstallProject(ctx context.Context, packageJSON, lock []byte, dir string) (*Tree, error) {
	manifest, err := ParseManifest(packageJSON)
	if err != nil {
		return nil, err
	}
	root := &node{manifest: manifest}
	if lock != nil {
		if err := root.loadLock(lock); err != nil {
			return nil, hint.Default(fmt.Errorf("package-lock.json: %w", err), "run `npm install` to write it again")
		}
	} else if root.overrides, err = parseOverrides(manifest); err != nil {
		return nil, err
	}
	return c.install(ctx, root, dir, (*resolver).resolve)
}

// Reinstall puts the packages of an earlier [Tree] in dir/node_modules, whatever has been published since. It needs no
// network if they are cached. The result has no Root.
func (c *Client) Reinstall(ctx context.Context, packages []Package, dir string) (*Tree, error) {
	return c.install(ctx, &node{manifest: &Manifest{}}, dir, func(r *resolver, _ context.Context, root *node) ([]*node, error) {
		return r.restore(root, packages)
	})
}

// Registry returns the host of the registry that a package comes from.
func (c *Client) Registry(name string) (string, error) {
	address, err := c.settings.registryFor(name)
	if err != nil {
		return "", err
	}
	return address.Host, nil
}

// RegistryURL is [Client.Registry] with the whole address, which may hold a login.
func (c *Client) RegistryURL(name string) (*url.URL, error) { return c.settings.registryFor(name) }

// Published returns when a version was published, or zero if the registry does not tell.
func (c *Client) Published(ctx context.Context, name, version string) time.Time {
	registry, err := c.openRegistry()
	if err != nil {
		return time.Time{}
	}
	defer registry.close()
	list, err := (&versionLists{registry: registry, before: time.Now()}).fetch(ctx, name)
	if err != nil {
		return time.Time{}
	}
	published, _ := time.Parse(time.RFC3339, list.dates[version])
	return published
}

func (c *Client) install(ctx context.Context, root *node, dir string, choose func(*resolver, context.Context, *node) ([]*node, error)) (*Tree, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	registry, err := c.openRegistry()
	if err != nil {
		return nil, err
	}
	defer registry.close()
	lists, err := newVersionLists(registry)
	if err != nil {
		return nil, err
	}
	if before := c.options.Before; !before.IsZero() && (lists.before.IsZero() || before.Before(lists.before)) {
		lists.before = before
	}
	tarballs, err := openTarballs(c.options.Cache, lists)
	if err != nil {
		return nil, err
	}
	defer tarballs.close()

	r := &resolver{lists: lists, tarballs: tarballs, limits: c.limits, platform: c.options.Platform, skipPeers: c.settings.isTrue("legacy-peer-deps")}
	nodes, err := choose(r, ctx, root)
	if err != nil {
		return nil, err
	}
	if err := tarballs.fetchAll(ctx, nodes, c.options.Progress); err != nil {
		return nil, err
	}
	if err := unpackAll(ctx, nodes, dir, c.limits); err != nil {
		return nil, err
	}
	tree := &Tree{Root: root.describe()}
	for _, n := range nodes {
		tree.Packages = append(tree.Packages, n.describe())
	}
	return tree, nil
}
