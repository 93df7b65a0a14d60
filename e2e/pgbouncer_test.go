package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

func TestEverythingWorksBehindPgBouncer(t *testing.T) {
	t.Parallel()
	h := newMCPHome(t)
	h.configure(fmt.Sprintf("database: %q\n", testenv.PooledDatabase(t, "transaction", 3)) +
		`policy: [{tool: Write, when: 'args.file_path.startsWith("/skills/")', action: ask}]` + "\n" +
		modelSetting(t, "openai", func(c scripted.Conversation) scripted.Answer {
			if turn := len(c.Messages) / 2; turn < 3 {
				return scripted.Answer{Calls: []scripted.Call{call("Write", `{"file_path":"/memories/user/%s/%d","content":"x"}`, c.Messages[0].Text, turn)}}
			}
			return scripted.Answer{Text: "done"}
		}))
	atOnce := func(arguments func(i int) []string) {
		var all sync.WaitGroup
		for i := range 4 {
			all.Go(func() {
				if out, err := h.command(arguments(i)...).CombinedOutput(); err != nil {
					t.Errorf("%q: %v\n%s", arguments(i), err, out)
				}
			})
		}
		all.Wait()
	}
	// More processes want to migrate than the pooler has sessions.
	atOnce(func(i int) []string {
		return []string{"call", "Write", fmt.Sprint("file_path=/memories/team/", i), "content=é"}
	})
	atOnce(func(i int) []string { return []string{"run", fmt.Sprint("task", i)} })
	if listed := h.run("memory", "list"); strings.Count(listed, "/memories/team/") != 4 || strings.Count(listed, "/memories/user/task") != 12 {
		t.Errorf("the memories are:\n%s", listed)
	}

	write := []string{"call", "Write", "file_path=/skills/a/SKILL.md", "content=approved"}
	out, _ := h.command(write...).CombinedOutput()
	id := regexp.MustCompile(`approvals allow ([\w-]+)`).FindSubmatch(out)
	if id == nil {
		t.Fatalf("no approval was asked for: %s", out)
	}
	h.run("approvals", "allow", string(id[1]))
	if h.run(write...); h.run("memory", "show", "/skills/a/SKILL.md") != "approved" {
		t.Error("the approved call did not run")
	}

	if trail := h.run("audit", "--tool", "Write", "--outcome", "ok"); strings.Count(trail, "Write") < 17 {
		t.Errorf("the trail is:\n%s", trail)
	}
	h.run("audit", "prune", "--before", "2999-01-01")
	h.run("audit", "verify")
	if out, _ := h.command("doctor", "--offline").Output(); !regexp.MustCompile(`(?m)^ok +database`).Match(out) {
		t.Errorf("doctor says:\n%s", out)
	}
}
