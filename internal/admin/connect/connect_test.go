package connect

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/testenv"
)

// newHome gives the test a home folder with a space in its name, and makes it the current one.
func newHome(t *testing.T) string {
	home := filepath.Join(resolve(t.TempDir()), "my home")
	testenv.Must(t, os.Mkdir(home, 0o700))
	for _, name := range []string{homeVariable, "XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "COPILOT_HOME", "CLINE_DIR", "KIMI_SHARE_DIR"} {
		t.Setenv(name, "")
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); slices.Contains(homeVariables, name) || slices.Contains(settingVariables, name) || optionalVariables.MatchString(name) {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Chdir(home)
	return home
}

func executable(t *testing.T) string {
	t.Helper()
	self, err := os.Executable()
	testenv.Must(t, err)
	return self
}

// linkOnThePath makes the running program the PATH's halter, in dir.
func linkOnThePath(t *testing.T, dir string) string {
	t.Helper()
	link := filepath.Join(dir, "halter")
	testenv.Must(t, os.Symlink(executable(t), link))
	t.Setenv("PATH", dir)
	return link
}

var (
	write = testenv.WriteFile
	read  = testenv.ReadFile
)

func run(t *testing.T, o Options) Result {
	t.Helper()
	r, err := Run(o)
	testenv.Must(t, err)
	return r
}

func entryOf(t *testing.T, name, file string) map[string]any {
	t.Helper()
	c, _ := clientNamed(name)
	document, err := c.syntax.decode(read(t, file))
	testenv.Must(t, err)
	return c.entryIn(document)
}

func wantArgs(t *testing.T, name, file string, want ...string) {
	t.Helper()
	c, _ := clientNamed(name)
	if _, got, _ := c.commandIn(entryOf(t, name, file)); !slices.Equal(got, want) {
		t.Errorf("%s: the arguments are %q, want %q", name, got, want)
	}
}

func TestUserFiles(t *testing.T) {
	home := newHome(t)
	check := func(goos, name, want string) {
		t.Helper()
		c, _ := clientNamed(name)
		if got := c.userFile(folders{goos, home}); got != filepath.Join(home, want) {
			t.Errorf("%s on %s: got %s, want ~/%s", name, goos, got, want)
		}
	}
	for goos, dirs := range map[string][2]string{
		"linux": {".config", ".config/zed"}, "darwin": {"Library/Application Support", ".config/zed"}, "windows": {"AppData/Roaming", "AppData/Roaming/Zed"},
	} {
		check(goos, "vscode", dirs[0]+"/Code/User/mcp.json")
		check(goos, "claude-desktop", dirs[0]+"/Claude/claude_desktop_config.json")
		check(goos, "zed", dirs[1]+"/settings.json")
		check(goos, "cursor", ".cursor/mcp.json")
		check(goos, "claude-code", ".claude.json")
		check(goos, "codex", ".codex/config.toml")
		check(goos, "windsurf", ".codeium/windsurf/mcp_config.json")
		check(goos, "gemini", ".gemini/settings.json")
		check(goos, "opencode", ".config/opencode/opencode.json")
		check(goos, "crush", ".config/crush/crush.json")
		check(goos, "vscode-insiders", dirs[0]+"/Code - Insiders/User/mcp.json")
	}
	check("darwin", "devin", ".config/devin/mcp_config.json")
	check("windows", "devin", "AppData/Roaming/devin/mcp_config.json")
	write(t, ".config/opencode/opencode.jsonc", "")
	check("linux", "opencode", ".config/opencode/opencode.jsonc")
	const packaged = "AppData/Local/Packages/Claude_x/LocalCache/Roaming/Claude/claude_desktop_config.json"
	write(t, packaged, "")
	check("windows", "claude-desktop", packaged)
	for _, name := range []string{"XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"} {
		t.Setenv(name, filepath.Join(home, "x"))
	}
	check("linux", "zed", "x/zed/settings.json")
	check("linux", "codex", "x/config.toml")
	check("linux", "claude-code", "x/.claude.json")
	check("linux", "gemini", "x/.gemini/settings.json")
}

func TestEveryClientIsConnectedOnceAndRemoved(t *testing.T) {
	newHome(t)
	self, err := os.Executable()
	testenv.Must(t, err)
	workspaces := map[string]string{"vscode": "mcp:roots", "vscode-insiders": "mcp:roots", "vscode-server": "mcp:roots", "cursor": folderVariable}
	for name := range strings.FieldsSeq("claude-code codex zed gemini opencode copilot amp auggie crush droid kimi qwen roo") {
		workspaces[name] = "."
	}
	for _, c := range clients {
		name := c.name
		printed := run(t, Options{Client: name, Print: true})
		if removed := run(t, Options{Client: name, Remove: true}); removed.Changed {
			t.Errorf("%s: removed what was not there", name)
		}
		if _, err := os.Stat(printed.File); err == nil {
			t.Errorf("%s: --print or --remove made a file", name)
		}
		r := run(t, Options{Client: name})
		if program, _, _ := c.commandIn(entryOf(t, name, r.File)); !r.Changed || read(t, r.File) != printed.Text || program != self {
			t.Errorf("%s: got %+v with\n%s", name, r, read(t, r.File))
		}
		if workspace := workspaces[name]; workspace != "" {
			wantArgs(t, name, r.File, "serve", "--workspace", workspace)
		} else {
			wantArgs(t, name, r.File, "serve")
		}
		if warned := strings.Contains(strings.Join(r.Notes, "\n"), "terminal"); warned == (name == "claude-desktop" || name == "lm-studio") {
			t.Errorf("%s: the notes are %q", name, r.Notes)
		}
		before, _ := os.Stat(r.File)
		again := run(t, Options{Client: name})
		if after, _ := os.Stat(r.File); again.Changed || !os.SameFile(before, after) || after.Mode().Perm() != 0o600 {
			t.Errorf("%s: written again, or with the mode %v", name, after.Mode())
		}
		if !run(t, Options{Client: name, Remove: true}).Changed || entryOf(t, name, r.File) != nil {
			t.Errorf("%s: not removed", name)
		}
	}
}

func TestProjectFileIsAtTheTopOfTheRepository(t *testing.T) {
	home := newHome(t)
	repo := filepath.Join(home, "my repo")
	write(t, "my repo/.git", "gitdir: elsewhere")
	write(t, "my repo/src/main.go", "")
	t.Chdir("my repo/src")
	for name, want := range map[string][2]string{
		"vscode": {".vscode/mcp.json", folderVariable}, "cursor": {".cursor/mcp.json", folderVariable}, "claude-code": {".mcp.json", repo},
		"codex": {".codex/config.toml", repo}, "zed": {".zed/settings.json", repo}, "gemini": {".gemini/settings.json", repo},
	} {
		run(t, Options{Client: name, Project: true})
		wantArgs(t, name, filepath.Join(repo, want[0]), "serve", "--workspace", want[1])
	}
	r := run(t, Options{Client: "zed", Workspace: filepath.Dir(executable(t))})
	if !strings.Contains(strings.Join(r.Notes, "\n"), "a tool could replace it") {
		t.Errorf("the notes are %q", r.Notes)
	}
}

func TestPathsBecomeAbsoluteAndOutliveAReconnect(t *testing.T) {
	home := newHome(t)
	write(t, "my repo/x", "")
	t.Setenv(homeVariable, "state")
	run(t, Options{Client: "codex", Workspace: "~/my repo", Config: "team/halter.yaml", File: "~/a b/c.toml"})
	t.Setenv(homeVariable, "")
	moved := linkOnThePath(t, home)
	r := run(t, Options{Client: "codex", File: "a b/c.toml"})
	wantArgs(t, "codex", r.File, "serve", "--workspace", filepath.Join(home, "my repo"), "--config", filepath.Join(home, "team", "halter.yaml"))
	e := entryOf(t, "codex", r.File)
	if env, _ := e["env"].(map[string]any); env[homeVariable] != filepath.Join(home, "state") || e["command"] != moved {
		t.Errorf("got %v", e)
	}
}

func TestEntryNamesTheLinkOnThePath(t *testing.T) {
	link := linkOnThePath(t, newHome(t))
	if got := entryOf(t, "zed", run(t, Options{Client: "zed"}).File)["command"]; got != link {
		t.Errorf("got %v", got)
	}
}

func TestFilesKeepTheFormTheyWereSavedIn(t *testing.T) {
	newHome(t)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(s))
			return encoded
		}
	}
	for name, text := range map[string]string{"zed": "// é\n{\n  \"context_servers\": {}\n}\n", "codex": "# é\nmodel = \"m\"\n"} {
		o := Options{Client: name, File: "config"}
		write(t, o.File, text)
		want := read(t, run(t, o).File)
		for form, save := range map[string]func(string) string{
			"CRLF": crlf, "BOM": func(s string) string { return "\ufeff" + s }, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		} {
			write(t, o.File, save(text))
			if got := read(t, run(t, o).File); got != save(want) {
				t.Errorf("%s, %s: got %q", name, form, got)
			}
			if got := read(t, run(t, Options{Client: name, File: o.File, Remove: true}).File); got != save(text) {
				t.Errorf("%s, %s: --remove left %q", name, form, got)
			}
		}
	}
}

