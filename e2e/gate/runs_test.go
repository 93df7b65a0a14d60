package gate_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/halter/halter/runtime"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/mcp"
)

type (
	conversation = scripted.Conversation
	answer       = scripted.Answer
)

// withModel gives the world a scripted model, which must never have to reject a request.
func (w *world) withModel(provider, settings string, script func(conversation) answer) {
	m := scripted.NewModel(script)
	w.t.Cleanup(func() {
		if m.Close(); len(m.Rejected()) > 0 {
			w.t.Errorf("the model rejected: %q", m.Rejected())
		}
	})
	w.configure(fmt.Sprintf("model: {%s, name: scripted, %s}", m.Setting(provider), settings))
}

func onProviders(t *testing.T, test func(t *testing.T, provider string)) {
	t.Helper()
	t.Parallel()
	for _, provider := range scripted.Formats {
		t.Run(provider, func(t *testing.T) { test(t, provider) })
	}
}

func calls(pairs ...string) (a answer) {
	for i := 0; i < len(pairs); i += 2 {
		a.Calls = append(a.Calls, scripted.Call{Name: pairs[i], Arguments: pairs[i+1]})
	}
	return a
}

// inTurn answers in order, and then with all that the model was told.
func inTurn(answers ...answer) func(conversation) answer {
	return func(c conversation) answer {
		if turn := len(c.Messages) / 2; turn < len(answers) {
			return answers[turn]
		}
		return answer{Text: told(c)}
	}
}

func told(c conversation) string {
	var all strings.Builder
	for _, m := range c.Messages {
		for _, result := range m.Results {
			fmt.Fprintf(&all, "%s%s\n", map[bool]string{true: "error: "}[result.IsError], result.Text)
		}
		if m.Role == "user" && m.Text != "" {
			fmt.Fprintln(&all, "user:", m.Text)
		}
	}
	return all.String()
}

func (v visitor) post(path string, pairs ...any) reply {
	v.t.Helper()
	return v.expect(http.StatusOK, "POST", "/api/v1"+path, object(pairs...))
}

// follow visits a run's stream after an event, until that ends or visit returns false.
func (v visitor) follow(id string, after int64, visit func(agent.Event) bool) {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), http.MethodGet, v.url+"/api/v1/runs/"+id+"/events", nil)
	testenv.Must(v.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + v.token}, "Accept": {"text/event-stream"}, "Last-Event-Id": {fmt.Sprint(after)}}
	response, err := (&http.Client{Timeout: 2 * time.Minute}).Do(request)
	testenv.Must(v.t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Buffer(nil, 1<<24); lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			var e agent.Event
			if testenv.Must(v.t, json.Unmarshal([]byte(data), &e)); !visit(e) {
				return
			}
		}
	}
	testenv.Must(v.t, lines.Err())
}

// await returns a run's first event of a type, after another.
func (v visitor) await(id, kind string, after int64) (found agent.Event) {
	v.t.Helper()
	if v.follow(id, after, func(e agent.Event) bool { found = e; return e.Type != kind }); found.Type != kind {
		v.t.Fatalf("the run has no %s, and ends with %+v", kind, found)
	}
	return found
}

// outcome waits for a run's end, and returns its answer or the reason.
func (v visitor) outcome(id, state string) string {
	v.t.Helper()
	v.follow(id, 0, func(agent.Event) bool { return true })
	v.get("/runs/" + id + "/events")
	r := v.get("/runs/" + id)
	if r.at("state") != state {
		v.t.Fatalf("want a run that is %s: %s", state, r.body)
	}
	return r.at("answer") + r.at("reason")
}

func (v visitor) start(pairs ...any) string {
	v.t.Helper()
	return v.post("/runs", append([]any{"task", "the task"}, pairs...)...).at("id")
}

