package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

// TestSoak mixes all kinds of work over HTTP for HALTER_TEST_SOAK, such as 20m, or else for a few seconds. Afterwards the
// server must have given back what it took. In a run of five minutes or more, what it holds must also level off.
func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("HALTER_TEST_SOAK"), "4s"))
	testenv.Must(t, err)
	testenv.Bwrap(t)
	h, engine := newServerHome(t, "@modelcontextprotocol/server"), testenv.Docker(t)
	h.env = append(h.env, "DOCKER_HOST="+engine)
	h.configure(fmt.Sprintf(`sandboxes:
  default: {engine: docker, image: %q, suspend_after: 50ms, remove_after: 3s}
  native: {engine: bwrap, remove_after: 3s}
roles: {native: {tools: ['*'], sandbox: native}}
`, testenv.Image))
	h.addProbe("")
	servers := addSoakServers(h)
	server := &replica{home: h, flags: []string{"--metrics", "0"}}
	server.start()
	t.Cleanup(server.kill)
	docker := func(args ...string) *exec.Cmd {
		return exec.Command(testenv.Program(t, "docker"), append([]string{"--host", engine}, args...)...)
	}
	// Other tests use the engine too.
	containers := func() (ids []string) {
		for line := range strings.Lines(testenv.Output(t, docker("ps", "--all", "--no-trunc", "--format", "{{.ID}} {{.Mounts}}"))) {
			if id, mounts, _ := strings.Cut(line, " "); strings.Contains(mounts, h.dir) {
				ids = append(ids, id)
			}
		}
		return ids
	}

	users := make([]struct {
		token          string
		lines, written []string
	}, 4)
	for i, role := range []string{"member", "member", "native", "native"} {
		users[i].token = h.run("token", "create", fmt.Sprint("user", i), "--role", role)
	}
	server.call(users[0].token, "probe-hold", `{"ms":0}`)
	before := server.usage(containers)

	var all sync.WaitGroup
	var calls, commands, cut, writes, reloads, kills atomic.Int64
	end := time.Now().Add(length)
	// Each loop does its work at least once, however slow the machine.
	repeat := func(count *atomic.Int64, pause time.Duration, work func(n int) bool) {
		all.Go(func() {
			for n, done := 0, false; (time.Now().Before(end) || !done) && !t.Failed(); n++ {
				if work(n) {
					count.Add(1)
					done = true
				}
				time.Sleep(pause)
			}
		})
	}
	for i := range users {
		user := &users[i]
		// One user of each engine causes no faults, so that a leak in a server that lives long can add up.
		servers.use(server, user.token, i < 2, i%2 == 1, repeat)
		repeat(&calls, 10*time.Millisecond, func(int) bool {
			if answer := server.call(user.token, "probe-hold", `{"ms":0}`); !succeeds(answer) {
				t.Errorf("a Wasm call: %s", answer)
			}
			return true
		})
		repeat(&commands, 100*time.Millisecond, func(n int) bool {
			answer := server.call(user.token, "Bash", fmt.Sprintf(`{"command":"echo %d >> log; sleep 0.05"}`, n))
			if succeeds(answer) {
				user.lines = append(user.lines, fmt.Sprint(n))
			} else if cut.Add(1); !strings.Contains(string(answer), "sandbox") {
				t.Errorf("a command: %s", answer)
			}
			return succeeds(answer)
		})
		repeat(&writes, 100*time.Millisecond, func(n int) bool {
			content := fmt.Sprint("write", n)
			if answer := server.call(user.token, "Write", fmt.Sprintf(`{"file_path":"/memories/user/%d","content":%q}`, n%20, content)); !succeeds(answer) {
				t.Errorf("a memory: %s", answer)
			}
			user.written = append(user.written, content)
			return true
		})
	}
	// A new setting replaces the plugin's guest, and a new profile every sandbox.
	repeat(&reloads, 2*time.Second, func(n int) bool {
		if h.edit("label: ", "label: x"); n%5 == 0 {
			h.edit("suspend_after: ", "suspend_after: 1ms")
		}
		return true
	})
	repeat(&kills, 1500*time.Millisecond, func(n int) bool {
		ids := containers()
		if len(ids) == 0 && time.Now().After(end) { // The last sandbox has been removed as idle.
			server.call(users[0].token, "Bash", `{"command":"true"}`)
			ids = containers()
		}
		return len(ids) > 0 && docker("kill", ids[n%len(ids)]).Run() == nil
	})
	var samples []usage
	for ; time.Now().Before(end) && !t.Failed() || samples == nil; time.Sleep(min(length/8, 5*time.Second)) {
		samples = append(samples, server.usage(containers))
	}
	all.Wait()
	// A count that sees no process could show no leak. This call leaves a server running under bubblewrap.
	if answer := server.call(users[2].token, "boxed-echo", `{"a":"last"}`); !succeeds(answer) {
		t.Errorf("a server under bubblewrap: %s", answer)
	} else if descendants(fmt.Sprint(server.cmd.Process.Pid)) == 0 {
		t.Error("no process is counted while a server runs under bubblewrap; the kernel must offer /proc/PID/task/*/children")
	}
	servers.remove()
	after := server.awaitRest(users[0].token, before, containers)
	testenv.Must(t, server.cmd.Process.Signal(syscall.SIGTERM))
	testenv.Must(t, server.cmd.Wait())

	if left := containers(); len(left) > 0 {
		t.Errorf("these containers are left: %q", left)
	}
	for i, user := range users {
		name, times := fmt.Sprint("user", i), map[string]int{}
		log, _ := os.ReadFile(filepath.Join(h.dir, "workspaces", "default", name, "default", "log"))
		for line := range strings.FieldsSeq(string(log)) {
			times[line]++
		}
		if lost := slices.DeleteFunc(user.lines, func(line string) bool { return times[line] == 1 }); len(lost) > 0 {
			t.Errorf("these lines of %s are not there once: %q", name, lost)
		}
		versions := 0
		for file := range min(20, len(user.written)) {
			path := fmt.Sprint("/memories/user/", file)
			versions += len(mcpMessage(h.run("memory", "history", path, "--user", name, "--last", "1000000", "--json")).items())
			if got, want := h.run("memory", "show", path, "--user", name), user.written[file+(len(user.written)-1-file)/20*20]; got != want {
				t.Errorf("%s of %s is %q, want %q", path, name, got, want)
			}
		}
		if versions != len(user.written) {
			t.Errorf("%s has %d versions of %d", name, versions, len(user.written))
		}
	}
	h.run("audit", "verify")
	t.Logf("%d Wasm calls, %d commands and %d more cut off, %d memory writes, %d reloads, %d kills; %s",
		calls.Load(), commands.Load(), cut.Load(), writes.Load(), reloads.Load(), kills.Load(), servers)
	t.Logf("before the work: %v; at rest after it: %v", before, after)
	for _, what := range slices.Sorted(maps.Keys(before)) {
		quarters := byQuarter(samples, what)
		// A small count, such as that of processes, varies by a few with the faults.
		if t.Logf("%s by quarter: %v", what, quarters); length >= 5*time.Minute && !t.Failed() && quarters[3] > quarters[1]*5/4+2 {
			t.Errorf("%s: the figure does not level off", what)
		}
	}
}

func succeeds(answer mcpMessage) bool {
	return answer.at("result.content") != nil && answer.at("result.isError") == nil
}
