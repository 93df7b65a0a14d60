package gate_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/mcp"
)

func TestOnlyTheFirstConditionalDecisionCounts(t *testing.T) {
	t.Parallel()
	onDatabases(t, "policy: [{tool: Glob, action: ask}]", func(t *testing.T, w *world) {
		s := w.serve(mcp.HTTPOptions{})
		alice, bob, carol := s.visitor("acme", "alice"), s.visitor("acme", "bob", "approver"), s.visitor("acme", "carol", "approver")
		ask := func(pattern string) string {
			return "/api/v1/approvals/" + alice.call("Glob", "pattern", pattern).at("approval")
		}
		denied := ask("a")
		bob.expect(200, "POST", denied+"/deny?if=pending", "")
		has(t, carol.expect(409, "POST", denied+"/allow?if=pending", "").at("message"), "bob has already denied")
		carol.expect(400, "POST", denied+"/allow?if=", "")
		s.visitor("other", "bob", "approver").expect(404, "POST", denied+"/allow?if=pending", "")
		// Denying it again must not make the denial her own, which she could lift.
		is(t, alice.expect(200, "POST", denied+"/deny", "").at("decided_by"), "bob")
		alice.expect(403, "POST", denied+"/allow", "")
		carol.expect(403, "POST", denied+"/allow?if=denied", "", "Halter-Sender", "tool")
		carol.expect(200, "POST", denied+"/allow?if=denied", "")
		is(t, alice.call("Glob", "pattern", "a").at("isError"), "")
		has(t, bob.expect(409, "POST", denied+"/allow?if=pending", "").at("message"), "carol has already allowed the call, and it was made")
		bob.expect(404, "POST", denied+"/allow", "")

		raced, statuses := ask("b"), make([]int, 8)
		var all sync.WaitGroup
		for i := range statuses {
			all.Go(func() {
				statuses[i] = bob.send("POST", raced+[]string{"/allow", "/deny"}[i%2]+"?if=pending", "").status
			})
		}
		all.Wait()
		counts := map[int]int{}
		for _, status := range statuses {
			counts[status]++
		}
		if counts[http.StatusOK] != 1 || counts[http.StatusConflict] != len(statuses)-1 {
			t.Errorf("the statuses are %v", statuses)
		}
	})
}

func TestNoAllowOutlivesItsRun(t *testing.T) {
	t.Parallel()
	onDatabases(t, "policy: [{tool: Glob, action: ask}]", func(t *testing.T, w *world) {
		// Both calls ask at once, and the run waits for the first.
		w.withModel("openai", "", inTurn(calls("Glob", `{"pattern":"a"}`, "Glob", `{"pattern":"b"}`)))
		alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
		id := alice.start("workspace", "shared", "task", "Look around.")
		awaited := alice.await(id, agent.EventWaiting, 0).Approval
		other := alice.post("/tools/Glob?workspace=shared", "pattern", "b").at("approval")
		allowed := alice.post("/approvals/" + other + "/allow")
		is(t, allowed.at("run")+" "+allowed.at("task"), id+" Look around.")
		alice.post("/runs/" + id + "/cancel")
		is(t, alice.get("/approvals").at("approvals", 0), "")
		has(t, alice.expect(409, "POST", "/api/v1/approvals/"+awaited+"/allow?if=pending", "").at("message"), "withdrawn")
		has(t, alice.post("/tools/Glob?workspace=shared", "pattern", "b").text(), "needs approval")
	})
}

func TestAnIssuersUserCannotReviewTheirCallUnderAnotherSubject(t *testing.T) {
	t.Parallel()
	s, issuer := serveOIDC(t, "audience: halter, role: approver, claims: {user: oid}")
	s.configure("policy: [{tool: Glob, action: review}]")
	as := func(subject, user string) visitor {
		return s.bearer(issuer.Token(t, claims{"aud": "halter", "sub": subject, "oid": user}))
	}
	id := as("in-one-app", "ada").call("Glob", "pattern", "*").at("approval")
	has(t, as("in-another", "ada").get("/approvals/"+id).at("cannot_allow"), "another credential")
	as("in-another", "ada").expect(403, "POST", "/api/v1/approvals/"+id+"/allow", "")
	as("in-another", "bob").post("/approvals/" + id + "/allow")
}

func TestARoleCanReadItsTenantsRunsAndChangeNone(t *testing.T) {
	t.Parallel()
	onDatabases(t, "roles: {watcher: {see_runs: true}}", func(t *testing.T, w *world) {
		w.withModel("openai", "", inTurn(answer{Text: "the reply"}))
		s := w.serve(mcp.HTTPOptions{})
		alice := s.visitor("acme", "alice")
		id := alice.start()
		alice.outcome(id, "finished")
		for _, role := range []string{"admin", "watcher"} {
			v := s.visitor("acme", "the-"+role, role)
			is(t, v.get("/runs").at("runs", 0, "id"), id)
			has(t, v.get("/runs/"+id+"/events").body, "the reply")
			v.expect(403, "POST", "/api/v1/runs/"+id+"/messages", object("text", "x"))
			v.expect(403, "POST", "/api/v1/runs/"+id+"/resume", "")
			v.expect(403, "POST", "/api/v1/runs/"+id+"/cancel", "")
			page := v.signIn().page("/runs/" + id)
			has(t, page, "the reply", "you can only read it")
			lacks(t, page, "<textarea")
		}
		for _, v := range []visitor{s.visitor("acme", "bob", "approver"), s.visitor("other", "alice", "admin")} {
			is(t, v.get("/runs").at("runs", 0), "")
			v.expect(404, "GET", "/api/v1/runs/"+id, "")
		}
	})
}

func TestTheTrailIsFilteredByAToolsListedNameAndByAnyFailure(t *testing.T) {
	t.Parallel()
	onDatabases(t, "policy: [{tool: kit/echo, when: 'true', action: deny}, {tool: Grep, action: ask}]", func(t *testing.T, w *world) {
		w.add("kit", "tools: [{name: echo, description: Echoes., shell: [echo]}]\n", nil)
		alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
		alice.call("kit-echo")
		alice.call("Read")
		alice.call("Read", "file_path", "absent")
		alice.call("Grep", "pattern", "x")
		alice.ok("Glob", "pattern", "*")
		is(t, alice.get("/audit?tool=kit-echo").at("records", 0, "tool"), "kit/echo")
		failed := alice.get("/audit?outcome=failed")
		is(t, strings.Join([]string{failed.at("records", 0, "outcome"), failed.at("records", 1, "outcome"), failed.at("records", 2, "outcome"), failed.at("records", 3)}, " "), "error invalid denied ")
	})
}
