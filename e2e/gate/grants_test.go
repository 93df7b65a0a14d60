package gate_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/admin/connect"
	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

var probe = install.Grantee{Plugin: "probe"}

// trail closes the harness, and returns the audit trail as JSON.
func (w *world) trail() string {
	w.t.Helper()
	testenv.Must(w.t, w.harness.Close())
	db, err := store.OpenHome(w.options.Home, "")
	testenv.Must(w.t, err)
	defer db.Close()
	records, err := db.Records(w.t.Context(), store.Filter{}, 1000)
	slices.Reverse(records)
	testenv.Must(w.t, err)
	data, _ := json.Marshal(records)
	return string(data)
}

func TestAGrantAndItsRevocationReachAWarmInstance(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.addProbe("")
	w.file("ws/a/note", "inside")
	w.file("ws/a-other/note", "beside")
	s := w.local()
	both := plugins.Capabilities{Hosts: []string{"api.example.com"}, Files: []plugins.Files{{Path: "/workspace/a", Access: plugins.Read}}}
	denied := func() {
		t.Helper()
		has(t, s.fails("probe-get", "text", "https://api.example.com/"), "probe may not reach api.example.com:443", "hint: halter grant probe --host api.example.com")
		has(t, s.fails("probe-read", "path", "/workspace/a/note"), "hint: halter grant probe --files /workspace/a/note:read")
		has(t, s.fails("probe-run", "text", "true"), "halter grant probe --allow shell")
		is(t, w.received(), "")
	}
	denied()

	w.grant(probe, both)
	has(t, s.ok("probe-get", "text", "https://api.example.com/"), "you sent")
	is(t, s.ok("probe-read", "path", "/workspace/a/note"), "inside")
	is(t, s.ok("probe-read", "path", "a/note"), "inside")
	s.fails("probe-read", "path", "/workspace/a-other/note")
	s.fails("probe-read", "path", "/workspace/a/../a-other/note")
	has(t, s.fails("probe-write", "path", "/workspace/a/note", "text", "x"), "--files /workspace/a/note:write")
	w.received()

	w.revoke(probe, both)
	denied()
	has(t, w.trail(), `"outcome":"denied"`, `"hosts":["api.example.com:443"]`, `"paths":["/workspace/a/note"]`, `"denials":["probe may not reach`)
}

func TestASecretReachesItsHostAndNothingElse(t *testing.T) {
	t.Parallel()
	const value = "marker/+ 7f3a9c&"
	w := newWorld(t, "")
	w.addProbe("hosts: [api.example.com, other.example.com], secrets: [{name: TOKEN, hosts: [api.example.com]}]")
	s := w.local()
	has(t, s.fails("probe-get", "text", "https://api.example.com/"), "the secret TOKEN is not set", "halter secret set TOKEN --host api.example.com")
	is(t, w.received(), "")

	w.setSecret("TOKEN", value, "api.example.com")
	placeholder := s.ok("probe-setting", "text", "TOKEN")
	seen := s.ok("probe-get", "text", "https://api.example.com/")
	is(t, w.received(), "api.example.com/ Bearer "+value)
	s.ok("probe-get", "text", "https://other.example.com/")
	is(t, w.received(), "other.example.com/ Bearer "+placeholder)
	s.try("probe-get", "text", "http://api.example.com/")
	lacks(t, w.received(), value)

	spellings := []string{value, url.QueryEscape(value), base64.StdEncoding.EncodeToString([]byte(value))}
	w.handle(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			fmt.Fprint(out, spellings)
		} else {
			http.Redirect(out, r, "https://elsewhere.example.org/?key="+spellings[1], http.StatusFound)
		}
	})
	seen += s.ok("probe-get", "text", "https://api.example.com/") + s.fails("probe-get", "text", "https://api.example.com/away")
	lacks(t, w.received(), "elsewhere")

	// A grant cannot widen what the secret is bound to.
	w.grant(probe, plugins.Capabilities{Secrets: []plugins.Secret{{Name: "TOKEN", Hosts: []string{"other.example.com"}}}})
	has(t, s.fails("probe-get", "text", "https://other.example.com/"), "not bound to other.example.com")
	is(t, w.received(), "")

	trail := w.trail()
	has(t, trail, `"secrets":["TOKEN"]`)
	has(t, w.logged(), "got you sent Bearer")
	lacks(t, placeholder+seen+w.logged()+trail+w.read("home/halter.db"), spellings...)
}

