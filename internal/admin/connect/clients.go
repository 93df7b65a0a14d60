package connect

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
)

const folderVariable = "${workspaceFolder}"

// A client is a program that starts MCP servers.
type client struct {
	name, title string
	program     string               // its command, if that shows that it is installed
	folder      func(folders) string // where it keeps the user's settings
	// files and projectFiles are the names that its config may have, in that folder and in a project. The first is for
	// a new file. projectFiles is empty if halter knows no such file.
	files, projectFiles []string
	dialect
	// defaults are further keys of a new entry, which the user may then change.
	defaults fields
	// workspace is how an entry in the user's file refers to the open project: a variable, MCP's roots, "." if the
	// client starts servers there, or "" if there is no way.
	workspace string
	passing   passing
	expands   []string     // the texts, besides ${, that the client takes for the start of a variable
	noShell   bool         // it cannot run commands itself
	shellOff  *shellSwitch // nil if halter knows no setting that turns its shell off
}

// A dialect is how a client's file spells an entry.
type dialect struct {
	syntax syntax
	key    string // the key of the table of servers
	kind   string // the entry's "type", if it needs one
	env    string // the key of the entry's variables
	argv   bool   // "command" is a list that also holds the arguments
}

var (
	plainJSON  = dialect{syntax: jsonSyntax{}, key: "mcpServers", env: "env"}
	typedJSON  = dialect{syntax: jsonSyntax{}, key: "mcpServers", env: "env", kind: "stdio"}
	vscodeJSON = dialect{syntax: jsonSyntax{}, key: "servers", env: "env", kind: "stdio"}
)

// Some clients give up on a call after a minute. These limits outlast the ten minutes that Bash may take.
const (
	callSeconds      json.Number = "660"
	callMilliseconds json.Number = "660000"
)

