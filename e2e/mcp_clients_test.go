package e2e

import (
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// mcpInstalled returns the path of something that scripts/clients installs.
func mcpInstalled(t *testing.T, kind, path string) string {
	t.Helper()
	return filepath.Join(testenv.Installed(t, kind), path)
}

func mcpNode(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	script := mcpInstalled(t, "node", "node_modules/.bin/"+program)
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), append([]string{script}, args...)...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "HOME="+cmd.Dir, "NO_COLOR=1")
	return cmd
}

// TestMCPConformance runs alone, since some scenarios wait less than a second for a message.
func TestMCPConformance(t *testing.T) {
	mcpInstalled(t, "node", "")
	h := newMCPHome(t)
	h.addConformance()
	server := h.serveHTTP()
	server.connect(t, mcpModern).call("test_simple_text", "{}") // some scenarios leave no time to load the plugin
	target, err := url.Parse(strings.TrimSuffix(server.url, "/mcp"))
	testenv.Must(t, err)
	// The suite sends no token.
	forward := httputil.ReverseProxy{FlushInterval: -1, ErrorLog: log.New(t.Output(), "proxy: ", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+server.token)
	}}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { testenv.Forward(&forward, w, r) }))
	defer proxy.Close()
	for _, version := range []string{mcpLegacy, mcpModern} {
		t.Run(version, func(t *testing.T) {
			suite := mcpNode(t, "conformance", "server", "--url", proxy.URL+"/mcp", "--requirements", version)
			if out := testenv.Output(t, suite); !strings.Contains(out, "✓ tools-call-simple-text") {
				t.Errorf("the suite ran no scenario:\n%s", out)
			}
		})
	}
}

// mcpTour is what each client's script prints: it uses every part of the protocol once.
const mcpTour = `tools: true
text: This is a simple text response for testing.
structured: eu
image: image/png
error: true
progress: 0 50 100
elicitation: Ada likes blue.
sampling: LLM response: Paris
prompt: Prompt with arguments: arg1='a', arg2='b'
completion: paris park party
resource: This is the content of the static text resource.
templates: test://template/{id}/data`

func TestMCPOfficialClients(t *testing.T) {
	t.Parallel()
	h := newMCPHome(t)
	h.addConformance()
	server := h.serveHTTP()
	typeScript := func(library string) func(*testing.T) *exec.Cmd {
		return func(t *testing.T) *exec.Cmd {
			modules := mcpInstalled(t, "node", "node_modules")
			return exec.CommandContext(t.Context(), testenv.Program(t, "node"), "testdata/mcp/tour.mjs", modules, library)
		}
	}
	python := func(t *testing.T) *exec.Cmd {
		return exec.CommandContext(t.Context(), mcpInstalled(t, "python", "bin/python"), "testdata/mcp/tour.py")
	}
	for _, client := range []struct {
		name, mode, version string
		command             func(*testing.T) *exec.Cmd
	}{
		{"TypeScript 1", "legacy", mcpLegacy, typeScript("sdk")},
		{"TypeScript 2", "auto", mcpModern, typeScript("client")},
		{"Python", "legacy", mcpLegacy, python},
		{"Python", "auto", mcpModern, python},
	} {
		for transport, target := range map[string]string{"stdio": testenv.Halter(t), "http": server.url} {
			t.Run(client.name+" "+client.version+" "+transport, func(t *testing.T) {
				cmd := client.command(t)
				cmd.Args, cmd.Env = append(cmd.Args, client.mode, target), append(os.Environ(), "HALTER_HOME="+h.dir, "HALTER_TOKEN="+server.token)
				if got, want := testenv.Output(t, cmd), "version: "+client.version+"\n"+mcpTour; got != want {
					t.Errorf("got:\n%s\nwant:\n%s", got, want)
				}
			})
		}
	}
}

func TestMCPInspector(t *testing.T) {
	t.Parallel()
	mcpInstalled(t, "node", "")
	h, repository := newMCPHome(t), testenv.DockerRegistry(t)+"/tools/text:1"
	h.run("push", "../examples/plugins/text", repository)
	h = newMCPHome(t)
	h.run("add", repository, "--unsigned", "--yes")
	server := h.serveHTTP()
	for transport, target := range map[string][]string{
		"stdio": {testenv.Halter(t), "serve", "-e", "HALTER_HOME=" + h.dir},
		"http":  {server.url, "--header", "Authorization: Bearer " + server.token},
	} {
		t.Run(transport, func(t *testing.T) {
			inspect := func(args ...string) mcpMessage {
				return mcpMessage(testenv.Output(t, mcpNode(t, "mcp-inspector", append(append([]string{"--cli"}, target...), args...)...)))
			}
			inspect("--method", "tools/list", "--strict").has(t, "tools", `"text-count"`)
			inspect("--method", "tools/call", "--tool-name", "text-count", "--tool-arg", "text=one two three").want(t, "structuredContent.words", "3")
		})
	}
}
