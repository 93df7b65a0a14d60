package registry_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/halter/halter/registry"
)

var formats = []registry.SignatureFormat{registry.SigstoreFormat, registry.LegacyFormat}

func newKey(t testing.TB) *registry.Key { return ok(registry.GenerateKey())(t) }

func signers(keys ...*registry.Key) (all []registry.Signer) {
	for _, key := range keys {
		all = append(all, registry.Signer{Key: key.Public()})
	}
	return all
}

func is(t testing.TB, err, want error, words ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
	refused(t, err, words...)
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// publish pushes a to ref, has each key sign it in format, and returns all its signatures.
func publish(t testing.TB, ref string, a *registry.Artifact, format registry.SignatureFormat, keys ...*registry.Key) []registry.Signature {
	t.Helper()
	var c registry.Client
	ok(c.Push(t.Context(), ref, a))(t)
	for _, key := range keys {
		ok(c.Sign(t.Context(), ref, key, format))(t)
	}
	return ok(c.Signatures(t.Context(), ref, a.Digest))(t)
}

func TestVerifyReturnsEachTrustedSignerThatSigned(t *testing.T) {
	onBothRegistries(t, func(t *testing.T, host string) {
		old, current, stranger, idle := newKey(t), newKey(t), newKey(t), newKey(t)
		for _, format := range formats {
			a := pack(t, string(format))
			is(t, failure(registry.Verify(a.Digest, publish(t, host+"/text:1", a, format), signers(old))), registry.ErrUnsigned, a.Digest, "halter sign")
			signatures := publish(t, host+"/text:1", a, format, old, stranger, current, old)
			equal(t, len(signatures), 3)

			var stored []registry.Signature
			must(t, json.Unmarshal(ok(json.Marshal(signatures))(t), &stored))
			if got := ok(registry.Verify(a.Digest, stored, signers(current, idle, old)))(t); !slices.Equal(got, signers(current, old)) {
				t.Errorf("got %v, want %v", got, signers(current, old))
			}
			is(t, failure(registry.Verify(a.Digest, signatures, signers(idle))), registry.ErrUntrusted, "halter trust add")
			is(t, failure(registry.Verify(a.Digest, signatures, nil)), registry.ErrUntrusted)
		}
	})
}

func TestASignatureOfOnePackageDoesNotPassForAnother(t *testing.T) {
	host, key, good, other := serve(t, embedded(t)), newKey(t), pack(t, "good"), pack(t, "other")
	for _, format := range formats {
		signatures := publish(t, host+"/"+string(format)+":1", good, format, key)
		is(t, failure(registry.Verify(other.Digest, signatures, signers(key))), registry.ErrUntrusted, "it signs another package")

		edited, swap := signatures[0], func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(good.Digest[7:]), []byte(other.Digest[7:])) }
		why := "matches no trusted key"
		if edited.Payload = swap(edited.Payload); format == registry.SigstoreFormat {
			var b struct{ DSSEEnvelope struct{ Payload []byte } }
			must(t, json.Unmarshal(edited.Payload, &b))
			statement := b.DSSEEnvelope.Payload
			edited.Payload = bytes.Replace(edited.Payload, ok(json.Marshal(statement))(t), ok(json.Marshal(swap(statement)))(t), 1)
			why = key.Public().Fingerprint() + " is not valid"
		}
		is(t, failure(registry.Verify(other.Digest, []registry.Signature{edited}, signers(key))), registry.ErrUntrusted, why)
	}
}

func TestATagThatMovesCannotBorrowASignature(t *testing.T) {
	inner, key, signed, unsigned := embedded(t), newKey(t), pack(t, "signed"), pack(t, "unsigned")
	direct := serve(t, inner)
	publish(t, direct+"/text:signed", signed, "", key)
	publish(t, direct+"/text:unsigned", unsigned, "")
	var lookups atomic.Int32
	ref := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rest, moving := strings.CutSuffix(r.URL.Path, "/moving"); moving {
			r.URL.Path = rest + []string{"/signed", "/unsigned"}[lookups.Add(1)%2]
		}
		inner.ServeHTTP(w, r)
	})) + "/text:moving"
	var c registry.Client
	vet := func(want *registry.Artifact) error {
		a := ok(c.Pull(t.Context(), ref))(t)
		same(t, a, want)
		return failure(registry.Verify(a.Digest, ok(c.Signatures(t.Context(), ref, a.Digest))(t), signers(key)))
	}
	is(t, vet(unsigned), registry.ErrUnsigned)
	must(t, vet(signed))
	equal(t, lookups.Load(), 2)
}

