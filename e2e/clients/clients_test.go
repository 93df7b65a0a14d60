// Package clients runs real coding agents against halter, with a scripted model and no route out.
package clients

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

// An agent is a client as scripts/clients installs it. In its texts, MODEL stands for the scripted model's URL.
type agent struct {
	name    string   // as `halter connect` takes it
	program string   // a pattern under node_modules
	args    []string // for one task without a terminal
	env     []string
	// settings is what the user's file holds before `halter connect`, as its path and its text.
	settings [2]string
	prefix   string   // of the names that the model sees for halter's tools
	shell    []string // the client's own tools that run commands
}

var agents = []agent{
	{
		name: "claude-code", program: "@anthropic-ai/claude-code-linux-*/claude", prefix: "mcp__halter__", shell: []string{"Bash", "Monitor", "PowerShell"},
		args:     []string{"-p", "go", "--allowedTools", "mcp__halter"},
		env:      []string{"ANTHROPIC_BASE_URL=MODEL", "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ENABLE_TOOL_SEARCH=false"},
		settings: [2]string{".claude/settings.json", `{"permissions": {"deny": ["WebFetch"]}}`},
	},
	{
		name: "codex", program: "@openai/codex-linux-*/vendor/*/*/codex", prefix: "mcp__halter/", shell: []string{"exec_command", "shell", "shell_command"},
		args: []string{"exec", "--skip-git-repo-check", "-c", `mcp_servers.halter.default_tools_approval_mode="approve"`, "-c", "mcp_servers.halter.required=true", "go"},
		env:  []string{"MODEL_KEY=dummy"},
		settings: [2]string{".codex/config.toml", `model = "m" # a comment
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "MODEL/v1"
env_key = "MODEL_KEY"
wire_api = "responses"
`},
	},
	{
		name: "gemini", program: "@google/gemini-cli/bundle/gemini.js", prefix: "mcp_halter_", shell: []string{"run_shell_command"},
		args:     []string{"-m", "gemini-2.5-pro", "--yolo", "-p", "go"},
		env:      []string{"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=MODEL", "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true"},
		settings: [2]string{".gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}`},
	},
	{
		name: "opencode", program: "opencode-linux-*/bin/opencode", prefix: "halter_", shell: []string{"bash"},
		args: []string{"run", "go"},
		env:  []string{"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1"},
		settings: [2]string{".config/opencode/opencode.jsonc", `{
  "model": "scripted/m", // a comment
  "provider": {"scripted": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "MODEL/v1"}, "models": {"m": {}}}}
}`},
	},
}

const (
	// isolated is set for the copy of the test that runs in a network namespace.
	isolated = "HALTER_TEST_ISOLATED"
	// secret is a variable that halter needs. Codex passes on only what its entry names, and Gemini CLI drops any token.
	secret = "TRACKER_TOKEN=a-value-for-halter-alone"

	halterYAML = `sandboxes: {default: {engine: bwrap}}
secrets: {TRACKER: {env: TRACKER_TOKEN}}
policy: [{tool: Write, action: ask}]
`
)

func TestRealClientsRunACommandAnEditAPluginAndAnApproval(t *testing.T) {
	if !insideNamespace(t, "--map-root-user") {
		return
	}
	for _, a := range agents {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			a.work(t, a.path(t))
		})
	}
}

var agentsFolder = filepath.Join(testenv.Root(), ".cache", "clients", "agents")

func (a agent) path(t *testing.T) string {
	programs, _ := filepath.Glob(filepath.Join(agentsFolder, "node_modules", a.program))
	if len(programs) == 0 {
		t.Fatalf("scripts/clients did not install %s", a.program)
	}
	return programs[0]
}

// insideNamespace reports whether this is the copy of the test that has only loopback. If not, it runs that copy, with
// some more flags for unshare.
func insideNamespace(t *testing.T, flags ...string) bool {
	if _, err := os.Stat(filepath.Join(agentsFolder, "installed")); err != nil {
		testenv.Missing(t, "the coding agents that scripts/clients installs")
	}
	if os.Getenv(isolated) == "" {
		runIsolated(t, flags)
		return false
	}
	interfaces, err := net.Interfaces()
	testenv.Must(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("the clients could reach the network through %s", i.Name)
		}
	}
	return true
}

// runIsolated runs the test again with only loopback. Whatever a client leaves running ends with the namespace.
// bubblewrap would not do here, because it covers parts of /proc, and halter's sandbox cannot then mount its own.
func runIsolated(t *testing.T, flags []string) {
	self, err := os.Executable()
	testenv.Must(t, err)
	testenv.Bwrap(t)
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "unshare"), append(flags, "--net", "--pid", "--kill-child", "--mount-proc",
		"sh", "-c", `"$0" link set lo up && "$@"`, testenv.Program(t, "ip"), self, "-test.v", "-test.run=^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), isolated+"=1", "HALTER_TEST_BINARY="+testenv.Halter(t), "CI=1")
	t.Log(testenv.Output(t, cmd))
}

// A user has an empty home and environment, and one project.
type user struct {
	t             *testing.T
	home, project string
	env           []string
}

