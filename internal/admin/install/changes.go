package install

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/places"
	"github.com/halter/halter/plugins"
)

// A Change is one difference between two versions of a package that a person should see. Before
// is empty for something new, and After for something that is gone.
type Change struct {
	Subject       string
	Before, After string
}

// listingChanges compares the tools, prompts and resources, which is all that a module tells a model.
func listingChanges(before, after *plugins.Package) []Change {
	return compare(listingTexts(before), listingTexts(after))
}

// packageChanges compares everything except the module and the capabilities.
func packageChanges(before, after *plugins.Package) []Change {
	return append(listingChanges(before, after), compare(manifestTexts(before), manifestTexts(after))...)
}

func compare(before, after map[string]string) []Change {
	var changes []Change
	for _, subject := range changedKeys(before, after) {
		changes = append(changes, Change{subject, before[subject], after[subject]})
	}
	return changes
}

// listingTexts returns the text of each part of a listing, by subject. It sorts JSON keys, because a Rust guest
// writes its maps in a different order every time.
func listingTexts(p *plugins.Package) map[string]string {
	texts := map[string]string{}
	for _, tool := range p.Tools {
		subject := "tool " + tool.Name
		texts[subject] = cmp.Or(tool.Description, "(no description)")
		texts[subject+": title"] = tool.Title
		texts[subject+": input"] = plainjson.Sorted(tool.InputSchema)
		texts[subject+": output"] = plainjson.Sorted(tool.OutputSchema)
		texts[subject+": annotations"] = plainjson.Sorted(tool.Annotations)
	}
	for noun, entries := range map[string][]json.RawMessage{"prompt": p.Prompts, "resource": p.Resources, "resource template": p.ResourceTemplates} {
		for _, entry := range entries {
			var keys struct{ Name, URI, URITemplate string }
			_ = json.Unmarshal(entry, &keys) // if this fails, the whole entry is still compared
			texts[noun+" "+cmp.Or(keys.URI, keys.URITemplate, keys.Name)] += plainjson.Sorted(entry)
		}
	}
	return texts
}

func manifestTexts(p *plugins.Package) map[string]string {
	m := p.Manifest
	texts := map[string]string{"state": string(cmp.Or(m.State, plugins.StateCall)), "image": m.Image}
	if m.Limits != (plugins.Limits{}) {
		texts["limits"] = plainjson.Of(m.Limits)
	}
	for name, setting := range m.Settings {
		texts["setting "+name] = plainjson.Of(setting)
	}
	for _, secret := range m.Capabilities.Secrets {
		if len(secret.In) > 0 { // A single header or query key can change only by widening the request, which is shown.
			texts["places of the secret "+secret.Name] = places.Describe(secret.Places())
		}
	}
	for _, name := range m.ReadOnly {
		texts["tool "+name+": side effects"] = "none, since it is read-only"
	}
	for _, tool := range m.Tools {
		texts["tool "+tool.Name+": runs"] = plainjson.Of(plugins.DeclaredTool{Name: tool.Name, Export: tool.Export, WASI: tool.WASI, Shell: tool.Shell, Stdin: tool.Stdin})
	}
	if p.Server != nil {
		maps.Copy(texts, serverTexts(p.Server))
	}
	for name, content := range p.Files {
		texts["file "+name] = cmp.Or(string(content), "(empty)")
	}
	for name, content := range p.Skills {
		texts["skill "+name] = cmp.Or(string(content), "(empty)")
	}
	return texts
}

// serverTexts groups the tree by name, so that a package which only moved to another folder is not a change.
func serverTexts(s *plugins.Server) map[string]string {
	texts := map[string]string{"command": CommandLine(s), "hosts that it mentions": strings.Join(s.Mentions, ", ")}
	if s.Process != nil {
		texts["process"] = plainjson.Of(s.Process)
	}
	if s.Remote != nil {
		texts["transport"] = string(s.Remote.Transport)
		for name, value := range s.Remote.Headers {
			texts["header "+name] = value
		}
	}
	versions := map[string][]string{}
	for _, d := range s.Tree {
		versions[d.Name] = append(versions[d.Name], strings.TrimSpace(d.Version+" "+d.Integrity))
	}
	for name, list := range versions {
		slices.Sort(list)
		texts[PackageNoun(s)+" "+name] = strings.Join(slices.Compact(list), "\n")
	}
	return texts
}

// PackageNoun returns what one entry of a server's tree is called.
func PackageNoun(s *plugins.Server) string {
	if len(s.Tree) > 0 && s.Tree[0].Path == "" {
		return "Python package"
	}
	return "npm package"
}

// CommandLine returns a server's command and arguments as a person would type them.
func CommandLine(s *plugins.Server) string {
	if s.Process != nil { // This is what runs, whatever the package calls it.
		return printable.Words(s.Process.Argv)
	}
	return printable.Words(s.Command)
}
