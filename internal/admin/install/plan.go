package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// Choices are the options that a person gives for an install.
type Choices struct {
	// Name is the plugin's name in this home. The default is the package's own.
	Name     string
	Unsigned bool
	Settings map[string]string
	// Grants replace what the package asks for, kind by kind: naming hosts replaces only the hosts, and so on.
	Grants plugins.Capabilities
	// RunIn, Bin and Args say how to build a server. Where they are empty or nil, an installed plugin keeps its own.
	RunIn, Bin string
	Args       []string
	// Only chooses the operations of an OpenAPI document, and Refs are the folders and URLs that it may refer to. Where
	// they are empty, an installed plugin keeps its own.
	Only, Refs []string
	// Headers are added to those of a remote server. In a value, {NAME} stands for a secret or a setting.
	Headers map[string]string
}

// A Plan says what installing a candidate would do.
type Plan struct {
	*Candidate
	Name  string
	Entry config.Plugin
	// Asked is what the package asks for. Widened is what it would newly be granted although the person did not name it.
	Asked, Widened plugins.Capabilities
	// Pending is what the package will also ask for once a setting has a value.
	Pending plugins.Capabilities
	// Previous is the version that is replaced, or nil, and Changes is how the new one differs.
	Previous *plugins.Locked
	Changes  []Change
	// Dependencies is how the SBOM differs. That alone needs no consent, as a change to the module needs none.
	Dependencies []Change
	// Notes are warnings, and things to do next.
	Notes []string

	entryBefore config.Plugin
	answers     answers
	login       *logins.Account
	rollsBack   bool
}

// NeedsConsent reports whether the plan grants or says anything that the person has not seen.
func (p *Plan) NeedsConsent() bool { return !p.Widened.IsZero() || len(p.Changes) > 0 }

// Withhold makes the plan leave the grants as they were, and returns what it would have added to them.
func (p *Plan) Withhold() plugins.Capabilities {
	withheld := p.Widened
	p.Entry.Grants, p.Widened = p.entryBefore.Grants, plugins.Capabilities{}
	return withheld
}

// UpToDate reports whether the plan leaves config and lock as they are.
func (p *Plan) UpToDate() bool {
	return p.Previous != nil && plainjson.Of(*p.Previous) == plainjson.Of(p.pinned()) && plainjson.Of(p.entryBefore) == plainjson.Of(p.Entry)
}

// PlanAdd plans to install a source. Adding another version of an installed plugin updates it.
func (i *Installer) PlanAdd(ctx context.Context, source string, choices Choices) (*Plan, error) {
	if choices.Name != "" {
		if err := plugins.CheckName(choices.Name); err != nil {
			return nil, err
		}
	}
	source, err := canonical(source)
	if err != nil {
		return nil, err
	}
	r, err := newRecipe(i.entryReplacedBy(source, choices.Name), choices)
	if err != nil {
		return nil, err
	}
	r.installing = true
	c, err := i.fetchAndVet(ctx, "", source, r, choices.Unsigned)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(choices.Name, c.Package.Manifest.Name)
	if other, taken := i.sameNameIgnoringCase(name); taken {
		if from := i.state.Config.Plugins[other].Source; other != name || trust.Repository(from) != trust.Repository(source) {
			return nil, hint.With(fmt.Errorf("a plugin named %s is already installed, from %s", other, from),
				"give this one another name with --as, or replace it: halter update %s --to %s", other, printable.Word(source))
		}
	}
	return i.plan(ctx, name, c, r, choices)
}

// entryReplacedBy returns the entry that adding a source under a name would update, or an empty one. Without a name,
// that is the plugin from the same repository that has its package's own name.
func (i *Installer) entryReplacedBy(source, name string) config.Plugin {
	for other, entry := range i.state.Config.Plugins {
		if trust.Repository(entry.Source) == trust.Repository(source) && other == cmp.Or(name, i.packageOrEmpty(i.state.Lock.Plugins[other]).Manifest.Name, other) {
			return entry
		}
	}
	return config.Plugin{}
}

