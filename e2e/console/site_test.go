// Package console_test uses the console in Chromium. Two replicas of the real binary share a PostgreSQL, behind a proxy
// that ends TLS, and people sign in at a real OIDC provider. The tests run in a network namespace that has only loopback.
package console_test

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// isolated is set for the copy of the tests that runs in the namespace.
const isolated = "HALTER_TEST_ISOLATED"

func TestMain(m *testing.M) {
	unshare := []string{"--net"}
	if os.Getuid() != 0 { // PostgreSQL refuses to run as root, so the user stays who they are.
		unshare = append(unshare, "--map-current-user", "--keep-caps")
	}
	if os.Getenv(isolated) != "" || exec.Command("unshare", append(unshare, "ip", "link")...).Run() != nil {
		os.Exit(m.Run())
	}
	cmd := exec.Command("unshare", append(append(unshare, "sh", "-c", `ip link set lo up && exec "$@"`, "sh"), os.Args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolated+"=1"), os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// host is the name under which the browser reaches the proxy. The issuer is on 127.0.0.1, and so is another site.
const host = "halter.test"

// A site is a team's server. Each test works in a tenant of its own.
type site struct {
	// origin is the proxy's, and services is that of the MCP server.
	origin, issuer, services string
	config                   string
	env                      []string
	replicas                 [2]*replica
	// The proxy sends each request to the next replica, unless only names one.
	turn atomic.Int64
	only atomic.Pointer[replica]
	// posts counts the forms that have reached the proxy.
	posts atomic.Int64
}

type replica struct {
	cmd     *exec.Cmd
	address atomic.Pointer[url.URL]
}

const markup = `"></textarea></pre><img class=planted src=x onerror=alert(1)><script class=planted>alert(1)</script>`

// longName is as wide as a name gets.
var longName = strings.Repeat("wide", 12)

func newSite(t *testing.T) *site {
	if os.Getenv(isolated) == "" {
		testenv.Missing(t, "namespaces of its own")
	}
	clients := filepath.Dir(testenv.Installed(t, "oauth"))
	s, dir := &site{}, t.TempDir()
	s.startProxy(t)
	ready := start(t, exec.Command(testenv.Program(t, "node"), "testdata/services.mjs", clients, s.origin), `^ready (\S+) (\S+)`)
	s.issuer, s.services, s.config = ready[1], ready[2], filepath.Join(dir, "halter.yaml")
	model := scripted.NewModel(answer)
	t.Cleanup(model.Close)
	for name, text := range map[string]string{
		"key": strings.Repeat("k", 43) + "=",
		"halter.yaml": fmt.Sprintf(`database: %q
model: {provider: openai, name: scripted, base_url: %q}
oidc:
  issuer: %s
  audience: halter
  claims: {user: email, tenant: org, roles: groups}
  role_map: {dev: member, lead: approver, boss: admin}
  console: {client_id: console, client_secret: OIDC_SECRET, lifetime: 1h}
policy:
  - {tool: Write, when: 'args.file_path.contains("ask")', action: ask}
  - {tool: Write, when: 'args.file_path.contains("review")', action: review}
  - {tool: "kit/*", action: ask}
`, testenv.PostgresDatabase(t), model.URL("openai"), s.issuer),
		"boxed/plugin.yaml": "name: boxed\nlicense: MIT\nauthor: '" + markup + "'\nimage: registry.example.com/box@sha256:" + strings.Repeat("ab", 32) + "\ntools: [{name: run, shell: [echo]}]\n",
		"kit/plugin.yaml": "name: kit\nversion: 1.0.0\ndescription: '" + markup + "'\ncapabilities: {allow: [shell]}\ntools: [{name: " + longName + ", description: '" + markup + "', shell: [echo]," +
			"input: {type: object, properties: {text: {type: string, description: '" + markup + "'}, '" + markup + "': {enum: ['" + markup + "']}}}}]\n",
	} {
		testenv.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		testenv.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	s.env = append(os.Environ(), "HALTER_MASTER_KEY_FILE="+filepath.Join(dir, "key"))
	// The replicas share their home, as they would a volume, because a remote server's package is in no registry.
	s.env = append(s.env, "HALTER_HOME="+t.TempDir())
	s.replicas = [2]*replica{{}, {}}
	secret := s.command(t, "secret", "set", "OIDC_SECRET")
	secret.Stdin = strings.NewReader("the-clients-secret")
	testenv.Output(t, secret)
	server := strings.TrimPrefix(s.services, "http://")
	s.halter(t, "add", filepath.Join(dir, "kit"), "--yes")
	s.halter(t, "add", filepath.Join(dir, "boxed"), "--yes")
	s.halter(t, "add", "remote:"+s.services+"/open", "--as", "lab", "--host", server, "--yes")
	for name, path := range map[string]string{"notes": "/mcp", "coded": "/coded"} {
		s.halter(t, "add", "remote:"+s.services+path, "--as", name, "--host", server, "--host", strings.TrimPrefix(s.issuer, "http://"), "--yes")
	}
	secret = s.command(t, "secret", "set", "SHOP_KEY", "--host", server)
	secret.Stdin = strings.NewReader("the-shared-key")
	testenv.Output(t, secret)
	s.halter(t, "add", "remote:"+s.services+"/keyed", "--as", "shop", "--host", server, "--header", "X-Key: {SHOP_KEY}", "--yes")
	for _, r := range s.replicas {
		s.serve(t, r)
	}
	return s
}

// startProxy tells the replicas nothing about TLS, as the simplest proxies do.
func (s *site) startProxy(t *testing.T) {
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		to := s.only.Load()
		if to == nil {
			to = s.replicas[s.turn.Add(1)%2]
		}
		if r.SetURL(to.address.Load()); r.In.Method == http.MethodPost {
			s.posts.Add(1)
		}
		r.Out.Host = r.In.Host
	}})
	proxy.Config.ErrorLog, proxy.EnableHTTP2 = log.New(io.Discard, "", 0), true
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	s.origin = fmt.Sprint("https://", host, ":", proxy.Listener.Addr().(*net.TCPAddr).Port)
}

