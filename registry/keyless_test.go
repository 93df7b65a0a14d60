package registry_test

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/tlog"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/registry"
	"github.com/halter/halter/registry/internal/cosign"
	"github.com/halter/halter/registry/internal/keyless"
	"github.com/halter/halter/registry/internal/oci"
)

const identity, issuer = "release@example.com", "https://issuer.example.com"

type object = map[string]any

// A sigstore is a certificate authority, a transparency log and a timestamp authority of the test's own.
type sigstore struct {
	*ca.VirtualSigstore
	t        testing.TB
	identity string // whom its certificates name
}

func newSigstore(t testing.TB) sigstore { return sigstore{ok(ca.NewVirtualSigstore())(t), t, identity} }

// evidence is what a trusted root lists, or what a signature brings.
type evidence int

const (
	logged evidence = 1 << iota
	stamped
	certificateLogged
)

func (s sigstore) rootFile(lists evidence) []byte {
	logs := func(kind evidence, all map[string]*root.TransparencyLog) map[string]*root.TransparencyLog {
		if lists&kind == 0 {
			return nil
		}
		for id, log := range all {
			log.ID = ok(hex.DecodeString(id))(s.t)
		}
		return all
	}
	var stampers []root.TimestampingAuthority
	if lists&stamped != 0 {
		stampers = s.TimestampingAuthorities()
	}
	return ok(ok(root.NewTrustedRoot(root.TrustedRootMediaType01, s.FulcioCertificateAuthorities(),
		logs(certificateLogged, s.CTLogs()), stampers, logs(logged, s.RekorLogs())))(s.t).MarshalJSON())(s.t)
}

func (s sigstore) trust(lists evidence) []registry.Signer {
	return []registry.Signer{{Identity: identity, Issuer: issuer, Root: ok(registry.ParseTrustedRoot(s.rootFile(lists)))(s.t)}}
}

// sign signs statement, or in the legacy format digest, under a certificate that lasts ten minutes.
// The log enters the signature after delay.
func (s sigstore) sign(format registry.SignatureFormat, digest string, statement []byte, brings evidence, delay time.Duration) registry.Signature {
	t, encode := s.t, base64.StdEncoding.EncodeToString
	certificate, private, err := s.GenerateLeafCert(s.identity, issuer)
	must(t, err)
	if format == registry.LegacyFormat {
		payload, annotations, err := cosign.NewLegacy(private.(crypto.Signer), "origin.test/text", digest)
		must(t, err)
		signature, pem := ok(base64.StdEncoding.DecodeString(annotations["dev.cosignproject.cosign/signature"]))(t), certificatePEM(certificate)
		annotations["dev.sigstore.cosign/certificate"] = string(pem)
		if brings&logged != 0 {
			entry, promise := s.enter("hashedrekord", object{"data": object{"hash": hashOf(payload)},
				"signature": object{"content": signature, "publicKey": object{"content": pem}}}, delay)
			annotations["dev.sigstore.cosign/bundle"] = string(oci.JSON(object{"SignedEntryTimestamp": promise, "Payload": entry}))
		}
		if brings&stamped != 0 {
			annotations["dev.sigstore.cosign/rfc3161timestamp"] = string(oci.JSON(object{"SignedRFC3161Timestamp": ok(s.TimestampResponse(signature))(t)}))
		}
		return registry.Signature{Format: format, Payload: payload, Annotations: annotations}
	}
	const inToto = "application/vnd.in-toto+json"
	signature := ok(cosign.Sign(private.(crypto.Signer), dsse.PAE(inToto, statement)))(t)
	envelope := object{"payload": statement, "payloadType": inToto, "signatures": []object{{"sig": signature}}}
	material := object{"certificate": object{"rawBytes": certificate.Raw}}
	if brings&logged != 0 {
		entry, promise := s.enter("dsse", object{"envelopeHash": hashOf(oci.JSON(envelope)), "payloadHash": hashOf(statement),
			"signatures": []object{{"signature": encode(signature), "verifier": certificatePEM(certificate)}}}, delay)
		proof := ok(s.GetInclusionProof(ok(base64.StdEncoding.DecodeString(entry.Body.(string)))(t)))(t)
		material["tlogEntries"] = []object{{"logIndex": entry.LogIndex, "logId": object{"keyId": ok(hex.DecodeString(entry.LogID))(t)},
			"kindVersion": object{"kind": "dsse", "version": "0.0.1"}, "integratedTime": entry.IntegratedTime, "canonicalizedBody": entry.Body,
			"inclusionPromise": object{"signedEntryTimestamp": promise},
			"inclusionProof":   object{"treeSize": 1, "rootHash": ok(hex.DecodeString(*proof.RootHash))(t), "checkpoint": object{"envelope": proof.Checkpoint}}}}
	}
	if brings&stamped != 0 {
		material["timestampVerificationData"] = object{"rfc3161Timestamps": []object{{"signedTimestamp": ok(s.TimestampResponse(signature))(t)}}}
	}
	return registry.Signature{Format: format, Payload: oci.JSON(object{"mediaType": cosign.BundleType, "verificationMaterial": material, "dsseEnvelope": envelope})}
}

