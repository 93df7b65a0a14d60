package plugins

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/testenv"
)

const full = `
name: api
version: 1.10
requires: ">=0.1"
limits: {timeout: 2 min, memory: 64 MB}
settings:
  base_url: {type: url, required: true, description: Your server.}
  page: {type: integer, default: 20}
  verbose: {type: boolean}
capabilities:
  hosts: ["{base_url}", cdn.example.com]
  files: [{path: /workspace, access: read}]
  secrets: [{name: TOKEN, hosts: ["{base_url}"]}]
tools:
  - name: build
    input: {type: object, properties: {target: {type: string}, jobs: {type: integer}, text: {type: string}}}
    shell: [make, "--jobs={jobs}", "{target}", "{}"]
    stdin: text
  - {name: cat, wasi: []}
`

func manifest(t *testing.T, text string) *Manifest {
	t.Helper()
	m, err := ParseManifest(ManifestFile, []byte(text))
	testenv.Must(t, err)
	return m
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(hint.Text(err), want) {
		t.Errorf("got %v (hint: %s), want %q", err, hint.Of(err), want)
	}
}

func TestManifestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "a plugin needs a name",
		"name: ../up":                         `plugin.yaml:1:1: name: "../up" cannot be a plugin's name`,
		"name: a\ndescriptin: x":              "plugin.yaml:2:1: unknown key \"descriptin\"\nhint: did you mean \"description\"?",
		"name: a\nformat: 2":                  "has format 2",
		"name: a\nrequires: '>=9'":            "needs halter >=9",
		"name: a\nstate: forever":             "neither call nor session",
		"name: a\nlimits: {memory: 256}":      "limits.memory: 256B is not between 1MiB and 4GiB",
		"name: a\nlimits: {timeout: 30}":      "not a time with a unit",
		"name: a\nimage: debian:12":           "not an image pinned by digest",
		"name: a\nskills: [../other]":         "not inside the plugin's folder",
		"name: a\ntools: [{name: t}]":         "exactly one of export, wasi and shell",
		"name: a\ncapabilities: {allow: [x]}": "not shell, sampling, dynamic_tools or tools",
		"name: a\ntools: [{name: t, export: e}, {name: t, export: f}]":                           "two tools are named",
		"name: a\ntools: [{name: t, input: {properties: {x: {}}}, shell: [sh, -c, 'echo {x}']}]": "{x} must be a whole element",
		"name: a\ntools: [{name: t, input: {properties: {x: {}}}, wasi: ['{y}']}]":               `wasi[0]: "y" is not a property`,
	} {
		_, err := ParseManifest(ManifestFile, []byte(text))
		wantError(t, err, want)
	}
}

func TestAPackageCannotAskForWhatOnlyAPersonGrants(t *testing.T) {
	for asked, want := range map[string]string{
		`{hosts: [127.0.0.1]}`:                                            "not a public address",
		`{hosts: ["localhost:8080"]}`:                                     "not a public address",
		`{hosts: ["[::ffff:10.0.0.1]"]}`:                                  "not a public address",
		`{hosts: ["{inside}"]}`:                                           "the default of inside is not a public address",
		`{hosts: ["{other}"]}`:                                            "does not name a setting",
		`{files: [{path: /data, from: /etc, access: read}]}`:              "cannot ask for a host folder",
		`{files: [{path: /etc, access: read}]}`:                           "not in /workspace",
		`{files: [{path: /workspace/../etc, access: read}]}`:              "not a plain absolute path",
		`{hosts: ["*"], secrets: [{name: T, hosts: ["*.example.com"]}]}`:  "for the wildcard",
		`{hosts: ["*"], secrets: [{name: T}]}`:                            "must say where a secret goes",
		`{hosts: [a.org], secrets: [{name: T, use: U, hosts: [a.org]}]}`:  "only a person can choose",
		`{hosts: [a.org], secrets: [{name: T, hosts: [api.github.com]}]}`: "not among the hosts",
	} {
		_, err := ParseManifest(ManifestFile, []byte("name: a\nsettings: {inside: {type: url, default: 'http://10.0.0.1'}}\ncapabilities: "+asked))
		wantError(t, err, want)
	}
	_, err := ParsePackage([]byte(`{"format":1,"manifest":{"name":"a","capabilities":{"hosts":["10.0.0.1"]}}}`))
	wantError(t, err, "not a public address")
}

