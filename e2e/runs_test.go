package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// modelSetting starts a scripted model, which must never have to reject a request, and returns its line of halter.yaml.
func modelSetting(t *testing.T, provider string, script func(scripted.Conversation) scripted.Answer) string {
	m := scripted.NewModel(script)
	t.Cleanup(func() {
		if m.Close(); len(m.Rejected()) > 0 {
			t.Errorf("the model rejected: %q", m.Rejected())
		}
	})
	return fmt.Sprintf("model: {%s, name: scripted}\n", m.Setting(provider))
}

func call(tool, arguments string, args ...any) scripted.Call {
	return scripted.Call{Name: tool, Arguments: fmt.Sprintf(arguments, args...)}
}

// checkTurn fails the test if a model is asked for a turn that the run has recorded.
func checkTurn(t *testing.T, db *store.DB, name string, c scripted.Conversation) (turn int) {
	var about agent.Summary
	if row, _ := db.Run(t.Context(), name); row != nil {
		_ = json.Unmarshal(row.About, &about)
	}
	// The request of a process that was killed or paused may be looked at late.
	if turn = len(c.Messages) / 2; int(about.Used.Turns) > turn {
		select {
		case <-c.Context.Done():
		case <-time.After(mcpPatience):
			t.Errorf("%s has %d turns, and was asked for turn %d again", name, about.Used.Turns, turn+1)
		}
	}
	return turn
}

// checkEffect compares how often a side effect happened with what the model was told of it.
func checkEffect(t *testing.T, what string, times int, result scripted.Result) (unknown bool) {
	t.Helper()
	unknown = result.IsError && strings.HasPrefix(result.Text, "outcome unknown")
	if times > 1 || !unknown && (times != 1 || result.IsError) {
		t.Errorf("%s happened %d times, and its result was %+v", what, times, result)
	}
	return unknown
}

func TestARunOutlivesFiftyKills(t *testing.T) {
	const turns, kills = 30, 50
	testenv.Bwrap(t)
	for _, provider := range []string{"anthropic", "openai"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			h, workspace := newMCPHome(t), t.TempDir()
			db, err := store.OpenHome(h.dir, "")
			testenv.Must(t, err)
			defer db.Close()
			asked := make(chan int, 1000)
			var last atomic.Pointer[scripted.Conversation]
			killsOver := make(chan struct{})
			h.configure("sandboxes: {default: {engine: bwrap}}\n" + modelSetting(t, provider, func(c scripted.Conversation) scripted.Answer {
				turn := checkTurn(t, db, "default/long", c)
				asked <- turn
				time.Sleep(15 * time.Millisecond) // so that some kills fall in a request to the model
				if last.Store(&c); turn == turns-1 {
					// The run must not finish before the last kill, however far it gets ahead.
					select {
					case <-killsOver:
					case <-c.Context.Done():
					}
					return scripted.Answer{Text: "done"}
				}
				linger := "0.01"
				if turn == 0 {
					linger = "60"
				}
				return scripted.Answer{Text: "Next.", Calls: []scripted.Call{
					call("Bash", `{"command":"sleep 0.01; echo effect-%d. >> log; sleep %s"}`, turn, linger), call("Glob", `{"pattern":"*"}`), call("Grep", `{"pattern":"effect"}`),
				}}
			}))
			arguments := []string{"run", "Count.", "--id", "long", "--workspace", workspace}
			// The first call lingers after its side effect, so this kill is sure to fall in a call.
			first := h.command(arguments...)
			testenv.Must(t, first.Start())
			awaitRun(t, "the first call has had its effect", func() bool {
				log, _ := os.ReadFile(filepath.Join(workspace, "log"))
				return len(log) > 0
			})
			_, _ = first.Process.Kill(), first.Wait()
			<-asked
			dice, reached := rand.New(rand.NewPCG(8, uint64(len(provider)))), 0
			// One kill in four falls in the start of a process, and the others are spread over the turns.
			for kill := range kills {
				cmd := h.command(arguments...)
				testenv.Must(t, cmd.Start())
				for at := kill * (turns - 8) / kills; kill%4 != 0; {
					select {
					case reached = <-asked:
					case <-time.After(mcpPatience):
						t.Fatalf("the run is stuck at turn %d:\n%s", reached, h.run("runs", "show", "long"))
					}
					if reached >= at {
						break
					}
				}
				// The pause shortens if the run gets ahead, so that the kills stay spread over the turns.
				time.Sleep(time.Duration(dice.Int64N(int64(80*time.Millisecond) / int64(1+max(0, reached-kill*(turns-8)/kills)))))
				_ = cmd.Process.Kill()
				if _ = cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
					t.Fatalf("kill %d found the process gone: %v", kill, cmd.ProcessState)
				}
				for len(asked) > 0 {
					reached = max(reached, <-asked)
				}
			}
			close(killsOver)
			if answer := h.run(arguments...); answer != "done" {
				t.Errorf("the answer is %q", answer)
			}
			log, _ := os.ReadFile(filepath.Join(workspace, "log"))
			unknown := 0
			for turn := range turns - 1 {
				effect := fmt.Sprintf("effect-%d.", turn)
				if checkEffect(t, effect, strings.Count(string(log), effect), last.Load().Messages[2*turn+2].Results[0]) {
					unknown++
				} else if turn == 0 {
					t.Error("the first call was cut off, but its outcome is not reported as unknown")
				}
			}
			t.Logf("the last kill came in turn %d; %d outcomes were unknown", reached+1, unknown)
			h.run("audit", "verify")
		})
	}
}