func TestARunCallsToolsThroughTheGate(t *testing.T) {
	onProviders(t, func(t *testing.T, provider string) {
		w := newWorld(t, "policy: [{tool: Grep, when: 'args.pattern == \"x\"', action: deny}]\n")
		w.setSecret("MODEL_KEY", "key-marker")
		var first atomic.Pointer[conversation]
		script := inTurn(
			calls("Write", `{"file_path":"a","content":"one"}`, "Read", `{"file_path":"a"}`, "Glob", `{"pattern":"*"}`),
			calls("Read", `{"file_path":`, "Raed", `{}`, "Grep", `{"pattern":"x"}`, "Read", ""),
			calls("Read", `{"file_path":"dot.png"}`),
		)
		w.withModel(provider, "secret: MODEL_KEY", func(c conversation) answer {
			first.CompareAndSwap(nil, &c)
			a := script(c)
			for _, m := range c.Messages {
				if m.Images > 0 || len(m.Results) > 0 && m.Results[0].Images > 0 {
					a.Text += "I saw an image."
				}
			}
			return a
		})
		alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
		alice.ok("Write", "file_path", notes, "content", "x")
		alice.ok("Write", "file_path", "/skills/review/SKILL.md", "content", "---\ndescription: Review a change.\n---\n")
		var dot strings.Builder
		testenv.Must(t, png.Encode(&dot, image.NewGray(image.Rect(0, 0, 1, 1))))
		w.file("home/workspaces/acme/alice/default/dot.png", dot.String())
		id := alice.start("workspace", "default")
		said := alice.outcome(id, "finished")
		has(t, said, "1\tone", "/workspace/a", "error: invalid arguments", "did you mean Read?", "error: the rule policy[0] (Grep) denies", "file_path", "I saw an image.")
		c := first.Load()
		has(t, c.System+" "+c.Key+" "+fmt.Sprint(c.Tools), "review: Review a change.", notes, "key-marker", "Bash")
		used := alice.get("/runs/" + id)
		is(t, used.at("used", "turns")+" "+used.at("used", "calls"), "4 8")
		lacks(t, alice.get("/runs/"+id+"/events").body+w.logged(), "key-marker")
		has(t, alice.get("/audit").body, `"session":"run-`+id, `"event":"run start"`, ", with the model scripted")
	})
}

func TestEveryWayThatAReplyStops(t *testing.T) {
	onProviders(t, func(t *testing.T, provider string) {
		w := newWorld(t, "")
		cut := calls("Write", `{"file_path":"whole","content":""}`, "Write", `{"file_path":"part","content":"a`)
		cut.Stop = "length"
		var failures atomic.Int32
		w.withModel(provider, "", func(c conversation) answer {
			task, _, _ := strings.Cut(c.Messages[0].Text, "\n")
			switch last := c.Messages[len(c.Messages)-1]; {
			case task == "long":
				return inTurn(answer{Text: "one, ", Stop: "length"}, answer{Text: "two"})(c)
			case task == "cut":
				return inTurn(cut)(c)
			case task == "pause" && last.Role == "user":
				return answer{Text: "one, ", Stop: "pause"}
			case task == "pause":
				return answer{Text: "two"}
			case task == "refuse" && last.Text == task:
				return answer{Text: "No.", Stop: "refusal"}
			case task == "empty" && !strings.Contains(last.Text, "another way"), task == "hesitate" && last.Text == task:
				return answer{}
			case task == "ponder":
				return answer{Reasoning: "Hm.", Stop: "length"}
			case task == "flaky":
				return []answer{{Status: 429, RetryAfter: "0"}, {Text: "void", Cut: true}, {Status: 401}, {Text: "at last"}}[failures.Add(1)-1]
			}
			return answer{Text: told(c)}
		})
		alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
		run := func(task, state string) string {
			return alice.outcome(alice.post("/runs", "task", task, "id", task).at("id"), state)
		}
		is(t, run("long", "finished"), "one, two")
		has(t, run("cut", "finished"), "/workspace/whole", "error: This call was not run")
		if provider == "anthropic" {
			is(t, run("pause", "finished"), "one, two")
		}
		has(t, run("refuse", "failed"), "refused")
		has(t, run("hesitate", "finished"), "Your reply was empty")
		has(t, run("empty", "failed"), "3 replies in a row were empty")
		has(t, run("ponder", "failed"), "3 replies in a row were empty", "32000 tokens", "raise model.max_tokens")
		is(t, alice.get("/runs/ponder").at("used", "turns"), "3")
		for _, id := range []string{"refuse", "empty"} {
			alice.post("/runs/"+id+"/messages", "text", "another way")
			has(t, alice.outcome(id, "finished"), "another way")
		}
		has(t, run("flaky", "failed"), "401")
		alice.await("flaky", agent.EventRetry, 0)
		alice.post("/runs/flaky/resume")
		is(t, alice.outcome("flaky", "finished"), "at last")
	})
}