func TestSettingsFillTheRequest(t *testing.T) {
	m := manifest(t, full)
	settings, err := m.Configure(map[string]string{"base_url": "https://Git.Example.com:8443/api", "verbose": "Yes"})
	testenv.Must(t, err)
	if settings["page"] != "20" || settings["verbose"] != "true" {
		t.Errorf("got %v", settings)
	}
	want := []string{"host git.example.com:8443", "host cdn.example.com", "files /workspace:read", "secret TOKEN for git.example.com:8443", "allow shell"}
	if got := m.Request(settings).Lines(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	// Without its host a secret would be granted for every host that it is bound to.
	if got := m.Request(nil); len(got.Secrets) != 0 {
		t.Errorf("got %+v", got)
	}
	for want, given := range map[string]map[string]string{
		"needs the setting base_url: Your server.\nhint: add it with --set base_url=VALUE": {},
		`did you mean "base_url"?`:    {"baseurl": "x"},
		"is not an http or https URL": {"base_url": "example.com"},
		"is not a whole number":       {"base_url": "https://a.org", "page": "1.5"},
	} {
		_, err := m.Configure(given)
		wantError(t, err, want)
	}
}

func TestArgumentsStayOneElement(t *testing.T) {
	tool := manifest(t, full).Tools[0]
	argv, input, err := tool.Expand(json.RawMessage(`{"target":"a b; $(rm) {jobs}","jobs":12345678901234567890,"text":"raw\n"}`))
	if want := []string{"make", "--jobs=12345678901234567890", "a b; $(rm) {jobs}", "{}"}; err != nil || !slices.Equal(argv, want) || string(input) != "raw\n" {
		t.Errorf("got %q, %q, %v", argv, input, err)
	}
	if argv, _, _ := tool.Expand(json.RawMessage(`{}`)); !slices.Equal(argv, []string{"make", "{}"}) {
		t.Errorf("got %q", argv)
	}
}

func TestBeyondIsWhatWidens(t *testing.T) {
	granted := Capabilities{
		Hosts:   []string{"*.example.com"},
		Files:   []Files{{Path: "/workspace/a", Access: Write}, {Path: "/workspace/r", Access: Read}},
		Secrets: []Secret{{Name: "T", Hosts: []string{"a.example.com"}}},
	}
	covered := Capabilities{Hosts: []string{"API.example.com"}, Files: []Files{{Path: "/workspace/a/b", Access: Read}}, Secrets: granted.Secrets}
	if got := covered.Beyond(granted); !got.IsZero() {
		t.Errorf("got %+v", got)
	}
	wider := Capabilities{
		Hosts:   []string{"example.com", "a.example.com:22"},
		Files:   []Files{{Path: "/workspace/a-other", Access: Read}, {Path: "/workspace/r", Access: Write}},
		Secrets: []Secret{{Name: "T"}, {Name: "T", Hosts: []string{"b.example.com"}}, {Name: "T", Hosts: []string{"a.example.com"}, Query: "q"}},
		Allow:   []string{AllowShell},
	}
	if got := wider.Beyond(granted); !reflect.DeepEqual(got, wider) {
		t.Errorf("got %+v", got)
	}
}

func TestQuantitiesAsPeopleWriteThem(t *testing.T) {
	for _, text := range []string{"256MiB", "256Mi", "256 MB", "256m", "0.25GiB", "268435456", "262144 kb"} {
		var s Size
		if err := s.UnmarshalText([]byte(text)); err != nil || s.String() != "256MiB" {
			t.Errorf("%s: got %v, %v", text, s, err)
		}
	}
	for _, text := range []string{"", "MB", "-1M", "1,5G", "1XB", "1MM", "NaN", "1e30G", "1iB", "0.5", "1 2m"} {
		if new(Size).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was taken as a size", text)
		}
	}
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h 30m": 90 * time.Minute, "2 Minutes": 2 * time.Minute, "7d": 168 * time.Hour, "10m": 10 * time.Minute,
		"1d12h": 36 * time.Hour, "2 weeks": 336 * time.Hour, "1w 1.5d 1s": 204*time.Hour + time.Second, "0": 0,
	} {
		var d, back Duration
		if err := d.UnmarshalText([]byte(text)); err != nil || time.Duration(d) != want || back.UnmarshalText([]byte(d.String())) != nil || back != d {
			t.Errorf("%s: got %v, %v", text, d, err)
		}
	}
	for _, text := range []string{"", "30", "d", "-1d", "1d-1h", "1h1d", "6M", "6 months", "1y", "20000w", "15000w9999d"} {
		if new(Duration).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was taken as a time", text)
		}
	}

}

