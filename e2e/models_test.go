package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// thinkers are a model of each wire format, and Gemini, which signs its calls in place of sending its reasoning.
var thinkers = []struct{ format, name string }{{"anthropic", "claude"}, {"responses", "gpt-6"}, {"openai", "deepseek"}, {"openai", "gemini-3"}}

// reasoningIn returns the reasoning that came back with each of the model's messages.
func reasoningIn(c scripted.Conversation) string {
	var all []string
	for _, m := range c.Messages {
		if m.Role == "assistant" {
			all = append(all, m.Reasoning)
		}
	}
	return fmt.Sprintf("%q", all)
}

func (h mcpHome) setSecret(name, value string, flags ...string) {
	h.t.Helper()
	set := h.command(append([]string{"secret", "set", name}, flags...)...)
	set.Stdin = strings.NewReader(value)
	testenv.Output(h.t, set)
}

// says runs a command, and fails the test unless it has this status and prints all the parts.
func (h mcpHome) says(status int, args []string, parts ...string) string {
	h.t.Helper()
	cmd := h.command(args...)
	out, _ := cmd.CombinedOutput()
	for _, part := range parts {
		if !strings.Contains(string(out), part) || cmd.ProcessState.ExitCode() != status {
			h.t.Errorf("%q: want status %d and %q, got %v:\n%s", args, status, part, cmd.ProcessState, out)
		}
	}
	return string(out)
}

func TestReasoningOutlivesAKillBeforeItsCallsResult(t *testing.T) {
	t.Parallel()
	testenv.Bwrap(t)
	for _, thinker := range thinkers {
		t.Run(thinker.name, func(t *testing.T) {
			h, workspace := newMCPHome(t), t.TempDir()
			testenv.Must(t, os.WriteFile(filepath.Join(workspace, "AGENTS.md"), []byte("Use tabs."), 0o600))
			setting := modelSetting(t, thinker.format, func(c scripted.Conversation) scripted.Answer {
				if c.Stored || c.Effort != "high" || !strings.Contains(c.System, "Use tabs.") {
					t.Errorf("got a request with Stored %t and the effort %q:\n%s", c.Stored, c.Effort, c.System)
				}
				switch len(c.Messages) {
				case 1:
					// The command changes what a new system prompt would be made of.
					return scripted.Answer{Reasoning: "first", Cached: 100, Calls: []scripted.Call{call("Bash", `{"command":"echo Use spaces. > AGENTS.md; echo once >> log; sleep 60"}`)}}
				case 3:
					return scripted.Answer{Reasoning: "second", Text: "Checking.", Calls: []scripted.Call{call("Read", `{"file_path":"log"}`), call("Glob", `{"pattern":"*"}`)}}
				}
				return scripted.Answer{Text: fmt.Sprintf("%s %.15s %q", reasoningIn(c), c.Messages[2].Results[0].Text, c.Messages[4].Results[0].Text)}
			})
			h.configure("sandboxes: {default: {engine: bwrap}}\n" + strings.Replace(setting, "name: scripted", "reasoning: high, name: "+thinker.name, 1))
			arguments := []string{"run", "Think.", "--id", "think", "--workspace", workspace}
			first := h.command(arguments...)
			testenv.Must(t, first.Start())
			awaitRun(t, "the call has had its effect", func() bool {
				log, _ := os.ReadFile(filepath.Join(workspace, "log"))
				return len(log) > 0
			})
			_, _ = first.Process.Kill(), first.Wait()
			if answer, want := h.run(arguments...), `["first" "second"] outcome unknown "1\tonce`; !strings.HasPrefix(answer, want) || strings.Count(answer, "once") != 1 {
				t.Errorf("the answer is %s, and should begin with %s", answer, want)
			}

			db, err := store.OpenHome(h.dir, "")
			testenv.Must(t, err)
			defer db.Close()
			stored, err := db.RunEvents(t.Context(), "default/think", 1, 10)
			testenv.Must(t, err)
			var turn agent.Event
			for i := 0; turn.Type != agent.EventTurn; i++ {
				testenv.Must(t, json.Unmarshal([]byte(stored[i]), &turn))
			}
			if u := turn.Usage; turn.Model != thinker.name || u.CacheRead != 100 || u.Input <= 100 || u.Reasoning != 2 || u.Output <= 2 {
				t.Errorf("the first turn is stored with the model %q and %+v", turn.Model, u)
			}
		})
	}
}

