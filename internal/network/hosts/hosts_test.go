package hosts

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/testenv"
)

func pattern(t *testing.T, s string) Pattern {
	t.Helper()
	p, err := Parse(s)
	testenv.Must(t, err)
	return p
}

var spellings = map[string]string{
	"Example.ORG.":         "example.org",
	" example.org:8443\r":  "example.org:8443", //nolint:gocritic // as it is pasted
	"*.Example.org":        "*.example.org",
	"*":                    "*",
	"*:8080":               "*:8080",
	"bücher.example":       "xn--bcher-kva.example",
	"my_service":           "my_service",
	"::1":                  "[::1]",
	"[0:0::1]:81":          "[::1]:81",
	"[::ffff:10.0.0.1]:81": "10.0.0.1:81",
	"１２７。０。０。１":            "127.0.0.1",
}

func TestEverySpellingHasOneCanonicalForm(t *testing.T) {
	for in, want := range spellings {
		if got := pattern(t, in).String(); got != want {
			t.Errorf("Parse(%q) = %s, want %s", in, got, want)
		}
	}
}

func TestAmbiguousPatternsAreRefusedWithAHint(t *testing.T) {
	for _, in := range []string{
		"", ".", "a..b", "a.b..", "a b", "a.org\x00.b.org", "a.org:", "a.org:0", "a.org:65536", "a.org:+80", "*a.org", "a.*.org",
		"*.", "**", "*.10.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "1.0x1", "[a.org]", "[10.0.0.1]", "[::1",
		"[fe80::1%eth0]", "10.0.0.0/8", "\xff.org", strings.Repeat("a", 64), strings.Repeat("a.", 2000),
	} {
		if p, err := Parse(in); err == nil || hint.Of(err) == "" {
			t.Errorf("Parse(%q) = %v, %v; want an error with a hint", in, p, err)
		}
	}
}

func TestAURLIsAnsweredWithThePatternMeant(t *testing.T) {
	for in, want := range map[string]string{
		"https://API.example.org/v1":    "api.example.org",
		"http://me:hunter2@[::1]:8080/": "[::1]:8080",
		"example.org/path":              "example.org",
		"https://*.example.org:443":     "*.example.org",
	} {
		if _, err := Parse(in); err == nil || hint.Of(err) != "write it as "+want || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q): %v, hint %q; want the hint %q", in, err, hint.Of(err), want)
		}
	}
}

func TestForURL(t *testing.T) {
	for in, want := range map[string]string{
		"https://Example.org./x": "example.org", "http://example.org:443": "example.org", "http://[::1]:81": "[::1]:81",
		"https://good.org@other.org/": "other.org", "ftp://example.org": "", "example.org": "", "https://*.org": "", "https://": "",
	} {
		if p, err := ForURL(in); p.String() != want || (err != nil) != (want == "") {
			t.Errorf("ForURL(%q) = %q, %v; want %q", in, p, err, want)
		}
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, host string
		port          int
		want          bool
	}{
		{"a.org", "A.org.", 443, true}, {"a.org", "a.org", 80, true}, {"a.org", "a.org", 22, false}, {"a.org", "a.org", 0, false},
		{"a.org:22", "a.org", 443, false}, {"a.org", "x.a.org", 443, false}, {"a.org", "a.org\x00", 443, false},
		{"*.a.org", "x.y.a.org", 443, true}, {"*.a.org", "a.org", 443, false}, {"*.a.org", "xa.org", 443, false},
		{"*.a.org", "b.org/.a.org", 443, false}, {"[::1]:81", "[::1]", 81, true}, {"10.0.0.1", "::ffff:10.0.0.1", 80, true},
		{"*", "a.org", 443, true}, {"*", "a.org", 8080, false}, {"*", "8.8.8.8", 80, true}, {"*", "10.0.0.1", 80, false},
		{"*", "LOCALHOST.", 80, false}, {"*", "x.localhost", 80, false}, {"*", "", 80, false},
	} {
		if got := pattern(t, c.pattern).Match(c.host, c.port); got != c.want {
			t.Errorf("%s matches %q at %d: %v", c.pattern, c.host, c.port, got)
		}
	}
	if (Pattern{}).Match("", 80) || (Pattern{}).Match("a.org", 80) {
		t.Error("the zero pattern matches")
	}
}

func TestCoversAgreesWithMatch(t *testing.T) {
	var patterns []Pattern
	for _, host := range []string{"*", "*.org", "*.a.org", "a.org", "x.a.org", "*.localhost", "localhost", "10.0.0.1", "8.8.8.8"} {
		for _, port := range []string{"", ":443", ":81"} {
			patterns = append(patterns, pattern(t, host+port))
		}
	}
	for _, p := range patterns {
		for _, q := range patterns {
			want := true
			for _, host := range []string{"b.com", "a.org", "b.org", "x.a.org", "y.a.org", "localhost", "x.localhost", "10.0.0.1", "8.8.8.8"} {
				for _, port := range []int{80, 81, 443} {
					want = want && (p.Match(host, port) || !q.Match(host, port))
				}
			}
			if p.Covers(q) != want {
				t.Errorf("%s covers %s: want %v", p, q, want)
			}
		}
	}
}

func TestOnlyInternetAddressesArePublic(t *testing.T) {
	for want, list := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808",
		false: "0.0.0.0 0.1.2.3 127.0.0.2 10.1.1.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 :: ::1 " +
			"fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1",
	} {
		for s := range strings.FieldsSeq(list) {
			if PublicAddr(netip.MustParseAddr(s)) != want || pattern(t, s).Public() != want {
				t.Errorf("%s is public: want %v", s, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for s := range spellings {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		p, err := Parse(s)
		if err != nil {
			return
		}
		if again := pattern(t, p.String()); again != p || !p.Covers(p) {
			t.Fatalf("%q reads as %#v, and its own form as %#v", s, p, again)
		}
		if !p.Wildcard() {
			if viaURL, err := ForURL("https://" + p.String()); err != nil || !viaURL.Covers(p) {
				t.Fatalf("%s in a URL reads as %s, %v", p, viaURL, err)
			}
		}
	})
}

func TestCoverNeedsAGrantForEachWantedPattern(t *testing.T) {
	granted := []string{"*.example.com", "db.test:5432", "{base_url}"}
	for wanted, want := range map[string]bool{
		"": true, "API.example.com db.test:5432": true, "{base_url}": true,
		"api.example.com other.test": false, "db.test": false, "*": false, "{other}": false,
	} {
		if got := Cover(granted, strings.Fields(wanted)...); got != want {
			t.Errorf("%q: got %t", wanted, got)
		}
	}
}