func TestLinksAndModesStay(t *testing.T) {
	newHome(t)
	write(t, "dotfiles/claude.json", "")
	testenv.Must(t, os.Chmod("dotfiles/claude.json", 0o640))
	testenv.Must(t, os.Symlink("dotfiles/claude.json", ".claude.json"))
	testenv.Must(t, os.Mkdir(".codex", 0o700))
	testenv.Must(t, os.Symlink("../dotfiles/new/codex.toml", ".codex/config.toml"))
	for name, file := range map[string]string{"claude-code": "dotfiles/claude.json", "codex": "dotfiles/new/codex.toml"} {
		if _, err := os.Readlink(run(t, Options{Client: name}).File); err != nil || entryOf(t, name, file) == nil {
			t.Errorf("%s: the link is lost: %v", name, err)
		}
	}
	if info, _ := os.Stat("dotfiles/claude.json"); info.Mode().Perm() != 0o640 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestAClientsWriteDuringTheEditIsKept(t *testing.T) {
	file := filepath.Join(newHome(t), "config")
	write(t, file, "old")
	_, err := target{file: file}.update(func(text string) (string, error) {
		write(t, file, "the client's")
		return text + " and ours", nil
	})
	if got := read(t, file); err != nil || got != "the client's and ours" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRefusalsLeaveTheFileAlone(t *testing.T) {
	newHome(t)
	for _, c := range [][3]string{
		{"cursor", "{\n\"a\": 1\n\"b\": 2}", "line 3"},
		{"cursor", `[]`, "JSON object"},
		{"cursor", `{"mcpServers": []}`, "mcpServers is not a table"},
		{"cursor", `{"mcpServers": {}, "mcpServers": {}}`, "repeats the key"},
		{"cursor", `{"mcpServers": {"halter": {"url": "https://example.com/mcp"}}}`, "--remove"},
		{"cursor", `{"mcpServers": {"halter": {"command": "docker", "args": ["run", "halter", "serve"]}}}`, "--remove"},
		{"cursor", "{\"a\": \"\xe9\"}", "not UTF-8"},
		{"cursor", strings.Repeat("[", 1<<20), "nested"},
		{"opencode", `{"mcp": {"halter": {"command": ["docker", "run", "halter", "serve"]}}}`, "--remove"},
		{"opencode", `{"mcp": {"halter": {"command": "halter"}}}`, "--remove"},
		{"codex", "a = 1\nb = \n", "line 2"},
		{"codex", "[[mcp_servers]]\n", "not a table"},
	} {
		write(t, "config", c[1])
		_, err := Run(Options{Client: c[0], File: "config"})
		if err == nil || hint.Of(err) == "" || !strings.Contains(hint.Text(err), c[2]) || read(t, "config") != c[1] {
			t.Errorf("%.50q: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestWrongOptions(t *testing.T) {
	newHome(t)
	write(t, "fixed", "{}")
	testenv.Must(t, os.Chmod("fixed", 0o444))
	write(t, "cloned/.git", "")
	testenv.Must(t, os.Symlink("../elsewhere", "cloned/.cursor"))
	testenv.Must(t, os.Symlink("loop", "loop"))
	for want, o := range map[string]Options{
		"did you mean vscode?":     {Client: "vs-code"},
		"--workspace DIR":          {Client: "windsurf", Project: true},
		"not a project's folder":   {Client: "cursor", Project: true},
		"is not a folder":          {Client: "cursor", Workspace: "missing"},
		"link out of the repo":     {Client: "cursor", Project: true, Workspace: "cloned"},
		"read-only":                {Client: "cursor", File: "fixed"},
		"not a regular file":       {Client: "cursor", File: "cloned"},
		"levels of symbolic links": {Client: "cursor", File: "loop"},
		"as a variable":            {Client: "cursor", Config: "${x}/halter.yaml"},
		"without $ in its name":    {Client: "crush", Config: "$(x)/halter.yaml"},
		"do not go together":       {Client: "cursor", Print: true, Remove: true},
	} {
		if _, err := Run(o); err == nil || !strings.Contains(hint.Text(err), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
}

func TestSurveyFindsMissingBinaries(t *testing.T) {
	newHome(t)
	write(t, "repo/.git", "")
	write(t, ".claude.json", `{"projects": {"/src/halter": {}}}`)
	write(t, ".gemini/settings.json", `{"mcpServers": {"halter": `)
	run(t, Options{Client: "vscode"})
	gone := linkOnThePath(t, t.TempDir())
	run(t, Options{Client: "cursor"})
	run(t, Options{Client: "codex", Project: true, Workspace: "repo"})
	testenv.Must(t, os.Remove(gone))
	var got []string
	for _, c := range Survey("repo") {
		got = append(got, c.Client+": "+hint.Of(c.Problem))
	}
	want := []string{"vscode: ", "cursor: halter connect cursor", "codex: halter connect codex --project", "gemini: mend the file"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
