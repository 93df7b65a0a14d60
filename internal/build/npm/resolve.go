package npm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/halter/halter/internal/message/hint"
)

// resolver builds the tree breadth first, and puts each package as near to the root as it can go. Lists of versions
// are fetched ahead in parallel, but every choice is made in a fixed order.
type resolver struct {
	lists     *versionLists
	tarballs  *tarballs
	limits    limits
	skipPeers bool
	platform  []string

	// preferred holds, by package, a version that was found to suit all who share it as a peer.
	preferred map[string]*Manifest
	queue     []*node // the root, and then every package that is needed
}

// errAgain means that the resolver has learned of a better version for a package that it has already placed.
var errAgain = errors.New("the tree must be resolved again")

// resolve returns the packages that root needs, sorted by path.
func (r *resolver) resolve(ctx context.Context, root *node) ([]*node, error) {
	root.needed, r.queue, r.preferred = true, []*node{root}, map[string]*Manifest{}
	for i := 0; i < len(r.queue); i++ {
		// npm's order, by depth and then by path, decides which version of a package comes nearest to the root.
		slices.SortFunc(r.queue[i:], func(a, b *node) int { return cmp.Or(a.depth-b.depth, cmp.Compare(a.path, b.path)) })
		if err := r.resolveNode(ctx, r.queue[i]); errors.Is(err, errAgain) {
			root.children, r.queue, i = nil, r.queue[:1], -1
			r.tarballs.bytes.Store(0)
		} else if err != nil {
			return nil, err
		}
	}
	nodes := r.queue[1:]
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.path, b.path) })
	return nodes, nil
}

// restore returns the packages of an earlier tree in their places below root, sorted by path.
func (r *resolver) restore(root *node, packages []Package) (nodes []*node, err error) {
	if len(packages) > r.limits.packages {
		return nil, tooManyPackages(r.limits)
	}
	for _, p := range slices.SortedFunc(slices.Values(packages), func(a, b Package) int { return cmp.Compare(a.Path, b.Path) }) {
		n, err := root.addAt(p.Path, &Manifest{Name: p.Name, Version: p.Version, integrity: p.Integrity})
		if err != nil || n.unusable != nil || n.depth > r.limits.depth || p.Integrity == "" && n.parent == root {
			return nil, hint.With(fmt.Errorf("the recorded npm package at %.200q is not valid", p.Path), "restore the lock if it was edited, or else update the plugin")
		}
		n.bundled, nodes = p.Integrity == "", append(nodes, n)
	}
	return nodes, nil
}

// A choice is the version that was picked for a dependency, before it has a place.
type choice struct {
	dependency
	manifest *Manifest
}

func (r *resolver) resolveNode(ctx context.Context, n *node) error {
	// Some registries do not say that a package has a shrinkwrap, so that of a direct dependency is always looked for.
	if n.parent != nil && !n.locked && (n.manifest.bringsTree || n.neededBy.parent == nil) {
		if err := r.tarballs.loadInnerTree(ctx, n); err != nil {
			return err
		}
	}
	r.fetchAhead(ctx, n)
	var choices []choice
	for _, d := range n.manifest.dependencies() {
		m, err := r.choose(ctx, n, d)
		switch {
		case errors.Is(err, errNotFound) && (d.optional || n.optional):
		case err != nil && n.parent != nil:
			return fmt.Errorf("%s needs %.214s: %w", n, d.name, err)
		case err != nil:
			return err
		case m != nil && (!d.optional || !m.forOtherPlatform(r.platform)):
			choices = append(choices, choice{d, m})
		}
	}
	// A package that has peers is placed last, so that it can stay where it sees the same copies as n does.
	slices.SortStableFunc(choices, func(a, b choice) int { return min(len(a.manifest.peers), 1) - min(len(b.manifest.peers), 1) })
	for _, c := range choices {
		if err := r.need(ctx, place(n, c).add(c.name, c.manifest), n, c.dependency); err != nil {
			return err
		}
	}
	return nil
}

