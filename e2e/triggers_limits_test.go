package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// stayInOneDay waits for a midnight that is near, since a daily budget would begin anew in the middle of the test.
func stayInOneDay() {
	if wait := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); wait < time.Minute {
		time.Sleep(wait)
	}
}

func (r *replica) ended(token, id string) (run agent.Run) {
	awaitRun(r.home.t, id+" has ended", func() bool {
		return json.Unmarshal(r.ask(token, http.MethodGet, "/runs/"+id, ""), &run) == nil && run.Ended()
	})
	return run
}

func TestAWebhookWithoutItsSecretIsAWarning(t *testing.T) {
	h := newMCPHome(t)
	h.configure("triggers: {ci: {secret: HOOK_KEY, task: Look., user: ci}}\n")
	for _, set := range []bool{false, true} {
		if set {
			h.setSecret("HOOK_KEY", hookKey)
		}
		for _, command := range []string{"doctor", "triggers"} {
			if out, _ := h.command(command).CombinedOutput(); strings.Contains(string(out), "its secret HOOK_KEY is not set") == set {
				t.Errorf("the secret is set: %v, and %s printed:\n%s", set, command, out)
			}
		}
	}
}

func TestATriggersRunsKeepToItsRolesAndLimits(t *testing.T) {
	stayInOneDay()
	testenv.Databases(t, func(t *testing.T, database string) {
		h, gate := newMCPHome(t), make(chan struct{})
		h.configure(fmt.Sprintf("database: %q\n", database) + modelSetting(t, "anthropic", func(c scripted.Conversation) scripted.Answer {
			if strings.Contains(c.Messages[0].Text, "failing") {
				return scripted.Answer{Status: http.StatusBadRequest}
			}
			select {
			case <-gate:
			case <-c.Context.Done():
			}
			return scripted.Answer{Text: "done"}
		}) + `roles: {tiny: {tools: [Read], runs: 16, daily: {tokens: 1}}}
triggers: {ci: {secret: HOOK_KEY, task: Look., user: ci, roles: [tiny]}}
`)
		h.env = []string{sharedMasterKey}
		h.setSecret("HOOK_KEY", hookKey)
		token, server := h.run("token", "create", "ci", "--role", "admin"), h.replica()
		refused := func(path, body string, want int, says string) {
			t.Helper()
			status, reply := server.exchange(http.MethodPost, "/api/v1/runs/"+path, body, http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}})
			if status != want || !strings.Contains(string(reply), says) {
				t.Errorf("%s got %d %s", path, status, reply)
			}
		}
		failed := server.ended(token, server.deliver("ci", `{"a":"failing"}`, http.StatusAccepted).at("run").String()).ID
		slow := server.deliver("ci", "{}", http.StatusAccepted).at("run").String()
		refused(failed+"/resume", "{}", http.StatusConflict, "as many runs as it may")
		refused(failed+"/messages", `{"text":"Go on."}`, http.StatusForbidden, "the run has the roles tiny")
		close(gate)
		server.ended(token, slow)

		server.ask(token, http.MethodPost, "/runs/"+failed+"/resume", "{}")
		if run := server.ended(token, failed); !slices.Equal(run.Roles, []string{"tiny"}) || !strings.Contains(run.Reason, "daily budget") {
			t.Errorf("the resumed run is %+v", run)
		}
		server.deliver("ci", `{"a":"late"}`, http.StatusAccepted).want(t, "outcome", "waiting")
		h.says(0, []string{"triggers"}, "ci cannot start a run: ci has used the daily budget")
		if runs := h.allRuns(); len(runs) != 2 {
			t.Errorf("the runs are %+v", runs)
		}
	})
}

func TestEmptySummariesStopAtTheBudgetOrAfterThree(t *testing.T) {
	var asked atomic.Int32
	h := newMCPHome(t)
	h.configure(modelSetting(t, "anthropic", func(c scripted.Conversation) scripted.Answer {
		if c.NoCalls {
			asked.Add(1)
			return scripted.Answer{Reasoning: "Hm.", Stop: "length", Input: 1_000_000}
		}
		return scripted.Answer{Calls: []scripted.Call{call("Glob", `{"pattern":"*"}`)}, Input: 1_000_000}
	}))
	for budget, want := range map[string]struct {
		summaries int32
		says      string
	}{"1500000": {1, "budget of tokens"}, "100000000": {3, "raise model.max_tokens"}} {
		out, _ := h.command("run", "Look.", "--max-tokens", budget).CombinedOutput()
		if got := asked.Swap(0); got != want.summaries || !strings.Contains(string(out), want.says) {
			t.Errorf("with %s tokens, halter asked for %d summaries, and printed:\n%s", budget, got, out)
		}
	}
}
