package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/internal/network/places"
)

// Capabilities are what a package asks for, and what a person grants. An absent or empty list allows nothing.
type Capabilities struct {
	// Hosts are written as host, host:port, *.domain or *. A host without a port means ports 80 and 443.
	Hosts   []string `json:"hosts,omitempty"`
	Files   []Files  `json:"files,omitempty"`
	Secrets []Secret `json:"secrets,omitempty"`
	// Allow holds AllowShell, AllowSampling, AllowDynamicTools and AllowTools.
	Allow []string `json:"allow,omitempty"`
}

// The entries of [Capabilities.Allow].
const (
	AllowShell        = "shell"         // run commands in a sandbox that has the plugin's grants
	AllowSampling     = "sampling"      // ask the client's model
	AllowDynamicTools = "dynamic_tools" // change the tool listing after install
	AllowTools        = "tools"         // call the other tools, as the same user
)

// Access is what may be done with files.
type Access string

// The kinds of access. Write includes Read.
const (
	Read  Access = "read"
	Write Access = "write"
)

// Files is access to everything under one path.
type Files struct {
	Path   string `json:"path"`
	Access Access `json:"access"`
	// From is a folder on the host that appears at Path. A package cannot ask for it; only a person can grant it.
	From string `json:"from,omitempty"`
}

// A Secret lets a guest use a stored secret. The guest reads a placeholder as the config key Name,
// and halter swaps it for the value in requests to Hosts.
type Secret struct {
	Name string `json:"name"`
	// Hosts limits the secret to some of the hosts that it is bound to. If it is empty, all of those are allowed.
	Hosts []string `json:"hosts,omitempty"`
	// Use is the name of the stored secret, if that differs from Name. Only a person can choose it.
	Use string `json:"use,omitempty"`
	// Header or Query says where the swap happens. The default is the Authorization header.
	Header string `json:"header,omitempty"`
	Query  string `json:"query,omitempty"`
	// In lists places for the swap, each as header:NAME, query:KEY, body:FIELD or path:PREFIX. They count beside
	// Header or Query, and replace the default.
	In []string `json:"in,omitempty"`
	// Reveal gives the plugin the true value in place of the placeholder, so that neither hosts nor places limit its
	// use. A package cannot ask for that; only a person can grant it.
	Reveal bool `json:"reveal,omitempty"`
}

// maxPlaces bounds [Secret.In].
const maxPlaces = 32

// Places returns every place where the swap happens, written as in [Secret.In].
func (s Secret) Places() []string {
	var all []string
	if s.Header != "" {
		all = append(all, places.Header+s.Header)
	}
	if s.Query != "" {
		all = append(all, places.Query+s.Query)
	}
	if all = append(all, s.In...); len(all) == 0 {
		return []string{places.Default}
	}
	return all
}

// Stored returns the name under which the secret's value is kept.
func (s Secret) Stored() string { return cmp.Or(s.Use, s.Name) }

// IsZero reports whether c holds nothing.
func (c Capabilities) IsZero() bool {
	return len(c.Hosts)+len(c.Files)+len(c.Secrets)+len(c.Allow) == 0
}

// Check refuses capabilities that are not well formed.
func (c Capabilities) Check() error {
	if err := cmp.Or(checkHosts(c.Hosts), yamlfile.CheckList("files", c.Files, Files.check)); err != nil {
		return err
	}
	for i, secret := range c.Secrets {
		if err := secret.check(); err != nil {
			return yamlfile.At(err, "secrets[%d]", i)
		}
		if slices.ContainsFunc(c.Secrets[:i], func(s Secret) bool { return s.Name == secret.Name }) {
			return yamlfile.At(fmt.Errorf("%s is listed twice", secret.Name), "secrets[%d]", i)
		}
	}
	for i, allow := range c.Allow {
		if !slices.Contains([]string{AllowShell, AllowSampling, AllowDynamicTools, AllowTools}, allow) {
			return yamlfile.At(fmt.Errorf("%q is not shell, sampling, dynamic_tools or tools", allow), "allow[%d]", i)
		}
	}
	return nil
}

func checkHosts(list []string) error {
	return yamlfile.CheckList("hosts", list, func(host string) error {
		_, err := hosts.Parse(host)
		return err
	})
}

