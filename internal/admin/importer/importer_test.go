package importer

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

// marker is the credential in every test.
const marker = "s3cr3t-marker"

// samples say the same thing.
var samples = map[string]string{
	"json": `// mine
{"plugins": {"notes": {
	"url": "oci://ghcr.io/acme/notes", /* no tag */
	"runtime_config": {
		"allowed_hosts": ["API.example.com", "*.example.org",],
		"allowed_paths": ["~/my notes:/notes"],
		"allowed_secrets": [{"service": "my-app", "user": "me"}],
		"env_vars": {"version": 1.10, "code": "010", "debug": true, "text": "$${KEPT} $HOME é", "API_KEY": "${NOTES_KEY}"},
		"memory_limit": "${NOTES_MEMORY:-100 MB}",
		"skip_tools": ["debug_.*", "test_(unit|all)"]
}}}}`,
	"yaml": `---
plugins: # mine
  notes:
    url: oci://ghcr.io/acme/notes
    runtime_config:
      <<: &shared
        allowed_hosts: [API.example.com, "*.example.org"]
      allowed_paths:
        - ~/my notes:/notes
      allowed_secrets:
        - {service: my-app, user: me}
      env_vars:
        version: 1.10
        code: 010
        debug: true
        text: $${KEPT} $HOME é
        API_KEY: ${NOTES_KEY}
      memory_limit: ${NOTES_MEMORY:-100 MB}
      skip_tools: ["debug_.*", "test_(unit|all)"]
`,
	"toml": `# mine
[plugins.notes]
path = "oci://ghcr.io/acme/notes"
[plugins.notes.runtime_config]
allowed_hosts = ["API.example.com", "*.example.org"]
allowed_paths = ["~/my notes:/notes"]
allowed_secrets = [{service = "my-app", user = "me"}]
env_vars = {version = "1.10", code = "010", debug = true, text = "$${KEPT} $HOME é", API_KEY = "${NOTES_KEY}"}
memory_limit = "${NOTES_MEMORY:-100 MB}"
skip_tools = ["debug_.*", "test_(unit|all)"]
`,
}

// newHome returns a home folder that holds the folder "my notes".
func newHome(t *testing.T) string {
	home := filepath.Join(t.TempDir(), "a home")
	t.Setenv("HOME", home)
	t.Setenv("NOTES_KEY", marker)
	testenv.Must(t, os.MkdirAll(filepath.Join(home, "my notes"), 0o700))
	return home
}

func readText(t *testing.T, name, text string) (*Config, error) {
	t.Helper()
	testenv.Must(t, os.WriteFile(filepath.Join(os.Getenv("HOME"), name), []byte(text), 0o600))
	c, err := Read("~/" + name)
	shown, _ := json.Marshal(c)
	if all := fmt.Sprintf("%s %+v %#[2]v %v", shown, c, err); strings.Contains(all, marker) {
		t.Errorf("the credential shows in %s", all)
	}
	return c, err
}

// readPlugin reads a config with the one plugin p, and returns it as JSON with the notes.
func readPlugin(t *testing.T, entry string) (plugin, notes string) {
	t.Helper()
	c, err := readText(t, "config.yaml", "plugins: {p: "+entry+"}")
	testenv.Must(t, err)
	if len(c.Plugins) > 0 {
		data, err := json.Marshal(c.Plugins[0].Plugin)
		testenv.Must(t, err)
		plugin = strings.ReplaceAll(string(data), os.Getenv("HOME"), "HOME")
	}
	return plugin, fmt.Sprint(c.Notes)
}