func TestALongConversationIsSummedUp(t *testing.T) {
	onProviders(t, func(t *testing.T, provider string) {
		// The second model has a smaller context than halter.yaml says.
		for _, fits := range []int{4 * 20_000, 40_000} {
			w := newWorld(t, "")
			var turns, summaries atomic.Int32
			w.withModel(provider, "context: 20000, max_tokens: 1000", func(c conversation) answer {
				switch {
				case c.Bytes > fits && fits > 40_000:
					t.Errorf("a request has %d bytes", c.Bytes)
				case c.Bytes > fits:
					return answer{TooLong: true}
				case c.NoCalls:
					return answer{Text: fmt.Sprint("summary ", summaries.Add(1))}
				case turns.Add(1) <= 20:
					return calls("Read", `{"file_path":"/memories/user/long"}`)
				}
				return answer{Text: c.Messages[0].Text}
			})
			alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
			alice.ok("Write", "file_path", "/memories/user/long", "content", strings.Repeat("some words on a line\n", 350))
			said := alice.outcome(alice.start(), "finished")
			if has(t, said, "the task", fmt.Sprint("summary ", summaries.Load())); summaries.Load() < 2 || summaries.Load() > 8 {
				t.Errorf("there were %d summaries", summaries.Load())
			}
		}
	})
}

func TestBudgetsStopARunUntilItIsResumed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "runs: {budget: {turns: 5}}\n")
	w.withModel("openai", "", func(c conversation) answer {
		if c.Messages[0].Text == "slow" {
			<-c.Context.Done()
		}
		return calls("Glob", `{"pattern":"*"}`)
	})
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	id := alice.start()
	has(t, alice.outcome(id, "stopped"), "budget of turns, which is 5", "halter runs resume "+id)
	alice.post("/runs/" + id + "/resume")
	alice.outcome(id, "stopped")
	is(t, alice.get("/runs/"+id).at("used", "turns"), "10")
	has(t, alice.outcome(alice.start("budget", map[string]int{"tokens": 10}), "stopped"), "tokens, which is 10")
	slow := alice.start("task", "slow", "budget", map[string]string{"time": "300ms"})
	has(t, alice.outcome(slow, "stopped"), "300ms")
	if used, _ := time.ParseDuration(alice.get("/runs/"+slow).at("used", "time")); used < 250*time.Millisecond {
		t.Errorf("the run has used %v", used)
	}

	for body, status := range map[string]int{
		`{"task":"x","budget":{"turns":6}}`: 403, `{"task":"x","budget":{"turns":-1}}`: 400, `{"task":"x","bugdet":{}}`: 400, `{"task":" "}`: 400,
		`{"task":"x","id":"../x"}`: 400, `{"task":"x","workspace":"/etc"}`: 400, `{"task":"x","Folder":"/etc"}`: 400, `{"task":"x"}{`: 400,
		object("task", strings.Repeat("x", agent.MaxMessage+1)): 400, object("task", "another", "id", id): 409, object("task", "the task", "id", id): 200,
	} {
		alice.expect(status, "POST", "/api/v1/runs", body)
	}
}

