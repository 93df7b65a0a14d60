package gate_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/mcp"
	"github.com/halter/halter/runtime"
)

func TestAReadOnlyToolIsHeldToReading(t *testing.T) {
	t.Parallel()
	built, err := builtScript()
	testenv.Must(t, err)
	w := newWorld(t, "")
	w.file("script/script.wasm", string(built.Module))
	manifest := `wasm: script.wasm
capabilities: {hosts: [api.example], allow: [shell, tools], files: [{path: /workspace, access: write}, {path: /memories, access: write}]}
read_only: [run]`
	w.add("script", manifest, nil)
	w.file("ws/note", "kept")
	s := w.local()
	if tool, _ := s.ToolOf(runtime.Request{Name: "script-run"}); tool.Effects {
		t.Error("it counts as having side effects")
	}
	is(t, s.runs(readFile("/workspace/note")), "kept")
	s.runs(`await fetch("https://api.example/a"); await fetch("https://api.example/b", {method: "HEAD"})`)
	for _, code := range []string{
		`await fetch("https://api.example/", {method: "POST"})`,
		`await fetch("https://api.example/", {headers: {"x-http-method-override": "DELETE"}})`,
		`await fetch("https://api.example/?_method=DELETE")`,
		`require("fs").writeFileSync("/workspace/note", "changed")`,
		`require("fs").writeFileSync("/home/plugin/note", "changed")`,
		`require("fs").unlinkSync("/workspace/note")`,
		`require("fs").writeFileSync("/memories/user/note.md", "changed")`,
		`__halterHost('function "shell"', '{"argv": ["touch", "/workspace/made"]}')`,
		`throw new Error(__halterHost("tools.call", '{"name": "Glob", "arguments": {"pattern": "*"}}'))`,
	} {
		has(t, s.throws(code), "declared read-only")
	}
	is(t, w.received(), "api.example/a \napi.example/b ")
	is(t, w.read("ws/note"), "kept")

	// A guest that keeps its state could keep a file open for writing, so runs must not take it for harmless.
	w.add("script", manifest+"\nstate: session", nil)
	if tool, _ := s.ToolOf(runtime.Request{Name: "script-run"}); !tool.Effects {
		t.Error("with state, it counts as having no side effects")
	}

	w.file("script/plugin.yaml", "name: script\nwasm: script.wasm\nread_only: [rum]")
	w.operate(func(i *install.Installer) error {
		if _, err := i.Build(t.Context(), w.dir+"/script", install.Choices{}); err == nil || !strings.Contains(hint.Text(err), "did you mean run?") {
			t.Errorf("a misspelt name gave %v", err)
		}
		return nil
	})
}

func TestARunMakesReadOnlyCallsTogether(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.addTracker()
	var arrived sync.WaitGroup
	arrived.Add(3)
	w.handle(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet { // None is answered until all have come.
			arrived.Done()
			arrived.Wait()
		}
	})
	w.withModel("openai", "", inTurn(calls(
		"tracker-getIssue", `{"id":1}`, "CallTool", `{"name":"tracker-getIssue","arguments":{"id":2}}`, "tracker-listIssues", `{}`, "tracker-createIssue", `{"title":"last"}`)))
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	lacks(t, alice.outcome(alice.start(), "finished"), "error")
	if requests := strings.Split(w.received(), "\n"); len(requests) != 4 {
		t.Errorf("the API got %q", requests)
	}
}