func TestEveryFormGivesTheSamePlugin(t *testing.T) {
	home := newHome(t)
	granted := []string{"api.example.com", "*.example.org"}
	want := config.Plugin{
		Source: "ghcr.io/acme/notes:latest",
		Grants: plugins.Capabilities{
			Hosts:   granted,
			Files:   []plugins.Files{{Path: "/notes", Access: plugins.Write, From: filepath.Join(home, "my notes")}},
			Secrets: []plugins.Secret{{Name: "API_KEY", Use: "NOTES_API_KEY", Hosts: granted}, {Name: secrets.KeyringName("my-app", "me"), Hosts: granted}},
		},
		Settings: map[string]string{"version": "1.10", "code": "010", "debug": "true", "text": "${KEPT} $HOME é"},
		Limits:   plugins.Limits{Memory: 100 << 20},
		Hide:     []string{"debug_*", "test_all", "test_unit"},
	}
	for syntax, text := range samples {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		testenv.Must(t, err)
		for name, saved := range map[string]string{
			"plain." + syntax: text, "with bom." + syntax: "\ufeff" + text, "UTF16." + strings.ToUpper(syntax): utf16,
			"crlf." + syntax: strings.ReplaceAll(text, "\n", "\r\n"), syntax + ".bak": text,
		} {
			c, err := readText(t, name, saved)
			if err != nil || len(c.Plugins) != 1 || len(c.Notes) != 2 {
				t.Fatalf("%s: got %+v, %v", name, c, err)
			}
			p := c.Plugins[0]
			if p.Name != "notes" || !reflect.DeepEqual(p.Plugin, want) {
				t.Errorf("%s:\n got %+v\nwant %+v", name, p.Plugin, want)
			}
			if s := p.Secrets; len(s) != 2 || s[0].Name != "NOTES_API_KEY" || s[0].Value() != marker || s[1].Value() != "" {
				t.Errorf("%s: the secrets are %+v", name, s)
			}
		}
	}
}

