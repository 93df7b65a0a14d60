package pypi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/pypiindex"
	"github.com/halter/halter/internal/test/testenv"
)

// clientWith returns a client whose only settings are some variables and some files of the user, as pairs of a name
// and a value. A name with a dot is that of a file.
func clientWith(t *testing.T, pairs ...string) (*Client, error) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PIP_") || strings.HasPrefix(name, "UV_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	for name, value := range map[string]string{"HOME": home, "XDG_CONFIG_HOME": home, "NETRC": "", "REQUESTS_CA_BUNDLE": ""} {
		t.Setenv(name, value)
	}
	for j := 0; j < len(pairs); j += 2 {
		if file := filepath.Join(home, pairs[j]); strings.Contains(pairs[j], ".") {
			testenv.Must(t, os.MkdirAll(filepath.Dir(file), 0o700))
			testenv.Must(t, os.WriteFile(file, []byte(pairs[j+1]), 0o600))
		} else {
			t.Setenv(pairs[j], pairs[j+1])
		}
	}
	return NewClient(nil)
}

func TestSpecs(t *testing.T) {
	for text, want := range map[string]string{
		"mcp-server-git": "mcp-server-git", "Awslabs.Core_MCP@latest": "awslabs-core-mcp", "a@1.2.post1": "a@1.2.post1", "a==1.*": "a@1.*",
		"a[Z, b_c]@2": "a[b-c,z]@2", "a>=1,<2": "a>=1,<2", "a@~=1.2": "a~=1.2", "a==1,!=2": "a==1,!=2",
		"": "", "-r": "", "a@": "", "../a": "", "a --pre": "", "a@https://example.com/a.whl": "", "a[]": "", "a\n": "", strings.Repeat("a", 257): "",
	} {
		if spec, err := ParseSpec(text); spec.String() != want || (hint.Of(err) == "") != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", text, spec, err, want)
		}
	}
}

func TestSettingsNameTheIndexes(t *testing.T) {
	const pipConf = "\ufeff[global]\r\n; a comment\r\nindex-url: https://global.example/simple\r\nextra_index_url =\r\n  https://one.example\r\n  https://two.example/\r\n"
	const uvToml = "[[index]]\nname = 'my-team'\nurl = 'https://team.example/x'\n[[index]]\nurl = 'https://gpu.example'\nexplicit = true\n[[index]]\nurl = 'https://uv.example'\ndefault = true\n"
	for want, pairs := range map[string][]string{
		"[https://one.example/ https://two.example/ https://global.example/simple/]": {"pip/pip.conf", pipConf},
		"[https://one.example/ https://two.example/ https://install.example/]":       {".pip/pip.conf", pipConf + "[install]\nindex-url=https://install.example"},
		"[https://me:p%40ss@team.example/x/ https://uv.example/]":                    {"uv/uv.toml", uvToml, "UV_INDEX_MY_TEAM_USERNAME", "me", "UV_INDEX_MY_TEAM_PASSWORD", "p@ss"},
		"[https://team.example/x/ http://variable.example/]":                         {"uv/uv.toml", uvToml, "PIP_INDEX_URL", "http://variable.example"},
		"[https://a.example/ https://b.example/]":                                    {"UV_INDEX", "a=https://a.example", "UV_DEFAULT_INDEX", "https://b.example", "PIP_INDEX_URL", "https://c.example"},
		"pip's variables is not an http or https URL":                                {"PIP_INDEX_URL", "file:///wheels"},
		"no-index is set in":                   {"pip/pip.conf", "[global]\nno-index = true"},
		"cannot read the settings in":          {"uv/uv.toml", "index = ["},
		"which is neither a date nor an age":   {"UV_EXCLUDE_NEWER", "soon"},
		"holds no certificate in PEM form":     {"PIP_CERT", os.DevNull},
		"[" + PublicIndex() + "]":              {"uv/uv.toml", uvToml, "UV_NO_CONFIG", "1", "PIP_CONFIG_FILE", os.DevNull},
		"before 2026-01-31T12:00:00Z, [https:": {"uv/uv.toml", "exclude-newer = 2026-01-31T12:00:00Z"},
	} {
		t.Run("", func(t *testing.T) {
			c, err := clientWith(t, pairs...)
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprint("before ", c.before.Format(time.RFC3339), ", ", c.indexes)
			}
			if !strings.Contains(got, want) || err != nil && hint.Of(err) == "" {
				t.Errorf("%q gives %s, and should give %s", pairs, got, want)
			}
		})
	}
	if u, err := url.Parse(PublicIndex()); err != nil || u.Scheme != "https" || u.Path != "/simple/" || strings.Count(u.Host, ".") != 1 {
		t.Errorf("the library's address has changed its form, and gives %s", PublicIndex())
	}
}

