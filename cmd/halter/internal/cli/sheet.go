package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

// A sheet shows a package to a person who reviews it. Text from the package is printed with every character
// visible and every line indented, so that it cannot be mistaken for one of halter's fields.
type sheet struct{ io.Writer }

const sheetIndent = "            "

func (s sheet) field(label string, values ...string) {
	for _, value := range values {
		if value != "" {
			fmt.Fprintf(s, "  %-9s %s\n", label, printable.Line(value))
			label = ""
		}
	}
}

func (s sheet) text(margin, text string) {
	for line := range strings.Lines(printable.Revealed(text)) {
		fmt.Fprintln(s, sheetIndent+margin+strings.TrimSuffix(line, "\n"))
	}
}

func (s sheet) origin(name string, c *install.Candidate) {
	manifest := c.Package.Manifest
	fmt.Fprintln(s, printable.Line(strings.TrimSpace(name+" "+manifest.Version)))
	s.field("about", manifest.Description)
	s.field("source", c.Source)
	s.field("built of", c.Origin)
	if contents, err := c.Contents(); err != nil {
		s.field("sbom", err.Error())
	} else if contents != nil {
		s.claims(contents.Origin)
	}
	s.field("digest", c.Artifact.Digest)
	switch {
	case len(c.Signers) > 0:
		s.field("signer", c.Signers...)
	case c.Unsigned != nil:
		s.field("signer", "none that you trust: "+c.Unsigned.Error())
	default:
		s.field("signer", "none needed for a local package")
	}
	s.field("image", manifest.Image)
	s.server(c.Package.Server)
}

// claims shows what a package says of its own source.
func (s sheet) claims(origin sbom.Origin) {
	s.field("code", origin.Repository)
	s.field("commit", origin.Commit)
	s.field("licence", origin.License)
	s.field("author", origin.Author)
}

// dependencies shows the components of an SBOM, which is nil if the package has none.
func (s sheet) dependencies(d *sbom.Document) {
	if d == nil {
		s.field("sbom", "none, so its dependencies are not known")
		return
	}
	line := func(c sbom.Component) string {
		return strings.Join(strings.Fields(strings.TrimSuffix(c.Name+"@"+c.Version, "@")+" "+c.License+" "+c.Integrity), " ")
	}
	for _, c := range d.Components {
		s.field("package", line(c))
	}
	for _, c := range d.Runtime {
		s.field("runtime", line(c))
	}
	if d.Incomplete {
		s.field("sbom", "incomplete, since halter cannot look into an image, a remote server or a module that it did not build")
	}
}

func capabilityLines(c plugins.Capabilities) []string { return orNothing(c.Lines()) }

func orNothing(lines []string) []string {
	if len(lines) == 0 {
		return []string{"nothing"}
	}
	return lines
}

func showPlan(w io.Writer, p *install.Plan) {
	s := sheet{w}
	s.origin(p.Name, p.Candidate)
	if p.Previous == nil {
		label := "tools"
		for _, tool := range p.Package.Tools {
			s.field(label, strings.TrimSuffix(tool.Name+": "+summary(tool.Description), ": "))
			label = ""
		}
		s.field("files", slices.Sorted(maps.Keys(p.Package.Files))...)
	} else if p.Previous.Digest != p.Artifact.Digest {
		s.field("replaces", strings.TrimSpace(p.Previous.Version+" "+p.Previous.Digest))
		if len(p.Previous.Signers) > 0 && !slices.Equal(p.Previous.Signers, p.Signers) {
			s.field("", "which was signed by "+strings.Join(p.Previous.Signers, ", "))
		}
	}
	for _, change := range slices.Concat(p.Changes, p.Dependencies) {
		switch {
		case change.Before == "":
			s.field("new", change.Subject)
		case change.After == "":
			s.field("gone", change.Subject)
		default:
			s.field("changed", change.Subject)
		}
		s.text("- ", change.Before)
		s.text("+ ", change.After)
	}
	asked := install.RequestLines(p.Asked, p.Pending)
	s.field("asks for", orNothing(asked)...)
	if p.Previous != nil {
		s.field("widens", p.Widened.Lines()...)
	}
	if !slices.Equal(asked, p.Entry.Grants.Lines()) {
		s.field("granted", capabilityLines(p.Entry.Grants)...)
	}
	var limits []string
	if timeout := p.Package.Manifest.Limits.Timeout; timeout != 0 {
		limits = append(limits, timeout.String()+" for a call")
	}
	if memory := p.Package.Manifest.Limits.Memory; memory != 0 {
		limits = append(limits, memory.String()+" of memory")
	}
	s.field("limits", strings.Join(limits, ", "))
	for _, note := range p.Notes {
		s.field("note", hint.Complete(note))
	}
}