func TestARunGoesOnWhenItsModelOrItsToolsChange(t *testing.T) {
	t.Parallel()
	h := newMCPHome(t)
	var last atomic.Pointer[scripted.Conversation]
	m := scripted.NewModel(func(c scripted.Conversation) scripted.Answer {
		last.Store(&c)
		return scripted.Answer{Reasoning: fmt.Sprint(len(c.Messages) / 2), Calls: []scripted.Call{call("Glob", `{"pattern":"*"}`)}}
	})
	defer m.Close()
	arguments := []string{"run", "Look.", "--id", "look", "--max-turns", "1"}
	for _, step := range []struct {
		format, rest, reasoning string
		refusals                int
	}{
		{"responses", "name: a}", `[]`, 0},
		{"responses", "name: b}", `[""]`, 0},
		{"anthropic", "name: b}", `["" ""]`, 0},
		{"anthropic", "name: b}", `["" "" "2"]`, 0},
		// The thinking so far is bound to the old tools. It is refused once, and newer thinking is carried again.
		{"anthropic", "name: b}\npolicy: [{tool: Edit, action: deny}]", `["" "" "" ""]`, 1},
		{"anthropic", "name: b}\npolicy: [{tool: Edit, action: deny}]", `["" "" "" "" "4"]`, 1},
	} {
		h.configure("model: {" + m.Setting(step.format) + ", " + step.rest + "\n")
		h.says(1, arguments, "budget of turns")
		if got := reasoningIn(*last.Load()); got != step.reasoning || len(m.Rejected()) != step.refusals {
			t.Fatalf("%+v: got %s, and the model rejected %q", step, got, m.Rejected())
		}
	}
}

func TestARunWarnsOnceThatItsServerDropsContext(t *testing.T) {
	t.Parallel()
	h := newMCPHome(t)
	h.configure(modelSetting(t, "openai", func(c scripted.Conversation) scripted.Answer {
		if len(c.Messages) < 5 {
			return scripted.Answer{Input: 4096, Calls: []scripted.Call{call("Glob", `{"pattern":"*"}`)}}
		}
		return scripted.Answer{Input: 4096, Text: "done"}
	}))
	const warning = "warning: the model's server counted 4096 tokens"
	if out := h.says(0, []string{"run", strings.Repeat("many short words ", 3000), "--id", "long"}, warning); strings.Count(out, warning) != 1 {
		t.Errorf("got:\n%s", out)
	}
	h.says(0, []string{"runs", "show", "long"}, warning)
}

func TestDoctorTriesTheModel(t *testing.T) {
	t.Parallel()
	h := newMCPHome(t)
	var requests atomic.Int32
	m := scripted.NewModel(func(c scripted.Conversation) scripted.Answer {
		switch requests.Add(1); {
		case c.Key != "the-key" || c.Header.Get("X-Gate") != "Token the-pass" || c.Header.Get("X-Team") != "a":
			return scripted.Answer{Status: 401}
		case c.Model == "busy":
			return scripted.Answer{Status: 503}
		case c.Model == "chatty" || c.Bytes > 1000:
			return scripted.Answer{Text: "hello"}
		}
		return scripted.Answer{Calls: []scripted.Call{call(c.Tools[0], `{"text":"hello"}`)}}
	})
	defer m.Close()
	check := func(format, name string, sent int32, want string, flags ...string) {
		t.Helper()
		h.configure(fmt.Sprintf("sandboxes: {default: {engine: bwrap}}\nmodel: {%s, name: %s, secret: KEY, headers: {X-Team: a, X-Gate: 'Token {PASS}'}}\n", m.Setting(format), name))
		out, _ := h.command(append([]string{"doctor"}, flags...)...).Output() // other checks may fail on this machine
		if !regexp.MustCompile(`(?m)^`+want).Match(out) || requests.Swap(0) != sent {
			t.Errorf("want %d requests and %s in:\n%s", sent, want, out)
		}
	}
	h.setSecret("KEY", "the-key")
	check("openai", "m", 0, `error +model: .*header, the secret PASS, is not set`)
	h.setSecret("PASS", "the-pass", "--tenant", "acme", "--user", "alice")
	check("openai", "m", 0, `ok +model: .*not contacted, since only other users`)
	h.setSecret("PASS", "the-pass", "--host", "example.com")
	check("openai", "m", 0, `error +model: the secret PASS is not bound`)
	h.run("secret", "remove", "PASS")
	h.setSecret("PASS", "the-pass")
	for _, format := range scripted.Formats {
		check(format, "m", 1, `ok +model: m at .* called a tool`)
	}
	check("openai", "m", 0, `ok +model: .*not contacted`, "--offline")
	check("openai", "gpt-6", 0, `error +model: .*\n +hint: set model.api in halter.yaml to responses`)
	check("openai", "chatty", 1, `warning +model: it answered, but did not call`)
	check("openai", "busy", 1, `warning +model: .*503`)
}
