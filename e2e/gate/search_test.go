package gate_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/mcp"
	"github.com/halter/halter/runtime"
)

const searchListing = "Bash Read Write Edit Glob Grep FindTools CallTool"

func namesOf(tools []runtime.Tool) string {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

func TestSearchModeHasAShortListThatNeverChanges(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "policy: [{tool: tracker/getIssue, action: deny}, {tool: tracker/createIssue, action: ask}]\n")
	s := w.session(runtime.SessionOptions{Tools: "search"})
	before, err := json.Marshal(s.ToolsForModel(0))
	testenv.Must(t, err)
	w.addTracker()
	after, err := json.Marshal(s.ToolsForModel(0))
	testenv.Must(t, err)
	is(t, string(after), string(before))
	is(t, namesOf(s.ToolsForModel(0)), searchListing)

	found := s.ok("FindTools", "query", "add issues")
	has(t, found, `{"tools":[{"name":"tracker-createIssue"`, `"required":["title"]`, "tracker-listIssues")
	lacks(t, found+s.ok("FindTools", "query", "tracker-getIssue"), "getIssue")
	has(t, s.ok("FindTools"), `"plugins":{"tracker":2}`)
	has(t, s.ok("FindTools", "query", "zebra"), "No tool matches")
	has(t, s.fails("FindTools", "limit", 0), "invalid arguments")

	s.ok("CallTool", "name", "tracker-listIssues")
	has(t, s.fails("CallTool", "name", "tracker-getIssue", "arguments", map[string]any{"id": 1}), "denies tracker/getIssue")
	has(t, s.fails("CallTool", "name", "tracker-createIssue", "title", "x"), `under "arguments"`)
	has(t, s.fails("CallTool", "name", "nothing"), "search with FindTools")
	has(t, s.fails("CallTool", "name", "CallTool"), "there is no tool")
	// The approval is for the real tool and its arguments, however they were wrapped.
	w.allow(s.try("CallTool", "name", "tracker-createIssue", "arguments", `{"title": "x"}`).Approval)
	s.ok("tracker-createIssue", "title", "x")
	is(t, w.received(), "tracker.example/issues \ntracker.example/issues ")
	records, err := s.Audit(t.Context(), runtime.AuditFilter{})
	testenv.Must(t, err)
	if slices.ContainsFunc(records, func(r runtime.AuditRecord) bool { return r.Tool == "CallTool" }) {
		t.Error("the trail names CallTool in place of the tool that ran")
	}
}

func TestARoleWinsOverTheFlagAndTheFlagOverTheConfig(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "tools: search\nroles: {narrow: {tools: [tracker/listIssues], listing: search}}\n")
	w.addTracker()
	is(t, namesOf(w.local().ToolsForModel(0)), searchListing)
	server := w.serve(mcp.HTTPOptions{Tools: "all"})
	listed := func(v visitor) string {
		return v.expect(http.StatusOK, "POST", "/mcp", rpc("tools/list", "_meta", modernMeta), "Accept", "application/json, text/event-stream",
			"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/list").body
	}
	has(t, listed(server.visitor("acme", "alice")), "tracker-createIssue")
	bob := server.visitor("acme", "bob", "narrow")
	has(t, listed(bob), "FindTools", "CallTool")
	lacks(t, listed(bob), "tracker", "Bash")
	lacks(t, bob.ok("FindTools", "query", "issue"), "createIssue", "getIssue")
	has(t, bob.get("/tools").body, "tracker-listIssues") // Programs still get the whole list.
}

var modernMeta = map[string]any{"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": struct{}{}}

func TestARunSearchesWhenTheToolsWouldCrowdItsContext(t *testing.T) {
	t.Parallel()
	document := []byte(trackerDocument)
	for i := range 100 {
		document = fmt.Appendf(document, "  /other%d: {get: {summary: %s}}\n", i, strings.Repeat("word ", 20))
	}
	for config, searches := range map[string]bool{"context: 40000": true, "context: 200000": false, "context: 40000}\n{tools: all": false} {
		settings, more, _ := strings.Cut(config, "}\n{")
		w := newWorld(t, more+"\n")
		w.install("openapi:"+w.file(filepath.Join("api", "tracker.yaml"), string(document)), install.Choices{})
		var offered atomic.Int32
		script := inTurn(calls("FindTools", `{"query":"show an issue"}`), calls("CallTool", `{"name":"tracker-getIssue","arguments":{"id":7}}`))
		w.withModel("anthropic", settings, func(c conversation) answer {
			offered.Store(int32(len(c.Tools)))
			return script(c)
		})
		alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
		has(t, alice.outcome(alice.start(), "finished"), `{"tools":[{"name":"tracker-getIssue"`, "you sent")
		if (offered.Load() == 8) != searches {
			t.Errorf("with %s, the model was given %d tools", config, offered.Load())
		}
	}
}