func newUser(t *testing.T) *user {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	u := &user{t: t, home: filepath.Join(dir, "home"), project: filepath.Join(dir, "my project")}
	u.env = []string{"HOME=" + u.home, "PATH=" + filepath.Dir(testenv.Program(t, "node")) + ":/usr/bin:/bin", "HALTER_BWRAP=" + testenv.Bwrap(t), secret}
	u.env = append(u.env, "CLAUDE_CODE_TMPDIR="+dir) // Its usual folder in /tmp may be another user's.
	u.write(filepath.Join(u.home, ".config/halter/halter.yaml"), halterYAML)
	testenv.Must(t, os.MkdirAll(filepath.Join(u.home, ".cache/halter"), 0o700))
	testenv.Must(t, os.Symlink(testenv.CompileCache(t), filepath.Join(u.home, ".cache/halter/compiled")))
	testenv.Must(t, os.Mkdir(u.project, 0o700))
	return u
}

func (u *user) write(path, text string) {
	testenv.Must(u.t, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Must(u.t, os.WriteFile(path, []byte(text), 0o600))
}

// read returns a file of the project, or nothing if it is missing.
func (u *user) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.project, name))
	return string(data)
}

// run may be called from the model's handler, so it does not end the test.
func (u *user) run(program string, args ...string) string {
	ctx, cancel := context.WithTimeout(u.t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.project, u.env, 10*time.Second
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Errorf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// serverEnvironment returns the environment of the halter that runs in the user's project.
func (u *user) serverEnvironment() []string {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		dir, _ := os.Readlink(process + "/cwd")
		if command, _ := os.ReadFile(process + "/cmdline"); dir == u.project && strings.Contains(string(command), "halter\x00serve\x00") {
			environment, _ := os.ReadFile(process + "/environ")
			return strings.Split(string(environment), "\x00")
		}
	}
	return nil
}

// A step is one call by the model, and a pattern for the result that the client must hand back.
type step struct {
	tool      string
	arguments object
	result    string
}

var (
	approvalID = regexp.MustCompile(`halter approvals allow (\w+)`)
	writeNotes = object{"file_path": "notes.txt", "content": "approved\n"}
	steps      = []step{
		// The result is JSON but not an object, which Gemini CLI takes for a faulty result unless halter prevents that.
		{"Bash", object{"command": "echo 'Hello, wrold' >greeting.txt; echo $((6 * 7))"}, `(?m)^42$`},
		{"Read", object{"file_path": "greeting.txt"}, `Hello, wrold`},
		{"Edit", object{"file_path": "greeting.txt", "old_string": "wrold", "new_string": "world"}, `greeting\.txt`},
		{"time-now", object{"timezone": "Asia/Tokyo"}, `\+09:00`},
		{"Write", writeNotes, approvalID.String()},
		{"Write", writeNotes, `notes\.txt`},
	}
)

func (a agent) work(t *testing.T, program string) {
	u, halter := newUser(t), testenv.Halter(t)
	var mu sync.Mutex
	var last request
	server := httptest.NewServer(model(func(r request) call {
		mu.Lock()
		defer mu.Unlock()
		n := len(r.results)
		next := call{id: fmt.Sprint("call_", n)}
		if len(r.tools) == 0 { // the client wants a title for the conversation
			return next
		} else if last = r; n >= len(steps) {
			return next
		}
		if n == 0 && !slices.Contains(u.serverEnvironment(), secret) {
			t.Errorf("halter did not get %s", secret)
		}
		if id := approvalID.FindStringSubmatch(strings.Join(r.results, "\n")); id != nil {
			if u.read("notes.txt") != "" {
				t.Error("the file was written before the approval")
			}
			u.run(halter, "approvals", "allow", id[1])
		}
		next.tool, next.arguments = a.prefix+steps[n].tool, steps[n].arguments
		if !slices.Contains(r.tools, next.tool) {
			next.tool = strings.ReplaceAll(next.tool, "-", "_") // as Codex spells it
		}
		return next
	}))
	defer server.Close()

	u.write(filepath.Join(u.home, a.settings[0]), strings.ReplaceAll(a.settings[1], "MODEL/", server.URL+"/"))
	u.run(halter, "add", "std/time", "--yes")
	u.run(halter, "connect", a.name, "--disable-shell")
	for _, variable := range a.env {
		u.env = append(u.env, strings.Replace(variable, "=MODEL", "="+server.URL, 1))
	}
	out := u.run(program, a.args...)

	mu.Lock()
	defer mu.Unlock()
	if !strings.Contains(out, lastWord) || len(last.results) != len(steps) {
		t.Fatalf("the client stopped after the results %q. It offered the tools %q, and printed:\n%s", last.results, last.tools, out)
	}
	for i, s := range steps {
		if !regexp.MustCompile(s.result).MatchString(last.results[i]) {
			t.Errorf("%s gave %q, want %s", s.tool, last.results[i], s.result)
		}
	}
	if greeting, notes := u.read("greeting.txt"), u.read("notes.txt"); greeting != "Hello, world\n" || notes != "approved\n" {
		t.Errorf("the project's files hold %q and %q", greeting, notes)
	}
	if slices.ContainsFunc(last.tools, func(tool string) bool { return slices.Contains(a.shell, tool) }) {
		t.Errorf("the client still offers its own shell: %q", last.tools)
	}
	if !strings.Contains(last.body, "in a sandbox that the user has set up") {
		t.Error("halter's instructions did not reach the model")
	}
}
