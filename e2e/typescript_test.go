package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// typeScriptPlugin returns a copy of testdata/typescript that has the real zod, and the given main.ts if there is one.
func typeScriptPlugin(t *testing.T, main string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	testenv.Must(t, os.CopyFS(dir, os.DirFS("testdata/typescript")))
	testenv.Must(t, os.CopyFS(filepath.Join(dir, "node_modules", "zod"), os.DirFS(mcpInstalled(t, "node", "node_modules/zod"))))
	if main != "" {
		testenv.Must(t, os.WriteFile(filepath.Join(dir, "main.ts"), []byte(main), 0o600))
	}
	return dir
}

func TestTypeScriptSDK(t *testing.T) {
	t.Parallel()
	h := newMCPHome(t)
	h.run("add", typeScriptPlugin(t, ""), "--yes", "--allow", "sampling")
	const text = "result.content.0.text"

	t.Run("tools", func(t *testing.T) {
		c := h.in(t).stdio(mcpLegacy)
		tools := c.do("tools/list", "").at("result.tools").items()
		greet := tools[slices.IndexFunc(tools, func(tool mcpMessage) bool { return tool.at("name").String() == "kit-greet" })]
		greet.want(t, "inputSchema.properties.name.description", "Whom to greet.")
		greet.want(t, "inputSchema.required", `["name"]`)
		greet.want(t, "annotations.readOnlyHint", "true")

		c.call("kit-greet", `{"name":"Ada"}`).want(t, text, "Hello, Ada")
		c.call("kit-greet", `{"name":"nobody"}`).want(t, text, "invalid arguments: name: must be somebody")
		c.call("kit-greet", `{"name":"Ada","times":0}`).has(t, text, "invalid arguments")
		c.call("kit-measure", `{"text":"four"}`).want(t, "result.structuredContent", `{"length":4}`)
		c.call("kit-mismeasure", `{}`).has(t, text, "the tool's result does not fit its schema: length:")
		c.call("kit-same", `{}`).has(t, text, "invalid arguments")
		c.call("kit-same", `{"value":[1,null]}`).want(t, "result.content", `[{"type":"text","text":"[1,null]"}]`)
		c.call("kit-same", `{"value":{"type":"image"}}`).want(t, "result.structuredContent", `{"type":"image"}`)
		content := c.call("kit-content", `{}`).at("result.content")
		for path, want := range map[string]string{"0.text": "plain", "1.data": "AQID", "2.resource.blob": "/w==", "3.type": "resource_link"} {
			content.want(t, path, want)
		}

		before, _, _ := strings.Cut(h.read("testdata/typescript/main.ts"), "// the line of the error")
		failed := c.call("kit-fail", `{}`)
		failed.want(t, "result.isError", "true")
		failed.has(t, text, fmt.Sprintf("RangeError: it broke\n    at explode (main.ts:%d:", strings.Count(before, "\n")+1))

		c.call("kit-count", `{}`).want(t, text, "[1,1]")
		c.call("kit-count", `{}`).want(t, text, "[1,2]")
		c.call("kit-fetch", `{"url":"https://example.com"}`).has(t, text, "was not granted the secret KIT_KEY")
		c.call("kit-shout", `{}`).has(t, text, "halter grant kit --allow shell")
	})

	t.Run("prompts and resources", func(t *testing.T) {
		c := h.in(t).stdio(mcpLegacy)
		c.do("prompts/list", "").want(t, "result.prompts.0.arguments", `[{"name":"tone","required":true},{"name":"topic","required":false}]`)
		messages := c.do("prompts/get", mcpTool("kit-review", `{"tone":"kind"}`)).at("result.messages")
		messages.want(t, "0.content.text", "Review it.")
		messages.want(t, "1.role", "assistant")
		c.do("prompts/get", mcpTool("kit-review", `{"tone":"rude"}`)).want(t, "error.code", "-32602")
		c.do("completion/complete", `"ref":{"type":"ref/prompt","name":"kit-review"},"argument":{"name":"tone","value":"k"}`).
			want(t, "result.completion.values", `["kind","keen"]`)
		c.do("completion/complete", `"ref":{"type":"ref/resource","uri":"kit://{folder}/{+path}"},"argument":{"name":"path","value":"b"},"context":{"arguments":{"folder":"a"}}`).
			want(t, "result.completion.values", `["a/b"]`)
		c.do("resources/read", `"uri":"kit://note"`).want(t, "result.contents.0.text", "a note")
		c.do("resources/read", `"uri":"kit://my%20notes/a/b.md"`).want(t, "result.contents.0.text", "my notes has a/b.md")
	})

	t.Run("client", func(t *testing.T) {
		mcpEveryWay(h.in(t), func(t *testing.T, c *mcpClient) {
			question, answer := c.ask("kit-ask", "elicitation/create")
			question.want(t, "params.requestedSchema.properties.name.type", "string")
			answer(`{"action":"accept","content":{"name":"Ada"}}`).want(t, text, "ADA")
			_, answer = c.ask("kit-ask", "elicitation/create")
			answer(`{"action":"cancel"}`).want(t, text, "cancel")
			c.call("kit-visit", `{}`).want(t, text, "decline") // The client has no URL mode.
			question, answer = c.ask("kit-think", "sampling/createMessage")
			question.want(t, "params.systemPrompt", "Be brief.")
			answer(`{"role":"assistant","model":"m","content":{"type":"text","text":"Paris"}}`).want(t, text, "Paris")

			c.listen("kit://note")
			c.do("tools/call", mcpTool("kit-report", `{}`), `"io.modelcontextprotocol/logLevel":"info"`)
			c.await("method", "notifications/progress").want(t, "params.message", "half")
			c.await("method", "notifications/message").want(t, "params.data", `{"disk":"full"}`)
			c.await("method", "notifications/resources/updated").want(t, "params.uri", "kit://note")
		})
		round := h.in(t).stdio(mcpModern).call("kit-both", `{}`)
		round.want(t, "result.inputRequests.1.method", "elicitation/create")
		round.want(t, "result.inputRequests.2.method", "roots/list")
	})

	t.Run("cancelling", func(t *testing.T) {
		c := h.in(t).stdio(mcpLegacy)
		id, _ := c.begin("tools/call", mcpTool("kit-wait", "{}"))
		c.await("params.progressToken", id)
		c.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
		// The next call runs in another instance, and may overtake the cancelled one.
		awaitRun(t, "the tool's signal has aborted", func() bool { return c.call("kit-aborted", `{}`).at(text).String() == "true" })
	})
}