// choose returns the version to add for a dependency of n, or nil if nothing needs to be added.
func (r *resolver) choose(ctx context.Context, n *node, d dependency) (*Manifest, error) {
	wanted, err := n.request(d)
	found := n.find(d.name)
	switch {
	case found != nil && found.bundled:
		return nil, r.need(ctx, found, n, d)
	case err != nil && d.optional, d.peer && r.skipPeers && found == nil:
		return nil, nil
	case err != nil:
		return nil, err
	case found != nil && found.locked && n.locked && n.parent != nil, found != nil && wanted.accepts(found.manifest):
		return nil, r.need(ctx, found, n, d)
	case found != nil && d.peer && !found.locked && r.preferShared(ctx, found, wanted):
		return nil, errAgain
	case found != nil && d.peer && (found.parent == n.parent || r.skipPeers):
		// Two copies of a peer would not work together, so the one that is there stays, as it does with npm.
		return nil, r.need(ctx, found, n, d)
	case n.locked && found == nil && (d.optional || d.peer || n.bundled && r.queue[0].locked):
		return nil, nil
	case r.queue[0].locked && found != nil && found.unusable != nil:
		return nil, found.unusable
	case r.queue[0].locked:
		return nil, hint.With(fmt.Errorf("package-lock.json has no %s that matches %s", d.name, wanted.text), "run `npm install` to bring the lock up to date")
	}
	if m := r.preferred[wanted.name]; m != nil && wanted.versions != nil && wanted.accepts(m) {
		return new(*m), nil
	}
	return r.lists.pick(ctx, wanted)
}

// preferShared looks for a version that suits both a peer's request and all that a placed package answers, and reports
// whether it found one. It succeeds only once for each package, so that resolving ends.
func (r *resolver) preferShared(ctx context.Context, placed *node, wanted request) bool {
	if r.preferred[wanted.name] != nil {
		return false
	}
	m, err := r.lists.pick(ctx, wanted)
	if err != nil || slices.ContainsFunc(placed.requests, func(other request) bool { return other.versions == nil || !other.accepts(m) }) {
		return false
	}
	r.preferred[wanted.name] = m
	return true
}

// request returns what n asks the registry for, after overrides.
func (n *node) request(d dependency) (request, error) {
	value, _ := applyOverrides(n.overrides, d)
	return parseRequest(d.name, value)
}

// need queues a package that a dependency of another leads to.
func (r *resolver) need(ctx context.Context, n, by *node, d dependency) error {
	optional := d.optional || by.optional
	if wanted, err := by.request(d); err == nil {
		n.requests = append(n.requests, wanted)
	}
	if n.needed || d.optional && (n.manifest.forOtherPlatform(r.platform) || n.unusable != nil) && !n.bundled {
		n.optional = n.optional && optional
		return nil
	}
	switch {
	case n.unusable != nil:
		return n.unusable
	case len(r.queue) > r.limits.packages:
		return tooManyPackages(r.limits)
	case n.depth > r.limits.depth:
		return hint.With(fmt.Errorf("%s would be nested deeper than the limit of %d packages", n, r.limits.depth), "choose another version")
	}
	n.needed, n.optional, n.neededBy = true, optional, by
	_, n.overrides = applyOverrides(by.overrides, d)
	r.queue = append(r.queue, n)
	r.fetchAhead(ctx, n)
	return nil
}

func tooManyPackages(l limits) error {
	return hint.With(fmt.Errorf("the tree has more than the limit of %d packages", l.packages), "choose a package with fewer dependencies")
}

// fetchAhead starts to fetch the lists of versions that n will probably need.
func (r *resolver) fetchAhead(ctx context.Context, n *node) {
	if n.locked || n.manifest.bringsTree {
		return
	}
	dependencies := n.manifest.dependencies()
	for _, d := range dependencies[:min(len(dependencies), r.limits.packages)] {
		if wanted, err := n.request(d); err == nil && n.find(d.name) == nil {
			r.lists.start(ctx, wanted.name)
		}
	}
}

// place returns the highest node in whose node_modules a dependency of n can go.
func place(n *node, c choice) *node {
	best := n
	for above := n.parent; above != nil && best.children[c.name] == nil; above = above.parent {
		if above.children[c.name] != nil || above.locked || best.locked && !c.peer || breaks(above, c) || losesPeer(best, c.manifest) {
			break
		}
		best = above
	}
	return best
}

// breaks reports whether a new package in the node_modules of n would hide another version from n or a package below it.
func breaks(n *node, c choice) bool {
	hides := n.find(c.name) != nil
	var visit func(*node) bool
	visit = func(at *node) bool {
		for _, d := range at.manifest.dependencies() {
			if d.name != c.name {
				continue
			}
			if wanted, err := at.request(d); err == nil && !wanted.accepts(c.manifest) || d.peer && hides {
				return true
			}
		}
		for _, child := range at.children {
			if hides && child.children[c.name] == nil && visit(child) {
				return true
			}
		}
		return false
	}
	return visit(n)
}

// losesPeer reports whether a package that moves out of the node_modules of n would leave one of its peers behind, or
// come to stand beside a version of it that will not do.
func losesPeer(n *node, m *Manifest) bool {
	for name, value := range m.peers {
		wanted, err := parseRequest(name, value)
		if beside := n.parent.find(name); n.children[name] != nil || err == nil && beside != nil && !wanted.accepts(beside.manifest) {
			return true
		}
	}
	return false
}