func TestARunWaitsForApprovalAcrossARestart(t *testing.T) {
	t.Parallel()
	testenv.Bwrap(t)
	onDatabases(t, "sandboxes: {default: {engine: bwrap, suspend_after: 1h}}\npolicy: [{tool: Edit, action: ask}]", func(t *testing.T, w *world) {
		edit := func(from, to string) answer {
			return calls("Edit", object("file_path", "sub/a", "old_string", from, "new_string", to))
		}
		w.withModel("anthropic", "", inTurn(
			calls("Bash", `{"command":"mkdir sub; cd sub; echo one > a"}`, "Read", `{"file_path":"sub/a"}`), edit("one", "two"), edit("two", "three"), calls("Bash", `{"command":"cat a"}`),
		))
		s := w.serve(mcp.HTTPOptions{})
		alice := s.visitor("acme", "alice")
		id := alice.start()
		waiting := alice.await(id, agent.EventWaiting, 0)
		eventually(t, "the sandbox is suspended", func() bool {
			all, _ := w.harness.Sandboxes(t.Context())
			return len(all) == 1 && all[0].State == "suspended"
		})
		is(t, alice.get("/runs/"+id).at("state"), "waiting")
		s.stop()
		w.open()

		alice.server = w.serve(mcp.HTTPOptions{})
		alice.post("/approvals/" + waiting.Approval + "/allow")
		alice.post("/approvals/" + alice.await(id, agent.EventWaiting, waiting.Seq).Approval + "/deny")
		has(t, alice.outcome(id, "finished"), "error: alice denied this call of Edit", "\ntwo\n")
	})
}

func TestARunOutlivesItsPod(t *testing.T) {
	t.Parallel()
	w, options := newWorld(t, "sandboxes: {default: {"+kubeProfile(t, 1)+"}}\n"), fresh()
	w.withModel("anthropic", "", inTurn(calls("Bash", `{"command":"echo once >> runs; sleep 300"}`), calls("Bash", `{"command":"cat runs"}`)))
	user := w.serve(mcp.HTTPOptions{}).visitor("default", "local")
	id, beside := user.start("workspace", options.Workspace), w.session(options)
	user.await(id, agent.EventCall, 0)
	eventually(t, "the command has begun", func() bool { return strings.Contains(beside.try("Read", "file_path", "runs").Text(), "once") })
	_, sandboxes := podsOf(t, options)
	kubectl(t, append([]string{"delete", "pod", "--wait=false"}, sandboxes...)...)
	said := user.outcome(id, "finished")
	if has(t, said, "cut off", "This is a new sandbox"); strings.Count(said, "once\n") != 1 {
		t.Errorf("the model was told:\n%s", said)
	}
}

func TestACancelledRunWithdrawsItsApproval(t *testing.T) {
	t.Parallel()
	onDatabases(t, "policy: [{tool: Glob, action: ask}]", func(t *testing.T, w *world) {
		w.withModel("openai", "", inTurn(calls("Glob", `{"pattern":"*"}`)))
		alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
		first, second := alice.start("workspace", "shared"), alice.start("workspace", "shared")
		approval := alice.await(first, agent.EventWaiting, 0).Approval
		is(t, alice.await(second, agent.EventWaiting, 0).Approval, approval)
		is(t, alice.post("/tools/Glob?workspace=shared", "pattern", "*").at("approval"), approval)
		alice.post("/runs/" + first + "/cancel")
		is(t, alice.get("/approvals/"+approval).at("state"), "pending")
		alice.post("/runs/" + second + "/cancel")
		alice.expect(404, "GET", "/api/v1/approvals/"+approval, "")
	})
}

func TestAKeptSessionRemembersAllThatItRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	options := runtime.SessionOptions{Name: "kept", Keep: true}
	for round := range 3 {
		s := w.session(options)
		for i := range 40 {
			s.ok("Write", "file_path", fmt.Sprint(i), "content", fmt.Sprint(round))
			testenv.Must(t, s.Save(t.Context()))
		}
	}
}

var eventually = testenv.Eventually

