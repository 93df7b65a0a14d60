// Package sbom says what is inside a package and where it came from, and writes that as a CycloneDX document.
//
// A document is part of a package's digest. So it has no time and no serial number, and the same contents always give
// the same bytes. A change to those bytes stops `halter sync` from building a locked package again.
package sbom

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A Document describes one package.
type Document struct {
	Name    string `json:"-"`
	Version string `json:"-"`
	Origin
	// Components are the dependencies of the package's own code.
	Components []Component `json:"dependencies,omitempty"`
	// Runtime holds the libraries that halter puts beside a plugin's JavaScript.
	Runtime []Component `json:"runtime,omitempty"`
	// Incomplete is set if the package has or uses code that halter cannot look into, such as an image.
	Incomplete bool `json:"incomplete,omitempty"`
}

// An Origin is what a package says of its source. Nothing has verified it.
type Origin struct {
	// Repository is the address of the source code.
	Repository string `json:"repository,omitempty"`
	Commit     string `json:"commit,omitempty"`
	License    string `json:"license,omitempty"`
	Author     string `json:"author,omitempty"`
}

// maxText bounds each text of an origin, in characters.
const maxText = 200

// Or fills the empty fields of o from other. The result has only texts that may be published.
func (o Origin) Or(other Origin) Origin {
	text := func(a, b string) string { return fmt.Sprintf("%.*s", maxText, strings.TrimSpace(cmp.Or(a, b))) }
	return Origin{
		Repository: cmp.Or(Address(o.Repository), Address(other.Repository)),
		Commit:     text(o.Commit, other.Commit), License: text(o.License, other.License), Author: text(o.Author, other.Author),
	}
}

const annotation = "org.opencontainers.image."

// OriginIn returns the origin in an image's labels.
func OriginIn(labels map[string]string) Origin {
	return Origin{labels[annotation+"source"], labels[annotation+"revision"], labels[annotation+"licenses"], labels[annotation+"authors"]}
}

// Annotations returns the origin under the keys that registries show.
func (o Origin) Annotations() map[string]string {
	annotations := map[string]string{}
	for key, value := range map[string]string{"source": o.Repository, "revision": o.Commit, "licenses": o.License, "authors": o.Author} {
		if value != "" {
			annotations[annotation+key] = value
		}
	}
	return annotations
}

// Address returns a repository's address without a user, a password or a query. Clones over SSH and over HTTPS give the
// same result. It returns "" for a path on this machine, and for anything else that is not an address.
func Address(remote string) string {
	remote = strings.TrimPrefix(strings.TrimSpace(remote), "git+")
	if host, path, ok := strings.Cut(remote, ":"); ok && !strings.HasPrefix(path, "//") { // This is git's form USER@HOST:PATH.
		if !strings.ContainsAny(host, "@.") || strings.ContainsAny(host, `/\`) || strings.Contains(path, "@") {
			return ""
		}
		remote = "ssh://" + host + "/" + strings.TrimPrefix(path, "/")
	}
	u, err := url.Parse(remote)
	// An @ after the host may be the end of a password that has a slash.
	if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return ""
	}
	switch u.Scheme {
	case "ssh", "git":
		u.Scheme, u.Host = "https", strings.TrimSuffix(u.Host, ":"+u.Port())
	case "https", "http":
	default:
		return ""
	}
	clean := url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(strings.TrimRight(u.Path, "/"), ".git")}
	if address := clean.String(); len(address) <= maxText {
		return address
	}
	return ""
}

// An Ecosystem is where a component comes from. Its values are the types of package URLs.
type Ecosystem string

// The ecosystems that halter builds from.
const (
	Go     Ecosystem = "golang"
	Rust   Ecosystem = "cargo"
	NPM    Ecosystem = "npm"
	Python Ecosystem = "pypi"
	Image  Ecosystem = "oci"
)

// A Component is one dependency.
type Component struct {
	Ecosystem Ecosystem `json:"ecosystem"`
	Name      string    `json:"name"`
	Version   string    `json:"version,omitempty"`
	License   string    `json:"license,omitempty"`
	// Integrity is "sha256:" and hex digits, or "sha512-" and base64 as npm writes it. It may be empty.
	Integrity string `json:"integrity,omitempty"`
}

// Title returns the component's kind and name, as in "crate serde".
func (c Component) Title() string {
	nouns := map[Ecosystem]string{Go: "Go module", Rust: "crate", NPM: "npm package", Python: "Python package", Image: "image"}
	return cmp.Or(nouns[c.Ecosystem], "package") + " " + c.Name
}

// sorted returns each release once. npm may install one release in several folders, and only some have an integrity.
func sorted(components []Component) []Component {
	release := func(a, b Component) int {
		return cmp.Or(cmp.Compare(a.Ecosystem, b.Ecosystem), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	}
	components = slices.SortedFunc(slices.Values(components), func(a, b Component) int {
		return cmp.Or(release(a, b), cmp.Compare(b.Integrity, a.Integrity), cmp.Compare(b.License, a.License))
	})
	return slices.CompactFunc(components, func(a, b Component) bool { return release(a, b) == 0 })
}
