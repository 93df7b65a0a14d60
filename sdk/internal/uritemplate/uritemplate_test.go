package uritemplate

import (
	"maps"
	"regexp"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		template, uri string
		want          map[string]string
	}{
		{"notes://{folder}/{+path}", "notes://a/b/c?d", map[string]string{"folder": "a", "path": "b/c?d"}},
		{"x://{name}.{ext}", "x://a.tar.gz", map[string]string{"name": "a.tar", "ext": "gz"}},
		{"x://{name}", "x://100%-a%2Fb%20", map[string]string{"name": "100%-a/b "}},
		{"x://fixed", "x://fixed", map[string]string{}},
		{"x://fixed", "x://fixed/more", nil},
		{"x://{name}", "x://a/b", nil},
		{"x://{name}", "x://", nil},
		{"x://{name}", "x://" + strings.Repeat("a", maxURI), nil},
		{"{+a}a{+b}a{+c}a{+d}a{+e}b", strings.Repeat("a", maxURI), nil}, // would never end with backtracking
	} {
		template, err := Parse(c.template)
		if got, ok := template.Match(c.uri); err != nil || ok != (c.want != nil) || !maps.Equal(got, c.want) {
			t.Errorf("%s on %.40s gave %v, %v", c.template, c.uri, got, err)
		}
	}
}

func TestUnsupportedTemplates(t *testing.T) {
	for text, want := range map[string]string{"x://{a": "not closed", "x://{}": "not supported", "x://{?q}": "use {name}", "x://{a*}": "not supported", "{a}{+a}": "twice"} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func FuzzMatchesAsARegexpDoes(f *testing.F) {
	f.Add("x://{a}/{+b}.{c}", "x://1/2/3.4.%35")
	f.Add("{a}{b}", "abc")
	f.Fuzz(func(t *testing.T, text, uri string) {
		template, err := Parse(text)
		if err != nil {
			return
		}
		got, ok := template.Match(uri)
		if len(text+uri) > 200 || strings.ContainsFunc(text+uri, func(r rune) bool { return r > '~' }) {
			return
		}
		pattern := []string{"(?s)^", regexp.QuoteMeta(template.prefix)}
		for _, v := range template.variables {
			pattern = append(pattern, map[bool]string{false: "([^/?#]+)", true: "(.+)"}[v.reserved], regexp.QuoteMeta(v.suffix))
		}
		groups, want := regexp.MustCompile(strings.Join(pattern, "")+"$").FindStringSubmatch(uri), map[string]string{}
		for i := 1; i < len(groups); i++ {
			want[template.variables[i-1].name] = unescape(groups[i])
		}
		if ok != (groups != nil) || !maps.Equal(got, want) {
			t.Fatalf("%s on %s gave %v, want %v", text, uri, got, want)
		}
	})
}