func TestARunWaitsBeforeItSendsPrivateDataAnywhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.addProbe(`hosts: ["*"]`)
	get := calls("probe-get", `{"text":"https://example.org/plans"}`)
	w.withModel("openai", "", inTurn(get, calls("Glob", `{"pattern":"*"}`), get, get))
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	id := alice.start()
	waiting := alice.await(id, agent.EventWaiting, 0)
	is(t, w.received(), "example.org/plans Bearer")
	alice.post("/approvals/" + waiting.Approval + "/allow")
	has(t, alice.outcome(id, "finished"), "has since been allowed by alice")
	is(t, w.received(), "example.org/plans Bearer")
}

func TestAMessageAndACancelReachARunOnAnotherServer(t *testing.T) {
	t.Parallel()
	testenv.Bwrap(t)
	onDatabases(t, "sandboxes: {default: {engine: bwrap}}", func(t *testing.T, w *world) {
		asked, sent := make(chan struct{}), make(chan struct{})
		w.withModel("anthropic", "", func(c conversation) answer {
			if len(c.Messages) == 1 {
				close(asked)
				<-sent
			}
			return inTurn(answer{Text: "too early"}, calls("Bash", `{"command":"touch began; sleep 600"}`, "Write", `{"file_path":"never","content":""}`))(c)
		})
		alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
		elsewhere := w.serve(mcp.HTTPOptions{}).bearer(alice.token)
		id := alice.start("workspace", "shared")
		<-asked
		elsewhere.post("/runs/"+id+"/messages", "text", "one more thing")
		close(sent)
		elsewhere.await(id, agent.EventCall, 0)
		is(t, elsewhere.post("/runs/"+id+"/cancel").at("state"), "cancelled")
		eventually(t, "the command is cut off", func() bool { return alice.get("/audit?outcome=cancelled").at("records", 0, "tool") == "Bash" })
		alice.expect(http.StatusConflict, "POST", "/api/v1/runs/"+id+"/resume", "")

		elsewhere.post("/runs/"+id+"/messages", "text", "what happened?")
		has(t, alice.outcome(id, "finished"), "user: one more thing\nerror: outcome unknown", "error: This call was not run", "user: what happened?")
		is(t, w.read("home/workspaces/acme/alice/shared/never"), "")
		var seqs []int64
		alice.follow(id, 7, func(e agent.Event) bool { seqs = append(seqs, e.Seq); return true })
		is(t, fmt.Sprint(seqs), "[8 9 10]")
	})
}

func TestAServiceStartsRunsForUsers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "roles: {few: {tools: [Glob], runs: 1}, none: {tools: [Glob]}}\n")
	hold := make(chan struct{})
	w.withModel("openai", "", func(c conversation) answer {
		if c.Messages[0].Text == "hold" {
			select {
			case <-hold:
			case <-c.Context.Done():
			}
			return calls("Glob", `{"pattern":"*"}`)
		}
		return inTurn(calls("Glob", `{"pattern":"**","path":"/workspace"}`, "Write", `{"file_path":"left","content":""}`, "Write", `{"file_path":"/memories/user/mine","content":"x"}`))(c)
	})
	s := w.serve(mcp.HTTPOptions{})
	service, alice, few := s.visitor("acme", "ci", "service"), s.visitor("acme", "alice"), s.visitor("acme", "fay", "few")
	for range 2 {
		id := service.start("user", "alice")
		has(t, service.outcome(id, "finished"), "No files")
		is(t, alice.get("/runs/"+id).at("started_by"), "ci")
	}
	is(t, alice.get("/memories").at("memories", 0, "author"), "alice")
	service.expect(http.StatusForbidden, "POST", "/api/v1/runs", object("task", "x"))
	service.expect(http.StatusForbidden, "POST", "/api/v1/runs", object("task", "x", "user", "alice", "roles", []string{"admin"}))
	alice.expect(http.StatusForbidden, "POST", "/api/v1/runs", object("task", "x", "user", "bob"))
	s.visitor("acme", "nina", "none").expect(http.StatusForbidden, "POST", "/api/v1/runs", object("task", "x"))

	// The same id and task for another user are not that user's run.
	service.start("user", "alice", "id", "shared")
	service.expect(http.StatusConflict, "POST", "/api/v1/runs", object("task", "the task", "user", "bob", "id", "shared"))

	few.start("task", "hold")
	few.expect(http.StatusForbidden, "POST", "/api/v1/runs", object("task", "x"))
	held := alice.start("task", "hold")
	weaker := s.visitor("acme", "alice", "few")
	weaker.expect(http.StatusForbidden, "POST", "/api/v1/runs/"+held+"/messages", object("text", "x"))
	_, err := s.db.RevokeToken(t.Context(), alice.id)
	testenv.Must(t, err)
	few.post("/runs/" + few.get("/runs").at("runs", 0, "id") + "/cancel")
	close(hold)
	has(t, weaker.outcome(held, "failed"), "revoked")
}

