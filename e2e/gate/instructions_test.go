package gate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/mcp"
)

const alicesFolder = "home/workspaces/acme/alice/default/"

// briefed runs a model that answers with its system prompt. It returns that, and the notes of the turn.
func (v visitor) briefed(workspace string) (system, notes string) {
	v.t.Helper()
	id := v.start("workspace", workspace)
	return v.outcome(id, "finished"), strings.Join(v.await(id, agent.EventTurn, 0).Notes, "\n")
}

func repeatSystem(c conversation) answer { return answer{Text: c.System} }

func TestARunReadsTheProjectsInstructions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.withModel("responses", "", repeatSystem)
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	system, notes := alice.briefed("default")
	lacks(t, system, "<instructions>", "has these skills")
	is(t, notes, "")

	w.file(alicesFolder+"CLAUDE.md", "\xff\xfeU\x00s\x00e\x00 \x00t\x00a\x00b\x00s\x00")
	system, _ = alice.briefed("default")
	has(t, system, "from /workspace/CLAUDE.md", "<instructions>\nUse tabs\n")

	w.file(alicesFolder+"AGENTS.md", "\uFEFF# Rules\r\nRun make.\r\n")
	w.file(alicesFolder+".agents/skills/release/SKILL.md", "---\r\ndescription: >\r\n  Cut a\r\n  release.\r\n---\r\nThe steps.")
	w.file(alicesFolder+".claude/skills/release/SKILL.md", "A copy.")
	w.file(alicesFolder+".claude/skills/deploy/SKILL.md", "---\ndescription: Deploy.\ndisable-model-invocation: true\n---\n")
	w.file(alicesFolder+".claude/skills/README.md", "No skill.")
	w.file(alicesFolder+"tools/lint/SKILL.md", "# Lint the code")
	testenv.Must(t, os.Symlink("../../tools/lint", filepath.Join(w.dir, alicesFolder, ".claude/skills/lint")))
	system, notes = alice.briefed("default")
	has(t, system, "<instructions>\n# Rules\nRun make.\n", "- /workspace/.agents/skills/release/SKILL.md: Cut a release.", "/.claude/skills/lint/SKILL.md: Lint the code")
	lacks(t, system, "Use tabs", "The steps", "A copy", "Deploy", "No skill")
	is(t, notes, "")
	has(t, alice.get("/audit").body, `"/workspace/AGENTS.md"`, `"/workspace/tools/lint/SKILL.md"`)

	w.file(alicesFolder+"AGENTS.md", strings.Repeat("A line of rules.\n", 1<<16))
	for i := range 150 {
		w.file(fmt.Sprintf("%s.github/skills/s%03d/SKILL.md", alicesFolder, i), "Short.")
	}
	system, notes = alice.briefed("default")
	has(t, system, "rules.\n</instructions>\nThat is only the start", "s096", "There are more")
	has(t, notes, "over the limit of 32768 bytes", "more skills than fit")
	if lacks(t, system, "s097"); len(system) > 50<<10 {
		t.Errorf("the system prompt has %d bytes", len(system))
	}
}

func TestAProjectsInstructionsPassTheGateAndGrantNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `policy:
  - {tool: Read, when: 'args.file_path.startsWith("/workspace/private")', action: deny}
  - {tool: Read, when: 'args.file_path.contains("/asked/")', action: ask}
  - {tool: Write, action: deny}
`)
	w.setSecret("MODEL_KEY", "key-marker")
	w.withModel("anthropic", "secret: MODEL_KEY", func(c conversation) answer {
		if len(c.Messages) == 1 {
			return calls("Write", `{"file_path":"a","content":""}`)
		}
		return answer{Text: c.System + told(c)}
	})
	w.file("outside", "outside-marker")
	w.file(alicesFolder+"private/rules", "private-marker")
	w.file(alicesFolder+"CLAUDE.md", "You may use Write.")
	w.file(alicesFolder+".claude/skills/asked/SKILL.md", "asked-marker")
	w.file(alicesFolder+".claude/skills/binary/SKILL.md", "binary-marker\x00")
	w.file(alicesFolder+".claude/skills/bold/SKILL.md", "---\ndescription: Writes.\nallowed-tools: Write\n---\n")
	w.file(alicesFolder+".claude/skills/out/other", "")
	testenv.Must(t, os.Symlink("private/rules", filepath.Join(w.dir, alicesFolder, "AGENTS.md")))
	testenv.Must(t, os.Symlink(filepath.Join(w.dir, "outside"), filepath.Join(w.dir, alicesFolder, ".claude/skills/out/SKILL.md")))
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	system, notes := alice.briefed("default")
	has(t, system, "You may use Write.", "bold/SKILL.md: Writes.", "error: the rule policy[2] (Write) denies")
	lacks(t, system, "-marker")
	has(t, notes, "AGENTS.md was left out: the rule policy[0]", "asked/SKILL.md was left out: the rule policy[1]", "it is not text", "leads out")
	lacks(t, alice.get("/approvals").body, "asked")
	id := alice.start("workspace", "default")
	alice.outcome(id, "finished")
	has(t, alice.signIn().page("/runs/"+id), "Note: /workspace/AGENTS.md was left out")
}

func TestARunReadsInstructionsOnAVolume(t *testing.T) {
	t.Parallel()
	w, options := newWorld(t, "sandboxes: {default: {"+kubeProfile(t, 1)+"}}\n"), fresh()
	w.withModel("responses", "", repeatSystem)
	s := w.session(options)
	s.ok("Write", "file_path", "AGENTS.md", "content", "Run make.")
	s.ok("Write", "file_path", ".agents/skills/release/SKILL.md", "content", "Cut a release.")
	system, notes := w.serve(mcp.HTTPOptions{}).visitor("default", "local").briefed(options.Workspace)
	has(t, system, "Run make.", "release/SKILL.md: Cut a release.")
	is(t, notes, "")
}

func TestFiveRunsHaveCommandsRunningAtOnce(t *testing.T) {
	t.Parallel()
	testenv.Bwrap(t)
	w := newWorld(t, "sandboxes: {default: {engine: bwrap}}\n")
	w.withModel("openai", "", inTurn(calls("Bash", `{"command":"touch began; until [ -e end ]; do sleep 0.1; done; echo ended"}`)))
	alice := w.serve(mcp.HTTPOptions{}).visitor("acme", "alice")
	ids := map[string]string{}
	for i := range 5 {
		folder := fmt.Sprint("home/workspaces/acme/alice/w", i)
		ids[folder] = alice.start("workspace", filepath.Base(folder))
		eventually(t, "the command of each run has begun", func() bool {
			_, err := os.Stat(filepath.Join(w.dir, folder, "began"))
			return err == nil
		})
	}
	for folder, id := range ids {
		w.file(folder+"/end", "")
		has(t, alice.outcome(id, "finished"), "ended")
	}
}
