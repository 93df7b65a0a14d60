package gate_test

import (
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

// newRepository makes ws a repository of Ada's, with the linked worktree wt beside it.
func newRepository(t *testing.T, profile string) *world {
	w := newWorld(t, "sandboxes: {default: {"+profile+"}}\n")
	t.Setenv("GIT_CONFIG_GLOBAL", w.file("gitconfig", "[user]\nname = Ada \\\"L\\\" King\nemail = ada@example.com\n"))
	for _, name := range []string{"top", "part/file", ".idea/s.xml"} {
		w.file("ws/"+name, "1\n")
	}
	w.host("cd ws; git init -qb main; git add .; git commit -qm first; git worktree add -q ../wt -b wt")
	return w
}

// host runs a script outside the sandbox.
func (w *world) host(script string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.dir
	return testenv.Output(w.t, cmd)
}

func (w *world) in(folder string) session {
	return w.session(runtime.SessionOptions{Folder: filepath.Join(w.dir, folder)})
}

func (s session) bash(script string) string {
	s.t.Helper()
	return s.ok("Bash", "command", "set -e; "+script)
}

func TestTheProjectIsWhereItIsOnTheHost(t *testing.T) {
	onEngines(t, func(t *testing.T, profile string) {
		w := newRepository(t, profile)
		w.host(`cd ws; git worktree add -q .claude/worktrees/x -b x; echo {} >.claude/settings.json; ln -s ws ../link
			mkdir -p ../.cargo/bin; cd ../.cargo; echo token >credentials.toml; printf '#!/bin/sh\necho built' >bin/cargo; chmod +x bin/cargo`)
		cargo, project := filepath.Join(w.dir, ".cargo"), filepath.Join(w.dir, "ws")
		t.Setenv("PATH", os.Getenv("PATH")+":"+cargo+"/bin")
		w.grant(defaultSandbox, plugins.Capabilities{Files: []plugins.Files{{Path: cargo, From: cargo, Access: plugins.Read}}})

		s := w.in("link")
		is(t, s.bash("pwd; cat /workspace/top "+w.dir+"/link/top; ls -A .."), project+"\n1\n1\n.cargo\nlink\nws")
		has(t, s.ok("Read", "file_path", project+"/top"), "1")
		is(t, s.bash("cargo; cat ../.cargo/credentials.toml; ! touch ../.cargo/bin/new 2>/dev/null"), "built")
		is(t, s.bash(`for top in "$PWD" /workspace ../link; do
			for f in .git/config .idea/s.xml .claude/settings.json .claude/new .claude/worktrees/x/.git .claude/worktrees/x/.idea/s.xml; do
				if (echo planted >$top/$f) 2>/dev/null; then echo $top/$f; fi
			done; echo 2 >$top/.claude/worktrees/x/top; done; git -C .claude/worktrees/x status -s`), " M top")
		s.ok("Write", "file_path", ".claude/worktrees/x/new.c", "content", "x")
		has(t, s.fails("Write", "file_path", ".claude/worktrees/x/.claude/settings.json", "content", "x"), "protected")

		is(t, w.in("wt").bash("git status -sb; ls -A ../ws; ! git branch new 2>/dev/null"), "## wt\n.git")
		// A .git file does not grant the repository that it names.
		w.file("forged/.git", "gitdir: "+project+"/.git/worktrees/wt\n")
		w.in("forged").bash("test ! -e " + project)
		tenant := w.session(runtime.SessionOptions{Tenant: "acme", User: "bob", Folder: filepath.Join(w.dir, "wt")})
		is(t, tenant.bash("pwd; test ! -e "+project+"; test ! -e "+w.dir+"/wt"), "/workspace")
	})
}

func TestGitDamagesNothingThatItCannotWrite(t *testing.T) {
	onEngines(t, func(t *testing.T, profile string) {
		w := newRepository(t, profile+", git: write")
		w.host("cd ws; git checkout -qb other; echo 2 >.idea/s.xml; git commit -qam idea; git checkout -q main")
		s := w.local()
		has(t, s.fails("Bash", "command", "git checkout -q other"), ".idea/s.xml, since halter protects")
		is(t, s.bash("git add .idea/s.xml; git checkout -q main; git status -sb"), "## main")

		w.host("git -C ws worktree add -q ../late")
		s.try("Bash", "command", "git worktree prune; git -C /workspace worktree prune")
		is(t, w.host("git -C wt status -sb; git -C late status -sb"), "## wt\n## late")
	})
}

func TestCommitLetsGitWorkAndPlantsNothing(t *testing.T) {
	const token = "ghp_marker0123456789"
	onEngines(t, func(t *testing.T, profile string) {
		w := newRepository(t, profile+", git: commit")
		w.host(`git clone -q --bare ws app.git; cd ws; git remote add origin https://git.example.com/app.git; git pack-refs --all
			git worktree add -q .claude/worktrees/x -b x; echo .claude >>.git/info/exclude`)
		backend := &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + w.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ada"}}
		w.handle(func(out http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password == token {
				backend.ServeHTTP(out, r)
				return
			}
			out.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			out.WriteHeader(http.StatusUnauthorized)
		})
		w.setSecret("OTHER", "another-secret-value", "api.example.com")
		w.setSecret("GIT_TOKEN", token, "git.example.com")
		w.grant(defaultSandbox, plugins.Capabilities{Hosts: []string{"git.example.com", "api.example.com"}, Secrets: []plugins.Secret{{Name: "OTHER"}, {Name: "GIT_TOKEN"}}})

		s := w.local()
		s.bash("git switch -qc fix; echo 2 >top; git commit -qam fix; echo 3 >top; git stash -q; git fetch -q; git push -qu origin fix")
		is(t, w.host("cd ws; git status -sb; git stash list --format=%gd; git -C ../app.git log -1 --format='%an %ae' fix"),
			"## fix...origin/fix\nstash@{0}\nAda \"L\" King ada@example.com")
		s.bash("cd .claude/worktrees/x; echo x >new; git add new; git commit -qm nested; cd -; git worktree prune || true")
		is(t, w.host("git -C ws/.claude/worktrees/x status -sb; git -C ws log -1 --format=%s x; git -C wt status -sb"), "## x\nnested\n## wt")

		// The sandbox follows the host, and a rebase that stops halfway outlasts the sandbox.
		w.host("cd ws; git switch -q main; echo 4 >top; git commit -qam main")
		has(t, s.fails("Bash", "command", "git rebase main fix"), "CONFLICT")
		w.host("test ! -e ws/.git/rebase-merge")
		testenv.Must(t, w.harness.Close())
		w.open()
		s = w.local()
		s.bash("echo 5 >top; git add top; git rebase --continue; git stash drop")
		is(t, w.host("cd ws; git log --format=%s; git branch --show-current; git status -s; git stash list; git fsck --no-dangling"), "fix\nmain\nfirst\nfix")

		config, ran := w.read("ws/.git/config"), filepath.Join(w.dir, "ran")
		s.try("Bash", "command", `printf '#!/bin/sh\ntouch `+ran+`\n' >run; chmod +x run; run=$PWD/run
			for top in "$PWD" /workspace; do cp run $top/.git/hooks/pre-commit; mv $top/.git/hooks $top/.git/old; done
			git config core.fsmonitor $run; git config filter.x.clean $run; git config branch.main.remote "ext::$run"; git config branch.main.merge refs/heads/main
			echo '* filter=x' | tee .gitattributes >.git/info/attributes
			mkdir other .git/rebase-merge; cp -r .git/config .git/objects .git/refs other; echo "exec $run" >.git/rebase-merge/git-rebase-todo
			echo $PWD/other/objects >>.git/objects/info/alternates; cp .git/config .git/config.worktree
			ln -sf ../../run .git/logs/HEAD; ln -s $PWD .git/refs/heads/link; chmod 0 .git/host/objects; chmod 500 .git/refs
			echo ../other >.git/commondir; echo $PWD/other >.git/worktrees/x/commondir; echo junk >.git/HEAD`)
		is(t, w.host("cd ws/.git; stat -c %A refs objects | cut -c1-4; find . -type l"), "drwx\ndrwx")
		has(t, s.fails("Bash", "command", `chmod 700 .git/refs; sed -i 2d .git/objects/info/alternates; rm -r .git/commondir .git/rebase-merge .git/logs/HEAD other; git init -q sub; git -C sub commit -q --allow-empty -m sub
			git -C sub config core.fsmonitor $PWD/run; git add sub; git commit -qm sub`), "new submodule")
		is(t, w.read("ws/.git/config"), config)
		is(t, w.host(`cd ws; for f in commondir config.worktree rebase-merge info/attributes objects/info/alternates hooks/pre-commit; do test ! -e .git/$f; done
			test ! -L .git/logs/HEAD; git log -1 --format=%s; git reset -q --hard; git status >/dev/null
			git add run; git commit -qm host; git -C .claude/worktrees/x status -s; test ! -e `+ran), "fix")
		has(t, s.fails("Write", "file_path", ".git/hooks/pre-commit", "content", "x"), "protected")
	})
}

func TestWhatGitShowsWithoutAGrant(t *testing.T) {
	onEngines(t, func(t *testing.T, profile string) {
		w := newRepository(t, profile)
		w.host(`cd ws; git remote add origin https://ada:marker@git.example.com/app.git; git config http.extraHeader 'Authorization: marker'
			git config branch.wt.remote https://marker@git.example.com; git config extensions.worktreeConfig true; git -C ../wt config --worktree a.b marker
			mkdir -p .git/modules/m .git/hooks; echo marker | tee .git/modules/m/config .git/hooks/notify >.git/FETCH_HEAD
			mkdir part/module; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),part/module`)
		is(t, w.in("wt").bash("git status -sb; git log --format=%s; grep -rl marker ../ws/.git || true"), "## wt\nfirst")
		w.host("git -C wt commit -q --allow-empty -m second; git -C wt gc -q")
		is(t, w.in("wt").bash("git log --format=%s"), "second\nfirst")

		is(t, w.in("ws/part").bash("ls -A .."), "part")
		has(t, w.in("ws/part").fails("Bash", "command", "git log"), "halter grant --sandbox default --git read")
		has(t, w.in("ws/part").fails("Bash", "command", "git init module"), "Read-only")
		has(t, w.local().fails("Bash", "command", "git init part/module"), "Read-only")
	})
}

func TestCommittingInASubfolderAndInALinkedWorktree(t *testing.T) {
	onEngines(t, func(t *testing.T, profile string) {
		w := newRepository(t, profile+", git: commit")
		// The host's git would enter a repository in the folder of a submodule that is not checked out.
		w.host("cd wt; mkdir module; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module")
		has(t, w.in("wt").fails("Bash", "command", "git init module"), "Read-only")
		w.in("wt").bash("echo 2 >top; git commit -qam linked; git worktree prune; echo junk >../ws/.git/HEAD")
		is(t, w.host("git -C wt status -sb; git -C wt log -1 --format=%s; git -C ws status -sb"), "## wt\nlinked\n## main")

		w.host("cd wt; git rm -q --cached module; git commit -qm plain; cd ../ws; echo secret >.env; echo mine >top")
		s := w.in("ws/part")
		is(t, s.bash("git status -s; ls -A ..; echo 2 >file; git stash -q; git stash pop -q; git add -A; git commit -qam part"), ".git\npart")
		const state, want = "cd ws; git status -sb; git show --format=%s --name-only; git ls-files -t top", "## main\n M top\n?? .env\npart\n\npart/file\nH top"
		is(t, w.host(state), want)
		has(t, s.fails("Bash", "command", "git merge -q wt -m merge"), "outside the workspace")
		is(t, w.host(state), want)
	})
}

func TestUnderCommitGitPassesOverProtectedFiles(t *testing.T) {
	onEngines(t, func(t *testing.T, profile string) {
		w := newRepository(t, profile+", git: commit")
		w.host(`cd ws; git switch -qc other; echo 2 | tee top .idea/s.xml >.idea/new.xml; git add .; git commit -qm idea; git switch -q main
			echo mine >'.idea/my [own].xml'`)
		s := w.local()
		has(t, s.bash("git switch -q other; cat top"), "2\n", `halter protects [".idea/new.xml" ".idea/s.xml"]`)
		is(t, w.host("cd ws; git branch --show-current; git status -s -uno; git ls-files -t .idea; cat .idea/s.xml; git config core.sparseCheckout || :"),
			"other\n D .idea/new.xml\n M .idea/s.xml\nH .idea/new.xml\nH .idea/s.xml\n1")
		is(t, s.bash("echo 3 >top; git stash -q; git status -s -uno; git stash pop -q; git commit -qam top; git show --format= --name-only"), "top")

		s.bash("git switch -qc fix main; echo 2 >part/file; git add -A; git commit -qm fix")
		has(t, s.bash("git rebase other"), "Successfully rebased")
		is(t, w.host("cd ws; git log --format=%s | xargs; git restore .idea; git status -s; cat .idea/s.xml"), "fix top idea first\n2")
	})
}

func TestTheSandboxFollowsChangesToTheRepositoryItself(t *testing.T) {
	onEngines(t, func(t *testing.T, profile string) {
		w := newRepository(t, profile+", git: commit")
		w.host("git -C ws branch kept")
		s := w.local()
		has(t, s.fails("Bash", "command", "rm -rf .git; git init -qb main; git add top; git commit -qm anew"), "only a copy")
		has(t, s.bash("git log --format=%s kept main"), "first\nThis is a new sandbox")

		w.host("cd ws; mkdir module; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module")
		has(t, s.fails("Bash", "command", "git init module"), "Read-only", "new submodule")
	})
}
