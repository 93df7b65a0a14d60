package sandbox

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/halter/halter/internal/test/testenv"
)

// api returns a client of the rig's container engine.
func (r *rig) api() *client.Client {
	r.Helper()
	api, err := client.New(client.WithHost(r.address()))
	testenv.Must(r, err)
	r.Cleanup(func() { api.Close() })
	return api
}

var hostVariables = map[string]string{"docker": "DOCKER_HOST", "podman": "CONTAINER_HOST"}

func (r *rig) address() string { return r.env[hostVariables[r.engine]] }

// containers counts those of the rig's pool, in any state.
func (r *rig) containers() int {
	r.Helper()
	switch r.target {
	case onBwrap:
		return 0
	case onKube:
		return len(r.pods(",halter.sandbox", "status.phase=Running"))
	}
	list, err := r.api().ContainerList(r.Context(), client.ContainerListOptions{
		All: true, Filters: client.Filters{}.Add("label", "halter.pool="+r.pool().id()),
	})
	testenv.Must(r, err)
	return len(list.Items)
}

// begin starts a command, and returns a function that waits for its result.
func (r *rig) begin(s *Sandbox, command string) func() Result {
	var result Result
	failed := make(chan error, 1)
	go func() {
		var err error
		result, err = new(Shell).Bash(r.Context(), s, arguments(command), nil)
		failed <- err
	}()
	return func() Result {
		r.Helper()
		testenv.Must(r, <-failed)
		return result
	}
}

func (r *rig) awaitState(state string) {
	r.Helper()
	eventually(r, "the sandbox is "+state, func() bool { all := r.list(); return len(all) == 1 && all[0].State == state })
}

func (r *rig) awaitNone() {
	r.Helper()
	eventually(r, "no sandbox is left", func() bool { return len(r.list()) == 0 && r.containers() == 0 })
}

func TestFirstCommand(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.write("in.txt", "from the host")
		if r.sandbox(); len(r.list()) != 0 {
			t.Error("a sandbox was started before any command")
		}
		r.prints("pwd; cat in.txt; echo from the shell > out.txt", "/workspace\nfrom the host")
		if got := r.read("out.txt"); got != "from the shell\n" {
			t.Errorf("the host reads %q", got)
		}
		if all := r.list(); len(all) != 1 || all[0].Engine != r.engine || all[0].State != stateRunning || all[0].Owner != r.spec.Owner {
			t.Errorf("List gives %+v", all)
		}
		if r.pool().Close(); len(r.list()) != 0 {
			t.Errorf("Close left %+v", r.list())
		}
	})
}

func TestIdleSandboxIsSuspendedAndResumed(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.spec.SuspendAfter = 50 * time.Millisecond
		r.ok("for i in {1..6000}; do echo >> ticks; sleep 0.02; done >/dev/null 2>&1 &")
		r.awaitState(stateSuspended)
		var ticks string
		eventually(t, "its processes stand still", func() bool {
			ticks = r.read("ticks")
			time.Sleep(400 * time.Millisecond)
			return r.read("ticks") == ticks
		})
		id := r.list()[0].ID

		// A job keeps it awake.
		r.ok("until [ -e finish ]; do sleep 0.05; done", "run_in_background", true)
		eventually(t, "they go on", func() bool { return len(r.read("ticks")) > len(ticks)+15 })
		if all := r.list(); len(all) != 1 || all[0].ID != id || all[0].State != stateRunning {
			t.Errorf("List gives %+v", all)
		}
		r.write("finish", "")
		r.awaitState(stateSuspended)
	})
}

func TestLongIdleSandboxIsRemovedAndItsFilesStay(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.spec.RemoveAfter = 100 * time.Millisecond
		r.ok("mkdir sub; cd sub; echo work > file; echo home > ~/file; touch /tmp/file; sleep 0.3")
		r.awaitNone()
		text := r.ok("cat file ~/file; [ ! -e /tmp/file ]")
		if !strings.HasPrefix(text, "work\nhome\nThis is a new sandbox: the sandbox was removed after 100ms") {
			t.Errorf("got %q", text)
		}
	})
}