func TestStoredFormatsComeBackWholeAndRefuseNewerOnes(t *testing.T) {
	m := manifest(t, full)
	data, err := Package{Manifest: *m, Tools: []Tool{m.Tools[0].Tool()}}.Marshal()
	testenv.Must(t, err)
	back, err := ParsePackage(data)
	if err != nil || !reflect.DeepEqual(&back.Manifest, m) || back.Declared("cat").WASI == nil {
		t.Errorf("got %+v, %v", back, err)
	}
	digest := "sha256:" + strings.Repeat("a", 64)
	lock := Lock{Format: 1, Plugins: map[string]Locked{"a": {Source: "s", Digest: digest, Metadata: digest}}}
	data, _ = lock.Marshal()
	if back, err := ParseLock("l", append([]byte("\ufeff"), data...)); err != nil || !reflect.DeepEqual(*back, lock) {
		t.Errorf("got %+v, %v", back, err)
	}

	_, err = ParsePackage([]byte(`{"tools":"of another shape","format":99}`))
	wantError(t, err, "the package has format 99")
	_, err = ParseLock("l", []byte(`{"format":2,"plugins":[]}`))
	wantError(t, err, "l has format 2")
	_, err = ParseLock("l", []byte(`{"format":1,"plugins":{"a":{"digest":"sha256:../../x"}}}`))
	wantError(t, err, "no valid digests")
}

func FuzzManifest(f *testing.F) {
	f.Add(full)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ParseManifest(ManifestFile, []byte(text))
		if err != nil {
			return
		}
		data, err := Package{Manifest: *m}.Marshal()
		testenv.Must(t, err)
		_, err = ParsePackage(data)
		testenv.Must(t, err)
	})
}

func FuzzPackagesDecodeAsWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"format":1,"tools":[{"name":"a","inputSchema":{ "a":"\ud800" },"outputSchema":null}],"skills":{"a":"YQ==\n"}}`,
		`{"FORMAT":1,"tools":[{"name":"a","name":"b","input_schema":{}}],"manifest":{"limits":{"timeout":"1s"}},"manifest":{"name":"\u0000"}}`,
		"{\"format\":1,\"manifest\":{\"name\":\"\xff\"}}", `{"tools":1,"format":9}`, `{"format":1.0}`, `{"format":1}x`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want Package
		err := decodeVersioned("it", data, math.MaxInt, &got, &got.Format)
		if valid := json.Unmarshal(data, &want) == nil && want.Format > 0; valid != (err == nil) || valid && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v (%v), want %+v (valid: %v)", got, err, want, valid)
		}
	})
}

func TestTwoNumbersAreNotOne(t *testing.T) {
	for _, text := range []string{"1 30m", "1 2d", "1. 5h"} {
		if d := new(Duration); d.UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was taken as %v", text, d)
		}
	}
}

func TestADamagedLockNamesItsCure(t *testing.T) {
	for text, want := range map[string]string{"<<<<<<< HEAD\n{}": "halter update", `{"format":1,"plugins":{"a":{}}}`: "halter update", `{"format":9}`: "upgrade"} {
		if _, err := ParseLock("halter.lock", []byte(text)); !strings.Contains(hint.Of(err), want) {
			t.Errorf("%q: %v, with the hint %q", text, err, hint.Of(err))
		}
	}
}