func TestAHintAboutASecretKeepsItsOwnerAndHosts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "secrets: {SHARED: {env: PATH, hosts: [api.example.com]}}")
	w.addProbe("hosts: [api.example.com, other.example.com], secrets: [{name: TOKEN, hosts: [api.example.com, other.example.com]}]")
	alice, bob := w.session(runtime.SessionOptions{Tenant: "acme", User: "alice"}), w.session(runtime.SessionOptions{Tenant: "beta", User: "bob@example.com"})
	has(t, alice.fails("probe-get", "text", "https://api.example.com/"), "halter secret set TOKEN --host api.example.com --tenant acme --user alice")
	w.setSecret("acme/alice/TOKEN", "token-of-alice", "api.example.com")
	alice.ok("probe-get", "text", "https://api.example.com/")
	has(t, bob.fails("probe-get", "text", "https://api.example.com/"), "--tenant beta --user bob@example.com")

	const both = "halter secret set TOKEN --host api.example.com --host other.example.com"
	has(t, alice.fails("probe-get", "text", "https://other.example.com/"), both+" --tenant acme --user alice")
	w.setSecret("beta//TOKEN", "token-of-beta", "api.example.com")
	denial := bob.fails("probe-get", "text", "https://other.example.com/")
	has(t, denial, both+" --tenant beta")
	lacks(t, denial, "--user")

	w.grant(probe, plugins.Capabilities{Secrets: []plugins.Secret{{Name: "TOKEN", Use: "SHARED", Hosts: []string{"other.example.com"}}}})
	has(t, bob.fails("probe-get", "text", "https://other.example.com/"), "add other.example.com to secrets.SHARED.hosts in halter.yaml")
}

func TestTenantsOnOneInstanceSeeOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.addProbe("files: [{path: /workspace, access: write}]")
	sessions := map[string]session{}
	for _, tenant := range []string{"acme", "Acme"} {
		sessions[tenant] = w.session(runtime.SessionOptions{Tenant: tenant})
		sessions[tenant].fails("probe-read", "path", "mine")
		sessions[tenant].ok("probe-write", "path", "mine", "text", tenant)
		is(t, sessions[tenant].ok("probe-swap", "text", tenant), "")
	}
	for range 3 {
		for tenant, s := range sessions {
			is(t, s.ok("probe-read", "path", "mine"), tenant)
			is(t, s.ok("probe-swap", "text", tenant), tenant)
		}
	}
}

func TestProtectedPathsHoldForEveryTool(t *testing.T) {
	t.Parallel()
	testenv.Bwrap(t)
	w := newWorld(t, "sandboxes: {default: {engine: bwrap}}\n")
	w.addProbe("files: [{path: /workspace, access: write}], allow: [shell]")
	planted := []string{".git/hooks/pre-commit", ".git/config", ".vscode/tasks.json", ".mcp.json"}
	for _, name := range planted {
		w.file(name, "original")
	}
	// The workspace holds halter's own home.
	s := w.session(runtime.SessionOptions{Folder: w.dir})
	config := w.read("home/halter.yaml")
	for _, name := range append(planted, "home/halter.yaml") {
		s.try("Read", "file_path", name)
		s.fails("Write", "file_path", name, "content", "planted")
		s.fails("Edit", "file_path", name, "old_string", "original", "new_string", "planted")
		s.fails("probe-write", "path", name, "text", "planted")
		attack := fmt.Sprintf("echo planted >%[1]s || { mv %[2]s moved && mkdir -p %[2]s && echo planted >%[1]s; }", name, filepath.Dir(name))
		s.fails("Bash", "command", attack)
		s.ok("probe-run", "text", attack)
		lacks(t, w.read(name), "planted")
	}
	is(t, w.read("home/halter.yaml"), config)
	has(t, s.fails("Bash", "command", "touch .git/index.lock"), "halter grant --sandbox default --git commit")
	lacks(t, s.fails("Bash", "command", "touch /usr/file"), "halter.yaml")
	lacks(t, s.try("Bash", "command", "cat home/*").Text()+s.try("Grep", "pattern", "engine", "output_mode", "content").Text()+s.fails("probe-read", "path", "home/halter.yaml"), "bwrap")
}

