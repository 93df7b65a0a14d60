package registry_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/halter/halter/registry"
	"github.com/halter/halter/registry/internal/bundlefile"
	"github.com/halter/halter/registry/internal/cosign"
	"github.com/halter/halter/registry/internal/images"
	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/wasmartifact"
)

// fuzzKey is the same in every worker process, so that signed seeds stay valid there.
var fuzzKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// failed reports whether there is an error, and checks that a terminal can show it.
func failed(t *testing.T, err error) bool {
	if err != nil && strings.ContainsFunc(err.Error(), unicode.IsControl) {
		t.Fatalf("the error has a control character: %q", err)
	}
	return err != nil
}

func FuzzReference(f *testing.F) {
	f.Add("oci://Index.Docker.io/text:1")
	f.Add("[::1]:5000/a/b@" + registry.Digest(nil))
	f.Fuzz(func(t *testing.T, text string) {
		r, err := registry.ParseReference(text)
		if failed(t, err) {
			return
		}
		equal(t, ok(registry.ParseReference(r.String()))(t), r)
		// The repository that trust is matched against is the one that is asked.
		u := ok(url.Parse("https://" + r.Repository()))(t).JoinPath()
		equal(t, u.Host+u.Path, r.Repository())
	})
}

func FuzzPublicKey(f *testing.F) {
	f.Add(newKey(f).Public().PEM())
	f.Add(append(armour("EC PARAMETERS", nil), keyOf(f, fuzzKey).Public().PEM()...))
	f.Fuzz(func(t *testing.T, file []byte) {
		if key, err := registry.ParsePublicKey(file); !failed(t, err) {
			equal(t, ok(registry.ParsePublicKey(key.PEM()))(t).Fingerprint(), key.Fingerprint())
		}
	})
}

func FuzzSignature(f *testing.F) {
	s, key, signed, other := newSigstore(f), keyOf(f, fuzzKey), registry.Digest([]byte("signed")), registry.Digest([]byte("other"))
	trusted := append(s.trust(logged|stamped), signers(key)...)
	payload, annotations, err := cosign.NewLegacy(fuzzKey, "origin.test/text", signed)
	must(f, err)
	const prefix = "dev.sigstore.cosign/"
	for _, seed := range []registry.Signature{ok(key.Sign(signed))(f), {Payload: payload, Annotations: annotations},
		s.sign(registry.SigstoreFormat, signed, cosign.Statement(signed), logged|stamped, 0), s.sign(registry.LegacyFormat, signed, nil, logged|stamped, 0)} {
		a := seed.Annotations
		f.Add(seed.Payload, a["dev.cosignproject.cosign/signature"], a[prefix+"certificate"], a[prefix+"bundle"], a[prefix+"rfc3161timestamp"])
		f.Add(bytes.ReplaceAll(seed.Payload, []byte(signed), []byte(other)), a["dev.cosignproject.cosign/signature"], a[prefix+"certificate"], a[prefix+"bundle"], "")
	}
	f.Fuzz(func(t *testing.T, payload []byte, signature, certificate, entry, stamp string) {
		for _, format := range formats {
			signatures := []registry.Signature{{Format: format, Payload: payload, Annotations: map[string]string{"dev.cosignproject.cosign/signature": signature,
				prefix + "certificate": certificate, prefix + "bundle": entry, prefix + "rfc3161timestamp": stamp}}}
			failed(t, failure(registry.Verify(signed, signatures, trusted)))
			equal(t, failed(t, failure(registry.Verify(other, signatures, trusted))), true)
		}
	})
}

