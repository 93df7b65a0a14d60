package install

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/build/checkout"
	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// addSBOM completes a package that was just built, with what its builder put in c.contents and what the package itself
// tells. git is what git says of the package's folder, if it has one.
func (c *Candidate) addSBOM(git plugins.Checkout) error {
	if c.withoutSBOM == nil {
		c.withoutSBOM = c.Artifact
	}
	d, manifest, server := c.contents, c.Package.Manifest, c.Package.Server
	d.Name, d.Version, d.Origin = manifest.Name, manifest.Version, d.Or(sbom.Origin{Repository: git.Repository, Commit: git.Commit})
	d.Components = slices.Concat(d.Components, treeComponents(server))
	if name, digest, ok := strings.Cut(manifest.Image, "@"); ok {
		d.Components, d.Incomplete = append(d.Components, sbom.Component{Ecosystem: sbom.Image, Name: name, Version: digest}), true
	}
	d.Incomplete = d.Incomplete || server != nil && server.Remote != nil
	c.git, c.Artifact = git, c.withoutSBOM
	if server == nil && d.Origin == (sbom.Origin{}) && len(d.Components)+len(d.Runtime) == 0 {
		return nil // An SBOM would say nothing, so the package keeps the digest that earlier releases gave it.
	}
	data, err := d.Marshal()
	if err != nil {
		return err
	}
	c.Artifact, err = c.withoutSBOM.WithSBOM(data, d.Annotations())
	return err
}

func treeComponents(server *plugins.Server) (components []sbom.Component) {
	if server == nil {
		return nil
	}
	for _, d := range server.Tree {
		c := sbom.Component{Ecosystem: sbom.NPM, Name: d.Name, Version: d.Version, License: d.License, Integrity: d.Integrity}
		if d.Path == "" {
			c.Ecosystem = sbom.Python
		}
		components = append(components, c)
	}
	return components
}

// matchCommit makes a package that was just built the locked one, if the two differ only in what git said.
func (c *Candidate) matchCommit(locked plugins.Locked) {
	if then := *c; c.withoutSBOM != nil && then.addSBOM(locked.Git) == nil && then.Artifact.Digest == locked.Digest {
		*c = then
	}
}

// keepCommit keeps an update from replacing a package only because something else in its repository has changed. A
// commit that is missing or dirty is worth replacing.
func (c *Candidate) keepCommit(locked plugins.Locked) {
	if locked.Git.Commit != "" && !strings.HasSuffix(locked.Git.Commit, checkout.Dirty) {
		c.matchCommit(locked)
	}
}

// matchLock makes a package that was just built the locked one, if that differs only in what git said, or was built
// before packages had an SBOM.
func (c *Candidate) matchLock(locked plugins.Locked) {
	if c.matchCommit(locked); c.withoutSBOM != nil && c.withoutSBOM.Digest == locked.Digest {
		c.Artifact = c.withoutSBOM
	}
}

// SBOM returns the package's SBOM as it was published.
func (c *Candidate) SBOM() ([]byte, error) {
	if data := c.Artifact.SBOM(); data != nil {
		return data, nil
	}
	return nil, hint.With(errors.New(c.Source+" has no SBOM"),
		"a package gets one when this version of halter builds it from a folder, and knows a dependency, a commit, or `license:` in %s", plugins.ManifestFile)
}

// Contents returns what the package's SBOM says, or nil if it has none.
func (c *Candidate) Contents() (*sbom.Document, error) { return contentsOf(c.Artifact) }

func contentsOf(a *registry.Artifact) (*sbom.Document, error) {
	if a.SBOM() == nil {
		return nil, nil //nolint:nilnil // a package needs no SBOM
	}
	d, err := sbom.Parse(a.SBOM())
	return d, hint.With(err, "tell the package's publisher")
}

// compareContents records in p how its SBOM differs from that of the installed package.
func (i *Installer) compareContents(p *Plan, locked plugins.Locked) {
	installed, err := i.packages.Artifact(locked.Digest)
	if err != nil || locked.Digest == p.Artifact.Digest {
		return
	}
	before, _ := contentsOf(installed)
	switch after, err := p.Contents(); {
	case err != nil:
		p.Notes = append(p.Notes, err.Error())
	case before != nil && after == nil:
		p.Notes = append(p.Notes, "this version has no SBOM, so halter cannot tell which dependencies changed")
	case before == nil && after != nil:
		p.Notes = append(p.Notes, "the installed version has no SBOM, so halter cannot tell which dependencies changed")
	case before != nil:
		// A server's tree is among the changes already.
		p.Dependencies = slices.DeleteFunc(compare(contentTexts(before), contentTexts(after)), func(c Change) bool {
			return slices.ContainsFunc(p.Changes, func(shown Change) bool { return shown.Subject == c.Subject })
		})
	}
}

func contentTexts(d *sbom.Document) map[string]string {
	texts := map[string]string{"repository": d.Repository, "licence": d.License, "author": d.Author}
	for suffix, components := range map[string][]sbom.Component{"": d.Components, ", in halter's runtime": d.Runtime} {
		for _, c := range components {
			subject, release := c.Title()+suffix, strings.TrimSpace(c.Version+" "+c.Integrity)
			release = cmp.Or(release, "(no version)")
			if c.License != "" {
				release = fmt.Sprintf("%s (%s)", release, c.License)
			}
			texts[subject] = strings.TrimSpace(texts[subject] + "\n" + release)
		}
	}
	return texts
}