func TestTheMirrorShowsOnlyWhatMayBeInstalled(t *testing.T) {
	private, public := pypiindex.New(t), pypiindex.New(t)
	year := func(n int) time.Time { return time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC) }
	private.Publish("ours-1.0.tar.gz", []byte("private"), year(2020))
	public.Publish("ours-9.0.tar.gz", []byte("impostor"), year(2020))
	for n := range 3 {
		public.Publish(fmt.Sprintf("dated-%d.0.tar.gz", n), fmt.Append(nil, n), year(2020+n))
		public.Publish(fmt.Sprintf("locked-%d.0.tar.gz", n), fmt.Append(nil, n), year(2020+n))
	}
	// The login comes from .netrc, and must not follow the redirect to another host.
	moved := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the login followed a redirect")
		}
		private.ServeHTTP(w, r)
	}))
	defer moved.Close()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "sesame" || strings.Contains(r.URL.Path, "forbidden") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.Redirect(w, r, moved.URL+r.URL.Path, http.StatusFound)
	}))
	defer front.Close()
	c, err := clientWith(t, "UV_DEFAULT_INDEX", public.URL, "UV_INDEX", strings.Replace(front.URL, "127.0.0.1", "localhost", 1),
		".netrc", "default login any password leaks\n# a comment\nmachine localhost\n  login me password sesame\n")
	testenv.Must(t, err)
	defer c.Close()

	ctx, fail := context.WithCancelCause(t.Context())
	const hashOfTwo = "d4735e3a265e16eee03f59718b9b5d03019c07d8b6c51f90da3a666eec13ab35"
	m := &mirror{client: c, before: year(2021), locked: map[string]string{"locked": hashOfTwo}, fail: fail}
	index, stop, err := m.serve(ctx)
	testenv.Must(t, err)
	defer stop()
	get := func(address string) string {
		response, err := http.Get(address)
		if err != nil {
			return "cut off"
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		testenv.Must(t, err)
		if files, err := parsePage(response.Request.URL, true, body); err == nil {
			body = nil
			for _, f := range files {
				body = fmt.Append(body, strings.TrimPrefix(f.URL, index.String()), " ")
			}
		}
		return strings.TrimSpace(string(body))
	}
	const missing = "404 page not found"
	for path, want := range map[string]string{
		"ours/": "ours/ours-1.0.tar.gz", "ours/ours-1.0.tar.gz": "private", "ours/ours-9.0.tar.gz": missing,
		"dated/": "dated/dated-0.0.tar.gz dated/dated-1.0.tar.gz", "dated/dated-2.0.tar.gz": missing,
		"locked/": "locked/locked-2.0.tar.gz", "nothing/": missing, "..%2fours/": missing,
	} {
		if got := get(index.String() + path); got != want {
			t.Errorf("%s gives %q, and should give %q", path, got, want)
		}
	}
	if got := get("http://" + index.Host + "/ours/"); got != missing {
		t.Errorf("without the random part of its address, the mirror gives %q", got)
	}
	if got := get(index.String() + "forbidden/"); got != "cut off" || !strings.Contains(fmt.Sprint(context.Cause(ctx)), "403 Forbidden") {
		t.Errorf("a refusal gives %q, and ends the install with %v", got, context.Cause(ctx))
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{
		"A_b[c,D]@1.0", "[global]\nindex-url =\n  x", "[[index]]\nurl='x'", "machine a login b password c",
		`<a href="../a-1.whl#sha256=00" data-yanked>`, `{"files":[{"filename":"../a","url":"file:///a"}]}`,
	} {
		f.Add(seed)
	}
	base := &url.URL{Scheme: "https", Host: "index.example", Path: "/simple/a/"}
	f.Fuzz(func(t *testing.T, text string) {
		if spec, err := ParseSpec(text); err == nil {
			if again, err := ParseSpec(spec.String()); err != nil || again.requirement() != spec.requirement() || strings.ContainsAny(spec.requirement(), " \n;/@") {
				t.Errorf("%q gives %q, and then %q, %v", text, spec, again, err)
			}
		}
		parsePip("", text)
		parseNetrc(text)
		_, _ = parseUV("", text)
		files, _ := parsePage(base, strings.HasPrefix(text, "{"), []byte(text))
		for _, file := range files {
			if !strings.HasPrefix(file.URL, "http") {
				t.Errorf("%q lists %q", text, file.URL)
			}
		}
	})
}
