package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/toolschema"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// Inspect returns the installed plugin named source if there is one, and otherwise fetches source. It installs nothing.
func (i *Installer) Inspect(ctx context.Context, source string, choices Choices) (*Candidate, error) {
	r, err := newRecipe(config.Plugin{}, choices)
	if err != nil {
		return nil, err
	}
	var c *Candidate
	if locked, ok := i.state.Lock.Plugins[source]; ok {
		c, err = i.stored(locked)
	} else if source, err = canonical(source); err == nil {
		c, err = i.fetch(ctx, source, r)
	}
	if err != nil {
		return nil, err
	}
	return c, cmp.Or(refuseServerChoices(c, choices), i.examine(ctx, c))
}

// Revealed returns the secrets whose true values an installed plugin was granted. For any other name it returns none.
func (i *Installer) Revealed(plugin string) (revealed []plugins.Secret) {
	for _, secret := range i.state.Config.Plugins[plugin].Grants.Secrets {
		if secret.Reveal {
			revealed = append(revealed, secret)
		}
	}
	return revealed
}

// stored returns an installed package, with its signatures checked against the signers that are trusted now.
func (i *Installer) stored(locked plugins.Locked) (*Candidate, error) {
	artifact, err := i.packages.Artifact(locked.Digest)
	if err != nil {
		return nil, hint.Default(err, "halter sync")
	}
	c := &Candidate{Source: locked.Source, Artifact: artifact}
	if c.signatures, err = trust.Signatures(i.home, locked.Digest); err != nil {
		return nil, err
	}
	if len(c.signatures) > 0 || kindOf(c.Source) >= urlSource {
		signers, err := i.signersFor(trust.Repository(c.Source))
		if err != nil {
			return nil, err
		}
		c.verify(signers)
	}
	return c, nil
}

func (i *Installer) describe(ctx context.Context, c *Candidate, module []byte, manifest *plugins.Manifest) error {
	_, end := i.Progress("compiling")
	defer end()
	description, err := i.harness.Describe(ctx, module, manifest)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Source, err)
	}
	c.Package, c.Imports, c.Slow = description.Package, description.Imports, description.Slow
	return nil
}

// compile compiles a module, or unpacks a tree, without running it.
func (i *Installer) compile(ctx context.Context, c *Candidate) (err error) {
	if c.Artifact.HasTree() {
		_, end := i.Progress("unpacking")
		defer end()
		_, err = c.Artifact.UnpackTree(ctx, i.home.Trees())
		return err
	}
	_, end := i.Progress("compiling")
	defer end()
	if c.Imports, err = i.harness.Compile(ctx, c.Artifact.Module); err != nil {
		return fmt.Errorf("%s: %w", c.Source, err)
	}
	return nil
}

// examine compiles the module and asks for its listing, with no grants. The listing must match what the package
// recorded. For a module that came without a manifest, examine makes a manifest. A server is only compiled, because
// it may not start without its variables.
func (i *Installer) examine(ctx context.Context, c *Candidate) error {
	if c.Package != nil {
		return nil
	}
	if c.Artifact.Metadata == nil {
		return i.examineBare(ctx, c)
	}
	recorded, err := plugins.ParsePackage(c.Artifact.Metadata)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Source, err)
	}
	if recorded.Server != nil {
		c.Package, c.metadata = recorded, c.Artifact.Metadata
		return i.compile(ctx, c)
	}
	if err := i.describe(ctx, c, c.Artifact.Module, &recorded.Manifest); err != nil {
		return err
	}
	if !slices.Contains(recorded.Manifest.Capabilities.Allow, plugins.AllowDynamicTools) {
		if differences := listingChanges(recorded, c.Package); len(differences) > 0 {
			return hint.With(fmt.Errorf("%s lists other things than its package records: %s", c.Source, differences[0].Subject),
				"tell its publisher: a listing must not depend on the time or on chance, unless the package asks for dynamic_tools")
		}
	}
	c.Package, c.metadata = recorded, c.Artifact.Metadata
	return nil
}

func (i *Installer) examineBare(ctx context.Context, c *Candidate) (err error) {
	// A module without a manifest was written for hosts that keep one instance, so it may rely on state between calls.
	if err := i.describe(ctx, c, c.Artifact.Module, &plugins.Manifest{Name: nameOf(c.Source), State: plugins.StateSession}); err != nil {
		return err
	}
	if slices.ContainsFunc(c.Imports, func(name string) bool { return strings.HasSuffix(name, "_list_changed") }) {
		c.Package.Manifest.Capabilities.Allow = []string{plugins.AllowDynamicTools}
	}
	if c.metadata, err = c.Package.Marshal(); err != nil {
		return fmt.Errorf("%s: %w", c.Source, err)
	}
	c.Package, err = plugins.ParsePackage(c.metadata)
	return err
}

func (c *Candidate) locked() plugins.Locked {
	return plugins.Locked{
		Source: c.Source, Version: c.Package.Manifest.Version, Digest: c.Artifact.Digest,
		Metadata: registry.Digest(c.metadata), Signers: c.Signers, NPM: c.lockedTree(),
		PyPI: c.lockedPythonTree(), Image: c.lockedImage(), Asks: c.lockedRequest(), Git: c.git,
	}
}

// BuildWarnings says what the build left out of the package, if the package was just built.
func (c *Candidate) BuildWarnings() []string { return slices.Clone(c.unpackaged) }

// Warnings tells an author what clients would reject unless halter repaired it, and what makes calls slow.
func (c *Candidate) Warnings() []string {
	warnings := c.BuildWarnings()
	name := c.Package.Manifest.Name
	for _, tool := range c.Package.Tools {
		if served := toolschema.Name(name, tool.Name); served != name+"-"+tool.Name {
			warnings = append(warnings, fmt.Sprintf("tool %s: some clients reject that name, so it is served as %s", tool.Name, served))
		}
		_, repairs, err := toolschema.Tool(tool)
		if err == nil {
			_, err = toolschema.Compile(tool.InputSchema)
		}
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("tool %s cannot be used: %v", tool.Name, err))
		} else if len(repairs) > 0 {
			warnings = append(warnings, fmt.Sprintf("tool %s: some clients reject its schema, so it is served repaired: %s", tool.Name, strings.Join(repairs, "; ")))
		}
		if strings.TrimSpace(tool.Description) == "" {
			warnings = append(warnings, fmt.Sprintf("tool %s has no description, so a model will not know when to use it", tool.Name))
		}
	}
	if len(c.Package.Tools)+len(c.Package.Prompts)+len(c.Package.Resources)+len(c.Package.ResourceTemplates) == 0 && c.Package.Server == nil {
		warnings = append(warnings, "the plugin lists nothing; in Go, add tools in init, since main never runs")
	}
	if c.Slow != "" {
		warnings = append(warnings, "each call needs a new instance, which is slower: "+c.Slow)
	}
	return warnings
}
