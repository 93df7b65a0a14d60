package registry_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/registry"
)

func TestWhatCosignAndOrasAttachedCrossesInABundle(t *testing.T) {
	t.Parallel()
	const predicate = "https://example.com/scan/v1"
	key, tool := newKey(t), newCosign(t)
	write(t, tool.dir, "key", ok(key.PEM([]byte(password)))(t))
	write(t, tool.dir, "pub", key.Public().PEM())
	write(t, tool.dir, "scan.json", []byte(`{"findings": []}`))
	attest := func(ref, predicate string, format registry.SignatureFormat) {
		tool.run("attest", "-y", "--key", "key", "--use-signing-config=false", "--tlog-upload=false", formatFlag(format), "--type", predicate, "--predicate", "scan.json", ref)
	}
	verify := func(ref, predicate string, format registry.SignatureFormat) {
		tool.run("verify-attestation", "--key", "pub", "--insecure-ignore-tlog", "--trusted-root=root.json", formatFlag(format), "--type", predicate, ref)
	}
	// The first registry has no referrers API, and the second has.
	without, with := testenv.DockerRegistry(t), serve(t, embedded(t))
	a, c, ref := pack(t, "text"), registry.Client{}, without+"/text:1"
	signatures := publish(t, ref, a, registry.SigstoreFormat, key)
	for _, format := range formats {
		attest(ref, predicate, format)
	}
	report := testenv.Output(t, command(t, tool.dir, "oras", "attach", "--plain-http", "--artifact-type", "application/vnd.example.report", "--format", "go-template={{.digest}}", ref, "scan.json"))
	ok(c.Sign(t.Context(), without+"/text@"+report, key, ""))(t)

	attestations := ok(c.Attestations(t.Context(), ref, a.Digest))(t)
	contents := registry.BundleContents{Packages: []registry.BundledPackage{{Reference: "origin.test/text:1", Artifact: a, Signatures: signatures, Attestations: attestations}}}
	b := openBundle(t, createBundle(t, contents, key), key)
	var types []string
	for _, attestation := range b.Packages[0].Attestations {
		types = append(types, attestation.Type())
	}
	slices.Sort(types)
	equal(t, strings.Join(types, " "), "application/vnd.example.report "+predicate+" "+predicate+" https://sigstore.dev/cosign/sign/v1")

	for _, host := range []string{without, with} {
		inside := ok(c.PushBundle(t.Context(), b, host))(t)["origin.test"] + "/text"
		// A second push keeps what the site has attached meanwhile.
		attest(inside+":1", predicate+"/site", registry.LegacyFormat)
		ok(c.PushBundle(t.Context(), b, host))(t)
		verify(inside+":1", predicate+"/site", registry.LegacyFormat)
		for _, format := range formats {
			verify(inside+":1", predicate, format)
		}
		equal(t, len(ok(c.Attestations(t.Context(), inside, a.Digest))(t)), len(attestations))
		equal(t, len(ok(c.Signatures(t.Context(), inside, a.Digest))(t)), 1)
		ok(registry.Verify(report, ok(c.Signatures(t.Context(), inside, report))(t), signers(key)))(t)
	}
}
