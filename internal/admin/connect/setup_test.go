package connect

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/testenv"
)

func TestEveryClientKeepsTheRestOfItsFile(t *testing.T) {
	newHome(t)
	for _, c := range clients {
		before := "\ufeff// mine\r\n{\r\n\t\"z\": 1, // last\r\n\t\"" + c.key + "\": {\r\n\t\t\"other\": {}\r\n\t},\r\n\t\"a\": 2\r\n}\r\n"
		if c.name == "codex" {
			before = "\ufeff# mine\r\nz = 1 # last\r\na = 2\r\n"
		}
		write(t, "config", before)
		if !run(t, Options{Client: c.name, File: "config"}).Changed {
			t.Errorf("%s: not connected", c.name)
		}
		if got := read(t, run(t, Options{Client: c.name, File: "config", Remove: true}).File); got != before {
			t.Errorf("%s: --remove left %q", c.name, got)
		}
	}
}

func TestAnOldEntryOfVSCodeMovesToRoots(t *testing.T) {
	newHome(t)
	write(t, "config", `{"servers": {"halter": {"command": "halter", "args": ["serve", "--workspace", "${workspaceFolder}"]}}}`)
	wantArgs(t, "vscode", run(t, Options{Client: "vscode", File: "config"}).File, "serve", "--workspace", config.Roots)
}

func TestTheHomeIsCreatedUnlessNothingIsWritten(t *testing.T) {
	newHome(t)
	home, err := config.Locate("", "")
	testenv.Must(t, err)
	for _, o := range []Options{{Client: "zed", Print: true}, {Client: "zed", Remove: true}, {Client: "zed"}} {
		run(t, o)
		if want := !o.Print && !o.Remove; isFolder(home.Own) != want || isFolder(home.Data) != want || isFolder(home.Cache) != want {
			t.Errorf("after %+v, the home's folders should exist: %v", o, want)
		}
	}
}

func TestTheEnvironmentIsPassedOnWithoutItsSecrets(t *testing.T) {
	newHome(t)
	write(t, "halter.yaml", "secrets: {TRACKER: {env: MY_TRACKER}}\n")
	t.Setenv("MY_TRACKER", "hush")
	t.Setenv("HALTER_MASTER_KEY", "hush")
	t.Setenv("HTTPS_PROXY", "http://ada:hush@proxy.example.com")
	t.Setenv("DOCKER_HOST", "unix:///run/mine.sock")
	t.Setenv("NO_PROXY", "example.com")
	t.Setenv("UNRELATED", "hush")
	connect := func(name, before string) (map[string]any, string) {
		write(t, "config", before)
		r := run(t, Options{Client: name, File: "config", Config: "halter.yaml"})
		if text := read(t, "config"); strings.Contains(text, "hush") || strings.Contains(text, "UNRELATED") {
			t.Errorf("%s: the file holds too much:\n%s", name, text)
		}
		return entryOf(t, name, "config"), strings.Join(r.Notes, "\n")
	}

	entry, _ := connect("codex", "[mcp_servers.halter]\nenv_vars = ['MINE']\ntool_timeout_sec = 5\n")
	names, _ := textsIn(entry["env_vars"])
	for _, want := range []string{"MINE", "MY_TRACKER", "HALTER_MASTER_KEY", "HTTPS_PROXY", "DOCKER_HOST", "CONTAINER_HOST", "XDG_RUNTIME_DIR"} {
		if !slices.Contains(names, want) || fmt.Sprint(entry["tool_timeout_sec"]) != "5" {
			t.Errorf("Codex lacks %s, or the user's timeout: %v", want, entry)
		}
	}
	entry, _ = connect("gemini", "")
	if want := (map[string]any{"MY_TRACKER": "$MY_TRACKER", "HALTER_MASTER_KEY": "$HALTER_MASTER_KEY", "HTTPS_PROXY": "$HTTPS_PROXY"}); !reflect.DeepEqual(entry["env"], want) {
		t.Errorf("Gemini CLI got %v", entry)
	}
	entry, notes := connect("claude-desktop", `{"mcpServers": {"halter": {"env": {"NO_PROXY": "mine"}}}}`)
	if !reflect.DeepEqual(entry["env"], map[string]any{"DOCKER_HOST": "unix:///run/mine.sock", "NO_PROXY": "mine"}) ||
		!strings.Contains(notes, "MY_TRACKER, HTTPS_PROXY, HALTER_MASTER_KEY") {
		t.Errorf("Claude Desktop got %v, with the notes %q", entry, notes)
	}
	t.Setenv("HALTER_MASTER_KEY_FILE", "my.key")
	key, _ := filepath.Abs("my.key")
	if entry, _ = connect("cline", ""); entry["env"].(map[string]any)["HALTER_MASTER_KEY_FILE"] != key || fmt.Sprint(entry["timeout"]) != "660" {
		t.Errorf("Cline got %v", entry)
	}
	if entry, _ = connect("claude-code", ""); entry["env"] != nil {
		t.Errorf("Claude Code got %v", entry)
	}
}

