package clients

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

func TestARealClientInSearchModeFindsAndCallsAToolAmongThousands(t *testing.T) {
	installed := filepath.Join(testenv.Root(), ".cache", "clients")
	claude := agents[0]
	programs, _ := filepath.Glob(filepath.Join(installed, "agents", "node_modules", claude.program))
	document := filepath.Join(installed, "github", "api.github.com.json")
	if _, err := os.Stat(document); err != nil || len(programs) == 0 {
		testenv.Missing(t, "the coding agents and GitHub's document, which scripts/clients installs")
	}
	if !insideNamespace(t, "--map-root-user") {
		return
	}
	u, halter := newUser(t), testenv.Halter(t)
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"asked":%q}`, r.Method+" "+r.RequestURI)
	}))
	defer github.Close()
	u.run(halter, "add", "openapi:"+document, "--yes", "--set", "base_url="+github.URL)

	const address = "127.0.0.1:3001"
	everything := exec.CommandContext(t.Context(), testenv.Program(t, "node"), filepath.Join(installed, "node/node_modules/@modelcontextprotocol/server-everything/dist/index.js"), "streamableHttp")
	testenv.Must(t, everything.Start())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			break
		}
	}
	for i := range 20 {
		u.run(halter, "add", "remote:http://"+address+"/mcp", "--yes", "--host", address, "--as", fmt.Sprint("server", i))
	}
	config := filepath.Join(u.home, ".config/halter/halter.yaml")
	written, err := os.ReadFile(config)
	testenv.Must(t, err)
	u.write(config, string(written)+"tools: search\n")

	// The model calls whatever each search has ranked first.
	var mu sync.Mutex
	var last request
	first := regexp.MustCompile(`"name\\?":\\?"([\w-]+)`)
	tasks := []struct {
		words     string
		arguments object
	}{{"list the branches of a repository", object{"owner": "acme", "repo": "app"}}, {"server7 sum of two numbers", object{"a": 40, "b": 2}}}
	server := httptest.NewServer(model(func(r request) call {
		mu.Lock()
		defer mu.Unlock()
		n := len(r.results)
		next := call{id: fmt.Sprint("call_", n)}
		if len(r.tools) == 0 {
			return next
		} else if last = r; n < 2*len(tasks) && n%2 == 0 {
			next.tool, next.arguments = claude.prefix+"FindTools", object{"query": tasks[n/2].words}
		} else if n < 2*len(tasks) && first.MatchString(r.results[n-1]) {
			next.tool, next.arguments = claude.prefix+"CallTool", object{"name": first.FindStringSubmatch(r.results[n-1])[1], "arguments": tasks[n/2].arguments}
		}
		return next
	}))
	defer server.Close()
	u.run(halter, "connect", claude.name)
	for _, variable := range claude.env {
		u.env = append(u.env, strings.Replace(variable, "=MODEL", "="+server.URL, 1))
	}
	out := u.run(programs[0], claude.args...)

	mu.Lock()
	defer mu.Unlock()
	if len(last.results) != 4 || !strings.Contains(last.results[1], "GET /repos/acme/app/branches") || !strings.Contains(last.results[3], "is 42") {
		t.Fatalf("the results were %.600q, and the client printed:\n%s", last.results, out)
	}
	if ours := slices.DeleteFunc(last.tools, func(tool string) bool { return !strings.HasPrefix(tool, claude.prefix) }); len(ours) != 8 {
		t.Errorf("the model was given %q", ours)
	}
}