// stallEvents makes the insert of a run's event wait for as long as the table stalled holds that event's type.
const stallEvents = `
CREATE TABLE stalled AS SELECT unnest(ARRAY['turn', 'call']) AS type;
CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	WHILE NEW.event::json->>'type' IN (SELECT type FROM stalled) LOOP
		PERFORM set_config('application_name', 'stalled ' || (NEW.event::json->>'type'), true), pg_sleep(0.01);
	END LOOP;
	RETURN NEW;
END $$;
CREATE TRIGGER stall BEFORE INSERT ON run_events FOR EACH ROW EXECUTE FUNCTION stall()`

func TestARunHoldsStillWhileItsDatabaseIsLost(t *testing.T) {
	t.Parallel()
	h, server, workspace := newMCPHome(t), testenv.NewPostgres(t), t.TempDir()
	asked, database := make(chan struct{}, 10), server.Database(t)
	query := func(statement string) string {
		return testenv.Output(t, exec.Command(testenv.Program(t, "psql"), "-Atc", statement, database))
	}
	h.configure(fmt.Sprintf("database: %q\n", database) + strings.Replace(modelSetting(t, "openai", func(c scripted.Conversation) scripted.Answer {
		if asked <- struct{}{}; len(c.Messages) > 1 {
			return scripted.Answer{Text: c.Messages[2].Results[0].Text}
		}
		return scripted.Answer{Calls: []scripted.Call{call("Write", `{"file_path":"a","content":"x"}`)}}
	}), "}", ", secret: KEY}", 1))
	set := h.command("secret", "set", "KEY")
	set.Stdin = strings.NewReader("the-key")
	testenv.Output(t, set)
	query(stallEvents)
	id := h.run("run", "Write.", "--workspace", workspace, "--detach")
	<-asked
	// The database is lost while the model's reply is being recorded, and again while the call is. Each time the
	// worker must come back to the same record, and must not have made the call meanwhile.
	for _, event := range []string{agent.EventTurn, agent.EventCall} {
		recording := func() bool {
			stalled := query("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'stalled " + event + "'")
			if files, _ := os.ReadDir(workspace); len(files) > 0 {
				t.Fatalf("%v was written without a record of the %s", files, event)
			}
			return stalled != "0"
		}
		awaitRun(t, "the worker records the "+event, recording)
		server.Stop(t)
		server.Start(t)
		awaitRun(t, "the worker records the "+event+" again", recording)
		query("DELETE FROM stalled WHERE type = '" + event + "'")
	}
	select {
	case <-asked:
	case <-time.After(mcpPatience):
		t.Fatalf("the worker did not go on:\n%s", h.run("runs", "show", id))
	}
	if answer := h.run("runs", "resume", id); !strings.Contains(answer, "/workspace/a") || len(asked) > 0 {
		t.Errorf("the answer is %q, after %d more requests", answer, len(asked))
	}
	h.awaitWorkers()
}