func TestTypeScriptPluginUsesItsGrants(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer the-real-key")
	}))
	defer api.Close()
	h, dir, host := newMCPHome(t), typeScriptPlugin(t, ""), api.Listener.Addr().String()
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "plugin.yaml"), []byte(h.read(dir, "plugin.yaml")+"state: session\n"), 0o600))
	set := h.command("secret", "set", "KIT_KEY", "--host", host)
	set.Stdin = strings.NewReader("the-real-key")
	testenv.Output(t, set)
	h.run("add", dir, "--yes", "--set", "greeting=Hei", "--host", host, "--secret", "KIT_KEY@"+host, "--allow", "shell", "--allow", "dynamic_tools")
	const text = "result.content.0.text"

	c := h.stdio(mcpLegacy)
	c.call("kit-greet", `{"name":"Ada"}`).want(t, text, "Hei, Ada")
	c.call("kit-fetch", `{"url":"`+api.URL+`"}`).has(t, text, "true halter")
	c.call("kit-grow", `{}`)
	c.await("method", "notifications/tools/list_changed")
	c.call("kit-grown", `{}`).want(t, text, "new")

	testenv.Bwrap(t)
	h.edit("plugins:\n", "sandboxes: {default: {engine: bwrap}}\nplugins:\n")
	c.call("kit-shout", `{}`).want(t, text, "3 QUIET oh\n")
}

func TestTypeScriptMistakesFailTheBuild(t *testing.T) {
	t.Parallel()
	h := newMCPHome(t)
	const imports = `import { resourceTemplate, tool } from "halter";` + "\n"
	for main, want := range map[string]string{
		`tool({ name: "a" }, () => 1); tool({ name: "a" }, () => 2);`:                                  "the tool a was added twice",
		`import { z } from "zod"; tool({ name: "a", input: z.string() }, () => 1);`:                    "the input of the tool a must be the schema of an object",
		`import { z } from "zod"; tool({ name: "a", input: { b: z.string() } }, () => 1);`:             "such as z.object({...})",
		`import { z } from "zod"; tool({ name: "a", input: z.object({ b: z.date() }) }, () => 1);`:     "the input of the tool a has no JSON Schema",
		`import { z } from "zod/v3"; tool({ name: "a", input: z.object({}) }, () => 1);`:               "4.2 or later",
		`resourceTemplate({ uriTemplate: "a://{?query}" }, () => "");`:                                 "must use {name} or {+name}",
		`tool({ name: "a" }, () => 1);` + "\n" + `throw new Error("no start"); tool({ name: "b" }, 0)`: "main.ts:3:",
	} {
		if out, err := h.command("add", typeScriptPlugin(t, imports+main), "--yes").CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s\ngave %v, and %q is not in:\n%s", main, err, want, out)
		}
	}
}

func TestTypeScriptResultsLoseNoDataAndTracesShowTheSource(t *testing.T) {
	t.Parallel()
	h := newMCPHome(t)
	h.run("add", typeScriptPlugin(t, `import { readFileSync } from "node:fs";
		import { text, tool } from "halter";
		const values = { map: new Map([[1, 2]]), set: { a: [{ tags: new Set([1]) }] }, error: [text("a"), new Error("b")],
			buffer: { file: Buffer.from("a") }, bytes: new Uint8Array(1), date: { at: new Date(0) } };
		tool({ name: "give" }, ({ kind }) => values[kind]);
		tool({ name: "read" }, () => ["/tmp/absent"].map(function load(file) { return readFileSync(file).length; }));`), "--yes")
	const text = "result.content.0.text"
	c := h.stdio(mcpLegacy)
	for kind, want := range map[string]string{
		"map": "has a Map, which JSON cannot hold", "set": `a Set under the key "tags"`, "error": "has an Error",
		"buffer": `bytes (Buffer) under the key "file"`, "bytes": "image, audio or embed", "date": `{"at":"1970-01-01T`,
	} {
		c.call("kit-give", `{"kind":"`+kind+`"}`).has(t, text, want)
	}
	trace := c.call("kit-read", `{}`).at(text).String()
	if !strings.Contains(trace, "at load (main.ts:6:") || strings.Count(trace, "    at ") != strings.Count(trace, "main.ts:") {
		t.Errorf("want only the frames of main.ts:\n%s", trace)
	}
}
