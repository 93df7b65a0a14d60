package remoteservers_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/internal/test/testenv"
)

// listen starts a server that listens on a port, and returns the function that kills it. The namespace has no other
// listeners below the ephemeral ports.
func listen(t *testing.T, port, program string, args ...string) (kill func()) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "PORT="+port)
	testenv.Must(t, cmd.Start())
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(kill)
	eventually(t, "the server listened", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	return kill
}

func TestServerEverythingOverBothTransports(t *testing.T) {
	t.Parallel()
	entry := installed(t, "node", "node_modules/@modelcontextprotocol/server-everything/dist/index.js")
	for _, over := range []struct{ argument, port, path, shown string }{{"streamableHttp", "3001", "/mcp", "streamable HTTP"}, {"sse", "3002", "/sse", "SSE"}} {
		t.Run(over.argument, func(t *testing.T) {
			t.Parallel()
			start := func() func() { return listen(t, over.port, testenv.Program(t, "node"), entry, over.argument) }
			kill, h := start(), newHome(t)
			has(t, h.add("http://127.0.0.1:"+over.port+over.path), "elsewhere, over "+over.shown, "get-sum")
			has(t, h.run("list", "--json"), `"runs_in": "remote"`)
			has(t, h.run("update", "s"), "s is up to date")

			var s *session
			for _, version := range versions {
				s = h.serve(version)
				has(t, s.call("trigger-sampling-request", `{"prompt":"Where?"}`), "halter grant s --allow sampling")
				h.run("grant", "s", "--allow", "sampling")
				useEverything(t, s)
				h.run("revoke", "s", "--allow", "sampling")
			}

			kill()
			has(t, s.call("echo", `{"message":"a"}`), `"isError":true`)
			start()
			has(t, s.call("echo", `{"message":"again"}`), "Echo: again")
		})
	}
}

func useEverything(t *testing.T, s *session) {
	ctx := t.Context()
	has(t, s.call("get-sum", `{"a":2,"b":3}`), "is 5")
	has(t, s.call("get-tiny-image", `{}`), `"mimeType":"image/png"`)
	has(t, s.call("get-structured-content", `{"location":"Chicago"}`), `"structuredContent":{`)
	has(t, s.call("trigger-long-running-operation", `{"duration":0.2,"steps":2}`), "completed")
	s.hears("notifications/progress", `"progressToken":"mine"`, `"total":2`)
	has(t, s.call("trigger-elicitation-request", `{}`), "User provided the requested information")
	has(t, s.call("trigger-sampling-request", `{"prompt":"Where?"}`), "Paris")
	has(t, s.call("get-roots-list", `{}`), "file:///workspace")
	has(t, answerOf(s.GetPrompt(ctx, mcp.GetPromptRequest{Params: mcp.GetPromptParams{Name: "s-args-prompt", Arguments: map[string]string{"city": "Oslo"}}})), "Oslo")
	has(t, answerOf(s.Complete(ctx, mcp.CompleteRequest{Params: mcp.CompleteParams{
		Ref: mcp.PromptReference{Type: "ref/prompt", Name: "s-completable-prompt"}, Argument: mcp.CompleteArgument{Name: "department", Value: "E"},
	}})), "Engineering")
	const uri = "demo://resource/dynamic/text/1"
	has(t, answerOf(s.ReadResource(ctx, mcp.ReadResourceRequest{Params: mcp.ReadResourceParams{URI: uri}})), "Resource 1")
	s.subscribe(uri)
	has(t, s.call("toggle-subscriber-updates", `{}`), "Started")
	s.hears("notifications/resources/updated", uri)
	if !mcp.IsModernProtocol(s.ProtocolVersion()) {
		has(t, s.call("simulate-research-query", `{"topic":"tides"}`), "Research Report: tides") // This tool runs only as a task.
	}
}

func TestAModernServerOnThePythonSDK(t *testing.T) {
	t.Parallel()
	listen(t, "3003", installed(t, "python", "bin/python"), "testdata/server.py", "3003")
	h := newHome(t)
	h.add("http://127.0.0.1:3003/mcp", "--allow", "sampling")
	for i, version := range versions {
		s, ctx := h.serve(version), t.Context()
		has(t, s.call("interview", `{}`), "Ada in Paris at file:///workspace")
		s.subscribe("note://today")
		has(t, s.call("work", `{"id":9007199254740993}`), "9007199254740993 over 2026-07-28")
		s.hears("notifications/progress", `"progressToken":"mine"`, "half")
		s.hears("notifications/resources/updated", "note://today")
		has(t, answerOf(s.ReadResource(ctx, mcp.ReadResourceRequest{Params: mcp.ReadResourceParams{URI: "note://today"}})), "buy milk")
		has(t, answerOf(s.GetPrompt(ctx, mcp.GetPromptRequest{Params: mcp.GetPromptParams{Name: "s-greet", Arguments: map[string]string{"name": "Bo"}}})), "Greet Bo.")

		waiting, cancel := context.WithCancel(ctx)
		go s.CallTool(waiting, toolCall("wait", `{}`)) //nolint:errcheck // It is cancelled.
		s.hears("notifications/progress", "waiting")
		cancel()
		eventually(t, "the server's tool was cancelled", func() bool { return strings.Contains(s.call("cancellations", `{}`), fmt.Sprint(i+1, " cancelled")) })
	}
}