// PlanUpdate plans to move a plugin to what its source has now, or to another source.
func (i *Installer) PlanUpdate(ctx context.Context, name, to string, choices Choices) (*Plan, error) {
	entry, err := i.entry(i.state, name)
	if err != nil {
		return nil, err
	}
	source := entry.Source
	if to != "" {
		if source, err = canonical(to); err != nil {
			if tagged := trust.Repository(entry.Source) + ":" + to; kindOf(entry.Source) == registrySource && kindOf(tagged) == registrySource {
				err = hint.With(err, "for a tag, give the whole reference: --to %s", tagged)
			}
			return nil, err
		}
	}
	// A person who accepted a repository unsigned is not asked again, until they trust a signer for it.
	repository := trust.Repository(source)
	if locked, ok := i.state.Lock.Plugins[name]; ok && len(locked.Signers) == 0 && trust.Repository(locked.Source) == repository {
		choices.Unsigned = choices.Unsigned || !slices.ContainsFunc(i.trusted(), func(t config.Trust) bool { return t.Covers(repository) })
	}
	if trust.Repository(entry.Source) != repository {
		entry.Bin = "" // Another package has other commands.
		entry.Grants.Secrets = withoutReveals(entry.Grants.Secrets)
	}
	r, err := newRecipe(entry, choices)
	if err != nil {
		return nil, err
	}
	r.installing, r.name = true, name
	c, err := i.fetchAndVet(ctx, name, source, r, choices.Unsigned)
	if err != nil {
		return nil, err
	}
	return i.plan(ctx, name, c, r, choices)
}

// fetchAndVet fetches a source and checks that it may be installed. Only then does it run the module.
// name is the installed plugin that the source would replace, or "".
func (i *Installer) fetchAndVet(ctx context.Context, name, source string, r *recipe, unsigned bool) (*Candidate, error) {
	c, err := i.fetch(ctx, source, r)
	if err != nil {
		return nil, err
	}
	for _, installed := range i.Names() {
		if locked := i.state.Lock.Plugins[installed]; locked.Source == source && installed == cmp.Or(r.name, installed) {
			c.keepCommit(locked)
		}
	}
	locked := plugins.Locked{Source: source, Digest: c.Artifact.Digest, Signers: c.Signers}
	if err := i.admit(name, locked, c.signatures); err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	if c.Unsigned != nil && !unsigned {
		return nil, unsignedError(c)
	}
	return c, i.examine(ctx, c)
}

func unsignedError(c *Candidate) error {
	next := "accept it as it is with --unsigned"
	if errors.Is(c.Unsigned, registry.ErrUnsigned) {
		next = fmt.Sprintf("ask its publisher to sign it with `halter sign %s --key FILE`, or %s", printable.Word(c.Source), next)
	} else if kindOf(c.Source) == registrySource {
		next = fmt.Sprintf("trust its publisher with `halter trust add KEY.pub --for %s`, or %s", printable.Word(trust.Repository(c.Source)), next)
	}
	return hint.With(fmt.Errorf("%s has no trusted signature: %w", c.Source, c.Unsigned), "%s", next)
}

func (i *Installer) plan(ctx context.Context, name string, c *Candidate, r *recipe, choices Choices) (*Plan, error) {
	if err := refuseServerChoices(c, choices); err != nil {
		return nil, err
	} else if c.Package.Server != nil && c.Package.Server.Remote == nil && c.Origin == "" {
		if err := i.checkServer(ctx, c, r); err != nil {
			return nil, err
		}
	}
	before, configured := i.state.Config.Plugins[name]
	p := &Plan{Candidate: c, Name: name, Entry: before, entryBefore: before, answers: r.answers, login: r.login}
	p.Entry.Source, p.Entry.RunIn, p.Entry.Bin, p.Entry.Args, p.Entry.ListedWith = c.Source, "", "", nil, nil
	if c.Origin != "" {
		p.Entry.RunIn, p.Entry.Bin, p.Entry.ListedWith = r.RunIn, r.Bin, c.Package.Server.Variables()
		p.Entry.Args = append(p.Entry.Args, r.Args...)
	}
	if p.Entry.Headers = nil; kindOf(c.Source) == remoteSource {
		p.Entry.Headers, p.Entry.ListedWith = c.Package.Server.Remote.Headers, nil
	}
	if p.Entry.Only, p.Entry.Refs = nil, nil; kindOf(c.Source) == openAPISource {
		p.Entry.Only, p.Entry.Refs = r.Only, r.Refs
	}
	if err := p.configure(overlaid(overlaid(p.ownAddress(), choices.Settings), r.answers.settings)); err != nil {
		return nil, err
	} else if p.Asked, err = withPrivateAddress(p.Asked, p.Package, p.Entry.Settings, slices.Concat(choices.Grants.Hosts, p.Entry.Grants.Hosts)); err != nil {
		return nil, err
	}

	var askedBefore plugins.Capabilities
	var old *plugins.Package
	if locked, ok := i.state.Lock.Plugins[name]; ok && configured {
		old = i.compareWithInstalled(p, locked)
		oldSettings, _ := old.Manifest.Configure(before.Settings)                                                         // if the old settings are invalid, their hosts count as new
		askedBefore, _ = withPrivateAddress(old.Manifest.Request(oldSettings), old, before.Settings, before.Grants.Hosts) // as does an address that is not granted
	} else if configured {
		// A person wrote this entry by hand, so its grants already are their answer to what the package asks for.
		askedBefore = p.Asked
	}
	if err := i.settleGrants(ctx, p, askedBefore, choices.Grants); err != nil {
		return nil, err
	}
	if p.withholdAddress(choices); old != nil {
		i.notePolicy(p, old)
	}
	p.Notes = slices.Concat(p.Notes, c.unpackaged, serverNotes(p), i.home.HomeWarnings(p.Entry.Grants))
	return p, i.checkGrants(p.Entry.Grants)
}