// cutNetwork makes the default HTTP client and resolver fail, and fails the test if they are used.
func cutNetwork(t *testing.T) {
	dial := func(_ context.Context, _, address string) (net.Conn, error) {
		t.Errorf("%s was dialled", address)
		return nil, errors.New("no network")
	}
	transport, resolver := http.DefaultTransport, net.DefaultResolver
	t.Cleanup(func() { http.DefaultTransport, net.DefaultResolver = transport, resolver })
	http.DefaultTransport, net.DefaultResolver = &http.Transport{DialContext: dial}, &net.Resolver{PreferGo: true, Dial: dial}
}

func TestVerifyNeedsNoNetwork(t *testing.T) {
	key, a := newKey(t), pack(t, "text")
	var signatures []registry.Signature
	t.Run("while the registry lives", func(t *testing.T) {
		host := serve(t, embedded(t))
		for _, format := range formats {
			signatures = publish(t, host+"/text:1", a, format, key)
		}
	})
	cutNetwork(t)
	equal(t, len(signatures), 2)
	for _, s := range signatures {
		ok(registry.Verify(a.Digest, []registry.Signature{s}, signers(key)))(t)
	}
}

func TestJunkBesideAGoodSignatureIsIgnoredAndAloneIsExplained(t *testing.T) {
	key, a := newKey(t), pack(t, "text")
	good := publish(t, serve(t, embedded(t))+"/text:1", a, "", key)
	for why, junk := range map[string]registry.Signature{
		"not a Sigstore bundle":  {Format: registry.SigstoreFormat, Payload: []byte("<html>")},
		"not a cosign signature": {Format: registry.LegacyFormat, Payload: []byte("{}")},
		`format "x\x1b[2J"`:      {Format: "x\x1b[2J"},
		"limit of 1 MiB":         {Format: registry.SigstoreFormat, Payload: make([]byte, 1<<20+1)},
		"needs a newer halter":   {Format: registry.SigstoreFormat, Payload: bytes.Replace(good[0].Payload, []byte("v0.3"), []byte("v0.9"), 1)},
	} {
		is(t, failure(registry.Verify(a.Digest, []registry.Signature{junk}, signers(key))), registry.ErrUntrusted, why)
		ok(registry.Verify(a.Digest, []registry.Signature{junk, good[0]}, signers(key)))(t)
	}
	refused(t, failure(registry.Verify(a.Digest, slices.Repeat(good, 201), signers(key))), "limit of 100 signatures")
	refused(t, failure(registry.Verify(a.Digest[:20], good, signers(key))), "is not a digest")
}

func TestAKeySignsADigestWithNoRegistry(t *testing.T) {
	key, a := newKey(t), pack(t, "text")
	signatures := []registry.Signature{ok(key.Sign(a.Digest))(t)}
	ok(registry.Verify(a.Digest, signatures, signers(key)))(t)
	is(t, failure(registry.Verify(a.Digest, signatures, signers(newKey(t)))), registry.ErrUntrusted, key.Public().Fingerprint())
	is(t, failure(registry.Verify(pack(t, "other").Digest, signatures, signers(key))), registry.ErrUntrusted, "signs another package")
	refused(t, failure(key.Sign("latest")), "is not a digest")
}

func TestAReferrerOfAnotherSubjectIsNotCarriedOn(t *testing.T) {
	inner, key, a, other := embedded(t), newKey(t), pack(t, "text"), pack(t, "other")
	direct := serve(t, inner)
	publish(t, direct+"/text:other", other, "", key)
	host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = strings.Replace(r.URL.Path, a.Digest, other.Digest, 1)
		inner.ServeHTTP(w, r)
	}))
	signatures := ok(new(registry.Client).Signatures(t.Context(), host+"/text", a.Digest))(t)
	is(t, failure(registry.Verify(a.Digest, signatures, signers(key))), registry.ErrUntrusted, "signs another package")
	equal(t, string(signatures[0].Manifest), "")
}

func TestAnIncompleteSignerIsAnErrorAndNotAWildcard(t *testing.T) {
	key, a := newKey(t), pack(t, "text")
	signatures := publish(t, serve(t, embedded(t))+"/text:1", a, "", key)
	for _, s := range []registry.Signer{{}, {Identity: "a"}, {Identity: "a", Issuer: "b"},
		{Identity: "a", Issuer: "b", Root: &registry.TrustedRoot{}}, {Key: key.Public(), Identity: "a"}} {
		refused(t, failure(registry.Verify(a.Digest, signatures, append(signers(key), s))), "needs either a key")
	}
}