func TestTurningAShellOffKeepsTheUsersSettings(t *testing.T) {
	for _, c := range [][3]string{
		{"claude-code", `{"permissions": {"deny": ["WebFetch" /* mine */, "Bash"]}}`, `{"permissions": {"deny": ["WebFetch" /* mine */, "Bash", "PowerShell", "Monitor"]}}`},
		{"codex", "", "[features]\nshell_tool = false\n"},
		{"codex", "[features]\na = true # mine\n[tui]\n", "[features]\na = true # mine\nshell_tool = false\n[tui]\n"},
		{"codex", "features.a = true\n[tui]\n", "features.a = true\nfeatures.shell_tool = false\n[tui]\n"},
		{"codex", "features = { shell_tool = true }\n", "features = { shell_tool = false }\n"},
		{"gemini", `{"tools": {"exclude": []}}`, `{"tools": {"exclude": ["run_shell_command"]}}`},
		{"opencode", `{"permission": {"bash": "ask"}}`, `{"permission": {"bash": "deny"}}`},
		{"crush", `{"options": {"debug": true}}`, `{"options": {"debug": true, "disabled_tools": ["bash"]}}`},
	} {
		client, _ := clientNamed(c[0])
		if got, err := client.withoutShell(c[1]); err != nil || got != c[2] {
			t.Errorf("%s: got %q, %v, want %q", c[0], got, err, c[2])
		}
	}
}

func TestAShellIsOfferedUntilItIsOffAndRemoveSaysSo(t *testing.T) {
	home := newHome(t)
	write(t, "repo/.git", "")
	for file, o := range map[string]Options{
		".claude/settings.json": {Client: "claude-code"}, ".codex/config.toml": {Client: "codex"},
		"repo/.claude/settings.local.json": {Client: "claude-code", Project: true, Workspace: "repo"},
	} {
		offered := run(t, o).CanDisableShell
		r, err := DisableShell(o)
		if err != nil || !offered || !r.Changed || r.File != filepath.Join(home, file) || run(t, o).CanDisableShell {
			t.Errorf("%+v: got %+v, %v", o, r, err)
		}
		o.Remove = true
		if notes := run(t, o).Notes; len(notes) != 1 || !strings.Contains(notes[0], "still off") {
			t.Errorf("%+v: the notes are %q", o, notes)
		}
	}
}

func TestAShellThatCannotBeTurnedOffLeavesTheFileAlone(t *testing.T) {
	newHome(t)
	for _, c := range [][3]string{
		{"cursor", `{}`, "knows no setting"},
		{"claude-code", `{}`, "leave out --file"},
		{"opencode", `{"permission": {"bash": {"git *": "allow"}}}`, `set permission.bash to "deny" by hand`},
		{"opencode", `{"permission": "allow"}`, "not a table"},
		{"gemini", `{"tools": {"exclude": "a"}}`, "not a list"},
	} {
		write(t, "config", c[1])
		if _, err := DisableShell(Options{Client: c[0], File: "config"}); err == nil || !strings.Contains(hint.Text(err), c[2]) || read(t, "config") != c[1] {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestFindListsOnlyWhatIsThere(t *testing.T) {
	home := newHome(t)
	t.Setenv("PATH", filepath.Join(home, "bin"))
	write(t, "repo/.git", "")
	write(t, "bin/crush", "")
	testenv.Must(t, os.Chmod("bin/crush", 0o755))
	testenv.Must(t, os.Mkdir(".kiro", 0o700))
	run(t, Options{Client: "opencode"})
	run(t, Options{Client: "vscode", Project: true, Workspace: "repo"})
	found, err := Find("repo")
	testenv.Must(t, err)
	var got []string
	for _, c := range found {
		got = append(got, fmt.Sprint(c.Client, " ", c.Connected, " ", c.Problem))
	}
	if want := []string{"vscode true <nil>", "opencode true <nil>", "crush false <nil>", "kiro false <nil>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
