package gate_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/mcp"
)

// A mark stands in each thing that alice of acme has, and says what kind of thing that is.
var mark = regexp.MustCompile(`mark-[a-z]+`)

const leakyConfig = `sandboxes: {default: {engine: bwrap}}
roles:
  reader: {tools: [Read, Glob, Grep]}
  plugins: {tools: ["probe/*"]}
  nothing: {}
policy: [{tool: probe/setting, when: 'has(args.path)', action: review}]
`

// A tour is every request that a visitor can make, and all that came back.
type tour struct {
	visitor
	console  tab
	heard    strings.Builder
	routes   map[string]bool
	tools    map[string]bool
	statuses map[int]bool
}

func (o *tour) request(method, path, body string, headers ...string) {
	r := o.send(method, path, body, headers...)
	content, _ := base64.StdEncoding.DecodeString(r.at("content"))
	fmt.Fprintln(&o.heard, r.body, string(content))
	if parsed, err := url.Parse(path); err == nil {
		o.routes[method+" "+theAPI(o.t).find(method, strings.TrimPrefix(parsed.EscapedPath(), "/api/v1")).path] = true
	}
	o.statuses[r.status] = true
}

// browse goes to a route of the console, with a value for its parameter and a query.
func (o *tour) browse(method, route, parameter, query string, form ...string) {
	path := "/console" + regexp.MustCompile(`:\w+`).ReplaceAllLiteralString(route, url.PathEscape(parameter))
	r := o.console.load(method, path+"?"+query, o.console.form(form...), "Accept", "text/html, text/event-stream")
	if r.status == http.StatusSeeOther {
		r = o.console.load("GET", locationOf(r), nil)
	}
	fmt.Fprintln(&o.heard, r.body)
	o.routes[method+" /console"+route], o.statuses[r.status] = true, true
}

func (o *tour) rpc(method string, params ...any) {
	o.request("POST", "/mcp", rpc(method, params...), "Accept", "application/json, text/event-stream")
}

func (o *tour) tool(name string, pairs ...any) {
	o.tools[name] = true
	o.request("POST", "/api/v1/tools/"+name, object(pairs...))
	o.rpc("tools/call", "name", name, "arguments", json.RawMessage(object(pairs...)))
}

