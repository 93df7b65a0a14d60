package cli

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

func (a *app) inspect() *cobra.Command {
	var flags installFlags
	cmd := &cobra.Command{
		Use:   "inspect SOURCE|NAME [-- ARG...]",
		Short: "Show all that a package is, asks for and tells a model",
		Long:  "Show a package in full, with invisible characters made visible. It installs nothing.",
		Example: `  halter inspect registry.example.com/tools/github:1.2
  halter inspect std/fetch --json
  halter inspect std/git --sbom`,
		Args: arguments(1, 1),
	}
	asJSON := jsonFlag(cmd)
	onlySBOM := cmd.Flags().Bool("sbom", false, "print only the package's SBOM, as CycloneDX in JSON")
	cmd.RunE = a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
		choices, err := flags.choices()
		if err != nil {
			return err
		}
		c, err := installer.Inspect(ctx, args[0], choices)
		if err != nil {
			return err
		}
		for _, warning := range c.BuildWarnings() {
			tell("warning: %s", warning)
		}
		if *onlySBOM {
			return printSBOM(c)
		}
		contents, err := c.Contents()
		if err != nil {
			return err
		}
		revealed := installer.Revealed(args[0])
		if !*asJSON {
			showPackage(c, contents, revealed)
			return nil
		}
		return printJSON(struct {
			Source   string           `json:"source"`
			Digest   string           `json:"digest"`
			Signers  []string         `json:"signers"`
			Imports  []string         `json:"imports"`
			Revealed []plugins.Secret `json:"revealed,omitempty"`
			Contents *sbom.Document   `json:"contents,omitempty"`
			*plugins.Package
		}{c.Source, c.Artifact.Digest, append([]string{}, c.Signers...), append([]string{}, c.Imports...), revealed, contents, c.Package})
	})
	flags.registerListing(cmd, 1)
	return cmd
}

// printSBOM prints an SBOM byte for byte, so that it keeps its digest. Only a terminal gets it with control characters made visible.
func printSBOM(c *install.Candidate) error {
	data, err := c.SBOM()
	if err != nil {
		return err
	} else if isTerminal(os.Stdout) {
		data = []byte(printable.Revealed(string(data)))
	}
	_, err = os.Stdout.Write(data)
	return err
}

func showPackage(c *install.Candidate, contents *sbom.Document, revealed []plugins.Secret) {
	s, manifest := sheet{os.Stdout}, c.Package.Manifest
	part := func(name string, value json.RawMessage) {
		if len(value) > 0 {
			s.text("  ", name+": "+unescapedJSON(value))
		}
	}
	s.origin(manifest.Name, c)
	fixed, defaults := manifest.Request(nil), map[string]string{}
	for name, setting := range manifest.Settings {
		defaults[name] = setting.Default
	}
	s.field("asks for", orNothing(install.RequestLines(fixed, manifest.Pending(nil)))...)
	for _, line := range manifest.Request(defaults).Beyond(fixed).Lines() {
		s.field("", line+" (with the default settings)")
	}
	s.field("holds", plugins.Capabilities{Secrets: revealed}.Lines()...)
	s.field("requires", manifest.Requires)
	if manifest.State == plugins.StateSession {
		s.field("state", "keeps its memory for a whole session")
	}
	if manifest.Limits != (plugins.Limits{}) {
		s.field("limits", plainjson.Of(manifest.Limits))
	}
	for _, name := range slices.Sorted(maps.Keys(manifest.Settings)) {
		s.field("setting", name+" "+plainjson.Of(manifest.Settings[name]))
	}
	imports := map[string][]string{}
	for _, name := range c.Imports {
		dot := strings.LastIndex(name, ".")
		imports[name[:dot]] = append(imports[name[:dot]], name[dot+1:])
	}
	for _, module := range slices.Sorted(maps.Keys(imports)) {
		s.field("imports", module+": "+strings.Join(slices.Compact(slices.Sorted(slices.Values(imports[module]))), " "))
	}
	for _, tool := range c.Package.Tools {
		s.field("tool", tool.Name, tool.Title)
		s.text("| ", tool.Description)
		part("input", tool.InputSchema)
		part("output", tool.OutputSchema)
		part("annotations", tool.Annotations)
		if declared := c.Package.Declared(tool.Name); declared != nil {
			switch {
			case len(declared.Shell) > 0:
				s.text("  ", "runs in a sandbox: "+plainjson.Of(declared.Shell))
			case declared.WASI != nil:
				s.text("  ", "runs the module with: "+plainjson.Of(declared.WASI))
			default:
				s.text("  ", "runs the export: "+declared.Export)
			}
			if declared.Stdin != "" {
				s.text("  ", "its input is the argument: "+declared.Stdin)
			}
		}
	}
	s.field("skills in", manifest.Skills...)
	for _, entry := range c.Package.Prompts {
		s.field("prompt", unescapedJSON(entry))
	}
	for _, entry := range slices.Concat(c.Package.Resources, c.Package.ResourceTemplates) {
		s.field("resource", unescapedJSON(entry))
	}
	s.dependencies(contents)
	for _, name := range slices.Sorted(maps.Keys(c.Package.Files)) {
		s.field("file", name)
		s.text("| ", string(c.Package.Files[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Package.Skills)) {
		s.field("skill", name)
		s.text("| ", string(c.Package.Skills[name]))
	}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// unescapedJSON returns a value from a package as JSON, with its strings as a model reads them. An escape
// such as \u0069 must not hide a word from a reviewer. Keys keep their order, and duplicate keys are kept.
func unescapedJSON(value any) string {
	return jsonString.ReplaceAllStringFunc(plainjson.Of(value), func(literal string) string {
		return plainjson.Sorted([]byte(literal))
	})
}
