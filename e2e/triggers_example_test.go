package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

const (
	forgeGitToken = "git-marker-0123456789"
	forgeAPIToken = "api-marker-0123456789"
)

// A forge is a real git server with the repository acme/app, whose test fails, and a scripted API for pull requests.
type forge struct {
	t          *testing.T
	repository string
	git, api   *httptest.Server
	// pushed is closed when the first push has been stored. That push is never answered.
	pushed chan struct{}

	mu    sync.Mutex
	pulls []string
}

func newForge(t *testing.T) *forge {
	root, work := t.TempDir(), t.TempDir()
	f := &forge{t: t, repository: filepath.Join(root, "acme", "app.git"), pushed: make(chan struct{})}
	seed := exec.Command("sh", "-ec", `git init -qb main; echo 'echo $(($1 - $2))' > add.sh; echo '[ "$(sh add.sh 2 3)" = 5 ] && echo passed' > test.sh
		git add .; git -c user.name=Test -c user.email=test@example.com commit -qm Start; git clone -q --bare . "$0"`, f.repository)
	seed.Dir = work
	testenv.Output(t, seed)
	backend := &cgi.Handler{
		Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ci"},
	}
	var pushes atomic.Int32
	f.git = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != forgeGitToken {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.HasSuffix(r.URL.Path, "/git-receive-pack") && pushes.Add(1) == 1 {
			backend.ServeHTTP(httptest.NewRecorder(), r)
			close(f.pushed)
			<-r.Context().Done()
		} else {
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(f.git.Close)
	f.api = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		switch body, _ := io.ReadAll(r.Body); {
		case r.Header.Get("Authorization") != "Bearer "+forgeAPIToken || r.URL.Path != "/repos/acme/app/pulls":
			http.NotFound(w, r)
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, "[%s]", strings.Join(f.pulls, ","))
		default:
			f.pulls = append(f.pulls, string(body))
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, `{"number":%d}`, len(f.pulls))
		}
	}))
	t.Cleanup(f.api.Close)
	return f
}

func (f *forge) run(args ...string) string {
	return testenv.Output(f.t, exec.Command("git", append([]string{"-C", f.repository}, args...)...))
}

func (f *forge) pullRequests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.pulls
}

// fixer is a model that follows the example's task. Each step first checks the result of the one before.
func fixer(c scripted.Conversation) scripted.Answer {
	_, line, _ := strings.Cut(c.Messages[0].Text, "<webhook_payload>\n")
	line, _, _ = strings.Cut(line, "\n")
	payload := mcpMessage(line)
	branch := "fix-ci/" + string(payload.at("workflow_run.id"))
	bash := func(format string, args ...any) scripted.Call {
		return call("Bash", `{"command":%q}`, fmt.Sprintf(format, args...))
	}
	steps := []struct {
		after string
		call  scripted.Call
	}{
		{"", bash("git clone -q %s /workspace/app && cd /workspace/app && git checkout -qb %s %s && { sh test.sh || echo failing; }",
			payload.at("repository.clone_url").String(), branch, payload.at("workflow_run.head_sha").String())},
		// halter takes secrets out of results, so the search must happen in the sandbox.
		{"failing", bash(`echo found $({ env; cat /proc/[0-9]*/environ; git config -l; printf 'url=%%s\n\n' "$(git remote get-url origin)" | git credential fill; grep -rh '' /workspace ~; } 2>/dev/null | grep -ac '[-]marker-0') tokens`)},
		{"found 0 tokens", bash("sed -i 's/ - / + /' add.sh && sh test.sh && git commit -qam 'Add the numbers'")},
		{"passed", bash("git push origin HEAD")},
		{"outcome unknown", bash(`[ "$(git ls-remote origin %s | cut -f1)" = "$(git rev-parse HEAD)" ] && echo it is there`, branch)},
		{"it is there", call("github-list_pull_requests", `{"owner":"acme","repo":"app","head":"acme:%s"}`, branch)},
		{"[]", call("github-open_pull_request", `{"owner":"acme","repo":"app","title":"Add the numbers","head":%q,"base":"main"}`, branch)},
		{`"number":1`, scripted.Call{}},
	}
	if task := c.Messages[0].Text; !strings.Contains(task, "AGENTS.md") || !strings.Contains(task, "SKILL.md") {
		return scripted.Answer{Text: "the task does not mention the project's instructions"}
	}
	turn := len(c.Messages) / 2
	if results := c.Messages[len(c.Messages)-1].Results; turn > 0 && !strings.Contains(results[0].Text, steps[turn].after) {
		return scripted.Answer{Text: fmt.Sprintf("step %d went wrong: %s", turn, results[0].Text)}
	} else if turn == len(steps)-1 {
		return scripted.Answer{Text: "opened"}
	}
	return scripted.Answer{Calls: []scripted.Call{steps[turn].call}}
}

