package clients

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/npmregistry"
	"github.com/halter/halter/internal/test/npmserver"
	"github.com/halter/halter/internal/test/processserver"
	"github.com/halter/halter/internal/test/pypiindex"
	"github.com/halter/halter/internal/test/testenv"
)

const (
	reportsImage = "localhost/halter-test-reports:1"
	// inEveryKey is a part of each key in sixServers.
	inEveryKey = "s3cr3t"

	sixServers = `{
  "numStartups": 12,
  "mcpServers": {
    "search": {
      "type": "stdio", "command": "npx", "args": ["-y", "@perplexity-ai/mcp-server@1.2.1"],
      "env": {"PERPLEXITY_API_KEY": "pplx-s3cr3t", "PERPLEXITY_BASE_URL": "SEARCH_URL"}
    },
    "orders": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-postgres", "DATABASE_URL"]},
    "git": {"command": "uvx", "args": ["mcp-server-git", "--repository", "."]},
    "reports": {
      "command": "docker",
      "args": ["run", "-i", "--rm", "-e", "REPORTS_TOKEN", "-e", "REPORTS_URL=SEARCH_URL", "-v", "${HOME}/reports:/data:ro", "` + reportsImage + `"],
      "env": {"REPORTS_TOKEN": "reports-s3cr3t"}
    },
    "tickets": {
      "command": "npx", "args": ["mcp-remote", "TICKETS_URL/sse", "--header", "Authorization:${AUTH_HEADER}"],
      "env": {"AUTH_HEADER": "Bearer tickets-s3cr3t"}
    },
    "wiki": {"type": "http", "url": "WIKI_URL/mcp?apiKey=${WIKI_KEY}"}
  }
}
`
)

var importedCalls = []step{
	{"search-perplexity_search", object{"query": "tides"}, "High water is at noon"},
	{"orders-query", object{"sql": "select 6 * 7 as answer"}, `"answer": 42`},
	{"git-git_log", object{"repo_path": "/workspace"}, "Lay the keel"},
	{"reports-read", object{"a": "/data/june.txt"}, "June was calm"},
	{"reports-env", object{"a": "REPORTS_TOKEN"}, "halter_secret_"},
	{"tickets-greet", object{}, "Hello from tickets"},
	{"wiki-greet", object{}, "Hello from wiki"},
}

func TestSixMixedServersAreImportedWithOneCommandAndARealClientCallsEach(t *testing.T) {
	claude := agents[0]
	// In a user namespace, halter would take itself for root, and could not give a container's user its folders.
	if testenv.Docker(t); os.Getuid() != 0 {
		testenv.Missing(t, "root, for a network namespace without a user namespace")
	}
	if !insideNamespace(t) {
		return
	}
	loadReportsImage(t)
	u, halter := newUser(t), testenv.Halter(t)
	u.env = append(u.env, "DOCKER_HOST="+testenv.Docker(t), "WIKI_KEY=wiki-s3cr3t")
	u.env = append(u.env, serveIndexes(t)...)
	u.write(filepath.Join(u.home, ".config/halter/halter.yaml"), "sandboxes: {default: {engine: docker, image: '"+testenv.ServersImage(t)+"'}}\n")
	u.write(filepath.Join(u.home, "reports/june.txt"), "June was calm.")
	u.run("git", "init", "-q")
	u.run("git", "-c", "user.name=Tester", "-c", "user.email=tester@example.com", "commit", "-q", "--allow-empty", "-m", "Lay the keel")
	file := filepath.Join(u.home, ".claude.json")
	u.write(file, serveAPIs(t).Replace(sixServers))

	out := u.run(halter, "import", "claude-code", "--yes", "--replace", "--reveal", "PGPASSWORD")
	if t.Failed() {
		return
	}
	after, err := os.ReadFile(file)
	testenv.Must(t, err)
	if servers := gjson.GetBytes(after, "mcpServers.@keys").Raw; servers != `["halter"]` {
		t.Errorf("the client now has the servers %s", servers)
	}
	var places []string
	for _, p := range gjson.Parse(u.run(halter, "list", "--json")).Array() {
		places = append(places, p.Get("name").Str+" "+p.Get("runs_in").Str)
	}
	if got := strings.Join(places, ", "); got != "git sandbox, orders sandbox, reports sandbox, search wasm, tickets remote, wiki remote" {
		t.Errorf("the servers run as: %s", got)
	}

	var mu sync.Mutex
	var last request
	scripted := httptest.NewServer(model(func(r request) call {
		mu.Lock()
		defer mu.Unlock()
		n := len(r.results)
		next := call{id: fmt.Sprint("call_", n)}
		if len(r.tools) > 0 { // Otherwise the client wants a title for the conversation.
			if last = r; n < len(importedCalls) {
				next.tool, next.arguments = claude.prefix+importedCalls[n].tool, importedCalls[n].arguments
			}
		}
		return next
	}))
	defer scripted.Close()
	for _, variable := range claude.env {
		u.env = append(u.env, strings.Replace(variable, "=MODEL", "="+scripted.URL, 1))
	}
	said := u.run(claude.path(t), claude.args...)

	mu.Lock()
	defer mu.Unlock()
	if len(last.results) != len(importedCalls) {
		t.Fatalf("the client stopped after the results %q, and printed:\n%s", last.results, said)
	}
	for i, s := range importedCalls {
		if !strings.Contains(last.results[i], s.result) {
			t.Errorf("%s gave %q, want %s", s.tool, last.results[i], s.result)
		}
	}
	ours := u.run("sh", "-c", "cat ~/.config/halter/halter.yaml ~/.config/halter/halter.lock")
	for where, text := range map[string]string{"the import's output": out, "the client's file": string(after), "halter's files": ours, "the model's input": last.body} {
		if strings.Contains(text, inEveryKey) || strings.Contains(text, testenv.PostgresPassword) {
			t.Errorf("a key is in %s", where)
		}
	}
}