func TestARunFromTheCommandLine(t *testing.T) {
	t.Parallel()
	h, hold := newMCPHome(t), make(chan struct{})
	fails := func(args ...string) string {
		t.Helper()
		out, err := h.command(args...).CombinedOutput()
		if err == nil {
			t.Fatalf("%q should have failed: %s", args, out)
		}
		return string(out)
	}
	has := func(text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("want %q in:\n%s", part, text)
			}
		}
	}
	has(fails("run", "x"), "no model is set", "halter.yaml")
	h.configure(modelSetting(t, "openai", func(c scripted.Conversation) scripted.Answer {
		switch last := c.Messages[len(c.Messages)-1]; {
		case last.Text == "hold":
			select {
			case <-hold:
			case <-c.Context.Done():
			}
			return scripted.Answer{Text: "held"}
		case len(last.Results) > 0:
			return scripted.Answer{Text: "the answer"}
		}
		return scripted.Answer{Text: "Looking \x1b[2Jnow.", Calls: []scripted.Call{call("Glob", `{"pattern":"*"}`)}}
	}))
	server := h.serveHTTP()
	for _, where := range [][]string{nil, {"--server", server.url}} {
		h.env = []string{"HALTER_TOKEN=" + server.token}
		id, there := fmt.Sprint("first", len(where)), func(args ...string) []string { return append(args, where...) }
		var activity strings.Builder
		cmd := h.command(there("run", "-", "--id", id)...)
		cmd.Stdin, cmd.Stderr = strings.NewReader("\uFEFFlook\r\n"), &activity
		if out, err := cmd.Output(); string(out) != "the answer\n" || strings.Contains(activity.String(), "\x1b") {
			t.Errorf("got %q, %v:\n%s", out, err, &activity)
		}
		has(activity.String(), "Looking", `> Glob {"pattern":"*"}`, "finished: 2 turns, 1 call", "pass --workspace")
		again := h.command(there("run", "-", "--id", id)...)
		again.Stdin = strings.NewReader("\uFEFFlook\r\n")
		repeated, err := again.CombinedOutput()
		testenv.Must(t, err)
		has(string(repeated), "warning: nothing was started, since the run "+id+" already finished", "the answer")
		has(h.run(there("runs", "send", id, "again")...), "the answer")
		has(h.run(there("runs", "resume", id)...), "the answer")
		has(h.run(there("runs", "show", id)...), "finished", "4 turns", "local: again")
		has(fails(there("run", "something else", "--id", id)...), "with another task")
		has(fails(there("run", "look", "--max-turns", "1")...), "budget of turns")
		has(fails(there("runs", "show", "nothing")...), "there is no run")

		detached := h.run(there("run", "hold", "--detach")...)
		has(h.run(there("runs", "list", "--last", "1")...), detached, "running")
		hold <- struct{}{}
		has(h.run(there("runs", "resume", detached)...), "held")
		detached = h.run(there("run", "hold", "--detach")...)
		has(h.run(there("runs", "cancel", detached)...), "cancelled")
		has(fails(there("runs", "resume", detached)...), "was cancelled")
		if where == nil {
			h.awaitWorkers()
		}
	}
}

func (h mcpHome) awaitWorkers() {
	h.t.Helper()
	awaitRun(h.t, "no worker outlives its run", func() bool {
		workers, _ := os.ReadDir(filepath.Join(h.dir, "executors"))
		return len(workers) == 0
	})
}

// awaitRun waits until a run has got to some point.
func awaitRun(t testing.TB, point string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(mcpPatience); !reached(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until ", point)
		}
	}
}