func TestTheExampleFixesABuildOnceThoughAReplicaIsKilled(t *testing.T) {
	testenv.Bwrap(t)
	const example = "../examples/fix-ci"
	f, h := newForge(t), newMCPHome(t)
	h.configure(h.read(example, "halter.yaml"))
	git, api, authority := f.git.Listener.Addr().String(), f.api.Listener.Addr().String(), filepath.Join(t.TempDir(), "ca.pem")
	testenv.Must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.git.Certificate().Raw}), 0o600))
	// Only addresses, the engine and the database differ from the example.
	h.edit("model: {provider: anthropic, name: MODEL_NAME, secret: MODEL_KEY}\n",
		fmt.Sprintf("%sca_files: [%q]\ndatabase: %q\n", modelSetting(t, "anthropic", fixer), authority, testenv.PostgresDatabase(t)))
	h.edit("hosts: [github.com]\n", fmt.Sprintf("hosts: [%q]\n    engine: bwrap\n", git))
	h.edit("hosts: [github.com]}", fmt.Sprintf("hosts: [%q]}", git))
	h.env = []string{sharedMasterKey}
	h.setSecret("HOOK_KEY", hookKey)
	h.setSecret("GIT_TOKEN", forgeGitToken, "--host", git)
	h.setSecret("GITHUB_TOKEN", forgeAPIToken, "--host", api)
	h.run("add", filepath.Join(example, "github"), "--yes", "--set", "base_url="+f.api.URL, "--host", api)
	reviewer := h.run("token", "create", "reviewer", "--role", "admin")
	killed, survivor := h.replica(), h.replica()

	event := func(branch, conclusion string) string {
		return fmt.Sprintf(`{"action":"completed","workflow_run":{"id":30433642123,"event":"push","conclusion":%q,"head_branch":%q,"head_sha":%q},
			"repository":{"full_name":"acme/app","default_branch":"main","clone_url":"%s/acme/app.git"}}`, conclusion, branch, f.run("rev-parse", "main"), f.git.URL)
	}
	killed.deliver("fix-ci", event("main", "success"), http.StatusOK).want(t, "outcome", "ignored")
	killed.deliver("fix-ci", event("fix-ci/1", "failure"), http.StatusOK).want(t, "outcome", "ignored")
	id := killed.deliver("fix-ci", event("main", "failure"), http.StatusAccepted).at("run").String()
	var run mcpMessage
	ended := func() bool {
		run = survivor.ask(reviewer, http.MethodGet, "/runs/"+id, "")
		return run.at("answer").String()+run.at("reason").String() != ""
	}
	awaitRun(t, "the branch is pushed", func() bool {
		select {
		case <-f.pushed:
			return true
		default:
			if ended() {
				t.Fatalf("the run ended early: %s", run)
			}
			return false
		}
	})
	killed.kill()
	survivor.deliver("fix-ci", event("main", "failure"), http.StatusOK).want(t, "run", id)

	awaitRun(t, "the run waits for a person", func() bool { return ended() || run.at("state").String() == "waiting" })
	if run.want(t, "state", "waiting"); len(f.pullRequests()) > 0 {
		t.Fatalf("before the approval, the pull requests are %q, and the run is %s", f.pullRequests(), run)
	}
	survivor.ask(reviewer, http.MethodPost, "/approvals/"+run.at("approval").String()+"/allow?if=pending", "")
	awaitRun(t, "the run has ended", ended)
	run.want(t, "answer", "opened")

	const branch = "fix-ci/30433642123"
	if got := f.run("for-each-ref", "--format=%(refname:short) %(subject)"); got != branch+" Add the numbers\nmain Start" {
		t.Errorf("the repository has %q", got)
	} else if got := f.run("show", branch+":add.sh"); got != "echo $(($1 + $2))" {
		t.Errorf("the branch has %q", got)
	}
	if pulls := f.pullRequests(); len(pulls) != 1 || mcpMessage(pulls[0]).at("head").String() != branch {
		t.Errorf("the pull requests are %q", pulls)
	}
	if runs := h.allRuns(); len(runs) != 1 || runs[0].Trigger != "fix-ci" || runs[0].User != "ci" {
		t.Errorf("the runs are %+v", runs)
	}
}
