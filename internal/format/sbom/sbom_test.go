package sbom_test

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/internal/test/cyclonedx"
	"github.com/halter/halter/internal/test/testenv"
)

func sample() *sbom.Document {
	hash := "sha256:" + strings.Repeat("ab", 32)
	return &sbom.Document{
		Name: "text", Version: "1.0.0", Incomplete: true,
		Origin: sbom.Origin{Repository: "https://git.example.com/acme/text", Commit: "0123abcd", License: "MIT", Author: "Acme <tools@example.com>"},
		Components: []sbom.Component{
			{Ecosystem: sbom.Rust, Name: "serde", Version: "1.0.0+spec", License: "(MIT OR Apache-2.0) AND Unicode-3.0", Integrity: hash},
			{Ecosystem: sbom.Go, Name: "example.com/local"},
			{Ecosystem: sbom.NPM, Name: "@acme/a", Version: "2.0.0", Integrity: "sha512-" + strings.Repeat("A", 86) + "=="},
			{Ecosystem: sbom.Image, Name: "registry.example.com/tools/box", Version: hash},
			{Ecosystem: sbom.Python, Name: "b", Version: "1!2", License: "BSD License, see the file"},
		},
		Runtime: []sbom.Component{{Ecosystem: sbom.NPM, Name: "@acme/a", Version: "2.0.0"}},
	}
}

func TestADocumentPassesTheSchemaAndKeepsItsBytes(t *testing.T) {
	d := sample()
	d.Components = append(d.Components, sbom.Component{Ecosystem: sbom.NPM, Name: "@acme/a", Version: "2.0.0"})
	slices.Reverse(d.Components)
	data, err := d.Marshal()
	testenv.Must(t, err)
	cyclonedx.Validate(t, string(data))
	read, err := sbom.Parse(data)
	if testenv.Must(t, err); !reflect.DeepEqual(read, sample()) {
		t.Errorf("got %+v, want %+v", read, sample())
	}
	// If this fails, as after an upgrade of a library, users' locks no longer match the packages that sync builds.
	if sum := fmt.Sprintf("%.8x", sha256.Sum256(data)); sum != "0272be3ac6fcef06" {
		t.Errorf("the bytes have changed, to the hash %s:\n%s", sum, data)
	}
}

func TestAnAddressHasNoCredentialAndNoPathOfThisMachine(t *testing.T) {
	const want = "https://git.example.com/acme/text"
	for remote, want := range map[string]string{
		want + "/": want, "git+" + want + ".git#main": want, want + "?token=secret": want,
		"https://ci:secret@git.example.com/acme/text.git": want, "https://secret@git.example.com/acme/text": want,
		"git@git.example.com:acme/text.git": want, "ssh://git@git.example.com:2222/acme/text.git": want,
		"https://ci:123/secret@git.example.com/acme/text": "", "https://ci:123/@git.example.com/acme/text": "", "https://secret#1@git.example.com/a": "",
		"ci.bot:secret@git.example.com:acme/text": "", "ext::ssh -i secret": "",
		"/home/ada/text": "", "../text": "", "file:///home/ada/text": "", `C:\Users\ada\text`: "", "C:/Users/ada": "", "": "",
	} {
		if got := sbom.Address(remote); got != want {
			t.Errorf("%s gives %q, want %q", remote, got, want)
		}
	}
}

func TestWhatIsNoSBOMIsRefused(t *testing.T) {
	for text, why := range map[string]string{
		"<bom/>": "damaged", `{"spdxVersion": "SPDX-2.3"}`: "not in the CycloneDX format",
		`{"components": [` + strings.Repeat("{},", 100_001) + `{}]}`: "over the limit", `{"components": [` + strings.Repeat("null,", 1_000_000) + `{}]}`: "over the limit",
	} {
		if _, err := sbom.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%.30s gives %v, want %q", text, err, why)
		}
	}
}

func FuzzReading(f *testing.F) {
	data, err := sample().Marshal()
	testenv.Must(f, err)
	f.Add(data)
	f.Add([]byte("git@git.example.com:acme/text.git"))
	f.Add([]byte("\x30\x77\xaf\x0c\x92\x74\x08\x02\x41\xe1\xc1\x07\xe6\xd6\x18\xe6path\tp\ndep\ta\tv1\th1:AA==\n" +
		"\xf9\x32\x43\x31\x86\x18\x20\x72\x00\x82\x42\x10\x41\x16\xd8\xf2\x09producers\x02\x08language\x01\x02Go\x03go1"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = sbom.Parse(data)
		if _, err := (&sbom.Document{Components: sbom.GoModules(data)}).Marshal(); err != nil {
			t.Error(err)
		}
		if address := sbom.Address(string(data)); strings.ContainsAny(address, "@?#") {
			t.Errorf("%q gives %q", data, address)
		}
	})
}
