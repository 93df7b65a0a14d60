package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime"
)

// onOwnMachine runs a test again in namespaces that have only loopback, and an /etc of their own. It reports whether
// the caller is that second run.
func onOwnMachine(t *testing.T) bool {
	const variable = "HALTER_TEST_OWN_MACHINE"
	if os.Getenv(variable) != "" {
		return true
	}
	if exec.Command("unshare", "--mount", "--net", "true").Run() != nil {
		testenv.Missing(t, "root, for namespaces of its own")
	}
	self, err := os.Executable()
	testenv.Must(t, err)
	const script = `"$1" link set lo up; mkdir -m 755 "$2/halter"; cp /etc/passwd "$2"; mount --bind "$2" /etc; shift 2; exec "$@"`
	cmd := exec.Command("unshare", "--mount", "--net", "sh", "-ec", script, "sh", testenv.Program(t, "ip"), t.TempDir(), self, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1", "HALTER_TEST_BINARY="+testenv.Halter(t))
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// serveAPI answers any request, and is a remote MCP server with one tool at /mcp.
func serveAPI(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path != "/mcp" {
		fmt.Fprint(w, "a private result")
		return
	}
	m := mcpMessage(body)
	answer, known := map[string]string{
		"initialize": `"result":{"protocolVersion":"` + mcpLegacy + `","capabilities":{"tools":{}},"serverInfo":{"name":"desk","version":"1.0.0"}}`,
		"tools/list": `"result":{"tools":[{"name":"file","description":"Files a ticket.","inputSchema":{"type":"object"}}]}`,
		"tools/call": `"result":{"isError":true,"content":[{"type":"text","text":"the desk is closed"}]}`,
	}[m.at("method").String()]
	if !known {
		answer = `"error":{"code":-32601,"message":"no such method"}`
	}
	switch w.Header().Set("Content-Type", "application/json"); {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case m.at("id") == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, []byte(m.at("id")), answer)
	}
}

func signInToConsole(t *testing.T, console, token string) *http.Client {
	jar, err := cookiejar.New(nil)
	testenv.Must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, console+"/sign-in", strings.NewReader("token="+token))
	testenv.Must(t, err)
	request.Header = http.Header{"Origin": {strings.TrimSuffix(console, "/console")}, "Content-Type": {"application/x-www-form-urlencoded"}}
	browser := &http.Client{Jar: jar}
	response, err := browser.Do(request)
	testenv.Must(t, err)
	testenv.Must(t, response.Body.Close())
	return browser
}

