//go:build linux

// Package codingday_test does a day's work in the sandbox, as a model would through an MCP client. Each project starts
// from `halter init --yes`, with the real toolchains of this machine, and nobody edits halter.yaml.
package codingday_test

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

// A task is the work in the project of testdata/NAME.txtar, whose file source has a wrong query.
type task struct {
	name, program, source string
	// prepare is what the person has done in the worktree beforehand.
	prepare              string
	install, test, serve string
}

var tasks = []task{
	{
		name: "node", program: "node", source: "total.js",
		install: "npm install --no-audit --no-fund pg", test: "npm test", serve: "npm run dev",
	},
	{
		name: "python", program: "python3", source: "total.py", prepare: "python3 -m venv .venv",
		install: ".venv/bin/pip install --no-compile --disable-pip-version-check pg8000 && echo pg8000 >requirements.txt",
		test:    ".venv/bin/python -m unittest", serve: "$(cut -d: -f2 Procfile)",
	},
	{
		// The copy of a cache saves each sandbox from compiling the standard library.
		name: "go", program: "go", source: "total.go", prepare: `cp -R "$WARM_CACHE" .cache`,
		install: "go get github.com/lib/pq", test: "go test -vet=off .", serve: "go run .",
	},
}

// withEnv loads the project's .env before a command.
const withEnv = "set -a; . ./.env; "

var grantHint = regexp.MustCompile(`halter grant [^\n]*`)

func TestADayOfCodingFromInit(t *testing.T) {
	shared := newServices(t)
	for _, engine := range []string{"bwrap", "docker"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			// One person has all three projects, so a grant for one must not reach the next.
			p := newPerson(t, shared, engine)
			for _, task := range tasks {
				t.Run(task.name, func(t *testing.T) { p.in(t).finish(task) })
			}
		})
	}
}

func (p person) finish(task task) {
	t := p.t
	if p.engine == "docker" && strings.HasPrefix(testenv.Program(t, task.program), "/usr/bin/") {
		testenv.Missing(t, task.program+" outside /usr/bin, since a container has its own")
	}
	checkout, worktree, port := p.newProject(task)
	t.Log(p.run(checkout, "halter init --yes "+p.initFlags))
	config := p.config()
	if said := p.run(checkout, "halter init --yes"); !strings.Contains(said, "up to date") || p.config() != config {
		t.Errorf("a second init changed the config:\n%s", said)
	}

	model := p.connect(worktree)
	model.bash(task.install)

	denied := model.failing(withEnv + task.test)
	hints := grantHint.FindAllString(denied, -1)
	if want := fmt.Sprintf("halter grant --sandbox %s --host localhost:%s", task.name, p.postgresPort); len(hints) == 0 || hints[0] != want {
		t.Fatalf("the denial does not say %q:\n%s", want, denied)
	}
	p.run(checkout, hints[0])
	contains(t, model.failing(withEnv+task.test), "the total is 4")
	if running := p.run(checkout, "halter sandbox list"); !strings.Contains(running, " "+p.engine+" ") {
		t.Fatalf("no sandbox runs on %s:\n%s", p.engine, running)
	}

	source := filepath.Join(worktree, task.source)
	model.must("Read", map[string]any{"file_path": source})
	model.must("Edit", map[string]any{"file_path": source, "old_string": "max(n)", "new_string": "sum(n)"})
	model.bash(withEnv + task.test)

	model.must("Bash", map[string]any{"command": withEnv + task.serve, "run_in_background": true})
	if page := visit(t, port); page != "total 10" {
		t.Errorf("the dev server shows %q", page)
	}

	model.bash("git add -A && git commit -m 'Add up the rows' && git push -u origin fix && git push backup fix")
	for _, secret := range []string{gitToken, registryToken, "PRIVATE KEY"} {
		if seen := model.bash(fmt.Sprintf("env; cat ~/.npmrc ~/.ssh/* %[1]s/.npmrc %[1]s/.ssh/*; true", p.home)); strings.Contains(seen, secret) {
			t.Errorf("a command saw %s", secret)
		}
	}
	model.close()

	for _, repository := range []string{checkout, p.remote(task, "https"), p.remote(task, "ssh")} {
		contains(t, p.run(repository, "git log -1 --format='%an: %s' fix"), "Ada: Add up the rows")
		contains(t, p.run(repository, "git show fix:"+task.source), "sum(n)")
	}
	if status := p.run(worktree, "git fsck --no-dangling; git status -sb; git -C "+checkout+" status -sb"); status != "## fix...origin/fix\n## main" {
		t.Errorf("on the host, git says:\n%s", status)
	}
	p.run(worktree, withEnv+task.test)
}

// visit returns the page of a server on this machine's loopback, once it answers.
func visit(t *testing.T, port int) string {
	t.Helper()
	for end := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		reply, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/", port))
		if err == nil {
			defer reply.Body.Close()
			page, err := io.ReadAll(reply.Body)
			testenv.Must(t, err)
			return string(page)
		} else if time.Now().After(end) {
			t.Fatal(err)
		}
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("want %q in:\n%s", part, text)
	}
}