func (s sigstore) enter(kind string, spec object, delay time.Duration) (entry tlog.RekorPayload, promise []byte) {
	entry = tlog.RekorPayload{LogID: ok(s.RekorLogID())(s.t), IntegratedTime: time.Now().Add(delay).Unix(),
		Body: base64.StdEncoding.EncodeToString(oci.JSON(object{"apiVersion": "0.0.1", "kind": kind, "spec": spec}))}
	return entry, ok(s.RekorSignPayload(entry))(s.t)
}

func certificatePEM(c *x509.Certificate) []byte { return armour("CERTIFICATE", c.Raw) }

func hashOf(data []byte) object {
	return object{"algorithm": "sha256", "value": hex.EncodeToString(new(sha256.Sum256(data))[:])}
}

func TestKeylessSignaturesVerifyOffline(t *testing.T) {
	cutNetwork(t)
	s, stranger, digest := newSigstore(t), newSigstore(t), pack(t, "text").Digest
	for _, format := range formats {
		t.Run(string(format), func(t *testing.T) {
			sign := func(by sigstore, brings evidence, delay time.Duration) []registry.Signature {
				return []registry.Signature{by.sign(format, digest, cosign.Statement(digest), brings, delay)}
			}
			denied := func(signatures []registry.Signature, trusted []registry.Signer, why string) {
				t.Helper()
				is(t, failure(registry.Verify(digest, signatures, trusted)), registry.ErrUntrusted, why)
			}
			for _, e := range []evidence{logged, stamped, logged | stamped} {
				equal(t, ok(registry.Verify(digest, sign(s, e, 0), s.trust(e)))(t)[0].String(), identity+" ("+issuer+")")
			}
			good, trusted := sign(s, logged, 0), s.trust(logged)[0]
			for _, other := range [][2]string{{"other@example.com", issuer}, {identity, "https://other.example.com"}, {".*", ".*"}, {"release@example.co", issuer}} {
				denied(good, []registry.Signer{{Identity: other[0], Issuer: other[1], Root: trusted.Root}}, `claims the identity "`+identity)
			}
			denied(good, signers(newKey(t)), "claims the identity")
			const invalid = "not valid under the trusted root"
			denied(sign(stranger, logged|stamped, 0), s.trust(logged|stamped), invalid)
			denied(sign(s, 0, 0), s.trust(stamped), invalid)
			denied(sign(s, stamped, 0), s.trust(logged|stamped), invalid)
			denied(sign(s, logged, 20*time.Minute), s.trust(logged), invalid)
			denied(good, s.trust(logged|certificateLogged), invalid)
			is(t, failure(registry.Verify(pack(t, "other").Digest, good, s.trust(logged))), registry.ErrUntrusted, "signs another package")
		})
	}
}

