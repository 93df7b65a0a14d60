package registry_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/halter/halter/registry"
)

func armour(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func keyOf(t testing.TB, private any) *registry.Key {
	return ok(registry.ParseKey(armour("PRIVATE KEY", ok(x509.MarshalPKCS8PrivateKey(private))(t)), nil))(t)
}

func TestKeyFilesAreReadAsPeopleSaveThem(t *testing.T) {
	private := ok(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	public := keyOf(t, private).Public()
	fromOpenSSL := slices.Concat(armour("EC PARAMETERS", []byte{6}), armour("EC PRIVATE KEY", ok(x509.MarshalECPrivateKey(private))(t)))
	for _, save := range []func(string) string{
		strings.TrimSpace,
		func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		func(s string) string { return "# The release key\n  " + strings.ReplaceAll(s, "\n", "\n  ") },
		func(s string) string {
			return string(ok(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+s))))(t))
		},
	} {
		equal(t, ok(registry.ParsePublicKey([]byte(save(string(public.PEM())))))(t).Fingerprint(), public.Fingerprint())
		equal(t, ok(registry.ParseKey([]byte(save(string(fromOpenSSL))), nil))(t).Public().Fingerprint(), public.Fingerprint())
	}
}

func TestAPasswordIsAskedForOnlyWhenItIsNeeded(t *testing.T) {
	t.Parallel()
	key := newKey(t)
	wrong := func() ([]byte, error) { return []byte("wrong"), nil }
	equal(t, ok(registry.ParseKey(ok(key.PEM(nil))(t), wrong))(t).Public().Fingerprint(), key.Public().Fingerprint())
	file := ok(key.PEM([]byte(password)))(t)
	refused(t, failure(registry.ParseKey(file, nil)), "needs a password")
	refused(t, failure(registry.ParseKey(file, wrong)), "does not open")

	// The file names the cost of opening it.
	block, _ := pem.Decode(file)
	costly := regexp.MustCompile(`"N":\d+`).ReplaceAll(block.Bytes, []byte(`"N":524288`))
	refused(t, failure(registry.ParseKey(armour(block.Type, costly), givePassword)), "damaged")
}

func TestTheWrongFileIsNamed(t *testing.T) {
	public, weak := newKey(t).Public().PEM(), ok(ecdsa.GenerateKey(elliptic.P224(), rand.Reader))(t)
	for why, file := range map[string][]byte{
		"no key in PEM":         nil,
		"keep the .key file":    armour("ENCRYPTED SIGSTORE PRIVATE KEY", []byte("{}")),
		"public key is damaged": armour("PUBLIC KEY", []byte("x")),
		"more than one key":     slices.Concat(public, newKey(t).Public().PEM()),
		"is not ECDSA (P-256":   armour("PUBLIC KEY", ok(x509.MarshalPKIXPublicKey(weak.Public()))(t)),
		"limit of 1 MiB":        bytes.Repeat(public, 10_000),
	} {
		refused(t, failure(registry.ParsePublicKey(file)), why)
	}
	refused(t, failure(registry.ParseKey(public, nil)), "not a private key", ".key file")
}
