// Package platforms takes halter through what needs no sandbox engine, on macOS and Windows. On Linux it runs the
// Windows build under Wine.
package platforms

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/test/npmregistry"
	"github.com/halter/halter/internal/test/testenv"
)

// userName puts a space and a letter that is not ASCII into every path.
const userName = "Zoë A"

// A user has an empty home folder and one project in it.
type user struct {
	halter, env []string
	// home and config are the user's folders as the test reaches them.
	home, config string
	// homeAsSeen is the home folder as halter names it.
	homeAsSeen, separator string
}

func TestTheNativeBuild(t *testing.T) {
	if runtime.GOOS == "linux" {
		t.Skip("the other suites cover Linux")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	home := filepath.Join(dir, userName)
	u := &user{halter: []string{testenv.Halter(t)}, home: home, homeAsSeen: home, separator: string(filepath.Separator)}
	if u.config = filepath.Join(home, "AppData", "Roaming"); runtime.GOOS == "darwin" {
		u.config = filepath.Join(home, "Library", "Application Support")
	}
	u.env = append(os.Environ(), "HOME="+home, "USERPROFILE="+home, "APPDATA="+u.config, "LOCALAPPDATA="+filepath.Join(home, "AppData", "Local"), "HALTER_HOME=")
	u.work(t)
}

func (u *user) work(t *testing.T) {
	// No engine answers, on any machine.
	u.env = append(u.env, "DOCKER_HOST=unix:///none.sock", "CONTAINER_HOST=unix:///none.sock")
	testenv.WriteFile(t, u.inProject("notes.txt"), "one two\r\nthree\r\n")
	testenv.WriteFile(t, u.inProject(".git/config"), "[core]\n")
	t.Run("connect", u.connects)
	t.Run("a Go plugin", u.usesAGoPlugin)
	t.Run("an npm plugin", u.usesAnNPMPlugin)
	t.Run("a client", u.worksFromAClient)
	t.Run("what was stored", func(t *testing.T) {
		testenv.Contains(t, u.run(t, "audit"), "wc/count", "Edit")
		u.run(t, "audit", "verify")
		testenv.Contains(t, u.run(t, "call", "Read", "file_path=/memories/user/a.md"), "remember")
	})
}

func (u *user) connects(t *testing.T) {
	testenv.WriteFile(t, filepath.Join(u.home, ".codex", "config.toml"), "model = \"m\" # mine\r\n")
	u.run(t, "connect", "codex", "--disable-shell")
	testenv.Contains(t, testenv.ReadFile(t, filepath.Join(u.home, ".codex", "config.toml")), "# mine\r\n", "[mcp_servers.halter]\r\n", "shell_tool = false")
	testenv.Contains(t, u.run(t, "connect", "codex"), "already connected")
	u.run(t, "connect", "vscode", "--project")
	testenv.Contains(t, testenv.ReadFile(t, u.inProject(".vscode/mcp.json")), `"halter"`)
	u.run(t, "connect", "claude-desktop", "--workspace", ".")
	if _, err := os.Stat(filepath.Join(u.config, "halter")); err != nil {
		t.Errorf("connect made no home: %v", err)
	}
	if listed := u.run(t, "connect"); strings.Count(listed, " yes ") != 3 {
		t.Errorf("three clients are connected, but the list is:\n%s", listed)
	}
}

func (u *user) usesAGoPlugin(t *testing.T) {
	source := filepath.Join(testenv.Root(), "examples", "plugins", "wc")
	testenv.WriteFile(t, filepath.Join(u.home, "wc", "wc.wasm"), string(testenv.GoPlugin(t, source)))
	testenv.WriteFile(t, filepath.Join(u.home, "wc", "plugin.yaml"), testenv.ReadFile(t, filepath.Join(source, "plugin.yaml"))+"wasm: wc.wasm\n")
	u.run(t, "add", u.asSeen("wc"), "--yes")
	testenv.Contains(t, u.run(t, "call", "wc-count", "path=notes.txt", "--workspace", "."), `"words":3`)
}

func (u *user) usesAnNPMPlugin(t *testing.T) {
	registry := npmregistry.WithTinyMCP(t)
	registry.Publish(`{"name": "@acme/notes", "version": "1.0.0", "bin": "bin/main.js", "dependencies": {"tiny-mcp": "1"}}`,
		"bin/main.js", `require("tiny-mcp")({ show: require("../lib/show") });`,
		"lib/show.js", `const fs = require("fs"), path = require("path");
			module.exports = ({ name }) => {
				fs.writeFileSync("/workspace/shown.txt", name);
				return fs.readFileSync(path.join(__dirname, "greeting.txt")) + fs.readFileSync(path.join("/workspace", name));
			};`,
		"lib/greeting.txt", "Notes: ")
	testenv.WriteFile(t, filepath.Join(u.home, ".npmrc"), "registry="+registry.URL+"\r\n")
	u.run(t, "add", "npm:@acme/notes", "--yes", "--files", "/workspace:write")
	testenv.Contains(t, u.run(t, "call", "notes-show", "name=notes.txt", "--workspace", "."), "Notes: one two")
	testenv.Contains(t, testenv.ReadFile(t, u.inProject("shown.txt")), "notes.txt")
}

// worksFromAClient starts halter as the entry that connect wrote says.
func (u *user) worksFromAClient(t *testing.T) {
	var config struct {
		MCPServers struct {
			Halter struct {
				Command string
				Args    []string
			}
		}
	}
	testenv.Must(t, json.Unmarshal([]byte(testenv.ReadFile(t, filepath.Join(u.config, "Claude", "claude_desktop_config.json"))), &config))
	entry := config.MCPServers.Halter
	argv := slices.Concat(u.halter[:len(u.halter)-1], []string{entry.Command}, entry.Args)
	server, err := client.NewStdioMCPClient(argv[0], u.env, argv[1:]...)
	testenv.Must(t, err)
	defer server.Close()
	hello := mcp.InitializeParams{ProtocolVersion: mcp.LATEST_PROTOCOL_VERSION, ClientInfo: mcp.Implementation{Name: "test", Version: "1"}}
	_, err = server.Initialize(t.Context(), mcp.InitializeRequest{Params: hello})
	testenv.Must(t, err)

	type object = map[string]any
	for _, c := range []struct {
		tool      string
		arguments object
		fails     bool
		want      string
	}{
		{"Read", object{"file_path": u.asSeen("my project", "notes.txt")}, false, "three"},
		{"Read", object{"file_path": u.respelled(u.asSeen("my project", "notes.txt"))}, false, "three"},
		{"Edit", object{"file_path": "notes.txt", "old_string": "two\nthree", "new_string": "2\n3 4"}, false, "notes.txt"},
		{"Write", object{"file_path": u.asSeen("my project", "src", "new.go"), "content": "package new\n"}, false, "new.go"},
		{"Glob", object{"pattern": "**/*.go"}, false, "src/new.go"},
		{"Grep", object{"pattern": "^package", "path": u.asSeen("my project", "src")}, false, "src/new.go"},
		{"Write", object{"file_path": "/memories/user/a.md", "content": "remember"}, false, "a.md"},
		{"wc-count", object{"path": "notes.txt"}, false, `"words":4`},
		{"notes-show", object{"name": "src/new.go"}, false, "Notes: package new"},
		{"Write", object{"file_path": u.asSeen("my project", ".git", "hooks", "pre-commit"), "content": "x"}, true, "protected"},
		{"Write", object{"file_path": ".VSCode/tasks.json", "content": "x"}, true, "protected"},
		{"Read", object{"file_path": u.asSeen(".codex", "config.toml")}, true, "outside"},
		{"Read", object{"file_path": ".." + u.separator + ".npmrc"}, true, "outside"},
		{"Bash", object{"command": "true"}, true, "start Docker or Podman"},
	} {
		result, err := server.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: c.tool, Arguments: c.arguments}})
		testenv.Must(t, err)
		if text := mcp.GetTextFromContent(result.Content[0]); result.IsError != c.fails || !strings.Contains(text, c.want) {
			t.Errorf("%s %v gave %q with the error flag %v, want %q", c.tool, c.arguments, text, result.IsError, c.want)
		}
	}

	// Windows refuses to replace or delete a file that is open, and the server is still running.
	u.run(t, "remove", "notes")
	u.run(t, "backup", u.asSeen("home.backup"))
	u.run(t, "prune")
	testenv.Contains(t, testenv.ReadFile(t, u.inProject("notes.txt")), "one 2\r\n3 4\r\n")
	testenv.Contains(t, testenv.ReadFile(t, u.inProject("src/new.go")), "package new\n")
}

func (u *user) inProject(name string) string { return filepath.Join(u.home, "my project", name) }

// asSeen returns a path in the home folder as the user would type it.
func (u *user) asSeen(names ...string) string {
	return u.homeAsSeen + u.separator + strings.Join(names, u.separator)
}

// respelled writes a path of Windows in lower case, as VS Code does with the drive.
func (u *user) respelled(path string) string {
	if u.separator == "/" {
		return path
	}
	return strings.ToLower(path)
}

// run runs halter in the project, and returns its standard output.
func (u *user) run(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), u.halter[0], slices.Concat(u.halter[1:], args)...)
	cmd.Dir, cmd.Env = u.inProject("."), u.env
	return testenv.Output(t, cmd)
}
