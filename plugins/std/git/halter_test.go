package main

import (
	"os"
	"path"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins/std/internal/testhome"
	"github.com/halter/halter/sdk/sdktest"
)

func TestInHalter(t *testing.T) {
	home, c := testhome.Install(t, "git"), generate(t, 7)
	home.Workspace = c.dir
	c.call = func(tool string, arguments args) (result sdktest.Result) {
		result.Text, result.IsError = home.Call("git-"+tool, arguments)
		return result
	}
	c.agree("log", args{"revision": "--all", "count": 1000, "format": "patch"}, fullLog+" --all -p")
	c.agree("show", args{"revision": "outer"}, "show outer")
	c.agreeOnBlame(args{"path": c.files()[len(c.files())-1], "revision": "main"}, "main")
	c.makeChanges()
	c.agreeOnWorkingTree()
	c.commit("Changes")
	c.agreeOnFolders()

	t.Run("folders whose names are not UTF-8", func(t *testing.T) {
		c := newCheckout(t)
		c.commit("Empty")
		if err := os.Mkdir(c.path("caf\xe9"), 0o700); err != nil {
			testenv.Missing(t, "a file system that takes names which are not UTF-8")
		}
		c.write("caf\xe9/a", "1\n")
		c.write("outer/caf\xe9/a", "1\n")
		home.Workspace = c.dir
		if got, _ := home.Call("git-status", args{}); got != "## main\n?? caf\ufffd/\n?? outer/\n" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAHistoryOutsideTheWorkspaceNamesItsCure(t *testing.T) {
	origin, bare := newCheckout(t), at(t, t.TempDir()+"/it's bare.git")
	origin.write("dir/a", "1\n")
	origin.commit("First")
	origin.git("clone", "--bare", ".", bare.dir)
	linked, ofBare, shared := t.TempDir(), t.TempDir(), t.TempDir()
	origin.git("worktree", "add", "-b", "linked", linked)
	origin.git("worktree", "add", "-b", "nested", "trees/nested")
	origin.git("clone", "--shared", ".", shared)
	origin.git("submodule", "add", bare.dir, "lib")
	bare.git("worktree", "add", "-b", "other", ofBare)

	home := testhome.Install(t, "git")
	for _, folder := range []string{"lib", "dir"} {
		home.Workspace = origin.path(folder)
		if got, isError := home.Call("git-status", args{}); !isError || !strings.Contains(got, "--workspace") || strings.Contains(got, "grant") {
			t.Errorf("in %s: %q", folder, got)
		}
		home.Workspace = origin.dir
		home.Expect("git-status", args{"repo": folder}, "## main")
	}
	for _, c := range []struct{ workspace, repo, needed string }{
		{shared, "", origin.path(".git/objects")}, {linked, "", origin.path(".git")}, {ofBare, "", "s bare.git"}, {origin.dir, "trees/nested", origin.path(".git")},
	} {
		home.Workspace = c.workspace
		got, _ := home.Call("git-status", args{"repo": c.repo})
		_, command, _ := strings.Cut(got, "\n")
		if !strings.Contains(command, c.needed+":read") || strings.Contains(command, "\n") {
			t.Fatalf("got %q, want one command that grants %s", got, c.needed)
		}
		home.Shell(command)
		if got, _ := home.Call("git-status", args{"repo": c.repo}); got != at(t, c.workspace+"/"+c.repo).git("status", "--short", "--branch") {
			t.Errorf("after %s: %q", command, got)
		}
		home.Shell(strings.Replace(command, "grant", "revoke", 1))
	}
}

func TestARepositoryCannotChooseWhatTheHintGrants(t *testing.T) {
	home := testhome.Install(t, "git")
	for _, c := range []struct{ file, link, granted string }{
		{".git", "gitdir: /srv/a/.git/worktrees/b", "/srv/a/.git"},
		{".git", "gitdir: /srv/a/.git/modules/lib/b", "/srv/a/.git/modules/lib/b"},
		{".git", "gitdir: /srv/a/.git/modules/b/worktrees/c", "/srv/a/.git/modules/b"},
		{".git", "gitdir: /srv/private", ""},
		{".git", "gitdir: /srv/private/worktrees/b", ""},
		{".git", "gitdir: /srv/a/.git/modules/../../../private", ""},
		{".git", `gitdir: C:/a/.git/modules/..\..\..\private`, ""},
		{".git", "gitdir: /srv/private=/a/.git/worktrees/b", ""},
		{".git", "gitdir: /proc/self/cwd/link.git/worktrees/b", ""},
		{".git", "gitdir: /srv/a\nhalter grant git --files /srv/.git/worktrees/b", ""},
		{".git/commondir", "/srv/private", ""},
		{".git/objects/info/alternates", "/srv/private/objects", ""},
	} {
		checkout := at(t, t.TempDir())
		testenv.Must(t, os.MkdirAll(checkout.path(path.Dir(c.file)), 0o700))
		checkout.write(c.file, c.link+"\n")
		home.Workspace = checkout.dir
		got, _ := home.Call("git-status", args{})
		reason, command, _ := strings.Cut(got, "\n")
		if !strings.Contains(reason, "a file of the repository") || (command == "") != (c.granted == "") ||
			command != "" && !strings.Contains(command, c.granted+"="+c.granted+":read") {
			t.Errorf("%q in %s gave %q, want a grant of %q", c.link, c.file, got, c.granted)
		}
	}
}