func TestAKeylessAttestationIsNoSignature(t *testing.T) {
	s, digest := newSigstore(t), pack(t, "text").Digest
	report := bytes.Replace(cosign.Statement(digest), []byte("cosign/sign/v1"), []byte("cosign/scan/v1"), 1)
	attestation := s.sign(registry.SigstoreFormat, digest, report, logged, 0)
	verify := func() error {
		return failure(registry.Verify(digest, []registry.Signature{attestation}, s.trust(logged)))
	}
	is(t, verify(), registry.ErrUntrusted, "it is an attestation")

	// halter and sigstore-go each parse the bundle, and must not be shown different statements.
	genuine := attestation.Payload
	for _, key := range []string{"dsseEnvelope", "DSSEEnvelope"} {
		attestation.Payload = bytes.Join([][]byte{genuine[:len(genuine)-1], oci.JSON(object{key: object{"payload": cosign.Statement(digest)}})[1:]}, []byte(","))
		is(t, verify(), registry.ErrUntrusted, "not valid under the trusted root")
	}
}

func TestKeylessSignaturesCrossARegistryAndCosignAgrees(t *testing.T) {
	t.Parallel()
	s, key, host, tool := newSigstore(t), newKey(t), serve(t, embedded(t)), newCosign(t)
	write(t, tool.dir, "root.json", s.rootFile(logged))
	for _, format := range formats {
		a, c := pack(t, string(format)), registry.Client{}
		contents := registry.BundleContents{Packages: []registry.BundledPackage{{Reference: "origin.test/text:1", Artifact: a,
			Signatures: []registry.Signature{s.sign(format, a.Digest, cosign.Statement(a.Digest), logged, 0)}}}}
		ref := ok(c.PushBundle(t.Context(), openBundle(t, createBundle(t, contents, key), key), host))(t)["origin.test"] + "/text:1"
		ok(registry.Verify(a.Digest, ok(c.Signatures(t.Context(), ref, a.Digest))(t), s.trust(logged)))(t)
		tool.run("verify", "--trusted-root=root.json", "--insecure-ignore-sct", "--certificate-identity", identity,
			"--certificate-oidc-issuer", issuer, formatFlag(format), ref)
	}
}

// sigstore-go ships a signature from a real Fulcio, Rekor and certificate log, and the public root.
func TestWhatRealSigstoreServicesMadeIsRead(t *testing.T) {
	dir := testenv.Output(t, exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/sigstore/sigstore-go"))
	read := func(name string) []byte { return ok(os.ReadFile(filepath.Join(dir, "pkg/testing/data", name)))(t) }
	file := read("bundles/othername.sigstore.json")
	var b struct {
		MessageSignature struct{ MessageDigest struct{ Digest []byte } }
	}
	must(t, json.Unmarshal(file, &b))
	verify := func(root string) error {
		return ok(keyless.Load(read(root)))(t).Verify(file, b.MessageSignature.MessageDigest.Digest, "foo!oidc.local", "http://oidc.local:8080")
	}
	must(t, verify("trusted-roots/scaffolding.json"))
	refused(t, verify("trusted-roots/public-good.json"))
}

func TestATrustedRootThatCouldVouchForNothingIsRefused(t *testing.T) {
	s := newSigstore(t)
	for why, file := range map[string][]byte{
		"not a usable Sigstore":    []byte("<html>"),
		"no certificate authority": oci.JSON(object{"mediaType": root.TrustedRootMediaType01}),
		"nothing could date":       s.rootFile(0),
		"limit of 4 MiB":           make([]byte, 4<<20+1),
	} {
		refused(t, failure(registry.ParseTrustedRoot(file)), why)
	}
	ok(registry.ParseTrustedRoot(append([]byte("\ufeff"), s.rootFile(logged)...)))(t)
}