func (f Files) check() error {
	clean := path.Clean(f.Path)
	if !path.IsAbs(f.Path) || clean == "/" || clean != strings.TrimSuffix(f.Path, "/") {
		return yamlfile.At(fmt.Errorf("%q is not a plain absolute path such as /workspace", f.Path), "path")
	}
	if f.From == "" && !under(clean, "/workspace") && memoryfile.Under(clean) == nil {
		err := hint.With(fmt.Errorf("%s is not in /workspace, /memories or /skills", f.Path), "only a person can show a host folder there, by giving the grant `from: DIR` in halter.yaml")
		return yamlfile.At(err, "path")
	}
	if f.Access != Read && f.Access != Write {
		return yamlfile.At(fmt.Errorf("%q is neither read nor write", f.Access), "access")
	}
	return nil
}

func under(name, dir string) bool {
	return strings.HasPrefix(path.Clean(name)+"/", path.Clean(dir)+"/")
}

// CheckSecretName returns an error unless name is valid for a secret. In a sandbox it becomes the name of an
// environment variable.
func CheckSecretName(name string) error {
	if len(name) > 128 || !isWord(name, "_") || name[0] <= '9' {
		return hint.With(fmt.Errorf("%.60q cannot be a secret's name", name), "use letters, digits and _, as in GITHUB_TOKEN")
	}
	return nil
}

func (s Secret) check() error {
	if s.Header != "" && s.Query != "" {
		return hint.With(errors.New("a secret goes in a header or in a query key, not in both"), "for several places, write in: [header:NAME, query:KEY]")
	}
	if s.Header != "" && !isWord(s.Header, "-_") {
		return yamlfile.At(fmt.Errorf("%q is not a header's name", s.Header), "header")
	}
	if len(s.In) > maxPlaces {
		return yamlfile.At(fmt.Errorf("a secret may have up to %d places", maxPlaces), "in")
	}
	return cmp.Or(
		yamlfile.At(CheckSecretName(s.Name), "name"), yamlfile.At(CheckSecretName(s.Stored()), "use"),
		checkHosts(s.Hosts), yamlfile.CheckList("in", s.In, places.Check),
	)
}

// Beyond returns the part of c that other does not cover, which is what granting c would add to other.
func (c Capabilities) Beyond(other Capabilities) Capabilities {
	return Capabilities{
		Hosts:   uncovered(c.Hosts, other.Hosts, func(wide, narrow string) bool { return hosts.Cover([]string{wide}, narrow) }),
		Files:   uncovered(c.Files, other.Files, Files.covers),
		Secrets: uncovered(c.Secrets, other.Secrets, Secret.covers),
		Allow:   uncovered(c.Allow, other.Allow, func(a, b string) bool { return a == b }),
	}
}

func uncovered[T any](items, by []T, covers func(wide, narrow T) bool) []T {
	var rest []T
	for _, item := range items {
		if !slices.ContainsFunc(by, func(wide T) bool { return covers(wide, item) }) {
			rest = append(rest, item)
		}
	}
	return rest
}

func (f Files) covers(g Files) bool {
	if f.From != g.From || f.Access != Write && g.Access == Write {
		return false
	}
	return under(g.Path, f.Path) && (f.From == "" || under(f.Path, g.Path))
}

func (s Secret) covers(t Secret) bool {
	otherPlace := func(place string) bool { return !places.Cover(s.Places(), place) }
	if s.Name != t.Name || s.Stored() != t.Stored() || t.Reveal && !s.Reveal || slices.ContainsFunc(t.Places(), otherPlace) {
		return false
	}
	return len(s.Hosts) == 0 || len(t.Hosts) > 0 && hosts.Cover(s.Hosts, t.Hosts...)
}

// Lines describes c to a person, one capability a line.
func (c Capabilities) Lines() []string {
	var lines []string
	for _, host := range c.Hosts {
		if host == "*" {
			host += " (any public host)"
		}
		lines = append(lines, "host "+host)
	}
	for _, f := range c.Files {
		line := "files " + f.Path + ":" + string(f.Access)
		if f.From != "" {
			line += " from " + f.From
		}
		lines = append(lines, line)
	}
	for _, s := range c.Secrets {
		lines = append(lines, s.line())
	}
	for _, allow := range c.Allow {
		lines = append(lines, "allow "+allow)
	}
	return lines
}

func (s Secret) line() string {
	line := "secret " + s.Name
	if s.Use != "" {
		line += " (stored as " + s.Use + ")"
	}
	if len(s.Hosts) > 0 {
		line += " for " + strings.Join(s.Hosts, ", ")
	}
	if s.Header != "" || s.Query != "" || len(s.In) > 0 {
		line += " in " + places.Describe(s.Places())
	}
	if s.Reveal {
		line += " (revealed: the plugin holds its true value)"
	}
	return line
}