// compareWithInstalled records in p which version it replaces and what changes, and returns the old package.
func (i *Installer) compareWithInstalled(p *Plan, locked plugins.Locked) *plugins.Package {
	old := p.Package
	if locked.Metadata != p.locked().Metadata {
		old = i.packageOrEmpty(locked)
	}
	p.Previous, p.Changes = &locked, packageChanges(old, p.Package)
	i.compareContents(p, locked)
	if more := p.Pending.Beyond(old.Manifest.Pending(nil)); !more.IsZero() {
		p.Notes = append(p.Notes, "this version newly asks for "+strings.Join(RequestLines(plugins.Capabilities{}, more), "; "))
	}
	return old
}

// packageOrEmpty returns the metadata of an installed package. If the store has lost it, the result is an empty
// package, beside which everything in a new version counts as new.
func (i *Installer) packageOrEmpty(locked plugins.Locked) *plugins.Package {
	if metadata, err := i.packages.Blob(locked.Metadata); err == nil {
		if old, err := plugins.ParsePackage(metadata); err == nil {
			return old
		}
	}
	return &plugins.Package{}
}

// configure merges the given settings into the plan's entry, and records what the package asks for under them.
func (p *Plan) configure(given map[string]string) error {
	manifest, settings := &p.Package.Manifest, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(p.Entry.Settings)) {
		if manifest.Accepts(key) {
			settings[key] = p.Entry.Settings[key]
		} else {
			p.Notes = append(p.Notes, fmt.Sprintf("the setting %s is dropped, since the package does not have it; it was %q", key, p.Entry.Settings[key]))
		}
	}
	maps.Copy(settings, given)
	if p.Entry.Settings = settings; len(settings) == 0 {
		p.Entry.Settings = nil
	}
	settings, err := manifest.Configure(settings)
	p.Asked, p.Pending = manifest.Request(settings), manifest.Pending(settings)
	return err
}

// notePolicy warns of policy rules and hide patterns that matched a tool of the old package and match none now,
// which happens when a tool is renamed.
func (i *Installer) notePolicy(p *Plan, old *plugins.Package) {
	lost := func(matches func(tool string) bool) bool {
		match := func(t plugins.Tool) bool { return matches(t.Name) }
		return slices.ContainsFunc(old.Tools, match) && !slices.ContainsFunc(p.Package.Tools, match)
	}
	for _, rule := range slices.Concat(i.managed.Policy, i.state.Config.Policy) {
		if lost(func(tool string) bool { return rule.Matches(p.Name + "/" + tool) }) {
			p.Notes = append(p.Notes, fmt.Sprintf("the policy rule for %q (%s) no longer matches any of its tools", rule.Tool, rule.Action))
		}
	}
	for _, pattern := range p.Entry.Hide {
		if lost(config.Plugin{Hide: []string{pattern}}.Hides) {
			p.Notes = append(p.Notes, fmt.Sprintf("the hide pattern %q no longer matches any of its tools", pattern))
		}
	}
}
