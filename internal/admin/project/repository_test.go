//go:build unix

package project

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

// inFolder runs a script in a folder.
func inFolder(t *testing.T, dir, script string) {
	testenv.Program(t, "git")
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=Ada -c user.email=ada@example.com -c advice.defaultBranchName=false "$@"; }; `+script)
	cmd.Dir = dir
	testenv.Output(t, cmd)
}

func TestNoProgramComesFromAFolderThatOthersWrite(t *testing.T) {
	home := lay(t, nil)
	inFolder(t, home, `for dir in . .pyenv mono other; do git init -q $dir; git -C $dir commit -q --allow-empty -m First; done
		git -C mono worktree add -q ../fix; git -C mono worktree add -q ../sibling; git -C other worktree add -q ../other-fix
		mkdir fix/api; git init -q fix/api`)
	c := &config.Config{
		Sandboxes: map[string]config.Sandbox{"other": {
			Projects: []string{home + "/other", home + "/plain"},
			Files:    []plugins.Files{{From: "~/out", Access: plugins.Write}, {From: "~/.pyenv", Access: plugins.Read}},
		}},
		Plugins: map[string]config.Plugin{"notes": {Grants: plugins.Capabilities{Files: []plugins.Files{{From: "~/notes", Access: plugins.Write}}}}},
	}
	tools := toolsOutside(untrustedFolders(config.Home{Data: home + "/data"}, c, home+"/fix/api"))
	for _, dir := range []string{".", ".pyenv", "shop", "fix/api", "fix", "mono", "sibling", "other", "other-fix", "plain", "out", "notes", "data"} {
		if want := !slices.Contains([]string{".", ".pyenv", "shop"}, dir); tools.distrusts(filepath.Join(home, dir, "bin")) != want {
			t.Errorf("distrust of %s is not %v", dir, want)
		}
	}
}

func TestRemotesThatACommandMayHaveWrittenNeedAReader(t *testing.T) {
	const (
		remote  = "git -C shop remote add origin git@ssh.example.com:shop.git; "
		own     = "git init -q shop; " + remote
		tracked = `git init -q --bare shop; ` + remote + `git -C shop config core.bare false; git -C shop config core.worktree .; `
		linked  = "git init -q main; git -C main commit -q --allow-empty -m First; git -C main worktree add -q ../shop; " + remote
	)
	for name, c := range map[string]struct {
		script, marked         string
		unreadGets, readerGets bool
	}{
		"the user's own":                 {own, "shop/sub", true, true},
		"in a home folder of dotfiles":   {"git init -q .; " + own, "", true, true},
		"a linked worktree":              {linked, "", true, true},
		"made in a workspace":            {own, "shop", false, true},
		"made below a workspace":         {own, ".", false, true},
		"a worktree of such a one":       {linked, "main", false, true},
		"made inside another repository": {"git init -q ..; " + own, "", false, true},
		"files that look like one":       {tracked, "", false, false},
		"the same in a clone":            {tracked + "git init -q ..", "", false, false},
		"the same beside a broken .git":  {tracked + "mkdir shop/.git", "", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			home := lay(t, map[string]string{
				".ssh/known_hosts": "ssh.example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB\n",
				"outer/src/shop/a": "",
			})
			src := filepath.Join(home, "outer/src")
			if name == "in a home folder of dotfiles" {
				src = home
			}
			inFolder(t, src, "rm -f shop/a; "+c.script)
			for unread, want := range map[bool]bool{true: c.unreadGets, false: c.readerGets} {
				p := proposalFor(t, src, unread)
				if c.marked != "" {
					testenv.Must(t, p.home.MarkGitWritable(filepath.Join(src, c.marked)))
				}
				if p.addGit(t.Context()); (len(p.profile.SSH) > 0) != want {
					t.Errorf("with unread %v, ssh is %v, and the notes %q", unread, p.profile.SSH, p.Notes)
				}
			}
		})
	}
}

func TestAFolderThatOnlyClaimsToBeAWorktreeGetsNoProfile(t *testing.T) {
	home := lay(t, nil)
	inFolder(t, home, "git init -q shop; git -C shop commit -q --allow-empty -m First; git -C shop worktree add -q ../fix; cp -R fix claim")
	c := &config.Config{Sandboxes: map[string]config.Sandbox{"shop": {Projects: []string{home + "/shop"}}}}
	for dir, want := range map[string]string{"fix": "shop", "fix/sub": "shop", "claim": ""} {
		if name, _, whole := ProfileAt(config.Home{}, c, filepath.Join(home, dir)); name != want || whole != (dir == "fix") {
			t.Errorf("%s gets the profile %q, with whole %v", dir, name, whole)
		}
	}
}

func TestAPortThatIsGrantedOnTheHostIsNotShown(t *testing.T) {
	p := proposalFor(t, lay(t, map[string]string{"shop/.env": "PORT=3000\n", "shop/Procfile": "web: a --port 8000\napi: b --port 8001"}), true)
	p.profile.Hosts = []string{"localhost:3000", "127.0.0.1:8001"}
	if p.addPorts(); !slices.Equal(p.profile.Ports, []int{8000}) {
		t.Errorf("the ports are %v", p.profile.Ports)
	}
}