// loadReportsImage gives the engine an image with a server, until the test ends.
func loadReportsImage(t *testing.T) {
	image := processserver.Image(t, processserver.Unruly(t), v1.Config{Entrypoint: []string{"/app/server"}})
	docker := func(args ...string) *exec.Cmd {
		return exec.Command(testenv.Program(t, "docker"), append([]string{"--host", testenv.Docker(t)}, args...)...)
	}
	testenv.Output(t, docker("load", "--input", processserver.Archive(t, reportsImage, image)))
	t.Cleanup(func() { _ = docker("rmi", "--force", reportsImage).Run() })
}

// serveIndexes publishes the real servers on loopback, and returns the variables that name those indexes.
func serveIndexes(t *testing.T) []string {
	npm, python := npmregistry.New(t), pypiindex.New(t)
	folder := func(name string) string { return filepath.Join(npmserver.Installed(t, name).Modules, name) }
	npm.PublishInstalled(folder("@perplexity-ai/mcp-server"), folder("@modelcontextprotocol/server-postgres"))
	python.PublishFetched("pip")
	python.PublishFetched("pyserver/mcp-server-git")
	return []string{"npm_config_registry=" + npm.URL, "PIP_INDEX_URL=" + python.URL, "PIP_CONFIG_FILE=" + os.DevNull, "UV_NO_CONFIG=1"}
}

// serveAPIs starts what the servers talk to, and returns a replacer for their addresses. Each accepts only its true key.
func serveAPIs(t *testing.T) *strings.Replacer {
	serve := func(key string, next http.Handler) string {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+key && r.URL.Query().Get("apiKey") != key {
				http.Error(w, "wrong key", http.StatusForbidden)
				return
			}
			next.ServeHTTP(w, r)
		}))
		t.Cleanup(s.Close)
		return s.URL
	}
	greeter := func(name string) *server.MCPServer {
		s := server.NewMCPServer(name, "1")
		s.AddTool(mcp.NewTool("greet"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultText("Hello from " + name), nil
		})
		return s
	}
	search := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"results": [{"title": "Tides", "url": "https://example.com", "snippet": "High water is at noon."}]}`)
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	database, err := url.Parse(testenv.NewPostgres(t).Database(t))
	testenv.Must(t, err)
	testenv.JoinToSocket(t, listener, filepath.Join(database.Query().Get("host"), ".s.PGSQL.5432"))
	return strings.NewReplacer(
		"SEARCH_URL", serve("pplx-s3cr3t", search),
		"TICKETS_URL", serve("tickets-s3cr3t", server.NewSSEServer(greeter("tickets"))),
		"WIKI_URL", serve("wiki-s3cr3t", server.NewStreamableHTTPServer(greeter("wiki"))),
		"DATABASE_URL", fmt.Sprintf("postgresql://halter:%s@localhost:%d%s", testenv.PostgresPassword, listener.Addr().(*net.TCPAddr).Port, database.Path),
	)
}
