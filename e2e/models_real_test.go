package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// The tests in this file are too heavy for CI. docs/models.md says how to run them.

func pathFrom(t *testing.T, variable string) string {
	if os.Getenv(variable) == "" {
		t.Skip(variable, " is not set")
	}
	return os.Getenv(variable)
}

// startModelServer runs somebody else's server until the test ends, and returns its URL once health answers.
func startModelServer(t *testing.T, health, program string, args ...string) string {
	interfaces, err := net.Interfaces()
	testenv.Must(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("%s may lead out of this machine: run the test in a network namespace of its own", i.Name)
		}
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	_, port, _ := net.SplitHostPort(free.Addr().String())
	testenv.Must(t, free.Close())
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	testenv.Must(t, err)
	server := exec.CommandContext(t.Context(), program, append(args, "--host", "127.0.0.1", "--port", port)...)
	server.Dir, server.Stdout, server.Stderr, server.Env = dir, log, log, []string{"HOME=" + dir, "LITELLM_LOCAL_MODEL_COST_MAP=True"}
	testenv.Must(t, server.Start())
	t.Cleanup(func() {
		if _, _ = server.Wait(), log.Close(); t.Failed() {
			said, _ := os.ReadFile(log.Name())
			t.Logf("the server's log ends with:\n%s", said[max(0, len(said)-4000):])
		}
	})
	url := "http://127.0.0.1:" + port
	for deadline := time.Now().Add(4 * time.Minute); time.Now().Before(deadline); time.Sleep(time.Second) {
		if response, err := http.Get(url + health); err == nil { //nolint:noctx // it is on loopback
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return url
			}
		}
	}
	t.Fatal("the server did not start")
	return ""
}

// settingFor returns the keys of model for a server that offers every format.
func settingFor(format, url string) string {
	return map[string]string{
		"anthropic": "provider: anthropic, base_url: " + url,
		"openai":    "provider: openai, base_url: " + url + "/v1",
		"responses": "provider: openai, api: responses, base_url: " + url + "/v1",
	}[format]
}

func TestARunThroughLiteLLM(t *testing.T) {
	program := pathFrom(t, "HALTER_TEST_LITELLM")
	m := scripted.NewModel(func(c scripted.Conversation) scripted.Answer {
		switch len(c.Messages) {
		case 1:
			return scripted.Answer{Reasoning: "first", Text: "Writing.", Calls: []scripted.Call{call("Write", `{"file_path":"a","content":"marker"}`)}}
		case 3:
			return scripted.Answer{Reasoning: "second", Calls: []scripted.Call{call("Read", `{"file_path":"a"}`), call("Glob", `{"pattern":"*"}`)}}
		}
		return scripted.Answer{Text: fmt.Sprintf("%s %s stored=%t %s", c.Provider, reasoningIn(c), c.Stored, c.Messages[4].Results[0].Text)}
	})
	defer m.Close()
	// Each of LiteLLM's models is named for the format that it uses toward the scripted model.
	settings := []byte("general_settings: {master_key: sk-proxy-key-for-this-test}\nmodel_list:\n")
	for format, name := range map[string]string{"anthropic": "anthropic/claude-sonnet-4-6", "openai": "deepseek/deepseek-reasoner", "responses": "openai/gpt-5"} {
		settings = fmt.Appendf(settings, "- {model_name: %s, litellm_params: {model: %s, api_base: %q, api_key: k}}\n", format, name, m.URL(format))
	}
	file := filepath.Join(t.TempDir(), "litellm.yaml")
	testenv.Must(t, os.WriteFile(file, settings, 0o600))
	url := startModelServer(t, "/health/liveliness", program, "--config", file)

	// In the last two, LiteLLM translates between formats.
	for _, route := range [][2]string{{"anthropic", "anthropic"}, {"openai", "openai"}, {"responses", "responses"}, {"openai", "anthropic"}, {"responses", "anthropic"}} {
		t.Run(route[0]+" to "+route[1], func(t *testing.T) {
			h, before := newMCPHome(t), len(m.Rejected())
			h.setSecret("KEY", "sk-proxy-key-for-this-test")
			h.configure(fmt.Sprintf("model:\n  %s\n  name: %s\n  secret: KEY\n", strings.ReplaceAll(settingFor(route[0], url), ", ", "\n  "), route[1]))
			h.says(0, []string{"run", "Write and read."}, route[1]+` ["first" "second"] stored=false 1`+"\tmarker")
			if rejected := m.Rejected()[before:]; len(rejected) > 0 {
				t.Errorf("the model rejected %q", rejected)
			}
		})
	}
}

func TestASmallModelOnLlamaCpp(t *testing.T) {
	program, weights := pathFrom(t, "HALTER_TEST_LLAMA_SERVER"), pathFrom(t, "HALTER_TEST_GGUF")
	args := []string{"--model", weights, "--jinja", "--threads", "1", "--parallel", "1", "--ctx-size", "4096", "--temp", "0"}
	if template := os.Getenv("HALTER_TEST_CHAT_TEMPLATE"); template != "" {
		args = append(args, "--chat-template-file", template)
	}
	url := startModelServer(t, "/health", program, args...)
	for _, format := range scripted.Formats {
		t.Run(format, func(t *testing.T) {
			h, workspace := newMCPHome(t), t.TempDir()
			testenv.Must(t, os.WriteFile(filepath.Join(workspace, "note.txt"), []byte("The password is tulip.\n"), 0o600))
			// One tool keeps the prompt short.
			h.configure(fmt.Sprintf("roles: {member: {tools: [Read]}}\nmodel:\n  %s\n  name: small\n  context: 4096\n  max_tokens: 60\n", strings.ReplaceAll(settingFor(format, url), ", ", "\n  ")))
			// So small a model may never finish. Its second turn shows that the server accepts the call's result.
			out, _ := h.command("run", "Read the file note.txt.", "--workspace", workspace, "--max-turns", "2", "--max-time", "90s").CombinedOutput()
			if t.Logf("%s", out); !strings.Contains(string(out), "  1 The password is tulip.") || !strings.Contains(string(out), ": 2 turns") {
				t.Error("the model did not read the file, or had no second turn")
			}
		})
	}
}
