//go:build unix

package files

import (
	"fmt"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

func TestNoSpellingPlantsWhatTheHostRuns(t *testing.T) {
	top := lay(t, map[string]string{
		".git/config": "safe", "link": "-> .git", "prepared/tasks.json": "", "file": "",
		".github/x": "", ".GitHub/x": "", "GITHUB~1/x": "", "prepared/.github./x": "", ".agents/x": "",
	})
	tree := workspace(t, top, Protected{})
	g := newGuest(t, tree)
	t.Run("protected", func(t *testing.T) {
		staysAsItIs(t, top)
		for _, name := range []string{
			".git/commondir", "link/hooks", ".GIT", ".Git", "prepared/.gIt", ".git.", ".git ", ".git::$INDEX_ALLOCATION", "GIT~1", ".g\u200cit", `a\.git`,
			".vscode", ".VSCode", ".v\u017fcode", "VSCODE~1", ".MCP.json", "MCP~1.JSO", "a.Code-Workspace", "a.code-wor\u212aspace",
			".devin", ".github/hooks", ".GitHub/Hooks", "GITHUB~1/EXTENS~1", "prepared/.github./MCP.json", ".github/agents", ".agents/plugins",
		} {
			wantDenial(t, name, create(t, tree, name), HostRuns)
			wantDenial(t, name, create(t, tree, name+"/new"), HostRuns)
			g.wantDenial(name, g.write(name), eacces, HostRuns)
			g.wantDenial(name, g.mkdir(name), eacces, HostRuns)
			g.wantDenial(name, g.rename("prepared", name), eacces, HostRuns)
			g.wantDenial(name, g.symlink("prepared", name), eacces, HostRuns)
			g.wantDenial(name, g.link("file", name), eacces, HostRuns)
		}
		g.wantDenial("a second name", g.link(".git/config", "second"), eacces, HostRuns)
		g.wantDenial("unlink", g.unlink(".git/config"), eacces, HostRuns)
		g.wantDenial("touch", g.touch("link/config"), eacces, HostRuns)
		g.wantDenial("truncate", g.open(".git/config", 0, oTrunc, rightToRead, nil), eacces, HostRuns)
	})
	for _, name := range []string{".gitignore", ".github/a", ".github/workflows/hooks", ".github/hooks.md", "hooks/a", ".agents/skills/a", "a.git/b", "git", ".vscodeignore", "mcp.json", "a~1"} {
		testenv.Must(t, create(t, tree, name))
	}
	if g.read(".git/config") != "safe" {
		t.Error("what is read-only cannot be read")
	}
}

func TestRenamingAParentUncoversNothing(t *testing.T) {
	top := lay(t, map[string]string{
		".git/config": "safe", "a/b/.vscode/tasks.json": "safe", "home/me/halter/key": marker, "via": "-> home/me", "prepared/halter.yaml": "",
	})
	staysAsItIs(t, top)
	g := newGuest(t, workspace(t, top, Protected{Hidden: []string{top + "/via/halter", top + "/future/halter.yaml"}, ReadOnly: []string{top + "/hooks"}}))
	for name, want := range map[string]Reason{
		".git": HostRuns, "a": HostRuns, "a/b": HostRuns, "a/b/.vscode": HostRuns,
		"home": Hidden, "HOME": Hidden, "home/me": Hidden, "home/me/halter": Hidden, "via": Hidden,
	} {
		g.wantDenial(name, g.rename(name, "moved"), eacces, want)
	}
	for _, name := range []string{"future", "Future", "via"} {
		g.wantDenial(name, g.rename("prepared", name), eacces, Hidden)
		g.wantDenial(name, g.symlink("prepared", name), eacces, Hidden)
	}
	for _, name := range []string{"home/me/halter/key", "via/halter/key", "home/ME/Halter/key"} {
		g.wantDenial(name, g.open(name, followLinks, 0, rightToRead, nil), eacces, Hidden)
	}
	if listed := g.list("home/me"); listed == "" || strings.Contains(listed, "halter") {
		t.Errorf("the guest lists %q", listed)
	}
}

func TestConfigKeptUnderAnotherNameIsProtected(t *testing.T) {
	for name, content := range map[string]map[string]string{
		"a link":          {".vscode": "-> shared/kept"},
		"linked hooks":    {".git/hooks": "-> ../shared/kept"},
		"Copilot's hooks": {".github/hooks": "-> ../shared/kept"},
		"a .git file":     {".git": "gitdir: shared/kept\n"},
		"core.hooksPath":  {".git/config": "[core]\r\n\thooksPath = shared/kept # ours\r\n"},
		"husky":           {".git/config": "[core]\n\tHooksPath=\"./shared/kept/_\"\n"},
		"an include":      {".git/config": "[include]\n\tpath = ../shared/kept\n"},
	} {
		t.Run(name, func(t *testing.T) {
			content["shared/kept/x"] = ""
			top := lay(t, content)
			g := newGuest(t, workspace(t, top, Protected{}))
			g.wantDenial("write", g.write("shared/kept/pre-commit"), eacces, HostRuns)
			g.wantDenial("rename", g.rename("shared", "moved"), eacces, HostRuns)
			g.must(g.write("shared/other"))
			if _, readOnly, err := (Protected{}).Within(top); !strings.HasSuffix(fmt.Sprint(readOnly), "shared/kept]") {
				t.Errorf("a sandbox would guard %v, %v", readOnly, err)
			}
		})
	}
}

func TestAFolderThatHoldsHooksCannotBeSwappedIn(t *testing.T) {
	top := lay(t, map[string]string{"prepared/hooks/a.json": "", "link": "-> prepared", "old/.github/hooks/a.json": "", "plain/.github/workflows/ci.yml": ""})
	g := newGuest(t, workspace(t, top, Protected{}))
	for _, name := range []string{".github", ".GITHUB", "prepared/.github"} {
		g.wantDenial(name, g.rename("prepared", name), eacces, HostRuns)
		g.wantDenial(name, g.rename("link", name), eacces, HostRuns)
		g.wantDenial(name, g.symlink("prepared", name), eacces, HostRuns)
	}
	g.wantDenial("the folder", g.rename("old/.github", "moved"), eacces, HostRuns)
	g.wantDenial("its parent", g.rename("old", "moved"), eacces, HostRuns)
	g.must(g.rename("plain", "moved"))
	g.must(g.mkdir(".github"))
	g.must(g.write(".github/CODEOWNERS"))
}

func TestHooksBehindALinkedFolderAreProtected(t *testing.T) {
	top := lay(t, map[string]string{".github": "-> meta", "meta/hooks/a.json": ""})
	g := newGuest(t, workspace(t, top, Protected{}))
	for _, name := range []string{"meta/hooks/a.json", ".github/hooks/b.json", "meta/mcp.json"} {
		g.wantDenial(name, g.write(name), eacces, HostRuns)
	}
	g.must(g.write(".github/CODEOWNERS"))
	if _, readOnly, err := (Protected{}).Within(top); fmt.Sprint(readOnly) != "[meta/hooks]" {
		t.Errorf("a sandbox would guard %v, %v", readOnly, err)
	}
}

func TestGitWriteOpensOnlyGit(t *testing.T) {
	tree := workspace(t, lay(t, map[string]string{".git/config": "[core]\nhooksPath = hooks\n"}), Protected{GitWrite: true})
	testenv.Must(t, create(t, tree, ".git/index"))
	testenv.Must(t, create(t, tree, "hooks/pre-commit"))
	wantDenial(t, ".mcp.json", create(t, tree, ".mcp.json"), HostRuns)
}

func TestWithinListsWhatASandboxMustCover(t *testing.T) {
	top := lay(t, map[string]string{
		".git/config": "", "a/.VSCode/x": "", "node_modules/p/.idea/x": "", "home/.claude/x": "", ".zed": "-> /nowhere", "plain": "",
	})
	hidden, readOnly, err := Protected{Hidden: []string{top + "/home", top + "/home/key", top + "/absent"}}.Within(top)
	if got := fmt.Sprint(hidden, readOnly, err); got != "[home] [.git a/.VSCode] <nil>" {
		t.Errorf("got %s", got)
	}
	if _, err := OpenDir(top+"/home", Protected{Hidden: []string{top + "/home"}}); err == nil {
		t.Error("halter's own folder opened as a workspace")
	}
}