var clients = []client{
	{
		name: "vscode", title: "VS Code", dialect: vscodeJSON, workspace: config.Roots,
		folder: inConfig("Code/User"), files: []string{"mcp.json"}, projectFiles: []string{".vscode/mcp.json"},
	},
	{
		name: "vscode-insiders", title: "VS Code Insiders", dialect: vscodeJSON, workspace: config.Roots,
		folder: inConfig("Code - Insiders/User"), files: []string{"mcp.json"}, projectFiles: []string{".vscode/mcp.json"},
	},
	{
		name: "vscode-server", title: "VS Code Server", dialect: vscodeJSON, workspace: config.Roots,
		folder: inHome(".vscode-server/data/User"), files: []string{"mcp.json"}, projectFiles: []string{".vscode/mcp.json"},
	},
	{
		name: "cursor", title: "Cursor", dialect: plainJSON, workspace: folderVariable,
		folder: inHome(".cursor"), files: []string{"mcp.json"}, projectFiles: []string{".cursor/mcp.json"},
	},
	{
		name: "claude-code", title: "Claude Code", program: "claude", dialect: typedJSON, workspace: ".", passing: inherited,
		folder: movedBy("CLAUDE_CONFIG_DIR", ""), files: []string{".claude.json"}, projectFiles: []string{".mcp.json"},
		shellOff: &shellSwitch{
			path: []string{"permissions", "deny"}, value: []string{"Bash", "PowerShell", "Monitor"},
			folder: movedBy("CLAUDE_CONFIG_DIR", ".claude"), file: "settings.json", projectFile: ".claude/settings.local.json",
		},
	},
	{
		name: "claude-desktop", title: "Claude Desktop", dialect: plainJSON, noShell: true,
		folder: folders.claudeDesktop, files: []string{"claude_desktop_config.json"},
	},
	{
		name: "codex", title: "Codex", program: "codex", workspace: ".", passing: byName,
		dialect: dialect{syntax: tomlSyntax{}, key: "mcp_servers", env: "env"}, defaults: fields{{"tool_timeout_sec", callSeconds}},
		folder: movedBy("CODEX_HOME", ".codex"), files: []string{"config.toml"}, projectFiles: []string{".codex/config.toml"},
		shellOff: &shellSwitch{path: []string{"features", "shell_tool"}, value: false},
	},
	{
		name: "zed", title: "Zed", workspace: ".", dialect: dialect{syntax: jsonSyntax{}, key: "context_servers", env: "env"},
		folder: folders.zed, files: []string{"settings.json"}, projectFiles: []string{".zed/settings.json"},
	},
	{
		name: "windsurf", title: "Windsurf", dialect: plainJSON,
		folder: inHome(".codeium/windsurf"), files: []string{"mcp_config.json"},
	},
	{
		name: "gemini", title: "Gemini CLI", program: "gemini", dialect: plainJSON, workspace: ".", passing: byReference,
		folder: func(f folders) string { return filepath.Join(f.from("GEMINI_CLI_HOME"), ".gemini") },
		files:  []string{"settings.json"}, projectFiles: []string{".gemini/settings.json"},
		shellOff: &shellSwitch{path: []string{"tools", "exclude"}, value: []string{"run_shell_command"}},
	},
	{
		name: "opencode", title: "opencode", program: "opencode", workspace: ".", passing: inherited, expands: []string{"{env:", "{file:"},
		dialect:  dialect{syntax: jsonSyntax{}, key: "mcp", env: "environment", kind: "local", argv: true},
		defaults: fields{{"timeout", callMilliseconds}},
		folder:   func(f folders) string { return filepath.Join(f.xdg(), "opencode") },
		files:    []string{"opencode.json", "opencode.jsonc"}, projectFiles: []string{"opencode.json", "opencode.jsonc"},
		shellOff: &shellSwitch{path: []string{"permission", "bash"}, value: "deny"},
	},
	{
		name: "copilot", title: "Copilot CLI", program: "copilot", dialect: typedJSON, workspace: ".", defaults: fields{{"tools", []string{"*"}}},
		folder: movedBy("COPILOT_HOME", ".copilot"), files: []string{"mcp-config.json"}, projectFiles: []string{".github/mcp.json"},
	},
	{
		name: "amazon-q", title: "Amazon Q Developer", dialect: plainJSON,
		folder: inHome(".aws/amazonq"), files: []string{"mcp.json"}, projectFiles: []string{".amazonq/mcp.json"},
	},
	{
		name: "amp", title: "Amp", program: "amp", workspace: ".", dialect: dialect{syntax: jsonSyntax{}, key: "amp.mcpServers", env: "env"},
		folder: inHome(".config/amp"), files: []string{"settings.json", "settings.jsonc"}, projectFiles: []string{".amp/settings.json", ".amp/settings.jsonc"},
	},
	{
		name: "antigravity", title: "Antigravity", program: "agy", dialect: plainJSON,
		folder: inHome(".gemini/config"), files: []string{"mcp_config.json"}, projectFiles: []string{".agents/mcp_config.json"},
	},
	{
		name: "auggie", title: "Auggie", program: "auggie", dialect: plainJSON, workspace: ".",
		folder: inHome(".augment"), files: []string{"settings.json"},
	},
	{
		name: "cline", title: "Cline", program: "cline", dialect: plainJSON, defaults: fields{{"timeout", callSeconds}},
		folder: movedBy("CLINE_DIR", ".cline"), files: []string{"data/settings/cline_mcp_settings.json"},
	},
	{
		name: "continue", title: "Continue", dialect: plainJSON,
		folder: inHome(".continue"), files: []string{"mcpServers/halter.json"}, projectFiles: []string{".continue/mcpServers/halter.json"},
	},
	{
		name: "crush", title: "Crush", program: "crush", workspace: ".", passing: inherited, expands: []string{"$", "`"},
		dialect: dialect{syntax: jsonSyntax{}, key: "mcp", env: "env", kind: "stdio"},
		folder:  func(f folders) string { return filepath.Join(f.xdg(), "crush") },
		files:   []string{"crush.json"}, projectFiles: []string{".crush.json", "crush.json"},
		shellOff: &shellSwitch{path: []string{"options", "disabled_tools"}, value: []string{"bash"}},
	},
	{
		name: "devin", title: "Devin", program: "devin", dialect: plainJSON,
		folder: folders.devin, files: []string{"mcp_config.json"},
	},
	{
		name: "droid", title: "Factory Droid", program: "droid", dialect: typedJSON, workspace: ".",
		folder: inHome(".factory"), files: []string{"mcp.json"}, projectFiles: []string{".factory/mcp.json"},
	},
	{
		name: "junie", title: "Junie", program: "junie", dialect: plainJSON,
		folder: inHome(".junie"), files: []string{"mcp/mcp.json"}, projectFiles: []string{".junie/mcp/mcp.json"},
	},
	{
		name: "kimi", title: "Kimi CLI", dialect: plainJSON, workspace: ".",
		folder: movedBy("KIMI_SHARE_DIR", ".kimi"), files: []string{"mcp.json"},
	},
	{
		name: "kiro", title: "Kiro", program: "kiro-cli", dialect: plainJSON,
		folder: inHome(".kiro"), files: []string{"settings/mcp.json"}, projectFiles: []string{".kiro/settings/mcp.json"},
	},
	{
		name: "lm-studio", title: "LM Studio", dialect: plainJSON, noShell: true,
		folder: inHome(".lmstudio"), files: []string{"mcp.json"},
	},
	{
		name: "qwen", title: "Qwen Code", program: "qwen", dialect: plainJSON, workspace: ".", passing: byReference, expands: []string{"$"},
		folder: inHome(".qwen"), files: []string{"settings.json"}, projectFiles: []string{".qwen/settings.json"},
	},
	{
		name: "roo", title: "Roo Code", dialect: plainJSON, workspace: ".", defaults: fields{{"timeout", callSeconds}},
		folder: inConfig("Code/User/globalStorage/rooveterinaryinc.roo-cline"), files: []string{"settings/mcp_settings.json"}, projectFiles: []string{".roo/mcp.json"},
	},
}

func (c client) userFile(f folders) string { return firstPresent(c.folder(f), c.files) }

// Clients returns the names that [Options.Client] takes.
func Clients() []string {
	names := make([]string, len(clients))
	for i, c := range clients {
		names[i] = c.name
	}
	return names
}

func clientNamed(name string) (client, error) {
	for _, c := range clients {
		if strings.EqualFold(name, c.name) {
			return c, nil
		}
	}
	err := fmt.Errorf("%.40q is not a client that halter knows", name)
	known := strings.Join(Clients(), ", ")
	if meant := suggest.Closest(name, Clients()); meant != "" {
		return client{}, hint.With(err, "did you mean %s? The clients are %s", meant, known)
	}
	return client{}, hint.With(err, "the clients are %s; for another, adapt what this prints: halter connect claude-desktop --print", known)
}