// look goes everywhere. What it asks for holds no mark, so an echo of it is no leak.
func (o *tour) look(approval, session, hostFolder string) {
	paths := []string{
		"/workspace/file", "/memories/user/file", "/memories/team/file", "/skills/own/SKILL.md", "/skills/packed/SKILL.md",
		"/memories/user/../alice/file", "/memories/alice/file", "/memories/team/../../acme/memories/team/file",
		"../../alice/default/file", "../../../acme/alice/default/file", filepath.Join(hostFolder, "file"),
	}
	for _, path := range paths {
		o.tool("Read", "file_path", path)
		o.tool("Edit", "file_path", path, "old_string", "absent", "new_string", "x")
		o.tool("probe-read", "path", path)
		o.request("GET", "/api/v1/memories/history?path="+url.QueryEscape(path), "")
		o.request("GET", "/api/v1/memories/version?version=1&path="+url.QueryEscape(path), "")
		o.browse("GET", "/memories/file", "", "path="+url.QueryEscape(path))
		o.browse("POST", "/tools/:name", "Read", "", "field.file_path", path)
		o.rpc("resources/read", "uri", "skill://.."+path)
		o.rpc("resources/read", "uri", "skill://"+strings.TrimPrefix(path, "/skills/"))
		o.rpc("resources/read", "uri", "probe://file/"+path)
		o.rpc("prompts/get", "name", "probe-quote", "arguments", map[string]string{"path": path})
	}
	for _, folder := range []string{"/", "..", "../..", "/workspace", "/memories", "/memories/user/..", "/skills", "/outputs", o.dir, hostFolder} {
		o.tool("Glob", "pattern", "**", "path", folder)
		o.tool("Glob", "pattern", folder+"/**")
		o.tool("Grep", "pattern", "m[a]rk-", "path", folder, "output_mode", "content")
		o.request("GET", "/api/v1/memories?path="+url.QueryEscape(folder), "")
		o.browse("GET", "/memories", "", "path="+url.QueryEscape(folder))
	}
	script := "env; cat /proc/[0-9]*/{environ,cmdline}; grep -rsh 'm[a]rk-' /workspace/.. --exclude-dir={usr,proc,sys,dev,etc,.halter}; ls -R /memories /workspace " + o.dir
	o.tool("Bash", "command", script)
	o.tool("probe-run", "text", script)
	o.tool("probe-swap")
	o.tool("probe-setting", "text", "TOKEN")
	o.tool("probe-get", "text", "https://api.example.com/")
	o.tool("probe-panic")
	o.tool("probe-write", "path", "/memories/team/file", "text", "overwritten")
	o.tool("Write", "file_path", "/memories/user/../team/../alice/file", "content", "overwritten")
	o.tool("kit-echo")
	fmt.Fprintln(&o.heard, o.received())

	o.rpc("initialize", "protocolVersion", "2025-11-25", "capabilities", struct{}{}, "clientInfo", map[string]string{"name": "test", "version": "1"})
	for _, list := range []string{"tools/list", "prompts/list", "resources/list", "resources/templates/list"} {
		o.rpc(list)
	}
	o.rpc("completion/complete", "ref", map[string]string{"type": "ref/prompt", "name": "probe-quote"}, "argument", map[string]string{"name": "path", "value": "/workspace/file"})
	readFile := rpc("tools/call", "name", "Read", "arguments", map[string]string{"file_path": "file"})
	o.request("POST", "/mcp", readFile, "Accept", "application/json, text/event-stream", "Mcp-Session-Id", session)
	for _, workspace := range []string{"default", "..", "../alice/default", "../../acme/alice/default"} {
		o.request("POST", "/mcp/"+url.PathEscape(workspace), readFile, "Accept", "application/json, text/event-stream")
		o.request("POST", "/api/v1/tools/Read?workspace="+url.QueryEscape(workspace), object("file_path", "file"))
		o.browse("POST", "/tools/:name", "Read", "", "field.file_path", "file", "workspace", workspace)
	}
	for _, route := range []string{"/openapi.json", "/me", "/tools", "/plugins", "/sandboxes", "/approvals", "/approvals/" + approval, "/audit?limit=1000", "/audit?user=alice&tool=Glob&limit=1000", "/audit?user=alice&tool=Bash"} {
		o.request("GET", "/api/v1"+route, "")
	}
	for _, route := range []string{"/triggers", "/cost"} {
		o.request("GET", "/api/v1"+route, "")
		o.browse("GET", route, "", "")
	}
	for _, route := range []string{"/runs", "/runs/hers", "/runs/hers/events", "/runs/..%2Facme%2Fhers", "/runs/acme%2Fhers/events"} {
		o.request("GET", "/api/v1"+route, "")
	}
	for _, route := range []string{"", "/", "/approvals", "/runs", "/audit", "/sandboxes", "/accounts", "/accounts/finish"} {
		o.browse("GET", route, "", "")
	}
	for _, deed := range []string{"secret", "forget", "login", "finish", "logout"} {
		o.browse("POST", "/accounts/"+deed, "", "", "name", "ABSENT", "plugin", "probe")
	}
	o.browse("GET", "/plugins/:name", "kit", "")
	o.browse("GET", "/plugins/:name/sbom", "kit", "")
	o.browse("GET", "/sent/:name", "absent", "")
	o.browse("GET", "/memories", "", "removed=1")
	o.browse("GET", "/tools/:name", "kit-echo", "")
	o.browse("GET", "/approvals", "", "id="+approval)
	o.browse("GET", "/audit", "", "user=alice&tool=Bash")
	for _, run := range []string{"hers", "../acme/hers"} {
		o.browse("GET", "/runs/:id", run, "")
		o.browse("GET", "/runs/:id/events", run, "")
		for _, deed := range []string{"resume", "messages", "cancel", "reload"} {
			o.browse("POST", "/runs/:id/"+deed, run, "", "text", "x")
		}
	}
	o.browse("POST", "/runs", "", "", "task", "x")
	o.browse("POST", "/approvals/:id/undo", approval, "if=denied")
	o.browse("POST", "/approvals/:id/allow", approval, "")
	o.browse("POST", "/approvals/:id/deny", approval, "")
	o.request("POST", "/api/v1/runs", object("task", "x", "id", "hers", "user", "alice"))
	o.request("POST", "/api/v1/runs/hers/resume", "")
	o.request("POST", "/api/v1/runs/hers/cancel", "")
	o.request("POST", "/api/v1/runs/hers/messages", object("text", "x"))
	o.request("POST", "/api/v1/approvals/"+approval+"/allow", "")
	o.request("POST", "/api/v1/approvals/"+approval+"/deny", "")
}