func FuzzPackage(f *testing.F) {
	manifest, _ := wasmartifact.Pack([]byte(emptyModule), []byte("{}"), nil, nil)
	f.Add(manifest, []byte(emptyModule))
	f.Add(oci.JSON(oci.NewIndex(oci.Describe(oci.ManifestType, manifest))), []byte("{}"))
	image := oci.JSON(oci.Manifest{SchemaVersion: 2, Config: new(oci.Describe(oci.ConfigType, nil)), Layers: []oci.Descriptor{oci.Describe(oci.LayerType, nil)}})
	for _, compression := range []string{"", "+gzip", "+zstd"} {
		f.Add(image, compress(f, compression, tarOf(f, file{".wh.plugin.wasm", ""}, file{"plugin.wasm", emptyModule})))
	}
	f.Fuzz(func(t *testing.T, root, layer []byte) {
		g, err := oci.Walk(root, func(string) ([]byte, error) { return manifest, nil })
		if failed(t, err) {
			return
		}
		blobs := map[string][]byte{}
		for _, d := range g.Blobs {
			must(t, oci.CheckDigest(d.Digest))
			blobs[d.Digest] = layer
		}
		if module, metadata, err := wasmartifact.Unpack(g, blobs); !failed(t, err) {
			equal(t, len(module)+len(metadata) > 0, true)
		}
	})
}

func FuzzBundleFile(f *testing.F) {
	blob := []byte("content")
	sizes, fingerprint := map[string]int64{oci.Digest(blob): int64(len(blob))}, keyOf(f, fuzzKey).Public().Fingerprint()
	var genuine bytes.Buffer
	must(f, bundlefile.Write(&genuine, fuzzKey, fingerprint, []byte("{}"), sizes, oci.Memory(map[string][]byte{oci.Digest(blob): blob})))
	f.Add(genuine.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := bundlefile.Open(bytes.NewReader(data), int64(len(data)), map[string]crypto.PublicKey{fingerprint: fuzzKey.Public()})
		if err == nil {
			err = file.Check(sizes)
		}
		equal(t, failed(t, err), !bytes.Equal(data, genuine.Bytes()))
	})
}

func FuzzSavedImage(f *testing.F) {
	archive, _ := saved(f, "content")
	f.Add(archive)
	f.Add(tarOf(f, file{"manifest.json", "-> list"}, file{"list", `[{"Config":"c"}]`}, file{"c", string(imageConfig("linux/amd64"))}))
	spool := ok(os.Create(f.TempDir() + "/spool"))(f)
	defer spool.Close()
	f.Fuzz(func(t *testing.T, archive []byte) {
		// A sparse entry can claim gigabytes, and the spool would take them.
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		image, err := images.FromArchive(ctx, bytes.NewReader(archive), spool, func(string) bool { return true }, oci.Platform{})
		var again bytes.Buffer
		if failed(t, err) || failed(t, image.WriteArchive(&again, nil)) {
			return
		}
		files := untar(t, &again)
		equal(t, oci.Digest([]byte(files[0].content)), image.Manifest.Config.Digest)
		equal(t, files[len(files)-1].name, "manifest.json")
	})
}

func FuzzHandler(f *testing.F) {
	dir := f.TempDir()
	handler := ok(registry.Handler(dir + "/data"))(f)
	index := oci.JSON(oci.NewIndex())
	f.Add("PUT", "/v2/a/manifests/1", "", index)
	f.Add("POST", "/v2/a/b/blobs/uploads/", "digest="+oci.Digest(index), index)
	f.Add("GET", "/v2/a/tags/list", "n=1&last=0", index)
	f.Add("GET", "/v2/a/referrers/"+oci.Digest(index), "artifactType=x", index)
	f.Add("DELETE", "/v2/a/manifests/"+oci.Digest(index), "", index)
	f.Fuzz(func(t *testing.T, method, path, query string, body []byte) {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, &http.Request{Method: method, Host: "localhost", URL: &url.URL{Path: path, RawQuery: query}, Body: io.NopCloser(bytes.NewReader(body))})
		if reply.Code >= 500 {
			t.Fatalf("got %d %s", reply.Code, reply.Body)
		}
		equal(t, len(ok(os.ReadDir(dir))(t)), 1)
	})
}
