package registry_test

import (
	"strings"
	"testing"

	"github.com/halter/halter/registry"
)

func TestReferences(t *testing.T) {
	digest := registry.Digest(nil)
	for text, want := range map[string]string{
		"oci://GHCR.io/acme/text:V1":   "ghcr.io/acme/text:V1",
		"index.docker.io/text:1":       "docker.io/library/text:1",
		"localhost/a__b/c:1@" + digest: "localhost/a__b/c:1@" + digest,
		"[::1]:5000/text@" + digest:    "[::1]:5000/text@" + digest,
	} {
		equal(t, ok(registry.ParseReference(text))(t).String(), want)
	}
	for text, why := range map[string]string{
		"ghcr.io/acme/text":                          "no tag or digest",
		"acme/text:1":                                "names no registry",
		"https://ghcr.io/text:1":                     "only scheme",
		"ghcr.io@other.example/text:1":               "64 hex digits",
		"ghcr.io#.example/text:1":                    "not a host",
		":]:5000/text:1":                             "not a host",
		"../text:1":                                  "not a host",
		"ghcr.io/trusted/../other:1":                 "a repository is",
		"ghcr.io/trusted/%2e%2e/other:1":             "a repository is",
		"ghcr.io/" + strings.Repeat("a", 256) + ":1": "a repository is",
		"ghcr.io/text:1\n":                           "a tag is",
		"ghcr.io/text:../../other/manifests/1":       "a tag is",
	} {
		refused(t, failure(registry.ParseReference(text)), why, "hint:")
	}
}