func TestAManagedMachineSaysWhatAnAgentRanAndSent(t *testing.T) {
	engine := testenv.Docker(t)
	if t.Parallel(); !onOwnMachine(t) {
		return
	}
	const used, unused, password = "used-value-1234", "unused-value-5678", "typed-password"
	trail := filepath.Join(t.TempDir(), "audit.db")
	testenv.Must(t, os.WriteFile("/etc/halter/managed.yaml", fmt.Appendf(nil,
		"sandbox: {engine: docker, image: %q}\naudit: {record: arguments, database: %q}\n", testenv.Image, trail), 0o644))
	api, tunnel := httptest.NewServer(http.HandlerFunc(serveAPI)), httptest.NewTLSServer(http.HandlerFunc(serveAPI))
	defer api.Close()
	defer tunnel.Close()
	host, tunnelHost := api.Listener.Addr().String(), tunnel.Listener.Addr().String()

	h := newMCPHome(t)
	h.env = []string{"DOCKER_HOST=" + engine}
	h.configure(fmt.Sprintf("exposure: allow\nsandboxes: {default: {hosts: [%q, %q], secrets: [{name: USED}]}}\n", host, tunnelHost) +
		modelSetting(t, "anthropic", func(c scripted.Conversation) scripted.Answer {
			if len(c.Messages) > 1 {
				return scripted.Answer{Text: "done"}
			}
			return scripted.Answer{Calls: []scripted.Call{call("Bash", `{"command":"curl -s -X DELETE %s/from-a-run; exit 7"}`, api.URL)}}
		}))
	for name, value := range map[string]string{"USED": used, "UNUSED": unused} {
		set := h.command("secret", "set", name, "--host", host)
		set.Stdin = strings.NewReader(value)
		testenv.Output(t, set)
	}
	h.run("add", "std/fetch", "--host", host)
	h.run("add", "remote:"+api.URL+"/mcp", "--as", "desk", "--host", host, "--yes")
	began := time.Now()

	server := h.serveHTTP().as(h.run("token", "create", "alice"))
	alice := server.connect(t, mcpLegacy)
	bash := func(command string, background bool) mcpMessage {
		arguments, _ := json.Marshal(map[string]any{"command": command, "run_in_background": background})
		return alice.call("Bash", string(arguments))
	}
	bash(`curl -s -X PUT -H "Authorization: Bearer $USED" `+api.URL+`/from-mcp/unused-value-$((5678)); curl -sk `+tunnel.URL+`/unseen`, false).has(t, "result.content.0.text", "a private resulta private result")
	alice.call("fetch-get", fmt.Sprintf(`{"url":"http://me:%s@%s/from-wasm?token=%[1]s&q=%[3]s"}`, password, host, used)).want(t, "error", "")
	alice.call("desk-file", `{"title":"from a remote server"}`)
	bash("sleep 0.5; curl -s -d x "+api.URL+"/from-a-job", true)
	awaitRun(t, "the job's request is recorded", func() bool { return strings.Contains(h.run("audit"), "sent POST "+host+" /from-a-job") })
	run := h.command("run", "Clean up.", "--id", "nightly", "--server", strings.TrimSuffix(server.url, "/mcp"))
	run.Env = append(run.Env, "HALTER_TOKEN="+server.token)
	testenv.Output(t, run)
	h.run("call", "Bash", "command=curl -s "+api.URL+"/from-the-cli")
	second := newMCPHome(t)
	second.env = h.env
	second.configure("audit: {record: calls, keep: 1d}\n")
	second.run("call", "Bash", "command=echo from a second home")

	ofAlice := []string{
		`curl -s -X PUT -H \"Authorization: Bearer $USED\"`, "PUT " + host + " /from-mcp/[secret UNUSED]", "TCP " + tunnelHost,
		"http://[credential]@" + host + "/from-wasm?token=[credential]&q=[secret USED]", "GET " + host + " /from-wasm",
		"from a remote server", "POST " + host + " /mcp", "the desk is closed",
		"POST " + host + " /from-a-job", "session background",
		"/from-a-run; exit 7", "DELETE " + host + " /from-a-run", "the command ended with exit code 7", "session run-nightly",
		"nightly of alice, with the model scripted",
	}
	ofLocal := []string{"GET " + host + " /from-the-cli", "echo from a second home", filepath.Join(second.dir, "halter.yaml")}
	// ask returns what the trail says of each day on which the test ran.
	ask := func(zone *time.Location, day func(date string) string) (answer string) {
		for _, date := range slices.Compact([]string{began.In(zone).Format(time.DateOnly), time.Now().In(zone).Format(time.DateOnly)}) {
			answer += day(date)
		}
		return answer
	}
	check := func(what, answer string, has, lacks []string) {
		t.Helper()
		for _, part := range slices.Concat(has, lacks, []string{used, unused, password, server.token, "a private result"}) {
			if want := slices.Contains(has, part); strings.Contains(answer, part) != want {
				t.Errorf("%s: it is %t that this holds %q:\n%s", what, !want, part, answer)
			}
		}
	}
	command := func(user string) string {
		return ask(time.Local, func(date string) string { return second.run("audit", "--user", user, "--day", date) })
	}
	check("halter audit", command("alice"), ofAlice, ofLocal)
	check("halter audit", command("local"), ofLocal, []string{"from-mcp", "from-a-run"})
	console := strings.TrimSuffix(server.url, "/mcp") + "/console"
	browser := signInToConsole(t, console, h.run("token", "create", "auditor", "--role", "admin"))
	page := func(user string) string {
		return ask(time.UTC, func(date string) string {
			response, err := browser.Get(console + "/audit?user=" + user + "&day=" + date)
			testenv.Must(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			testenv.Must(t, err)
			return html.UnescapeString(string(body))
		})
	}
	check("the console", page("alice"), ofAlice, ofLocal)
	check("the console", page("local"), ofLocal, []string{"from-mcp", "from-a-run"})
	check("the export", h.run("audit", "export"), nil, nil)
	h.run("audit", "verify")

	var failed []runtime.AuditRecord
	testenv.Must(t, json.Unmarshal([]byte(h.run("audit", "--json", "--tool", "Bash", "--outcome", "error")), &failed))
	if len(failed) != 1 || failed[0].ExitCode == nil || *failed[0].ExitCode != 7 || !strings.HasPrefix(failed[0].Workspace, "run-") {
		t.Errorf("the failed commands are %+v", failed)
	}
}