func TestAFreshWorkspaceIsRemovedAfterItsTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.withModel("openai", "", inTurn(calls("Write", `{"file_path":"a","content":"x"}`)))
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	alice.outcome(alice.start(), "finished")
	alice.outcome(alice.start("workspace", "named"), "finished")
	left := func() (names string) {
		entries, _ := os.ReadDir(filepath.Join(w.options.Home, "workspaces/acme/alice"))
		return fmt.Sprint(entries)
	}
	has(t, left(), "named", "run-")
	w.configure("runs: {keep_workspace: 1ms}") // Set any earlier, it could reach the sweep with which the first server starts.
	w.serve(mcp.HTTPOptions{})
	eventually(t, "only the named workspace is left", func() bool { return left() == "[d named/]" })
}

func TestARunIsRemovedAfterItsTimeWithItsWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "runs: {keep: 1d}\npolicy: [{tool: Glob, action: ask}]\n")
	w.withModel("openai", "", func(c conversation) answer {
		if c.Messages[0].Text == "wait" {
			return calls("Glob", `{"pattern":"*"}`, "Grep", `{"pattern":"x"}`)
		}
		return inTurn(calls("Write", `{"file_path":"a","content":"x"}`))(c)
	})
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	alice.outcome(alice.start("id", "old"), "finished")
	// A wait comes after the results of the calls beside it, so that nothing is written over the question.
	is(t, fmt.Sprint(alice.await(alice.start("task", "wait", "id", "open", "workspace", "named"), agent.EventWaiting, 0).Seq), alice.get("/runs/open").at("last_event"))
	alice.outcome(alice.start("id", "recent", "workspace", "named"), "finished")
	for _, name := range []string{"acme/old", "acme/open"} {
		row, err := alice.db.Run(t.Context(), name)
		testenv.Must(t, err)
		row.Updated = row.Updated.Add(-25 * time.Hour)
		testenv.Must(t, alice.db.SaveRun(t.Context(), *row, *row))
	}
	w.serve(mcp.HTTPOptions{})
	eventually(t, "the old run is gone", func() bool { return !strings.Contains(alice.get("/runs").body, `"old"`) })
	is(t, alice.get("/runs/open").at("state")+" "+alice.get("/runs/recent").at("state"), "waiting finished")
	entries, _ := os.ReadDir(filepath.Join(w.options.Home, "workspaces/acme/alice"))
	lacks(t, fmt.Sprint(entries), "run-")
	alice.outcome(alice.start("id", "old", "task", "another"), "finished")
}

func TestRunsThatStartTogetherKeepToTheLimit(t *testing.T) {
	t.Parallel()
	onDatabases(t, "roles: {few: {tools: [Glob], runs: 2}}", func(t *testing.T, w *world) {
		w.withModel("openai", "", func(c conversation) answer {
			<-c.Context.Done()
			return answer{}
		})
		s := w.serve(mcp.HTTPOptions{})
		few := s.visitor("acme", "fay", "few")
		var all sync.WaitGroup
		for range 12 {
			all.Go(func() { few.send("POST", "/api/v1/runs", object("task", "x")) })
		}
		all.Wait()
		is(t, fmt.Sprint(strings.Count(few.get("/runs").body, `"running"`)), "2")
		s.stop()
	})
}
