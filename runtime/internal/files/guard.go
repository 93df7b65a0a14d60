package files

import (
	"path"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const gitFolder = ".git"

// Claude Code checks a project out again in .claude/worktrees/NAME. Those folders hold source, not configuration.
const claudeFolder, worktreesFolder = ".claude", "worktrees"

// WorktreesIn returns the folder inside a read-only path whose content is writable again, or "" if it has none.
func WorktreesIn(readOnly string) string {
	if path.Base(readOnly) != claudeFolder {
		return ""
	}
	return readOnly + "/" + worktreesFolder
}

// hostConfig holds the folded names of the project configuration of editors and MCP clients. Each can make the host run
// a command, so it is read-only at any depth.
var hostConfig = []string{
	".amazonq", ".amp", ".augment", ".claude", ".cline", ".codex", ".continue", ".crush.json", ".crushrc", ".cursor", ".devcontainer",
	".devcontainer.json", ".devin", ".factory", ".gemini", ".idea", ".junie", ".mcp.json", ".opencode", ".qwen", ".roo", ".vscode",
	".windsurf", ".zed", "crush.json", "crushrc", "opencode.json", "opencode.jsonc",
}

// mixedFolders hold such configuration beside ordinary files. Only the listed entries are read-only. The folder itself
// can be made but not replaced, since a link or a prepared folder would bring those entries with it.
var mixedFolders = []struct {
	name    string
	entries []string
}{
	{".agents", []string{"hooks.json", "mcp_config.json", "plugins"}},
	{".clinerules", []string{"hooks"}},
	{".github", []string{"agents", "copilot", "extensions", "hooks", "lsp.json", "mcp.json"}},
	{".kiro", []string{"agents", "hooks", "settings"}},
}

// configIn returns the read-only entries of a folder with the folded name, or nil if it is not a mixed folder.
func configIn(part string) []string {
	for _, folder := range mixedFolders {
		if sameName(part, folder.name) {
			return folder.entries
		}
	}
	return nil
}

// A guard decides which names in one host folder are protected. The names hold no symbolic links, and need not exist.
type guard struct {
	gitWrite bool
	anchors  []anchor // the hidden ones come first
}

// An anchor is a protected path that is given in full, as opposed to a name that is protected at any depth.
type anchor struct {
	name   string
	folded []string
	reason Reason
}

// An intent is what a caller is about to do with a name.
type intent int

const (
	reading intent = iota
	// makingFolder is the only change allowed to a parent of an anchor. Any other change could move the anchor, or
	// replace it with a link or a prepared folder.
	makingFolder
	changing
)

// runByHost reports whether any of the folded parts is read-only by its name.
func (g *guard) runByHost(parts []string) bool {
	for i, part := range parts {
		if part == claudeFolder && i+2 < len(parts) && parts[i+1] == worktreesFolder {
			continue
		}
		is := func(name string) bool { return sameName(part, name) }
		if !g.gitWrite && is(gitFolder) || strings.HasSuffix(part, ".code-workspace") || slices.ContainsFunc(hostConfig, is) ||
			i > 0 && slices.ContainsFunc(configIn(parts[i-1]), is) {
			return true
		}
	}
	return false
}

func (g *guard) check(name string, i intent) error {
	if g == nil || i == reading && (len(g.anchors) == 0 || g.anchors[0].reason != Hidden) {
		return nil
	}
	parts := fold(name)
	for _, a := range g.anchors {
		n := min(len(parts), len(a.folded))
		if !slices.EqualFunc(parts[:n], a.folded[:n], sameName) {
			continue
		}
		if inside := n == len(a.folded); i == changing || inside && (i != reading || a.reason == Hidden) {
			return &Denial{name, i != reading, a.reason}
		}
	}
	if i != reading && g.runByHost(parts) || i == changing && len(parts) > 0 && configIn(parts[len(parts)-1]) != nil {
		return &Denial{name, true, HostRuns}
	}
	return nil
}

// fold splits a path into parts, and gives the same text to any two parts that some file system treats as one name. It
// does so on every platform, since a folder may be shared with a machine of another kind.
func fold(name string) []string {
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		name = norm.NFD.String(cases.Fold().String(strings.ToUpper(norm.NFD.String(strings.Map(dropIgnored, name)))))
	}
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '/' || r == '\\' })
	kept := parts[:0]
	for _, part := range parts {
		// Windows ignores the name of an alternate data stream, and dots and spaces at the end.
		stem, _, _ := strings.Cut(part, ":")
		if stem = strings.TrimRight(stem, ". "); stem != "" {
			kept = append(kept, stem)
		} else if part != "." && runtime.GOOS != "windows" { // where "..." is the folder itself
			kept = append(kept, part)
		}
	}
	return kept
}

// dropIgnored drops the invisible characters that HFS+ leaves out of a comparison.
func dropIgnored(r rune) rune {
	if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
		return -1
	}
	return r
}

// sameName reports whether the folded part could open the folded name. That includes Windows' 8.3 short names: GIT~1
// for .git, or two letters and a hash once the numbered names have run out.
func sameName(part, name string) bool {
	if part == name {
		return true
	}
	stem, rest, short := strings.Cut(part, "~")
	number, extension, _ := strings.Cut(rest, ".")
	if !short || number == "" || strings.Trim(number, "0123456789") != "" {
		return false
	}
	long, longExtension := strings.TrimLeft(name, "."), ""
	if i := strings.LastIndexByte(long, '.'); i >= 0 {
		long, longExtension = long[:i], long[i+1:]
	}
	long = strings.NewReplacer(".", "", " ", "").Replace(long)
	hashed := len(stem) == 6 && strings.HasPrefix(long, stem[:2]) && strings.Trim(stem[2:], "0123456789abcdef") == ""
	return (hashed || stem == long[:min(len(long), 6)]) && extension == longExtension[:min(len(longExtension), 3)]
}