func TestAnEmptyFileHasNoPlugins(t *testing.T) {
	newHome(t)
	for name, text := range map[string]string{"a.json": "", "b.json": "\ufeff// none", "c.yaml": "---\n# none\n", "d.yml": "plugins:\n", "e.toml": "\r\n", "f": ""} {
		if c, err := readText(t, name, text); err != nil || len(c.Plugins)+len(c.Notes) > 0 {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
}

func TestSources(t *testing.T) {
	newHome(t)
	for source, want := range map[string]string{
		"oci://localhost:5000/a":      "localhost:5000/a:latest",
		"oci://acme/time:1":           "docker.io/acme/time:1",
		"HTTPS://example.com/a.wasm":  "https://example.com/a.wasm",
		"file:///opt/my%20dir/a.wasm": "/opt/my dir/a.wasm",
		"file://localhost/a.wasm":     "/a.wasm",
		"file://${HOME}/100%.wasm":    "HOME/100%.wasm",
		"std/a.wasm":                  "HOME/std/a.wasm",
	} {
		if got, notes := readPlugin(t, fmt.Sprintf("{url: %q}", source)); got != fmt.Sprintf(`{"source":%q}`, want) {
			t.Errorf("%s: got %s %s, want %s", source, got, notes, want)
		}
	}
}

func TestAPluginThatCannotBeCarriedOverIsNamed(t *testing.T) {
	newHome(t)
	for entry, want := range map[string]string{
		`{url: "s3://bucket/a.wasm"}`:                                   "does not fetch from s3://",
		`{url: "https://me:` + marker + `@example.com/a.wasm"}`:         "its URL holds a credential",
		`{url: "https://example.com/a?X-Amz-Signature=` + marker + `"}`: "its URL holds a credential",
		`{url: "https://example.com/${NOTES_KEY}/a.wasm"}`:              "NOTES_KEY looks like a credential",
		`{url: "oci://${NOT_SET}/a:1"}`:                                 "NOT_SET is not set",
		`{url: "oci://ghcr.io/Acme:1"}`:                                 "is not a reference",
		`{uri: /a.wasm}`:                                                "did you mean url?",
		`{url: /a.wasm, runtime_config: {skip_tools: ["delete_("]}}`:    "skip_tools: error parsing regexp",
	} {
		if got, notes := readPlugin(t, entry); got != "" || !strings.Contains(notes, "plugins.p: the plugin is left out") || !strings.Contains(notes, want) {
			t.Errorf("%s: got %s %s, want %q", entry, got, notes, want)
		}
	}
}

func TestRuntimeConfig(t *testing.T) {
	newHome(t)
	for _, c := range []struct{ given, want, note string }{
		{`allowed_hosts: [], allowed_paths: null, skip_prompts: []`, ``, ``},
		{`allowed_hosts: "*"`, `,"grants":{"hosts":["*"]}`, ``},
		{`allowed_hosts: ["https://a.com/v1", a.com]`, `,"grants":{"hosts":["a.com"]}`, ``},
		{`allowed_hosts: ["api-*.a.com"]`, ``, `allowed_hosts[0]: left out`},
		{`allowed_hosts: ["me:` + marker + `@a.com"]`, ``, `it holds a credential`},
		{`allowed_hosts: [localhost]`, `,"grants":{"hosts":["localhost"]}`, `ports 80 and 443`},
		{
			`allowed_hosts: [localhost], env_vars: {URL: "http://localhost:6333", OTHER: "http://b.com:81"}`,
			`,"grants":{"hosts":["localhost","localhost:6333"]},"settings":{"OTHER":"http://b.com:81","URL":"http://localhost:6333"}`, `the host localhost:6333 is granted`,
		},
		{`allowed_paths: ["./my notes/"]`, `,"grants":{"files":[{"path":"/my notes","access":"write","from":"HOME/my notes"}]}`, ``},
		{`allowed_paths: ["~/my notes"]`, `,"grants":{"files":[{"path":"HOME/my notes","access":"write","from":"HOME/my notes"}]}`, ``},
		{`allowed_paths: ["~:/a", "my notes:/a"]`, `,"grants":{"files":[{"path":"/a","access":"write","from":"HOME"}]}`, `already at /a`},
		{`allowed_paths: [/]`, ``, `a guest's root`},
		{`allowed_paths: ["", missing, config.yaml]`, ``, `allowed_paths[2]: left out: "config.yaml" is not a folder`},
		{`memory_limit: lots`, ``, `is not a size`},
		{`memory_limit: 8GB`, ``, `is not between`},
		{`skip_tools: ["tool_[0-9]+"]`, `,"hide":["tool_[0-9]*"]`, `may hide more tools`},
		{`skip_tool: [a]`, ``, `did you mean skip_tools?`},
		{`skip_resources: [a]`, ``, `these will be served`},
		{`env_vars: {REGION: "${NOT_SET}"}`, ``, `NOT_SET is not set`},
		{`env_vars: {REGION: "${NOT_SET:-eu}", API_KEY: ""}`, `,"settings":{"API_KEY":"","REGION":"eu"}`, `filled in now`},
		{`env_vars: {P_TOKEN: "${NOT_SET}"}`, `,"grants":{"secrets":[{"name":"P_TOKEN"}]}`, `it is the secret P_TOKEN`},
		{`env_vars: {who: "${NOTES_KEY}"}, allowed_hosts: ["*"]`, `,"grants":{"hosts":["*"],"secrets":[{"name":"who","use":"P_WHO"}]}`, `the secret P_WHO, taken from the variable NOTES_KEY`},
		{`env_vars: {GITLAB_TOKEN: ` + marker + `}`, `,"grants":{"secrets":[{"name":"GITLAB_TOKEN","use":"P_GITLAB_TOKEN","header":"PRIVATE-TOKEN"}]}`, `PRIVATE-TOKEN header`},
		{
			`env_vars: {api-key: ` + marker + `}`,
			`,"grants":{"secrets":[{"name":"P_API_KEY"}]},"settings":{"api-key":"` + secrets.Placeholder("P_API_KEY") + `"}`, `the secret P_API_KEY`,
		},
		{`env_vars: {API_KEY: '{"service":"app","user":"me"}'}`, `,"settings":{"API_KEY":"{\"service\":\"app\",\"user\":\"me\"}"}`, ``},
		{`env_vars: {P_KEY: '{"service":"app","user":"me","pin":"` + marker + `"}'}`, `,"grants":{"secrets":[{"name":"P_KEY"}]}`, `it is the secret P_KEY`},
		{`env_vars: {DB: "postgres://me:` + marker + `@db/x"}`, ``, `must read itself`},
	} {
		got, notes := readPlugin(t, "{url: /a.wasm, runtime_config: {"+c.given+"}}")
		if got != `{"source":"/a.wasm"`+c.want+`}` || !strings.Contains(notes, c.note) || c.note == "" && notes != "[]" {
			t.Errorf("%s:\n got %s %s\nwant %s %s", c.given, got, notes, c.want, c.note)
		}
	}
}

func TestAnEarlyListAndSettingsOfTheHost(t *testing.T) {
	newHome(t)
	c, err := readText(t, "config.json", `{
		"plugins": [{"name": "a b", "path": "/1.wasm"}, {"name": "a_b", "path": "/2.wasm"}, {"name": "s3", "path": "s3://b/k"}],
		"auths": {"https://ghcr.io": {"type": "token", "token": "`+marker+`"}},
		"oci": {"insecure_skip_signature": true, "cert_issuer": "https://example.com"},
		"dynamic_loading": true, "\u001b[2J": 1}`)
	testenv.Must(t, err)
	var got []string
	for _, p := range c.Plugins {
		got = append(got, p.Name+p.Source)
	}
	for _, n := range c.Notes[1:] {
		got = append(got, n.Key)
	}
	const want = "a_b/1.wasm a_b_2/2.wasm plugins[0] plugins[1] plugins[2] auths oci.insecure_skip_signature oci dynamic_loading"
	if strings.Join(got, " ") != want || strings.Contains(c.Notes[0].String(), "\x1b") {
		t.Errorf("got %q after %q", got, c.Notes[0])
	}
}

const manifest = `{"wasm": [{"path": "out/count.wasm", "hash": "%X"}], "memory": {"max_pages": 32, "max_var_bytes": 9}, "timeout_ms": 1500,
	"config": {"vowels": "${HOME}"}, "allowed_hosts": ["a.com"], "allowed_paths": {"ro:my notes": "/in", ".": "out"}}`

func TestExtismManifest(t *testing.T) {
	home := newHome(t)
	c, err := readText(t, "manifest.json", fmt.Sprintf(manifest, sha256.Sum256([]byte("module"))))
	testenv.Must(t, err)
	want := config.Plugin{
		Source: filepath.Join(home, "out", "count.wasm"),
		Grants: plugins.Capabilities{Hosts: []string{"a.com"}, Files: []plugins.Files{
			{Path: "/out", Access: plugins.Write, From: home}, {Path: "/in", Access: plugins.Read, From: filepath.Join(home, "my notes")},
		}},
		Settings: map[string]string{"vowels": "${HOME}"},
		Limits:   plugins.Limits{Memory: 2 << 20, Timeout: plugins.Duration(1500 * time.Millisecond)},
	}
	p := c.Plugins[0]
	if p.Name != "count" || !reflect.DeepEqual(p.Plugin, want) || len(c.Notes) != 1 || c.Notes[0].Key != "memory.max_var_bytes" {
		t.Errorf("got %+v", c)
	}
	if p.Verify([]byte("module")) != nil || p.Verify([]byte("another")) == nil {
		t.Error("the hash is not what decides")
	}
	for wasm, want := range map[string]string{
		`[{"path": "a"}, {"path": "b"}]`: "it has 2 modules",
		`[{"data": "AGFzbQ=="}]`:         "inside the manifest",
		`[{"url": "https://a.com/a.wasm", "headers": {"Authorization": "` + marker + `"}}]`: "a plain GET",
	} {
		if c, err := readText(t, "manifest.json", `{"wasm": `+wasm+`}`); err != nil || !strings.Contains(fmt.Sprint(c.Notes), want) {
			t.Errorf("%s: got %+v, %v", wasm, c, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	newHome(t)
	aliases := []byte("a0: &a0 [x, x]\n")
	for i := range 40 {
		aliases = fmt.Appendf(aliases, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ name, text, want string }{
		{"a.json", "{\n\"token\": " + marker + "}", "a.json: line 2, column 10"},
		{"a.yaml", "a: 1\ntoken: \"" + marker, "a.yaml:2:8"},
		{"a.toml", "a = 1\ntoken = " + marker, "a.toml: line 2, column 9"},
		{"a.json", `[1]`, "the file should hold keys"},
		{"a.json", `{"plugins": {"p": {"url": ["a"]}}}`, "plugins.p.url should be a single value"},
		{"a.json", `{"mcpServers": "a"}`, "mcpServers should hold keys with values"},
		{"a.json", "```json\n{}\n```", "remove Markdown's"},
		{"a.json", "{\u00a0}", "no-break spaces"},
		{"a.json", `{"name": "package"}`, "neither plugins nor wasm"},
		{"a.yaml", "plugins: {p: {source: std/time}}", "halter's own config"},
		{"a.wasm", "\x00asm\x01\x00\x00\x00", "not a text file"},
		{"a.json", strings.Repeat(" ", maxFile+1), "limit of 1024 KiB"},
		{"a.json", `{"plugins": [` + strings.Repeat("{},", maxItems+1) + `]}`, "limit of 1000 entries"},
		{"a.yaml", string(aliases), "aliases expanded"},
		{"a.toml", "a = " + strings.Repeat("[", maxFile-9), "line 1"},
	} {
		if _, err := readText(t, c.name, c.text); err == nil || !strings.Contains(hint.Text(err), c.want) {
			t.Errorf("%.50q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestCredentialsAreToldFromSettings(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"GITHUB_TOKEN", "x1y2"}: true, {"apiKey", "x1y2"}: true, {"db.password", "123456"}: true, {"GH_PAT2", "x1y2"}: true,
		{"a", "ghp_" + strings.Repeat("a", 36)}: true, {"a", "Bearer abcdefghijklmnop"}: true, {"a", "eyJhbGciOiJub25l.eyJzdWIiOjF9.x"}: true,
		{"a", "Server=db;Password=x1y2"}: true, {"a", `{"api_key": "x1y2"}`}: true, {"a", "redis://:x/1@db:6379"}: true,
		{"a", "https://a.com/?apikey=x"}: true, {"a", "q8Zr2LmX0vBn7TcY4kPw9HsJ1dFg6AeU"}: true,
		{"MAX_TOKENS", "4096"}: false, {"TOKEN_URL", "https://a.com/token"}: false, {"USE_AUTH", "true"}: false, {"PROJECT_KEY", "ENG"}: false,
		{"db_path", "/Users/me/Library/Application2/Support/Data"}: false, {"author", "me"}: false, {"a", "ssh://git@a.com/r"}: false,
		{"tenant", "123e4567-e89b-12d3-a456-426614174000"}: false, {"a", "oci://localhost:5000/a@sha256:" + strings.Repeat("0", 64)}: false,
	} {
		if got := isCredential(pair[0], pair[1]); got != want {
			t.Errorf("%q: got %v", pair, got)
		}
	}
}

// Whatever the file, what comes out is valid in halter.yaml and safe to print.
func FuzzTranslate(f *testing.F) {
	for syntax, text := range samples {
		f.Add(syntax, []byte(text))
	}
	f.Add("", fmt.Appendf(nil, manifest, "hash"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, extension string, data []byte) {
		c, err := translate(filepath.Join(dir, "config."+asWord(extension)), data, func(string) string { return "" }, Scope{})
		if err != nil {
			return
		}
		names := map[string]bool{}
		for _, p := range c.Plugins {
			if names[p.Name] || p.Source == "" {
				t.Fatalf("a plugin is repeated or has no source: %+v", p)
			}
			names[p.Name] = true
			testenv.Must(t, plugins.CheckName(p.Name))
			testenv.Must(t, p.Grants.Check())
			testenv.Must(t, p.Limits.Check())
		}
		if notes := fmt.Sprint(c.Notes); strings.ContainsAny(notes, "\x1b\r\n") {
			t.Fatalf("a note has a control character: %q", notes)
		}
	})
}