// start runs a program until the test ends, and returns the match of the first line that it prints and a pattern fits.
func start(t *testing.T, cmd *exec.Cmd, pattern string) []string {
	t.Helper()
	out, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	cmd.Stderr = cmd.Stdout
	testenv.Must(t, cmd.Start())
	logged := make(chan []byte, 1)
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if rest := <-logged; t.Failed() {
			t.Logf("%s printed:\n%s", filepath.Base(cmd.Path), rest)
		}
		_ = cmd.Wait()
	})
	var said []byte
	for lines := bufio.NewScanner(out); lines.Scan(); said = fmt.Appendln(said, lines.Text()) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(lines.Text()); match != nil {
			go func() {
				rest, _ := io.ReadAll(out)
				logged <- rest
			}()
			return match
		}
	}
	logged <- said
	t.Fatalf("%s did not start", cmd)
	return nil
}

func (s *site) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Halter(t), append([]string{"--config", s.config}, args...)...)
	cmd.Env = s.env
	return cmd
}

func (s *site) halter(t *testing.T, args ...string) string {
	t.Helper()
	return testenv.Output(t, s.command(t, args...))
}

func (s *site) serve(t *testing.T, r *replica) {
	r.cmd = s.command(t, "serve", "--http", "0", "--allow-host", host)
	address, err := url.Parse(start(t, r.cmd, `^the console is at (http://\S+)/console$`)[1])
	testenv.Must(t, err)
	r.address.Store(address)
}

// configure replaces a text in halter.yaml, which the replicas notice at their next request.
func (s *site) configure(t *testing.T, old, text string) {
	t.Helper()
	data, err := os.ReadFile(s.config)
	if testenv.Must(t, err); !strings.Contains(string(data), old) {
		t.Fatalf("no %q in:\n%s", old, data)
	}
	testenv.Must(t, os.WriteFile(s.config+".new", []byte(strings.Replace(string(data), old, text, 1)), 0o600))
	testenv.Must(t, os.Rename(s.config+".new", s.config))
}

// counted returns how often lab-count has been called with a name.
func (s *site) counted(t *testing.T, name string) int64 {
	t.Helper()
	response, err := http.Get(s.services + "/counts")
	testenv.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testenv.Must(t, err)
	return gjson.GetBytes(body, name).Int()
}

// longTask is a task for which the model has a plan of its own.
const longTask = "Run the tests, and keep a script that runs them."

var longPlan = "lab-test {}" + write("ask-how.sh", "#!/bin/sh\nmake test\n") + write("ask-more.md", "More.") + "\n" + `lab-count {"name": "slow", "seconds": 300}`

// answer is the model. A task's lines of the form "TOOL JSON" are its calls, one in each turn. Then it repeats the last message.
func answer(c scripted.Conversation) scripted.Answer {
	plan := strings.Replace(c.Messages[0].Text, longTask, longPlan, 1)
	calls := regexp.MustCompile(`(?m)^([\w-]+) (\{.*\})$`).FindAllStringSubmatch(plan, -1)
	made, last := 0, ""
	for _, m := range c.Messages {
		if made += len(m.Calls); m.Role == "user" && m.Text != "" {
			last = m.Text
		}
	}
	if made < len(calls) {
		return scripted.Answer{Text: fmt.Sprintf("Next is step **%d**.", made+1), Calls: []scripted.Call{{Name: calls[made][1], Arguments: calls[made][2]}}}
	}
	first, _, _ := strings.Cut(last, "\n")
	return scripted.Answer{Text: "## Done\n\n- You said:\n\n" + first}
}
