package registry

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/oci"
)

const dockerHub = "docker.io"

// A Reference names a package in a registry. It has a tag, a digest or both. With both, the digest is used.
type Reference struct {
	Registry string // host or host:port, in lower case
	Path     string // the repository within the registry
	Tag      string
	Digest   string
}

// ParseReference reads [oci://]REGISTRY/PATH[:TAG][@DIGEST]. There is no default registry or tag.
func ParseReference(ref string) (Reference, error) {
	r, err := parseRepository(ref)
	if err == nil && r.id() == "" {
		return Reference{}, hint.With(fmt.Errorf("%q has no tag or digest", ref), "name a version, as in %s:1.0.0 or %[1]s:latest", r.Repository())
	}
	return r, err
}

// parseRepository is ParseReference with the tag and the digest optional.
func parseRepository(ref string) (Reference, error) {
	bad := func(why string) (Reference, error) {
		return Reference{}, hint.With(fmt.Errorf("%.300q is not a reference: %s", ref, why),
			"write it in full, as in registry.example.com/tools/name:1.0.0")
	}
	var r Reference
	rest, digest, pinned := strings.Cut(strings.TrimPrefix(ref, "oci://"), "@")
	if r.Digest = digest; pinned && oci.CheckDigest(digest) != nil {
		return bad("a digest is sha256: and 64 hex digits")
	}
	if strings.Contains(rest, "://") {
		return bad("its only scheme can be oci://")
	}
	if !namesRegistry(rest) {
		return bad("it names no registry")
	}
	host, rest, _ := strings.Cut(rest, "/")
	r.Registry = canonicalHost(host)
	if u, err := url.Parse("https://" + r.Registry); err != nil || u.Host != r.Registry || len(host) > 260 ||
		strings.Trim(u.Hostname(), ".-") == "" || strings.Trim(r.Registry, "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]") != "" {
		return bad("its registry is not a host or host:port")
	}
	path, tag, tagged := strings.Cut(rest, ":")
	if r.Tag = tag; tagged && !oci.IsTag(tag) {
		return bad("a tag is up to 128 letters, digits, dots, dashes and underscores")
	}
	if r.Registry == dockerHub && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	if r.Path = path; !oci.IsRepository(path) {
		return bad("a repository is up to 255 lower-case letters and digits, with . _ - or / between them")
	}
	return r, nil
}

// ParseImage reads the name of a container image, with Docker's defaults for registry and tag.
func ParseImage(ref string) (Reference, error) {
	if !namesRegistry(ref) {
		ref = dockerHub + "/" + ref
	}
	r, err := parseRepository(ref)
	if r.id() == "" {
		r.Tag = "latest"
	}
	return r, err
}

func namesRegistry(ref string) bool {
	host, _, ok := strings.Cut(ref, "/")
	return ok && (strings.ContainsAny(host, ".:") || strings.EqualFold(host, "localhost"))
}

func canonicalHost(host string) string {
	if host = strings.ToLower(host); host == "index.docker.io" {
		return dockerHub
	}
	return host
}

// Repository returns REGISTRY/PATH, which is what a trust pattern should be matched against.
func (r Reference) Repository() string { return r.Registry + "/" + r.Path }

// String returns the reference in full, without a scheme.
func (r Reference) String() string {
	s := r.Repository()
	if r.Tag != "" {
		s += ":" + r.Tag
	}
	if r.Digest != "" {
		s += "@" + r.Digest
	}
	return s
}

func (r Reference) id() string { return cmp.Or(r.Digest, r.Tag) }

// mirrored rewrites r with the longest prefix in mirrors that matches it. A prefix matches only whole path elements.
func (r Reference) mirrored(mirrors map[string]string) (Reference, error) {
	var longest, replacement string
	for from, to := range mirrors {
		host, path, _ := strings.Cut(strings.TrimPrefix(from, "oci://"), "/")
		prefix := strings.TrimSuffix(canonicalHost(host)+"/"+path, "/")
		if strings.HasPrefix(r.Repository()+"/", prefix+"/") && len(prefix) > len(longest) {
			longest, replacement = prefix, to
		}
	}
	if longest == "" {
		return r, nil
	}
	m, err := parseRepository(strings.TrimSuffix(replacement, "/") + strings.TrimPrefix(r.String(), longest))
	if err != nil {
		return Reference{}, fmt.Errorf("the mirror of %s: %w", longest, err)
	}
	return m, nil
}