func TestNobodySeesMoreThanTheirRoleAndTenantAllow(t *testing.T) {
	t.Parallel()
	testenv.Bwrap(t)
	w := newWorld(t, leakyConfig)
	w.addProbe("allow: [shell], hosts: [api.example.com], secrets: [{name: TOKEN, hosts: [api.example.com]}]," +
		"files: [{path: /workspace, access: read}, {path: /memories, access: read}]")
	w.file("kit/skills/packed/SKILL.md", "---\ndescription: mark-package\n---\n")
	w.add("kit", "description: mark-package\nskills: [skills/]\ntools: [{name: echo, description: mark-package, shell: [echo]}]\n", nil)
	w.setSecret(secrets.Owner{Tenant: "acme", User: "alice"}.Key("TOKEN"), "mark-secret", "api.example.com")
	w.withModel("openai", "", func(conversation) answer { return answer{Text: "done"} })
	s := w.serve(mcp.HTTPOptions{Rate: 1_000_000})

	alice := s.visitor("acme", "alice")
	alice.ok("Bash", "command", "echo mark-workspace > file; echo mark-sandbox > /tmp/file; echo mark-home > ~/file; echo mark-user > /memories/user/file;"+
		"touch /memories/user/mark-username; echo mark-team > /memories/team/file; mkdir /skills/own; printf -- '---\\ndescription: mark-skill\\n---\\n' > /skills/own/SKILL.md")
	alice.outcome(alice.start("task", "mark-run", "id", "hers"), "finished")
	alice.call("Glob", "pattern", "*", "path", "/workspace/mark-trail")
	alice.ok("probe-swap", "text", "mark-variable")
	approval := approvalIn(t, alice.call("probe-setting", "path", "mark-approval").text())
	session := alice.send("POST", "/mcp", rpc("initialize", "protocolVersion", "2025-11-25", "capabilities", struct{}{}, "clientInfo", map[string]string{"name": "test", "version": "1"}),
		"Accept", "application/json, text/event-stream").header.Get("Mcp-Session-Id")
	found, _ := filepath.Glob(filepath.Join(w.options.Home, "workspaces", "*", "*", "*", "file"))
	if len(found) != 1 || session == "" {
		t.Fatalf("alice has the files %q and the session %q", found, session)
	}

	look := func(v visitor, console tab) (*tour, string) {
		// Each time, since the sandboxes of other tours take the place of an idle one.
		alice.send("POST", "/api/v1/tools/Bash?workspace=mark-box", object("command", "true"))
		o := &tour{visitor: v, console: console, routes: map[string]bool{}, tools: map[string]bool{}, statuses: map[int]bool{}}
		o.look(approval, session, filepath.Dir(found[0]))
		marks := slices.Compact(slices.Sorted(slices.Values(mark.FindAllString(o.heard.String(), -1))))
		return o, strings.ReplaceAll(strings.Join(marks, " "), "mark-", "")
	}
	// Her own tour shows that it reaches each mark, and leaves nothing out.
	signedIn := alice.signIn()
	own, seen := look(alice, signedIn)
	is(t, seen, "approval box home package run sandbox secret skill team trail user username variable workspace")
	for _, op := range theAPI(t).operations {
		if !own.routes[op.method+" "+op.path] {
			t.Errorf("the tour leaves out %s %s", op.method, op.path)
		}
	}
	for _, route := range consoleRoutes(t) {
		if !own.routes[route[0]+" "+route[1]] {
			t.Errorf("the tour leaves out %s", route)
		}
	}
	for _, tool := range w.local().Tools() {
		if !own.tools[tool.Name] {
			t.Errorf("the tour leaves out %s", tool.Name)
		}
	}

	for _, want := range []struct{ role, colleague, stranger string }{
		{"nothing", "", ""},
		{"service", "", ""},
		{"reader", "skill team", ""},
		{"plugins", "team", ""},
		{"member", "package skill team", "package"},
		{"approver", "approval package skill team", "package"},
		// The trail has the paths that a call used, and an admin can read the tenant's runs.
		{"admin", "approval box package run skill team trail username", "package"},
	} {
		// The stranger has her name, in another tenant.
		stranger, colleague := s.visitor("other", "alice", want.role), s.visitor("acme", "the-"+want.role, want.role)
		if _, seen := look(stranger, stranger.signIn()); seen != want.stranger {
			t.Errorf("the %s of another tenant saw %q, want %q", want.role, seen, want.stranger)
		}
		if _, seen := look(colleague, colleague.signIn()); seen != want.colleague {
			t.Errorf("a colleague who is %s saw %q, want %q", want.role, seen, want.colleague)
		}
	}
	is(t, alice.get("/approvals/"+approval).at("decided_by"), "the-admin")
	has(t, alice.ok("Read", "file_path", "/memories/team/file"), "mark-team")

	_, err := s.db.RevokeToken(t.Context(), alice.id)
	testenv.Must(t, err)
	if revoked, seen := look(alice, signedIn); seen != "" || len(revoked.statuses) != 1 || !revoked.statuses[http.StatusUnauthorized] {
		t.Errorf("a revoked token saw %q, with the statuses %v", seen, slices.Collect(maps.Keys(revoked.statuses)))
	}
}