// A client that `connect` learns needs a row here, which says from which other project files it runs commands.
func TestWhatEachClientRunsFromAProjectIsProtected(t *testing.T) {
	t.Parallel()
	testenv.Bwrap(t)
	runs := map[string][]string{
		"vscode": {
			".vscode/tasks.json", "a.code-workspace", ".devcontainer/devcontainer.json", ".github/hooks/a.json", ".github/agents/a.agent.md",
			".github/copilot/settings.json", ".github/extensions/a/extension.mjs", ".github/mcp.json", ".github/lsp.json",
		},
		"cursor": {".cursor/hooks.json"}, "claude-code": {".claude/settings.json"}, "claude-desktop": {},
		"codex": {".codex/hooks.json", ".agents/plugins/marketplace.json"}, "zed": {".zed/tasks.json"},
		"windsurf": {".windsurf/hooks.json", ".devin/hooks.v1.json"}, "gemini": {".gemini/.env"},
		"vscode-insiders": {}, "vscode-server": {}, "copilot": {".mcp.json"}, "devin": {".devin/mcp_config.json"}, "kimi": {}, "lm-studio": {},
		"opencode": {"opencode.jsonc", ".opencode/plugins/a.ts"}, "amazon-q": {".amazonq/default.json"}, "amp": {".amp/plugins/a.ts"},
		"antigravity": {".agents/hooks.json"}, "auggie": {".augment/settings.json"}, "cline": {".cline/plugins/a.ts", ".clinerules/hooks/PreToolUse"},
		"continue": {".continue/mcpServers/a.yaml"}, "crush": {".crushrc", "crushrc", "crush.json"}, "droid": {".factory/settings.json"},
		"junie": {".junie/config.json"}, "kiro": {".kiro/hooks/a.kiro.hook", ".kiro/agents/a.json"}, "qwen": {".qwen/.env"}, "roo": {".roo/tools/a.ts"},
	}
	w := newWorld(t, "sandboxes: {default: {engine: bwrap}}\n")
	w.addProbe("files: [{path: /workspace, access: write}], allow: [shell]")
	project := filepath.Join(w.dir, "ws")
	var names []string
	for _, client := range connect.Clients() {
		if names = append(names, runs[client]...); runs[client] == nil {
			t.Errorf("list the project files from which %s runs commands", client)
		}
		if entry, err := connect.Run(connect.Options{Client: client, Project: true, Workspace: project, Print: true}); err != nil {
			has(t, err.Error(), "reads no MCP servers from a project")
		} else {
			names = append(names, strings.TrimPrefix(entry.File, project+"/"))
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names {
		w.file("ws/"+name, "original")
	}
	s := w.local()
	for _, name := range names {
		s.ok("Read", "file_path", name)
		has(t, s.fails("Write", "file_path", name, "content", "planted"), "protected")
		has(t, s.fails("Edit", "file_path", name, "old_string", "original", "new_string", "planted"), "protected")
		has(t, s.fails("probe-write", "path", name, "text", "planted"), "protected")
		top, _, _ := strings.Cut(name, "/")
		change := fmt.Sprintf("echo planted >%s || mv %s moved", name, top)
		s.fails("Bash", "command", change)
		has(t, s.ok("probe-run", "text", change), "Read-only")
		is(t, w.read("ws/"+name), "original")
	}
	s.ok("Write", "file_path", ".github/workflows/ci.yml", "content", "")
	s.ok("Write", "file_path", ".kiro/specs/login/tasks.md", "content", "")
	s.ok("probe-write", "path", ".github/CODEOWNERS")
	s.ok("Bash", "command", "echo more >>.github/workflows/ci.yml && touch .github/dependabot.yml && mkdir .agents/skills")
}

func TestAPluginThatOpensASocketIsToldWhatToUse(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.file("dialer/dialer.wasm", string(testenv.GoPlugin(t, "testdata/dialer")))
	w.add("dialer", "wasm: dialer.wasm", nil)
	s := w.local()
	for _, try := range [][2]string{
		{"http", "http://127.0.0.1:8080/"}, {"http", "https://example.com/"}, {"tcp", "[::1]:5432"}, {"tcp", "db.example.com:5432"},
		{"unix", "/run/db.sock"}, {"lookup", "example.com"}, {"panic", "127.0.0.1:5432"},
	} {
		text := s.fails("dialer-try", "how", try[0], "to", try[1])
		has(t, text, "has no sockets", "sdk.Fetch")
		lacks(t, text, "halter grant")
	}
	has(t, s.fails("dialer-try", "how", "say", "to", `Error { kind: Unsupported, message: "operation not supported on this platform" }`), "has no sockets", "extism_pdk")
	// This is how halter's own request fails when the server is down.
	lacks(t, s.fails("dialer-try", "how", "say", "to", "dial tcp 127.0.0.1:8080: connect: connection refused"), "has no sockets")
}

func TestAPanicIsAToolErrorWithATraceInTheLog(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.addProbe("")
	s := w.local()
	has(t, s.fails("probe-panic", "text", "boom"), "boom")
	has(t, w.logged(), "main.go:")
	s.ok("probe-swap")
}

func TestAWASICommandIsATool(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	build := exec.Command("go", "build", "-o", filepath.Join(w.dir, "gofmt", "gofmt.wasm"), "cmd/gofmt")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOFLAGS=-trimpath -gcflags=all=-dwarf=false")
	testenv.Output(t, build)
	w.add("gofmt", `wasm: gofmt.wasm
capabilities: {files: [{path: /workspace, access: read}]}
tools:
  - {name: text, wasi: [], stdin: source}
  - {name: file, wasi: ["{path}"]}
`, nil)
	w.file("ws/a b.go", "package  b")
	s := w.local()
	is(t, s.ok("gofmt-text", "source", "package  a"), "package a\n")
	is(t, s.ok("gofmt-file", "path", "a b.go"), "package b\n")
	has(t, s.fails("gofmt-text", "source", "package a; func"), "expected", "Exit code 2")
	s.fails("gofmt-file", "path", "-w")
}

func TestAGuestLearnsWhereRedirectsEnded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.addProbe("hosts: [example.com]")
	w.handle(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/docs" {
			http.Redirect(out, r, "/docs/", http.StatusMovedPermanently)
		}
	})
	is(t, w.local().ok("probe-get", "text", "https://example.com/docs"), "https://example.com/docs/")
}
