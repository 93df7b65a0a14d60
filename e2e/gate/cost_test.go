package gate_test

import (
	"net/http"
	"testing"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/mcp"
)

func TestCostAndTriggersShowOnlyToThoseWhoSeeTheRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.withModel("anthropic", "", inTurn())
	w.configure(`prices: {scripted: {input: 1000, output: 1000}}
triggers:
  nightly-job: {schedule: "0 3 29 2 *", task: Tidy up., user: alice, tenant: acme}
  signed-job: {secret: KEY, task: Look., user: alice, tenant: acme}`)
	s := w.serve(mcp.HTTPOptions{})
	alice := s.visitor("acme", "alice")
	alice.post("/runs", "id", "her-run", "task", "Go.")
	alice.outcome("her-run", agent.Finished)
	used := alice.get("/runs/her-run")
	for _, v := range []visitor{alice, s.visitor("acme", "root", "admin")} {
		sums, browser := v.get("/cost?by=run"), v.signIn()
		is(t, sums.at("sums", 0, "cost"), used.at("used", "cost"))
		is(t, v.get("/triggers").at("triggers", 1, "path"), "/hooks/signed-job")
		has(t, browser.page("/cost?by=run&days=2"), "/console/runs/her-run", ">"+used.at("used", "tokens", "input")+"<")
		has(t, browser.page("/triggers"), "nightly-job", "-02-29 03:00:00", "/hooks/signed-job")
		has(t, browser.page("/runs/her-run"), "at a cost of ")
	}
	for _, v := range []visitor{s.visitor("acme", "bob"), s.visitor("other", "alice", "admin")} {
		browser := v.signIn()
		lacks(t, v.get("/cost?by=run").body+v.get("/triggers").body+browser.page("/cost?by=run")+browser.page("/triggers"), "her-run", "-job")
	}
	has(t, alice.expect(http.StatusBadRequest, "GET", "/api/v1/cost?by=model", "").at("hint"), "run, user or trigger")
	has(t, alice.expect(http.StatusBadRequest, "GET", "/api/v1/cost?since=monday", "").at("hint"), "2030-01-31")
}