func TestKilledSandboxIsReplacedAndItsCommandIsNotRunAgain(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		job := r.ok("sleep 300", "run_in_background", true)
		wait := r.begin(r.sandbox(), "echo run >> runs; echo home > ~/file; touch begun; sleep 300")
		r.awaitFile("begun")
		switch r.target {
		case onBwrap:
			testenv.Must(t, childWith(t, r.spec.Workspace).Kill())
		case onKube:
			r.kubectl("delete", "pod", "--wait=false", "halter-"+r.list()[0].ID)
		default:
			_, err := r.api().ContainerKill(t.Context(), "halter-"+r.list()[0].ID, client.ContainerKillOptions{Signal: "KILL"})
			if err != nil {
				t.Log(err) // it may be gone before the engine has answered
			}
		}
		result := wait()
		if contains(t, result.Text, "cut off", "was not run again"); !result.Failed {
			t.Errorf("got %+v", result)
		}
		eventually(t, "the job's file says so", func() bool { return strings.Contains(r.saved(job), "cut off") })
		text := r.ok("cat runs ~/file")
		if contains(t, text, "This is a new sandbox"); !strings.HasPrefix(text, "run\nhome\n") {
			t.Errorf("got %q", text)
		}
		eventually(t, "only the new one is left", func() bool { return len(r.list()) == 1 && r.containers() <= 1 })
	})
}

// childWith returns the child of this process that has the word among its arguments.
func childWith(t *testing.T, word string) *os.Process {
	t.Helper()
	for _, p := range hostProcesses(word) {
		if p.parent == os.Getpid() {
			child, err := os.FindProcess(p.pid)
			testenv.Must(t, err)
			return child
		}
	}
	t.Fatalf("no child has the argument %s", word)
	return nil
}

func TestRemoveEndsTheSandboxOfAnotherPool(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		wait := r.begin(r.sandbox(), "touch begun; sleep 300")
		r.awaitFile("begun")
		other := NewPool(r.options)
		defer other.Close()
		refused(t, other.Remove(t.Context(), "../homes"), "there is no sandbox", "halter sandbox list")
		if n, err := other.sweep(t.Context()); n != 0 || err != nil {
			t.Errorf("Sweep took %d living sandboxes: %v", n, err)
		}
		testenv.Must(t, other.Remove(t.Context(), r.list()[0].ID))
		contains(t, wait().Text, "cut off")
		r.awaitNone()
	})
}

func TestClosingASandboxLetsItsCommandFinish(t *testing.T) {
	t.Parallel()
	r := newRig(t, onBwrap)
	wait := r.begin(r.sandbox(), "touch begun; until [ -e finish ]; do sleep 0.05; done; echo finished")
	r.awaitFile("begun")
	r.sandbox().Close()
	if _, err := r.try(t.Context(), "true"); !errors.Is(err, ErrClosed) {
		t.Errorf("a later command gives %v", err)
	}
	if r.write("finish", ""); wait() != (Result{Text: "finished", Exited: true}) {
		t.Error("the command did not finish")
	}
	r.awaitNone()
}

func TestNumberOfSandboxesIsBounded(t *testing.T) {
	onEach(t, []target{onDocker, onBwrap}, func(t *testing.T, r *rig) {
		r.options.limit = 2
		of := func(owner string) *Sandbox {
			spec := r.spec
			spec.Owner.User = owner
			return r.pool().Sandbox(spec)
		}
		owners := func() (names string) {
			for _, info := range r.list() {
				names += info.Owner.User
			}
			return names
		}
		a, b, c := of("a"), of("b"), of("c")
		r.begin(a, "echo a > ~/mine")()
		if got := r.begin(b, "ls ~")().Text; got != "(no output)" {
			t.Errorf("another owner's home has %q", got)
		}
		r.begin(a, "true")()
		if r.begin(c, "true")(); owners() != "ac" {
			t.Fatalf("the sandboxes of %q are left, want those that were used last", owners())
		}

		const hold = "; until [ -e finish ]; do sleep 0.05; done"
		waitA, waitC := r.begin(a, "touch a"+hold), r.begin(c, "touch c"+hold)
		r.awaitFile("a")
		r.awaitFile("c")
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, err := new(Shell).Bash(ctx, b, arguments("touch ran"), nil)
		if refused(t, err, "has not run"); owners() != "ac" {
			t.Errorf("with both busy, the sandboxes are those of %q", owners())
		}
		waitB := r.begin(b, "ls")
		r.write("finish", "")
		if waitA().Failed || waitC().Failed || !strings.HasPrefix(waitB().Text, "a\nc\nfinish\nThis is a new sandbox") {
			t.Error("a busy sandbox was ended, or the waiting command went wrong")
		}
	})
}
