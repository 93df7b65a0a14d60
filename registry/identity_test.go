package registry_test

import (
	"testing"

	"github.com/halter/halter/registry"
	"github.com/halter/halter/registry/internal/cosign"
)

func TestAPatternForAnIdentityMatchesOnlyRefsOfOneWorkflow(t *testing.T) {
	const workflow = "https://git.example.com/acme/tool/release.yml"
	s, digest := newSigstore(t), pack(t, "text").Digest
	trusts := func(pattern, signer string) bool {
		s.identity = signer
		trusted := s.trust(logged)
		trusted[0].Identity = pattern
		_, err := registry.Verify(digest, []registry.Signature{s.sign(registry.SigstoreFormat, digest, cosign.Statement(digest), logged, 0)}, trusted)
		return err == nil
	}
	for signer, want := range map[string]bool{
		workflow + "@refs/tags/v1.2.0":                                   true,
		workflow + "@refs/tags/v2/tool":                                  true,
		workflow + "@refs/heads/v1":                                      false,
		workflow + "@refs/tags/v1/other.yml@refs/heads/main":             false,
		"https://git.example.com/acme/tool2/release.yml@refs/tags/v1":    false,
		"https://git.example.com/acme/tool/releaseXyml@refs/tags/v1":     false,
		"https://other.example.com/" + workflow + "@refs/tags/v1":        false,
		"https://git.example.com/x/y/z.yml@" + workflow + "@refs/tags/v": false,
	} {
		if got := trusts(workflow+"@refs/tags/v*", signer); got != want {
			t.Errorf("trusting %s is %v", signer, got)
		}
	}
	must(t, registry.CheckIdentity(workflow+"@*"))
	for _, pattern := range []string{"*", "*@refs/tags/v1", "dev@*", "https://*", "https://git@*", "https://git.example.com/acme/*/release.yml@*", workflow + "*"} {
		refused(t, registry.CheckIdentity(pattern), "could match other repositories")
		equal(t, trusts(pattern, workflow+"@refs/tags/v1"), false)
	}
}
